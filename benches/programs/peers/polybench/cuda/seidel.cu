// Seidel in the serial order: tiles of 32 x 32 in (i, i + j), a lane to a row, and tile (t, I, J) in wave 3 t + I + J.
KERNEL __launch_bounds__(128) seidel(int n, int wave, double *a) {
    __shared__ double s[34][36];
    int I = blockIdx.x, J = wave - 3 * (int)blockIdx.y - I, i0 = 32 * I, j0 = 32 * (J - I);
    if (J < I || j0 - 31 > n) return;
    UNROLL for (int e = 0; e < 10; e++) {
        int at = threadIdx.x + 128 * e, r = at / 36 - 1, c = at % 36 - 2, i = i0 + r, j = j0 + c - r;
        if (r < 33 && i >= 0 && i < n && j >= 0 && j < n) s[r + 1][c + 2] = a[i * n + j];
    }
    __syncthreads();
    auto inside = [&](int r, int c) { return i0 + r > 0 && i0 + r < n - 1 && j0 + c - r > 0 && j0 + c - r < n - 1; };
    if (threadIdx.x < 32) for (int step = 0; step < 63; step++) {
        int r = threadIdx.x, c = step - r;
        if (c >= 0 && c < 32 && inside(r, c)) {
            double *p = &s[r + 1][c + 2];
            *p = (((p[-38] + p[-37]) + (p[-36] + p[-1])) + ((p[0] + p[1]) + (p[36] + p[37])) + p[38]) * (1.0 / 9);
        }
        __syncwarp();
    }
    __syncthreads();
    for (int r = threadIdx.x / 32, c = threadIdx.x % 32; r < 32; r += 4) if (inside(r, c)) a[(i0 + r) * n + j0 + c - r] = s[r + 1][c + 2];
}
KERNEL seidel_wave(int n, int wave, double *a) {
    int i = 1 + blockIdx.x * 64 + threadIdx.x, j = wave - 4 * (int)blockIdx.y - 2 * i;
    if (i > n - 2 || j < 1 || j > n - 2) return;
    double *p = a + i * n + j;
    *p = (p[-n - 1] + p[-n] + p[-n + 1] + p[-1] + p[0] + p[1] + p[n - 1] + p[n] + p[n + 1]) / 9;
}
