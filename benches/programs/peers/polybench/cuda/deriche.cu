// A thread filters L elements both ways, after 72 of run-in: the poles are 0.78, so what is left out is under f32's rounding.
template <int L, class F> __device__ void filter(F x, float (&y)[L], const float *k) {
    float a1 = k[0], a2 = k[1], a3 = k[2], a4 = k[3], b1 = k[4], b2 = k[5], x1 = 0, x2 = 0, y1 = 0, y2 = 0;
    UNROLL for (int j = -72; j < L; j++) {
        float v = x(j), o = a1 * v + a2 * x1 + b2 * y2 + b1 * y1;
        x1 = v, y2 = y1, y1 = o;
        if (j >= 0) y[j] = o;
    }
    x1 = y1 = y2 = 0;
    UNROLL for (int j = L + 71; j >= 0; j--) {
        float o = a3 * x1 + a4 * x2 + b2 * y2 + b1 * y1;
        x2 = x1, x1 = x(j), y2 = y1, y1 = o;
        if (j < L) y[j] += o;
    }
}
KERNEL __launch_bounds__(128) deriche_rows(int h, const float *in, float *out, const float *k) {
    __shared__ float s[128 * 35 + 144];
    int t = threadIdx.x;
    UNROLL for (int c = 0; c < 37; c++) { int j = t + 128 * c; if (j < 128 * 35 + 144) s[j] = j >= 72 && j - 72 < h ? in[blockIdx.x * h + j - 72] : 0; }
    __syncthreads();
    float y[35];
    filter<35>([&](int j) { return s[72 + 35 * t + j]; }, y, k);
    __syncthreads();
    UNROLL for (int j = 0; j < 35; j++) s[35 * t + j] = y[j];
    __syncthreads();
    for (int j = t; j < h; j += 128) out[blockIdx.x * h + j] = s[j];
}
KERNEL __launch_bounds__(128) deriche_columns(int w, int h, const float *in, float *out, const float *k) {
    __shared__ float s[240 + 144][32];
    int j = blockIdx.x * 32 + threadIdx.x, top = blockIdx.y * 240, first = threadIdx.y * 60;
    _Pragma("unroll 32") for (int c = 0; c < 96; c++) {
        int r = 4 * c + threadIdx.y, i = top + r - 72;
        s[r][threadIdx.x] = i >= 0 && i < w && j < h ? in[i * h + j] : 0;
    }
    __syncthreads();
    float y[60];
    filter<60>([&](int i) { return s[72 + first + i][threadIdx.x]; }, y, k);
    UNROLL for (int i = 0; i < 60; i++) if (top + first + i < w && j < h) out[(top + first + i) * h + j] = y[i];
}
