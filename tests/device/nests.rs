//! `collapse` over bounds that depend on outer loops, and `independent`.

use omp_offload::prelude::*;

#[test]
#[offload]
fn triangular_nests_run_each_iteration_once() {
    let n = 300;
    let (mut lower, mut pairs, mut triples) = (vec![0; n * n], 0, 0);
    #[target(teams, distribute, parallel_for, collapse(2))]
    for i in 0..n {
        for j in 0..=i {
            lower[i * n + j] += i + j + 1;
        }
    }
    #[target(teams, distribute, parallel_for, collapse(2), reduction(+: pairs))]
    for i in 0..n {
        for j in (i + 1..n).step_by(2) {
            pairs += i * j;
        }
    }
    #[target(teams, distribute, parallel_for, collapse(3), reduction(+: triples))]
    for i in -20..20i32 {
        for j in i..20 {
            for _ in i..j {
                triples += 1;
            }
        }
    }
    let expected = (0..n).flat_map(|i| (0..n).map(move |j| if j <= i { i + j + 1 } else { 0 }));
    assert_eq!(lower, Vec::from_iter(expected));
    assert_eq!(
        pairs,
        (0..n)
            .flat_map(|i| (i + 1..n).step_by(2).map(move |j| i * j))
            .sum::<usize>()
    );
    assert_eq!(triples, 39 * 40 * 41 / 6);
}

#[test]
#[offload]
fn independent_allows_floyd_warshall() {
    let n = 70;
    let edge = |at: usize| {
        if at.is_multiple_of(n + 1) {
            0
        } else {
            (at * at % 997) as u32 + 1
        }
    };
    let mut distance = Vec::from_iter((0..n * n).map(edge));
    let mut expected = distance.clone();
    #[target_data(map(tofrom = distance))]
    for k in 0..n {
        #[target(teams, distribute, parallel_for, collapse(2), independent(distance))]
        for i in 0..n {
            for j in 0..n {
                distance[i * n + j] =
                    distance[i * n + j].min(distance[i * n + k] + distance[k * n + j]);
            }
        }
    }
    for k in 0..n {
        for at in 0..n * n {
            expected[at] = expected[at].min(expected[at / n * n + k] + expected[k * n + at % n]);
        }
    }
    assert_eq!(distance, expected);

    let refused = #[target(teams, distribute, parallel_for, collapse(2), fallible)]
    for i in 0..n {
        for j in 0..n {
            distance[i * n + j] = distance[i * n + j].min(distance[i * n + 1] + distance[n + j]);
        }
    };
    assert!(
        refused
            .unwrap_err()
            .to_string()
            .contains("independent(distance)")
    );
}
