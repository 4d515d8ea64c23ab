//! The regions are `fp_model(precise)`, so equal bits show that each result kept its order.

use omp_compiler::DeviceClass;
use omp_compiler::ir::BinaryOp::{Add, Max, Shr};
use omp_compiler::ir::CompareOp::{Eq, Lt};
use omp_compiler::ir::Scalar::{self, F16, F32, F64, I8, I32, U32, U64};
use omp_compiler::ir::Statement;

use super::writer::*;

pub const TILED: &[&str] = &["contraction schedule", "every check is proved"];

/// Rows, columns and terms: unaligned, and aligned but ragged.
const SHAPES: [[u64; 3]; 2] = [[35, 19, 21], [12, 36, 36]];

/// Gives `body` the operands, the output and the three sizes.
pub fn product(
    types: [Scalar; 2],
    [m, n, k]: [u64; 3],
    body: impl FnOnce([Slice; 3], [V; 3]),
) -> Case {
    case(|| {
        let slices = [
            input(types[0], m * k),
            input(types[0], k * n),
            output(types[1], m * n),
        ];
        body(slices, [m, n, k].map(size));
    })
}

pub fn sum(end: V, scalar: Scalar, term: impl FnOnce(V) -> V) -> V {
    let total = local(number(scalar, 0));
    each(end, |p| total.set(total.get() + term(p)));
    total.get()
}

pub fn matmul(shape: [u64; 3], [a_turned, b_turned]: [bool; 2]) -> Case {
    product([F32; 2], shape, |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            each(n, |j| {
                let left = |p: V| a.at(if a_turned { p * m + i } else { i * k + p });
                let right = |p: V| b.at(if b_turned { j * k + p } else { p * n + j });
                c.set(i * n + j, sum(k, F32, |p| left(p) * right(p)));
            });
        });
    })
}

#[test]
fn either_input_may_be_transposed() {
    for shape in SHAPES {
        for turned in [[false, false], [true, true]] {
            matmul(shape, turned).agrees(TILED);
        }
    }
}

#[test]
fn the_reduction_loop_may_span_several_panels() {
    matmul([9, 9, 272], [false, true]).agrees(TILED);
}

#[test]
fn any_loop_order_accumulates_in_memory() {
    for (order, shape) in [[0, 1, 2], [0, 2, 1], [1, 2, 0], [2, 0, 1]]
        .into_iter()
        .zip(SHAPES.repeat(2))
    {
        product([F32; 2], shape, |[a, b, c], sizes| {
            let [m, _, k] = sizes;
            let body = |indices: [V; 3]| {
                let [i, j, p] =
                    [0, 1, 2].map(|axis| indices[order.iter().position(|at| *at == axis).unwrap()]);
                c.add(j * m + i, a.at(p * m + i) * b.at(j * k + p));
            };
            shared(3, sizes[order[0]], |x| {
                each(sizes[order[1]], |y| {
                    each(sizes[order[2]], |z| body([x, y, z]))
                })
            });
        })
        .agrees(TILED);
    }
}

#[test]
fn a_load_may_stand_between_the_loops() {
    product([F64; 2], SHAPES[1], |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            each(k, |p| {
                let left = a.at(i * k + p);
                each(n, |j| c.add(i * n + j, left * b.at(p * n + j)));
            });
        });
    })
    .agrees(TILED);
}

#[test]
fn other_types_are_widened() {
    for (types, shape) in [[I8, I32], [F16, F32]].into_iter().zip(SHAPES) {
        product(types, shape, |[a, b, c], sizes| {
            let [m, n, k] = sizes.map(|size| size.to(I32));
            shared(1, m, |i| {
                each(n, |j| {
                    let term = |p: V| a.at(i * k + p).to(types[1]) * b.at(p * n + j).to(types[1]);
                    c.set(i * n + j, sum(k, types[1], term));
                });
            });
        })
        .agrees(TILED);
    }
}

#[test]
fn min_plus_keeps_its_condition_and_its_argument() {
    product([F32; 2], SHAPES[0], |[a, b, c], [m, n, k]| {
        let via = output(U32, 35 * 19);
        shared(2, m, |i| {
            each(n, |j| {
                let (best, at) = (local(c.at(i * n + j) + 5), local(number(U32, -1)));
                each(k, |p| {
                    let length = a.at(i * k + p) + b.at(p * n + j);
                    when(length.is(Lt, best.get()), || {
                        best.set(length);
                        at.set(p.to(U32));
                    });
                });
                c.set(i * n + j, best.get());
                via.set(i * n + j, at.get());
            });
        });
    })
    .agrees(TILED);
}

#[test]
fn complex_elements_are_pairs() {
    case(|| {
        let (a, b, c, n) = (input(F32, 578), input(F32, 578), output(F32, 578), size(17));
        shared(1, n, |i| {
            each(n, |j| {
                each(n, |p| {
                    let [x, y, z] = [i * n + p, p * n + j, i * n + j].map(|at| at * 2);
                    c.add(z, a.at(x) * b.at(y) - a.at(x + 1) * b.at(y + 1));
                    c.add(z + 1, a.at(x) * b.at(y + 1) + a.at(x + 1) * b.at(y));
                });
            });
        });
    })
    .agrees(TILED);
}

#[test]
fn batches_padding_weights_and_an_epilogue() {
    case(|| {
        let (a, b, weights, bias) = (
            input(F32, 1000),
            input(F32, 500),
            input(F32, 20),
            input(F32, 12),
        );
        let (c, scale) = (output(F32, 600), parameter(F32, 3));
        shared(1, size(3), |batch| {
            range(None, 2, size(13), |i, _| {
                each(size(12), |j| {
                    let term = |p: V| {
                        a.at(batch * 320 + i * 24 + p + 4)
                            * weights.at(p)
                            * b.at((p * -1 + 19) * 16 + j)
                    };
                    let at = batch * 200 + i * 14 + j;
                    c.set(at, sum(size(20), F32, term) * scale + c.at(at) + bias.at(j));
                });
            });
        });
    })
    .agrees(TILED);
}

#[test]
fn results_past_the_edge_divide_by_nothing_false() {
    product([U32; 2], SHAPES[0], |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            each(n, |j| {
                let term = |p: V| a.at(i * k + p) / (b.at(p * n + j) | 1) + (i + j).to(U32);
                let total = sum(k, U32, term);
                when((total % 2).is(Eq, 0), || c.set(i * n + j, total));
            });
        });
    })
    .agrees(TILED);
}

#[test]
fn an_iteration_of_the_reduction_loop_may_be_skipped() {
    let case = product([U64; 2], SHAPES[1], |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            range(None, 0, k, |p, label| {
                when(a.at(i * k + p).is(Lt, 30), || {
                    push(Statement::Continue(label))
                });
                each(n, |j| c.add(i * n + j, a.at(i * k + p) * b.at(p * n + j)));
            });
        });
    });
    for run in case.agrees(&[]) {
        let is_tiled = (case.plan(&run.target).unwrap().explanation).starts_with("contraction");
        assert_eq!(is_tiled, run.target.class == DeviceClass::Gpu);
    }
}

#[test]
fn a_short_input_faults_as_the_serial_loop_does() {
    let mut case = matmul(SHAPES[0], [false, false]);
    case.scalars[1] -= 1;
    for run in case.agrees(&["checks that stay"]) {
        let declined = case.plan(&run.target).unwrap().declined;
        assert!(
            declined[0].starts_with("not run as a contraction, because a check"),
            "{declined:?}"
        );
    }
}

#[test]
fn a_row_may_be_cleared_before_and_scaled_after() {
    for shape in SHAPES {
        product([F32; 2], shape, |[a, b, c], [m, n, k]| {
            shared(1, m, |i| {
                each(n, |j| c.set(i * n + j, 0));
                each(k, |p| {
                    each(n, |j| c.add(i * n + j, a.at(i * k + p) * b.at(p * n + j)))
                });
                each(n, |j| c.set(i * n + j, c.at(i * n + j) * 3));
            });
        })
        .agrees(TILED);
    }
}

#[test]
fn one_loop_may_stand_for_rows_and_columns() {
    for shape in SHAPES {
        product([F32; 2], shape, |[a, b, c], [m, n, k]| {
            shared(1, m * n, |t| {
                let total = sum(k, F32, |p| a.at(t / n * k + p) * b.at(p * n + t % n));
                c.set(t, total + t.to(F32));
            });
        })
        .agrees(TILED);
    }
}

#[test]
fn a_row_may_store_something_before_its_columns() {
    for is_read in [false, true] {
        let case = product([F32; 2], SHAPES[0], |[a, b, c], [m, n, k]| {
            let firsts = output(F32, 35);
            shared(1, m, |i| {
                firsts.set(i, a.at(i * k) + firsts.at(i));
                let scale = if is_read { firsts.at(i) } else { a.at(i) };
                each(n, |j| {
                    c.set(
                        i * n + j,
                        scale * sum(k, F32, |p| a.at(i * k + p) * b.at(p * n + j)),
                    );
                });
            });
        });
        case.agrees(&[]);
    }
    let case = product([F32; 2], SHAPES[0], |[a, b, c], [m, n, k]| {
        let firsts = output(F32, 35);
        shared(1, m, |i| {
            firsts.set(i, a.at(i * k));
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
fn such_a_loop_may_start_late_go_backwards_or_shift() {
    type Place = fn(V, [V; 2]) -> [V; 2];
    let spellings: [(i32, Place); 3] = [
        (2, |t, [_, n]| [t / n, t % n]),
        (0, |t, [m, n]| [(m * n - 1 - t) / n, (m * n - 1 - t) % n]),
        (0, |t, _| [t.apply(Shr, 4), t & 15]),
    ];
    for (skipped, place) in spellings {
        product([F32; 2], [13, 16, 21], |[a, b, c], [m, n, k]| {
            range(Some(directive(1)), n * skipped, m * n, |t, _| {
                let [i, j] = place(t, [m, n]);
                c.set(
                    i * n + j,
                    sum(k, F32, |p| a.at(i * k + p) * b.at(p * n + j)),
                );
            });
        })
        .agrees(TILED);
    }
}

#[test]
fn such_a_loop_may_be_inside_one_over_batches() {
    for collapse in [1, 2] {
        let case = case(|| {
            let (a, b) = (input(F32, 2 * 12 * 21), input(F32, 21 * 9));
            let (c, [m, n, k]) = (output(F32, 2 * 12 * 9), [12, 9, 21].map(size));
            shared(collapse, size(2), |batch| {
                each(m * n, |t| {
                    let row = batch * m + t / n;
                    let total = sum(k, F32, |p| a.at(row * k + p) * b.at(p * n + t % n));
                    c.set(batch * m * n + t, total);
                });
            });
        });
        case.agrees(TILED);
    }
}

#[test]
fn a_check_before_or_after_the_inner_loop_keeps_the_tiles() {
    for (classes, is_triangle) in [(100, false), (90, false), (90, true)] {
        let case = product([F32; 2], SHAPES[0], |[a, b, c], [m, n, k]| {
            let (rows, columns, bias) = (input(U32, 35), input(U32, 19), input(F32, classes));
            shared(1, m, |i| {
                let scale = (!is_triangle).then(|| bias.at(rows.at(i)));
                range(None, if is_triangle { i } else { n - n }, n, |j, _| {
                    let total = sum(k, F32, |p| a.at(i * k + p) * b.at(p * n + j));
                    let shift = bias.at((columns.at(j) + rows.at(i)) % 100);
                    c.set(i * n + j, total * scale.unwrap_or(shift) + shift);
                });
            });
        });
        assert_eq!(case.serial().1.fault.is_some(), classes < 100);
        case.agrees(&["contraction schedule", "checks that stay"]);
    }
}

/// The sum and the greatest of a product's results, each with an entry of a table. Keys are below 100.
pub fn reduced(types: [Scalar; 2], shape: [u64; 3], entries: u64) -> Case {
    product(types, shape, |[a, b, c], [m, n, k]| {
        let (keys, table) = (input(U32, shape[0] * shape[1]), input(U32, entries));
        let out = output(U32, 2);
        let (total, most) = (local(out.at(0)), local(out.at(1)));
        range(
            Some(reducing(&[(total, Add), (most, Max)])),
            0,
            m,
            |i, _| {
                each(n, |j| {
                    let term = |p: V| a.at(i * k + p).to(types[1]) * b.at(j * k + p).to(types[1]);
                    let result = sum(k, types[1], term);
                    c.set(i * n + j, result);
                    let entry = table.at(keys.at(i * n + j)) + result.to(I32).to(U32);
                    total.set(total.get() + entry);
                    most.set(most.get().apply(Max, entry));
                });
            },
        );
        out.set(0, total.get());
        out.set(1, most.get());
    })
}

#[test]
fn the_results_may_be_reduced() {
    for (shape, entries) in [(SHAPES[0], 100), (SHAPES[1], 95), ([9, 9, 2000], 100)] {
        let case = reduced([U32; 2], shape, entries);
        assert_eq!(case.serial().1.fault.is_some(), entries < 100);
        case.agrees(&["contraction schedule", "checks that stay"]);
    }
}
