//! Captures that deref to data. Those with methods of their own are in `tests/ui/fail/names.rs`.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut};
use std::sync::RwLock;

use omp_offload::prelude::*;

use crate::data_support::{assert_refused, assert_refused_on_device};

/// It is looped over, and compared, without its first element.
struct Padded(Vec<i32>);

impl Deref for Padded {
    type Target = Vec<i32>;

    fn deref(&self) -> &Vec<i32> {
        &self.0
    }
}

impl DerefMut for Padded {
    fn deref_mut(&mut self) -> &mut Vec<i32> {
        &mut self.0
    }
}

impl<'a> IntoIterator for &'a Padded {
    type Item = &'a i32;
    type IntoIter = std::slice::Iter<'a, i32>;

    fn into_iter(self) -> Self::IntoIter {
        self.0[1..].iter()
    }
}

impl PartialEq for Padded {
    fn eq(&self, other: &Self) -> bool {
        self.0[1..] == other.0[1..]
    }
}

#[declare_target]
fn total(values: &[i32]) -> i32 {
    values.iter().sum()
}

#[test]
#[offload]
fn a_wrapper_with_no_say_works_as_its_slice_does() {
    let (input, mut output) = (Padded(vec![1, 2, 3]), Padded(vec![0; 3]));
    #[target(teams, distribute, parallel_for)]
    for i in 0..3 {
        output[i] = total(&input) + input.get(i).unwrap() * input.len() as i32;
    }
    assert_eq!(output.0, [9, 12, 15]);
}

#[test]
#[offload]
fn a_wrapper_keeps_its_own_traits() {
    let (first, second) = (Padded(vec![1, 2, 3]), Padded(vec![9, 2, 3]));
    assert_refused_on_device(&["Padded` is used whole", "borrow"], || {
        let mut sum = 0;
        #[target]
        {
            for x in &first {
                sum += x;
            }
        }
        assert_eq!(sum, 5);
    });
    assert_refused_on_device(&["Padded` is used whole"], || {
        let is_equal = #[target]
        {
            first == second
        };
        assert!(is_equal);
    });
}

#[test]
#[offload]
fn guards_of_std_are_indexed() {
    let (table, borrowed) = (RwLock::new(vec![1, 2, 3]), Cow::from(&[10, 20, 30][..]));
    let (guard, mut sums) = (table.read().unwrap(), [0; 3]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..3 {
        sums[i] = guard[i] + borrowed[i];
    }
    assert_eq!(sums, [11, 22, 33]);
}

/// Reads reach the first buffer, and writes the second.
struct Flipped([Vec<i32>; 2]);

impl Deref for Flipped {
    type Target = [i32];

    fn deref(&self) -> &[i32] {
        &self.0[0]
    }
}

impl DerefMut for Flipped {
    fn deref_mut(&mut self) -> &mut [i32] {
        &mut self.0[1]
    }
}

#[test]
#[offload]
fn a_wrapper_with_two_targets_is_refused() {
    let mut cells = Flipped([vec![1, 2], vec![0, 0]]);
    assert_refused(&["`DerefMut` of `cells`", "borrow each"], || {
        #[target(teams, distribute, parallel_for)]
        for i in 0..2 {
            cells[i] = 1 + 2 * cells[i];
        }
    });
}
