// y = a * x + y, for the first `count` elements.
#include "workitem.h"

KERNEL saxpy(global float *restrict y, global const float *restrict x, float a, uint count) {
    uint i = GLOBAL_ID;
    if (i < count)
        y[i] = a * x[i] + y[i];
}
