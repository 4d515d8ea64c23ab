//! Foreign work on the handles that interop gives, in order with regions.

use std::ptr::{null, null_mut};

use level_zero_sys::{Api, ze_command_list_handle_t};
use omp_macros::{declare_variant, offload, target_update, taskwait};
use omp_rt::api::routines::public::*;

use crate::process::{is_child, spawn};

/// Sets every byte, as a vendor's library would: in the queue, without waiting.
#[declare_variant(fill_cuda, match(construct = dispatch, device = plugin(cuda)), adjust_args(need_device_ptr: a), append_args(interop(targetsync)))]
#[declare_variant(fill_opencl, match(construct = dispatch, device = plugin(opencl)), adjust_args(need_device_ptr: a), append_args(interop(targetsync)))]
#[declare_variant(fill_level_zero, match(construct = dispatch, device = plugin(level0)), adjust_args(need_device_ptr: a), append_args(interop(targetsync)))]
fn fill(a: &mut [u8], value: u8) {
    panic!("no variant set {} bytes to {value}", a.len());
}

fn fill_cuda(a: DevicePtr, value: u8, interop: &Interop) {
    let stream = omp_get_interop_ptr(interop, InteropProperty::Targetsync).unwrap();
    let address = a.as_ptr::<u8>().addr() as u64;
    // SAFETY: the bytes are mapped on the stream's device.
    let status =
        unsafe { cudarc::driver::sys::cuMemsetD8Async(address, value, a.bytes, stream.cast()) };
    status.result().unwrap();
}

fn fill_opencl(a: DevicePtr, value: u8, interop: &Interop) {
    let queue = omp_get_interop_ptr(interop, InteropProperty::Targetsync).unwrap();
    let (loader, pattern) = (
        cl3::load_library().as_ref().unwrap(),
        (&raw const value).cast(),
    );
    let status = loader.clEnqueueFillBuffer(
        queue,
        a.base,
        pattern,
        1,
        a.offset,
        a.bytes,
        0,
        null(),
        null_mut(),
    );
    assert_eq!(status, Some(0));
}

fn fill_level_zero(a: DevicePtr, value: u8, interop: &Interop) {
    let list = omp_get_interop_ptr(interop, InteropProperty::Targetsync).unwrap();
    let (list, pattern) = (ze_command_list_handle_t(list), (&raw const value).cast());
    let append = Api::load().unwrap().zeCommandListAppendMemoryFill;
    let no_event = Default::default();
    // SAFETY: the bytes are mapped on the list's device, and no other thread uses the device.
    let result = unsafe {
        append(
            list,
            a.as_ptr(),
            pattern,
            1,
            a.bytes,
            no_event,
            0,
            null_mut(),
        )
    };
    assert_eq!(result, 0);
}

#[offload]
fn double(a: &mut [u8]) {
    #[target(teams, distribute, parallel_for, nowait)]
    for i in 0..a.len() {
        a[i] *= 2;
    }
}

/// In a process of its own, since a Level Zero command list takes one thread at a time.
#[test]
fn foreign_work_runs_between_regions() {
    if !is_child(mix_foreign_work_with_regions) {
        spawn(&[], 0);
    }
}

#[offload]
fn mix_foreign_work_with_regions() {
    let mut a = vec![1; 1 << 22];
    #[target_data(map(to = a))]
    {
        double(&mut a);
        #[omp(dispatch, nowait)]
        fill(&mut a[16..], 5);
        double(&mut a);
        #[omp(dispatch)]
        fill(&mut a[..8], 7);
        taskwait!();
        target_update!(from = a);
    }
    assert_eq!(a[..16], [[7; 8], [4; 8]].concat());
    assert!(a[16..].iter().all(|&byte| byte == 10));
}
