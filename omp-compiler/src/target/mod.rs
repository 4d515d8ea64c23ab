//! What the compiler knows about a device.
//!
//! May import: `ir`.

mod support;

pub(crate) use support::refuse_if;
pub use support::{check_support, max_group_size};

use crate::ir::{MatrixUnit, Scalar};

/// The properties that schedules and emitters may depend on. A plugin reads them from its driver.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub class: DeviceClass,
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
    /// The most that one thread can have, if that is fewer than the 255 that tiles are tuned for.
    pub registers_per_thread: Option<u32>,
    /// The width that gives each thread that many, if a kernel has to ask for it.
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

impl Target {
    /// The fastest matrix unit that multiplies these elements.
    pub fn matrix_unit(&self, element: Scalar) -> Option<MatrixUnit> {
        let (Vendor::Nvidia { capability }, Language::CudaC) = (self.vendor, self.language) else {
            return None;
        };
        match (capability, element) {
            ((9 | 10, 0), Scalar::F64) => Some(MatrixUnit::Fragments),
            ((..=7, _), _) | (_, Scalar::F64) => None,
            ((9, 0), _) => Some(MatrixUnit::Slabs),
            _ => Some(MatrixUnit::Fragments),
        }
    }

    /// A data-centre GPU, for tests and for reading kernels without a device.
    pub fn example_gpu(language: Language) -> Self {
        Self {
            class: DeviceClass::Gpu,
            vendor: Vendor::Other,
            language,
            compute_units: 132,
            max_group_size: 1024,
            max_groups: [i32::MAX as u32, 65_535, 65_535],
            local_memory_bytes: 48 << 10,
            memory_per_thread: None,
            registers_per_unit: Some(65_536),
            registers_per_thread: None,
            narrowest_sub_group: None,
            sub_group_size: None,
            vector_bytes: 16,
            max_argument_bytes: 4096,
            has_f64: true,
            has_64_bit_atomics: true,
            locks_64_bit_local_atomics: false,
            has_device_fence: true,
            has_f32_subnormals: true,
            has_exact_f32_division: true,
        }
    }

    /// A small CPU with 256-bit vectors, for the same uses.
    pub fn example_cpu(language: Language) -> Self {
        Self {
            class: DeviceClass::Cpu,
            compute_units: 4,
            local_memory_bytes: 256 << 10,
            registers_per_unit: None,
            vector_bytes: 32,
            max_argument_bytes: 1024,
            ..Self::example_gpu(language)
        }
    }
}
