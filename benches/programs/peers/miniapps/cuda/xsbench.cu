constexpr int NUCLIDES = 68, POINTS = 11303;
K keys(const double *R energy, const unsigned char *R material, short *key) { key[TID] = material[TID] << 11 | int(energy[TID] * 2048); }
K look_up(const double2 *R grid, const double *R all, const int *R index, const int *R first, const int *R member, const double *R density,
          const double *R energy, const unsigned char *R material, double *R total, const long long *R order, int sorted) {
    int i = sorted ? order[TID] : TID, m = material[i], row = 0;
    double e = energy[i], s[5] = {};
    UNROLL for (int step = 1 << 19; step; step /= 2) if (row + step < NUCLIDES * POINTS && all[row + step] <= e) row += step;
    #pragma unroll 2
    for (int k = first[m], end = first[m + 1]; k < end; k++) {
        const double2 *p = grid + 3 * (member[k] * POINTS + index[row * NUCLIDES + member[k]]);
        double2 a = p[0], b = p[1], c = p[2], A = p[3], B = p[4], C = p[5];
        double f = (e - a.x) / (A.x - a.x), d = density[k];
        s[0] += d * (a.y + f * (A.y - a.y)), s[1] += d * (b.x + f * (B.x - b.x)), s[2] += d * (b.y + f * (B.y - b.y));
        s[3] += d * (c.x + f * (C.x - c.x)), s[4] += d * (c.y + f * (C.y - c.y));
    }
    total[i] = fmax(fmax(fmax(s[0], s[1]), fmax(s[2], s[3])), s[4]);
}
