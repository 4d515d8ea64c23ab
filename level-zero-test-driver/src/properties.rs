//! Discovery, and contexts.

use std::sync::Once;

use level_zero_sys::*;

use crate::cards::*;
use crate::control::check_for_leaks;
use crate::opencl;
use crate::state::{Array, Handle, check_stype, enter, release, require};

pub const COMPUTE_GROUP: u32 = 1;

pub extern "C" fn init(_flags: u32) -> ze_result_t {
    static ONCE: Once = Once::new();
    // SAFETY: the handler does not unwind, and `atexit` ties it to this library.
    ONCE.call_once(|| _ = unsafe { libc::atexit(check_for_leaks) });
    enter("zeInit", |_| Ok(()))
}

fn query<T>(call: &'static str, answer: &mut T, value: impl FnOnce(&T) -> T) -> ze_result_t {
    enter(call, |_| {
        *answer = value(answer);
        Ok(())
    })
}

fn list<T: Copy>(call: &'static str, count: &mut u32, mut to: Array<T>, all: &[T]) -> ze_result_t {
    query(call, count, |room| to.answer(*room as usize, all) as u32)
}

fn padded<T: Copy + Default, const N: usize>(items: &[T]) -> [T; N] {
    std::array::from_fn(|at| items.get(at).copied().unwrap_or_default())
}

pub extern "C" fn drivers(count: &mut u32, handles: Array<Handle>) -> ze_result_t {
    list("zeDriverGet", count, handles, &[DRIVER_HANDLE])
}

pub extern "C" fn api_version(_: Handle, version: &mut u32) -> ze_result_t {
    query("zeDriverGetApiVersion", version, |_| CARD.api_version)
}

pub extern "C" fn of_driver(_: Handle, answer: &mut ze_driver_properties_t) -> ze_result_t {
    check_stype(answer.stype, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
    query("zeDriverGetProperties", answer, |asked| {
        ze_driver_properties_t {
            driverVersion: 1,
            ..*asked
        }
    })
}

pub extern "C" fn extensions(
    _: Handle,
    count: &mut u32,
    answers: Array<ze_driver_extension_properties_t>,
) -> ze_result_t {
    let relaxed = ze_driver_extension_properties_t {
        name: padded(ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME.to_bytes()),
        version: 1 << 16,
    };
    let all = &[relaxed][..CARD.has_relaxed_limits().into()];
    list("zeDriverGetExtensionProperties", count, answers, all)
}

pub extern "C" fn devices(_: Handle, count: &mut u32, handles: Array<Handle>) -> ze_result_t {
    list("zeDeviceGet", count, handles, &[CARD_HANDLE])
}

pub extern "C" fn tiles(device: Handle, count: &mut u32, handles: Array<Handle>) -> ze_result_t {
    list("zeDeviceGetSubDevices", count, handles, tiles_of(device))
}

pub extern "C" fn of_device(device: Handle, answer: &mut ze_device_properties_t) -> ze_result_t {
    let resolution = match answer.stype {
        ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 if CARD.api_version >= ZE_API_VERSION_1_2 => {
            CARD.ticks_per_second
        }
        stype => {
            check_stype(stype, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
            1_000_000_000 / CARD.ticks_per_second
        }
    };
    let (title, mut uuid) = match CARD.is_twin {
        true => opencl::identity(),
        false => (format!("Level Zero test driver as {}", CARD.name), [1; 16]),
    };
    let tile = TILE_HANDLES.iter().position(|tile| *tile == device);
    uuid[15] ^= tile.map_or(0, |tile| tile as u8 + 1);
    query("zeDeviceGetProperties", answer, |asked| {
        ze_device_properties_t {
            r#type: ZE_DEVICE_TYPE_GPU,
            vendorId: 0x8086,
            flags: (u32::from(CARD.is_integrated) * ZE_DEVICE_PROPERTY_FLAG_INTEGRATED)
                | tile.map_or(0, |_| ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE),
            subdeviceId: tile.unwrap_or(0) as u32,
            maxMemAllocSize: MAX_ALLOCATION,
            numThreadsPerEU: 8,
            numEUsPerSubslice: CARD.engines_per_core,
            numSubslicesPerSlice: CARD.cores / 2,
            numSlices: 2 * tiles_of(device).len().max(1) as u32,
            timerResolution: resolution,
            timestampValidBits: CARD.timestamp_bits,
            kernelTimestampValidBits: CARD.timestamp_bits,
            uuid,
            name: padded(title.as_bytes()),
            ..*asked
        }
    })
}

pub extern "C" fn of_compute(
    _: Handle,
    answer: &mut ze_device_compute_properties_t,
) -> ze_result_t {
    check_stype(answer.stype, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
    query("zeDeviceGetComputeProperties", answer, |asked| {
        ze_device_compute_properties_t {
            maxTotalGroupSize: CARD.max_group_size,
            maxGroupSizeX: CARD.max_group_size,
            maxGroupSizeY: CARD.max_group_size,
            maxGroupSizeZ: CARD.max_group_size,
            maxGroupCountX: u32::MAX,
            maxGroupCountY: u32::MAX,
            maxGroupCountZ: u32::MAX,
            maxSharedLocalMemory: CARD.local_memory_bytes,
            numSubGroupSizes: CARD.sub_group_sizes.len() as u32,
            subGroupSizes: padded(CARD.sub_group_sizes),
            ..*asked
        }
    })
}

pub extern "C" fn of_modules(_: Handle, answer: &mut ze_device_module_properties_t) -> ze_result_t {
    check_stype(answer.stype, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
    query("zeDeviceGetModuleProperties", answer, |asked| {
        ze_device_module_properties_t {
            spirvVersionSupported: CARD.spirv_version.0 << 16 | CARD.spirv_version.1,
            flags: (u32::from(CARD.has_64_bit_atomics) * ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS)
                | (u32::from(CARD.has_f64) * ZE_DEVICE_MODULE_FLAG_FP64),
            fp32flags: ZE_DEVICE_FP_FLAG_DENORM
                | (u32::from(CARD.has_f64) * ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT),
            maxArgumentsSize: MAX_ARGUMENT_BYTES,
            ..*asked
        }
    })
}

/// The copy engine comes first, so that no program gets by with ordinal 0.
pub fn all_groups() -> [ze_command_queue_group_properties_t; 2] {
    let copy = ze_command_queue_group_properties_t {
        flags: ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY,
        maxMemoryFillPatternSize: MAX_FILL_PATTERN,
        numQueues: 1,
        ..Default::default()
    };
    let compute = ze_command_queue_group_properties_t {
        flags: copy.flags | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE,
        numQueues: CARD.compute_queues,
        ..copy
    };
    [copy, compute]
}

pub extern "C" fn groups(
    _: Handle,
    count: &mut u32,
    mut answers: Array<ze_command_queue_group_properties_t>,
) -> ze_result_t {
    let (call, all) = ("zeDeviceGetCommandQueueGroupProperties", all_groups());
    for asked in answers.items(*count as usize) {
        check_stype(asked.stype, all[0].stype);
    }
    list(call, count, answers, &all)
}

pub extern "C" fn memories(
    _: Handle,
    count: &mut u32,
    mut answers: Array<ze_device_memory_properties_t>,
) -> ze_result_t {
    let memory = ze_device_memory_properties_t {
        totalSize: CARD.memory_bytes,
        ..Default::default()
    };
    for asked in answers.items(*count as usize) {
        check_stype(asked.stype, memory.stype);
    }
    list("zeDeviceGetMemoryProperties", count, answers, &[memory])
}

pub extern "C" fn of_access(
    _: Handle,
    answer: &mut ze_device_memory_access_properties_t,
) -> ze_result_t {
    const FULL: u32 = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    let stype = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES;
    check_stype(answer.stype, stype);
    query("zeDeviceGetMemoryAccessProperties", answer, |asked| {
        ze_device_memory_access_properties_t {
            hostAllocCapabilities: match CARD.has_host_atomics {
                true => FULL,
                false => ZE_MEMORY_ACCESS_CAP_FLAG_RW,
            },
            deviceAllocCapabilities: FULL,
            sharedSingleDeviceAllocCapabilities: FULL,
            ..*asked
        }
    })
}

pub extern "C" fn timestamps(_: Handle, host: &mut u64, device: &mut u64) -> ze_result_t {
    enter("zeDeviceGetGlobalTimestamps", |driver| {
        *device = driver.clock.now();
        *host = *device;
        Ok(())
    })
}

pub extern "C" fn create_context(
    handle: Handle,
    about: &ze_context_desc_t,
    context: &mut Handle,
) -> ze_result_t {
    require!(handle == DRIVER_HANDLE, "the handle is not the driver's");
    check_stype(about.stype, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
    enter("zeContextCreate", |driver| {
        *context = driver.contexts.add(());
        Ok(())
    })
}

pub extern "C" fn destroy_context(context: Handle) -> ze_result_t {
    release("zeContextDestroy", |driver| {
        let is_in_use = driver.lists.any(|list| list.home.context == context)
            || driver.pools.any(|pool| pool.home.context == context)
            || driver.modules.any(|module| module.home.context == context)
            || driver.memory.values().any(|one| one.context == context);
        require!(!is_in_use, "a context was destroyed before its objects");
        driver.contexts.remove(context);
    })
}
