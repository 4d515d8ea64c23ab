//! One struct, with `Vec`s and borrows in it.

use std::collections::HashMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use omp_offload::prelude::*;

use crate::data_support::assert_refused;

#[declare_target]
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix<T> {
    pub rows: usize,
    pub columns: usize,
    pub data: Vec<T>,
}

impl<T> Matrix<T> {
    pub fn from_fn(rows: usize, columns: usize, make: impl Fn(usize, usize) -> T) -> Self {
        let data = Vec::from_iter((0..rows * columns).map(|at| make(at / columns, at % columns)));
        Self {
            rows,
            columns,
            data,
        }
    }
}

#[declare_target]
impl<T> Index<(usize, usize)> for Matrix<T> {
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.data[row * self.columns + column]
    }
}

#[declare_target]
impl<T> IndexMut<(usize, usize)> for Matrix<T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.data[row * self.columns + column]
    }
}

#[declare_target]
impl<T> Matrix<T> {
    pub fn row(&self, row: usize) -> &[T] {
        &self.data[row * self.columns..][..self.columns]
    }

    pub fn put(&mut self, row: usize, column: usize, value: T) {
        self[(row, column)] = value;
    }
}

#[offload]
pub fn multiply(a: &Matrix<i64>, b: &Matrix<i64>, c: &mut Matrix<i64>) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..a.rows {
        for j in 0..b.columns {
            let mut sum = 0;
            for k in 0..a.columns {
                sum += a[(i, k)] * b[(k, j)];
            }
            c[(i, j)] = sum;
        }
    }
}

#[test]
fn a_product_goes_through_the_users_index() {
    let a = Matrix::from_fn(37, 21, |r, c| (r * 3 + c) as i64 % 7 - 3);
    let b = Matrix::from_fn(21, 45, |r, c| (r + c * 5) as i64 % 11);
    let mut c = Matrix::from_fn(37, 45, |_, _| 0);
    multiply(&a, &b, &mut c);
    let expected = |i, j| (0..21).map(|k| a[(i, k)] * b[(k, j)]).sum();
    assert_eq!(c, Matrix::from_fn(37, 45, expected));
}

#[test]
#[offload]
fn a_method_that_takes_mut_self_needs_no_clause() {
    let a = Matrix::from_fn(30, 8, |r, c| (r * c) as u32);
    let mut sums = Matrix::from_fn(30, 2, |_, _| 9);
    #[target(teams, distribute, parallel_for)]
    for r in 0..a.rows {
        sums.put(r, 1, a.row(r).iter().sum());
    }
    let expected = |r, c| if c == 0 { 9 } else { r as u32 * 28 };
    assert_eq!(sums, Matrix::from_fn(30, 2, expected));
}

#[declare_target]
fn bump(cells: &mut [u32], at: usize) {
    cells[at] += at as u32;
}

#[offload]
fn bump_all(cells: &mut [u32]) {
    #[target(teams, distribute, parallel_for)]
    for at in 0..100 {
        bump(cells, at);
    }
}

#[test]
fn nor_does_a_mutable_borrow_that_is_passed_on() {
    let mut cells = vec![1; 100];
    bump_all(&mut cells);
    assert_eq!(cells, Vec::from_iter(1..=100));
}

#[declare_target]
struct Simulation<'a> {
    names: HashMap<String, usize>,
    log: std::cell::OnceCell<fn()>,
    field: Box<[f32]>,
    mask: Option<&'a [bool]>,
    bias: Option<Box<Matrix<f32>>>,
    table: Arc<Vec<f32>>,
    out: &'a mut [f32],
    steps: u32,
}

#[declare_target]
impl Simulation<'_> {
    fn update(&mut self, at: usize) {
        if self.mask.is_none_or(|mask| mask[at]) {
            let bias = self.bias.as_deref().map_or(0.0, |bias| bias[(0, at % 4)]);
            self.out[at] = self.field[at] * self.table[at % 3] + bias;
        }
    }
}

#[offload]
impl Simulation<'_> {
    fn run(&mut self) {
        #[target]
        {
            for at in 0..self.out.len() {
                self.update(at);
            }
            self.steps += 1;
        }
    }
}

#[test]
fn fields_that_nothing_touches_may_be_anything() {
    let (mask, mut out) = (Vec::from_iter((0..50).map(|at| at % 2 == 0)), [-1.0; 50]);
    let mut simulation = Simulation {
        names: HashMap::from([("one".to_owned(), 1)]),
        log: Default::default(),
        field: (0..50).map(|at| at as f32).collect(),
        mask: Some(&mask),
        bias: None,
        table: vec![1.0, 2.0, 3.0].into(),
        out: &mut out,
        steps: 0,
    };
    let plain = |at: usize| (at * (at % 3 + 1)) as f32;
    simulation.run();
    let masked = |at| if at % 2 == 0 { plain(at) } else { -1.0 };
    assert_eq!(simulation.out, std::array::from_fn::<_, 50, _>(masked));

    simulation.mask = None;
    simulation.bias = Some(Matrix::from_fn(1, 4, |_, c| c as f32).into());
    simulation.run();
    assert_eq!((simulation.steps, simulation.names["one"]), (2, 1));
    assert!(simulation.log.get().is_none());
    assert_eq!(out, std::array::from_fn(|at| plain(at) + (at % 4) as f32));
}

#[offload]
fn weighted(values: &[i32], weights: Option<&[i32]>, pair: (Vec<i32>, i32)) -> i32 {
    let (mut sum, whole) = (0, &pair);
    #[target(teams, distribute, parallel_for, reduction(+: sum))]
    for at in 0..values.len() {
        let (offsets, scale) = whole;
        sum += match weights {
            Some(weights) => weights[at] * values[at],
            None => values[at] * scale + offsets[at % 2],
        };
    }
    sum
}

#[test]
fn an_option_or_a_tuple_of_them_is_a_capture() {
    assert_eq!(weighted(&[1, 2, 3], Some(&[4, 5, 6]), (vec![], 0)), 32);
    assert_eq!(weighted(&[1, 2, 3], None, (vec![100, 1000], 2)), 1212);
}

#[test]
#[offload]
fn an_array_of_vecs_is_indexed_as_the_region_runs() {
    let planes: [Vec<u16>; 3] = std::array::from_fn(|own| vec![own as u16 + 1; 10 + own]);
    let mut copies = planes.clone();
    let mut out = vec![0; 30];
    #[target(teams, distribute, parallel_for)]
    for at in 0..30 {
        out[at] = planes[at % 3][at / 3] * planes[at % 3].len() as u16;
    }
    assert_eq!(out, [10, 22, 36].repeat(10));
    #[target(teams, distribute, parallel_for)]
    for at in 0..10 {
        for plane in 0..3 {
            copies[plane][at] += at as u16;
        }
    }
    assert_eq!(copies[2], [3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 3, 3]);
}

#[declare_target]
struct Grids {
    plain: ndarray::Array2<i32>,
    matrix: nalgebra::DMatrix<i32>,
    resident: Mapped<i32>,
}

#[declare_target]
impl Grids {
    fn at(&self, r: usize, c: usize) -> i32 {
        self.plain[[r, c]] * 100 + self.matrix[(r, c)] * 10 + self.resident[r]
    }
}

#[test]
#[offload]
fn a_struct_may_hold_the_arrays_of_other_crates() {
    let grids = Grids {
        plain: ndarray::Array2::from_shape_fn((4, 3), |(r, _)| r as i32),
        matrix: nalgebra::DMatrix::from_fn(4, 3, |_, c| c as i32),
        resident: vec![5, 6, 7, 8].into(),
    };
    let mut out = vec![0; 12];
    #[target(teams, distribute, parallel_for)]
    for at in 0..12 {
        out[at] = grids.at(at / 3, at % 3);
    }
    assert_eq!(
        out,
        Vec::from_iter((0..12).map(|at| grids.at(at / 3, at % 3)))
    );
}

#[test]
#[offload]
fn an_index_past_a_vec_in_a_struct_panics_as_on_the_host() {
    let (a, mut out) = (Matrix::from_fn(4, 5, |r, c| r + c), vec![0; 30]);
    assert_refused(&["the len is 20 but the index is 20"], || {
        #[target(teams, distribute, parallel_for)]
        for at in 0..30 {
            out[at] = a[(at / 5, at % 5)];
        }
    });
}

#[test]
#[offload]
#[allow(unsafe_code)]
fn unchecked_indexing_is_the_same_indexing() {
    let (a, mut out) = (Vec::from_iter(0..40), vec![0; 40]);
    #[target(teams, distribute, parallel_for)]
    for at in 0..40 {
        // SAFETY: both have 40 elements.
        unsafe {
            *out.get_unchecked_mut(at) =
                *a.get_unchecked(39_usize.checked_sub(at).unwrap_unchecked())
        };
    }
    assert_eq!(out, Vec::from_iter((0..40).rev()));
}
