constexpr int N = 1 << 20;
#define ARGS const double *R position, const int *R count, const int *R list, double *R force, double *energy
// L lanes share an atom. COLUMNS: the list is transposed, and positions are three arrays.
template <int L, bool COLUMNS> __device__ void forces(ARGS) {
    #define P(i, d) position[COLUMNS ? d * N + i : 3 * i + d]
    int i = TID / L, end = count[i];
    double x = P(i, 0), y = P(i, 1), z = P(i, 2), fx = 0, fy = 0, fz = 0, e = 0;
    #pragma unroll 4
    for (int k = TID % L; k < end; k += L) {
        int j = list[COLUMNS ? k * N + i : i * 80 + k];
        double dx = x - P(j, 0), dy = y - P(j, 1), dz = z - P(j, 2), r2 = dx * dx + dy * dy + dz * dz;
        if (r2 < 6.25) {
            double s2 = 1 / r2, s6 = s2 * s2 * s2, strength = 48 * s6 * (s6 - 0.5) * s2;
            fx += strength * dx, fy += strength * dy, fz += strength * dz, e += 2 * s6 * (s6 - 1);
        }
    }
    fx = lanes_sum<L>(fx), fy = lanes_sum<L>(fy), fz = lanes_sum<L>(fz);
    if (TID % L == 0) force[3 * i] = fx, force[3 * i + 1] = fy, force[3 * i + 2] = fz;
    add_to(energy, e);
}
K rows1(ARGS) { forces<1, false>(position, count, list, force, energy); }
K rows4(ARGS) { forces<4, false>(position, count, list, force, energy); }
K rows8(ARGS) { forces<8, false>(position, count, list, force, energy); }
K columns(ARGS) { forces<1, true>(position, count, list, force, energy); }
K build(double *position, int *count, int *list) {
    int i = TID, y = i / 64 % 128, z = i / 64 / 128, x = 2 * i % 128 + (y + z) % 2, found = 0;
    position[3 * i] += 0.8398 * x, position[3 * i + 1] += 0.8398 * y, position[3 * i + 2] += 0.8398 * z;
    for (int k = 0; k < 343; k++) {
        int a = k % 7 - 3, b = k / 7 % 7 - 3, c = k / 49 - 3, r2 = a * a + b * b + c * c;
        if ((a + b + c) % 2 == 0 && r2 >= 1 && r2 <= 10 && unsigned(x + a) < 128 && unsigned(y + b) < 128 && unsigned(z + c) < 128)
            list[i * 80 + found++] = (((z + c) * 128 + y + b) * 128 + x + a) / 2;
    }
    count[i] = found;
}
