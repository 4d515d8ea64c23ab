//! Has a GPU's driver unroll the loops that would otherwise keep a private array out of registers.

use crate::analysis::recurrence::Place;
use crate::ir::structure::{any, is_loop, is_private};
use crate::ir::walk::walk_mut;
use crate::ir::{For, Kernel, Statement};
use crate::{DeviceClass, Target};

/// The schedules unroll any inner loop of up to this many iterations, and so do the drivers.
pub const MOST_UNROLLED: u64 = 16;
/// A longer array would take too many of a thread's registers.
const LONGEST_ARRAY: i128 = 32;

/// Whether it is a somewhat longer loop than that, with constant bounds, which uses a private array.
pub fn walks_array(kernel: &Kernel, range: &For) -> bool {
    let uses_array = |one: &Statement| {
        matches!(Place::touched(kernel, one), Some((Place::Element(memory, ..), ..))
            if is_private(kernel, memory))
    };
    let [Some(start), Some(end)] = [range.start, range.end].map(|own| kernel.as_constant(own))
    else {
        return false;
    };
    let trips = end.as_integer().saturating_sub(start.as_integer());
    (i128::from(MOST_UNROLLED) + 1..=LONGEST_ARRAY).contains(&trips)
        && !any(&range.body, is_loop)
        && any(&range.body, uses_array)
}

pub(super) fn run(mut kernel: Kernel, target: &Target) -> Kernel {
    let mut body = std::mem::take(&mut kernel.body);
    walk_mut(&mut body, &mut |statement| {
        if let Statement::For(range) = statement {
            range.unroll |= target.class == DeviceClass::Gpu && walks_array(&kernel, range);
        }
    });
    Kernel { body, ..kernel }
}
