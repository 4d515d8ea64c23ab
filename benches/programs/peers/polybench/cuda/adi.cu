// An ADI sweep: 4 lines to a block, both recurrences as scans, written transposed. The pivots are the same on every line.
__device__ double scan(double (&x)[8], const double (&m)[8], int t, bool up, double (*part)[2]) {
    double f = 1, g = 0;
    int lane = t % 32, warp = t / 32;
    UNROLL for (int e = 0; e < 8; e++) { int k = up ? e : 7 - e; g = m[k] * g + x[k], f *= m[k]; }
    UNROLL for (int o = 1; o < 32; o *= 2) {
        double f1 = __shfl_sync(ALL, f, (up ? lane - o : lane + o) & 31), g1 = __shfl_sync(ALL, g, (up ? lane - o : lane + o) & 31);
        if (up ? lane >= o : lane + o < 32) g += f * g1, f *= f1;
    }
    if (lane == (up ? 31 : 0)) part[warp][0] = f, part[warp][1] = g;
    __syncthreads();
    double start = 0;
    for (int w = up ? 0 : 7; w != warp; w += up ? 1 : -1) start = part[w][0] * start + part[w][1];
    double carry = __shfl_sync(ALL, f * start + g, (up ? lane - 1 : lane + 1) & 31);
    if (lane == (up ? 0 : 31)) carry = start;
    UNROLL for (int e = 0; e < 8; e++) { int k = up ? e : 7 - e; x[k] = carry = m[k] * carry + x[k]; }
    return carry;
}
KERNEL __launch_bounds__(1024) adi(int n, double off, double other, const double *inverse, const double *by_thread, const double *in, double *out) {
    extern __shared__ double room[];
    __shared__ double part[2][4][8][2];
    int t = threadIdx.x % 256, line = threadIdx.x / 256, i = min(max((int)blockIdx.x * 4 + line, 1), n - 2);
    double *s = room + line * 2308, x[8], m[8];
    UNROLL for (int e = 0; e < 8; e++) {
        int j = t + 256 * e;
        s[j + j / 8] = j > 0 && j < n - 1 ? ((1 + 2 * other) * in[i * n + j] - other * (in[(i - 1) * n + j] + in[(i + 1) * n + j])) * inverse[j] : j < n;
    }
    __syncthreads();
    UNROLL for (int e = 0; e < 8; e++) x[e] = s[9 * t + e], m[e] = -off * by_thread[256 * e + t];
    scan(x, m, t, true, part[0][line]);
    scan(x, m, t, false, part[1][line]);
    UNROLL for (int e = 0; e < 8; e++) s[9 * t + e] = x[e];
    __syncthreads();
    line = threadIdx.x % 4, i = blockIdx.x * 4 + line;
    if (i > 0 && i < n - 1) for (int j = threadIdx.x / 4; j < n; j += 256) out[j * n + i] = room[line * 2308 + j + j / 8];
}
