//! Each fault of a driver's compiler that the emitted code works round.

use super::{Capabilities, DeviceClass, Language, Vendor};

/// The comment on each says what goes wrong, and the cure. The faults of drivers' other calls are in
/// `omp-rt`'s own `quirks.rs`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Quirks {
    /// With AVX-512, Intel's CPU runtime vectorises some loops that assign a variable by a condition,
    /// and ends with the wrong value. It leaves a loop with a volatile counter alone.
    pub misvectorises_conditional_assignments: bool,
    /// Intel's CPU runtime vectorises `total -= a[k] + b[k]` as if it added them. It leaves a loop
    /// with a volatile read alone.
    pub misvectorises_differences: bool,
    /// With AVX-512, Intel's CPU runtime vectorises `sums[k % 4] += x` as if every index were new, and
    /// loses updates. It leaves a loop with a volatile load alone.
    pub misvectorises_circular_buffers: bool,
    /// As it vectorises across threads, Intel's CPU runtime gets functions, groups of one and threads'
    /// own arrays wrong. A hint that the kernel computes on vectors keeps it from that.
    pub misvectorises_across_threads: bool,
    /// Intel's CPU runtime miscompiles pointers to variables that live across a barrier. A kernel with
    /// a barrier is not divided into functions.
    pub miscompiles_calls_between_barriers: bool,
    /// Intel's CPU runtime shares a loop's sum or product among a vector's lanes, whatever the build
    /// options say. It leaves a fused multiply-add alone.
    pub reorders_float_reductions: bool,
    /// Intel's CPU runtime takes `-x >> 63` to be 0 for a negative `x`, although the least number is
    /// its own negation. It doesn't when the amount, or the zero, is no constant.
    pub misfolds_sign_shifts: bool,
    /// Intel's GPU compiler fails on `OpLogicalNot` and on `OpLogicalNotEqual` of vectors, and crashes
    /// on an `OpLogicalOr` whose sides it finds to be the same. Selections take their place, in all
    /// SPIR-V, so that every driver tests the same module.
    pub fails_on_logical_operators: bool,
    /// PoCL's vector `sin`, `cos` and `tan` are wrong in the small lanes when another is huge, so each
    /// lane is computed apart, on every device.
    pub miscomputes_vector_trigonometry: bool,
    /// PoCL puts barriers of its own in a loop that all of a group's threads run alike. If a loop round it
    /// may end early, some of that one's code then runs twice. A test of the thread's number keeps it from that.
    /// Intel's CPU runtime crashes on that test.
    pub repeats_code_round_uniform_loops: bool,
    /// NVIDIA's OpenCL has no fence with a scope, so a fence is inline PTX.
    pub lacks_scoped_fences: bool,
    /// From Volta on, NVIDIA's compiler takes a loop with an atomic or a volatile load for a wait. Its
    /// threads then yield to each other, and no longer meet after a branch. So a poll is a plain load
    /// that passes by the cache, and the few atomics that must remain are in functions of their own.
    pub diverges_in_loops_that_wait: bool,
    /// From Hopper on, `ptxas` 12.9 and 13.0 fuse two signed `min`s or `max`es into one instruction, and drop
    /// the sign of a negated operand. They keep a subtraction from a zero that is no constant.
    pub drops_negations_in_extremes: bool,
    /// AMD's compiler fails just short of 128 KiB of private memory, spills included, for its cards
    /// with sub-groups of 64. A region that needs more than this is refused.
    pub private_bytes_limit: Option<u64>,
}

impl Quirks {
    pub(super) fn of(device: &Capabilities) -> Self {
        let is_intel = device.vendor == Vendor::Intel;
        let is_intel_cpu = is_intel && device.class == DeviceClass::Cpu;
        Self {
            misvectorises_conditional_assignments: is_intel_cpu,
            misvectorises_differences: is_intel_cpu,
            misvectorises_circular_buffers: is_intel,
            misvectorises_across_threads: is_intel,
            miscompiles_calls_between_barriers: is_intel,
            reorders_float_reductions: is_intel_cpu,
            misfolds_sign_shifts: is_intel,
            fails_on_logical_operators: device.language == Language::SpirV,
            miscomputes_vector_trigonometry: true,
            repeats_code_round_uniform_loops: device.class == DeviceClass::Cpu && !is_intel,
            lacks_scoped_fences: matches!(device.vendor, Vendor::Nvidia { .. }),
            diverges_in_loops_that_wait: device.language == Language::CudaC
                && matches!(device.vendor, Vendor::Nvidia { capability } if capability >= (7, 0)),
            drops_negations_in_extremes: matches!(device.vendor, Vendor::Nvidia { capability } if capability >= (9, 0)),
            private_bytes_limit: (device.vendor == Vendor::Amd).then_some(96 << 10),
        }
    }
}
