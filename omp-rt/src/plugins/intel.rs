//! What Intel's GPU driver does not report, through Level Zero or through OpenCL.

/// What to leave of local memory for the lock, which the compiler adds with padding.
pub const LOCK_BYTES: u32 = 64;

/// Whether the compiler emulates 64-bit atomics on local memory with a lock. It does for every GPU
/// but Ponte Vecchio before Xe2, and those are the ones that have sub-groups of 8.
pub fn locks_64_bit_local_atomics(narrowest_sub_group: Option<u32>) -> bool {
    narrowest_sub_group.is_none_or(|width| width < 16)
}
