//! What a region can do with `nalgebra`'s matrices of any size.

use nalgebra::{DMatrix, DMatrixView, DMatrixViewMut, DVector, Dyn, Matrix3xX, SMatrix, Vector3};
use omp_offload::prelude::*;

use crate::data_support::assert_refused;

fn numbers(rows: usize, columns: usize) -> DMatrix<f64> {
    DMatrix::from_fn(rows, columns, |i, j| ((i * 7 + j * 13) as f64).sin())
}

#[declare_target]
fn diagonal_step(m: &DMatrix<f64>, i: usize) -> f64 {
    m[(i, i)] - m.get((i + 1, i + 1)).unwrap_or(&0.5)
}

twins! {
    fn copy(from: DMatrixView<f64, Dyn, Dyn>, mut to: DMatrixViewMut<f64, Dyn, Dyn>), fp_model(precise) {
        for i in 0..from.nrows() {
            for j in 0..to.ncols() {
                to[(i, j)] += from[(i, j)] * to.shape().0 as f64 + from[i + j];
            }
        }
    }

    fn measures(a: &DMatrix<f64>, x: &DVector<f64>, out: &mut SMatrix<f64, 14, 19>), fp_model(precise) {
        for j in 0..a.ncols() {
            let (column, block) = (a.column(j), a.view((j / 2, 1), (9, 2)));
            let results = [
                column.dot(x) + block.dot(&a.view((0, 0), (9, 2))),
                block.norm() + column.magnitude() + a.row(j).magnitude_squared(),
                block.sum() + block.mean() + a.rows(j, 1).product(),
                block.max() - block.min() + a.columns(j, 1).amax() * column.amin(),
                a.fixed_view::<2, 2>(j / 2, 3).trace() + diagonal_step(a, j),
                a.fixed_columns::<1>(0).metric_distance(&column),
                column.fold(1.0, |total, x| total * 0.5 + x),
                block.iter().skip(8).take(3).sum(),
                block.row_iter().map(|row| row[1]).sum(),
                block.column_iter().map(|column| column[2]).sum(),
                column.as_slice()[3] + x.as_slice()[j] + a.as_slice()[20 + j],
                (block.len() + usize::from(block.is_square() || x.is_empty())) as f64,
                column.fixed_rows::<3>(2).into_owned().y,
                x.norm_squared(),
            ];
            for (row, result) in results.into_iter().enumerate() {
                out[(row, j)] = result;
            }
        }
    }

    fn particles(pull: Vector3<f64>, positions: &mut Matrix3xX<f64>), fp_model(precise) {
        for (j, mut position) in positions.column_iter_mut().enumerate() {
            let turned = position.cross(&pull) + &position * 0.5;
            position += turned;
            position *= j as f64 + 1.0;
            position.z -= position.x;
            let norm = position.normalize_mut();
            position.as_mut_slice()[1] += norm;
        }
    }

    fn blocks(source: &DMatrix<f64>, m: &mut DMatrix<f64>), fp_model(precise) {
        for t in 0..2 {
            let mut block = m.view_mut((4 * t, 0), (4, 5));
            block.copy_from(&source.view((t, t), (4, 5)));
            block.row_mut(0).fill(2.0);
            block.column_mut(1).scale_mut(3.0);
            block.fixed_view_mut::<2, 2>(1, 2).apply(|x| *x = -*x);
            block.fixed_rows_mut::<1>(3).unscale_mut(7.0);
            block.set_column(4, &source.view((0, 0), (4, 1)).column(0));
            block.set_row(2, &source.view((3, 1), (1, 5)).row(0));
            for mut row in block.row_iter_mut() {
                row[0] += row[1];
            }
        }
    }

    fn elements(x: &DVector<f64>, m: &mut DMatrix<f64>) {
        for (own, other) in m.iter_mut().zip(x.iter()) {
            *own = *other;
        }
    }
}

#[test]
fn matrices_and_their_views_are_indexed() {
    let (from, to) = (numbers(12, 15), numbers(9, 11));
    for steps in [(0, 0), (2, 0), (1, 2)] {
        let from = from.view_with_steps((1, 2), (4, 5), steps);
        assert_twins!(copy, to => (from, to.view_with_steps_mut((1, 0), (4, 5), (1, 1))));
        assert_twins!(copy, to => (from, to.view_with_steps_mut((0, 3), (9, 2), (0, 0))));
    }
}

#[test]
fn measures_give_the_hosts_bits() {
    let (a, x) = (numbers(19, 19), numbers(19, 1).column(0) * 0.3);
    let out = SMatrix::<f64, 14, 19>::zeros();
    assert_twins!(measures, out => (&a, &x, &mut out));
}

#[test]
fn views_are_written_in_place() {
    let positions = numbers(3, 10).fixed_rows::<3>(0).into_owned();
    assert_twins!(particles, positions => (Vector3::new(0.1, -0.7, 0.3), &mut positions));
    let (source, m) = (numbers(6, 7), numbers(9, 6));
    assert_twins!(blocks, m => (&source, &mut m));
    let x = DVector::from_fn(50, |i, _| i as f64);
    assert_twins!(elements, m => (&x, &mut m));
}

#[test]
fn each_axis_is_checked() {
    let (from, mut to) = (numbers(5, 4), numbers(4, 4));
    assert_refused(&["Matrix index out of bounds."], || {
        let from = from.view_with_steps((0, 0), (5, 4), (0, 0));
        copy::region(from, to.view_with_steps_mut((0, 0), (4, 3), (0, 0)));
    });
    assert_refused(&["Matrix slicing out of bounds."], || {
        blocks::region(&numbers(6, 7), &mut numbers(7, 6));
    });
}
