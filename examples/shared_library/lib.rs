//! A shared library with a C interface. It finds its device when it is first called.
//!
//! `examples/shared_library/run` builds it, and calls it from C and from Python.

use std::cell::RefCell;
use std::error::Error;
use std::ffi::{CString, c_char};
use std::panic::{self, AssertUnwindSafe};
use std::{ptr, slice};

use omp_offload::prelude::*;

/// Reads `table` at fractional positions, between its entries.
#[offload]
fn interpolate(table: &[f32], positions: &mut [f32]) -> Result<(), omp_offload::Error> {
    #[target(teams, distribute, parallel_for, fallible)]
    for x in positions.iter_mut() {
        let (below, above) = (table[x.floor() as usize], table[x.ceil() as usize]);
        *x = below + (above - below) * x.fract();
    }
}

thread_local!(static MESSAGE: RefCell<CString> = RefCell::default());

/// Gives null, or the message of an error or a panic. A panic that reached C would end the process.
fn guarded(call: impl FnOnce() -> Result<(), Box<dyn Error>>) -> *const c_char {
    let message = match panic::catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => return ptr::null(),
        Ok(Err(error)) => error.to_string(),
        Err(panic) => panic
            .downcast()
            .map_or_else(|_| "the library panicked".to_owned(), |text| *text),
    };
    let message = CString::new(message.replace('\0', "")).unwrap_or_default();
    // A thread that is ending may have lost its variables.
    let kept = MESSAGE.try_with(|kept| {
        kept.replace(message);
        kept.borrow().as_ptr()
    });
    kept.unwrap_or(c"the call failed".as_ptr())
}

/// See `lookup.h`.
#[unsafe(no_mangle)]
pub extern "C" fn lookup_count_devices(count: Option<&mut usize>) -> *const c_char {
    guarded(|| {
        *count.ok_or("count is null")? = omp_get_num_devices();
        Ok(())
    })
}

/// See `lookup.h`.
///
/// # Safety
/// Each pointer is null, or has that many elements. The two arrays don't overlap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn lookup_interpolate(
    table: *const f32,
    table_length: usize,
    positions: *mut f32,
    count: usize,
) -> *const c_char {
    guarded(|| {
        if table.is_null() || positions.is_null() {
            return Err("an array is null".into());
        }
        // SAFETY: the caller vouches for the length.
        let table = unsafe { slice::from_raw_parts(table, table_length) };
        // SAFETY: the same, and that nothing else uses these elements.
        let positions = unsafe { slice::from_raw_parts_mut(positions, count) };
        Ok(interpolate(table, positions)?)
    })
}
