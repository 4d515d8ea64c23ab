//! Keeps a shared library that holds the runtime in memory, once it has been used.
//!
//! rayon's threads sleep in our code and can't be ended, and drivers can't be started twice. So
//! unloading must leave both alone, and the next load finds the devices and kernels as they were.

/// In a program, as opposed to a shared library, it has no effect.
#[cfg(unix)]
pub fn stay_loaded() {
    let mut object = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
    // SAFETY: `dladdr` fills `object` if it succeeds, with a name that lasts while this code is
    // loaded. `RTLD_NOLOAD` loads nothing, so no initialiser runs.
    unsafe {
        if libc::dladdr(stay_loaded as *const _, object.as_mut_ptr()) != 0
            && libc::dlopen(object.assume_init().dli_fname, flags).is_null()
        {
            // A program is not found by its name. The error must not pass for its own next one.
            libc::dlerror();
        }
    }
}

/// Has glibc call `handler` with the exit status, or when this library is unloaded.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn at_exit(handler: extern "C" fn(*mut std::ffi::c_void, std::ffi::c_int)) {
    use std::ffi::{c_int, c_void};

    unsafe extern "C" {
        static __dso_handle: u8;
        fn __cxa_atexit(
            handler: extern "C" fn(*mut c_void, c_int),
            argument: *mut c_void,
            library: *const u8,
        ) -> c_int;
    }

    // SAFETY: the handle ties the handler to the code that it is in, and it does not unwind.
    unsafe { __cxa_atexit(handler, std::ptr::null_mut(), &raw const __dso_handle) };
}

/// In a program, as opposed to a DLL, it has no effect.
#[cfg(windows)]
pub fn stay_loaded() {
    use std::ffi::c_void;

    const PIN: u32 = 0x1;
    const FROM_ADDRESS: u32 = 0x4;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetModuleHandleExW(flags: u32, name: *const u16, module: *mut *mut c_void) -> i32;
    }

    let mut module = std::ptr::null_mut();
    // SAFETY: with `FROM_ADDRESS` the name is any address in the module, and `module` is writable.
    unsafe { GetModuleHandleExW(PIN | FROM_ADDRESS, stay_loaded as *const _, &raw mut module) };
}
