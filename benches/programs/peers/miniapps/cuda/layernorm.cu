__device__ void unpack(uint4 v, float *f) {
    UNROLL for (int u = 0; u < 4; u++) asm("{.reg .f16 a, b; mov.b32 {a, b}, %2; cvt.f32.f16 %0, a; cvt.f32.f16 %1, b;}" : "=f"(f[2 * u]), "=f"(f[2 * u + 1]) : "r"((&v.x)[u]));
}
K normalise(const uint4 *R x, const uint4 *R gain, const uint4 *R bias, uint4 *R out) {
    float v[32], sum = 0, squares = 0;
    UNROLL for (int u = 0; u < 4; u++) unpack(x[blockIdx.x * 512 + u * 128 + threadIdx.x], v + 8 * u);
    UNROLL for (int j = 0; j < 32; j++) sum += v[j];
    float mean = block_sum(sum) / 4096;
    UNROLL for (int j = 0; j < 32; j++) v[j] -= mean, squares += v[j] * v[j];
    float scale = rsqrtf(block_sum(squares) / 4096 + 1e-5f);
    UNROLL for (int u = 0; u < 4; u++) {
        float g[8], b[8]; uint4 o;
        unpack(gain[u * 128 + threadIdx.x], g), unpack(bias[u * 128 + threadIdx.x], b);
        UNROLL for (int j = 0; j < 8; j += 2)
            asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"((&o.x)[j / 2]) : "f"(v[8 * u + j] * scale * g[j] + b[j]), "f"(v[8 * u + j + 1] * scale * g[j + 1] + b[j + 1]));
        out[blockIdx.x * 512 + u * 128 + threadIdx.x] = o;
    }
}
