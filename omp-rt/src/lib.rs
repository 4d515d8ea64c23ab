//! The runtime behind `omp-offload`.

pub mod device;
pub mod dump;
pub mod error;
pub mod log;
pub mod plugins;
mod pool;
pub mod settings;

pub use device::{Absence, DeviceInfo, Devices, devices, omp_get_num_devices};
pub use error::Error;
