//! What a region can do with `ndarray`'s arrays.

use ndarray::prelude::*;
use ndarray::{ArcArray2, ArrayRef2};
use omp_offload::prelude::*;

use super::counting;
use crate::data_support::assert_refused;

#[declare_target]
fn laplacian(u: &ArrayRef2<i32>, i: usize, j: usize) -> i32 {
    u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]] - 4 * u[(i, j)]
}

#[declare_target]
fn accumulate(mut line: ArrayViewMut1<i32>, weights: ArrayView1<i32>) {
    for k in 1..line.len() {
        line[k] += line[k - 1] * weights[k % weights.len()] % 7;
    }
}

#[declare_target]
struct Sampler<'a> {
    image: ArrayView2<'a, i32>,
}

#[declare_target]
impl Sampler<'_> {
    fn at(&self, i: usize, j: usize) -> i32 {
        self.image.get((i, j)).copied().unwrap_or(-1)
    }
}

struct Grid {
    name: String,
    old: ArcArray2<i32>,
    new: Array2<i32>,
}

twins! {
    fn copy(from: ArrayView2<i32>, mut to: ArrayViewMut2<i32>) {
        for i in 0..from.nrows() {
            for j in 0..to.ncols() {
                to[[i, j]] += 3 * from[(i, j)];
            }
        }
    }

    fn six_axes(from: &Array6<i32>, one: ArrayView0<i32>, to: &mut Array5<i32>) {
        for a in 0..to.shape()[0] {
            let (_, _, _, d, e) = to.dim();
            for b in 0..to.len_of(Axis(1)) {
                for c in 0..to.shape()[2] {
                    to[[a, b, c, d - 1, e - 1]] = from[(a, 1, b, c, 0, 1)] + one[()]
                        + (from.ndim() + to.len() + usize::from(from.is_empty())) as i32;
                }
            }
        }
    }

    fn fields(grid: &mut Grid) {
        for i in 1..grid.old.nrows() - 1 {
            for j in 1..grid.old.ncols() - 1 {
                grid.new[[i, j]] = laplacian(&grid.old, i, j) + grid.old[[0, 0]];
            }
        }
    }

    fn views(a: &Array2<i32>, cube: &Array3<i32>, axis: Axis, out: &mut Array2<i32>) {
        for i in 0..a.nrows() {
            let sampler = Sampler { image: a.t() };
            let line = if i % 2 == 0 { a.row(i) } else { a.column(i) };
            let plane = cube.index_axis(axis, i % 2);
            let mut row = out.row_mut(i);
            row.fill(sampler.at(i + 3, i) + i32::from(a.view().is_square()));
            row[1] = a.row(i).dot(&a.column(0)) + line.sum() + plane[[1, 2]];
            row[2] = plane.iter().zip(a.row(i)).map(|(x, y)| x * y).sum();
            row[3] = plane.indexed_iter().map(|((j, k), x)| (j + 2 * k) as i32 * x).sum();
            row[4] = cube.outer_iter().map(|plane| plane[[0, 0]]).sum();
            for column in plane.columns() {
                row[5] += column[1];
            }
            if let Some(element) = row.get_mut(i + 2) {
                *element += 1000;
            }
            row.swap(0, 6);
            row.scaled_add(2, &line);
            row.zip_mut_with(&a.row(0), |own, other| *own ^= other);
            row *= 3;
            row -= &line;
            row += &a.row(1);
            row /= 2;
            row.map_inplace(|x| *x += 5);
            row.mapv_inplace(|x| x % 1009);
            accumulate(row.view_mut(), plane.row(0));
        }
    }

    fn elements(a: ArrayView2<i32>, mut out: ArrayViewMut2<i32>) {
        for (position, (own, other)) in out.iter_mut().zip(&a).enumerate() {
            *own = other * position as i32;
        }
    }

    fn indexed(mut out: ArrayViewMut3<i32>) {
        for ((i, j, k), own) in out.indexed_iter_mut() {
            *own += (100 * i + 10 * j + k) as i32;
        }
    }

    fn rows(a: &Array2<i32>, out: &mut Array2<i32>) {
        for (mut own, other) in out.rows_mut().into_iter().zip(a.axis_iter(Axis(1))) {
            own.assign(&other);
        }
    }

    fn planes(a: &Array2<i32>, out: &mut Array3<i32>) {
        for (k, mut plane) in out.axis_iter_mut(Axis(2)).enumerate() {
            for (mut own, other) in plane.outer_iter_mut().zip(a.rows()) {
                own[0] = other[k];
            }
            for mut column in plane.columns_mut() {
                column[1] *= 2;
            }
            plane.column_mut(1)[0] = -1;
            plane.index_axis_mut(Axis(0), 2)[1] = -2;
        }
    }

    fn compound(mut cells: ArrayViewMut2<(bool, [u16; 3])>, mut pairs: ArrayViewMut1<[f32; 2]>) {
        for i in 0..cells.nrows() {
            for j in 0..cells.ncols() {
                cells[[i, j]].0 ^= true;
                cells[[i, j]].1[j % 3] += i as u16;
            }
            pairs[i][1] += pairs[i][0];
        }
    }

    fn gather(a: &Array2<i32>, columns: &[usize], out: &mut Array1<i32>) {
        for i in 0..out.len() {
            out[i] = a[[i, columns[i]]];
        }
    }
}

#[test]
fn every_kind_of_stride_is_followed() {
    let (source, line) = (counting((12, 15)), counting(10));
    let sources = [
        source.slice(cut![..4, ..5]),
        source.slice(cut![..;3, ..;-3]),
        source.slice(cut![2..7, 3..7;-1]).reversed_axes(),
        source.slice(cut![1..2, ..;3]),
        line.slice(cut![..;-2]).insert_axis(Axis(0)),
    ];
    let made_by_hand = [(1, 1), (2, 3), (3, 2), (0, 0)].map(|strides| {
        ArrayView::from_shape((4, 5).strides(strides), source.as_slice().unwrap()).unwrap()
    });
    for from in sources.iter().chain(&made_by_hand) {
        let from = from.broadcast((4, 5)).unwrap();
        let (to, wide) = (counting((4, 5).f()), counting((9, 11)));
        assert_twins!(copy, to => (from, to.view_mut()));
        assert_twins!(copy, wide => (from, wide.slice_mut(cut![1..;-2, 1..;2])));
    }
    let mut empty = Array2::zeros((3, 0));
    copy::region(source.slice(cut![..3, ..0]), empty.view_mut());
    copy::region(source.slice(cut![..0;-1, ..]), empty.view_mut());
}

#[test]
fn arrays_have_up_to_six_axes() {
    let from = counting((3, 2, 4, 2, 3, 2)).permuted_axes([0, 3, 2, 1, 4, 5]);
    let (to, one) = (counting((3, 4, 2, 2, 3).f()), arr0(7));
    assert_twins!(six_axes, to => (&from, one.view(), &mut to));
}

#[test]
fn arrays_may_be_fields_and_arguments() {
    let [got, wanted] = [fields::region, fields::serial].map(|twin| {
        let mut grid = Grid {
            name: "plate".to_owned(),
            old: counting((9, 12)).mapv(|x| x * x % 31).into_shared(),
            new: Array2::zeros((9, 12)),
        };
        twin(&mut grid);
        (grid.name, grid.new)
    });
    assert_eq!(got, wanted);
}

#[test]
fn a_region_takes_views_of_its_own() {
    let (a, cube, out) = (counting((8, 8)), counting((3, 4, 5)), counting((8, 8).f()));
    for axis in [0, 1, 2].map(Axis) {
        assert_twins!(views, out => (&a, &cube, axis, &mut out));
    }
}

#[test]
fn parallel_loops_run_over_elements_and_rows() {
    let (a, out, cube) = (counting((6, 5)), counting((5, 6)), counting((4, 3, 5)));
    assert_twins!(elements, out => (a.t(), out.view_mut()));
    assert_twins!(elements, out => (a.view(), out.slice_mut(cut![..;-2, 1..])));
    assert_twins!(indexed, cube => (cube.slice_mut(cut![1.., ..;-1, ..;2])));
    assert_twins!(rows, out => (&a, &mut out));
    assert_twins!(planes, cube => (&a, &mut cube));
}

#[test]
fn elements_may_be_compound() {
    let cells = counting((6, 8)).mapv(|x| (x % 3 == 0, [x as u16; 3]));
    let both = (cells, counting(9).mapv(|x| [x as f32, 0.5]));
    assert_twins!(compound, both => (both.0.slice_mut(cut![..;2, 1..;-2]), both.1.slice_mut(cut![..;3])));
}

#[test]
fn each_axis_is_checked() {
    let (a, mut out) = (counting((3, 4)), counting(3));
    assert_twins!(gather, out => (&a, &[3, 0, 1], &mut out));
    // Counted through the whole array, these are all in range.
    let message = "ndarray: index [1, 4] is out of bounds for array of shape [3, 4]";
    let message = if cfg!(debug_assertions) {
        message
    } else {
        "ndarray: index"
    };
    assert_refused(&[message], || gather::region(&a, &[0, 4, 0], &mut out));
    let mut short = counting((2, 4));
    assert_refused(&["ndarray: index", "out of bounds"], || {
        copy::region(a.view(), short.view_mut());
    });
}

#[test]
#[offload]
fn atomics_and_reductions_use_elements() {
    let n = crate::data_support::by_speed(400_000, 400);
    let (samples, mut counts) = (
        counting((n, 2)).mapv(|x| x as usize * 31 % 1009),
        counting((7, 10)),
    );
    let (mut wanted, mut total) = (counts.clone(), 0.0);
    for pair in samples.rows() {
        wanted[[6 - pair[0] % 7, 2 * (pair[1] % 5)]] += 1;
    }
    let (mut bins, halves) = (counts.slice_mut(cut![..;-1, ..;2]), array![0.25, 0.75]);
    #[target(teams, distribute, parallel_for, reduction(+: total))]
    for i in 0..n {
        #[omp(atomic)]
        bins[[samples[[i, 0]] % 7, samples[[i, 1]] % 5]] += 1;
        total += halves.mean().unwrap_or(0.0_f32);
    }
    assert_eq!((counts, total), (wanted, n as f32 / 2.0));
}

#[test]
#[offload]
fn a_visible_race_is_refused() {
    let mut a = counting((6, 6));
    assert_refused(&["refused", "`a`"], || {
        #[target(teams, distribute, parallel_for)]
        for i in 1..6 {
            for j in 1..6 {
                a[[i, j]] = a[[i - 1, j]] + a[[i, j - 1]];
            }
        }
    });
}
