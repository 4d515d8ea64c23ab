//! Chains whose items are `Vec`s.

use rayon::prelude::*;

use super::numbers;
use crate::data_support::by_speed;

as_written! {
    for $region;

    fn a_product_of_nested_vectors_has_rows_of_any_length(seen) {
        let table = |rows, columns| Vec::from_iter((0..rows).map(|i| Vec::from_iter((0..columns).map(|j| f64::from((i * 3 + j) % 7)))));
        let (a, b) = (table(9, 3), table(3, by_speed(20_000, 30)));
        let c: Vec<Vec<f64>> = a
            .par_iter()
            .map(#[$region] |row| (0..b[0].len()).map(|j| row.iter().zip(&b).map(|(x, r)| x * r[j]).sum()).collect())
            .collect();
        seen.add(c);
    }

    fn rows_may_be_ragged_empty_or_left_out(seen) {
        let a = numbers(60);
        let divisors = |n: i32| (1..=n).filter(|d| n % d == 0).collect::<Vec<_>>();
        seen.add(a.iter().map(#[$region] |&x| divisors(x)).collect::<Vec<_>>());
        seen.add((0..40_usize).filter(|i| i % 3 == 0).map(#[$region] |i| a[..i].to_vec()).collect::<Vec<_>>());
        seen.add(a.iter().filter_map(#[$region] |&x| (x > 0).then(|| vec![(x, true), (-x, false)])).collect::<Vec<_>>());
        seen.add(a[..0].iter().map(#[$region] |&x| vec![x]).collect::<Vec<_>>());
        seen.add(a.chunks(7).map(#[$region] |part| {
            let mut row = part.to_vec();
            row.sort();
            row.push(0);
            if row[0] % 2 == 0 { row } else { Vec::new() }
        }).collect::<Vec<_>>());
        let nested = vec![vec![1], vec![], vec![2, 3]];
        seen.add(nested.iter().map(#[$region] |row| row.clone()).collect::<Vec<_>>());
        seen.add((1..).map(#[$region] |n: u8| vec![n; 2]).take(100).take_while(|row| row[0] < 4).collect::<Vec<_>>());
    }
}
