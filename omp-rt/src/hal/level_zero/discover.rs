//! Finds Level Zero's GPUs and reads their limits.

use std::ptr::null_mut;

use level_zero_sys::*;
use omp_compiler::{Capabilities, DeviceClass, Language, Target, Vendor};

use super::ZeAdapter;
use super::clock::Clock;
use super::driver::{check, load, text};
use crate::base::error::{Error, Result};
use crate::base::settings::Settings;
use crate::hal::{
    Adapter, Adapters, Description, max_group_size, memory_per_thread, quirks, usable,
};

const NO_DRIVER: &str = "no Level Zero driver reports a GPU: install Intel's (libze-intel-gpu1 on \
    Debian and Ubuntu), and check that you may open /dev/dri/renderD*, as the group `render` may";

/// Gives the structure that a function fills.
macro_rules! query {
    ($function:ident($handle:expr)) => {{
        let mut answer = Default::default();
        // SAFETY: the loader listed the handle, and the answer has its `stype`.
        unsafe { call!($function($handle, &raw mut answer)) }.map(|()| answer)
    }};
}

/// Gives the array that a function counts and then fills.
macro_rules! list {
    ($function:ident($($handle:expr)?)) => {
        // SAFETY: the loader listed the handle, and the array is null or has `count` items.
        counted(|count, items| unsafe { call!($function($($handle,)? count, items)) })
    };
}

fn counted<T: Clone + Default>(fill: impl Fn(&mut u32, *mut T) -> Result<()>) -> Result<Vec<T>> {
    let mut count = 0;
    fill(&mut count, null_mut())?;
    let mut items = vec![T::default(); count as usize];
    if count > 0 {
        fill(&mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

/// What the plugin itself needs to know about a device.
#[derive(Clone, Copy)]
pub struct Hardware {
    pub driver: ze_driver_handle_t,
    pub device: ze_device_handle_t,
    pub compute: Engines,
    /// Engines that only copy, if they are worth using.
    pub copy: Option<Engines>,
    pub clock: Clock,
    /// The size from which an allocation needs the relaxed limits, if the driver has them.
    pub relaxed_from: Option<u64>,
    /// Whether kernels can do all that they do to device memory, atomics included.
    pub has_host_memory: bool,
    pub has_shared_memory: bool,
    pub has_exact_f32_division: bool,
}

/// One group of command queues.
#[derive(Clone, Copy)]
pub struct Engines {
    pub ordinal: u32,
    pub count: u32,
}

pub fn devices(_: &Settings) -> Result<Adapters> {
    // SAFETY: the call has no conditions.
    match unsafe { (load()?.zeInit)(ZE_INIT_FLAG_GPU_ONLY) } {
        ZE_RESULT_ERROR_UNINITIALIZED => return Err(Error::new(NO_DRIVER)),
        result => check("zeInit", result)?,
    }
    let mut candidates = Vec::new();
    for handle in list!(zeDriverGet())? {
        // One broken driver must not hide the others' devices.
        match Driver::new(handle).and_then(|driver| driver.adapters()) {
            Ok(adapters) => candidates.extend(adapters),
            Err(error) => candidates.push(Err(error)),
        }
    }
    usable(candidates.into_iter(), NO_DRIVER)
}

struct Driver {
    handle: ze_driver_handle_t,
    api_version: u32,
    name: String,
    has_relaxed_limits: bool,
}

impl Driver {
    fn new(handle: ze_driver_handle_t) -> Result<Self> {
        let api_version: u32 = query!(zeDriverGetApiVersion(handle))?;
        let build = query!(zeDriverGetProperties(handle))?.driverVersion;
        let (major, minor) = (api_version >> 16, api_version & 0xFFFF);
        let name = format!("Level Zero {major}.{minor}, driver {build:#x}");
        if api_version < ZE_API_VERSION_1_1 {
            return Err(Error::new(format!("{name} is older than 1.1: update it")));
        }
        let relaxed = ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME.to_bytes_with_nul();
        let extensions = list!(zeDriverGetExtensionProperties(handle))?;
        Ok(Self {
            handle,
            api_version,
            name,
            has_relaxed_limits: extensions.iter().any(|one| one.name.starts_with(relaxed)),
        })
    }

    /// A card with several tiles gives one device for each, as newer drivers list them anyway.
    fn adapters(&self) -> Result<Vec<Result<Box<dyn Adapter>>>> {
        let mut adapters = Vec::new();
        for card in list!(zeDeviceGet(self.handle))? {
            let mut tiles = list!(zeDeviceGetSubDevices(card))?;
            if tiles.len() < 2 {
                tiles = vec![card];
            }
            // The first tile stands for the card, which OpenCL would otherwise list again.
            let mut uuid = Some(self.properties(card)?.uuid);
            adapters.extend(tiles.iter().map(|tile| self.adapter(*tile, uuid.take())));
        }
        Ok(adapters)
    }

    fn properties(&self, device: ze_device_handle_t) -> Result<ze_device_properties_t> {
        let mut properties = ze_device_properties_t::default();
        if self.api_version >= ZE_API_VERSION_1_2 {
            properties.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2;
        }
        // SAFETY: the driver listed the device, and knows this `stype`.
        unsafe { call!(zeDeviceGetProperties(device, &raw mut properties)) }?;
        Ok(properties)
    }

    fn adapter(
        &self,
        device: ze_device_handle_t,
        card_uuid: Option<[u8; 16]>,
    ) -> Result<Box<dyn Adapter>> {
        let properties = self.properties(device)?;
        let name = text(&properties.name);
        if properties.r#type != ZE_DEVICE_TYPE_GPU {
            return Err(Error::new(format!("{name} is not a GPU")));
        }
        let explain = |error: Error| error.context(&name);
        let module = query!(zeDeviceGetModuleProperties(device)).map_err(explain)?;
        // Allocations come from the first memory.
        let memories = list!(zeDeviceGetMemoryProperties(device)).map_err(explain)?;
        let memory_bytes = memories.first().map(|memory| memory.totalSize);
        let memory_bytes = memory_bytes.unwrap_or(properties.maxMemAllocSize);
        let target = target(device, &properties, &module, memory_bytes).map_err(explain)?;
        let hardware = self.hardware(device, &properties, &target);
        let hardware = hardware.map_err(explain)?;
        let (model, binaries) = (
            properties.deviceId,
            u128::from_be_bytes(module.nativeKernelSupported),
        );
        let description = Description {
            barrier_cure: None,
            // This is in the kernel cache's key, so it must tell which native binaries fit.
            driver: format!("{}, device {model:#06x}, binaries {binaries:#x}", self.name),
            uuid: Some(card_uuid.unwrap_or(properties.uuid)).filter(|uuid| *uuid != [0; 16]),
            is_integrated: is_integrated(&properties),
            memory_bytes,
            max_allocation_bytes: match self.has_relaxed_limits {
                true => memory_bytes,
                false => properties.maxMemAllocSize.saturating_sub(1) & !3,
            },
            name,
            target,
        };
        Ok(Box::new(ZeAdapter {
            hardware,
            description,
        }))
    }

    fn hardware(
        &self,
        device: ze_device_handle_t,
        properties: &ze_device_properties_t,
        target: &Target,
    ) -> Result<Hardware> {
        const COPY: u32 = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
        const BOTH: u32 = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | COPY;
        const FULL_ACCESS: u32 = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
        let groups = list!(zeDeviceGetCommandQueueGroupProperties(device))?;
        let engines = |wanted| {
            let mut groups = (0..).zip(&groups);
            let (ordinal, group) = groups.find(|(_, group)| group.flags & BOTH == wanted)?;
            let count = group.numQueues.max(1);
            Some(Engines { ordinal, count })
        };
        let access = query!(zeDeviceGetMemoryAccessProperties(device))?;
        let is_full = |capabilities: u32| capabilities & FULL_ACCESS == FULL_ACCESS;
        Ok(Hardware {
            driver: self.handle,
            device,
            compute: engines(BOTH).ok_or_else(|| Error::new("it has no compute engine"))?,
            // An integrated GPU has no bus to cross.
            copy: engines(COPY).filter(|_| !is_integrated(properties)),
            clock: Clock::new(properties, self.api_version),
            relaxed_from: Some(properties.maxMemAllocSize).filter(|_| self.has_relaxed_limits),
            has_host_memory: is_full(access.hostAllocCapabilities),
            has_shared_memory: is_full(access.sharedSingleDeviceAllocCapabilities),
            has_exact_f32_division: target.has_exact_f32_division,
        })
    }
}

fn is_integrated(properties: &ze_device_properties_t) -> bool {
    properties.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0
}

fn target(
    device: ze_device_handle_t,
    properties: &ze_device_properties_t,
    module: &ze_device_module_properties_t,
    memory_bytes: u64,
) -> Result<Target> {
    let compute = query!(zeDeviceGetComputeProperties(device))?;
    if module.spirvVersionSupported == 0 {
        return Err(Error::new("it takes no SPIR-V"));
    }
    let is_intel = properties.vendorId == 0x8086;
    let widths = (compute.subGroupSizes.into_iter()).take(compute.numSubGroupSizes as usize);
    let (narrowest, widest) = (widths.clone().min(), widths.max());
    let driver = match is_intel {
        true => quirks::Driver::IntelGpu,
        false => quirks::Driver::Other,
    };
    let has_lock = driver.locks_64_bit_local_atomics(|| narrowest);
    let lock_bytes = driver.hidden_local_bytes(has_lock);
    // A sub-slice, or Xe core, is what runs one work-group.
    let compute_units = (properties.numSlices * properties.numSubslicesPerSlice).max(1);
    let sub_groups = compute_units * properties.numEUsPerSubslice * properties.numThreadsPerEU;
    let resident_threads = u64::from(sub_groups) * u64::from(widest.unwrap_or(1));
    let sides = [
        compute.maxGroupSizeX,
        compute.maxGroupSizeY,
        compute.maxGroupSizeZ,
    ];
    Ok(Target::new(Capabilities {
        class: DeviceClass::Gpu,
        vendor: if is_intel {
            Vendor::Intel
        } else {
            Vendor::Other
        },
        language: Language::SpirV,
        compute_units,
        max_group_size: max_group_size(compute.maxTotalGroupSize, sides),
        max_groups: [
            compute.maxGroupCountX.min(i32::MAX as u32),
            compute.maxGroupCountY.min(65_535),
            compute.maxGroupCountZ.min(65_535),
        ],
        local_memory_bytes: compute.maxSharedLocalMemory.saturating_sub(lock_bytes),
        memory_per_thread: Some(memory_per_thread(
            memory_bytes,
            is_integrated(properties),
            resident_threads,
        )),
        registers_per_unit: None,
        // Asking for a width takes SPIR-V 1.1, whose number is written as the API's is.
        narrowest_sub_group: narrowest
            .filter(|_| module.spirvVersionSupported >= ZE_API_VERSION_1_1),
        // The driver chooses a width for each kernel.
        sub_group_size: None,
        vector_bytes: 16,
        max_argument_bytes: module.maxArgumentsSize,
        has_f64: module.flags & ZE_DEVICE_MODULE_FLAG_FP64 != 0,
        has_64_bit_atomics: module.flags & ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS != 0,
        locks_64_bit_local_atomics: has_lock,
        has_device_fence: true,
        has_grid_barriers: false,
        has_f32_subnormals: module.fp32flags & ZE_DEVICE_FP_FLAG_DENORM != 0,
        has_exact_f32_division: driver.divides_exactly_unreported()
            || module.fp32flags & ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT != 0,
    }))
}
