//! Says why the host runs a loop of regions.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use omp_compiler::Location;

use crate::base::log::{self, Info};
use crate::device::{Device, select};

/// A loop whose source shows that no device can run it.
pub struct KeptLoop {
    location: Location,
    reason: &'static str,
    /// That of the code which is the reason.
    line: Option<u32>,
    is_told: AtomicBool,
}

impl KeptLoop {
    pub const fn new(location: Location, reason: &'static str, line: Option<u32>) -> Self {
        Self {
            location,
            reason,
            line,
            is_told: AtomicBool::new(false),
        }
    }

    /// Comes first in each iteration.
    #[inline]
    pub fn tell(&self) {
        if !self.is_told.load(Relaxed) {
            self.tell_once();
        }
    }

    #[cold]
    fn tell_once(&self) {
        self.is_told.store(true, Relaxed);
        let place = self
            .line
            .map_or(String::new(), |line| format!("line {line} "));
        explain(self.location, None, &(place + self.reason));
    }
}

/// With no device given, the log is the default one's.
pub(super) fn explain(location: Location, device: Option<&Device>, reason: &str) {
    if log::info_enabled(Info::Kernel)
        && let Some(device) = device.or_else(|| select(None).ok()?.device())
    {
        log::info(Info::Kernel, device.number(), || {
            format!("the host runs the loop at {location}, because {reason}")
        });
    }
}
