//! The launch, the scheduled IR and the emitted code of one small case for each schedule.
//!
//! After a change that is meant, `INSTA_UPDATE=always cargo test -p omp-compiler snapshots` rewrites
//! the files in `expected/`, and `git diff` shows what it did.

mod cases;
pub mod teams;

use std::fmt::Write;

use omp_compiler::{Code, Language, Target, Vendor, emit, transform};
use rspirv::binary::Disassemble;

use crate::suite::writer::Case;

/// Small devices, so that small cases fill them.
#[derive(Clone, Copy, Debug)]
enum Device {
    Hopper,
    /// Enough compute units for a barrier among them to pay.
    WideHopper,
    Ampere,
    /// No matrix units and no shuffles.
    Gpu,
    /// The same with OpenCL C, and no 64-bit atomics.
    OldGpu,
    Cpu,
}

impl Device {
    fn target(self) -> Target {
        let nvidia = |capability, local_memory_bytes| {
            Target::example_gpu(Language::CudaC).with(|it| {
                it.vendor = Vendor::Nvidia { capability };
                it.sub_group_size = Some(32);
                it.has_grid_barriers = true;
                it.local_memory_bytes = local_memory_bytes;
            })
        };
        let target = match self {
            Self::Hopper => nvidia((9, 0), 227 << 10),
            Self::WideHopper => return Self::Hopper.target().with(|it| it.compute_units = 16),
            Self::Ampere => nvidia((8, 6), 99 << 10),
            Self::Gpu => Target::example_gpu(Language::SpirV),
            Self::OldGpu => {
                Target::example_gpu(Language::OpenClC).with(|it| it.has_64_bit_atomics = false)
            }
            Self::Cpu => Target::example_cpu(Language::OpenClC),
        };
        target.with(|it| it.compute_units = 2)
    }
}

/// `schedule` must be in the explanation, so that no update lets a case drift to another schedule.
fn describe(case: &Case, target: &Target, schedule: &str) -> String {
    let launch = case.plan(target).unwrap();
    let explanation = &launch.explanation;
    assert!(explanation.contains(schedule), "{explanation}");
    let scratch = launch.program.scratch.values();
    let mut text = format!(
        "{explanation}\nextra arguments: {:?}\nscratch bytes: {:?}\n",
        Vec::from_iter(launch.program.extras(&case.scalars)),
        Vec::from_iter(scratch.map(|own| (own.name, own.bytes)))
    );
    let program = transform::generate(&case.region, &launch.plan, target).unwrap();
    for (kernel, geometry) in launch.program.launches() {
        let kernel = &program.kernels[kernel];
        let code = match emit::emit(kernel, target).unwrap().code {
            Code::CudaC(source) | Code::OpenClC(source) => source,
            Code::SpirV(words) => rspirv::dr::load_words(words).unwrap().disassemble(),
            Code::Ir(_) => unreachable!("no device here is the interpreter"),
        };
        let (groups, threads) = (geometry.groups, geometry.group_size);
        writeln!(text, "\n==== {groups:?} groups of {threads:?}\n{kernel}").unwrap();
        writeln!(text, "---- {:?}\n{code}", target.language).unwrap();
    }
    text
}

fn compare(name: &str, case: &Case, device: Device, schedule: &str) {
    let text = describe(case, &device.target(), schedule);
    let name = format!("{name}.{device:?}").to_lowercase();
    insta::with_settings!({
        snapshot_path => "expected",
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, { insta::assert_snapshot!(name, text) });
}

macro_rules! snapshots {
    ($($module:ident::$name:ident: $($device:ident $schedule:literal),+;)*) => {$(
        #[test]
        fn $name() {
            let case = $module::$name();
            $(compare(stringify!($name), &case, Device::$device, $schedule);)+
        }
    )*};
}

snapshots! {
    cases::serial: Gpu "serial";
    cases::map: Hopper "map", Gpu "map", Cpu "plain";
    cases::small_grid: Gpu "plain", Cpu "plain";
    cases::stencil: Hopper "stencil", Cpu "plain";
    cases::skewed_stencil: Hopper "stencil";
    cases::checked_stencil: Hopper "stencil";
    cases::filter: Hopper "strip";
    cases::transpose: OldGpu "transpose";
    cases::flat_transpose: Hopper "transpose";
    cases::records: Hopper "record";
    cases::reduction: Hopper "reduction schedule: a team takes", OldGpu "reduction", Cpu "reduction";
    cases::checked_reduction: Hopper "twice", Cpu "twice";
    cases::array_reduction: Hopper "a copy for each thread", Cpu "a copy for each thread";
    cases::histogram: Hopper "histogram", Cpu "histogram";
    cases::row_sums: Hopper "row", OldGpu "row", Cpu "plain";
    cases::column_sums: Hopper "row";
    cases::row_scans: Hopper "scan";
    cases::compacted_rows: Hopper "ranges";
    cases::long_recurrence: Hopper "teams share", Cpu "teams share";
    cases::long_row_search: Hopper "teams share";
    cases::sparse_rows: Hopper "row";
    cases::gather: Hopper "checks that stay", OldGpu "checks that stay", Cpu "checks that stay";
    cases::long_gather: Hopper "map";
    cases::print: Gpu "plain";
    cases::endless_loop: Hopper "checks that stay";
    cases::scatter_add: Hopper "atomic";
    cases::scatter: Hopper "races", Cpu "races";
    cases::scatter_that_reads: Hopper "races";
    cases::product: OldGpu "contraction", Cpu "contraction";
    cases::sliced_triangle: Hopper "slices";
    cases::half_product: Hopper "tensor cores", Ampere "tensor cores";
    cases::masked_product: Hopper "tensor cores";
    cases::packed_product: Hopper "packed";
    teams::time_loop: WideHopper "persistent schedule: 16 teams", Gpu "persistent schedule: one team";
    teams::team_reduction: Hopper "team", Gpu "team", Cpu "team";
    teams::team_constructs: Hopper "team", Cpu "team";
}
