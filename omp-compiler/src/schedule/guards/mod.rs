//! Rewrites a region whose dependences are undecided into one that threads may share.

mod claims;
mod updates;

use crate::Region;
use crate::plan::guards::Guard;

/// The buffers and the parameters that it adds follow the region's.
pub(crate) fn apply(region: &Region, guard: &Guard) -> Region {
    match guard {
        Guard::Atomics(loads) => updates::make_atomic(region.clone(), loads),
        Guard::Claims(claims) => claims::insert(region.clone(), claims),
    }
}
