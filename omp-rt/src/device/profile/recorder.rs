//! Collects the profiler's samples.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::table::Table;
use super::trace::Trace;
use super::{Activity, Row};
use crate::base::log;
use crate::base::settings::{Settings, TimeUnit};
use crate::device::Device;

static ENABLED: AtomicBool = AtomicBool::new(false);
static RECORDER: Mutex<Recorder> = Mutex::new(Recorder::new());

/// One finished operation.
pub struct Sample<'a> {
    pub activity: Activity,
    /// The region, for a build or a launch. For `Coherence`, what was copied and why.
    pub region: &'a str,
    pub bytes: usize,
    pub started: Instant,
    /// `None` for work that the host does.
    pub device_time: Option<Duration>,
    /// For a `nowait` launch: its async queue, and how long after `started` it began to run.
    pub async_queue: Option<(usize, Duration)>,
}

impl<'a> Sample<'a> {
    pub fn start(activity: Activity, region: &'a str, bytes: usize) -> Self {
        Self {
            activity,
            region,
            bytes,
            started: Instant::now(),
            device_time: None,
            async_queue: None,
        }
    }

    /// Records the sample as ending now, if the profiler is on.
    pub fn finish(self, device: &Device) {
        if is_enabled() {
            let host_time = self.started.elapsed();
            lock().record(device, thread_number(), &self, host_time);
        }
    }
}

/// A `nowait` launch whose end nobody has seen yet.
pub struct Launched {
    region: String,
    async_queue: usize,
    thread: usize,
    started: Instant,
    host_time: Duration,
}

impl Launched {
    pub fn new(region: &str, async_queue: usize, started: Instant) -> Self {
        Self {
            region: region.to_owned(),
            async_queue,
            thread: thread_number(),
            started,
            host_time: started.elapsed(),
        }
    }

    /// `span` counts from the launch.
    pub fn finish(&self, device: &Device, span: Range<Duration>) {
        let sample = Sample {
            started: self.started,
            device_time: Some(span.end.saturating_sub(span.start)),
            async_queue: Some((self.async_queue, span.start)),
            ..Sample::start(Activity::Kernel, &self.region, 0)
        };
        lock().record(device, self.thread, &sample, self.host_time);
    }
}

pub fn is_enabled() -> bool {
    ENABLED.load(Ordering::Relaxed)
}

pub(super) fn enable() {
    ENABLED.store(true, Ordering::Relaxed);
}

/// Turns on what the environment asks for.
pub fn start(settings: &Settings) {
    let mut recorder = lock();
    recorder.table_unit = settings.profile_table;
    recorder.trace = settings.trace_file.as_deref().and_then(Trace::create);
    if recorder.table_unit.is_some() || recorder.trace.is_some() {
        enable();
    }
}

/// Prints the tables and ends the trace.
pub fn finish() {
    let mut recorder = lock();
    if let Some(trace) = recorder.trace.take() {
        trace.close();
    }
    if let Some(unit) = recorder.table_unit.take() {
        log::print(&recorder.tables(unit));
    }
}

pub(super) fn lock() -> MutexGuard<'static, Recorder> {
    RECORDER.lock().unwrap_or_else(PoisonError::into_inner)
}

fn thread_number() -> usize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static NUMBER: Cell<Option<usize>> = const { Cell::new(None) });
    let number = NUMBER
        .get()
        .unwrap_or_else(|| THREADS.fetch_add(1, Ordering::Relaxed));
    NUMBER.set(Some(number));
    number
}

pub(super) struct Recorder {
    devices: BTreeMap<usize, DeviceRecord>,
    table_unit: Option<TimeUnit>,
    trace: Option<Trace>,
}

struct DeviceRecord {
    plugin: &'static str,
    name: String,
    /// The named rows of each activity are numbered as they come, alike in every thread's table.
    numbers: BTreeMap<Activity, BTreeMap<String, usize>>,
    /// By thread, then by activity and number.
    threads: BTreeMap<usize, BTreeMap<(Activity, usize), Row>>,
}

impl DeviceRecord {
    fn number(&mut self, sample: &Sample<'_>) -> usize {
        let numbers = self.numbers.entry(sample.activity).or_default();
        numbers.get(sample.region).copied().unwrap_or_else(|| {
            let number = numbers.len();
            numbers.insert(sample.region.to_owned(), number);
            number
        })
    }
}

impl Recorder {
    const fn new() -> Self {
        Self {
            devices: BTreeMap::new(),
            table_unit: None,
            trace: None,
        }
    }

    pub fn reset(&mut self) {
        self.devices.clear();
    }

    pub fn rows(&self) -> Vec<Row> {
        let threads = self
            .devices
            .values()
            .flat_map(|device| device.threads.values());
        threads.flat_map(BTreeMap::values).cloned().collect()
    }

    fn record(&mut self, device: &Device, thread: usize, sample: &Sample<'_>, host_time: Duration) {
        let record = self
            .devices
            .entry(device.number())
            .or_insert_with(|| DeviceRecord {
                plugin: device.plugin(),
                name: device.name().to_owned(),
                numbers: BTreeMap::new(),
                threads: BTreeMap::new(),
            });
        let (name, number) = match sample.activity {
            Activity::Kernel | Activity::Coherence => (sample.region, record.number(sample)),
            other => (other.label(), 0),
        };
        let rows = record.threads.entry(thread).or_default();
        let row = rows
            .entry((sample.activity, number))
            .or_insert_with(|| Row {
                device: device.number(),
                thread,
                activity: sample.activity,
                name: name.to_owned(),
                count: 0,
                bytes: 0,
                host_time: Duration::ZERO,
                device_time: Duration::ZERO,
            });
        row.count += 1;
        row.bytes += sample.bytes as u64;
        row.host_time += host_time;
        row.device_time += sample.device_time.unwrap_or(host_time);
        if let Some(trace) = &mut self.trace {
            trace.add(device, thread, name, sample, host_time);
        }
    }

    fn tables(&self, unit: TimeUnit) -> String {
        if self.devices.is_empty() {
            return "LIBOMPTARGET_PLUGIN_PROFILE: nothing ran on a device. LIBOMPTARGET_DEBUG=1 shows what each plugin found.\n".into();
        }
        let mut text = String::new();
        for (&device, record) in &self.devices {
            for (&thread, rows) in &record.threads {
                let (plugin, device_name) = (record.plugin, &record.name);
                text += &Table {
                    plugin,
                    device,
                    device_name,
                    thread,
                    unit,
                    rows,
                }
                .to_string();
            }
        }
        text
    }
}
