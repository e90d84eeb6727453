// Builds and drops maps of strings, so that much of its time is the allocator's.
#include <cstdio>
#include <map>
#include <string>

int main()
{
    size_t sum = 0;
    for (int round = 0; round < 400; round++) {
        std::map<int, std::string> texts;
        for (int key = 0; key < 5000; key++)
            texts[key] = std::string(20 + key % 400, 'x');
        sum += texts.size();
    }
    printf("%zu\n", sum);
}
