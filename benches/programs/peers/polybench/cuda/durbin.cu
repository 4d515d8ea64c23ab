// One block of 256. A thread updates pairs from both ends, and sums for the next step as it goes.
KERNEL durbin(int n, const double *rg, double *out) {
    extern __shared__ double room[];
    __shared__ double part[2][8];
    double *r = room, *y = room + n;
    int t = threadIdx.x;
    for (int i = t; i < n; i += 256) r[i] = rg[i];
    __syncthreads();
    double alpha = -r[0], beta = 1;
    for (int k = 0; k < n; k++) {
        double s = 0;
        beta *= 1 - alpha * alpha;
        double inverse = 1 / beta;
        _Pragma("unroll 2") for (int i = t; 2 * i < k; i += 256) {
            int j = k - 1 - i;
            double p = y[i], q = y[j], u = p + alpha * q, v = q + alpha * p;
            s += r[k - i] * u + (i < j ? r[k - j] * v : 0);
            y[i] = u, y[j] = v;
        }
        if (t == 255) y[k] = alpha, s += r[0] * alpha;
        s = warp_sum(s);
        if (t % 32 == 0) part[k & 1][t / 32] = s;
        __syncthreads();
        double *w = part[k & 1];
        alpha = -(r[min(k + 1, n - 1)] + (((w[0] + w[1]) + (w[2] + w[3])) + ((w[4] + w[5]) + (w[6] + w[7])))) * inverse;
    }
    for (int i = t; i < n; i += 256) out[i] = y[i];
}
