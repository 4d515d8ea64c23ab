#define N 512
K reset(double *a, double *b, double *change) { a[TID] = b[TID] = TID < N; if (TID == 0) change[64] = 1; }
K carry(double *change) { double last = change[64]; __syncthreads(); change[TID] = TID ? 0 : last; }
K sweep(const double *R a, double *R b, double *change) {
    double before = change[0], top = 0, v[4];
    int i = threadIdx.x;
    UNROLL for (int u = 0; u < 4; u++) {
        int j = blockIdx.x * 4 + u, at = j * N + i;
        if (i > 0 && i < N - 1 && j > 0 && j < N - 1) v[u] = 0.25 * (a[at - 1] + a[at + 1] + a[at - N] + a[at + N]), top = fmax(top, fabs(v[u] - a[at]));
    }
    if (before < 2.5e-4) return;
    UNROLL for (int u = 0; u < 4; u++) { int j = blockIdx.x * 4 + u; if (i > 0 && i < N - 1 && j > 0 && j < N - 1) b[j * N + i] = v[u]; }
    max_to(change + 1, top);
}
