//! The devices with their limits, and the plugins that gave none.

use omp_offload::{DeviceInfo, devices};
use omp_rt::device::{Placement, select};

pub fn report() -> String {
    let devices = devices();
    let mut paragraphs = Vec::from_iter(devices.iter().map(describe));
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    paragraphs.push(format!(
        "device {}: the host, with {threads} threads",
        devices.len()
    ));
    if !devices.absences().is_empty() {
        let lines = devices.absences().iter().map(|own| format!("\n  {own}"));
        paragraphs.push(format!(
            "plugins with no device:{}",
            lines.collect::<String>()
        ));
    }
    paragraphs.push(match select(None) {
        Ok(Placement::Device(device)) => format!("Regions run on {device}."),
        Ok(Placement::Host) => "Regions run on the host.".into(),
        Err(error) => format!("Regions fail: {error}"),
    });
    paragraphs.join("\n\n")
}

fn describe(device: &DeviceInfo) -> String {
    let mebibytes = |bytes: u64| format!("{} MiB", bytes >> 20);
    let rows = [
        ("plugin", device.plugin.into()),
        ("driver", device.driver.clone()),
        ("kind", if device.is_gpu { "GPU" } else { "CPU" }.into()),
        ("compute units", device.compute_units.to_string()),
        ("memory", mebibytes(device.memory_bytes)),
        ("largest buffer", mebibytes(device.max_allocation_bytes)),
        ("threads in a team", device.max_team_size.to_string()),
        (
            "local memory of a team",
            format!("{} KiB", device.local_memory_bytes >> 10),
        ),
        ("f64", if device.has_f64 { "yes" } else { "no" }.into()),
    ];
    let rows = rows.map(|(name, value)| format!("\n  {name:<24}{value}"));
    format!("device {}: {}{}", device.number, device.name, rows.concat())
}
