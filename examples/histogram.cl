// Counts bytes by their upper four bits: in LDS within a work-group, then with global atomics.
#include "workitem.h"

KERNEL histogram(global uint *totals, global const uchar *bytes) {
    local uint counts[16];
    if (LOCAL_ID < 16)
        counts[LOCAL_ID] = 0;
    local_barrier();
    __atomic_fetch_add(&counts[bytes[GLOBAL_ID] >> 4], 1, __ATOMIC_RELAXED);
    local_barrier();
    if (LOCAL_ID < 16)
        __atomic_fetch_add(&totals[LOCAL_ID], counts[LOCAL_ID], __ATOMIC_RELAXED);
}
