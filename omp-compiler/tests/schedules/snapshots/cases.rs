//! Loop regions, each about the least that gets its schedule.

use omp_compiler::ir::BinaryOp::{Add, Max};
use omp_compiler::ir::CompareOp::{Eq, Gt, Lt};
use omp_compiler::ir::Scalar::{Bool, F16, F32, F64, I32, U8, U32, U64};
use omp_compiler::ir::{AtomicOp, MemoryInfo, Operation, Scalar, Space, Statement};
use omp_compiler::{FpModel, Merge};

use crate::suite::composition;
use crate::suite::contraction::{self, matmul, sum};
use crate::suite::writer::{self, *};

pub fn serial() -> Case {
    case(|| output(U32, 1).add(0, 1))
}

pub fn map() -> Case {
    case(|| {
        let (a, out) = (input(F32, 20_001), output(F32, 20_001));
        shared(1, size(20_001), |i| out.add(i, a.at(i) * 2));
    })
}

pub fn small_grid() -> Case {
    case(|| {
        let (out, n) = (output(U32, 100), size(10));
        shared(2, n, |i| each(n, |j| out.set(i * n + j, (i + j).to(U32))));
    })
}

pub fn stencil() -> Case {
    stencil_of(200)
}

/// Its rows have an odd length.
pub fn skewed_stencil() -> Case {
    stencil_of(199)
}

fn stencil_of(side: u64) -> Case {
    case(|| {
        let (a, out, n) = (input(F32, 40_000), output(F32, 40_000), size(side));
        range(Some(directive(2)), 1, n - 1, |i, _| {
            range(None, 1, n - 1, |j, _| {
                let at = i * n + j;
                out.set(at, a.at(at - n) + a.at(at + n) + a.at(at + 1));
            });
        });
    })
}

/// With a reduction, and a check whose faults are deferred.
pub fn checked_stencil() -> Case {
    let mut cases = composition::cases(composition::NESTS[0].2, 256);
    cases.next().expect("the first has no fault")
}

pub fn filter() -> Case {
    case(|| {
        let (x, w, out) = (input(F32, 20_040), input(F32, 40), output(F32, 20_000));
        shared(1, size(20_000), |i| {
            out.set(i, sum(size(40), F32, |k| w.at(k) * x.at(i + k)))
        });
    })
}

pub fn transpose() -> Case {
    case(|| {
        let (a, out, n) = (input(F32, 40_000), output(F32, 40_000), size(200));
        shared(2, n, |i| each(n, |j| out.set(j * n + i, a.at(i * n + j))));
    })
}

pub fn flat_transpose() -> Case {
    case(|| {
        let (a, out, n) = (input(F64, 40_000), output(F64, 40_000), size(200));
        shared(1, n * n, |t| out.set(t % n * n + t / n, a.at(t)));
    })
}

pub fn records() -> Case {
    case(|| {
        let (a, out) = (input(F32, 60_000), output(F32, 60_000));
        shared(1, size(20_000), |i| {
            let first = i * size(3);
            (0..3).for_each(|field| out.set(first + field, a.at(first + 2 - field)));
        });
    })
}

fn reduce(scalar: Scalar, step: impl FnOnce(V, V) -> V) -> Case {
    case(|| {
        let (a, out) = (input(scalar, 200_000), output(scalar, 1));
        let total = local(out.at(0));
        range(Some(reducing(&[(total, Add)])), 0, size(200_000), |i, _| {
            total.set(step(total.get(), a.at(i)));
        });
        out.set(0, total.get());
    })
}

pub fn reduction() -> Case {
    reduce(F32, |total, term| total + term).reordered()
}

pub fn checked_reduction() -> Case {
    reduce(I32, |total, term| {
        let fits = with(|builder| builder.compute(Bool, Operation::Fits(Add, total.0, term.0)));
        check(V(fits), "attempt to add with overflow", &[]);
        total + term
    })
}

pub fn array_reduction() -> Case {
    case(|| {
        let (a, out) = (input(F32, 20_000), output(F32, 4));
        let [early, late] = ["early", "late"].map(|name| {
            let info = MemoryInfo {
                name: name.into(),
                space: Space::Private { bytes: 4 },
                element: Some(F32),
            };
            with(|builder| builder.kernel.memories.push(info))
        });
        let zero = number(U64, 0).0;
        let load = |memory| V(with(|builder| builder.load(F32, memory, zero)));
        let keep = |value: V| with(|builder| builder.store(early, zero, value.0));
        let merge = Merge {
            memory: out.memory,
            first_byte: zero,
            count: number(U64, 4).0,
            element_bytes: 4,
            scalars: vec![(0, F32)],
            integer_op: None,
            early,
            late,
            identity: Some(block(|| keep(number(F32, 0)))),
            combine: block(|| keep(load(early) + load(late))),
        };
        with_case(|case| case.region.merges.push(merge));
        let mut sharing = directive(1);
        sharing.independent.push(out.memory);
        range(Some(sharing), 0, size(20_000), |i, _| {
            out.add(i & 3, a.at(i))
        });
    })
    .reordered()
}

pub fn histogram() -> Case {
    case(|| {
        let (keys, out) = (input(U8, 200_000), output(U32, 256));
        shared(1, size(200_000), |i| {
            let update = Operation::Atomic {
                op: AtomicOp::Add,
                memory: out.memory,
                index: out.checked(keys.at(i)),
                value: number(U32, 1).0,
            };
            with(|builder| builder.compute(U32, update));
        });
    })
}

fn sums(index: fn([V; 3]) -> V) -> Case {
    case(|| {
        let (a, out, n) = (input(U32, 90_000), output(U32, 300), size(300));
        shared(1, n, |i| {
            out.set(i, sum(n, U32, |j| a.at(index([i, j, n]))))
        });
    })
}

pub fn row_sums() -> Case {
    sums(|[i, j, n]| i * n + j)
}

pub fn column_sums() -> Case {
    sums(|[i, j, n]| j * n + i)
}

pub fn row_scans() -> Case {
    case(|| {
        let (a, out, n) = (input(U32, 64_000), output(U32, 64_000), size(64));
        shared(1, size(1000), |i| {
            let sum = local(number(U32, 0));
            each(n, |j| {
                sum.set(sum.get() + a.at(i * n + j));
                out.set(i * n + j, sum.get());
            });
        });
    })
}

/// Each row keeps its large numbers, from a place that a buffer gives.
pub fn compacted_rows() -> Case {
    case(|| {
        let (a, starts, out) = (input(U32, 256_000), input(U32, 1000), output(U32, 256_000));
        let n = size(256);
        shared(1, size(1000), |i| {
            let at = local(starts.at(i).to(U64));
            each(n, |j| {
                when(a.at(i * n + j).is(Gt, 50), || {
                    out.set(at.get(), a.at(i * n + j));
                    at.set(at.get() + 1);
                });
            });
        });
    })
}

/// The region's own loop carries `y`.
pub fn long_recurrence() -> Case {
    let case = case(|| {
        let (a, out) = (input(F32, 40_000), output(F32, 40_000));
        let y = local(number(F32, 0));
        shared(1, size(40_000), |i| {
            y.set(a.at(i) * y.get() + 1);
            out.set(i, y.get());
        });
    });
    case.reordered()
}

pub fn long_row_search() -> Case {
    case(|| {
        let (a, places, n) = (input(F32, 200_000), output(U64, 2), size(100_000));
        shared(1, size(2), |i| {
            let (best, place) = (local(a.at(i * n)), local(number(U64, 0)));
            each(n, |j| {
                when(a.at(i * n + j).is(Gt, best.get()), || {
                    best.set(a.at(i * n + j));
                    place.set(j);
                });
            });
            places.set(i, place.get());
        });
    })
}

pub fn sparse_rows() -> Case {
    case(|| {
        let (starts, columns) = (input(U32, 101), input(U32, 7000));
        let (x, y) = (input(U32, 100), output(U32, 100));
        shared(1, size(100), |i| {
            let total = local(number(U32, 0));
            let [start, end] = [i, i + 1].map(|row| starts.at(row).to(U64));
            range(None, start, end, |at, _| {
                total.set(total.get() + x.at(columns.at(at)))
            });
            y.set(i, total.get());
        });
    })
}

fn indexed(body: impl FnOnce(V, V, Slice, Slice)) -> Case {
    case(|| {
        let (places, a, out) = (input(U32, 200), input(U32, 200), output(U32, 200));
        shared(1, size(200), |i| body(i, places.at(i), a, out));
    })
}

pub fn gather() -> Case {
    indexed(|i, place, a, out| out.set(i, a.at(place)))
}

pub fn long_gather() -> Case {
    case(|| {
        let (places, a, out) = (input(U32, 20_000), input(U32, 99), output(U32, 20_000));
        shared(1, size(20_000), |i| out.set(i, a.at(places.at(i))));
    })
}

pub fn scatter_add() -> Case {
    indexed(|i, place, a, out| out.add(place, a.at(i)))
}

pub fn scatter() -> Case {
    indexed(|i, place, a, out| out.set(place, a.at(i)))
}

pub fn scatter_that_reads() -> Case {
    indexed(|i, place, a, out| out.set(place, out.at(place) * 3 + a.at(i)))
}

pub fn print() -> Case {
    case(|| shared(1, size(4), |i| writer::print("at {}\n", &[i])))
}

pub fn endless_loop() -> Case {
    indexed(|i, place, _, out| {
        check(place.is(Lt, 50), "too far", &[]);
        let (count, label) = (local(number(U32, 0)), with(|builder| builder.label()));
        let body = block(|| {
            when(count.get().is(Eq, place), || push(Statement::Break(label)));
            count.set(count.get() + 2);
        });
        push(Statement::Loop { label, body });
        out.set(i, count.get());
    })
}

pub fn product() -> Case {
    matmul([35, 19, 21], [false; 2])
}

fn dot_products(types: [Scalar; 2], shape: [u64; 3], is_triangle: bool) -> Case {
    let case = contraction::product(types, shape, |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            each(if is_triangle { i + 1 } else { n }, |j| {
                let term = |p| a.at(i * k + p).to(types[1]) * b.at(j * k + p).to(types[1]);
                c.set(i * n + j, sum(k, types[1], term));
            });
        });
    });
    case.reordered()
}

pub fn sliced_triangle() -> Case {
    dot_products([I32; 2], [9, 9, 1301], true)
}

pub fn half_product() -> Case {
    dot_products([F16, F32], [25, 27, 328], false)
}

pub fn packed_product() -> Case {
    let case = contraction::product([F32; 2], [256, 256, 128], |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            each(k, |p| {
                let left = a.at(i * k + p).apply(Max, 0) + i.to(F32);
                each(n, |j| c.add(i * n + j, left * b.at(p * n + j)));
            });
        });
    });
    let mut case = case.reordered();
    case.region.kernel.fp_model = FpModel::Relaxed;
    case
}

/// A triangular sum, under a condition that holds for whole chunks.
pub fn masked_product() -> Case {
    let case = contraction::product([F16, F32], [72, 24, 72], |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            each(n, |j| {
                each(i + 1, |p| {
                    when((j % 3).is(Gt, 0), || {
                        c.add(i * n + j, a.at(i * k + p).to(F32) * b.at(j * k + p).to(F32))
                    })
                })
            });
        });
    });
    case.reordered()
}
