//! `itertools`, as a region's loop and inside one.

use itertools::{Itertools, iproduct, izip};
use omp_offload::prelude::*;

use super::numbers;

fn lines() -> impl Iterator<Item = [i32; 7]> {
    (0..40).map(|i| std::array::from_fn(|at| (i * i + 1) / (at as i32 + 1) % 4))
}

#[declare_target]
fn around(a: &[i32], i: usize) -> i32 {
    let mut total = 0;
    for (dy, dx) in iproduct!(0..3, 0..3) {
        total += a[(i + dy * 10 + dx) % a.len()];
    }
    total
}

as_written! {
    for $region;

    fn its_macros_are_a_region_s_loop(seen) {
        let (a, mut out) = (numbers(600), vec![0; 600]);
        #[$region]
        for (i, o, x) in izip!(0..600, &mut out, &a) {
            *o = x * around(&a, i);
        }
        #[$region]
        for (r, c) in iproduct!(0..20, 0..30) {
            out[r * 30 + c] += (r * c) as i32;
        }
        seen.add(&out);
        seen.add(iproduct!(0..5, 0..6, &a[..7]).map(#[$region] |(i, j, x)| i * j + x).collect::<Vec<_>>());
        seen.add(izip!(&a, &out).map(#[$region] |(x, y)| i64::from(x + y)).sum::<i64>());
    }

    fn its_adaptors_are_a_region_s_loop(seen) {
        let a = numbers(600);
        seen.add(a.iter().tuple_windows().map(#[$region] |(l, r)| r - l).collect::<Vec<_>>());
        seen.add((0..30).cartesian_product(0..20).map(#[$region] |(r, c)| a[r * 20 + c]).collect_vec());
        seen.add((0..40).tuple_combinations().filter(#[$region] |&(i, j)| a[i] < a[j]).count());
        seen.add(a.iter().map(#[$region] |x| x * x).position_max());
        seen.add(a.iter().map(#[$region] |x| x * x).minmax());
    }
}

agree! {
    fn tuples_of_neighbours(line in lines()) {
        let some = || line.iter().copied().filter(|x| *x > 0);
        (
            line.iter().tuple_windows().fold(0, |all, (l, r)| all * 3 + l - r),
            some().tuple_windows().fold(0, |all, (l, m, r)| all * 3 + l * m - r),
            line.iter().tuples().fold(0, |all, (l, m, r)| all * 3 + l * m - r),
            some().tuples().fold(0, |all, (l, r)| all * 3 + l - r),
            line.iter().circular_tuple_windows().fold(0, |all, (l, r)| all * 3 + l * r),
        )
    }

    fn products_and_combinations(line in lines()) {
        (
            iproduct!(&line, 0..2, 1..3).fold(0_i32, |all, (x, i, j)| all.wrapping_mul(3) ^ (x + i * j)),
            izip!(&line, &line[1..], 0..).map(|(l, r, i)| l * r + i).sum::<i32>(),
            (0..3).cartesian_product(&line).map(|(i, x)| i * x).sum::<i32>(),
            line.iter().tuple_combinations().fold(0_i32, |all, (l, r)| all.wrapping_mul(3) ^ (l - r)),
            line.iter().tuple_combinations().map(|(l, m, r)| l * m - r).sum::<i32>(),
            line.iter().array_combinations().map(|[l, m, r]| l * m - r).sum::<i32>(),
            line.iter().array_combinations::<4>().map(|all| all[0] - all[3]).sum::<i32>(),
            line.iter().zip_eq(0..7).map(|(x, i)| x * i).sum::<i32>(),
        )
    }

    fn places_and_extremes(line in lines()) {
        let floats = line.map(|x| if x == 3 { f32::NAN } else { x as f32 });
        (
            [line.iter().position_max(), line.iter().position_min()],
            [line.iter().position_max_by_key(|x| *x % 2), line.iter().position_min_by_key(|x| *x % 2)],
            [floats.iter().position_max_by(|l, r| l.total_cmp(r)), floats.iter().position_min_by(|l, r| l.total_cmp(r))],
            [floats.iter().copied().minmax().into_option(), floats[..4].iter().copied().minmax().into_option()],
            line.iter().positions(|x| *x == 1).sum::<usize>(),
            line.iter().copied().find_position(|x| *x == 2),
            (line.iter().copied().dedup().collect_vec().len(), line[..2].iter().all_equal()),
        )
    }
}
