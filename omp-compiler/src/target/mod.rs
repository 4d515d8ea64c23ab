//! What the compiler knows about a device: what it can do, what is fast on it, and what its driver
//! gets wrong. No other layer asks who made it.
//!
//! May import: `ir`.

mod capabilities;
mod quirks;
mod support;
mod tuning;

use std::ops::Deref;

pub use capabilities::{Capabilities, DeviceClass, Language, Shuffles, Vendor};
pub use quirks::Quirks;
pub(crate) use support::refuse_if;
pub use support::{check_support, max_group_size};
pub use tuning::Tuning;

/// All that schedules and emitters may depend on. It dereferences to its capabilities, from which
/// the rest follows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    capabilities: Capabilities,
    pub tuning: Tuning,
    pub quirks: Quirks,
}

impl Deref for Target {
    type Target = Capabilities;

    fn deref(&self) -> &Capabilities {
        &self.capabilities
    }
}

impl Target {
    pub fn new(capabilities: Capabilities) -> Self {
        Self {
            tuning: Tuning::of(&capabilities),
            quirks: Quirks::of(&capabilities),
            capabilities,
        }
    }

    /// A device with other capabilities, and the tuning and the quirks that go with them.
    #[must_use]
    pub fn with(&self, change: impl FnOnce(&mut Capabilities)) -> Self {
        let mut capabilities = self.capabilities.clone();
        change(&mut capabilities);
        Self::new(capabilities)
    }

    /// Roughly how long so many threads take over so many statements of the IR.
    pub fn microseconds(&self, statements: f64, threads: f64) -> f64 {
        let at_once = f64::from(self.compute_units * self.tuning.threads_at_once);
        statements / threads.min(at_once).max(1.0) / f64::from(self.tuning.statements_a_microsecond)
    }

    /// A data-centre GPU, for tests and for reading kernels without a device.
    pub fn example_gpu(language: Language) -> Self {
        Self::new(Capabilities {
            class: DeviceClass::Gpu,
            vendor: Vendor::Other,
            language,
            compute_units: 132,
            max_group_size: 1024,
            max_groups: [i32::MAX as u32, 65_535, 65_535],
            local_memory_bytes: 48 << 10,
            memory_per_thread: None,
            registers_per_unit: Some(65_536),
            narrowest_sub_group: None,
            sub_group_size: None,
            vector_bytes: 16,
            max_argument_bytes: 4096,
            has_f64: true,
            has_64_bit_atomics: true,
            locks_64_bit_local_atomics: false,
            has_device_fence: true,
            has_grid_barriers: false,
            has_f32_subnormals: true,
            has_exact_f32_division: true,
        })
    }

    /// A small CPU with 256-bit vectors, for the same uses.
    pub fn example_cpu(language: Language) -> Self {
        Self::new(Capabilities {
            class: DeviceClass::Cpu,
            compute_units: 4,
            local_memory_bytes: 256 << 10,
            registers_per_unit: None,
            vector_bytes: 32,
            max_argument_bytes: 1024,
            ..Self::example_gpu(language).capabilities
        })
    }
}
