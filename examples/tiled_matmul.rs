//! A matrix product that is tiled by hand, with a team's local memory and barriers.
//!
//! `cargo run --release --example tiled_matmul`
//!
//! The plain loop in `matmul.rs` is faster, since the compiler tiles it further.

use omp_offload::prelude::*;

const TILE: usize = 16;

#[offload]
fn tiled_matmul(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    let tiles = n.div_ceil(TILE);
    #[target(teams, distribute, collapse(2), thread_limit(TILE * TILE), map(to = a, b), map(from = c))]
    for tile_row in 0..tiles {
        for tile_column in 0..tiles {
            // Declared at team level, so the team's threads share them.
            let mut left = [[0.0; TILE]; TILE];
            let mut right = [[0.0; TILE]; TILE];
            let mut sums = [[0.0; TILE]; TILE];
            let (top, side) = (tile_row * TILE, tile_column * TILE);
            #[omp(parallel)]
            {
                for step in 0..tiles {
                    #[omp(for, collapse(2), nowait)]
                    for i in 0..TILE {
                        for j in 0..TILE {
                            left[i][j] = element(n, a, top + i, step * TILE + j);
                            right[i][j] = element(n, b, step * TILE + i, side + j);
                        }
                    }
                    barrier!();
                    // The barrier that ends this loop keeps the next step from refilling the tiles early.
                    #[omp(for, collapse(2))]
                    for i in 0..TILE {
                        for j in 0..TILE {
                            let mut sum = sums[i][j];
                            #[omp(unroll)]
                            for k in 0..TILE {
                                sum += left[i][k] * right[k][j];
                            }
                            sums[i][j] = sum;
                        }
                    }
                }
                #[omp(for, collapse(2))]
                for i in 0..TILE {
                    for j in 0..TILE {
                        if top + i < n && side + j < n {
                            c[(top + i) * n + side + j] = sums[i][j];
                        }
                    }
                }
            }
        }
    }
}

/// Zero outside the matrix, so that the tiles at its edges need no code of their own.
#[declare_target]
fn element(n: usize, matrix: &[f32], row: usize, column: usize) -> f32 {
    if row < n && column < n {
        matrix[row * n + column]
    } else {
        0.0
    }
}

pub fn main() {
    // Not a multiple of the tile. Small whole numbers make every sum exact, in any order.
    let n = 150;
    let matrix = |period: usize| Vec::from_iter((0..n * n).map(|at| (at % period) as f32 - 2.0));
    let (a, b, mut c) = (matrix(7), matrix(11), vec![f32::NAN; n * n]);
    tiled_matmul(n, &a, &b, &mut c);
    for (at, product) in c.iter().enumerate() {
        let terms = (0..n).map(|k| a[at / n * n + k] * b[k * n + at % n]);
        assert_eq!(*product, terms.sum::<f32>(), "element {at}");
    }
    println!("all {n} x {n} elements match the serial product");
}
