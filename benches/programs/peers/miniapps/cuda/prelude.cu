#define K extern "C" __global__ void
#define R __restrict__
#define TID (blockIdx.x * blockDim.x + threadIdx.x)
#define UNROLL _Pragma("unroll")
typedef unsigned long long u64;
template <int L = 32, class T> __device__ T lanes_sum(T v) { UNROLL for (int o = L / 2; o; o /= 2) v += __shfl_xor_sync(~0u, v, o); return v; }
template <class T> __device__ T block_sum(T v) {
    __shared__ T part[32];
    int t = threadIdx.y * blockDim.x + threadIdx.x;
    v = lanes_sum(v);
    __syncthreads();
    if (t % 32 == 0) part[t / 32] = v;
    __syncthreads();
    return lanes_sum(t % 32 < blockDim.x * blockDim.y / 32 ? part[t % 32] : T(0));
}
template <class T> __device__ void add_to(T *total, T v) { v = block_sum(v); if (threadIdx.x + threadIdx.y == 0) atomicAdd(total, v); }
__device__ void max_to(double *top, double v) {  // For v >= 0.
    __shared__ double part[32];
    int t = threadIdx.y * blockDim.x + threadIdx.x;
    UNROLL for (int o = 16; o; o /= 2) v = fmax(v, __shfl_xor_sync(~0u, v, o));
    if (t % 32 == 0) part[t / 32] = v;
    __syncthreads();
    if (t >= 32) return;
    v = t < blockDim.x * blockDim.y / 32 ? part[t] : 0;
    UNROLL for (int o = 16; o; o /= 2) v = fmax(v, __shfl_xor_sync(~0u, v, o));
    if (t == 0) atomicMax((u64 *)top, (u64)__double_as_longlong(v));
}
