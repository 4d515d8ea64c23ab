//! Each fault of one vendor's driver that a plugin works round, and what those drivers misreport.
//!
//! The faults of their compilers are in `omp_compiler::target::Quirks`.

use std::env;

use omp_compiler::Vendor;

/// Who made a GPU's driver. PoCL and Mesa drive the same cards, with none of these faults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Nvidia,
    IntelGpu,
    Other,
}

impl Driver {
    /// Intel's reports exact `f32` division only with native `f64`, but its compiler emulates it
    /// elsewhere.
    pub fn divides_exactly_unreported(self) -> bool {
        self == Self::IntelGpu
    }

    /// Intel's compiler emulates 64-bit atomics on local memory with a lock. It does for every GPU but
    /// Ponte Vecchio before Xe2, and those are the ones that have sub-groups of 8.
    pub fn locks_64_bit_local_atomics(self, narrowest: impl FnOnce() -> Option<u32>) -> bool {
        self == Self::IntelGpu && narrowest().is_none_or(|width| width < 16)
    }

    /// The local memory that is reported, but that a kernel can't have. NVIDIA's OpenCL puts a byte of
    /// its own before a kernel's arrays, and Intel's compiler that lock. Both then add padding.
    pub fn hidden_local_bytes(self, has_lock: bool) -> u32 {
        if self == Self::Nvidia || has_lock {
            64
        } else {
            0
        }
    }
}

/// NVIDIA's OpenCL copies pageable memory on one thread, at a tenth of the bus's speed. Large copies
/// go through pinned buffers instead.
pub fn copies_pageable_memory_slowly(vendor: Vendor) -> bool {
    matches!(vendor, Vendor::Nvidia { .. })
}

/// AMD's OpenCL counts the threads along an axis of a GPU's launch in 32 bits, and reports no limit.
pub fn counts_threads_in_32_bits(vendor: Vendor, is_cpu: bool) -> bool {
    vendor == Vendor::Amd && !is_cpu
}

/// PoCL's default way of running a work-group can skip one thread's work round a barrier that is
/// inside an `if`. Such a kernel is refused, and the user is told of this setting.
pub fn barrier_cure(platform: &str) -> Option<&'static str> {
    let is_cured = env::var_os("POCL_WORK_GROUP_METHOD").is_some_and(|method| method == "cbs");
    (platform == "Portable Computing Language" && !is_cured).then_some("POCL_WORK_GROUP_METHOD=cbs")
}

/// Before 24.22, Intel's Level Zero driver drops the part of a copy that lies past a seam: a place
/// that is a multiple of 4 GiB before the end of its allocation. So allocations are sized to have
/// their seams at multiples of this, and no copy crosses such a multiple.
pub const SEAM_STEP: usize = 2 << 20;

/// The Level Zero loader's check of lifetimes takes a new immediate list for a closed one, until it
/// is reset.
pub fn takes_new_lists_for_closed() -> bool {
    env::var_os("ZE_ENABLE_HANDLE_LIFETIME").is_some()
}

/// `cudarc` binds only CUDA 13's name for this function, which drivers before 12.8 lack.
pub const CUDA_ELAPSED_TIME: &str = "cuEventElapsedTime";
