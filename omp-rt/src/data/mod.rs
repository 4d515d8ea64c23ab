//! The user's data: which types a device can hold, and borrows of them with the type erased.

mod compound;
mod describe;
mod mapped;
mod number;
mod primitive;
mod shape;
mod value;
mod view;

pub use describe::{record, tagged};
pub use mapped::{IsMapped, Mapped, require_mapped};
pub(crate) use number::sealed;
pub use number::{DeviceFloat, DeviceInt, DeviceNum};
pub use shape::{Member, Shape};
pub use value::{DeviceCopy, DeviceValue, decode, encode};
pub use view::{Section, View, Viewable};
