//! `ndarray`'s `Zip`, and its arrays' methods that take a closure, as regions.

// In `s![..]`, a negative end counts from the back.
#![allow(clippy::reversed_empty_ranges)]

use ndarray::parallel::prelude::*;
use ndarray::{Array1, Array2, Array3, Axis, ShapeBuilder, Zip, s};
use omp_offload::prelude::*;

use crate::data_support::assert_refused;

fn grid(rows: usize, columns: usize) -> Array2<i32> {
    Array2::from_shape_fn((rows, columns), |(r, c)| (r * 37 + c * c) as i32 % 19 - 9)
}

as_written! {
    for $region;

    fn operands_may_have_any_layout(seen) {
        let (u, mut out) = (grid(30, 40), grid(30, 40));
        Zip::from(out.slice_mut(s![1..-1, 1..-1]))
            .and(u.slice(s![..-2, 1..-1]))
            .and(u.slice(s![2..;-1, 2..]))
            .for_each(#[$region] |o, &up, &down| *o += down - up);
        let mut turned = Array2::zeros((30, 40).f());
        Zip::from(&mut turned).and(&out).par_for_each(#[$region] |t: &mut i32, o| *t = o * 2);
        Zip::indexed(&mut turned).for_each(#[$region] |(r, c), t| *t += (r * 100 + c) as i32);
        Zip::from(&mut turned).for_each(#[$region] |t| *t += 1);
        Zip::from(&mut out).and_broadcast(u.row(3)).for_each(#[$region] |o, b| *o *= b);
        seen.add((out.iter().collect::<Vec<_>>(), turned.iter().collect::<Vec<_>>()));
        let mut empty = grid(0, 5);
        Zip::from(&mut empty).for_each(#[$region] |x| *x = 1);
        let mut cube = Array3::<usize>::zeros((4, 5, 6));
        Zip::indexed(cube.slice_mut(s![.., 1.., ..;2])).for_each(#[$region] |(i, j, k), x| *x = i * 100 + j * 10 + k);
        seen.add(cube.as_slice());
    }

    fn operands_may_be_rows_and_windows(seen) {
        let (mut u, mut sums) = (grid(20, 30), Array1::zeros(20));
        Zip::from(&mut sums).and(u.rows()).for_each(#[$region] |s: &mut i32, row| *s = row.sum());
        Zip::from(u.columns_mut()).for_each(#[$region] |mut column| column[0] += column[1]);
        Zip::from(u.axis_iter_mut(Axis(0))).and(&sums).for_each(#[$region] |mut row, s| row[2] = *s);
        let mut smooth = Array2::zeros((18, 28));
        Zip::from(&mut smooth).and(u.windows((3, 3))).for_each(#[$region] |o: &mut i32, w| *o = w[[0, 1]] + w[[2, 1]] - w[[1, 1]]);
        let pooled = Zip::from(u.exact_chunks((2, 4))).map_collect(#[$region] |c| c[[0, 0]].max(c[[1, 3]]));
        seen.add((u.as_slice(), smooth.as_slice(), pooled.dim(), pooled.as_slice()));
    }

    fn a_zip_may_give_a_value(seen) {
        let (u, v) = (grid(25, 35), grid(35, 25));
        let sum = Zip::from(&u).and(v.t()).map_collect(#[$region] |a, b| (a + b) as f32);
        seen.add((sum.dim(), sum.iter().collect::<Vec<_>>()));
        seen.add(Zip::from(&u).and(v.t()).fold(0, #[$region] |total, a, b| total + a * b));
        seen.add(Zip::from(&u).all(#[$region] |a| *a < 9));
        seen.add(Zip::from(&u).and(v.t()).par_fold(|| 0, #[$region] |total, a, b| total + a * b, |l, r| l + r));
    }

    fn arrays_map_their_elements(seen) {
        let (mut u, v) = (grid(25, 35), grid(25, 35));
        u.mapv_inplace(#[$region] |x| x.max(0));
        u.column_mut(3).map_inplace(#[$region] |x| *x -= 7);
        u.par_mapv_inplace(#[$region] |x| x * 3);
        u.zip_mut_with(&v, #[$region] |x, y| *x += y);
        let halves = u.t().mapv(#[$region] |x| x as f64 / 2.0);
        seen.add((halves.dim(), halves.iter().collect::<Vec<_>>()));
        seen.add(Array2::from_shape_fn((20, 30), #[$region] |(r, c)| u[[r, c]] + 1).as_slice());
        u.axis_iter_mut(Axis(0)).into_par_iter().enumerate().for_each(#[$region] |(r, mut row)| row[0] = r as i32);
        u.par_iter_mut().for_each(#[$region] |x| *x += 1);
        seen.add(u.as_slice());
    }
}

#[test]
#[offload]
fn operands_of_two_shapes_panic() {
    let (u, mut v) = (grid(3, 4), grid(4, 3));
    assert_refused(&["Producer dimension mismatch"], || {
        Zip::from(&mut v).and(&u).for_each(
            #[target(teams, distribute, parallel_for)]
            |v, u| *v = *u,
        );
    });
}
