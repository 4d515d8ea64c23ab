//! NVRTC builds each schedule's CUDA C for cards that are not at hand. `scripts/test-nvrtc` runs this.

#[path = "../../../omp-compiler/tests/schedules/snapshots/cases.rs"]
mod cases;
#[path = "../../../omp-compiler/tests/schedules/snapshots/teams.rs"]
mod teams;

use omp_compiler::ir::Scalar::F64;
use omp_compiler::{Code, Language, Target, Vendor, emit, transform};
use omp_rt::testing::{Nvrtc, nvrtc_options};
use rayon::prelude::*;

use crate::suite::writer::{Case, case, output, shared, size};

/// NVRTC's major version, and a card's compute capability and KiB of local memory.
type Build = (i32, (u32, u32), u32);

/// CUDA 13 has no `sm_61`.
const BUILDS: [Build; 7] = [
    (12, (6, 1), 48),
    (12, (8, 6), 99),
    (12, (9, 0), 227),
    (12, (12, 0), 99),
    (13, (8, 6), 99),
    (13, (9, 0), 227),
    (13, (12, 0), 99),
];

/// Each generation has instructions of its own for the products, and functions need an option that
/// NVIDIA doesn't document.
const FOR_EVERY_BUILD: [fn() -> Case; 4] = [
    cases::half_product,
    cases::masked_product,
    cases::packed_product,
    long_chain,
];

const OTHERS: &[fn() -> Case] = &[
    cases::serial,
    cases::map,
    cases::small_grid,
    cases::stencil,
    cases::skewed_stencil,
    cases::checked_stencil,
    cases::filter,
    cases::transpose,
    cases::flat_transpose,
    cases::records,
    cases::reduction,
    cases::checked_reduction,
    cases::array_reduction,
    cases::histogram,
    cases::row_sums,
    cases::column_sums,
    cases::long_row_search,
    cases::sparse_rows,
    cases::gather,
    cases::long_gather,
    cases::print,
    cases::endless_loop,
    cases::scatter_add,
    cases::row_scans,
    cases::compacted_rows,
    cases::long_recurrence,
    cases::scatter,
    cases::scatter_that_reads,
    cases::product,
    cases::sliced_triangle,
    teams::time_loop,
    teams::team_reduction,
    teams::team_constructs,
];

/// Long enough to have functions.
fn long_chain() -> Case {
    case(|| {
        let out = output(F64, 1000);
        shared(1, size(1000), |i| {
            let step = |x| (0..50).fold(x, |y, _| y * x + 1) / x;
            out.set(i, (0..90).fold(out.at(i), |x, _| step(x)));
        });
    })
}

fn build(case: &Case, (major, capability, kibibytes): Build) {
    let nvrtc = Nvrtc::for_card(major, capability).unwrap();
    assert!(nvrtc.to_string().starts_with(&format!("NVRTC {major}.")));
    let target = Target::example_gpu(Language::CudaC).with(|it| {
        it.vendor = Vendor::Nvidia { capability };
        it.local_memory_bytes = kibibytes << 10;
        it.sub_group_size = Some(32);
        it.has_grid_barriers = true;
        // Few enough for the cases to fill, but a time loop needs many to get a barrier among them.
        it.compute_units = case.region.launch_overhead.map_or(2, |_| 16);
    });
    let launch = case.plan(&target).unwrap();
    let program = transform::generate(&case.region, &launch.plan, &target).unwrap();
    for kernel in &program.kernels {
        let module = emit::emit(kernel, &target).unwrap();
        let Code::CudaC(source) = &module.code else {
            panic!("the target takes CUDA C");
        };
        let options = nvrtc_options(&module, capability);
        match nvrtc.compile(source, &options) {
            Ok(cubin) => assert!(cubin.starts_with(b"\x7fELF")),
            Err(error) => panic!("{nvrtc} {options}: {error}\n{source}"),
        }
    }
}

/// Builds the pairs of a case and a build whose positions pass `is_chosen`.
fn build_all(cases: &[fn() -> Case], is_chosen: fn(usize, usize) -> bool) {
    let pairs = (0..cases.len()).flat_map(|case| (0..BUILDS.len()).map(move |own| (case, own)));
    let chosen = Vec::from_iter(pairs.filter(|(case, own)| is_chosen(*case, *own)));
    (chosen.into_par_iter()).for_each(|(case, own)| build(&cases[case](), BUILDS[own]));
}

#[test]
#[ignore = "needs NVRTC 12 and 13"]
fn a_sample_builds() {
    build_all(&FOR_EVERY_BUILD, |_, _| true);
    // The oldest card lacks the most. The others take turns.
    build_all(OTHERS, |case, own| {
        own == 0 || own == 1 + case % (BUILDS.len() - 1)
    });
}

#[test]
#[ignore = "needs NVRTC 12 and 13"]
fn everything_builds() {
    build_all(&FOR_EVERY_BUILD, |_, _| true);
    build_all(OTHERS, |_, _| true);
}
