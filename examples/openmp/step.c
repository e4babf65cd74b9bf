/* Adds one to an array on the device. It knows nothing of gpusonde. */
#include <stdio.h>

static int cells[100];

static void step(void) {
#pragma omp target map(tofrom : cells)
    for (int index = 0; index < 100; index++)
        cells[index]++;
}

int main(void) {
    step();
    printf("cells[0] = %d\n", cells[0]);
    return 0;
}
