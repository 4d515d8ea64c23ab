//! Finds OpenCL devices and reads their limits.

use omp_compiler::{Capabilities, DeviceClass, Language, Target, Vendor};
use opencl3::device::{
    CL_DEVICE_ATOMIC_ORDER_SEQ_CST, CL_DEVICE_ATOMIC_SCOPE_DEVICE, CL_DEVICE_TYPE_ALL,
    CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, CL_FP_DENORM, CL_FP_INF_NAN, CL_FP_ROUND_TO_NEAREST,
    Device,
};
use opencl3::error_codes::CL_PLATFORM_NOT_FOUND_KHR;
use opencl3::platform::{Platform, get_platforms};

use super::driver::threads_per_unit;
use super::{ClAdapter, During};
use crate::base::error::{Error, Result};
use crate::base::settings::Settings;
use crate::hal::quirks::{self, Driver};
use crate::hal::{Adapter, Adapters, Description, max_group_size, memory_per_thread, usable};

const NO_LOADER: &str = "libOpenCL is not installed: install the OpenCL loader \
    (ocl-icd-libopencl1 on Debian and Ubuntu) and your device's OpenCL driver";
const NO_DRIVER: &str = "no OpenCL driver reports a device: install your device's driver \
    (intel-opencl-icd for an Intel GPU, ROCm for AMD's, the display driver for NVIDIA's, PoCL for a CPU)";

pub fn devices(settings: &Settings) -> Result<Adapters> {
    if !cl3::is_opencl_runtime_available() {
        return Err(Error::new(NO_LOADER));
    }
    let platforms = match get_platforms() {
        Err(error) if error.0 == CL_PLATFORM_NOT_FOUND_KHR => Vec::new(),
        platforms => platforms.during("clGetPlatformIDs")?,
    };
    let mut candidates = Vec::new();
    for platform in &platforms {
        // One broken driver must not hide the others' devices.
        match platform
            .get_devices(CL_DEVICE_TYPE_ALL)
            .during("clGetDeviceIDs")
        {
            Ok(ids) => candidates.extend(
                ids.into_iter()
                    .map(|id| adapter(platform, Device::new(id), settings)),
            ),
            Err(error) => candidates.push(Err(error)),
        }
    }
    usable(candidates.into_iter(), NO_DRIVER)
}

#[cfg_attr(not(feature = "testing"), expect(unused_variables))]
fn adapter(platform: &Platform, device: Device, settings: &Settings) -> Result<Box<dyn Adapter>> {
    let description = describe(platform, &device).during("clGetDeviceInfo")?;
    if let Some(defect) = defect(&device).during("clGetDeviceInfo")? {
        return Err(Error::new(format!("{} {defect}", description.name)));
    }
    #[cfg(feature = "testing")]
    let description = crate::hal::testing::choose_language(description, settings);
    Ok(Box::new(ClAdapter {
        standard: scoped_standard(&device).during("clGetDeviceInfo")?,
        device,
        description,
    }))
}

fn defect(device: &Device) -> opencl3::Result<Option<&'static str>> {
    // The embedded profile makes these optional.
    const FLOATS: u64 = CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
    let needs = [
        // oneAPI installs an emulator of FPGAs, which would pass for a GPU.
        (
            device.dev_type()? & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU) != 0,
            "is neither a GPU nor a CPU",
        ),
        (device.available()?, "is not available"),
        (device.compiler_available()?, "has no compiler"),
        (version(device)? >= (1, 2), "is older than OpenCL 1.2"),
        (
            device.profile()? == "FULL_PROFILE" || device.extensions()?.contains("cles_khr_int64"),
            "has no 64-bit integers",
        ),
        (
            device.single_fp_config()? & FLOATS == FLOATS,
            "lacks infinity, NaN or rounding to nearest",
        ),
        (
            device.endian_little()? == cfg!(target_endian = "little"),
            "has another byte order than the host",
        ),
        (
            device.mem_base_addr_align()? >= 128 * 8,
            "aligns buffers to less than 128 bytes",
        ),
    ];
    Ok(needs
        .into_iter()
        .find(|(met, _)| !met)
        .map(|(_, defect)| defect))
}

fn describe(platform: &Platform, device: &Device) -> opencl3::Result<Description> {
    let extensions = device.extensions()?;
    let has = |name: &str| {
        extensions
            .split_whitespace()
            .any(|extension| extension == name)
    };
    let uuid = has("cl_khr_device_uuid")
        .then(|| device.uuid_khr())
        .transpose()?;
    Ok(Description {
        barrier_cure: quirks::barrier_cure(&platform.name()?),
        name: device.name()?.trim().to_owned(),
        driver: format!(
            "{} {} ({})",
            platform.name()?,
            device.driver_version()?,
            platform.version()?.trim()
        ),
        uuid: uuid.filter(|uuid| *uuid != [0; 16]),
        is_integrated: is_integrated(device)?,
        memory_bytes: device.global_mem_size()?,
        max_allocation_bytes: device.max_mem_alloc_size()?,
        target: target(platform, device, &has)?,
    })
}

fn is_cpu(device: &Device) -> opencl3::Result<bool> {
    Ok(device.dev_type()? & CL_DEVICE_TYPE_CPU != 0)
}

fn is_integrated(device: &Device) -> opencl3::Result<bool> {
    // OpenCL 2 deprecated the query, so a driver may refuse it.
    Ok(!is_cpu(device)? && device.host_unified_memory().unwrap_or(false))
}

fn target(
    platform: &Platform,
    device: &Device,
    has: &dyn Fn(&str) -> bool,
) -> opencl3::Result<Target> {
    let is_cpu = is_cpu(device)?;
    let driver = Driver::of(&platform.vendor()?, is_cpu);
    let vendor = vendor(platform, device, driver)?;
    let is_nvidia = matches!(vendor, Vendor::Nvidia { .. });
    let is_64_bit = device.address_bits()? == 64;
    let sides = device.max_work_item_sizes()?.into_iter();
    let max_group_size = max_group_size(
        saturate(device.max_work_group_size()? as u64),
        sides.map(|side| saturate(side as u64)),
    );
    // OpenCL reports no limit on groups. NVIDIA has CUDA's.
    let counts_in_32_bits = !is_64_bit || quirks::counts_threads_in_32_bits(vendor, is_cpu);
    let most_groups = if counts_in_32_bits {
        u32::MAX / max_group_size.max(2)
    } else {
        i32::MAX as u32
    };
    let takes_spirv = is_64_bit
        && version(device)? >= (2, 1)
        && device.il_version().is_ok_and(|il| il.contains("SPIR-V"))
        && scoped_standard(device)?.is_some();
    let has_lock = driver.locks_64_bit_local_atomics(|| narrowest_intel_sub_group(device));
    let reserved_local_bytes = driver.hidden_local_bytes(has_lock);
    let compute_units = device.max_compute_units()?;
    let share = memory_per_thread(
        device.global_mem_size()?,
        is_integrated(device)?,
        u64::from(compute_units) * threads_per_unit(driver, vendor),
    );
    let f32_support = device.single_fp_config()?;
    Ok(Target::new(Capabilities {
        class: if is_cpu {
            DeviceClass::Cpu
        } else {
            DeviceClass::Gpu
        },
        vendor,
        language: if takes_spirv {
            Language::SpirV
        } else {
            Language::OpenClC
        },
        compute_units,
        max_group_size,
        max_groups: [most_groups, 65_535, 65_535],
        local_memory_bytes: saturate(device.local_mem_size()?).saturating_sub(reserved_local_bytes),
        memory_per_thread: (!is_cpu).then_some(share),
        registers_per_unit: is_nvidia
            .then(|| device.registers_per_block_nv())
            .transpose()?,
        narrowest_sub_group: None,
        sub_group_size: is_nvidia.then(|| device.wrap_size_nv()).transpose()?,
        // GPUs report scalar arithmetic, but load 16 bytes at once.
        vector_bytes: if is_cpu {
            4 * device.native_vector_width_float()?.max(1)
        } else {
            16
        },
        max_argument_bytes: saturate(device.max_parameter_size()? as u64),
        has_f64: has("cl_khr_fp64"),
        has_64_bit_atomics: has("cl_khr_int64_base_atomics")
            && has("cl_khr_int64_extended_atomics"),
        locks_64_bit_local_atomics: has_lock,
        has_grid_barriers: false,
        has_device_fence: is_cpu || is_nvidia || scoped_standard(device)?.is_some(),
        has_f32_subnormals: f32_support & CL_FP_DENORM != 0,
        has_exact_f32_division: driver.has_exact_f32_division(f32_support),
    }))
}

/// The option for an OpenCL C with atomics and fences for the whole device, as our SPIR-V has them.
/// They came with OpenCL 2, and OpenCL 3 makes them optional.
fn scoped_standard(device: &Device) -> opencl3::Result<Option<&'static str>> {
    const FENCES: u64 = CL_DEVICE_ATOMIC_SCOPE_DEVICE | CL_DEVICE_ATOMIC_ORDER_SEQ_CST;
    Ok(match version(device)? {
        (..2, _) => None,
        (2, _) => Some("-cl-std=CL2.0"),
        _ => (device.atomic_memory_capabilities()? & CL_DEVICE_ATOMIC_SCOPE_DEVICE != 0
            && device.atomic_fence_capabilities()? & FENCES == FENCES)
            .then_some("-cl-std=CL3.0"),
    })
}

fn narrowest_intel_sub_group(device: &Device) -> Option<u32> {
    const CL_DEVICE_SUB_GROUP_SIZES_INTEL: u32 = 0x4108;
    let bytes = device.get_data(CL_DEVICE_SUB_GROUP_SIZES_INTEL).ok()?;
    let widths = bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(usize::from_ne_bytes);
    widths.min()?.try_into().ok()
}

fn vendor(platform: &Platform, device: &Device, driver: Driver) -> opencl3::Result<Vendor> {
    // By PCI number. PoCL's CUDA device has NVIDIA's number and extensions, but takes no inline PTX.
    Ok(match device.vendor_id()? {
        0x10de if driver == Driver::Nvidia => Vendor::Nvidia {
            capability: (
                device.compute_capability_major_nv()?,
                device.compute_capability_minor_nv()?,
            ),
        },
        // PoCL gives the processor's number, and its compiler has other faults than Intel's.
        0x8086 if !is_cpu(device)? || platform.vendor()?.contains("Intel") => Vendor::Intel,
        0x1002 | 0x1022 => Vendor::Amd,
        _ => Vendor::Other,
    })
}

/// From the text `OpenCL <major>.<minor> <anything>`.
fn version(device: &Device) -> opencl3::Result<(u32, u32)> {
    let text = device.version()?;
    let mut numbers = text
        .split([' ', '.'])
        .skip(1)
        .map(|number| number.parse().unwrap_or(0));
    Ok((numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)))
}

fn saturate(value: u64) -> u32 {
    value.try_into().unwrap_or(u32::MAX)
}
