//! Each feature of Rust in a region, against the same code run serially.

// The spellings that lints dislike have to work too.
#![allow(clippy::style, clippy::complexity)]

use std::fmt::Debug;

/// Tests that run a body on each input, as plain Rust and in a region, and compare the results.
macro_rules! agree {
    ($(fn $name:ident($input:pat in $inputs:expr) $body:block)*) => {$(
        #[test]
        #[offload]
        fn $name() {
            let inputs = Vec::from_iter($inputs);
            let expected = Vec::from_iter(inputs.iter().copied().map(|$input| Some($body)));
            let mut results = vec![None; inputs.len()];
            #[target(teams, distribute, parallel_for, fp_model(precise))]
            for position in 0..inputs.len() {
                let $input = inputs[position];
                results[position] = Some($body);
            }
            crate::language::assert_same(&inputs, &results, &expected);
        }
    )*};
}

mod control;
mod data;
mod floats;
mod functions;
mod idioms;
mod integers;
mod iterators;
mod large;
mod own_types;
mod pieces;
mod rarities;
mod references;

/// Compares debug text, in which NaN equals NaN and the two zeros differ.
#[track_caller]
pub fn assert_same<I: Debug, T: Debug>(inputs: &[I], results: &[T], expected: &[T]) {
    assert!(!inputs.is_empty());
    for ((input, result), expected) in inputs.iter().zip(results).zip(expected) {
        assert_eq!(
            format!("{result:?}"),
            format!("{expected:?}"),
            "for {input:?}"
        );
    }
}

fn pairs<T: Copy>(values: &[T]) -> Vec<(T, T)> {
    values
        .iter()
        .flat_map(|&left| values.iter().map(move |&right| (left, right)))
        .collect()
}

/// Small arrays with repeats, negatives and zeros.
fn rows() -> impl Iterator<Item = [i32; 7]> {
    (0..40)
        .map(|row| std::array::from_fn(|column| (row * 37 + column as i32 * (row + 11)) % 19 - 6))
}
