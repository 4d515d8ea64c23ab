//! The user's data: which types a device can hold, and borrows of them with the type erased.
//!
//! May import: `base`.

mod atomics;
mod axes;
mod compound;
mod describe;
#[cfg(feature = "glam")]
mod glam;
mod lattice;
mod links;
#[cfg(feature = "nalgebra")]
pub(crate) mod nalgebra;
#[cfg(feature = "ndarray")]
mod ndarray;
mod parse_error;
mod parts;
mod primitive;
#[cfg(feature = "rand")]
mod rand;
mod remote;
mod scatter;
mod shape;
#[cfg(any(feature = "nalgebra", feature = "ndarray"))]
pub(crate) mod strided;
#[cfg(any(feature = "glam", feature = "rand"))]
mod unit_enum;
mod value;
mod view;

pub use atomics::AtomicCell;
pub(crate) use atomics::take_turn;
pub use axes::Axes;
pub(crate) use axes::{MAX_RANK, Placement};
pub use describe::{once_inside, record};
pub(crate) use lattice::Lattice;
pub use links::{Concrete, Link, Pointee};
pub use parse_error::ParseFailure;
pub(crate) use parts::Parts;
pub use remote::{Mirrored, Remote};
pub(crate) use scatter::{Run, Scatter};
pub use shape::{Member, Shape};
pub(crate) use shape::{decode_at, encode_all};
pub use value::{Capturable, DeviceCopy, DeviceValue, Field, OpaqueField, decode, encode};
pub use view::{FixedRank, Section, Unviewable, View, Viewable};
