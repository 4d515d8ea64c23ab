// T sweeps in one pass. A block of 32 x 8 walks through the planes of a 32 x 32 tile, a thread taking 4 rows.
template <int T> __device__ void heat(int n, int planes, const double *__restrict__ a, double *__restrict__ b) {
    __shared__ double edge[2][T][2][10][32];
    int x = threadIdx.x, y = threadIdx.y, k = 1 + blockIdx.x * (32 - 2 * T) - T + x, j = 1 + blockIdx.y * (32 - 2 * T) - T + 4 * y;
    int lo = 1 + blockIdx.z * planes, hi = min(lo + planes, n - 1);
    auto load = [&](int i, int r) { return a[(min(max(i, 0), n - 1) * n + min(max(j + r, 0), n - 1)) * n + min(max(k, 0), n - 1)]; };
    double up[T][4] = {}, mid[T][4] = {}, ahead[2][4];
    UNROLL for (int e = 0; e < 2; e++) UNROLL for (int r = 0; r < 4; r++) ahead[e][r] = load(lo - T + e, r);
    for (int base = lo - T; base < hi + T; base += 2) UNROLL for (int e = 0; e < 2; e++) {
        int i = base + e;
        double down[4];
        UNROLL for (int r = 0; r < 4; r++) down[r] = ahead[e][r], ahead[e][r] = load(i + 2, r);
        UNROLL for (int l = 0; l < T; l++) {
            double north = edge[e][l][1][y][x], south = edge[e][l][0][y + 2][x], o[4];
            edge[e ^ 1][l][0][y + 1][x] = down[0], edge[e ^ 1][l][1][y + 1][x] = down[3];
            UNROLL for (int r = 0; r < 4; r++) {
                double c = mid[l][r], arms = __shfl_up_sync(ALL, c, 1) + __shfl_down_sync(ALL, c, 1) + up[l][r]
                    + (r ? mid[l][r ? r - 1 : 0] : north) + (r < 3 ? mid[l][r < 3 ? r + 1 : 3] : south) + down[r];
                o[r] = i - l - 1 > 0 && i - l - 1 < n - 1 && j + r > 0 && j + r < n - 1 && k > 0 && k < n - 1 ? 0.25 * c + 0.125 * arms : c;
            }
            UNROLL for (int r = 0; r < 4; r++) up[l][r] = mid[l][r], mid[l][r] = down[r], down[r] = o[r];
        }
        UNROLL for (int r = 0; r < 4; r++)
            if (i - T >= lo && i - T < hi && x >= T && x < 32 - T && k < n - 1 && 4 * y + r >= T && 4 * y + r < 32 - T && j + r < n - 1)
                b[((i - T) * n + j + r) * n + k] = down[r];
        __syncthreads();
    }
}
#define HEAT(T) KERNEL __launch_bounds__(256, 2) heat_##T(int n, int planes, const double *a, double *b) { heat<T>(n, planes, a, b); }
HEAT(2) HEAT(4)
KERNEL heat_sweep(int n, const double *__restrict__ a, double *__restrict__ b) {
    int p = blockIdx.x * 256 + threadIdx.x, j = p / n, k = p % n;
    if (j < 1 || j > n - 2 || k < 1 || k > n - 2) return;
    UNROLL for (int e = 0; e < 6; e++) {
        int at = (1 + 6 * blockIdx.y + e) * n * n + p;
        b[at] = 0.25 * a[at] + 0.125 * (a[at - n * n] + a[at + n * n] + a[at - n] + a[at + n] + a[at - 1] + a[at + 1]);
    }
}
