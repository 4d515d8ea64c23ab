//! The device data environment: which host memory has a copy on which device.
//!
//! The tables hold addresses as integers. Bytes move only through a live [`View`](crate::data::View).
//!
//! May import: `base`, `data`, `hal`, `device`.

mod audit;
mod block;
mod coherence;
mod construct;
mod exit;
mod extent;
pub mod host;
mod item;
mod mapped;
mod pinned;
mod ranges;
mod receipt;
mod region;
mod sites;
mod table;
#[cfg(test)]
mod tests;
mod transfer;
mod watch;

pub(crate) use audit::{check_host_read, check_taken_back};
pub use block::{Carrier, Flow, Writable, WritableOwner, conclude, raise};
pub use coherence::is_any_resident;
pub use construct::{Construct, Scope};
pub use exit::Exit;
pub use item::{Item, Map, MapKind};
pub use mapped::{IsMapped, Mapped, require_mapped};
pub(crate) use pinned::{check_device_pointer, locate, pin, unpin};
pub(crate) use receipt::Receipt;
pub(crate) use region::is_hosts_alone;
pub use region::{RegionData, Window, current_bytes, resident_device};
pub use sites::Sites;
pub(crate) use sites::use_at;
pub(crate) use table::{Role, forget};
