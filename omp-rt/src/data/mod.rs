//! The user's data: which types a device can hold, and borrows of them with the type erased.

mod axes;
mod compound;
mod describe;
mod lattice;
mod mapped;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "ndarray")]
mod ndarray;
mod number;
mod primitive;
mod shape;
#[cfg(any(feature = "nalgebra", feature = "ndarray"))]
pub(crate) mod strided;
mod value;
mod view;
mod watch;

pub use axes::Axes;
pub(crate) use axes::{MAX_RANK, Placement};
pub use describe::{record, tagged};
pub(crate) use lattice::Lattice;
pub use mapped::{IsMapped, Mapped, require_mapped};
pub(crate) use number::sealed;
pub use number::{DeviceFloat, DeviceInt, DeviceNum};
pub use shape::{Member, Shape};
pub(crate) use shape::{decode_at, encode_all};
pub use value::{DeviceCopy, DeviceValue, decode, encode};
pub use view::{FixedRank, Section, View, Viewable};
