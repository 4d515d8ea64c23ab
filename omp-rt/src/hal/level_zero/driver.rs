//! The loader, its errors, and the handles that must be destroyed.

use std::error::Error as _;
use std::ffi::CStr;
use std::sync::OnceLock;

use level_zero_sys::*;

use crate::base::error::{Error, Result};
use crate::base::log;
use crate::hal::call_failed;

static API: OnceLock<Result<Api>> = OnceLock::new();

pub fn load() -> Result<&'static Api> {
    let explain = |error: libloading::Error| {
        let cause = error.source().unwrap_or(&error);
        Error::new(format!(
            "cannot load {LOADER} ({cause}): for an Intel GPU, install the Level Zero loader and \
             driver (libze1 and libze-intel-gpu1 on Debian and Ubuntu)"
        ))
    };
    let loaded = API.get_or_init(|| Api::load().map_err(explain));
    loaded.as_ref().map_err(Error::clone)
}

pub fn api() -> &'static Api {
    load().expect("discovery has opened the loader")
}

pub fn check(call: &str, result: ze_result_t) -> Result<()> {
    if result == ZE_RESULT_SUCCESS {
        return Ok(());
    }
    let name = result_name(result).unwrap_or("an unknown error");
    let error = call_failed(call, name, result.into());
    Err(match result {
        ZE_RESULT_ERROR_DEVICE_LOST => Error::new(format!(
            "{error}: the GPU hung or was reset, and its memory is gone. Start the program again, \
             and split any kernel that outlasts the system's limit for a hang"
        )),
        ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY | ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY => {
            error.out_of_memory_if(true)
        }
        _ => error,
    })
}

/// A string that the driver ends with a zero.
pub fn text(bytes: &[u8]) -> String {
    let bytes = CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes);
    String::from_utf8_lossy(bytes).trim().to_owned()
}

/// Reports the failure of a call that gives something back, where no caller can hear of it.
pub fn released(call: &str, result: ze_result_t) {
    // A lost device has been reported already, and has taken everything with it.
    if result != ZE_RESULT_ERROR_DEVICE_LOST
        && let Err(error) = check(call, result)
    {
        log::warn_once(&error.to_string());
    }
}

pub trait Handle: Copy + Default + PartialEq {
    /// # Safety
    /// The object is live, and neither the device nor any other object still needs it.
    unsafe fn destroy(self);
}

macro_rules! destroyed_by {
    ($($handle:ty: $function:ident,)*) => {$(
        impl Handle for $handle {
            unsafe fn destroy(self) {
                // SAFETY: the caller's promise.
                released(stringify!($function), unsafe { (api().$function)(self) });
            }
        }
    )*};
}

destroyed_by! {
    ze_context_handle_t: zeContextDestroy,
    ze_command_queue_handle_t: zeCommandQueueDestroy,
    ze_fence_handle_t: zeFenceDestroy,
    ze_command_list_handle_t: zeCommandListDestroy,
    ze_event_pool_handle_t: zeEventPoolDestroy,
    ze_event_handle_t: zeEventDestroy,
    ze_module_handle_t: zeModuleDestroy,
    ze_module_build_log_handle_t: zeModuleBuildLogDestroy,
    ze_kernel_handle_t: zeKernelDestroy,
}

/// Destroys its object when it is dropped. A struct lists it before what the object was made from.
pub struct Owned<H: Handle>(H);

impl<H: Handle> Owned<H> {
    /// # Safety
    /// On success, `create` leaves a new object or the null handle. The result is dropped only when
    /// [`Handle::destroy`] is allowed.
    pub unsafe fn new(create: impl FnOnce(&mut H) -> Result<()>) -> Result<Self> {
        let mut handle = H::default();
        create(&mut handle).map(|()| Self(handle))
    }

    /// # Safety
    /// As for [`Self::new`], of a handle that has been made already.
    pub unsafe fn adopt(handle: H) -> Self {
        Self(handle)
    }

    pub fn get(&self) -> H {
        self.0
    }
}

impl<H: Handle> Drop for Owned<H> {
    fn drop(&mut self) {
        if self.0 != H::default() {
            // SAFETY: the promise that `new` was given.
            unsafe { self.0.destroy() }
        }
    }
}
