//! A Stockham fast Fourier transform, checked against the definition. Using `Complex` in a region
//! takes the feature `num-complex`.

use std::f64::consts::{PI, TAU};

use num_complex::{Complex, Complex64};
use omp_offload::prelude::*;

#[offload]
fn fft(mut signal: Vec<Complex64>) -> Vec<Complex64> {
    assert!(signal.len().is_power_of_two());
    let half = signal.len() / 2;
    let mut merged = vec![Complex::ZERO; signal.len()];
    #[target_data(map(tofrom = signal, merged))]
    for pass in 0..signal.len().ilog2() {
        let span = 1 << pass;
        #[target(teams, distribute, parallel_for)]
        for i in 0..half {
            let k = i % span;
            let twiddle = (-PI * Complex::i() * k as f64 / span as f64).exp();
            let (even, odd) = (signal[i], twiddle * signal[i + half]);
            merged[2 * i - k] = even + odd;
            merged[2 * i - k + span] = even - odd;
        }
        std::mem::swap(&mut signal, &mut merged);
    }
    signal
}

#[offload]
fn dft(signal: &[Complex64]) -> Vec<Complex64> {
    let n = signal.len();
    let mut spectrum = vec![Complex64::default(); n];
    spectrum.iter_mut().enumerate().for_each(
        #[target(teams, distribute, parallel_for)]
        |(k, bin)| {
            let root = |j: usize| Complex::cis(-TAU * (j * k % n) as f64 / n as f64);
            *bin = signal.iter().enumerate().map(|(j, x)| x * root(j)).sum();
        },
    );
    spectrum
}

pub fn main() {
    let n = 256;
    let tone = |bin: usize, j: usize| Complex::cis(TAU * (bin * j) as f64 / n as f64);
    let signal = Vec::from_iter((0..n).map(|j| 3.0 * tone(5, j) + tone(40, j) + (j % 7) as f64));
    let (slow, fast) = (dft(&signal), fft(signal.clone()));

    let loudest = (1..n).max_by(|&a, &b| fast[a].norm().total_cmp(&fast[b].norm()));
    let error: f64 = fast.iter().zip(&slow).map(|(a, b)| (a - b).norm()).sum();
    let power = |values: &[Complex64]| values.iter().map(Complex::norm_sqr).sum::<f64>();
    println!("loudest bin: {loudest:?}");
    println!("difference from the definition: {error:.1e}");
    assert_eq!(loudest, Some(5));
    assert!(error < 1e-9);
    assert!((power(&fast) / power(&signal) - n as f64).abs() < 1e-9);
    println!("PASSED");
}
