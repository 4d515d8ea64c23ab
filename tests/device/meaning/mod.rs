//! Code that looks like `std`'s and is the user's own, against the same code run serially.

// The spellings that lints dislike have to work too.
#![allow(clippy::all)]

/// Tests whose region only the host can run, and whose refusal by a device has these words.
macro_rules! host_only {
    ($(fn $name:ident($input:pat in $inputs:expr) $words:tt $body:block)*) => {$(
        #[test]
        fn $name() {
            #[offload]
            fn run() {
                let inputs = Vec::from_iter($inputs);
                let expected = Vec::from_iter(inputs.iter().copied().map(|$input| Some($body)));
                let mut results = vec![None; inputs.len()];
                #[target(teams, distribute, parallel_for)]
                for position in 0..inputs.len() {
                    let $input = inputs[position];
                    results[position] = Some($body);
                }
                crate::language::assert_same(&inputs, &results, &expected);
            }
            crate::data_support::assert_refused_on_device(&$words, run);
        }
    )*};
}

mod impls;
mod names;
mod state;
mod wrappers;
