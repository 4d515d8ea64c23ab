//! Finds CUDA devices and reads their limits.

use std::ffi::CStr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice, CUdevice_attribute::*};
use omp_compiler::{Capabilities, DeviceClass, Language, Target, Vendor};

use super::nvrtc::Nvrtc;
use super::{CudaAdapter, entry};
use crate::base::error::{Error, Result};
use crate::base::settings::Settings;
use crate::hal::{Adapter, Adapters, Description, memory_per_thread, usable};

const NO_DEVICE: &str = "NVIDIA's driver reports no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES";

pub fn devices(_: &Settings) -> Result<Adapters> {
    entry::library()?;
    let (mut version, mut count) = (0, 0);
    // SAFETY: the driver is present, and both numbers are writable.
    unsafe {
        call!(cuInit(0)).map_err(|error| error.context(NO_DEVICE))?;
        call!(cuDriverGetVersion(&raw mut version))?;
        call!(cuDeviceGetCount(&raw mut count))?;
    }
    let (major, minor) = (version / 1000, version % 1000 / 10);
    let driver = format!("CUDA {major}.{minor}");
    if major < 12 {
        return Err(Error::new(format!(
            "NVIDIA's driver is for {driver}: update it to one for CUDA 12 or later"
        )));
    }
    usable(
        (0..count).map(|ordinal| adapter(ordinal, &driver, major)),
        NO_DEVICE,
    )
}

pub fn adapter(ordinal: i32, driver: &str, driver_major: i32) -> Result<Box<dyn Adapter>> {
    let (mut device, mut memory_bytes) = (0, 0);
    let mut name = [0u8; 256];
    let mut uuid = sys::CUuuid { bytes: [0; 16] };
    // SAFETY: every output is writable, and the name's length leaves its last zero in place.
    unsafe {
        call!(cuDeviceGet(&raw mut device, ordinal))?;
        call!(cuDeviceGetName(
            name.as_mut_ptr().cast(),
            name.len() as i32 - 1,
            device
        ))?;
        call!(cuDeviceGetUuid_v2(&raw mut uuid, device))?;
        call!(cuDeviceTotalMem_v2(&raw mut memory_bytes, device))?;
    }
    let name = CStr::from_bytes_until_nul(&name)
        .unwrap_or_default()
        .to_string_lossy();
    let capability = (
        attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
        attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
    );
    let nvrtc = Nvrtc::for_card(driver_major, capability).map_err(|error| error.context(&name))?;
    let memory_bytes = memory_bytes as u64;
    let is_integrated = attribute(device, CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
    let description = Description {
        barrier_cure: None,
        name: name.into_owned(),
        driver: format!("{driver}, {nvrtc}"),
        uuid: Some(uuid.bytes.map(|byte| byte.to_ne_bytes()[0])),
        is_integrated,
        memory_bytes,
        max_allocation_bytes: memory_bytes,
        target: target(device, capability, memory_bytes, is_integrated)?,
    };
    Ok(Box::new(CudaAdapter {
        device,
        capability,
        nvrtc: Arc::new(nvrtc),
        description,
    }))
}

fn target(
    device: CUdevice,
    capability: (u32, u32),
    memory_bytes: u64,
    is_integrated: bool,
) -> Result<Target> {
    let get = |which| attribute(device, which);
    let compute_units = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
    let resident_threads = compute_units * get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
    Ok(Target::new(Capabilities {
        class: DeviceClass::Gpu,
        vendor: Vendor::Nvidia { capability },
        language: Language::CudaC,
        compute_units,
        max_group_size: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        max_groups: [
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ],
        local_memory_bytes: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
            .max(get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?),
        memory_per_thread: Some(memory_per_thread(
            memory_bytes,
            is_integrated,
            resident_threads.into(),
        )),
        registers_per_unit: Some(get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?),
        narrowest_sub_group: None,
        sub_group_size: Some(get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?),
        has_grid_barriers: get(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)?
            != 0,
        // The driver has no query for the rest, which hold on every GPU that CUDA 12 supports.
        vector_bytes: 16,
        max_argument_bytes: 4096,
        has_f64: true,
        has_64_bit_atomics: true,
        locks_64_bit_local_atomics: false,
        has_device_fence: true,
        has_f32_subnormals: true,
        has_exact_f32_division: true,
    }))
}

pub fn attribute(device: CUdevice, which: sys::CUdevice_attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: the driver listed the device, and `value` is writable.
    unsafe { call!(cuDeviceGetAttribute(&raw mut value, which, device)) }?;
    Ok(value.cast_unsigned())
}
