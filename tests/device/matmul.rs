//! The plain triple loop, in the ways that people write it.

use omp_offload::prelude::*;

use crate::data_support::{by_memory, by_speed};
use crate::process::printed_by;

/// Small whole numbers, whose sums are exact in any order.
fn matrix(length: usize, seed: usize) -> Vec<f32> {
    Vec::from_iter((0..length).map(|index| ((index * index + seed * index) % 13) as f32 - 6.0))
}

/// Row by row, which a debug build gets through quickly enough.
fn serial(rows: usize, columns: usize, depth: usize, a: &[f32], b: &[f32]) -> Vec<f32> {
    // The columns of `b` repeat with this period, so the product's do too.
    let period = columns.min(13);
    let entry = |i: usize, j: usize| {
        (0..depth)
            .map(|k| a[i * depth + k] * b[k * columns + j])
            .sum::<f32>()
            + 0.0
    };
    let distinct =
        Vec::from_iter((0..rows * period).map(|index| entry(index / period, index % period)));
    Vec::from_iter(
        (0..rows * columns)
            .map(|index| distinct[index / columns * period + index % columns % period]),
    )
}

#[offload]
fn square(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for, map(to = a, b), map(tofrom = c))]
    for i in 0..n {
        for j in 0..n {
            let mut sum = 0.0;
            for k in 0..n {
                sum += a[i * n + k] * b[k * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

#[offload]
fn rectangular(rows: usize, columns: usize, depth: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, map(to = a, b), map(from = c))]
    for i in 0..rows {
        #[omp(parallel_for)]
        for j in 0..columns {
            let mut sum = 0.0;
            for k in 0..depth {
                sum += a[i * depth + k] * b[k * columns + j];
            }
            c[i * columns + j] = sum;
        }
    }
}

#[target(teams, distribute, parallel_for)]
fn with_iterators(rows: usize, columns: usize, depth: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    assert_eq!(c.len(), rows * columns);
    for (out, row) in c.chunks_mut(columns).zip(a.chunks(depth)) {
        for (j, result) in out.iter_mut().enumerate() {
            *result = row
                .iter()
                .zip(b[j..].iter().step_by(columns))
                .map(|(x, y)| x * y)
                .sum::<f32>()
                + 0.0;
        }
    }
}

#[offload]
fn column_major(rows: usize, columns: usize, depth: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for, collapse(3))]
    for j in 0..columns {
        for i in 0..rows {
            for k in 0..depth {
                c[i + j * rows] += a[i + k * rows] * b[k + j * depth];
            }
        }
    }
}

const MAX: usize = 128;

#[offload]
fn nested(a: &[[i32; MAX]; MAX], b: &[[i32; MAX]; MAX], c: &mut [[i32; MAX]; MAX]) {
    #[target(teams, distribute, parallel_for, thread_limit(128), map(to = a, b), map(tofrom = c))]
    for i in 0..MAX {
        for j in 0..MAX {
            for k in 0..MAX {
                c[i][j] = c[i][j].wrapping_add(a[i][k].wrapping_mul(b[k][j]));
            }
        }
    }
}

#[test]
fn square_matrices_give_the_serial_answer() {
    for n in by_speed(vec![0, 1, 127, 128, 129, 1000], vec![0, 1, 33]) {
        let (a, b, mut c) = (matrix(n * n, 1), matrix(n * n, 2), vec![f32::NAN; n * n]);
        square(n, &a, &b, &mut c);
        assert!(c == serial(n, n, n, &a, &b), "at n = {n}");
    }
}

#[test]
fn other_shapes_give_the_serial_answer() {
    for (rows, columns, depth) in [(1, 300, 7), (257, 3, 64), (130, 190, 1), (150, 131, 77)] {
        let (a, b) = (matrix(rows * depth, 3), matrix(depth * columns, 4));
        let expected = serial(rows, columns, depth, &a, &b);
        for multiply in [rectangular, with_iterators] {
            let mut c = vec![f32::NAN; rows * columns];
            multiply(rows, columns, depth, &a, &b, &mut c);
            assert!(c == expected, "at {rows} × {columns} × {depth}");
        }
        // Read by columns, the same buffers hold the transposes, whose product is the other way round.
        let mut c = vec![0.0; rows * columns];
        column_major(columns, rows, depth, &b, &a, &mut c);
        assert!(c == expected, "by columns at {rows} × {columns} × {depth}");
    }
}

fn nested_product_is_right() {
    let a = std::array::from_fn(|i| std::array::from_fn(|j| (i + j + 1) as i32));
    let b = std::array::from_fn(|i| std::array::from_fn(|j| i as i32 - j as i32 - 1));
    let mut c = [[5; MAX]; MAX];
    nested(&a, &b, &mut c);
    for (i, j) in (0..MAX * MAX).map(|index| (index / MAX, index % MAX)) {
        assert_eq!(
            c[i][j],
            5 + (0..MAX).map(|k| a[i][k] * b[k][j]).sum::<i32>()
        );
    }
}

#[test]
fn every_spelling_gets_the_contraction_schedule() {
    let printed = printed_by(&[("LIBOMPTARGET_INFO", "16")], || {
        let (a, b, mut c) = (
            matrix(150 * 77, 3),
            matrix(77 * 131, 4),
            vec![0.0; 150 * 131],
        );
        for multiply in [rectangular, with_iterators, column_major] {
            multiply(150, 131, 77, &a, &b, &mut c);
        }
        nested_product_is_right();
    });
    let contractions = printed.stderr.matches("contraction schedule").count();
    assert_eq!(
        contractions,
        by_memory(by_speed(4, 0), 0),
        "{}",
        printed.stderr
    );
}

#[test]
fn the_profiler_prints_its_table_and_nothing_else_speaks() {
    let printed = printed_by(&[("LIBOMPTARGET_PLUGIN_PROFILE", "T")], || {
        square(1, &[2.0], &[3.0], &mut [0.0])
    });
    if omp_get_num_devices() == 0 {
        return assert!(printed.stderr.contains("nothing ran on a device"));
    }
    let lines = Vec::from_iter(printed.stderr.lines());
    assert_eq!(printed.stdout, "");

    assert!(
        lines
            .iter()
            .all(|line| line.starts_with(['=', '-'])
                || line.starts_with("LIBOMPTARGET_PLUGIN_PROFILE(")),
        "{}",
        printed.stderr
    );
    for row in [
        "_square_l",
        "-- Compiling",
        "-- DataRead",
        "-- DataWrite",
        "-- Kernel 0",
        "-- Total",
    ] {
        assert!(
            printed.stderr.contains(row),
            "no {row} in {}",
            printed.stderr
        );
    }
}

#[test]
fn with_nothing_set_a_program_prints_nothing() {
    let printed = printed_by(&[], || square(1, &[2.0], &[3.0], &mut [0.0]));
    assert_eq!(printed.stdout + &printed.stderr, "");
}
