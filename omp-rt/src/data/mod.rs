//! The user's data: which types a device can hold, and borrows of them with the type erased.
//!
//! May import: `base`.

mod axes;
mod compound;
mod describe;
#[cfg(feature = "glam")]
mod glam;
mod lattice;
#[cfg(feature = "nalgebra")]
pub(crate) mod nalgebra;
#[cfg(feature = "ndarray")]
mod ndarray;
mod primitive;
#[cfg(feature = "rand")]
mod rand;
mod shape;
#[cfg(any(feature = "nalgebra", feature = "ndarray"))]
pub(crate) mod strided;
mod value;
mod view;

pub use axes::Axes;
pub(crate) use axes::{MAX_RANK, Placement};
pub use describe::{record, tagged};
pub(crate) use lattice::Lattice;
pub use shape::{Member, Shape};
pub(crate) use shape::{decode_at, encode_all};
pub use value::{DeviceCopy, DeviceValue, decode, encode};
pub use view::{FixedRank, Section, View, Viewable};
