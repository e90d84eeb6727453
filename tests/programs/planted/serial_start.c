// Most of the run passes before the first parallel region.
#include "../case.h"

KEEP static void prepare(void) { hot_leaf(5000); }

int main(void)
{
    prepare();
#pragma omp parallel num_threads(2)
    hot_leaf(1000);
}
