//! The device layer on a real driver: whichever the environment selects. It fails without one.

// The macros name the runtime as users do.
extern crate omp_rt as omp_offload;

mod emitted;
mod interop;
mod kernels;
mod launch;
mod memory;
mod nvrtc;
mod process;
mod replay;
mod schedules;

use omp_rt::device::{Buffer, Device, Placement, select};
use schedules::suite;

fn device() -> &'static Device {
    match select(None).unwrap() {
        Placement::Device(device) => device,
        Placement::Host => panic!(
            "these tests need a device: try scripts/with-device\n{}",
            omp_rt::devices()
        ),
    }
}

fn upload(words: &[u32]) -> Buffer {
    let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_ne_bytes()).collect();
    let buffer = device().allocate(bytes.len()).unwrap();
    device().write(&buffer, 0, &bytes).unwrap();
    buffer
}

fn download_bytes(buffer: &Buffer) -> Vec<u8> {
    let mut bytes = vec![0xAA; buffer.bytes()];
    device().read(buffer, 0, &mut bytes).unwrap();
    bytes
}

fn download(buffer: &Buffer) -> Vec<u32> {
    download_bytes(buffer)
        .as_chunks()
        .0
        .iter()
        .map(|&word| u32::from_ne_bytes(word))
        .collect()
}

#[track_caller]
fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
