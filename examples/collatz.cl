// How many steps each number takes to reach 1: a call, and a loop that lanes leave at different times.
#include "workitem.h"

static __attribute__((noinline)) uint steps_to_one(ulong n) {
    uint steps = 0;
    for (; n > 1; steps++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    return steps;
}

KERNEL collatz(global uint *steps, ulong first) {
    steps[GLOBAL_ID] = steps_to_one(first + GLOBAL_ID);
}
