#define N (160 * 160 * 160)
#define EACH for (int i = TID; i < N; i += gridDim.x * blockDim.x)
#define CSR const int *R start, const int *R column, const double *R value, const double *R p, double *R ap, double *s
template <int L> __device__ void by_lanes(CSR) {
    double dot = 0;
    for (int i = TID / L; i < N; i += gridDim.x * blockDim.x / L) {
        double sum = 0;
        for (int k = start[i] + TID % L, end = start[i + 1]; k < end; k += 32) {
            int c[32 / L]; double v[32 / L];
            UNROLL for (int u = 0; u < 32 / L; u++) { bool in = k + u * L < end; c[u] = in ? column[k + u * L] : i; v[u] = in ? value[k + u * L] : 0; }
            UNROLL for (int u = 0; u < 32 / L; u++) sum += v[u] * p[c[u]];
        }
        sum = lanes_sum<L>(sum);
        if (TID % L == 0) ap[i] = sum, dot += sum * p[i];
    }
    add_to(s + 1, dot);
}
K spmv4(CSR) { by_lanes<4>(start, column, value, p, ap, s); }
K spmv8(CSR) { by_lanes<8>(start, column, value, p, ap, s); }
K init(const double *R b, double *R x, double *R r, double *R p, double *s) { double t = 0; EACH x[i] = 0, r[i] = p[i] = b[i], t += b[i] * b[i]; add_to(s, t); }
K dot(const double *R p, const double *R ap, double *s) { double t = 0; EACH t += p[i] * ap[i]; add_to(s + 1, t); }
K step_r(const double *R ap, double *R r, double *s) { double a = s[0] / s[1], t = 0; EACH { double v = r[i] - a * ap[i]; r[i] = v; t += v * v; } add_to(s + 2, t); }
K step_p(const double *R r, double *R x, double *R p, const double *s) { double a = s[0] / s[1], b = s[2] / s[0]; EACH x[i] += a * p[i], p[i] = r[i] + b * p[i]; }
K fill(int *R column) {
    int i = TID, x = i % 160, y = i / 160 % 160, z = i / 25600;
    for (int k = 0; k < 27; k++) {
        unsigned a = x + k % 3 - 1, b = y + k / 3 % 3 - 1, c = z + k / 9 - 1;
        column[i * 27 + k] = a < 160 && b < 160 && c < 160 ? (c * 160 + b) * 160 + a : -1;
    }
}
