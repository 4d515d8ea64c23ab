//! What a device can do.

use crate::ir::{MatrixUnit, Scalar};

/// A plugin reads these from its driver.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Capabilities {
    pub class: DeviceClass,
    /// No pass reads this. Each asks for the feature, the number or the quirk that it needs.
    pub vendor: Vendor,
    pub language: Language,
    /// Multiprocessors on a GPU, hardware threads on a CPU.
    pub compute_units: u32,
    /// The most threads in one work-group.
    pub max_group_size: u32,
    /// The most work-groups along each axis of one launch.
    pub max_groups: [u32; 3],
    /// The most local memory that one work-group can use.
    pub local_memory_bytes: u32,
    /// The memory that each thread can have, where the driver allocates one thread's arrays for all
    /// the threads that the device can hold at once.
    pub memory_per_thread: Option<u64>,
    /// The 32-bit registers that one compute unit shares among its threads, if the driver says.
    pub registers_per_unit: Option<u32>,
    /// The width that gives each thread the most registers, if a kernel has to ask for it.
    pub narrowest_sub_group: Option<u32>,
    /// The sub-group width, if every kernel on the device runs with the same one.
    pub sub_group_size: Option<u32>,
    /// The widest vector that the device loads or computes at once.
    pub vector_bytes: u32,
    /// The most bytes of kernel arguments.
    pub max_argument_bytes: u32,
    pub has_f64: bool,
    pub has_64_bit_atomics: bool,
    /// Whether all of a work-group's 64-bit atomics on local memory take turns at one lock.
    pub locks_64_bit_local_atomics: bool,
    /// Whether a fence can order a thread's accesses for other work-groups too.
    pub has_device_fence: bool,
    /// Whether a launch can have a group resident on every compute unit at once, so that they can meet.
    pub has_grid_barriers: bool,
    pub has_f32_subnormals: bool,
    /// Whether `f32` division and square root can be correctly rounded.
    pub has_exact_f32_division: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DeviceClass {
    Gpu,
    Cpu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vendor {
    /// With the compute capability as `(major, minor)`.
    Nvidia {
        capability: (u32, u32),
    },
    Intel,
    Amd,
    Other,
}

/// The form in which a driver takes kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    SpirV,
    OpenClC,
    CudaC,
    /// The scheduled kernel itself, for the interpreter.
    Ir,
}

impl Capabilities {
    /// The fastest matrix unit that multiplies these elements.
    pub fn matrix_unit(&self, element: Scalar) -> Option<MatrixUnit> {
        match (self.cuda_capability()?, element) {
            ((9 | 10, 0), Scalar::F64) => Some(MatrixUnit::Fragments),
            ((..=7, _), _) | (_, Scalar::F64) => None,
            ((9, 0), _) => Some(MatrixUnit::Slabs),
            _ => Some(MatrixUnit::Fragments),
        }
    }

    /// Whether one instruction adds to a float in memory.
    pub fn has_float_atomic_add(&self) -> bool {
        self.cuda_capability() >= Some((6, 0))
    }

    /// Whether a kernel can be started while the one before it runs, and then wait for that.
    pub fn overlaps_launches(&self) -> bool {
        self.cuda_capability() >= Some((9, 0))
    }

    /// Whether one instruction rounds an `f32` to a `bf16`.
    pub fn has_bf16_rounding(&self) -> bool {
        self.cuda_capability() >= Some((8, 0))
    }

    /// Whether a volatile load is an atomic one, for which threads don't queue.
    pub fn has_atomic_volatile_loads(&self) -> bool {
        matches!(self.vendor, Vendor::Nvidia { .. })
    }

    /// Whether a group that has started goes on while others wait for what it tells them by atomics.
    pub fn lets_groups_wait(&self) -> bool {
        matches!(self.vendor, Vendor::Nvidia { .. }) && self.has_64_bit_atomics
    }

    pub fn opencl_shuffles(&self) -> Shuffles {
        match self.vendor {
            Vendor::Nvidia { .. } => Shuffles::InlinePtx,
            Vendor::Intel => Shuffles::IntelSubGroups,
            Vendor::Amd | Vendor::Other => Shuffles::Standard,
        }
    }

    fn cuda_capability(&self) -> Option<(u32, u32)> {
        match (self.vendor, self.language) {
            (Vendor::Nvidia { capability }, Language::CudaC) => Some(capability),
            _ => None,
        }
    }
}

/// How OpenCL C spells a shuffle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffles {
    InlinePtx,
    /// `cl_intel_subgroups`, with which a kernel also asks for its width.
    IntelSubGroups,
    /// `cl_khr_subgroup_shuffle`.
    Standard,
}
