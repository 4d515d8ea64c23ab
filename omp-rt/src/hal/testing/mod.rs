//! What only this project's tests use. No user's build has it.

pub mod faults;

use omp_compiler::{Capabilities, DeviceClass, Language, Vendor};

pub use super::cuda::nvrtc::{Nvrtc, options as nvrtc_options};
use super::{Adapter, Description};
use crate::base::settings::{Settings, TestTarget};

/// The device as `OMPX_TEST_TARGET` asks for it.
pub(crate) fn alter(
    mut adapter: Box<dyn Adapter>,
    mut description: Description,
    settings: &Settings,
) -> (Box<dyn Adapter>, Description) {
    if settings.test_target.contains(&TestTarget::Gpu) {
        // The real driver still builds the kernels, and this fault of it shows under any schedule.
        let misfolds = description.target.quirks.misfolds_sign_shifts;
        description.target = description.target.with(disguise_as_gpu);
        description.target.quirks.misfolds_sign_shifts = misfolds;
    }
    if settings.test_target.contains(&TestTarget::Faults) {
        adapter = Box::new(faults::Faulty(adapter));
    }
    (adapter, description)
}

/// For the OpenCL plugin, the only one with a choice.
pub(crate) fn choose_language(mut description: Description, settings: &Settings) -> Description {
    if settings.test_target.contains(&TestTarget::OpenClC) {
        description.target = (description.target).with(|it| it.language = Language::OpenClC);
    }
    description
}

/// Keeps to limits that the CPU really meets, so that what is scheduled for the GPU can run.
fn disguise_as_gpu(target: &mut Capabilities) {
    if target.class == DeviceClass::Cpu {
        target.class = DeviceClass::Gpu;
        target.vendor = Vendor::Other;
        target.max_group_size = target.max_group_size.min(1024);
        target.local_memory_bytes = target.local_memory_bytes.min(48 << 10);
        target.vector_bytes = 16;
    }
}
