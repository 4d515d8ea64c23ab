//! Closures and iterators that keep a state, or have effects.

use std::iter::successors;
use std::ops::Range;

use omp_offload::prelude::*;

use crate::data_support::{assert_refused, assert_refused_on_device};

#[declare_target]
fn twice(mut next: impl FnMut() -> i32) -> i32 {
    next() * 10 + next()
}

agree! {
    fn a_copy_of_a_closure_has_its_own_state(x in [1, 5]) {
        let mut count = x;
        let mut first = move || { count += 1; count };
        first();
        let mut second = first;
        let mut both = move || first() + second();
        let mut again = both;
        (first(), second(), both(), both(), again(), count)
    }

    fn a_borrowed_closure_keeps_its_state(x in [1, 5]) {
        let mut count = x;
        let mut next = move || { count += 1; count };
        (twice(&mut next), twice(next), next())
    }

    fn a_clone_of_an_iterator_has_too(x in [1_u32, 3]) {
        let powers = successors(Some(x), |x| Some(x * 2)).take(4);
        let mut calls = 0;
        let counted = (0..3).map(move |k| { calls += x; k + calls });
        let products = powers.clone().map(|outer| powers.clone().sum::<u32>() * outer).sum::<u32>();
        (products, powers.sum::<u32>(), counted.clone().sum::<u32>(), counted.rev().last())
    }

    fn items_that_are_passed_over_are_still_made(count in [0, 2, 3, 9]) {
        let mut rows = [[0; 5]; 5];
        let [a, b, c, d, e] = &mut rows;
        let bump = |x: &mut i32| { *x += 1; *x };
        let sums = [
            a.iter_mut().map(bump).skip(count).sum::<i32>(),
            b.iter_mut().map(bump).step_by(count + 1).sum(),
            c.iter_mut().map(bump).nth(count).unwrap_or(0),
            d.iter_mut().map(bump).take(count + 1).rev().next().unwrap_or(0),
            e.iter_mut().map(bump).skip(count).rev().sum(),
        ];
        (sums, rows)
    }

    fn an_element_of_a_literal_array_is_matched(k in [0, 1, 2]) {
        let mut own = [None, Some(k), Some(7)];
        if let Some(value) = &mut own[k] { *value += 1; }
        (own, match [Ok(k), Err(3_u8), Ok(5)][k] { Ok(value) => value, Err(code) => code.into() })
    }

    fn zip_takes_no_item_from_its_right_after_its_left_ends(count in [0, 2, 9]) {
        let (mut rest, mut calls) = (0..6, 0);
        let first = (0..count).zip(rest.by_ref()).map(|(a, b)| a * b).sum::<i32>();
        let odd = (0..9).filter(|x| { calls += 1; x % 2 == 1 });
        let second = (0..count).zip(odd).map(|(a, b)| a * b).sum::<i32>();
        (first, second, rest.next(), calls)
    }
}

#[test]
#[offload]
fn an_item_that_is_passed_over_can_panic() {
    let (divisors, mut out) = ([0, 1, 2, 3], [0; 4]);
    assert_refused(&["divide by zero"], || {
        #[target(teams, distribute, parallel_for)]
        for (i, share) in (0..4).map(|i| (i, 12 / divisors[i])).skip(1) {
            out[i] = share;
        }
    });
}

#[test]
#[offload]
fn a_zip_whose_extra_item_would_show_is_left_to_the_host() {
    assert_refused_on_device(&["`zip`", "put that one second"], || {
        let next = #[target]
        {
            let mut rest = 0..6;
            for _ in rest.by_ref().zip(0..2) {}
            rest.next()
        };
        assert_eq!(next, Some(3));
    });
}

#[derive(Copy, DeviceCopy)]
struct Counted(u32);

#[declare_target]
#[allow(clippy::non_canonical_clone_impl)]
impl Clone for Counted {
    fn clone(&self) -> Self {
        Self(self.0 + 1)
    }
}

#[test]
#[offload]
fn a_clone_of_an_iterator_clones_what_it_owns() {
    assert_refused_on_device(&["`Clone` of `Counted`"], || {
        let total = #[target]
        {
            let numbers = [Counted(0)].into_iter().map(|own| own.0);
            numbers.clone().sum::<u32>() + numbers.sum::<u32>()
        };
        assert_eq!(total, 1);
    });
}

struct Generator {
    seed: u32,
}

#[offload]
impl Generator {
    /// The closure moves the reference, and so changes the field.
    fn advance(&mut self) {
        #[target]
        {
            let mut next = move || self.seed += 1;
            next();
        }
    }
}

#[test]
#[offload]
fn a_move_closure_changes_its_own_copy_of_a_capture() {
    let (mut seed, mut state, mut drawn) = (7, [1, 2], [0; 4]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..4 {
        let mut next = move || {
            seed += i;
            state[0] += 1;
            seed + state[0]
        };
        next();
        drawn[i] = next();
    }
    assert_eq!((drawn, seed, state), ([10, 12, 14, 16], 7, [1, 2]));
    let before = #[target]
    {
        let old = move || seed;
        seed += 1;
        old()
    };
    assert_eq!((before, seed), (7, 8));
    let mut generator = Generator { seed: 1 };
    generator.advance();
    assert_eq!(generator.seed, 2);
}

#[offload]
fn total(rows: Range<usize>, columns: &Range<usize>) -> usize {
    let mut sum = 0;
    #[target(teams, distribute, parallel_for, reduction(+: sum))]
    for row in rows {
        sum += row * columns.clone().sum::<usize>() * columns.len();
    }
    sum
}

#[test]
#[offload]
fn a_captured_range_advances() {
    let (mut ids, mut drawn) = (10..20_u32, [0; 3]);
    #[target]
    {
        for i in 0..2 {
            drawn[i] = ids.next().unwrap();
        }
        drawn[2] = ids.by_ref().rev().take(2).sum();
    }
    assert_eq!((drawn, ids), ([10, 11, 37], 12..18));
    assert_eq!(total(1..4, &(2..4)), 60);
}
