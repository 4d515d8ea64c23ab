//! The trace for Chrome and Perfetto. It is written as the program runs, so it takes no memory.

use std::collections::BTreeSet;
use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write as _};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nanoserde::SerJson;

use super::Activity;
use super::recorder::Sample;
use crate::base::log;
use crate::device::{ASYNC_QUEUES, Device};

/// A device's own tracks. Those of its async queues follow, and then those of the host threads that
/// use it.
const DEVICE_TRACKS: [&str; 4] = ["Kernels", "Host to Device", "Device to Host", "Fills"];

pub struct Trace {
    path: PathBuf,
    file: BufWriter<File>,
    epoch: Instant,
    /// The devices and tracks that have been given their names.
    named: BTreeSet<(usize, usize)>,
    separator: &'static str,
}

impl Trace {
    pub fn create(path: &Path) -> Option<Self> {
        let mut file = BufWriter::new(warn_on_failure(path, File::create(path))?);
        warn_on_failure(path, write!(file, r#"{{"traceEvents":["#))?;
        Some(Self {
            path: path.to_owned(),
            file,
            epoch: Instant::now(),
            named: BTreeSet::new(),
            separator: "",
        })
    }

    pub fn add(
        &mut self,
        device: &Device,
        thread: usize,
        name: &str,
        sample: &Sample<'_>,
        host_time: Duration,
    ) {
        let track = match sample.activity {
            Activity::Kernel => sample
                .async_queue
                .map_or(0, |(async_queue, _)| DEVICE_TRACKS.len() + async_queue),
            Activity::DataWrite => 1,
            Activity::DataRead => 2,
            Activity::DataZero => 3,
            Activity::Coherence
            | Activity::Compiling
            | Activity::DataAlloc
            | Activity::OffloadEntriesInit => DEVICE_TRACKS.len() + ASYNC_QUEUES + thread,
        };
        let place = format!(r#""pid":{},"tid":{track}"#, device.number());
        if self.named.insert((device.number(), track)) {
            let track_name = match (DEVICE_TRACKS.get(track), sample.async_queue) {
                (Some(&name), _) => name.into(),
                (None, Some((async_queue, _))) => format!("Kernels (nowait {async_queue})"),
                (None, None) => format!("Host thread {thread}"),
            };
            for (kind, name) in [
                ("process_name", device.to_string()),
                ("thread_name", track_name),
            ] {
                self.event(format_args!(
                    r#""ph":"M",{place},"name":"{kind}","args":{{"name":{}}}"#,
                    name.serialize_json()
                ));
            }
        }
        let duration = sample.device_time.unwrap_or(host_time);
        let (delay, duration) = match sample.async_queue {
            Some((_, delay)) => (delay, duration),
            // The two clocks share no origin, so the device's span is drawn to end where the host's does.
            None => (host_time.saturating_sub(duration), duration.min(host_time)),
        };
        let start = (sample.started + delay).duration_since(self.epoch);
        let [start, duration] = [start, duration].map(|time| time.as_secs_f64() * 1e6);
        let (name, region, bytes) = (
            name.serialize_json(),
            sample.region.serialize_json(),
            sample.bytes,
        );
        self.event(format_args!(
            r#""ph":"X",{place},"name":{name},"ts":{start:.3},"dur":{duration:.3},"args":{{"region":{region},"bytes":{bytes},"thread":{thread}}}"#
        ));
    }

    pub fn close(mut self) {
        warn_on_failure(
            &self.path,
            writeln!(self.file, "\n]}}").and_then(|()| self.file.flush()),
        );
    }

    fn event(&mut self, fields: fmt::Arguments<'_>) {
        let separator = std::mem::replace(&mut self.separator, ",");
        warn_on_failure(&self.path, write!(self.file, "{separator}\n{{{fields}}}"));
    }
}

fn warn_on_failure<T>(path: &Path, outcome: io::Result<T>) -> Option<T> {
    let warn = |error| {
        log::warn_once(&format!(
            "cannot write to LIBOMPTARGET_PROFILE={path:?}: {error}"
        ))
    };
    outcome.map_err(warn).ok()
}
