constexpr int N = 1 << 21;
template <int B> __device__ void assign(const float4 *R points, const float4 *R centres, int *label) {  // Minimises |c|²/2 - p·c.
    __shared__ float4 c[128 * 8]; __shared__ float half[128];
    float4 p[B][8]; float best[B]; int nearest[B];
    UNROLL for (int b = 0; b < B; b++) { best[b] = 1e30f; UNROLL for (int j = 0; j < 8; j++) p[b][j] = points[(TID * B + b) * 8 + j]; }
    UNROLL for (int a = threadIdx.x; a < 1024; a += 128) {
        float4 v = c[a] = centres[a];
        float s = lanes_sum<8>(v.x * v.x + v.y * v.y + v.z * v.z + v.w * v.w);
        if (a % 8 == 0) half[a / 8] = 0.5f * s;
    }
    __syncthreads();
    #pragma unroll 2
    for (int k = 0; k < 128; k++) UNROLL for (int b = 0; b < B; b++) {
        float s = half[k];
        UNROLL for (int j = 0; j < 8; j++) { float4 v = c[k * 8 + j]; s -= v.x * p[b][j].x, s -= v.y * p[b][j].y, s -= v.z * p[b][j].z, s -= v.w * p[b][j].w; }
        if (s < best[b]) best[b] = s, nearest[b] = k;
    }
    UNROLL for (int b = 0; b < B; b++) label[TID * B + b] = nearest[b];
}
K assign2(const float4 *R points, const float4 *R centres, int *label) { assign<2>(points, centres, label); }
K assign4(const float4 *R points, const float4 *R centres, int *label) { assign<4>(points, centres, label); }
K gather(const float *R points, const int *R label, float *sums, int *counts) {
    __shared__ float s[4096]; __shared__ int members[128];
    for (int a = threadIdx.x; a < 4096; a += blockDim.x) s[a] = 0, members[a % 128] = 0;
    __syncthreads();
    int lane = TID % 32;
    for (int first = TID - lane; first < N; first += gridDim.x * blockDim.x) {
        int mine = label[first + lane]; float v[32];
        UNROLL for (int u = 0; u < 32; u++) v[u] = points[(first + u) * 32 + lane];
        atomicAdd(members + mine, 1);
        UNROLL for (int u = 0; u < 32; u++) atomicAdd(s + __shfl_sync(~0u, mine, u) * 32 + lane, v[u]);
    }
    __syncthreads();
    for (int a = threadIdx.x; a < 4096; a += blockDim.x) { atomicAdd(sums + a, s[a]); if (a < 128) atomicAdd(counts + a, members[a]); }
}
K divide(float *sums, const int *counts) { sums[TID] /= max(counts[TID / 32], 1); }
