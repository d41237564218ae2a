// Transposes 8 x 8 tiles through shared memory, with templates, a struct argument and generic pointers.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))

struct Scale {
    short offset;
    int factor;
};

template <typename T, int Size> struct Tile {
    T cells[Size][Size + 1];
    __device__ T &at(unsigned row, unsigned column) { return cells[row][column]; }
};

extern "C" __global__ void transpose(int *values, Scale scale) {
    __shared__ Tile<int, 8> tile;
    unsigned lane = __builtin_amdgcn_workitem_id_x();
    int *own = values + 64 * __builtin_amdgcn_workgroup_id_x() + lane;
    tile.at(lane / 8, lane % 8) = *own;
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
    *own = tile.at(lane % 8, lane / 8) * scale.factor + scale.offset;
}
