#define ARGS const float *R x, const float *R y, const float *R charge, float *rho
#define LOAD(p) int i = x[p], j = y[p]; float fx = x[p] - i, fy = y[p] - j, q = charge[p]; float4 w = {q * (1 - fx) * (1 - fy), q * fx * (1 - fy), q * (1 - fx) * fy, q * fx * fy}
#define CELL(j, i) (((j) & 1023) * 1024 + ((i) & 1023))
#define SCATTER atomicAdd(rho + CELL(j, i), w.x), atomicAdd(rho + CELL(j, i + 1), w.y), atomicAdd(rho + CELL(j + 1, i), w.z), atomicAdd(rho + CELL(j + 1, i + 1), w.w)
K plain(ARGS) { LOAD(TID); SCATTER; }
K window(ARGS) {  // 4,096 particles, and a window of 144 × 12 cells around the first. Any outside it go to global memory.
    __shared__ float near[12 * 144];
    int first = blockIdx.x * 4096, i0 = int(x[first]) - 6, j0 = int(y[first]) - 5;
    for (int a = threadIdx.x; a < 12 * 144; a += 256) near[a] = 0;
    __syncthreads();
    UNROLL for (int u = 0; u < 4; u++) {
        int at = first / 4 + threadIdx.x * 4 + u;
        float4 x4 = ((const float4 *)x)[at], y4 = ((const float4 *)y)[at], q4 = ((const float4 *)charge)[at];
        const float *x = &x4.x, *y = &y4.x, *charge = &q4.x;
        UNROLL for (int p = 0; p < 4; p++) {
            LOAD(p);
            int a = (i - i0) & 1023, b = (j - j0) & 1023;
            float *c = near + b * 144 + a;
            if (a < 143 && b < 11) atomicAdd(c, w.x), atomicAdd(c + 1, w.y), atomicAdd(c + 144, w.z), atomicAdd(c + 145, w.w); else SCATTER;
        }
    }
    __syncthreads();
    for (int a = threadIdx.x; a < 12 * 144; a += 256) if (near[a] != 0) atomicAdd(rho + CELL(j0 + a / 144, i0 + a % 144), near[a]);
}
K quads(ARGS) { LOAD(TID); asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" :: "l"(rho + 4 * CELL(j, i)), "f"(w.x), "f"(w.y), "f"(w.z), "f"(w.w) : "memory"); }
K gather(const float4 *R quad, float *rho) { int i = TID % 1024, j = TID / 1024; rho[TID] = quad[TID].x + quad[CELL(j, i - 1)].y + quad[CELL(j - 1, i)].z + quad[CELL(j - 1, i - 1)].w; }
