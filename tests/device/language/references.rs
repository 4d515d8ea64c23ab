//! References and sub-slices.

use std::mem;

use omp_offload::prelude::*;

use super::rows;

#[declare_target]
fn add_to(total: &mut i32, amount: &i32) {
    *total += amount;
}

#[declare_target]
fn longer<'a>(left: &'a [i32], right: &'a [i32]) -> &'a [i32] {
    if left.len() >= right.len() {
        left
    } else {
        right
    }
}

#[declare_target]
fn take_first(rest: &mut &[i32]) -> Option<i32> {
    let (first, others) = rest.split_first()?;
    *rest = others;
    Some(*first)
}

agree! {
    fn references_reach_variables(row in rows()) {
        let (mut odd, mut even) = (0, 0);
        for value in &row {
            let total = if value % 2 == 0 { &mut even } else { &mut odd };
            add_to(total, value);
        }
        let mut once = &mut odd;
        add_to(&mut once, &1);
        let old = mem::replace(&mut even, 5);
        mem::swap(&mut odd, &mut even);
        let mut best = &row[0];
        for value in &row {
            let before = best;
            if value > best {
                best = value;
                odd += before;
            }
        }
        (odd, even, old, *best)
    }

    fn sub_slices_keep_their_place(mut row in rows()) {
        let cut = row[0].unsigned_abs() as usize % 8;
        let other = [4, 5, 6];
        let picked = longer(&row[cut..], &other).iter().sum::<i32>() + row[..cut].len() as i32 + row[1..=5][1..][0];
        let (left, right) = row.split_at_mut(cut);
        left.fill(picked);
        right.reverse();
        if let Some(last) = right.last_mut() {
            *last += 1;
        }
        if let Some(first) = left.first_mut() {
            *first -= 1;
        }
        if let Some(far) = row.get_mut(cut + 2) {
            *far = 77;
        }
        row[..3].copy_from_slice(&other);
        row.as_mut_slice()[5..].clone_from_slice(&other[1..]);
        (row, row.get(cut).copied(), row[cut..].first().copied(), row[..cut].last().copied(), row[cut..].is_empty(), row.as_slice().split_at(cut).1.starts_with(&[6]))
    }

    fn a_slice_variable_shrinks(row in rows()) {
        let mut rest: &[i32] = &row;
        let mut total = 0;
        while let Some(value) = take_first(&mut rest) {
            total = total * 2 + value;
            if let Some((last, others)) = rest.split_last() && value < 0 {
                total += last;
                rest = others;
            }
        }
        total
    }

    fn small_arrays_sort_and_search(row in rows()) {
        let (mut up, mut by_size, mut floats) = (row, row, row.map(|value| value as f32 / 2.0));
        up.sort_unstable();
        by_size.sort_by_key(|value| value.abs());
        floats.sort_by(|a, b| b.partial_cmp(a).unwrap());
        let mut copies = [row; 3];
        copies[0].sort();
        copies[1].sort_unstable_by(|a, b| b.cmp(a));
        copies[2].sort_unstable_by_key(|value| -value);
        copies.as_flattened_mut()[8] = std::convert::identity(99);
        (copies, up, by_size, floats, up.partition_point(|&value| value < 3), row.contains(&0))
    }
}

#[test]
#[offload]
fn a_slice_can_be_one_of_two_captures() {
    let (evens, odds) = (vec![0, 2, 4], [1, 3, 5, 7, 9]);
    let (mut low, mut high) = (vec![0; 6], vec![0; 6]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..6 {
        let source = if i % 2 == 0 { &evens[..] } else { &odds[..] };
        let target = if i < 3 { &mut low } else { &mut high };
        target[i] = source.iter().sum::<i32>() + source[i / 2];
    }
    assert_eq!(
        (low, high),
        (vec![6, 26, 8, 0, 0, 0], vec![0, 0, 0, 28, 10, 30])
    );
}

#[test]
#[offload]
fn captured_references_stay_references() {
    let (mut total, step, empty) = (1, &&4, Vec::<i32>::new());
    let out = &mut total;
    #[target(map(tofrom = out))]
    {
        add_to(out, step);
        *out *= 2 + empty.iter().sum::<i32>();
    }
    assert_eq!(total, 10);
}
