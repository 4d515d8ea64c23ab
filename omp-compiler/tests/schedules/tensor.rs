//! Products on matrix units. The inputs are small whole numbers, whose sums are exact in any order.

use omp_compiler::ir::BinaryOp::Max;
use omp_compiler::ir::Scalar::{self, BF16, F16, F32, F64, I8, I32, U8};
use omp_compiler::plan::Planner;
use omp_compiler::{FpModel, Language, Target, Vendor, emit, transform};

use crate::suite::contraction::{matmul, product, reduced, sum};
use crate::suite::writer::*;

/// The first multiplies slabs, and `f64` fragments. The second multiplies only fragments.
pub const CAPABILITIES: [(u32, u32); 2] = [(9, 0), (8, 0)];

pub fn nvidia(capability: (u32, u32), compute_units: u32) -> Target {
    Target::example_gpu(Language::CudaC).with(|it| {
        it.vendor = Vendor::Nvidia { capability };
        it.compute_units = compute_units;
        it.local_memory_bytes = 227 << 10;
    })
}

/// Each target's explanation has its own text of `wanted`.
#[track_caller]
fn agrees<const N: usize>(case: &Case, compute_units: u32, wanted: [&str; N]) {
    let serial = case.serial().0;
    for (capability, wanted) in CAPABILITIES.into_iter().zip(wanted) {
        let target = nvidia(capability, compute_units);
        let launch = case.plan(&target).unwrap();
        let explanation = launch.explanation;
        assert!(
            explanation.contains(wanted),
            "{explanation}: {:?}",
            launch.declined
        );
        for kernel in transform::generate(&case.region, &launch.plan, &target)
            .unwrap()
            .kernels
        {
            emit::emit(&kernel, &target).unwrap();
        }
        assert!(crate::run(case, target).buffers == serial, "{explanation}");
    }
}

fn widened(types: [Scalar; 2], shape: [u64; 3], turned: [bool; 2]) -> Case {
    let case = product(types, shape, |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            each(n, |j| {
                let left = |p: V| a.at(if turned[0] { p * m + i } else { i * k + p });
                let right = |p: V| b.at(if turned[1] { j * k + p } else { p * n + j });
                let term = |p| left(p).to(types[1]) * right(p).to(types[1]);
                c.set(i * n + j, sum(k, types[1], term));
            });
        });
    });
    case.reordered()
}

#[test]
fn halves_are_read_where_they_are() {
    agrees(
        &widened([F16, F32], [25, 27, 328], [false, true]),
        1,
        ["tensor cores;"; 2],
    );
    agrees(
        &widened([BF16, F32], [72, 136, 9 + 8], [true, false]),
        1,
        ["tensor cores;"],
    );
}

#[test]
fn doubles_take_either_layout() {
    for turned in [false, true] {
        agrees(
            &widened([F64; 2], [26, 34, 70], [turned; 2]),
            1,
            ["tensor cores;"],
        );
    }
}

#[test]
fn singles_need_the_relaxed_model_and_nothing_takes_the_precise_one() {
    let explain = |mut case: Case, model| {
        case.region.kernel.fp_model = model;
        case.plan(&nvidia((9, 0), 1)).unwrap().explanation
    };
    let case = |types| widened(types, [64; 3], [false, true]);
    assert!(explain(case([F32; 2]), FpModel::Relaxed).contains("in TF32"));
    assert!(!explain(case([F32; 2]), FpModel::Fast).contains("tensor"));
    for types in [[F16, F32], [F64; 2]] {
        assert!(!explain(case(types), FpModel::Precise).contains("tensor"));
    }
}

#[test]
fn a_prologue_and_a_ragged_layout_are_packed() {
    let mut case = product([F32; 2], [67, 49, 81], |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            each(k, |p| {
                let left = a.at(i * k + p).apply(Max, 0) + i.to(F32);
                each(n, |j| {
                    c.set(i * n + j, c.at(i * n + j) - left * b.at(p * n + j))
                });
            });
        });
    })
    .reordered();
    case.region.kernel.fp_model = FpModel::Relaxed;
    agrees(&case, 1, ["2 inputs packed"; 2]);
}

#[test]
fn batches_of_bytes_have_an_epilogue_and_a_triangle() {
    let case = case(|| {
        let (a, b, c) = (
            input(U8, 2 * 68 * 16),
            input(I8, 2 * 68 * 16),
            output(I32, 2 * 68 * 68),
        );
        let n = size(68);
        shared(1, size(2), |batch| {
            each(n, |i| {
                range(None, i, n, |j, _| {
                    let [row, column] = [i, j].map(|nth| (batch * n + nth) * 16);
                    let term = |p: V| a.at(row + p).to(I32) * b.at(column + p).to(I32);
                    let at = (batch * n + i) * n + j;
                    c.set(at, sum(size(16), I32, term) * 2 + c.at(at) + j.to(I32));
                });
            });
        });
    });
    agrees(&case.reordered(), 1, ["tensor cores;"; 2]);
}

#[test]
fn a_sum_in_halves_is_widened() {
    let case = product([F16; 2], [24, 24, 40], |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            each(n, |j| {
                let total = local(number(F16, 0));
                each(k, |p| {
                    let term = (a.at(i * k + p).to(F32) * b.at(j * k + p).to(F32)).to(F16);
                    total.set((total.get().to(F32) + term.to(F32)).to(F16));
                });
                c.set(i * n + j, total.get());
            });
        });
    });
    agrees(&case.reordered(), 1, ["tensor cores;"; 2]);
}

#[test]
fn a_long_reduction_loop_is_sliced() {
    agrees(
        &widened([F64; 2], [24, 24, 530], [false; 2]),
        8,
        ["tensor cores, with the reduction loop in"],
    );
}

/// `tests/device/products.rs` runs these shapes, but only on a card that has the units.
#[test]
fn a_whole_card_gives_every_type_tensor_cores_unless_packing_would_cost_more() {
    let smallest = [40, 24, 16];
    for types in [[F16, F32], [BF16, F32], [F64; 2], [F32; 2], [I8, I32]] {
        let mut case = widened(types, [2; 3], [false; 2]);
        case.region.kernel.fp_model = FpModel::Relaxed;
        let planner = Planner::new(case.region);
        for shape in [
            [1240, 2104, 208],
            [517, 395, 301],
            [72, 88, 20_000],
            smallest,
        ] {
            let [m, n, k]: [u64; 3] = shape;
            let lengths = [(m * k, types[0]), (k * n, types[0]), (m * n, types[1])];
            let bytes = lengths.map(|(length, scalar)| length as usize * scalar.bytes() as usize);
            let scalars = [lengths.map(|(length, _)| length), shape].concat();
            let gets_them = |capability| {
                let launch = planner.plan(&nvidia(capability, 132), &scalars, &bytes, case.limits);
                launch.unwrap().explanation.contains("tensor cores")
            };
            let needs_packing = matches!(types[0], F32 | I8);
            let wanted = shape != smallest || !needs_packing;
            assert_eq!(gets_them((9, 0)), wanted, "{types:?} {shape:?}");
            assert!(!gets_them((7, 5)), "{types:?} {shape:?}");
        }
    }
}

#[test]
fn the_results_of_tensor_cores_may_be_reduced_and_checked() {
    let case = reduced([F16, F32], [25, 27, 328], 100).reordered();
    agrees(&case, 1, ["tensor cores"; 2]);
}

#[test]
fn one_loop_over_all_results_keeps_the_tensor_cores() {
    let case = product([F64; 2], [26, 34, 70], |[a, b, c], [m, n, k]| {
        shared(1, m * n, |t| {
            c.set(
                t,
                sum(k, F64, |p| a.at(t / n * k + p) * b.at(p * n + t % n)),
            );
        });
    });
    agrees(&case.reordered(), 1, ["tensor cores;"]);
}

#[test]
fn a_step_that_is_left_out_says_why() {
    let declined = |case: Case| case.plan(&nvidia((9, 0), 8)).unwrap().declined;
    assert_eq!(
        declined(widened([F32; 2], [32; 3], [false; 2])),
        [
            "not run on tensor cores, because they round `f32` factors, which needs `fp_model(relaxed)`"
        ]
    );
    assert_eq!(
        declined(widened([F64; 2], [8, 8, 32], [false; 2])),
        ["not run on tensor cores, because it has too few results"]
    );
    assert_eq!(
        declined(matmul([8, 8, 1 << 14], [false; 2])),
        [
            "not run on tensor cores, because it has `fp_model(precise)`",
            "not run in slices of its inner loop, because the order of its sum of floats must be kept"
        ]
    );
}
