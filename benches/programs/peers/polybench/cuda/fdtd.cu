// FDTD as jacobi_2d does it, with its three updates fused. The fields are ex, ey and hz, one after another.
template <int T> __device__ void fdtd(int nx, int ny, int rows, const double *source, const double *__restrict__ a, double *__restrict__ b) {
    const int H = (T + 1) / 2 * 2;
    int lane = threadIdx.x, j = (blockIdx.x * 4 + threadIdx.y) * (64 - 2 * H) - H + 2 * lane, lo = blockIdx.y * rows, hi = min(lo + rows, nx);
    if (j - 2 * lane + H >= ny) return;
    bool stores = 2 * lane >= H && 2 * lane < 64 - H && j < ny;
    auto load = [&](int f, int i) { return *(const double2 *)(a + (f * nx + min(max(i, 0), nx - 1)) * ny + min(max(j, 0), ny - 2)); };
    double2 px[T] = {}, py[T] = {}, pz[T] = {}, ahead[2][3];
    UNROLL for (int e = 0; e < 2; e++) UNROLL for (int f = 0; f < 3; f++) ahead[e][f] = load(f, lo - T + e);
    for (int base = lo - T; base < hi + T; base += 2) UNROLL for (int e = 0; e < 2; e++) {
        int i = base + e;
        double2 x = ahead[e][0], y = ahead[e][1], z = ahead[e][2];
        UNROLL for (int f = 0; f < 3; f++) ahead[e][f] = load(f, i + 2);
        UNROLL for (int l = 0; l < T; l++) {
            double west = __shfl_up_sync(ALL, z.y, 1), east = __shfl_down_sync(ALL, px[l].x, 1);
            y.x -= 0.5 * (z.x - pz[l].x), y.y -= 0.5 * (z.y - pz[l].y);
            if (i == l) y.x = y.y = source[l];
            if (j > 0) x.x -= 0.5 * (z.x - west);
            x.y -= 0.5 * (z.y - z.x);
            double2 ox = px[l], oy = py[l], oz = pz[l];
            if (i - l < nx) oz.x -= 0.7 * (ox.y - ox.x + y.x - oy.x);
            if (i - l < nx && j < ny - 2) oz.y -= 0.7 * (east - ox.y + y.y - oy.y);
            px[l] = x, py[l] = y, pz[l] = z, x = ox, y = oy, z = oz;
        }
        if (stores && i - T >= lo && i - T < hi) {
            double *o = b + (i - T) * ny + j;
            *(double2 *)o = x, *(double2 *)(o + nx * ny) = y, *(double2 *)(o + 2 * nx * ny) = z;
        }
    }
}
#define FDTD(T) KERNEL __launch_bounds__(128) fdtd_##T(int nx, int ny, int rows, const double *source, const double *a, double *b) { fdtd<T>(nx, ny, rows, source, a, b); }
FDTD(1) FDTD(4)
