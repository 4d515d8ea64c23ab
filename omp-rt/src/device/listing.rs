//! `devices()`: what the runtime found, for users.

#![warn(missing_docs)]

use std::fmt;

use omp_compiler::DeviceClass;

use super::Device;
use super::registry::registry_or_panic;

/// Lists the devices in the order of their numbers, and says why any plugin found none.
///
/// The result derefs to a slice of [`DeviceInfo`], and prints as a report.
///
/// # Panics
/// If one of the runtime's environment variables has a value that is not valid.
pub fn devices() -> Devices {
    let registry = registry_or_panic();
    Devices {
        found: registry.devices.iter().map(DeviceInfo::new).collect(),
        absences: registry.absences.clone(),
    }
}

/// What [`devices`] found.
#[derive(Clone, Debug)]
pub struct Devices {
    found: Vec<DeviceInfo>,
    absences: Vec<Absence>,
}

/// One device and its limits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The number for the `device` clause and `OMP_DEFAULT_DEVICE`.
    pub number: usize,
    /// The name that the driver gives it.
    pub name: String,
    /// The plugin that drives it, as `LIBOMPTARGET_PLUGIN` spells it.
    pub plugin: &'static str,
    /// The driver's name and version.
    pub driver: String,
    /// False for a CPU that a driver offers as a device.
    pub is_gpu: bool,
    /// Multiprocessors on a GPU, hardware threads on a CPU.
    pub compute_units: usize,
    /// The most threads in one team.
    pub max_team_size: usize,
    /// The most local memory that one team can use.
    pub local_memory_bytes: usize,
    /// The size of its global memory.
    pub memory_bytes: u64,
    /// The size of the largest buffer that can be mapped.
    pub max_allocation_bytes: u64,
    /// Without `f64`, a region that uses it runs on the host.
    pub has_f64: bool,
}

/// A plugin that gave no device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Absence {
    /// As `LIBOMPTARGET_PLUGIN` spells it.
    pub plugin: &'static str,
    /// Why, and what to install or set.
    pub reason: String,
}

impl Devices {
    /// The plugins that gave no device.
    pub fn absences(&self) -> &[Absence] {
        &self.absences
    }
}

impl DeviceInfo {
    fn new(device: &Device) -> Self {
        let (description, target) = (&device.description, device.target());
        Self {
            number: device.number,
            name: description.name.clone(),
            plugin: device.plugin,
            driver: description.driver.clone(),
            is_gpu: target.class == DeviceClass::Gpu,
            compute_units: target.compute_units as usize,
            max_team_size: target.max_group_size as usize,
            local_memory_bytes: target.local_memory_bytes as usize,
            memory_bytes: description.memory_bytes,
            max_allocation_bytes: description.max_allocation_bytes,
            has_f64: target.has_f64,
        }
    }
}

impl std::ops::Deref for Devices {
    type Target = [DeviceInfo];

    fn deref(&self) -> &[DeviceInfo] {
        &self.found
    }
}

impl IntoIterator for Devices {
    type Item = DeviceInfo;
    type IntoIter = std::vec::IntoIter<DeviceInfo>;

    fn into_iter(self) -> Self::IntoIter {
        self.found.into_iter()
    }
}

impl<'a> IntoIterator for &'a Devices {
    type Item = &'a DeviceInfo;
    type IntoIter = std::slice::Iter<'a, DeviceInfo>;

    fn into_iter(self) -> Self::IntoIter {
        self.found.iter()
    }
}

impl fmt::Display for Devices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for device in self {
            writeln!(f, "device {}: {device}", device.number)?;
        }
        write!(f, "device {}: the host", self.len())?;
        self.absences
            .iter()
            .try_for_each(|absence| write!(f, "\n{absence}"))
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            name,
            plugin,
            compute_units,
            ..
        } = self;
        let class = if self.is_gpu { "GPU" } else { "CPU" };
        let memory = self.memory_bytes >> 20;
        write!(
            f,
            "{name} ({plugin}, {class}, {compute_units} compute units, {memory} MiB)"
        )
    }
}

impl fmt::Display for Absence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.plugin, self.reason)
    }
}
