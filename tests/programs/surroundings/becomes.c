// Becomes the program that it is given, or else works.
#include "../case.h"

int main(int count, char **words)
{
    hot_leaf(count > 1 ? 100 : 6000);
    return count > 1 ? execv(words[1], words + 1) : 0;
}
