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
