//! Solves Laplace's equation by Jacobi's method. The grids stay on the device, and each step moves
//! only its residual.
//!
//! `LIBOMPTARGET_PLUGIN_PROFILE=T cargo run --release --example jacobi` shows the bytes.

use omp_offload::prelude::*;

/// One sweep over the inner points. It gives the largest change.
#[offload]
fn sweep(n: usize, old: &[f32], new: &mut [f32]) -> f32 {
    let mut residual = 0.0f32;
    #[target(teams, distribute, parallel_for, collapse(2), reduction(max: residual))]
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            let at = i * n + j;
            let mean = 0.25 * (old[at - n] + old[at - 1] + old[at + 1] + old[at + n]);
            new[at] = mean;
            residual = residual.max((mean - old[at]).abs());
        }
    }
    residual
}

/// Sweeps until no point changes by more than `tolerance`, and counts the sweeps.
#[offload]
pub fn solve(n: usize, mut old: Vec<f32>, tolerance: f32) -> (Vec<f32>, usize) {
    let mut new = old.clone();
    let mut steps = 0;
    #[target_data(map(tofrom = old, new))]
    loop {
        let residual = sweep(n, &old, &mut new);
        std::mem::swap(&mut old, &mut new);
        steps += 1;
        if residual <= tolerance {
            break;
        }
    }
    (old, steps)
}

/// A plane, which is its own solution.
fn exact(n: usize, at: usize) -> f32 {
    (at / n + 2 * (at % n)) as f32 / (3 * n) as f32
}

/// The plane's edges, round zeros.
pub fn boundary(n: usize) -> Vec<f32> {
    let is_edge = |at: usize| [at / n, at % n].iter().any(|&k| k == 0 || k == n - 1);
    Vec::from_iter((0..n * n).map(|at| if is_edge(at) { exact(n, at) } else { 0.0 }))
}

pub fn main() {
    let (n, start) = (32, omp_get_wtime());
    let (grid, steps) = solve(n, boundary(n), 1e-5);
    let errors = (0..n * n).map(|at| (grid[at] - exact(n, at)).abs());
    let error = errors.fold(0.0, f32::max);
    println!("{steps} steps in {:.3} s", omp_get_wtime() - start);
    println!("largest error: {error:.1e}");
    assert!(error < 5e-3);
    println!("PASSED");
}
