//! Chains and `Zip`s as regions. Each takes turns with its index loop as a region, and with the same
//! chain as the host runs it with no attribute.

// In `s![..]`, a negative end counts from the back.
#![allow(clippy::reversed_empty_ranges)]

use std::hint::black_box;
use std::time::Instant;

use ndarray::{Array2, Zip, s};
use omp_offload::prelude::*;
use rayon::prelude::*;

use crate::{ROUNDS, time_of};

/// Every form of a row gives the same number.
type Form<'a> = &'a mut dyn FnMut() -> u64;

fn row(name: &str, peer: &str, [chain, index_loop, plain]: [Form<'_>; 3]) {
    let mut times = [const { Vec::new() }; 3];
    for _ in 0..=ROUNDS {
        let mut results = [0; 3];
        times[0].push(time_of(|| results[0] = chain()));
        times[1].push(time_of(|| results[1] = index_loop()));
        let start = Instant::now();
        results[2] = plain();
        times[2].push(start.elapsed());
        assert!(
            results == [results[2]; 3],
            "the forms of `{name}` give {results:?}"
        );
    }
    let [chain, index_loop, plain] =
        times.map(|mut own| 1e3 * own[1..].select_nth_unstable(ROUNDS / 2).1.as_secs_f64());
    println!(
        "{name:<16}{chain:>9.3}{index_loop:>9.3}{plain:>9.3}{:>12.2}{:>12.2}{:>12.2}  {peer}",
        index_loop / chain,
        plain / chain,
        plain / index_loop,
    );
}

#[offload]
fn stencils(n: usize) {
    let u = Array2::from_shape_simple_fn((n + 2, n + 2), || f32::from(fastrand::u8(..)));
    let [mut a, mut b, mut c] = [0; 3].map(|_| Array2::<f32>::zeros(u.dim()));
    let sample = |own: &Array2<f32>| own.diag().sum() as u64;
    let (up, down, left, right) = (
        u.slice(s![..-2, 1..-1]),
        u.slice(s![2.., 1..-1]),
        u.slice(s![1..-1, ..-2]),
        u.slice(s![1..-1, 2..]),
    );
    row(
        "stencil",
        "serial Zip",
        [
            &mut || {
                Zip::from(a.slice_mut(s![1..-1, 1..-1]))
                    .and(up)
                    .and(down)
                    .and(left)
                    .and(right)
                    .for_each(
                        #[target(teams, distribute, parallel_for)]
                        |o, u, d, l, r| *o = 0.25 * (u + d + l + r),
                    );
                sample(&a)
            },
            &mut || {
                #[target(teams, distribute, parallel_for)]
                for r in 1..n + 1 {
                    for c in 1..n + 1 {
                        b[[r, c]] =
                            0.25 * (u[[r - 1, c]] + u[[r + 1, c]] + u[[r, c - 1]] + u[[r, c + 1]]);
                    }
                }
                sample(&b)
            },
            &mut || {
                Zip::from(c.slice_mut(s![1..-1, 1..-1]))
                    .and(up)
                    .and(down)
                    .and(left)
                    .and(right)
                    .for_each(|o, u, d, l, r| *o = 0.25 * (u + d + l + r));
                sample(&c)
            },
        ],
    );
    row(
        "scale",
        "serial Zip",
        [
            &mut || {
                Zip::from(&mut a).and(&u).for_each(
                    #[target(teams, distribute, parallel_for)]
                    |o, x| *o = 2.0 * x,
                );
                sample(&a)
            },
            &mut || {
                #[target(teams, distribute, parallel_for)]
                for r in 0..u.nrows() {
                    for c in 0..u.ncols() {
                        b[[r, c]] = 2.0 * u[[r, c]];
                    }
                }
                sample(&b)
            },
            &mut || {
                Zip::from(&mut c).and(&u).for_each(|o, x| *o = 2.0 * x);
                sample(&c)
            },
        ],
    );
}

#[offload]
fn chains(n: usize) {
    let mut a = Vec::from_iter((0..n).map(|_| fastrand::u32(..1 << 30)));
    a[n / 4 * 3] = u32::MAX;
    let last = |all: Vec<u32>| black_box(all).last().map_or(0, |own| u64::from(*own));
    row(
        "map, collect",
        "rayon",
        [
            &mut || {
                last(
                    a.par_iter()
                        .map(
                            #[target(teams, distribute, parallel_for)]
                            |x| x / 3,
                        )
                        .collect(),
                )
            },
            &mut || {
                let mut out = vec![0; n];
                #[target(teams, distribute, parallel_for)]
                for i in 0..n {
                    out[i] = a[i] / 3;
                }
                last(out)
            },
            &mut || last(a.par_iter().map(|x| x / 3).collect()),
        ],
    );
    row(
        "map, sum",
        "rayon",
        [
            &mut || {
                a.par_iter()
                    .map(
                        #[target(teams, distribute, parallel_for)]
                        |x| u64::from(x >> 3),
                    )
                    .sum()
            },
            &mut || {
                let mut sum = 0;
                #[target(teams, distribute, parallel_for, reduction(+: sum))]
                for i in 0..n {
                    sum += u64::from(a[i] >> 3);
                }
                sum
            },
            &mut || a.par_iter().map(|x| u64::from(x >> 3)).sum(),
        ],
    );
    row(
        "filter, collect",
        "rayon",
        [
            &mut || {
                last(
                    a.par_iter()
                        .copied()
                        .filter(
                            #[target(teams, distribute, parallel_for)]
                            |x| x % 16 == 0,
                        )
                        .collect(),
                )
            },
            &mut || {
                let (mut out, mut kept) = (vec![0; n], 0);
                #[target(teams, distribute, parallel_for)]
                for i in 0..n {
                    if a[i] % 16 == 0 {
                        out[kept] = a[i];
                        kept += 1;
                    }
                }
                out.truncate(kept);
                last(out)
            },
            &mut || last(a.par_iter().copied().filter(|x| x % 16 == 0).collect()),
        ],
    );
    row(
        "max_by_key",
        "rayon",
        [
            &mut || {
                (0..n)
                    .into_par_iter()
                    .max_by_key(
                        #[target(teams, distribute, parallel_for)]
                        |&i| a[i],
                    )
                    .unwrap_or(0) as u64
            },
            &mut || {
                let (mut most, mut place) = (0, 0);
                #[target(teams, distribute, parallel_for)]
                for i in 0..n {
                    if a[i] >= most {
                        (most, place) = (a[i], i);
                    }
                }
                black_box(most);
                place as u64
            },
            &mut || (0..n).into_par_iter().max_by_key(|&i| a[i]).unwrap_or(0) as u64,
        ],
    );
    row(
        "position",
        "rayon",
        [
            &mut || {
                a.par_iter()
                    .position_first(
                        #[target(teams, distribute, parallel_for)]
                        |x| *x >= 1 << 30,
                    )
                    .unwrap_or(0) as u64
            },
            &mut || {
                #[target(teams, distribute, parallel_for)]
                for i in 0..n {
                    if a[i] >= 1 << 30 {
                        return i as u64;
                    }
                }
                0
            },
            &mut || a.par_iter().position_first(|x| *x >= 1 << 30).unwrap_or(0) as u64,
        ],
    );
}

/// On `n` × `n` elements.
pub fn report(n: usize) {
    println!("\nMilliseconds, and how many times as fast. A device's are its kernels' alone.");
    println!(
        "{:<16}{:>9}{:>9}{:>9}{:>12}{:>12}{:>12}",
        "", "chain", "loop", "peer", "chain/loop", "chain/peer", "loop/peer"
    );
    stencils(n);
    chains(n * n);
}
