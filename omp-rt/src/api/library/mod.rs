//! `std`'s functions as a device has them, written in the Rust that regions take.
//!
//! Nothing here runs on the host, which has the real ones. On a device integer arithmetic wraps, so
//! `a + b` is all that `wrapping_add` needs. A function with no body is built into the compiler.
//! `assume!(x)` is `x` under any type, and `host!(x)` is a constant that the host works out.
//! A name that starts with `omp_` is the library's own, and `docs/language.md` and `docs/arrays.md`
//! list the rest.

mod ascii;
mod atomic;
pub mod bounds;
#[cfg(feature = "num-complex")]
mod complex;
mod conversion;
mod float;
pub mod functions;
#[cfg(feature = "glam")]
mod glam;
mod integer;
mod iterator;
#[cfg(feature = "libm")]
mod libm;
pub mod math;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "ndarray")]
mod ndarray;
pub mod number;
mod option;
mod outcome;
#[cfg(any(feature = "glam", feature = "rand"))]
mod parts;
mod patterns;
mod pointers;
#[cfg(feature = "rand")]
mod rand;
mod range;
pub mod routines;
mod slice;
#[cfg(any(feature = "nalgebra", feature = "ndarray"))]
mod strided;
mod text;
pub mod threads;
pub(crate) mod value;
pub mod vector;
mod wrapping;

pub use value::GenericNumberMethods;

/// The free functions of other crates.
pub mod foreign {
    #[cfg(feature = "glam")]
    pub use super::glam::functions::*;
    #[cfg(feature = "libm")]
    pub use super::libm::functions::*;
}

/// The probes that `#[device_library]` writes for the methods of `std`'s types.
pub mod probes {
    #[cfg(feature = "num-complex")]
    pub use super::complex::*;
    pub use super::{
        ascii::*, conversion::*, float::*, integer::*, iterator::*, option::*, patterns::*,
        range::*, slice::*, text::*, value::*, vector::*,
    };
}

/// The traits in which device code's method calls find their siblings. They come without their
/// names, which could hide the user's.
pub mod methods {
    pub use super::ascii::{AsciiMethods as _, CharMethods as _};
    pub use super::atomic::AtomicMethods as _;
    pub use super::bounds::AsPrimitiveMethods as _;
    #[cfg(feature = "num-complex")]
    pub use super::complex::ComplexMethods as _;
    pub use super::conversion::{IntegerConversions as _, SliceConversions as _};
    pub use super::float::{BitMethods as _, FloatMethods as _, HalfMethods as _};
    #[cfg(feature = "glam")]
    pub use super::glam::methods::*;
    pub use super::integer::{
        ByteMethods as _, IntegerMethods as _, SignedMethods as _, UnsignedMethods as _,
        WidthMethods as _,
    };
    pub use super::iterator::methods::*;
    #[cfg(feature = "libm")]
    pub use super::libm::LibmMethods as _;
    #[cfg(feature = "nalgebra")]
    pub use super::nalgebra::methods::*;
    #[cfg(feature = "ndarray")]
    pub use super::ndarray::methods::*;
    pub use super::option::{OptionMethods as _, ResultMethods as _};
    pub use super::patterns::PatternMethods as _;
    pub use super::pointers::{
        ArcMethods as _, BoxMethods as _, OnceMethods as _, OptionalPointerMethods as _,
        RcMethods as _, UncheckedMethods as _,
    };
    #[cfg(feature = "rand")]
    pub use super::rand::methods::*;
    pub use super::range::{FloatRangeMethods as _, IndexingMethods as _, RangeMethods as _};
    pub use super::slice::{
        ArrayMethods as _, NestedSliceMethods as _, PieceMethods as _, SliceMethods as _,
    };
    #[cfg(any(feature = "nalgebra", feature = "ndarray"))]
    pub use super::strided::StridedMethods as _;
    pub use super::text::{StringMethods as _, TextMethods as _};
    pub use super::value::{
        BoolMethods as _, CastMethods as _, CloneMethods as _, NumberMethods as _,
        OrderMethods as _, OrderingMethods as _, ToFloatMethods as _, TotalOrderMethods as _,
        ValueMethods as _, ZeroMethods as _,
    };
    pub use super::vector::{CollectMethods as _, CopyingMethods as _, VectorMethods as _};
}
