//! Programs for `rayon` that have gained only attributes.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::numbers;

as_written! {
    for $region;

    fn every_source_runs(seen) {
        let (a, mut b) = (numbers(1200), vec![1; 1200]);
        b.par_iter_mut().zip(&a).for_each(#[$region] |(b, a)| *b += a);
        b.par_iter_mut().zip_eq(a.par_iter()).with_min_len(64).for_each(#[$region] |(b, a)| *b -= 2 * a);
        b.par_chunks_mut(100).enumerate().for_each(#[$region] |(r, row)| {
            row.par_iter_mut().for_each(|x| *x += r as i32);
        });
        b.par_chunks_exact_mut(7).zip(a.par_chunks_exact(7)).for_each(#[$region] |(b, a)| b[0] = a[6]);
        (&mut b, &a).into_par_iter().for_each(#[$region] |(b, a)| *b ^= a);
        b[10..20].par_iter_mut().for_each(#[$region] |x| *x = 0);
        seen.add(&b);
        seen.add(a.par_windows(2).map(#[$region] |w| w[1] - w[0]).collect::<Vec<_>>());
        seen.add(a.par_chunks(50).map(#[$region] |c| c.iter().sum::<i32>()).collect::<Vec<_>>());
        seen.add((1..=900_u64).into_par_iter().map(#[$region] |i| i * i).sum::<u64>());
        seen.add((0..900).into_par_iter().step_by(7).rev().map(#[$region] |i| a[i]).collect::<Vec<_>>());
        seen.add(a.par_iter().chain(b.par_iter()).map(#[$region] |x| x + 1).collect::<Vec<_>>());
        seen.add(a.into_par_iter().map(#[$region] |x| x * 2).collect::<BTreeSet<_>>());
    }

    fn reduce_and_fold_keep_their_contracts(seen) {
        for n in [0, 2500] {
            let a = numbers(n);
            seen.add(a.par_iter().map(#[$region] |&x| (x, 1_u32)).reduce(|| (0, 0), |l, r| (l.0 + r.0, l.1 + r.1)));
            seen.add(a.par_iter().map(#[$region] |&x| x as f32).reduce(|| f32::MIN, f32::max));
            seen.add(a.par_iter().copied().enumerate().reduce(|| (0, i32::MIN), #[$region] |l, r| if r.1 > l.1 { r } else { l }));
            seen.add(a.par_iter().copied().reduce_with(#[$region] |l, r| l.min(r)));
            seen.add(a.par_iter().fold(|| 0_i64, #[$region] |sum, &x| sum + i64::from(x)).sum::<i64>());
            let bins = a.par_iter().fold(|| vec![0_u32; 10], #[$region] |mut bins, x| {
                bins[x.rem_euclid(10) as usize] += 1;
                bins
            });
            seen.add(bins.reduce(|| vec![0; 10], |l, r| l.iter().zip(r).map(|(l, r)| l + r).collect()));
        }
    }

    fn its_own_consumers_run(seen) {
        let a = numbers(2000);
        for wanted in [a[1500], 777] {
            seen.add(a.par_iter().enumerate().find_first(#[$region] |(_, x)| **x == wanted));
            seen.add(a.par_iter().copied().enumerate().find_last(#[$region] |(_, x)| *x == wanted));
            seen.add(a.par_iter().find_any(#[$region] |x| **x == wanted));
            seen.add(a.par_iter().position_first(#[$region] |&x| x == wanted));
            seen.add(a.par_iter().position_any(#[$region] |&x| x == wanted).map(|i| a[i]));
            seen.add(a.par_iter().find_map_first(#[$region] |&x| (x == wanted).then_some(x + 1)));
            seen.add(a.par_iter().any(#[$region] |&x| x == wanted));
        }
        let mut all = vec![5; 3];
        a.par_iter().map(#[$region] |x| x + 1).collect_into_vec(&mut all);
        all.par_extend(a.par_iter().copied().filter(#[$region] |x| *x > 490));
        seen.add(all);
        seen.add(a.par_iter().flat_map_iter(#[$region] |&x| 0..x % 3).count());
        seen.add((0..40).into_par_iter().flat_map(#[$region] |r| (0..30).into_par_iter().map(move |c| r * c)).collect::<Vec<i32>>());
        seen.add(a.par_iter().map_init(|| [0; 2], #[$region] |pair, &x| { pair[0] = x; pair[0] + pair[1] }).collect::<Vec<_>>());
        seen.add(a.par_iter().enumerate().max_by_key(#[$region] |(i, x)| (**x, *i)));
        seen.add(a.par_iter().map(#[$region] |&x| u8::try_from(x).ok()).collect::<Option<Vec<_>>>());
        let both: (Vec<_>, Vec<_>) = a.par_iter().map(#[$region] |&x| (x, -x)).unzip();
        seen.add(both);
    }
}

#[test]
#[omp_offload::offload]
fn its_sources_are_serial_inside_a_region() {
    let mut a = numbers(600);
    let each_row = |row: &mut [i32]| {
        row.chunks_mut(4).for_each(|part| part[0] += 1);
        row.chunks_exact_mut(4).for_each(|part| part[3] += 2);
        let pieces = row.chunks(4).count() + row.chunks_exact(4).count() + row.windows(4).count();
        row[1] = row.iter().sum::<i32>() + pieces as i32;
    };
    let mut expected = a.clone();
    expected.chunks_mut(10).for_each(each_row);
    #[target(teams, distribute, parallel_for)]
    for row in a.chunks_mut(10) {
        row.par_chunks_mut(4).for_each(|part| part[0] += 1);
        row.par_chunks_exact_mut(4).for_each(|part| part[3] += 2);
        let pieces = row.par_chunks(4).count() + row.par_chunks_exact(4).count();
        let windows = (0..1)
            .into_par_iter()
            .map(|_| row.par_windows(4).count())
            .sum::<usize>();
        row[1] = row.par_iter().sum::<i32>() + (pieces + windows) as i32;
    }
    assert_eq!(a, expected);
}
