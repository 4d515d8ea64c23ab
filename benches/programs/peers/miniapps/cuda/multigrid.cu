#define SUM4(u) (u[a - 1] + u[a + 1] + u[a - n] + u[a + n])
__device__ double residual(int n, int a, const double *f, const double *u) { return f[a] - 4 * u[a] + SUM4(u); }
__device__ double relaxed(int n, int a, const double *f, const double *u) { return 0.2 * (u[a] + SUM4(u) + f[a]); }
__device__ double from_zero(int n, int j, int i, const double *f) {  // Two sweeps from u = 0.
    int a = j * n + i;
    return 0.2 * f[a] + 0.04 * (f[a] + (i > 1 ? f[a - 1] : 0) + (i < n - 2 ? f[a + 1] : 0) + (j > 1 ? f[a - n] : 0) + (j < n - 2 ? f[a + n] : 0));
}
__device__ double restricted(int n, int j, int i, const double *f, const double *u) {
    double sum = 0;
    UNROLL for (int k = 0; k < 9; k++) sum += (k / 3 == 1 ? 1 : 0.5) * (k % 3 == 1 ? 1 : 0.5) * residual(n, (2 * j + k / 3 - 1) * n + 2 * i + k % 3 - 1, f, u);
    return sum;
}
__device__ double lifted(int m, int j, int i, const double *e) {
    int j0 = j / 2 * m, j1 = (j + 1) / 2 * m, i0 = i / 2, i1 = (i + 1) / 2;
    return 0.25 * (e[j0 + i0] + e[j0 + i1] + e[j1 + i0] + e[j1 + i1]);
}
#define ROWS(n) int i = TID + 1; UNROLL for (int r = 0, j = (blockIdx.y * blockDim.y + threadIdx.y) * 2 + 1; r < 2; r++, j++) if (i < n - 1 && j < n - 1)
#define A (j * n + i)
K smooth(int n, const double *R f, const double *R u, double *R out) { ROWS(n) out[A] = relaxed(n, A, f, u); }
K start(int n, const double *R f, double *R u) { ROWS(n) u[A] = from_zero(n, j, i, f); }
K coarsen(int m, const double *R f, const double *R u, double *R rhs) { ROWS(m) rhs[j * m + i] = restricted(2 * m - 1, j, i, f, u); }
K correct(int n, const double *R f, const double *R u, const double *R e, double *R out) {  // Prolongs, and sweeps once.
    #define U(j, i) (u[(j) * n + i] + lifted(n / 2 + 1, j, i, e))
    ROWS(n) out[A] = 0.2 * (U(j, i) + U(j, i - 1) + U(j, i + 1) + U(j - 1, i) + U(j + 1, i) + f[A]);
}
K residual2(int n, const double *R f, const double *R u, double *total) { double sum = 0; ROWS(n) { double r = residual(n, A, f, u); sum += r * r; } add_to(total, sum); }
K defect(int n, const double *R f, const double *R u, double *R t) { ROWS(n) t[A] = residual(n, A, f, u); }
K weigh(int m, const double *R t, double *R rhs) {
    ROWS(m) { int n = 2 * m - 1, a = 2 * A; rhs[j * m + i] = t[a] + 0.5 * SUM4(t) + 0.25 * (t[a - n - 1] + t[a - n + 1] + t[a + n - 1] + t[a + n + 1]); }
}
K zero(int n, double *u) { ROWS(n) u[A] = 0; }
K prolong(int n, const double *R e, double *R u) { ROWS(n) u[A] += lifted(n / 2 + 1, j, i, e); }
template <int n> __device__ void small(double *f) {  // The levels from 33² down, in one block's shared memory: f, u, t, and the next level.
    double *u = f + n * n, *t = u + n * n, *next = t + n * n;
    constexpr int m = n / 2 + 1;
    int i = threadIdx.x + 1, j = threadIdx.y + 1;
    #define PASS(n, statement) if (i < n - 1 && j < n - 1) statement; __syncthreads();
    PASS(n, u[A] = from_zero(n, j, i, f))
    if constexpr (n > 3) {
        PASS(m, next[j * m + i] = restricted(n, j, i, f, u))
        small<m>(next);
        PASS(n, u[A] += lifted(m, j, i, next + m * m))
    }
    PASS(n, t[A] = relaxed(n, A, f, u))
    PASS(n, u[A] = relaxed(n, A, f, t))
}
K bottom(const double *f, double *u) {
    __shared__ double s[3 * (1089 + 289 + 81 + 25 + 9)];
    int t = threadIdx.y * 32 + threadIdx.x;
    for (int a = t; a < sizeof s / 8; a += 1024) s[a] = a < 1089 ? f[a] : 0;
    __syncthreads();
    small<33>(s);
    for (int a = t; a < 1089; a += 1024) u[a] = s[1089 + a];
}
