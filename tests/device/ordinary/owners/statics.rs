//! Tables that are made on first use.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use omp_offload::prelude::*;

use crate::data_support::assert_refused_on_device;

#[declare_target]
fn squares() -> &'static [u32] {
    static SQUARES: OnceLock<Vec<u32>> = OnceLock::new();
    SQUARES.get_or_init(|| {
        let set = BTreeSet::from_iter((-20..=20i32).map(|own| (own * own) as u32));
        set.into_iter().collect()
    })
}

#[declare_target]
static OFFSETS: OnceLock<[u8; 3]> = OnceLock::new();

#[test]
#[offload]
fn a_once_lock_is_a_table() {
    OFFSETS.set([7, 8, 9]).unwrap();
    let mut out = vec![0; 21];
    #[target(teams, distribute, parallel_for)]
    for i in 0..21 {
        out[i] = squares()[i] + u32::from(OFFSETS.get().unwrap()[i % 3]);
    }
    assert_eq!(out, Vec::from_iter((0..21).map(|i| i * i + 7 + i % 3)));
}

#[test]
#[offload]
fn an_empty_once_lock_is_not_taken_for_a_constant() {
    static LATER: OnceLock<u32> = OnceLock::new();
    assert_refused_on_device(&["`OnceLock` was empty"], || {
        let mut out = vec![0; 2];
        for i in 0..2 {
            #[target]
            {
                out[i] = *LATER.get().unwrap_or(&1);
            }
            LATER.get_or_init(|| 5);
        }
        assert_eq!(out, [1, 5]);
    });
}
