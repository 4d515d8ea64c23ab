#define KERNEL extern "C" __global__ void
#define UNROLL _Pragma("unroll")
#define ALL 0xffffffffu
__device__ double warp_sum(double v) { UNROLL for (int o = 16; o; o >>= 1) v += __shfl_xor_sync(ALL, v, o); return v; }
