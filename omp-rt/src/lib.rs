//! The runtime behind `omp-offload`.

mod cache;
pub mod data;
pub mod device;
pub mod dump;
pub mod error;
pub mod execute;
pub mod log;
pub mod mapping;
mod plugins;
mod pool;
pub mod profile;
pub mod settings;

pub use device::{Absence, DeviceInfo, Devices, devices, omp_get_num_devices};
pub use error::Error;
