// One pass over a matrix of up to 1024 C columns. 0: rows += A x, cols += A' y. 1: cols += A' (A x).
// 2: A += u1 v1' + u2 v2', cols += scale A' y.
template <int MODE, int C, int R> __device__ void one_pass(int m, int n, double *a, const double *x, const double *y,
        double *rows, double *cols, const double *uv, double scale) {
    __shared__ double part[2][R][32];
    int t = threadIdx.x, lo = blockIdx.x * m / gridDim.x, hi = (blockIdx.x + 1) * m / gridDim.x;
    double acc[C] = {}, xs[C], ys[C];
    UNROLL for (int c = 0; c < C; c++) {
        int j = min(t + 1024 * c, n - 1);
        xs[c] = MODE == 2 ? uv[n + j] : x[j];
        ys[c] = MODE == 2 ? uv[3 * n + j] : 0;
    }
    for (int i = lo, p = 0; i < hi; i += R, p ^= 1) {
        double v[R][C];
        UNROLL for (int r = 0; r < R; r++) UNROLL for (int c = 0; c < C; c++)
            v[r][c] = i + r < hi && t + 1024 * c < n ? a[(i + r) * n + t + 1024 * c] : 0;
        if (MODE < 2) {
            UNROLL for (int r = 0; r < R; r++) {
                double s = 0;
                UNROLL for (int c = 0; c < C; c++) s += v[r][c] * xs[c];
                s = warp_sum(s);
                if (t % 32 == 0) part[p][r][t / 32] = s;
            }
            __syncthreads();
        }
        UNROLL for (int r = 0; r < R; r++) if (i + r < hi) {
            if (MODE == 0 && t / 32 == r) { double s = warp_sum(part[p][r][t % 32]); if (t % 32 == 0) atomicAdd(rows + i + r, s); }
            double w = MODE == 1 ? warp_sum(part[p][r][t % 32]) : y[i + r];
            UNROLL for (int c = 0; c < C; c++) {
                if (MODE == 2 && t + 1024 * c < n) a[(i + r) * n + t + 1024 * c] = v[r][c] += uv[i + r] * xs[c] + uv[2 * n + i + r] * ys[c];
                acc[c] += w * v[r][c];
            }
        }
    }
    UNROLL for (int c = 0; c < C; c++) if (t + 1024 * c < n) atomicAdd(cols + t + 1024 * c, scale * acc[c]);
}
#define PASS(NAME, MODE, C, R) KERNEL __launch_bounds__(1024) NAME(int m, int n, double *a, const double *x, const double *y, \
    double *rows, double *cols, const double *uv, double scale) { one_pass<MODE, C, R>(m, n, a, x, y, rows, cols, uv, scale); }
PASS(mvt, 0, 4, 2) PASS(bicg, 0, 2, 6) PASS(atax, 1, 3, 4) PASS(gemver, 2, 4, 2)

KERNEL gesummv(int n, const double2 *a, const double2 *b, const double2 *x, double *y) {
    __shared__ double part[4];
    double s = 0;
    _Pragma("unroll 4") for (int j = threadIdx.x; j < n / 2; j += 128) {
        double2 p = a[blockIdx.x * (n / 2) + j], q = b[blockIdx.x * (n / 2) + j], v = x[j];
        s += (1.5 * p.x + 1.2 * q.x) * v.x + (1.5 * p.y + 1.2 * q.y) * v.y;
    }
    s = warp_sum(s);
    if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = s;
    __syncthreads();
    if (threadIdx.x == 0) y[blockIdx.x] = part[0] + part[1] + part[2] + part[3];
}
