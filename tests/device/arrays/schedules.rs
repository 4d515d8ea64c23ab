//! Loops on arrays get the schedules that loops on slices do, and the host's threads.

use nalgebra::DMatrix;
use ndarray::prelude::*;
use omp_offload::prelude::*;

use super::counting;
use crate::data_support::{by_speed, is_checked};
use crate::process::printed_by;

#[offload]
fn of_slices(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    #[target(teams, distribute, parallel_for)]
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
fn of_arrays(a: ArrayView2<f32>, b: ArrayView2<f32>, c: &mut Array2<f32>) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..c.nrows() {
        for j in 0..c.ncols() {
            let mut sum = 0.0;
            for k in 0..a.ncols() {
                sum += a[[i, k]] * b[[k, j]];
            }
            c[[i, j]] = sum;
        }
    }
}

#[offload]
fn of_rows(a: &Array2<f32>, b: &Array2<f32>, c: &mut Array2<f32>) {
    #[target(teams, distribute, parallel_for)]
    for ((i, j), own) in c.indexed_iter_mut() {
        *own = a.row(i).dot(&b.column(j));
    }
}

#[offload]
fn of_matrices(a: &DMatrix<f32>, b: &DMatrix<f32>, c: &mut DMatrix<f32>) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..c.nrows() {
        for j in 0..c.ncols() {
            let mut sum = 0.0;
            for k in 0..a.ncols() {
                sum += a[(i, k)] * b[(k, j)];
            }
            c[(i, j)] = sum;
        }
    }
}

#[test]
fn a_product_gets_the_tiles_that_slices_get() {
    let log = printed_by(&[("LIBOMPTARGET_INFO", "16")], || {
        let n = by_speed(128, 16);
        let [a, b] = [7, 11].map(|modulus| counting((n, n)).mapv(|x| (x % modulus) as f32));
        let wanted = Array2::from_shape_fn((n, n), |(i, j)| a.row(i).dot(&b.column(j)));
        let mut results = [0; 3].map(|_| Array2::zeros((n, n)));
        let [first, second] = [&a, &b].map(|array| array.as_slice().unwrap());
        of_slices(n, first, second, results[0].as_slice_mut().unwrap());
        of_arrays(a.view(), b.view(), &mut results[1]);
        of_rows(&a, &b, &mut results[2]);
        assert_eq!(results, [0; 3].map(|_| wanted.clone()));
        let [a, b, wanted] =
            [&a, &b, &wanted].map(|own| DMatrix::from_fn(n, n, |i, j| own[[i, j]]));
        let mut c = DMatrix::zeros(n, n);
        of_matrices(&a, &b, &mut c);
        assert_eq!(c, wanted);
    });
    let schedules = log
        .stderr
        .lines()
        .filter(|line| line.contains("contraction"));
    let schedules = Vec::from_iter(schedules.map(|line| line.split_once("contraction").unwrap().1));
    if omp_get_num_devices() > 0 && !is_checked() {
        assert_eq!(schedules.len(), 4, "{}", log.stderr);
        assert_eq!(schedules[0], schedules[1]);
    }
}

#[test]
fn a_product_of_strided_views_is_right() {
    let n = by_speed(70, 9);
    let source = counting((2 * n, 2 * n)).mapv(|x| (x % 13) as f32);
    let (a, b) = (
        source.slice(cut![..;-2, 1..=n]),
        source.slice(cut![..n;-1, ..;-2]),
    );
    let mut c = Array2::zeros((n, n).f());
    of_arrays(a, b.t(), &mut c);
    assert_eq!(
        c,
        Array2::from_shape_fn((n, n), |(i, j)| a.row(i).dot(&b.row(j)))
    );
}

#[test]
#[offload]
fn the_hosts_tasks_share_an_array_along_any_axis() {
    let n = 500;
    let (mut a, mut m) = (Array3::zeros((2, 2 * n, n)), DMatrix::zeros(n, n));
    let mut view = a.slice_mut(cut![.., ..;-2, ..]);
    #[target(teams, distribute, parallel_for, if(false))]
    for i in 0..n {
        for j in 0..n {
            view[[1, j, i]] = 1000 * i + j;
            m[(i, j)] = 1000 * i + j;
        }
    }
    assert_eq!(m, DMatrix::from_fn(n, n, |i, j| 1000 * i + j));
    let wanted =
        |(plane, row, i): (usize, usize, usize)| plane * (row % 2) * (1000 * i + n - 1 - row / 2);
    assert_eq!(a, Array3::from_shape_fn((2, 2 * n, n), wanted));
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceCopy)]
struct Table([i32; 12]);

#[declare_target]
impl Table {
    fn ncols(&self) -> usize {
        4
    }
}

#[declare_target]
impl std::ops::Index<(usize, usize)> for Table {
    type Output = i32;

    fn index(&self, (i, j): (usize, usize)) -> &i32 {
        &self.0[i * self.ncols() + j]
    }
}

#[declare_target]
impl std::ops::IndexMut<(usize, usize)> for Table {
    fn index_mut(&mut self, (i, j): (usize, usize)) -> &mut i32 {
        &mut self.0[i * 4 + j]
    }
}

#[test]
#[offload]
fn a_users_own_array_is_written_by_index() {
    let mut table = Table([0; 12]);
    #[target(teams, distribute, parallel_for)]
    for i in 0..3 {
        for j in 0..table.ncols() {
            table[(i, j)] = (4 * i + j) as i32;
        }
    }
    assert_eq!(table, Table(std::array::from_fn(|at| at as i32)));
}

#[test]
#[offload]
fn a_reduction_takes_an_owned_array() {
    let n = by_speed(200_000, 200);
    let (mut sums, mut largest) = (counting((3, 4).f()), DMatrix::zeros(2, 5));
    let (mut wanted_sums, borrowed) = (sums.clone(), &mut largest);
    #[target(teams, distribute, parallel_for, reduction(+: sums), reduction(max: borrowed))]
    for i in 0..n {
        sums[[i % 3, i % 4]] += (i % 7) as i32;
        borrowed[(i % 2, i % 5)] = i.max(borrowed[(i % 2, i % 5)]);
    }
    (0..n).for_each(|i| wanted_sums[[i % 3, i % 4]] += (i % 7) as i32);
    assert_eq!(sums, wanted_sums);
    let last = |row, column| (0..n).rfind(|i| (i % 2, i % 5) == (row, column)).unwrap();
    assert_eq!(largest, DMatrix::from_fn(2, 5, last));
}
