//! Smart pointers, and the unchecked forms of methods, which a device checks all the same.

use std::rc::Rc;
use std::slice::SliceIndex;
use std::sync::{Arc, OnceLock};

use omp_macros::device_library;

use crate::data::DeviceValue;

macro_rules! pointers {
    ($($name:ident for $pointer:ident $({ $($more:tt)* })?;)*) => {$(
        #[device_library]
        #[origin(Unprobed)]
        impl<T: ?Sized> $name<T> for $pointer<T> {
            fn as_ref(&self) -> &T {
                assume!(self)
            }

            $($($more)*)?
        }
    )*};
}

pointers! {
    BoxMethods for Box {
        fn as_mut(&mut self) -> &mut T {
            assume!(self)
        }
    };
    RcMethods for Rc {
        fn clone(&self) -> Rc<T> {
            assume!(self)
        }
    };
    ArcMethods for Arc {
        fn clone(&self) -> Arc<T> {
            assume!(self)
        }
    };
}

/// A device has only one that has been set.
#[device_library]
#[origin(Unprobed)]
impl<T: DeviceValue> OnceMethods<T> for OnceLock<T> {
    fn get(&self) -> Option<&T> {
        let value: &T = assume!(self);
        Some(value)
    }
}

#[device_library]
#[origin(Unprobed)]
impl<T> UncheckedMethods<T> for [T] {
    fn get_unchecked<I: SliceIndex<[T]>>(&self, index: I) -> &I::Output {
        &self[index]
    }

    fn get_unchecked_mut<I: SliceIndex<[T]>>(&mut self, index: I) -> &mut I::Output {
        &mut self[index]
    }
}

/// A pointer that a device follows without calling any code.
#[diagnostic::on_unimplemented(
    message = "device code can't call `as_deref` on an `Option<{Self}>`",
    note = "use `as_ref`"
)]
pub trait Transparent: std::ops::Deref<Target: DeviceValue> + DeviceValue {}

impl<T: DeviceValue> Transparent for Vec<T> {}
impl Transparent for String {}
impl<T: DeviceValue + ?Sized> Transparent for Box<T> {}
impl<T: DeviceValue + ?Sized> Transparent for Rc<T> {}
impl<T: DeviceValue + ?Sized> Transparent for Arc<T> {}
impl<T: DeviceValue + ?Sized> Transparent for &T {}
impl<T: DeviceValue + ?Sized> Transparent for &mut T {}

#[device_library]
#[origin(Unprobed)]
impl<T: DeviceValue> OptionalPointerMethods<T> for Option<T> {
    fn as_deref(&self) -> Option<&T::Target>
    where
        T: Transparent,
    {
        assume!(self.as_ref())
    }

    fn as_deref_mut(&mut self) -> Option<&mut T::Target>
    where
        T: Transparent,
    {
        assume!(self.as_mut())
    }

    fn unwrap_unchecked(self) -> T {
        self.unwrap()
    }
}
