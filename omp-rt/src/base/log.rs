//! What the runtime writes on stderr. Messages are closures, so a log that is off formats nothing.

use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use crate::base::settings::settings;

/// The bits of `LIBOMPTARGET_INFO`, with LLVM's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Info {
    /// The data arguments of a region or directive, on entry.
    Arguments = 0x01,
    /// A mapping that was found in the table.
    MappingExists = 0x02,
    /// The whole mapping table.
    MappingTable = 0x04,
    /// A mapping that was created or removed.
    MappingChanged = 0x08,
    /// A launch, and a region's schedule.
    Kernel = 0x10,
    /// A copy to or from a device.
    Transfer = 0x20,
}

pub fn info_enabled(kind: Info) -> bool {
    settings().is_ok_and(|settings| settings.info & kind as u32 != 0)
}

/// Writes a line about device number `device`, if `LIBOMPTARGET_INFO` asks for its kind.
pub fn info(kind: Info, device: usize, message: impl FnOnce() -> String) {
    if info_enabled(kind) {
        print(&format!("omptarget device {device} info: {}\n", message()));
    }
}

/// Writes a line if `LIBOMPTARGET_DEBUG` is on.
pub fn debug(message: impl FnOnce() -> String) {
    if settings().is_ok_and(|settings| settings.debug) {
        print(&format!("omptarget --> {}\n", message()));
    }
}

/// Runs one of the passes that build `region`, and gives its time to the debug log.
pub fn timed<T>(region: &str, pass: &str, run: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = run();
    let seconds = start.elapsed().as_secs_f64();
    debug(|| format!("{region}: {pass} took {seconds:.6} s"));
    result
}

/// Writes a warning, unless this process has already written the same one.
pub fn warn_once(message: &str) {
    warn_once_about(message, message);
}

/// Writes a warning, unless this process has already written one on the same topic.
pub fn warn_once_about(topic: &str, message: &str) {
    static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    if !seen.contains(topic) {
        seen.insert(topic.to_owned());
        print(&format!("omptarget warning: {message}\n"));
    }
}

/// One write, so that threads' lines don't mix. Unlike `eprint!`, it survives a closed stderr.
pub(crate) fn print(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}
