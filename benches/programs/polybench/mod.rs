//! The 30 kernels of PolyBench/C, by Louis-Noël Pouchet and Tomofumi Yuki, written in Rust. The
//! regions and the loops round them are what is measured, so they keep their spelling.

mod blas;
mod kernels;
mod medley;
mod solvers;
mod stencils;

use std::fmt::Debug;
use std::ops::Range;

use omp_offload::prelude::*;

use crate::support::{self, Workload};

pub const WORKLOADS: &[&[Workload]] = &[
    blas::WORKLOADS,
    kernels::WORKLOADS,
    medley::WORKLOADS,
    solvers::WORKLOADS,
    stencils::WORKLOADS,
];

const ALPHA: f64 = 1.5;
const BETA: f64 = 1.2;

/// Undoes a run. A large copy from the host would slow the short run after it.
#[offload]
fn restore(before: &[f64], now: &mut [f64]) {
    #[target(teams, distribute, parallel_for)]
    for at in 0..now.len() {
        now[at] = before[at];
    }
}

fn noise(seed: u64, len: usize) -> Vec<f64> {
    support::noise(seed, len, f64::from)
}

fn total(terms: Range<usize>, term: impl Fn(usize) -> f64) -> f64 {
    terms.map(term).sum()
}

#[track_caller]
fn close(at: impl Debug, got: f64, want: f64) {
    support::close(at, got, want, 1e-8 * (1.0 + want.abs()));
}

#[track_caller]
fn all_close(got: &[f64], want: &[f64]) {
    assert_eq!(got.len(), want.len());
    for (at, (&got, &want)) in got.iter().zip(want).enumerate() {
        close(at, got, want);
    }
}
