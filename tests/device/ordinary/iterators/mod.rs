//! Iterator chains as regions, and iterators inside them.

use std::fmt::Debug;

/// What a program has worked out, in order.
#[derive(Default)]
struct Seen(Vec<String>);

impl Seen {
    fn add(&mut self, value: impl Debug) {
        self.0.push(format!("{value:?}"));
    }

    fn assert_same(self, expected: Self) {
        assert!(!expected.0.is_empty());
        assert_eq!(self.0.len(), expected.0.len());
        for (number, (own, expected)) in self.0.iter().zip(&expected.0).enumerate() {
            assert!(
                own == expected,
                "result {number} is {own:.300}, and not {expected:.300}"
            );
        }
    }
}

/// Each test runs its body with `#[$region]` as a directive, and again with it deleted.
macro_rules! as_written {
    (for $dollar:tt $region:ident; $(fn $name:ident($seen:ident) $body:tt)*) => {$(
        #[test]
        fn $name() {
            macro_rules! run {
                ($dollar marking:meta, $dollar $region:meta) => {{
                    #[$dollar marking]
                    fn program($seen: &mut super::Seen) $body
                    let mut seen = super::Seen::default();
                    program(&mut seen);
                    seen
                }};
            }
            run!(omp_offload::offload, target(teams, distribute, parallel_for))
                .assert_same(run!(allow(unused), allow(unused)));
        }
    )*};
}

/// Numbers in -500..500 with no order, many of which come several times.
fn numbers(count: usize) -> Vec<i32> {
    Vec::from_iter((0..count).map(|i| (i * i * 31 + i * 7919) as i32 % 1000 - 500))
}

mod consumers;
mod effects;
mod exits;
mod failures;
mod of_itertools;
mod of_rayon;
mod resumed;
mod rows;
mod schedules;
mod slicing;
mod zips;
