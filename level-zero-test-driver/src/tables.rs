//! The tables through which the loader calls a driver. The numbers are places in `ze_ddi.h`.

use level_zero_sys::{ZE_RESULT_SUCCESS, ze_result_t};

use crate::{commands, events, memory, modules, properties, queues};

macro_rules! tables {
    ($($getter:ident { $($place:literal: $function:path,)* })*) => {$(
        /// # Safety
        /// `table` is the loader's table of this name.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $getter(_version: u32, table: *mut *const ()) -> ze_result_t {
            // SAFETY: every version of the table has these places.
            unsafe { $(table.add($place).write($function as *const ());)* }
            ZE_RESULT_SUCCESS
        }
    )*};
}

tables! {
    zeGetGlobalProcAddrTable {
        0: properties::init,
    }
    zeGetDriverProcAddrTable {
        0: properties::drivers,
        1: properties::api_version,
        2: properties::of_driver,
        4: properties::extensions,
    }
    zeGetDeviceProcAddrTable {
        0: properties::devices,
        1: properties::tiles,
        2: properties::of_device,
        3: properties::of_compute,
        4: properties::of_modules,
        5: properties::groups,
        6: properties::memories,
        7: properties::of_access,
        14: properties::timestamps,
    }
    zeGetContextProcAddrTable {
        0: properties::create_context,
        1: properties::destroy_context,
        4: memory::make_resident,
    }
    zeGetCommandQueueProcAddrTable {
        0: queues::create,
        1: queues::destroy,
        2: queues::execute,
    }
    zeGetFenceProcAddrTable {
        0: queues::create_fence,
        1: queues::destroy_fence,
        2: queues::wait_for_fence,
        4: queues::reset_fence,
    }
    zeGetCommandListProcAddrTable {
        0: queues::create_list,
        1: commands::create_list,
        2: commands::destroy_list,
        3: queues::close_list,
        4: commands::reset_list,
        6: commands::append_barrier,
        8: commands::append_copy,
        9: commands::append_fill,
        22: commands::append_launch,
    }
    zeGetEventPoolProcAddrTable {
        0: events::create_pool,
        1: events::destroy_pool,
    }
    zeGetEventProcAddrTable {
        0: events::create,
        1: events::destroy,
        3: events::wait,
        4: events::status,
        5: events::reset,
        6: events::timestamps,
    }
    zeGetMemProcAddrTable {
        0: memory::allocate_shared,
        1: memory::allocate_device,
        2: memory::allocate_host,
        3: memory::free,
    }
    zeGetModuleProcAddrTable {
        0: modules::create,
        1: modules::destroy,
        3: modules::binary,
    }
    zeGetModuleBuildLogProcAddrTable {
        0: modules::destroy_log,
        1: modules::log_text,
    }
    zeGetKernelProcAddrTable {
        0: modules::create_kernel,
        1: modules::destroy_kernel,
        3: modules::set_group_size,
        6: modules::set_argument,
    }
}
