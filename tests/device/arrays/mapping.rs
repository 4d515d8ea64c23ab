//! Arrays in data directives, and the gaps between a view's elements.

use ndarray::Slice;
use ndarray::prelude::*;
use omp_offload::prelude::*;

use super::counting;
use crate::data_support::{assert_refused, assert_refused_on_device, by_memory, by_speed};

twins! {
    fn stir(a: &mut ArrayViewMut3<i32>) {
        for i in 0..a.dim().0 {
            for j in 0..a.dim().1 {
                for k in 0..a.dim().2 {
                    a[[i, j, k]] = a[[i, j, k]] * 3 + (i + 7 * j + 49 * k) as i32;
                }
            }
        }
    }
}

/// A random part of the array, with its axes in any order and direction.
fn part<'a>(array: &'a mut ndarray::ArrayRef3<i32>, seed: u64) -> ArrayViewMut3<'a, i32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let view = array.slice_each_axis_mut(|axis| {
        let (start, end) = (
            random.usize(..=axis.len / 3),
            axis.len - random.usize(..=axis.len / 3),
        );
        Slice::from(start..end).step_by(random.choice([1, 1, 1, -1, 2, -2, 3]).unwrap())
    });
    let mut order = [0, 1, 2];
    random.shuffle(&mut order);
    view.permuted_axes(order)
}

#[test]
#[offload]
fn random_views_come_back_however_they_are_mapped() {
    // A driver builds a kernel for nearly every view, and the interpreter builds none.
    for seed in 0..by_speed(4, 60) {
        let mut got = counting((7, 5, 6));
        let mut wanted = got.clone();
        let mut outer = part(&mut wanted, seed);
        for _ in 0..3 {
            stir::serial(&mut part(&mut outer, !seed));
        }
        part(&mut outer, !seed).mapv_inplace(|x| x / 2);
        stir::serial(&mut outer);

        stir::region(&mut part(&mut part(&mut got, seed), !seed));
        #[target_data(map(tofrom = got))]
        {
            stir::region(&mut part(&mut part(&mut got, seed), !seed));
        }
        let mut outer = part(&mut got, seed);
        #[target_data(map(tofrom = outer))]
        {
            let mut inner = part(&mut outer, !seed);
            stir::region(&mut inner);
            target_update!(from = inner);
            inner.mapv_inplace(|x| x / 2);
            target_update!(to = inner);
            stir::region(&mut outer);
        }
        assert_eq!(got, wanted, "seed {seed}");
    }
}

#[offload]
fn exchange(even: &mut ArrayViewMut2<i32>, odd: &mut ArrayViewMut2<i32>) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..even.nrows() {
        for j in 0..even.ncols() {
            (even[[i, j]], odd[[i, j]]) = (odd[[i, j]] + 1, even[[i, j]]);
        }
    }
}

#[test]
#[offload]
fn interleaved_views_both_come_back() {
    let mut a = counting((5, 8));
    let mut wanted = a.clone();
    wanted
        .slice_mut(cut![.., ..;2])
        .assign(&(&a.slice(cut![.., 1..;2]) + 2));
    wanted
        .slice_mut(cut![.., 1..;2])
        .assign(&(&a.slice(cut![.., ..;2]) + 1));
    let (mut even, mut odd) = a.multi_slice_mut((cut![.., ..;2], cut![.., 1..;2]));
    exchange(&mut even, &mut odd);
    #[target_data(map(tofrom = even, odd))]
    {
        exchange(&mut even, &mut odd);
    }
    #[target_data(map(tofrom = a))]
    {
        let (mut even, mut odd) = a.multi_slice_mut((cut![.., ..;2], cut![.., 1..;2]));
        exchange(&mut even, &mut odd);
    }
    assert_eq!(a, wanted);
}

#[test]
#[offload]
fn the_gaps_of_a_mapped_view_stay_their_owners() {
    let mut a = counting((4, 3, 6));
    let mut wanted = a.clone();
    let (mut left, mut right) = a.view_mut().split_at(Axis(2), 2);
    #[target_data(map(tofrom = left))]
    {
        right.fill(5);
        std::thread::scope(|threads| {
            threads.spawn(|| stir::region(&mut right));
            stir::region(&mut left);
        });
    }
    let (mut left, mut right) = wanted.view_mut().split_at(Axis(2), 2);
    right.fill(5);
    stir::serial(&mut left);
    stir::serial(&mut right);
    assert_eq!(a, wanted);
}

#[test]
#[offload]
fn an_update_of_a_column_moves_nothing_else() {
    let mut a = Array3::zeros((1, 3, 3));
    #[target_data(map(close, tofrom = a))]
    {
        stir::region(&mut a.view_mut());
        let mut column = a.slice_mut(cut![.., .., 1..2]);
        target_update!(from = column);
        assert_eq!(column, array![[[49], [56], [63]]]);
        assert_eq!(a[[0, 1, 0]], by_memory(0, 7));
        let mut column = a.slice_mut(cut![.., .., 2..3]);
        column.fill(-1);
        target_update!(to = column);
    }
    assert_eq!(a, array![[[0, 49, -1], [7, 56, -1], [14, 63, -1]]]);
}

#[test]
#[offload]
fn swapped_arrays_keep_their_buffers() {
    let (mut old, mut new) = (counting((4, 5)), Array2::zeros((4, 5)));
    let wanted = &old * 8;
    #[target_data(map(tofrom = old, new))]
    for _ in 0..3 {
        #[target(teams, distribute, parallel_for, collapse(2), nowait)]
        for i in 0..4 {
            for j in 0..5 {
                new[[i, j]] = 2 * old[[i, j]];
            }
        }
        std::mem::swap(&mut old, &mut new);
    }
    assert_eq!(old, wanted);
}

#[test]
#[offload]
fn a_view_of_a_mapped_buffer_is_resident() {
    let mut buffer = Mapped::from(vec![1; 24]);
    target_enter_data!(map(close, to = buffer));
    stir::region(&mut ArrayViewMut::from_shape((2, 3, 4), &mut buffer).unwrap());
    assert_eq!(buffer[1], by_memory(1, 52));
    target_exit_data!(map(from = buffer));
    assert_eq!(buffer[..2], [3, 52]);
}

#[test]
#[offload]
fn only_a_vector_has_sections() {
    let (mut line, table) = (counting(6), counting((2, 3)));
    #[target(teams, distribute, parallel_for, map(tofrom = line[2..4]))]
    for i in 2..4 {
        line[i] = 0;
    }
    assert_eq!(line, array![1, 2, 0, 0, 5, 6]);
    assert_refused(&["`table`", "take a view"], || {
        target_update!(to = table[0..1])
    });
}

#[test]
#[offload]
fn views_that_partly_overlap_are_not_both_mapped() {
    let a = counting((4, 6));
    let (left, right) = (a.slice(cut![.., ..4]), a.slice(cut![.., 2..]));
    assert_refused_on_device(&["shares elements", "map the array"], || {
        #[target_data(map(to = left, right))]
        {}
    });
}
