//! Which devices there are, and which one a construct runs on.

use std::sync::OnceLock;

use omp_compiler::DeviceClass;

use super::{Absence, Device, exit};
use crate::base::choices::chosen_device;
use crate::base::error::{Error, Result};
use crate::base::fork::{self, State};
use crate::base::log;
use crate::base::settings::{Offload, PluginChoice, Settings, settings};
use crate::device::profile::recorder;
use crate::device::stack;
use crate::hal::{Adapter, Adapters, Description, PLUGINS, Plugin};

/// Where a construct runs.
#[derive(Clone, Copy, Debug)]
pub enum Placement {
    Device(&'static Device),
    Host,
}

impl Placement {
    pub fn device(self) -> Option<&'static Device> {
        match self {
            Self::Device(device) => Some(device),
            Self::Host => None,
        }
    }
}

/// The place for a construct with this `device` clause, or with none.
///
/// Fails on a bad setting, on a number out of range, and under `MANDATORY` with no device.
pub fn select(number: Option<usize>) -> Result<Placement> {
    match (number, chosen_device()) {
        (Some(number), _) => select_for("the device clause", number),
        (None, Some(number)) => select_for("omp_set_default_device", number),
        (None, None) => select_for("OMP_DEFAULT_DEVICE", settings()?.default_device),
    }
}

/// The place with the number that `source` gives.
pub fn select_for(source: &str, number: usize) -> Result<Placement> {
    let settings = settings()?;
    let device = registry(settings).select(settings, source, number)?;
    if device.is_some() && fork::has_lost(State::Drivers) {
        let problem = fork::lost_drivers();
        if settings.offload == Offload::Mandatory {
            return Err(problem.with_note("OMP_TARGET_OFFLOAD=MANDATORY forbids using the host"));
        }
        log::warn_once(&format!("{problem}. Regions run on the host"));
        return Ok(Placement::Host);
    }
    Ok(device.map_or(Placement::Host, Placement::Device))
}

/// The number of devices, not counting the host. It is also the host's device number.
///
/// # Panics
/// If one of the runtime's environment variables has a value that is not valid.
pub fn omp_get_num_devices() -> usize {
    registry_or_panic().devices.len()
}

pub(super) fn registry_or_panic() -> &'static Registry {
    registry(settings().unwrap_or_else(|error| panic!("{error}")))
}

static REGISTRY: OnceLock<Registry> = OnceLock::new();

fn registry(settings: &Settings) -> &'static Registry {
    let discover = || {
        recorder::start(settings);
        let registry = stack::with_room_if_possible(stack::FOR_A_DRIVER, || {
            Registry::discover(PLUGINS, settings)
        });
        exit::go_first();
        registry
    };
    REGISTRY.get().unwrap_or_else(|| {
        // The thread that was looking for devices is not in this process.
        if fork::has_lost(State::Drivers) {
            static NONE: OnceLock<Registry> = OnceLock::new();
            return NONE.get_or_init(|| Registry {
                devices: Vec::new(),
                absences: vec![Absence {
                    plugin: "every plugin",
                    reason: fork::lost_drivers().to_string(),
                }],
            });
        }
        fork::will_start(State::Runtime);
        if settings.offload != Offload::Disabled && !settings.checks() {
            fork::will_start(State::Drivers);
        }
        exit::in_driver(|| REGISTRY.get_or_init(discover))
    })
}

/// The devices, without looking for any.
pub(super) fn discovered() -> &'static [Device] {
    REGISTRY.get().map_or(&[], |registry| &registry.devices)
}

#[derive(Default)]
pub(super) struct Registry {
    pub devices: Vec<Device>,
    pub absences: Vec<Absence>,
}

impl Registry {
    pub fn discover(plugins: &[Plugin], settings: &Settings) -> Self {
        // The interpreter is no way to run a program, so it is neither tried nor missed unless named.
        let is_wanted =
            |plugin: &&Plugin| plugin.choice != PluginChoice::Check || settings.checks();
        let plugins = Vec::from_iter(plugins.iter().filter(is_wanted));
        let (mut found, mut reasons) = (Vec::new(), vec![Vec::new(); plugins.len()]);
        for (nth, plugin) in plugins.iter().enumerate() {
            match adapters(plugin, settings) {
                Ok(adapters) => found.extend(adapters.into_iter().map(|adapter| (nth, adapter))),
                Err(reason) => reasons[nth].push(reason.to_string()),
            }
        }
        let mut registry = Self::default();
        for (nth, adapter) in in_order(found) {
            match registry.objection(adapter.description(), settings) {
                Some(objection) => reasons[nth].push(objection),
                None => registry.push(plugins[nth], adapter, settings),
            }
        }
        for (plugin, reasons) in plugins.iter().zip(reasons) {
            if !registry
                .devices
                .iter()
                .any(|device| device.plugin == plugin.name)
            {
                let reason = reasons.join("; ");
                log::debug(|| format!("{} found no device: {reason}", plugin.name));
                registry.absences.push(Absence {
                    plugin: plugin.name,
                    reason,
                });
            }
        }
        registry
    }

    fn objection(&self, found: &Description, settings: &Settings) -> Option<String> {
        let name = &found.name;
        if !settings.device_type.admits(found.target.class) && !settings.checks() {
            let class = format!("{:?}", found.target.class).to_uppercase();
            return Some(format!(
                "{name} is a {class}: set LIBOMPTARGET_DEVICETYPE={class} to use it"
            ));
        }
        let twin = self
            .devices
            .iter()
            .find(|device| is_same_device(&device.description, found))?;
        Some(format!(
            "{name} is already device {}, through {}",
            twin.number, twin.plugin
        ))
    }

    fn push(&mut self, plugin: &Plugin, adapter: Box<dyn Adapter>, settings: &Settings) {
        let device = Device::new(self.devices.len(), plugin.name, adapter, settings);
        log::debug(|| format!("found {device}: {:?}", device.description));
        self.devices.push(device);
    }

    /// `None` is the host.
    pub fn select(
        &self,
        settings: &Settings,
        source: &str,
        wanted: usize,
    ) -> Result<Option<&Device>> {
        if let Some(device) = self.devices.get(wanted) {
            return Ok(Some(device));
        }
        if settings.offload == Offload::Disabled || settings.plugin == Some(PluginChoice::Host) {
            return Ok(None);
        }
        let host = self.devices.len();
        if host == 0 && settings.offload == Offload::Mandatory {
            let found = self.findings();
            return Err(Error::new(format!(
                "OMP_TARGET_OFFLOAD is MANDATORY, but there is no device{found}"
            )));
        }
        if wanted > host {
            let found = self.findings();
            return Err(Error::new(format!(
                "{source} asks for device {wanted}, but the highest number is {host}, the host{found}"
            )));
        }
        if host == 0 && settings.plugin.is_some() {
            let found = self.findings();
            log::warn_once(&format!(
                "LIBOMPTARGET_PLUGIN gives no device, so regions run on the host{found}"
            ));
        }
        Ok(None)
    }

    /// One indented line for each device, and for each plugin that has none.
    fn findings(&self) -> String {
        let devices = self.devices.iter().map(|device| format!("\n  {device}"));
        let absences = self.absences.iter().map(|absence| format!("\n  {absence}"));
        devices.chain(absences).collect()
    }
}

/// The plugin's devices, or why it has none.
fn adapters(plugin: &Plugin, settings: &Settings) -> Result<Adapters> {
    if settings.offload == Offload::Disabled {
        return Err(Error::new(
            "not tried, because OMP_TARGET_OFFLOAD is DISABLED",
        ));
    }
    if settings
        .plugin
        .is_some_and(|choice| choice != plugin.choice)
    {
        return Err(Error::new(
            "not tried, because LIBOMPTARGET_PLUGIN names another",
        ));
    }
    (plugin.discover)(settings)
}

/// A device, after the position of the plugin that found it.
type Found = (usize, Box<dyn Adapter>);

/// Discrete GPUs, then integrated ones, then CPUs, and otherwise as they were found. A device that
/// was found twice is what its first plugin says, so that plugin still comes first and gets it.
fn in_order(found: Vec<Found>) -> impl Iterator<Item = Found> {
    let all = Vec::from_iter(found.iter().map(|(_, adapter)| adapter.description()));
    let ranks = Vec::from_iter(all.iter().enumerate().map(|(at, own)| {
        let twin = all[..at].iter().find(|other| is_same_device(other, own));
        let first = twin.unwrap_or(own);
        (first.target.class == DeviceClass::Cpu, first.is_integrated)
    }));
    let mut ranked = Vec::from_iter(ranks.into_iter().zip(found));
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, found)| found)
}

/// Without UUIDs, two cards of one model under one driver are still two devices.
fn is_same_device(a: &Description, b: &Description) -> bool {
    match (a.uuid, b.uuid) {
        (Some(a), Some(b)) => a == b,
        _ => a.name == b.name && a.driver != b.driver,
    }
}
