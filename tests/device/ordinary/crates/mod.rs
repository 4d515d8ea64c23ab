//! Other crates in regions, each against the real crate on the host.

// The spellings that lints dislike have to work too.
#![allow(clippy::style, clippy::complexity)]

use std::fmt::Debug;

/// As `agree!`, for bodies that call `sin` or its like. Numbers may differ by this share, or by
/// this much near zero.
macro_rules! nearly_agree {
    ($tolerance:expr; $(fn $name:ident($input:pat in $inputs:expr) $body:block)*) => {$(
        #[test]
        #[offload]
        fn $name() {
            let inputs = Vec::from_iter($inputs);
            let expected = Vec::from_iter(inputs.iter().copied().map(|$input| Some($body)));
            let mut results = vec![None; inputs.len()];
            #[target(teams, distribute, parallel_for)]
            for position in 0..inputs.len() {
                let $input = inputs[position];
                results[position] = Some($body);
            }
            crate::ordinary::crates::assert_near(&inputs, &results, &expected, $tolerance);
        }
    )*};
}

mod glam_matrices;
mod glam_vectors;
mod libm_functions;
mod random;
mod remote;

/// Compares debug text word by word.
#[track_caller]
fn assert_near<I: Debug, T: Debug>(inputs: &[I], results: &[T], expected: &[T], tolerance: f64) {
    assert!(!inputs.is_empty());
    for ((input, result), expected) in inputs.iter().zip(results).zip(expected) {
        let [result, expected] = [result, expected].map(|own| format!("{own:?}"));
        let is_near = |(got, want): (&str, &str)| match (got.parse::<f64>(), want.parse::<f64>()) {
            _ if got == want => true,
            (Ok(got), Ok(want)) => (got - want).abs() <= tolerance * want.abs().max(1.0),
            _ => false,
        };
        let apart = ['(', ')', '[', ']', ',', ' '];
        let far = result
            .split(apart)
            .zip(expected.split(apart))
            .find(|pair| !is_near(*pair));
        assert!(
            far.is_none(),
            "{far:?} for {input:?}:\n{result}\n{expected}"
        );
    }
}

/// The same numbers on every run, between -4 and 4.
fn numbers(seed: u64) -> impl FnMut() -> f64 {
    let mut generator = fastrand::Rng::with_seed(seed);
    move || generator.f64() * 8.0 - 4.0
}
