//! The profiler's table.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use super::{Activity, Row};
use crate::base::settings::TimeUnit;

const RULE_WIDTH: usize = 80;

/// Shown even when nothing was recorded, so that a table shows that nothing was copied.
const ALWAYS_SHOWN: [Activity; 5] = [
    Activity::Compiling,
    Activity::DataAlloc,
    Activity::DataRead,
    Activity::DataWrite,
    Activity::OffloadEntriesInit,
];

/// The table for one device and one host thread.
pub struct Table<'a> {
    pub plugin: &'a str,
    pub device: usize,
    pub device_name: &'a str,
    pub thread: usize,
    pub unit: TimeUnit,
    /// By activity and number.
    pub rows: &'a BTreeMap<(Activity, usize), Row>,
}

impl fmt::Display for Table<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            plugin,
            device,
            device_name,
            thread,
            ..
        } = self;
        let (thick, thin) = ("=".repeat(RULE_WIDTH), "-".repeat(RULE_WIDTH));
        writeln!(f, "{thick}")?;
        writeln!(
            f,
            "LIBOMPTARGET_PLUGIN_PROFILE({plugin}) for OMP DEVICE({device}) {device_name}, Thread {thread}"
        )?;
        writeln!(f, "{thin}")?;
        let mut named = self
            .rows
            .iter()
            .filter(|(_, row)| matches!(row.activity, Activity::Kernel | Activity::Coherence))
            .peekable();
        if named.peek().is_some() {
            named.try_for_each(|(&key, row)| writeln!(f, "-- {:<26}: {}", label(key), row.name))?;
            writeln!(f, "{thin}")?;
        }
        self.write_rows(f)?;
        writeln!(f, "{thick}")
    }
}

impl Table<'_> {
    fn write_rows(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, per_second) = match self.unit {
            TimeUnit::Milliseconds => ("msec", 1e3),
            TimeUnit::Microseconds => ("usec", 1e6),
        };
        let time = |time: Duration| format!("{:.3}", time.as_secs_f64() * per_second);
        let (host, device) = (
            format!("Host Time ({unit})"),
            format!("Device Time ({unit})"),
        );
        line(f, "Name", [&host, &device, "Count", "Bytes", "GB/s"])?;

        let mut shown = BTreeMap::from(ALWAYS_SHOWN.map(|activity| ((activity, 0), None)));
        shown.extend(self.rows.iter().map(|(&key, row)| (key, Some(row))));
        for (key, row) in shown {
            let (host, device, count, bytes) = row
                .map(|row| (row.host_time, row.device_time, row.count, row.bytes))
                .unwrap_or_default();
            let size = if bytes > 0 {
                bytes.to_string()
            } else {
                String::new()
            };
            let rate = match key.0 {
                Activity::DataRead | Activity::DataWrite | Activity::DataZero
                    if !device.is_zero() =>
                {
                    format!("{:.2}", bytes as f64 / device.as_secs_f64() / 1e9)
                }
                _ => String::new(),
            };
            line(
                f,
                &label(key),
                [&time(host), &time(device), &count.to_string(), &size, &rate],
            )?;
        }

        // Those copies are in the rows of their directions too.
        let rows = (self.rows.values()).filter(|row| row.activity != Activity::Coherence);
        let total = |of: fn(&Row) -> Duration| time(rows.clone().map(of).sum());
        line(
            f,
            "Total",
            [
                &total(|row| row.host_time),
                &total(|row| row.device_time),
                "",
                "",
                "",
            ],
        )
    }
}

fn label((activity, number): (Activity, usize)) -> String {
    match activity {
        Activity::Kernel | Activity::Coherence => format!("{} {number}", activity.label()),
        other => other.label().to_owned(),
    }
}

fn line(
    f: &mut fmt::Formatter<'_>,
    name: &str,
    [host, device, count, bytes, rate]: [&str; 5],
) -> fmt::Result {
    let line = format!("-- {name:<26}: {host:>20} {device:>20} {count:>9} {bytes:>14} {rate:>9}");
    writeln!(f, "{}", line.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(unit: TimeUnit) -> String {
        let row = |activity, count, bytes, host, device| {
            let (host_time, device_time) =
                (Duration::from_micros(host), Duration::from_micros(device));
            let name = "__omp_offloading_demo_matmul_l25".to_owned();
            (
                (activity, 0),
                Row {
                    device: 0,
                    thread: 0,
                    activity,
                    name,
                    count,
                    bytes,
                    host_time,
                    device_time,
                },
            )
        };
        let rows = &BTreeMap::from([
            row(Activity::Kernel, 2, 0, 79_800, 78_379),
            row(Activity::DataWrite, 3, 12_000_000, 8_398, 8_000),
            row(Activity::Compiling, 1, 0, 212_679, 212_679),
        ]);
        Table {
            plugin: "OPENCL",
            device: 0,
            device_name: "A GPU",
            thread: 0,
            unit,
            rows,
        }
        .to_string()
    }

    #[test]
    fn the_layout_is_fixed() {
        let expected = "\
================================================================================
LIBOMPTARGET_PLUGIN_PROFILE(OPENCL) for OMP DEVICE(0) A GPU, Thread 0
--------------------------------------------------------------------------------
-- Kernel 0                  : __omp_offloading_demo_matmul_l25
--------------------------------------------------------------------------------
-- Name                      :     Host Time (msec)   Device Time (msec)     Count          Bytes      GB/s
-- Compiling                 :              212.679              212.679         1
-- DataAlloc                 :                0.000                0.000         0
-- DataRead (Device to Host) :                0.000                0.000         0
-- DataWrite (Host to Device):                8.398                8.000         3       12000000      1.50
-- Kernel 0                  :               79.800               78.379         2
-- OffloadEntriesInit        :                0.000                0.000         0
-- Total                     :              300.877              299.058
================================================================================
";
        assert_eq!(table(TimeUnit::Milliseconds), expected);
    }

    #[test]
    fn microseconds_change_the_heading_and_the_figures() {
        let table = table(TimeUnit::Microseconds);
        assert!(
            table.contains("Host Time (usec)") && table.contains(" 79800.000 "),
            "{table}"
        );
    }
}
