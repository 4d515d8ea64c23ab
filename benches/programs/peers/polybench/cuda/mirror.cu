// Copies the lower triangle to the upper.
KERNEL mirror(int n, double *a) {
    __shared__ double s[32][33];
    int i = blockIdx.y * 32, j = blockIdx.x * 32, x = threadIdx.x;
    if (j > i) return;
    for (int y = threadIdx.y; y < 32; y += 8) if (i + y < n && j + x < n) s[y][x] = a[(i + y) * n + j + x];
    __syncthreads();
    for (int y = threadIdx.y; y < 32; y += 8) if (i + x < n && j + y < i + x) a[(j + y) * n + i + x] = s[x][y];
}
