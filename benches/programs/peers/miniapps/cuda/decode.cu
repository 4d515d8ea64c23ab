constexpr int DIM = 2048, HIDDEN = 5632, KV = 256, SPLITS = 16;
#define IN const float *R
__device__ float dot4(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
// Two rows times x, by 128 threads, with the RMS norm of x if there is a gain.
template <int N, bool NORM> __device__ float2 pair(IN w0, IN w1, IN x, IN gain) {
    __shared__ float part[3][4];
    float4 r0[N / 512], r1[N / 512];
    float a = 0, b = 0, ss = 0;
    int t = threadIdx.x;
    UNROLL for (int u = 0; u < N / 512; u++) r0[u] = __ldcs((const float4 *)w0 + u * 128 + t), r1[u] = __ldcs((const float4 *)w1 + u * 128 + t);
    UNROLL for (int u = 0; u < N / 512; u++) {
        float4 v = ((const float4 *)x)[u * 128 + t];
        if (NORM) { float4 g = ((const float4 *)gain)[u * 128 + t]; ss += dot4(v, v); v.x *= g.x, v.y *= g.y, v.z *= g.z, v.w *= g.w; }
        a += dot4(r0[u], v), b += dot4(r1[u], v);
    }
    a = lanes_sum(a), b = lanes_sum(b), ss = lanes_sum(ss);
    if (t % 32 == 0) part[0][t / 32] = a, part[1][t / 32] = b, part[2][t / 32] = ss;
    __syncthreads();
    #define ALL(k) (part[k][0] + part[k][1] + part[k][2] + part[k][3])
    float scale = NORM ? rsqrtf(ALL(2) / N + 1e-5f) : 1;
    return {ALL(0) * scale, ALL(1) * scale};
}
K embed(int *pos, IN embeddings, float *x) { int p = *pos + 1; __syncthreads(); for (int i = TID; i < DIM; i += 1024) x[i] = embeddings[p * DIM + i]; if (!TID) *pos = p; }
K qkv(const int *R pos, IN w, IN x, IN gain, float *q, float *keys, float *values) {
    int i = 2 * blockIdx.x, p = *pos;
    float2 r = pair<DIM, true>(w + i * DIM, w + (i + 1) * DIM, x, gain);
    if (threadIdx.x) return;
    float s = 0, c = 1;
    if (i < DIM + KV) sincosf(p * exp2f(-13.287712379549449f / 64 * (i % 64)), &s, &c);
    *(float2 *)(i < DIM ? q + i : i < DIM + KV ? keys + p * KV + i - DIM : values + p * KV + i - DIM - KV) = {r.x * c - r.y * s, r.x * s + r.y * c};
}
K attend(const int *R pos, IN q, IN keys, IN values, float *partial) {  // Flash decoding: 16 lanes a token, 16 tokens at a time.
    __shared__ float4 mixed[16][16]; __shared__ float tops[16], totals[16];
    int h = blockIdx.x, lane = threadIdx.x % 16, g = threadIdx.x / 16, p = *pos;
    float4 mine = ((const float4 *)q)[h * 16 + lane], o = {0, 0, 0, 0};
    float top = -1e30f, total = 0;
    for (int base = blockIdx.y * 16; base <= p; base += 5 * 16 * SPLITS) {
        float4 k[5], v[5];
        UNROLL for (int u = 0; u < 5; u++) { int at = min(base + u * 16 * SPLITS + g, p) * (KV / 4) + h / 8 * 16 + lane; k[u] = ((const float4 *)keys)[at], v[u] = ((const float4 *)values)[at]; }
        UNROLL for (int u = 0; u < 5; u++) {
            float s = lanes_sum<16>(dot4(mine, k[u])) * 0.125f;
            if (base + u * 16 * SPLITS + g > p) continue;
            float next = fmaxf(top, s), keep = __expf(top - next), w = __expf(s - next);
            top = next, total = total * keep + w;
            o = {o.x * keep + w * v[u].x, o.y * keep + w * v[u].y, o.z * keep + w * v[u].z, o.w * keep + w * v[u].w};
        }
    }
    mixed[g][lane] = o, tops[g] = top, totals[g] = total;
    __syncthreads();
    if (threadIdx.x >= 64) return;
    float sum = 0, *out = partial + (h * SPLITS + blockIdx.y) * 66;
    UNROLL for (int u = 0; u < 16; u++) top = fmaxf(top, tops[u]);
    total = 0;
    UNROLL for (int u = 0; u < 16; u++) { float w = __expf(tops[u] - top); sum += w * ((float *)mixed[u])[threadIdx.x], total += w * totals[u]; }
    out[threadIdx.x] = sum, out[64] = top, out[65] = total;
}
K combine(IN partial, float *out) {
    const float *p = partial + blockIdx.x * SPLITS * 66;
    float top = -1e30f, sum = 0, total = 0;
    UNROLL for (int u = 0; u < SPLITS; u++) top = fmaxf(top, p[u * 66 + 64]);
    UNROLL for (int u = 0; u < SPLITS; u++) { float w = __expf(p[u * 66 + 64] - top); sum += w * p[u * 66 + threadIdx.x], total += w * p[u * 66 + 65]; }
    out[TID] = sum / total;
}
template <int N> __device__ void add_product(IN w, IN v, float *x) {
    int i = 2 * blockIdx.x;
    float2 r = pair<N, false>(w + i * N, w + (i + 1) * N, v, 0);
    if (!threadIdx.x) x[i] += r.x, x[i + 1] += r.y;
}
K project(IN w, IN v, float *x) { add_product<DIM>(w, v, x); }
K down(IN w, IN v, float *x) { add_product<HIDDEN>(w, v, x); }
K gated(IN gate, IN up, IN x, IN gain, float *out) {
    float2 r = pair<DIM, true>(gate + blockIdx.x * DIM, up + blockIdx.x * DIM, x, gain);
    if (!threadIdx.x) out[blockIdx.x] = r.y * r.x / (1 + __expf(-r.x));
}
