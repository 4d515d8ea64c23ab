//! Each kernel beside a serial loop, on whichever device the environment selects.

use omp_kernels::*;
use omp_offload::{bf16, f16};

const ROWS: usize = 67;
const COLUMNS: usize = 131;

fn numbers<T: From<i8>>(length: usize, seed: usize) -> Vec<T> {
    let number = |at: usize| ((at + seed) * (at + 7) % 13) as i8 - 6;
    (0..length).map(|at| number(at).into()).collect()
}

fn table<T>(rows: usize, columns: usize, cell: impl Fn(usize, usize) -> T) -> Vec<T> {
    Vec::from_iter((0..rows * columns).map(|at| cell(at / columns, at % columns)))
}

#[test]
fn products_take_either_layout_and_ignore_what_a_zero_beta_scales() -> Result<()> {
    let a = numbers::<f32>(ROWS * COLUMNS, 1);
    let matrix = Matrix::new(&a, ROWS, COLUMNS)?;
    let gram = |i: usize, j: usize| {
        (0..COLUMNS)
            .map(|k| a[i * COLUMNS + k] * a[j * COLUMNS + k])
            .sum::<f32>()
    };
    let mut c = vec![f32::NAN; ROWS * ROWS];
    gemm(2.0, matrix, matrix.transposed(), 0.0, &mut c)?;
    assert_eq!(c, table(ROWS, ROWS, |i, j| 2.0 * gram(i, j)));
    let mut y = vec![1.0; ROWS];
    gemv(1.0, matrix, &a[..COLUMNS], 3.0, &mut y)?;
    assert_eq!(y, table(ROWS, 1, |i, _| gram(i, 0) + 3.0));
    axpy(-1.0, &vec![3.0; ROWS], &mut y)?;
    assert_eq!(y[5], dot(&a[5 * COLUMNS..][..COLUMNS], &a[..COLUMNS])?);
    let mut sums = vec![0.0; COLUMNS];
    row_sums(matrix.transposed(), &mut sums)?;
    assert_eq!(
        sums,
        table(COLUMNS, 1, |j, _| a[j..]
            .iter()
            .step_by(COLUMNS)
            .sum::<f32>())
    );
    Ok(())
}

#[test]
fn halves_are_summed_in_f32() -> Result<()> {
    assert_eq!(sum(&[f16::ONE; 5000])?, 5000.0);
    assert_eq!(norm_1(&[-bf16::ONE; 5000])?, 5000.0);
    Ok(())
}

#[test]
fn extremes_and_norms_cope_with_nan_and_range() -> Result<()> {
    assert_eq!(max(&[f32::NAN, -3.0, -2.0, f32::NAN])?, Some(-2.0));
    assert_eq!((min(&[4, -9, 2])?, min::<i32>(&[])?), (Some(-9), None));
    assert!(norm_max(&[1.0, f32::NAN])?.is_nan());
    for unit in [1.0, 2f32.powi(100), 2f32.powi(-100), 0.0] {
        let length: f32 = norm_2(&[3.0 * unit, -4.0 * unit])?;
        assert!((length - 5.0 * unit).abs() <= 1e-6 * unit, "{length}");
    }
    Ok(())
}

#[test]
fn a_scan_crosses_its_blocks() -> Result<()> {
    for length in [0, 16, 5003] {
        let (x, mut out) = (numbers::<i32>(length, 2), vec![0; length]);
        scan(&x, &mut out)?;
        assert_eq!(out, table(length, 1, |i, _| x[..=i].iter().sum::<i32>()));
    }
    Ok(())
}

#[test]
fn a_softmax_survives_large_inputs() -> Result<()> {
    let a = table(3, COLUMNS, |i, j| 1000.0 * i as f32 + (j % 5) as f32);
    let mut out = vec![0.0; a.len()];
    softmax(Matrix::new(&a, 3, COLUMNS)?, &mut out)?;
    let total: f32 = a[..COLUMNS].iter().map(|x| x.exp()).sum();
    for (at, share) in out.iter().enumerate() {
        assert!((share * total / a[at % COLUMNS].exp() - 1.0).abs() < 1e-5);
    }
    Ok(())
}

#[test]
fn a_histogram_leaves_out_what_is_outside() -> Result<()> {
    let mut bins = [1; 4];
    histogram(
        &[-0.1, 0.0, 0.49, 0.5, 1.999, 2.0, f32::NAN],
        0.0..2.0,
        &mut bins,
    )?;
    assert_eq!(bins, [3, 2, 1, 2]);
    Ok(())
}

#[test]
fn grids_have_their_boundaries() -> Result<()> {
    let (u, mut out) = (numbers::<i32>(ROWS * COLUMNS, 3), vec![0; ROWS * COLUMNS]);
    let grid = Matrix::new(&u, ROWS, COLUMNS)?;
    let at = |i: usize, j: usize| u[i.min(ROWS - 1) * COLUMNS + j.min(COLUMNS - 1)];
    transpose(grid, &mut out)?;
    assert_eq!(out, table(COLUMNS, ROWS, |j, i| at(i, j)));
    stencil_2d(grid, -4, 1, &mut out)?;
    let inside = |i, j| at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1) - 4 * at(i, j);
    let is_edge = |i: usize, j: usize| i.is_multiple_of(ROWS - 1) || j.is_multiple_of(COLUMNS - 1);
    assert_eq!(
        out,
        table(ROWS, COLUMNS, |i, j| if is_edge(i, j) {
            at(i, j)
        } else {
            inside(i, j)
        })
    );
    convolve(
        grid,
        Matrix::new(&[2, 0, 0, 0, 0, 0, 0, 0, 3], 3, 3)?,
        &mut out,
    )?;
    let corners = |i: usize, j: usize| {
        2 * at(i.saturating_sub(1), j.saturating_sub(1)) + 3 * at(i + 1, j + 1)
    };
    assert_eq!(out, table(ROWS, COLUMNS, corners));
    let (mut spike, mut out) = ([0; 60], [0; 60]);
    spike[0] = 1;
    laplacian_3d(&spike, [3, 4, 5], &mut out)?;
    let mut wanted = spike.map(|one| -6 * one);
    for neighbour in [1, 4, 5, 15, 20, 40] {
        wanted[neighbour] = 1;
    }
    assert_eq!(out, wanted);
    Ok(())
}

#[test]
fn a_wrong_shape_is_an_error_and_writes_nothing() -> Result<()> {
    let (a, mut out) = (Matrix::new(&[1.0f32; 6], 2, 3)?, [7.0; 4]);
    let failures = [
        Matrix::new(&[0; 2], usize::MAX, 2).map(drop),
        gemm(1.0, a, a, 0.0, &mut out),
        gemv(1.0, a, &[1.0; 3], 0.0, &mut out),
        axpy(1.0, &[1.0], &mut out),
        dot(&[1.0f32], &out).map(drop),
        row_sums(a, &mut out),
        softmax(a, &mut out),
        convolve(Matrix::new(&[0.0; 4], 2, 2)?, a, &mut out),
        histogram(&[1.0f32], 1.0..1.0, &mut [0]),
    ];
    assert!(
        failures
            .iter()
            .all(|one| matches!(one, Err(Error::Shape(_)))),
        "{failures:?}"
    );
    let message = failures[2].clone().unwrap_err().to_string();
    assert_eq!(message, "`y` has 4 elements, but its shape must be [2]");
    assert_eq!(out, [7.0; 4]);
    Ok(())
}
