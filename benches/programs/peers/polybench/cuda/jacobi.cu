// One block of 256, 16 elements to a thread, and one barrier for two sweeps.
KERNEL __launch_bounds__(256) jacobi_1d(int n, int steps, double *a) {
    __shared__ double edge[2][4][258];
    int t = threadIdx.x;
    double v[20], w[20];
    UNROLL for (int e = 0; e < 16; e++) v[e + 2] = a[min(16 * t + e, n - 1)];
    for (int s = 0; s < steps; s++) {
        double (*x)[258] = edge[s & 1];
        x[0][t + 1] = v[16], x[1][t + 1] = v[17], x[2][t + 1] = v[2], x[3][t + 1] = v[3];
        __syncthreads();
        v[0] = x[0][t], v[1] = x[1][t], v[18] = x[2][t + 2], v[19] = x[3][t + 2];
        // n is a multiple of 16, so the fixed ends are a thread's first and last.
        UNROLL for (int e = 1; e < 19; e++) w[e] = (e == 2 && t == 0) || (e == 17 && t == n / 16 - 1) ? v[e] : 0.33333 * (v[e - 1] + v[e] + v[e + 1]);
        UNROLL for (int e = 2; e < 18; e++) v[e] = (e == 2 && t == 0) || (e == 17 && t == n / 16 - 1) ? w[e] : 0.33333 * (w[e - 1] + w[e] + w[e + 1]);
    }
    UNROLL for (int e = 0; e < 16; e++) if (16 * t + e < n) a[16 * t + e] = v[e + 2];
}
KERNEL jacobi_1d_sweep(int n, const double *a, double *b) {
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i > 0 && i < n - 1) b[i] = 0.33333 * (a[i - 1] + a[i] + a[i + 1]);
}

// T sweeps in one pass. A warp walks down a strip of 64 columns, and keeps two rows of each sweep in registers.
template <int T> __device__ void jacobi_2d(int n, int rows, const double *__restrict__ a, double *__restrict__ b) {
    const int H = (T + 1) / 2 * 2;
    int lane = threadIdx.x, j = (blockIdx.x * 4 + threadIdx.y) * (64 - 2 * H) - H + 2 * lane, lo = blockIdx.y * rows, hi = min(lo + rows, n);
    if (j - 2 * lane + H >= n) return;
    bool stores = 2 * lane >= H && 2 * lane < 64 - H && j < n;
    auto load = [&](int i) { return *(const double2 *)(a + min(max(i, 0), n - 1) * n + min(max(j, 0), n - 2)); };
    double2 up[T] = {}, mid[T] = {}, ahead[3];
    UNROLL for (int e = 0; e < 3; e++) ahead[e] = load(lo - T + e);
    for (int base = lo - T; base < hi + T; base += 3) UNROLL for (int e = 0; e < 3; e++) {
        int i = base + e;
        double2 down = ahead[e];
        ahead[e] = load(i + 3);
        UNROLL for (int l = 0; l < T; l++) {
            double2 c = mid[l], o = c;
            double west = __shfl_up_sync(ALL, c.y, 1), east = __shfl_down_sync(ALL, c.x, 1);
            bool inside = i - l - 1 > 0 && i - l - 1 < n - 1;
            if (inside && j > 0) o.x = 0.2 * (c.x + c.y + up[l].x + west + down.x);
            if (inside && j < n - 2) o.y = 0.2 * (c.x + c.y + up[l].y + east + down.y);
            up[l] = c, mid[l] = down, down = o;
        }
        if (stores && i - T >= lo && i - T < hi) *(double2 *)(b + (i - T) * n + j) = down;
    }
}
#define JACOBI(T) KERNEL __launch_bounds__(128) jacobi_2d_##T(int n, int rows, const double *a, double *b) { jacobi_2d<T>(n, rows, a, b); }
JACOBI(1) JACOBI(4) JACOBI(8)
