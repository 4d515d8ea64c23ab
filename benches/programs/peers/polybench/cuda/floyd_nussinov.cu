// Floyd-Warshall in tiles of 64, for n a multiple of 64.
KERNEL __launch_bounds__(1024) floyd_pivot(int n, int K, int *d) {
    __shared__ int s[64][64];
    int x = threadIdx.x % 64, y = threadIdx.x / 64, v[4], *tile = d + K * 64 * (n + 1);
    UNROLL for (int r = 0; r < 4; r++) s[y + 16 * r][x] = v[r] = tile[(y + 16 * r) * n + x];
    for (int k = 0; k < 64; k++) {
        __syncthreads();
        UNROLL for (int r = 0; r < 4; r++) { int w = s[y + 16 * r][k] + s[k][x]; if (w < v[r]) s[y + 16 * r][x] = v[r] = w; }
    }
    UNROLL for (int r = 0; r < 4; r++) tile[(y + 16 * r) * n + x] = v[r];
}
KERNEL __launch_bounds__(256) floyd_tiles(int n, int K, int cross, int *d) {
    __shared__ int4 a[64][16], b[64][16];
    int I = cross && blockIdx.y == 0 ? K : cross ? blockIdx.x : blockIdx.y, J = cross && blockIdx.y == 1 ? K : blockIdx.x;
    if (cross ? I == J : I == K || J == K) return;
    int x = threadIdx.x % 16, y = threadIdx.x / 16;
    int4 c[4], *g = (int4 *)d;
    UNROLL for (int r = 0; r < 4; r++) {
        int row = y + 16 * r;
        a[row][x] = g[(I * 64 + row) * (n / 4) + K * 16 + x];
        b[row][x] = g[(K * 64 + row) * (n / 4) + J * 16 + x];
        c[r] = g[(I * 64 + row) * (n / 4) + J * 16 + x];
    }
    __syncthreads();
    #define STEP(F, C, A, B) C.x = F(C.x, A + B.x), C.y = F(C.y, A + B.y), C.z = F(C.z, A + B.z), C.w = F(C.w, A + B.w)
    UNROLL for (int k = 0; k < 16; k++) {
        int4 b0 = b[4 * k][x], b1 = b[4 * k + 1][x], b2 = b[4 * k + 2][x], b3 = b[4 * k + 3][x];
        UNROLL for (int r = 0; r < 4; r++) {
            int4 p = a[y + 16 * r][k];
            STEP(min, c[r], p.x, b0); STEP(min, c[r], p.y, b1); STEP(min, c[r], p.z, b2); STEP(min, c[r], p.w, b3);
        }
    }
    UNROLL for (int r = 0; r < 4; r++) g[(I * 64 + y + 16 * r) * (n / 4) + J * 16 + x] = c[r];
}
KERNEL floyd_step(int n, int k, int *d) {
    int j = blockIdx.x * 256 + threadIdx.x, i = blockIdx.y;
    if (j < n) d[i * n + j] = min(d[i * n + j], d[i * n + k] + d[k * n + j]);
}

// Nussinov in tiles of 32. u[i][j] scores the bases i..j, j left out. First the max-plus product of the tiles between.
KERNEL __launch_bounds__(64) nussinov_product(int n, int D, int *u) {
    __shared__ int4 a[32][9], b[32][8];
    int I = blockIdx.x, J = I + D, x = threadIdx.x % 8, y = threadIdx.x / 8;
    int4 c[4] = {}, *g = (int4 *)u;
    for (int K = I + 1 + blockIdx.y; K < J; K += gridDim.y) {
        __syncthreads();
        UNROLL for (int r = 0; r < 4; r++) {
            a[y + 8 * r][x] = g[(I * 32 + y + 8 * r) * (n / 4) + K * 8 + x];
            b[y + 8 * r][x] = g[(K * 32 + y + 8 * r) * (n / 4) + J * 8 + x];
        }
        __syncthreads();
        UNROLL for (int k = 0; k < 8; k++) {
            int4 b0 = b[4 * k][x], b1 = b[4 * k + 1][x], b2 = b[4 * k + 2][x], b3 = b[4 * k + 3][x];
            UNROLL for (int r = 0; r < 4; r++) {
                int4 p = a[y + 8 * r][k];
                STEP(max, c[r], p.x, b0); STEP(max, c[r], p.y, b1); STEP(max, c[r], p.z, b2); STEP(max, c[r], p.w, b3);
            }
        }
    }
    UNROLL for (int r = 0; r < 4; r++) {
        int *o = u + (I * 32 + y + 8 * r) * n + J * 32 + 4 * x;
        atomicMax(o, c[r].x), atomicMax(o + 1, c[r].y), atomicMax(o + 2, c[r].z), atomicMax(o + 3, c[r].w);
    }
}
// Then a wavefront in the tile. s[r][c + 1] is a cell, with a row below and a column to the left from the neighbours.
KERNEL __launch_bounds__(1024) nussinov_finish(int n, int D, const int *seq, int *u) {
    __shared__ int s[33][34], left[32][33], below[32][33];
    int I = blockIdx.x, J = I + D, c = threadIdx.x % 32, r = threadIdx.x / 32, i = I * 32 + r, j = J * 32 + c;
    int v = u[i * n + j], pair = j - i > 2 && seq[i] + seq[j - 1] == 3, mine = 31 - r + c;
    if (D == 0) {
        s[r][c] = 0;
        for (int span = 2; span < 32; span++) {
            __syncthreads();
            if (c - r != span) continue;
            v = s[r + 1][c - 1] + pair;
            for (int k = r + 1; k < c; k++) v = max(v, s[r][k] + s[k][c]);
            s[r][c] = v;
        }
    } else {
        left[r][c] = u[i * n + I * 32 + c], below[r][c] = u[(J * 32 + r) * n + j];
        if (c == 0) s[r][0] = u[i * n + j - 1];
        if (r == 31) s[32][c] = u[(i + 1) * n + j - 1];
        __syncthreads();
        for (int step = 0; step < 63; step++) {
            int r1 = 32 - step + c, c1 = step - 32 + r;
            if (step <= mine) {
                if (r1 < 32) v = max(v, left[r][r1] + s[r1][c + 1]);
                if (c1 >= 0) v = max(v, s[r][c1 + 1] + below[c1][c]);
                if (step == mine) s[r][c + 1] = v = max(v, s[r + 1][c] + pair);
            }
            __syncthreads();
        }
    }
    u[i * n + j] = v;
}
KERNEL nussinov_step(int n, int span, const int *seq, int *t) {
    int i = blockIdx.x * 32 + threadIdx.x, j = i + span;
    if (j >= n) return;
    int v = t[(i + 1) * n + j - 1] + (span > 1 && seq[i] + seq[j] == 3);
    for (int k = i; k < j; k++) v = max(v, t[i * n + k] + t[(k + 1) * n + j]);
    t[i * n + j] = v;
}
