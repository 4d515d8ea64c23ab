//! Analysis and schedules, with the interpreter as the device.

mod lanes;
mod layers;
mod masks;
mod nests;
mod persistent;
mod planning;
mod random;
mod ranges;
mod shapes;
mod snapshots;
mod suite;
mod tensor;

use omp_compiler::interpret::{Program, Storage, Warning};
use omp_compiler::ir::Constant;
use omp_compiler::legalize::legalize;
use omp_compiler::plan::Launch;
use omp_compiler::{Language, Target, interpret, transform};
use suite::Run;
use suite::writer::Case;

fn gpu() -> Target {
    Target::example_gpu(Language::SpirV)
}

/// Few compute units keep the launches small.
fn runs(case: &Case) -> Vec<Run> {
    let targets = [gpu(), Target::example_cpu(Language::SpirV)];
    let small = targets.map(|target| target.with(|it| it.compute_units = 2));
    // Reports are written in another way where there are no 64-bit atomics.
    let narrow = small[0].with(|it| it.has_64_bit_atomics = false);
    let reports = case.plan(&narrow).is_ok_and(|launch| launch.plan.reports());
    let targets = small.into_iter().chain(reports.then_some(narrow));
    targets.map(|target| run(case, target)).collect()
}

#[derive(Clone, Copy)]
enum Treatment {
    AsScheduled,
    Legalised,
    /// For races, as the `CHECK` plugin does.
    Watched,
}

fn run(case: &Case, target: Target) -> Run {
    run_as(case, target, Treatment::AsScheduled).0
}

fn run_as(case: &Case, target: Target, treatment: Treatment) -> (Run, Vec<Warning>) {
    run_launch(case, case.plan(&target).unwrap(), target, treatment)
}

fn run_launch(
    case: &Case,
    launch: Launch,
    target: Target,
    treatment: Treatment,
) -> (Run, Vec<Warning>) {
    let mut warnings = Vec::new();
    let program = transform::generate(&case.region, &launch.plan, &target).unwrap();
    let mut scalars = case.scalars.clone();
    scalars.extend(launch.program.extras(&case.scalars));
    let mut buffers = case.buffers.clone();
    let scratch = launch.program.scratch.values();
    buffers.extend(scratch.map(|own| vec![if own.is_zeroed { 0 } else { 0xAA }; own.bytes]));
    let report_at = buffers.len();
    buffers.extend(
        program
            .report
            .map(|layout| vec![0; layout.bytes().min(1 << 16)]),
    );
    if program.is_packed {
        buffers.push(scalars.iter().flat_map(|bits| bits.to_le_bytes()).collect());
    }
    for (kernel, &geometry) in launch.program.launches() {
        let kernel = &program.kernels[kernel];
        let typed = kernel.parameters.iter().zip(&scalars);
        let scalars: Vec<_> = typed
            .map(|(scalar, bits)| Constant::from_bits(*scalar, (*bits).into()))
            .collect();
        let outcome = match treatment {
            Treatment::AsScheduled => interpret::run(kernel, geometry, &mut buffers, &scalars),
            Treatment::Legalised => {
                interpret::run(&legalize(kernel, &target), geometry, &mut buffers, &scalars)
            }
            Treatment::Watched => {
                let places = Vec::from_iter(0..buffers.len());
                let storages = buffers
                    .iter_mut()
                    .map(|bytes| Storage { bytes, marks: None });
                Program::watched(kernel.clone()).run(
                    geometry,
                    storages.collect(),
                    &places,
                    &scalars,
                )
            }
        };
        match outcome {
            Ok(outcome) => warnings.extend(outcome.warnings),
            Err(error) => panic!("{error}\n{}", launch.explanation),
        }
    }
    let (mut fault, mut printed) = (None, String::new());
    if let Some(layout) = program.report {
        let (header, prints) = buffers[report_at].split_at(layout.header_bytes());
        fault = layout.fault(&program.sites, header);
        let prints = layout.prints(
            &program.sites,
            &prints[..layout.printed(header).0],
            fault.as_ref(),
        );
        printed = prints.into_iter().map(|(_, text)| text).collect();
    }
    buffers.truncate(case.buffers.len());
    let run = Run {
        target,
        buffers,
        fault: fault.map(|fault| (fault.message, fault.indices)),
        printed: Some(printed),
    };
    (run, warnings)
}
