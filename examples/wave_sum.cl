// A whole-wave reduction inside a divergent branch. Each lane that holds an odd value gets the sum of the odd values
// among its 32 neighbours. The lanes that skipped the branch still take part in the butterfly, with zero.
#include "workitem.h"

uint set_inactive(uint value, uint in_other_lanes) __asm("llvm.amdgcn.set.inactive.i32");
uint whole_wave(uint value) __asm("llvm.amdgcn.strict.wwm.i32");

// The value of the lane whose number differs by `distance`, bit for bit.
#define PARTNER(value, distance) __builtin_amdgcn_ds_swizzle(value, (distance) << 10 | 0x1f)

KERNEL wave_sum(global uint *values) {
    uint value = values[GLOBAL_ID];
    if (value % 2) {
        uint sum = set_inactive(value, 0);
        sum += PARTNER(sum, 1);
        sum += PARTNER(sum, 2);
        sum += PARTNER(sum, 4);
        sum += PARTNER(sum, 8);
        sum += PARTNER(sum, 16);
        values[GLOBAL_ID] = whole_wave(sum);
    }
}
