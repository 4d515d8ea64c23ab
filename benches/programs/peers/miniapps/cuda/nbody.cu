template <int B> __device__ void pull(const float4 *R bodies, float *out) {
    __shared__ float4 tile[256];
    float4 me[B]; float3 a[B];
    UNROLL for (int b = 0; b < B; b++) me[b] = bodies[TID * B + b], a[b] = {0, 0, 0};
    for (int first = blockIdx.y * 256; first < 65536; first += gridDim.y * 256) {
        __syncthreads(); tile[threadIdx.x] = bodies[first + threadIdx.x]; __syncthreads();
        #pragma unroll 16
        for (int j = 0; j < 256; j++) UNROLL for (int b = 0; b < B; b++) {
            float4 o = tile[j];
            float dx = o.x - me[b].x, dy = o.y - me[b].y, dz = o.z - me[b].z, r = rsqrtf(fmaf(dx, dx, fmaf(dy, dy, fmaf(dz, dz, 0.01f)))), s = o.w * r * r * r;
            a[b].x += s * dx, a[b].y += s * dy, a[b].z += s * dz;
        }
    }
    UNROLL for (int b = 0; b < B; b++) { float *o = out + 3 * (TID * B + b); atomicAdd(o, a[b].x), atomicAdd(o + 1, a[b].y), atomicAdd(o + 2, a[b].z); }
}
K pull2(const float4 *R bodies, float *out) { pull<2>(bodies, out); }
K pull4(const float4 *R bodies, float *out) { pull<4>(bodies, out); }
