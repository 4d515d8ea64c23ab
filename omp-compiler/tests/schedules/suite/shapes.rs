//! Contractions that are no full box: triangles, conditions, several loops to an axis, narrow sides.
//!
//! Each costs a driver a build, so their variants run only in the interpreter.

use omp_compiler::ir::BinaryOp::{Max, Min};
use omp_compiler::ir::CompareOp::{Ge, Gt, Le, Lt};
use omp_compiler::ir::Scalar::{self, F32, I32, I64, U64};
use omp_compiler::ir::Statement;

use super::contraction::{TILED, matmul, product};
use super::writer::*;

pub const SLICED: &[&str] = &["contraction schedule", "slices"];

#[test]
fn a_side_may_be_narrow() {
    matmul([130, 3, 17], [false; 2]).agrees(TILED);
}

pub fn half(shape: [u64; 3], is_upper: bool) -> Case {
    product([F32; 2], shape, |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            let [start, end] = if is_upper {
                [i, n]
            } else {
                [number(U64, 0), i]
            };
            range(None, start, end, |j, _| {
                let total = local(a.at(if is_upper { j - i } else { i - j - 1 }));
                each(k, |p| {
                    total.set(total.get() + a.at(i * k + p) * b.at(j * k + p))
                });
                c.set(i * n + j, total.get());
            });
        });
    })
}

#[test]
fn only_half_of_the_results_may_exist() {
    half([37, 37, 17], false).agrees(TILED);
}

/// `bounds` gets a result's row and column, and the reduction loop's length. The body counts from 0
/// if `is_counted`.
pub fn triangular(shape: [u64; 3], is_counted: bool, bounds: fn([V; 3]) -> [V; 2]) -> Case {
    product([F32; 2], shape, |[a, b, c], [m, n, k]| {
        shared(2, m, |i| {
            each(n, |j| {
                let [start, end] = bounds([i, j, k]);
                let add = |p: V| c.add(i * n + j, a.at(i * k + p) * b.at(p * n + j));
                match is_counted {
                    true => each(end - start, |p| add(start + p)),
                    false => range(None, start, end, |p, _| add(p)),
                }
            });
        });
    })
}

#[test]
fn the_reduction_loop_may_depend_on_the_result() {
    triangular([9, 20, 61], false, |[i, j, k]| {
        [i.apply(Max, j), k - i.apply(Min, j)]
    })
    .agrees(TILED);
}

/// Either a `continue` on the data, or an `if` on the indices.
pub fn gated(jumps: bool) -> Case {
    product([F32; 2], [36, 40, 18], |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            range(None, 0, n, |j, label| {
                let score = local(number(F32, -7));
                let add = || {
                    each(k, |p| {
                        score.set(score.get() + a.at(i * k + p) * b.at(j * k + p))
                    })
                };
                if jumps {
                    when(c.at(i * n + j).is(Gt, 0), || {
                        push(Statement::Continue(label))
                    });
                    add();
                } else {
                    when(j.is(Le, i), || {
                        score.set((m / (i - j + 1)).to(F32));
                        add();
                    });
                }
                c.set(i * n + j, score.get());
            });
        });
    })
}

#[test]
fn a_condition_may_skip_the_reduction_loop() {
    gated(false).agrees(TILED);
}

/// Two images of 5 × 6 with 3 channels, under 9 filters of 3 × 2.
pub fn convolution(pad: i32) -> Case {
    case(|| {
        let (height, width) = (5 + 2 * pad - 2, 6 + 2 * pad - 1);
        let (images, filters) = (input(F32, 180), input(F32, 162));
        let out = output(F32, (18 * height * width) as u64);
        let (zero, count) = (number(I64, 0), |count: i32| parameter(I64, count));
        let term = |[image, filter, y, x]: [V; 4], [channel, r, s]: [V; 3], total: Local| {
            let (y, x) = (y + r - pad, x + s - pad);
            let is_inside = y.is(Ge, zero) & y.is(Lt, 5) & x.is(Ge, zero) & x.is(Lt, 6);
            when(is_inside, || {
                let pixel = images.at(((image * 3 + channel) * 5 + y) * 6 + x);
                total.set(total.get() + pixel * filters.at(filter * 18 + channel * 6 + r * 2 + s));
            });
        };
        let result = |at @ [image, filter, y, x]: [V; 4]| {
            let total = local(number(F32, 0));
            each(count(3), |channel| {
                each(count(3), |r| {
                    each(count(2), |s| term(at, [channel, r, s], total))
                })
            });
            out.set(((image * 9 + filter) * height + y) * width + x, total.get());
        };
        shared(1, count(2), |image| {
            each(count(9), |filter| {
                each(count(height), |y| {
                    each(count(width), |x| result([image, filter, y, x]))
                })
            })
        });
    })
}

#[test]
fn several_loops_may_make_an_axis() {
    convolution(1).agrees(TILED);
}

#[test]
fn a_long_reduction_loop_is_sliced_where_the_order_is_free() {
    let integers = product([I32; 2], [8, 9, 1301], |[a, b, c], [m, n, k]| {
        let least = output(I32, 72);
        shared(1, m, |i| {
            each(n, |j| {
                let best = local(number(I32, 150));
                each(k, |p| {
                    let (x, y) = (a.at(i * k + p), b.at(p * n + j));
                    c.set(i * n + j, c.at(i * n + j) - x * y);
                    when(x.is(Gt, y), || best.set(best.get().apply(Min, x + y + 9)));
                });
                least.set(i * n + j, best.get());
            });
        });
    });
    integers.agrees(SLICED);
}

/// The upper triangle of a product of columns, which is summed in memory and then mirrored with a
/// change that shows on the diagonal. A strict one stores its diagonal beside the loop.
pub fn mirrored(scalar: Scalar, side: u64, is_strict: bool) -> Case {
    product([scalar; 2], [side, side, 17], |[a, _, c], [m, n, k]| {
        shared(1, m, |i| {
            if is_strict {
                c.set(i * n + i, 1);
            }
            range(None, i + i32::from(is_strict), n, |j, _| {
                c.set(i * n + j, 3);
                each(k, |p| c.add(i * n + j, a.at(p * m + i) * a.at(p * m + j)));
                c.set(j * n + i, c.at(i * n + j) + 2);
            });
        });
    })
}

#[test]
fn a_triangle_may_be_mirrored_and_have_its_diagonal_beside_it() {
    mirrored(F32, 37, true).agrees(TILED);
}

/// What a blocked factorization does to the rest of its matrix, once a panel is done.
pub fn trailing_update(scalar: Scalar, is_by_rows: bool) -> Case {
    case(|| {
        let (a, [first, rest, n]) = (output(scalar, 58 * 58), [2, 20, 58].map(size));
        range(Some(directive(1)), rest, n, |i, _| {
            let update = |j: V, p: V| {
                a.set(
                    i * n + j,
                    a.at(i * n + j) - a.at(i * n + p) * a.at(p * n + j),
                )
            };
            let columns = |body: &dyn Fn(V)| range(None, rest, n, |j, _| body(j));
            let panel = |body: &dyn Fn(V)| range(None, first, rest, |p, _| body(p));
            match is_by_rows {
                true => panel(&|p| columns(&|j| update(j, p))),
                false => columns(&|j| panel(&|p| update(j, p))),
            }
        });
    })
}

#[test]
fn the_inputs_may_be_other_blocks_of_the_output() {
    trailing_update(F32, false).agrees(TILED);
}
