//! `s![..]` in a region, and the methods of views with several axes.

// In `s![..]`, a negative end counts from the back.
#![allow(clippy::reversed_empty_ranges)]

use ndarray::{Array2, Array3, s};
use omp_offload::prelude::*;

use crate::data_support::assert_refused;

fn image() -> Array2<i32> {
    Array2::from_shape_fn((32, 48), |(r, c)| (r * 7 + c * 13) as i32 % 23)
}

as_written! {
    for $region;

    fn a_patch_has_totals(seen) {
        let (image, mut pooled) = (image(), Array2::from_elem((8, 12), (0, 0, 0, 0)));
        let floats = image.mapv(f64::from);
        #[$region]
        for r in 0..8 {
            for c in 0..12 {
                let patch = image.slice(s![4 * r..4 * r + 4, 4 * c..=4 * c + 3]);
                let mut odd = 0;
                patch.for_each(|x| odd += x % 2);
                let mean = floats.slice(s![r..r + 2, c..c + 2]).mean().unwrap();
                let product = patch.slice(s![..2, 2..]).product();
                pooled[[r, c]] = (patch.sum(), patch.fold(0, |top, &x| x.max(top)), odd + product, (mean * 4.0) as i32);
            }
        }
        seen.add(pooled.as_slice());
    }

    fn cuts_may_step_and_count_from_the_end(seen) {
        let (image, cube) = (image(), Array3::from_shape_fn((4, 5, 6), |(i, j, k)| (i * 31 + j * 7 + k) as i32));
        let mut out = vec![[0; 5]; 20];
        #[$region]
        for i in 0..20 {
            let (back, mix) = (-1 - i as isize, |all: i32, x: &i32| all.wrapping_mul(31) ^ x);
            out[i] = [
                image.slice(s![i, 1..-1;3]).iter().fold(0, mix),
                image.slice(s![back..;-2, back]).iter().fold(0, mix),
                image.slice(s![i..5, ..;back]).iter().fold(0, mix),
                cube.slice(s![1.., i % 5, ..=-2]).iter().fold(0, mix),
                cube.slice(s![-1, .., ..])[[i % 5, 2]],
            ];
        }
        seen.add(out);
    }

    fn an_iteration_may_write_its_own_block(seen) {
        let (image, mut out) = (image(), image());
        #[$region]
        for r in 0..8 {
            let mut band = out.slice_mut(s![4 * r..4 * r + 4, ..]);
            band.assign(&image.slice(s![r..r + 4, ..]));
            band.scaled_add(2, &image.slice(s![r..r + 1, ..]));
            band += &image.slice(s![..4, ..]);
            band.slice_mut(s![.., 3]).fill(0);
        }
        seen.add(out.as_slice());
    }
}

#[test]
#[offload]
fn a_cut_past_the_end_panics() {
    let (image, mut out) = (image(), vec![0; 40]);
    assert_refused(&[], || {
        #[target(teams, distribute, parallel_for)]
        for r in 0..40 {
            out[r] = image.slice(s![r..r + 2, ..]).sum();
        }
    });
    assert_eq!(out[39], 0);
}
