//! Calls into the driver.
//!
//! `cudarc` gives the signatures. Its own calls return a closed enum, which a later driver's status
//! could be outside of, so these return the number. It would also open the wrong library.

use std::ffi::{CStr, c_char, c_uint};
use std::sync::OnceLock;

use cudarc::driver::sys::CUresult;
use libloading::Library;

use crate::base::error::{Error, Result};
use crate::hal::call_failed;

/// The driver installs the versioned name. The plain one may be a toolkit's stub, which has no GPU.
const LIBRARIES: &[&str] = match cfg!(windows) {
    true => &["nvcuda.dll"],
    false => &["libcuda.so.1", "libcuda.so"],
};
const NO_DRIVER: &str = "libcuda is not installed: for an NVIDIA GPU, install NVIDIA's driver";

/// The driver, which is never unloaded.
pub fn library() -> Result<&'static Library> {
    static LIBRARY: OnceLock<Option<Library>> = OnceLock::new();
    // SAFETY: loading NVIDIA's driver has no preconditions.
    let open = |name: &&str| unsafe { Library::new(*name) }.ok();
    let library = LIBRARY.get_or_init(|| LIBRARIES.iter().find_map(open));
    library.as_ref().ok_or_else(|| Error::new(NO_DRIVER))
}

/// Gives the status of a function of the driver, if it has one of that name. Use it inside `unsafe`.
macro_rules! status {
    ($function:ident($($argument:expr),*)) => {
        status!($function as stringify!($function) => ($($argument),*))
    };
    ($function:ident as $name:expr => ($($argument:expr),*)) => {{
        static ENTRY: $crate::hal::cuda::entry::Entry = $crate::hal::cuda::entry::Entry::new($name);
        let signature: unsafe fn($(status!(@type $argument)),*) -> _ = cudarc::driver::sys::$function;
        match ENTRY.like(signature) {
            Ok(function) => Ok(function($($argument),*)),
            Err(error) => Err(error),
        }
    }};
    (@type $argument:expr) => { _ };
}

/// The same, with any failure as an error.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::hal::cuda::entry::check(stringify!($function), status!($function($($argument),*)))
    };
}

pub trait Signature {
    type Exported: Copy;
}

macro_rules! signatures {
    ($($first:ident $($rest:ident)*)?) => {
        impl<$($first $(, $rest)*)?> Signature for unsafe fn($($first $(, $rest)*)?) -> CUresult {
            type Exported = unsafe extern "C" fn($($first $(, $rest)*)?) -> c_uint;
        }

        $(signatures!($($rest)*);)?
    };
}

signatures!(A B C D E F G H I J K);

pub struct Entry {
    name: &'static str,
    address: OnceLock<Result<unsafe extern "C" fn()>>,
}

impl Entry {
    pub const fn new(name: &'static str) -> Self {
        let address = OnceLock::new();
        Self { name, address }
    }

    /// # Safety
    /// The driver's function of this name has the arguments of `S`.
    #[inline]
    pub unsafe fn like<S: Signature>(&self, _: S) -> Result<S::Exported> {
        // SAFETY: the library is never unloaded, and both types are pointers to the function.
        unsafe {
            let address = (self.address).get_or_init(|| {
                let found = library()?.get(self.name).map(|symbol| *symbol);
                found.map_err(|error| Error::new(format!("{}: {error}", self.name)))
            });
            Ok(std::mem::transmute_copy(
                address.as_ref().map_err(Error::clone)?,
            ))
        }
    }
}

#[inline]
pub fn check(call: &str, status: Result<c_uint>) -> Result<()> {
    match status? {
        0 => Ok(()),
        status => Err(failure(call, status)),
    }
}

#[cold]
fn failure(call: &str, status: c_uint) -> Error {
    static ERROR_NAME: Entry = Entry::new("cuGetErrorName");
    let signature: unsafe fn(c_uint, *mut *const c_char) -> CUresult = |_, _| unreachable!();
    let mut name = std::ptr::null();
    // SAFETY: the driver stores a static C string, or leaves the pointer null.
    let name = unsafe {
        let _ = ERROR_NAME
            .like(signature)
            .map(|ask| ask(status, &raw mut name));
        match name.is_null() {
            true => c"an unknown error",
            false => CStr::from_ptr(name),
        }
    };
    call_failed(call, &name.to_string_lossy(), status.into())
        .out_of_memory_if(status == CUresult::CUDA_ERROR_OUT_OF_MEMORY as c_uint)
}
