constexpr int n = 3840;
#define IN const double *R
#define OUT double *R
#define AT int i = TID, j = blockIdx.y * blockDim.y + threadIdx.y, a = j * n + i
#define DIV(u, v) (0.5 * (u[a + 1] + u[a + n + 1] - u[a] - u[a + n] + v[a + n] + v[a + n + 1] - v[a] - v[a + 1]))
K stress(IN rho, IN e, IN u, IN v, OUT s, double *fastest) {
    double top = 0;
    UNROLL for (int r = 0; r < 4; r++) {
        int i = TID, j = (blockIdx.y * blockDim.y + threadIdx.y) * 4 + r, a = j * n + i;
        if (i < n - 1 && j < n - 1) {
            double div = fmin(DIV(u, v), 0.0), q = 2 * div * div;
            s[a] = rho[a] * (0.4 * e[a] + q);
            top = fmax(top, sqrt(0.56 * e[a] + 2 * q) + fabs(u[a]) + fabs(v[a]));
        }
    }
    max_to(fastest, top);
}
K accelerate(IN rho, IN s, OUT u, OUT v, IN fastest) {
    AT; if (i < 1 || j < 1 || i >= n - 1 || j >= n - 1) return;
    double u0 = u[a], v0 = v[a], gx = s[a] + s[a - n] - s[a - 1] - s[a - n - 1], gy = s[a] + s[a - 1] - s[a - n] - s[a - n - 1];
    double push = 0.2 / (*fastest * (rho[a] + rho[a - 1] + rho[a - n] + rho[a - n - 1]));
    u[a] = u0 - push * gx, v[a] = v0 - push * gy;
}
K pdv(IN rho, IN e, IN s, IN u, IN v, OUT rho1, OUT e1, IN fastest) {
    AT; if (i >= n - 1 || j >= n - 1) return;
    double r = rho[a], e0 = e[a], s0 = s[a], change = 0.1 * DIV(u, v) / *fastest;
    e1[a] = e0 - change * s0 / r, rho1[a] = r / (1 + change);
}
K advect(IN rho1, IN e1, IN u, IN v, OUT rho, OUT e, IN fastest) {
    AT; if (i < 1 || j < 1 || i >= n - 2 || j >= n - 2) return;
    double w = fmax(u[a] + u[a + n], 0.0), x = fmax(-u[a + 1] - u[a + n + 1], 0.0), s = fmax(v[a] + v[a + 1], 0.0), t = fmax(-v[a + n] - v[a + n + 1], 0.0);
    #define FLOW(f) (w * (f[a - 1] - f[a]) + x * (f[a + 1] - f[a]) + s * (f[a - n] - f[a]) + t * (f[a + n] - f[a]))
    double dr = FLOW(rho1), de = FLOW(e1), h = 0.05 / *fastest;
    rho[a] = rho1[a] + h * dr, e[a] = e1[a] + h * de;
}
