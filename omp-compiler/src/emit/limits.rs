//! Refuses a scheduled kernel that the device can't launch.

use super::Usage;
use crate::ir::Kernel;
use crate::target::{max_group_size, refuse_if};
use crate::{Refusal, Target};

/// Whether the device can launch a kernel as it is scheduled.
pub(super) fn check_launch(kernel: &Kernel, usage: &Usage, target: &Target) -> Result<(), Refusal> {
    let (needed, limit) = (usage.local_bytes, target.local_memory_bytes);
    refuse_if(needed > limit.into(), || {
        format!(
            "a team needs {needed} bytes of local memory, and this device has {limit}; make the \
             team's arrays smaller"
        )
    })?;
    let sides = kernel.group_size.unwrap_or([1; 3]).map(u64::from);
    let threads = sides.into_iter().fold(1, u64::saturating_mul);
    let limit = max_group_size(kernel, target);
    refuse_if(threads > limit.into(), || {
        format!(
            "a team has {threads} threads, and this device has room for {limit}; lower \
             `thread_limit`"
        )
    })?;
    let pointers = 8 * kernel.buffers().count() as u32;
    let needed = (kernel.parameters.iter()).fold(pointers, |end, scalar| {
        end.next_multiple_of(scalar.bytes()) + scalar.bytes()
    });
    let limit = target.max_argument_bytes;
    refuse_if(needed > limit, || {
        format!(
            "the kernel's arguments take {needed} bytes, and this device allows {limit}; capture \
             fewer separate slices"
        )
    })
}
