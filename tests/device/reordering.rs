//! Loop nests that tempt a compiler to reorder what it must not, against the same nests run serially.

use omp_offload::prelude::*;

use crate::data_support::panic_of;

/// Tests that run a nest on `n`, `a`, `b` and `c` with and without its directive, and last with buffers
/// that are too short. The values are small whole numbers, so every order of summing gives one result.
macro_rules! nests {
    ($n:ident, $a:ident, $b:ident, $c:ident; $($name:ident($($clause:tt)*) { $($nest:tt)* })*) => {$(
        #[test]
        #[offload]
        fn $name() {
            for ($n, length) in [(70_usize, 9900), (70, 4899)] {
                let matrix = |seed: usize| Vec::from_iter((0..length).map(|i| ((i * i / 3 + seed * i) % 7) as f32 - 3.0));
                let ($a, $b, mut $c) = (matrix(1), matrix(2), matrix(3));
                let serial_panic = panic_of(|| $($nest)*);
                let expected = std::mem::replace(&mut $c, matrix(3));
                let outcome = #[target(teams, distribute, parallel_for, fallible, $($clause)*)] $($nest)*;
                let panic = outcome.err().map(|error| error.to_string().lines().next().unwrap().to_owned());
                assert_eq!(panic, serial_panic, "at length {length}");
                assert!(panic.is_some() || ($c == expected && $a.len() == $b.len()), "at length {length}");
            }
        }
    )*};
}

nests! {
    n, a, b, c;

    a_product_with_signed_counters_and_an_epilogue() {
        for i in 0..n as i32 {
            for j in (0..n as i32).rev() {
                let (mut sum, stride) = (b[j as usize], n as i32 + 1);
                for k in 0..n as i32 {
                    sum += a[(k * stride + i) as usize] * b[(j * stride + k + 2) as usize];
                }
                let at = (i * n as i32 + j) as usize;
                c[at] = (2.0 * sum - c[at]).max(0.0);
            }
        }
    }

    a_product_whose_sum_is_the_outermost_loop(collapse(3)) {
        for k in 0..n {
            for i in 0..n {
                for j in 0..n {
                    c[i * n + j] = c[i * n + j].min(a[i * n + k] + b[k * n + j]);
                }
            }
        }
    }

    a_product_that_stops_early() {
        for i in 0..n {
            for j in 0..n {
                let mut sum = 0.0;
                for k in 0..n {
                    sum += a[i * n + k] * b[k * n + j];
                    if sum > 9.0 {
                        break;
                    }
                }
                c[i * n + j] = sum;
            }
        }
    }

    a_product_that_skips_zeros() {
        for i in 0..n {
            for k in 0..n {
                let factor = a[i * n + k];
                if factor == 0.0 {
                    continue;
                }
                for j in 0..n {
                    c[i * n + j] += factor * b[k * n + j] + 1.0;
                }
            }
        }
    }

    a_product_that_skips_rows_and_results() {
        for i in 0..n {
            if i % 5 == 1 {
                continue;
            }
            for j in 0..n {
                let sum: f32 = (0..n).map(|k| a[i * n + k] * b[k * n + j]).sum();
                if sum < 0.0 {
                    continue;
                }
                c[i * n + j] = sum;
            }
        }
    }

    a_product_that_gives_up_on_a_row() {
        'rows: for i in 0..n {
            for j in 0..n {
                let mut sum = 0.0;
                for k in 0..n {
                    sum += a[i * n + k] * b[k * n + j];
                    if sum > 60.0 {
                        continue 'rows;
                    }
                }
                c[i * n + j] = sum;
            }
        }
    }

    a_product_with_private_arrays_and_a_guarded_store(collapse(2)) {
        for i in 0..n {
            for j in 0..n {
                let mut sums = [0.0; 3];
                for k in 0..n {
                    sums[k % 3] += if k > i { a[i * n + k] * b[k * n + j] } else { b[k] };
                }
                if i != j && sums.iter().any(|sum| *sum > 2.0) {
                    c[i * n + j] = sums[(i + j) % 3];
                }
            }
        }
    }

    two_products_and_a_row_total() {
        for i in 0..n {
            c[n * n + i] = a[i];
            for j in 0..n {
                let first: f32 = (0..n).map(|k| a[i * n + k] * b[k * n + j]).sum();
                let second = (1..n).rev().fold(first, |sum, k| sum + b[i * n + k] * a[j * n + k - 1]);
                c[i * n + j] = second + c[n * n + i];
            }
        }
    }

    a_row_that_is_cleared_summed_and_shifted() {
        for i in 0..n {
            let row = &mut c[i * n..][..n];
            row.fill(0.0);
            for (k, factor) in a[i * n..][..n].iter().enumerate() {
                for (out, value) in row.iter_mut().zip(&b[k * n..]) {
                    *out += factor * value;
                }
            }
            for j in 1..n {
                row[j - 1] -= row[j];
            }
        }
    }

    a_sum_that_carries_on_along_a_row() {
        for i in 0..n {
            let mut sum = 0.0;
            for j in 0..n {
                for k in 0..n {
                    sum += a[i * n + k] * b[k * n + j];
                }
                c[i * n + j] = sum;
            }
        }
    }

    a_product_that_reads_its_own_row() {
        for i in 0..n {
            for j in 0..n {
                let mut best = 0.0_f32;
                for k in 0..n {
                    best = best.max(c[i * n + k] + b[k * n + j]);
                }
                c[i * n + j] = best;
            }
        }
    }

    a_symmetric_product_that_writes_both_halves() {
        for i in 0..n {
            for j in 0..=i {
                let sum: f32 = (0..n).map(|k| a[i * n + k] * a[j * n + k]).sum();
                c[i * n + j] = sum;
                c[j * n + i] = sum;
            }
        }
    }

    a_blocked_product() {
        for block in (0..n).step_by(16) {
            for first in (0..n).step_by(32) {
                for i in block..(block + 16).min(n) {
                    for j in 0..n {
                        for k in first..n.min(first + 32) {
                            c[i * n + j] += a[i * n + k] * b[k * n + j];
                        }
                    }
                }
            }
        }
    }

    a_product_with_an_argument_of_the_maximum(collapse(2)) {
        for i in 0..n {
            for j in 0..n {
                let (mut best, mut at) = (f32::MIN, 0);
                for k in 0..n {
                    let score = a[i * n + k] * b[j * n + k];
                    if score > best {
                        (best, at) = (score, k);
                    }
                }
                c[2 * (i * n + j)] = best;
                c[2 * (i * n + j) + 1] = at as f32;
            }
        }
    }

    an_inner_loop_whose_last_write_wins() {
        for i in 0..n {
            for j in 0..n {
                c[i * n + j / 2] = a[i * n + j] + b[j];
            }
        }
    }

    a_stencil_that_wraps_and_clamps(collapse(2)) {
        for i in 0..n {
            for j in 0..n {
                let mut sum = a[(i + n - 1) % n * n + j] + b[i * n + j.saturating_sub(1)];
                for (down, right) in [(-1, 0), (1, 1)] {
                    let (row, column) = (i as isize + down, j.wrapping_add_signed(right));
                    if (0..n as isize).contains(&row) && column < n {
                        sum += a[row as usize * n + column];
                    }
                }
                c[i * n + j] = sum;
            }
        }
    }

    red_cells_read_black_ones(collapse(2)) {
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                if (i + j) % 2 == 0 {
                    c[i * n + j] = c[(i - 1) * n + j] + c[i * n + j + 1] + a[i] * b[j];
                }
            }
        }
    }

    each_iteration_swaps_its_own_pair() {
        for i in 0..n {
            for j in i + 1..n {
                c.swap(i * n + j, j * n + i);
            }
        }
    }

    indices_wrap_as_narrow_integers_do() {
        for i in 0..n * n {
            c[i] = a[(i as u8).wrapping_mul(5) as usize % (n * n)] + b[(i as u32).wrapping_sub(2).min(8) as usize];
        }
    }

    one_iteration_writes_the_spare_element() {
        for i in 0..n {
            c[i + 1] = a[i];
            if i == 0 {
                c[0] = b[0];
            }
        }
    }

    butterflies_pair_up_by_bits() {
        for i in 0..n.next_power_of_two() {
            let partner = i ^ 2;
            if partner > i && c[i] > c[partner] {
                (c[i], c[partner]) = (c[partner] + a[0], c[i] + b[0]);
            }
        }
    }
}

/// Tests that take `u` and `v`, a column each, from an integer total, and leave it in `out`.
macro_rules! differences {
    ($u:ident, $v:ident, $depth:ident, $out:ident; $($name:ident { $($body:tt)* })*) => {$(
        #[test]
        #[offload]
        fn $name() {
            let (m, n, width, $depth) = (31_usize, 3_usize, 48_usize, 24_usize);
            let numbers = |seed: usize| Vec::from_iter((0..80_000).map(|i| ((i * i / 3 + seed * i) % 7) as i32 - 2));
            let (a, b, mut found) = (numbers(1), numbers(2), vec![3; m * n * width]);
            let mut expected = found.clone();
            for (at, total) in expected.iter_mut().enumerate() {
                let (i, j, p) = (at / width / n, at / width % n, at % width);
                for k in (0..$depth).filter(|_| p <= i) {
                    *total -= a[(i * $depth + k) * (n + 4) + j] + b[(p * 2 * $depth + 2 * k) * (m + 1) + i];
                }
            }
            #[target(teams, distribute, parallel_for)]
            for i in 0..m {
                for j in 0..n {
                    for p in 0..width {
                        if p <= i {
                            let $u = |k: usize| a[(i * $depth + k) * (n + 4) + j];
                            let $v = |k: usize| b[(p * 2 * $depth + 2 * k) * (m + 1) + i];
                            // An array of its own keeps a driver from vectorising across threads instead.
                            let starts = [found[(i * n + j) * width + p]; 8];
                            let $out = &mut found[(i * n + j) * width + p];
                            *$out = starts[i % 3];
                            $($body)*
                        }
                    }
                }
            }
            assert_eq!(found, expected);
        }
    )*};
}

differences! {
    u, v, depth, out;

    a_sum_is_subtracted_from_a_variable {
        let mut total = *out;
        for k in 0..depth {
            total -= u(k) + v(k);
        }
        *out = total;
    }

    terms_are_subtracted_in_a_while_loop {
        let (mut total, mut k) = (*out, 0);
        while k < depth {
            total -= u(k);
            total -= v(k);
            k += 1;
        }
        *out = total;
    }

    negated_terms_are_added_to_an_element {
        for k in 0..depth {
            *out += -u(k) - v(k);
        }
    }
}
