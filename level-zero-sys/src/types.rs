//! Handles and structures. An enumeration or a set of flags is a `u32`, and a UUID is its bytes.

use std::ffi::{c_char, c_void};
use std::mem::offset_of;

use crate::constants::*;

pub type ze_result_t = u32;

macro_rules! handles {
    ($($name:ident)*) => {$(
        /// The default is the null handle.
        #[repr(transparent)]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub *mut c_void);

        // SAFETY: a handle belongs to no thread, and only unsafe calls follow it.
        unsafe impl Send for $name {}
        // SAFETY: the same.
        unsafe impl Sync for $name {}
    )*};
}

handles! {
    ze_driver_handle_t ze_device_handle_t ze_context_handle_t ze_command_list_handle_t
    ze_command_queue_handle_t ze_fence_handle_t ze_event_pool_handle_t ze_event_handle_t
    ze_module_handle_t ze_module_build_log_handle_t ze_kernel_handle_t
}

/// The layout of one structure.
pub struct Structure {
    pub name: &'static str,
    pub bytes: usize,
    /// Each one's name, offset and size.
    pub fields: &'static [(&'static str, usize, usize)],
}

macro_rules! structures {
    ($($name:ident $(= $stype:ident)? { $($field:ident: $type:ty,)* })*) => {
        $(
            /// The default is all zeros, but for the `stype` of a structure that has one.
            #[repr(C)]
            #[derive(Clone, Copy, Debug)]
            pub struct $name {
                $(pub $field: $type,)*
            }

            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: it is made of integers and raw pointers.
                    let zeros: Self = unsafe { std::mem::zeroed() };
                    Self { $(stype: $stype,)? ..zeros }
                }
            }
        )*

        pub const STRUCTURES: &[Structure] = &[$(Structure {
            name: stringify!($name),
            bytes: size_of::<$name>(),
            fields: &[$((stringify!($field), offset_of!($name, $field), size_of::<$type>())),*],
        }),*];
    };
}

structures! {
    ze_driver_extension_properties_t {
        name: [u8; 256],
        version: u32,
    }
    ze_group_count_t {
        groupCountX: u32,
        groupCountY: u32,
        groupCountZ: u32,
    }
    ze_kernel_timestamp_data_t {
        kernelStart: u64,
        kernelEnd: u64,
    }
    ze_kernel_timestamp_result_t {
        global: ze_kernel_timestamp_data_t,
        context: ze_kernel_timestamp_data_t,
    }
    ze_driver_properties_t = ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        uuid: [u8; 16],
        driverVersion: u32,
    }
    ze_device_properties_t = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        r#type: u32,
        vendorId: u32,
        deviceId: u32,
        flags: u32,
        subdeviceId: u32,
        coreClockRate: u32,
        maxMemAllocSize: u64,
        maxHardwareContexts: u32,
        maxCommandQueuePriority: u32,
        numThreadsPerEU: u32,
        physicalEUSimdWidth: u32,
        numEUsPerSubslice: u32,
        numSubslicesPerSlice: u32,
        numSlices: u32,
        timerResolution: u64,
        timestampValidBits: u32,
        kernelTimestampValidBits: u32,
        uuid: [u8; 16],
        name: [u8; 256],
    }
    ze_device_compute_properties_t = ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        maxTotalGroupSize: u32,
        maxGroupSizeX: u32,
        maxGroupSizeY: u32,
        maxGroupSizeZ: u32,
        maxGroupCountX: u32,
        maxGroupCountY: u32,
        maxGroupCountZ: u32,
        maxSharedLocalMemory: u32,
        numSubGroupSizes: u32,
        subGroupSizes: [u32; 8],
    }
    ze_device_module_properties_t = ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        spirvVersionSupported: u32,
        flags: u32,
        fp16flags: u32,
        fp32flags: u32,
        fp64flags: u32,
        maxArgumentsSize: u32,
        printfBufferSize: u32,
        nativeKernelSupported: [u8; 16],
    }
    ze_command_queue_group_properties_t = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        flags: u32,
        maxMemoryFillPatternSize: usize,
        numQueues: u32,
    }
    ze_device_memory_properties_t = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        flags: u32,
        maxClockRate: u32,
        maxBusWidth: u32,
        totalSize: u64,
        name: [u8; 256],
    }
    ze_device_memory_access_properties_t = ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES {
        stype: u32,
        pNext: *mut c_void,
        hostAllocCapabilities: u32,
        deviceAllocCapabilities: u32,
        sharedSingleDeviceAllocCapabilities: u32,
        sharedCrossDeviceAllocCapabilities: u32,
        sharedSystemAllocCapabilities: u32,
    }
    ze_context_desc_t = ZE_STRUCTURE_TYPE_CONTEXT_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
    }
    ze_command_queue_desc_t = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC {
        stype: u32,
        pNext: *const c_void,
        ordinal: u32,
        index: u32,
        flags: u32,
        mode: u32,
        priority: u32,
    }
    ze_command_list_desc_t = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC {
        stype: u32,
        pNext: *const c_void,
        commandQueueGroupOrdinal: u32,
        flags: u32,
    }
    ze_fence_desc_t = ZE_STRUCTURE_TYPE_FENCE_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
    }
    ze_event_pool_desc_t = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
        count: u32,
    }
    ze_event_desc_t = ZE_STRUCTURE_TYPE_EVENT_DESC {
        stype: u32,
        pNext: *const c_void,
        index: u32,
        signal: u32,
        wait: u32,
    }
    ze_device_mem_alloc_desc_t = ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
        ordinal: u32,
    }
    ze_host_mem_alloc_desc_t = ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
    }
    ze_relaxed_allocation_limits_exp_desc_t = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
    }
    ze_module_desc_t = ZE_STRUCTURE_TYPE_MODULE_DESC {
        stype: u32,
        pNext: *const c_void,
        format: u32,
        inputSize: usize,
        pInputModule: *const u8,
        pBuildFlags: *const c_char,
        pConstants: *const c_void,
    }
    ze_kernel_desc_t = ZE_STRUCTURE_TYPE_KERNEL_DESC {
        stype: u32,
        pNext: *const c_void,
        flags: u32,
        pKernelName: *const c_char,
    }
}
