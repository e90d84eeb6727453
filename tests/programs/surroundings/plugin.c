#include "../case.h"

void in_plugin(void)
{
    hot_leaf(1000);
}
