// The example's picture from its random numbers. The scene is a flat table in shared memory, the
// recursion is a loop, and only the nearest hit is worked out in full.

#define BALLS 48

struct V { float x, y, z; };
__device__ V operator+(V a, V b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
__device__ V operator-(V a, V b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
__device__ V operator*(V a, V b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
__device__ V operator*(float s, V a) { return {s * a.x, s * a.y, s * a.z}; }
__device__ float dot(V a, V b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
__device__ V unit(V a) { return rsqrtf(dot(a, a)) * a; }
__device__ V reflect(V d, V n) { return d - 2 * dot(d, n) * n; }

struct Pcg {
    unsigned long long state, increment;

    __device__ static unsigned output(unsigned long long s) {
        unsigned x = ((s >> 18) ^ s) >> 27;
        return __funnelshift_r(x, x, s >> 59);
    }
    __device__ Pcg(unsigned long long seed) {
        unsigned long long words[4];
        for (int k = 0; k < 4; k++) words[k] = output(seed = seed * 0x5851F42D4C957F2DULL + 0xA17654E46FBE17F3ULL);
        increment = words[2] | words[3] << 32 | 1;
        state = (words[0] | words[1] << 32) + increment;
        bits();
    }
    __device__ unsigned bits() {
        unsigned long long old = state;
        state = old * 0x5851F42D4C957F2DULL + increment;
        return output(old);
    }
    __device__ float uniform() { return (bits() >> 8) * 0x1p-24f; }
    __device__ V direction() {
        for (;;) {
            float x = 2 * uniform() - 1, y = 2 * uniform() - 1, z = 2 * uniform() - 1;
            float square = x * x + y * y + z * z;
            if (square >= 1e-6f && square < 1) return rsqrtf(square) * V{x, y, z};
        }
    }
};

extern "C" __global__ void make_scene(float4 *balls, float4 *colours) {
    Pcg rng(1);
    for (int k = 0; k < BALLS; k++) {
        float radius = (rng.bits() >> 9) * 0x1p-23f * 0.35f + 0.2f;
        balls[k] = {k % 8 * 1.2f - 4.2f, radius, k / 8 * 1.2f - 3, radius * radius};
        float r = rng.uniform(), g = rng.uniform(), b = rng.uniform();
        colours[k] = {r, g, b, 1 / radius};
    }
}

extern "C" __global__ void render(int width, int height, int paths, const float4 *scene, const float4 *colours, V *image) {
    __shared__ float4 balls[BALLS];
    if (threadIdx.x < BALLS) balls[threadIdx.x] = scene[threadIdx.x];
    __syncthreads();
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= width * height) return;
    Pcg rng(at);
    V sum = {0, 0, 0};
    for (int path = 0; path < paths; path++) {
        float x = (at % width + rng.uniform()) / width, y = (at / width + rng.uniform()) / height;
        V origin = {0, 2.5f, -8}, d = unit({1.2f * (x - 0.5f), 0.05f - 0.675f * y, 1}), kept = {1, 1, 1};
        for (int bounce = 0; bounce < 8; bounce++) {
            float nearest = -origin.y / d.y;
            int which = BALLS;
            if (!(nearest >= 1e-3f && nearest < 3e38f)) nearest = 3e38f, which = -1;
#pragma unroll 4
            for (int k = 0; k < BALLS; k++) {
                float4 ball = balls[k];
                V offset = V{ball.x, ball.y, ball.z} - origin;
                float middle = dot(offset, d), square = middle * middle - dot(offset, offset) + ball.w;
                if (square < 0) continue;
                float half = sqrtf(square), t = middle - half >= 1e-3f ? middle - half : middle + half;
                if (t >= 1e-3f && t < nearest) nearest = t, which = k;
            }
            if (which < 0) {
                float up = 0.5f * (d.y + 1);
                sum = sum + kept * V{1 - 0.5f * up, 1 - 0.3f * up, 1};
                break;
            }
            origin = origin + nearest * d;
            V normal = {0, 1, 0}, colour = {0.5f, 0.5f, 0.5f};
            if (which < BALLS) {
                float4 ball = balls[which], own = colours[which];
                normal = own.w * (origin - V{ball.x, ball.y, ball.z}), colour = {own.x, own.y, own.z};
            }
            if (which % 3 == 2) {
                float ratio = 1 / 1.5f;
                if (dot(d, normal) >= 0) normal = -1 * normal, ratio = 1.5f;
                float cosine = dot(d, normal), slant = 1 + cosine, k = 1 - ratio * ratio * (1 - cosine * cosine);
                bool is_mirrored = rng.uniform() < 0.04f + 0.96f * slant * slant * slant * slant * slant;
                d = is_mirrored || k < 0 ? reflect(d, normal) : ratio * d - (ratio * cosine + sqrtf(k)) * normal;
            } else {
                V random = rng.direction();
                d = which % 3 == 0 ? normal + 0.999f * random : reflect(d, normal) + 0.2f * random;
                if (which % 3 == 1 && dot(d, normal) <= 0) break;
                kept = kept * colour;
            }
            d = unit(d);
        }
    }
    image[at] = (1.0f / paths) * sum;
}
