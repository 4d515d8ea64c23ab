//! More of the suite's shapes of contraction.

use omp_compiler::ir::Scalar::{F16, F32, U32, U64};

use crate::suite::contraction::{TILED, matmul, product, sum};
use crate::suite::shapes::{
    SLICED, convolution, gated, half, mirrored, trailing_update, triangular,
};
use crate::suite::writer::*;

#[test]
fn aligned_rows_may_be_few() {
    matmul([4, 132, 20], [true; 2]).agrees(TILED);
}

#[test]
fn a_triangle_may_lie_either_way() {
    half([40, 40, 16], true).agrees(TILED);
    triangular([70, 9, 70], false, |[i, ..]| [number(U64, 0), i + 1]).agrees(TILED);
    triangular([8, 68, 68], true, |[_, j, k]| [j, k]).agrees(TILED);
    triangular([35, 35, 35], false, |[i, j, _]| [j, i + 1]).agrees(TILED);
}

#[test]
fn a_jump_may_skip_the_reduction_loop() {
    gated(true).agrees(TILED);
}

#[test]
fn a_convolution_needs_no_padding() {
    convolution(0).agrees(TILED);
}

#[test]
fn a_triangle_of_floats_is_sliced_too() {
    let half_of_a_square = product([F16, F32], [9, 9, 1100], |[a, _, c], [m, n, k]| {
        shared(1, m, |i| {
            each(i + 1, |j| {
                let term = |p: V| a.at(p * m + i).to(F32) * a.at(p * m + j).to(F32);
                c.set(i * n + j, sum(k, F32, term) * 3);
            });
        });
    });
    half_of_a_square.reordered().agrees(SLICED);
}

#[test]
fn a_reduction_loop_whose_order_matters_is_not_sliced() {
    let hashed = product([U32; 2], [8, 8, 1100], |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            each(n, |j| {
                let hash = local(number(U64, 1));
                each(k, |p| {
                    hash.set(hash.get() * 31 + (a.at(i * k + p) * b.at(p * n + j)).to(U64))
                });
                c.set(i * n + j, hash.get().to(U32));
            });
        });
    });
    hashed.agrees(TILED);
    matmul([8, 8, 1100], [false; 2]).agrees(TILED);
}

#[test]
fn a_triangle_may_be_one_loop() {
    product([F32; 2], [17; 3], |[a, b, c], [m, n, k]| {
        shared(1, m * n, |t| {
            range(None, t % n, k, |p, _| {
                c.add(t, a.at(t / n * k + p) * b.at(p * n + t % n))
            });
        });
    })
    .agrees(TILED);
}

#[test]
fn a_triangle_may_have_its_reduction_loop_between_its_rows_and_columns() {
    for (is_scaled, shape) in [
        (false, [36, 36, 20]),
        (true, [19, 19, 17]),
        (true, [19, 19, 3]),
    ] {
        let case = product([F32; 2], shape, |[a, _, c], [m, n, k]| {
            shared(1, m, |i| {
                let columns = |body: &dyn Fn(V)| match is_scaled {
                    true => range(None, i, n, |j, _| body(j)),
                    false => each(i + 1, body),
                };
                if is_scaled {
                    columns(&|j| c.set(i * n + j, c.at(i * n + j) * 3));
                }
                each(k, |p| {
                    columns(&|j| c.add(i * n + j, a.at(i * k + p) * a.at(j * k + p)))
                });
            });
        });
        case.agrees(if shape[2] > 3 {
            TILED
        } else {
            &["plain schedule"]
        });
    }
}

#[test]
fn a_mirrored_store_comes_last_on_the_diagonal() {
    mirrored(F32, 37, false).agrees(TILED);
}

#[test]
fn blocks_of_one_buffer_may_be_updated_row_by_row() {
    trailing_update(F32, true).agrees(TILED);
}

#[test]
fn an_input_that_the_nest_writes_is_no_stream() {
    let in_place = product([F32; 2], [20; 3], |[a, _, c], [m, n, k]| {
        shared(1, n, |j| {
            each(m, |i| {
                each(k, |p| c.add(i * n + j, a.at(i * k + p) * c.at(p * n + j)))
            });
        });
    });
    in_place.agrees(&[]);
    let explanation = in_place.plan(&crate::gpu()).unwrap().explanation;
    assert!(!explanation.contains("contraction"), "{explanation}");
}

#[test]
fn a_row_may_store_something_after_its_columns() {
    type Bounds = fn(V, V) -> [V; 2];
    let all: [(Bounds, bool); 4] = [
        (|_, n| [number(U64, 0), n], true),
        (|i, _| [number(U64, 0), i], true),
        (|i, n| [i + 1, n], true),
        // The last rows start after their end.
        (|i, n| [i + 3, n], false),
    ];
    for (bounds, is_tiled) in all {
        let case = product([F32; 2], [21, 21, 17], |[a, b, c], [m, n, k]| {
            let lasts = output(F32, 21);
            shared(1, m, |i| {
                let [start, end] = bounds(i, n);
                range(None, start, end, |j, _| {
                    c.set(
                        i * n + j,
                        sum(k, F32, |p| a.at(i * k + p) * b.at(p * n + j)),
                    )
                });
                lasts.add(i, a.at(i * k));
            });
        });
        case.agrees(if is_tiled { TILED } else { &[] });
    }
}

#[test]
fn a_row_may_update_something_before_its_columns() {
    let case = product([F32; 2], [21, 19, 17], |[a, b, c], [m, n, k]| {
        let firsts = output(F32, 21);
        shared(1, m, |i| {
            firsts.add(i, a.at(i * k));
            each(n, |j| {
                c.set(
                    i * n + j,
                    sum(k, F32, |p| a.at(i * k + p) * b.at(p * n + j)),
                )
            });
        });
    });
    case.agrees(TILED);
}

#[test]
fn a_row_may_have_a_sum_of_its_own_before_its_columns() {
    // The second is shorter than the reduction loop, and the third scales its terms.
    for (shorter, is_inside) in [(0, false), (1, false), (0, true)] {
        let case = product([F32; 2], [21, 19, 17], |[a, b, c], [m, n, k]| {
            let norms = output(F32, 21);
            shared(1, m, |i| {
                let norm = sum(k - shorter, F32, |p| a.at(i * k + p) * a.at(i * k + p));
                norms.set(i, norm * 2);
                each(n, |j| {
                    let scaled = |term: V| if is_inside { term * norm } else { term };
                    let dot = sum(k, F32, |p| scaled(a.at(i * k + p)) * b.at(p * n + j));
                    c.set(i * n + j, norm - dot);
                });
            });
        });
        let is_tiled = shorter == 0 && !is_inside;
        case.agrees(if is_tiled { TILED } else { &[] });
        let declined = case.plan(&crate::gpu()).unwrap().declined.concat();
        assert_eq!(
            declined.contains("beside the loop over its columns"),
            !is_tiled
        );
    }
}
