constexpr int NX = 256, NY = 256, NZ = 192, CELLS = NX * NY * NZ;
K collide(const unsigned char *R solid, const float *R old, float *R out) {
    constexpr int C[19][3] = {{0,0,0},{1,0,0},{-1,0,0},{0,1,0},{0,-1,0},{0,0,1},{0,0,-1},{1,1,0},{-1,-1,0},{1,-1,0},
        {-1,1,0},{1,0,1},{-1,0,-1},{1,0,-1},{-1,0,1},{0,1,1},{0,-1,-1},{0,1,-1},{0,-1,1}};
    unsigned cell = TID, x = cell % NX, y = cell / NX % NY, z = cell / NX / NY;
    float f[19], rho = 0, ux = 0, uy = 0, uz = 0;
    bool wall = solid[cell];
    UNROLL for (int q = 0; q < 19; q++) f[q] = old[q * CELLS + ((z + NZ - C[q][2]) % NZ * NY + (y + NY - C[q][1]) % NY) * NX + (x + NX - C[q][0]) % NX];
    UNROLL for (int q = 0; q < 19; q++) rho += f[q], ux += C[q][0] * f[q], uy += C[q][1] * f[q], uz += C[q][2] * f[q];
    float inverse = 1 / rho; ux *= inverse, uy *= inverse, uz *= inverse;
    float uu = 1.5f * (ux * ux + uy * uy + uz * uz);
    UNROLL for (int q = 0; q < 19; q++) {
        float cu = 3 * (C[q][0] * ux + C[q][1] * uy + C[q][2] * uz), w = q == 0 ? 1.f / 3 : q < 7 ? 1.f / 18 : 1.f / 36;
        out[q * CELLS + cell] = wall ? f[q == 0 ? 0 : q % 2 ? q + 1 : q - 1] : f[q] + 1.2f * (w * rho * (1 + cu + 0.5f * cu * cu - uu) - f[q]);
    }
}
