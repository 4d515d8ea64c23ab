//! Pointers and collections: values whose data lie elsewhere.

use std::borrow::Cow;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};

use omp_compiler::data_type::DataType;
use omp_compiler::parts::Behaviour;

use super::{DeviceValue, Shape, View};

/// What kind of thing a pointer leads to.
#[derive(Clone, Copy, PartialEq)]
pub enum Pointee {
    One,
    Slice,
    /// Another crate's array, with strides.
    Array,
    /// The number in one of `std`'s atomics.
    Atomic,
    /// A trait object or a function, whose view has its own type.
    Dynamic,
}

#[derive(Clone, Copy)]
pub struct Link {
    /// The type that it points at, or that of the elements. It may be the link's own holder.
    pub(crate) target: fn() -> &'static Shape,
    pub(crate) pointee: Pointee,
    /// Whether it is a mutable reference. An owner is no reference.
    pub(crate) borrow: Option<bool>,
    /// Whether others may point at the same data, which nothing then changes.
    pub(crate) is_shared: bool,
    /// Its caller promises a value of the link's type that stays borrowed, exclusively if `mutable`.
    pub(crate) follow: unsafe fn(NonNull<u8>, mutable: bool) -> View<'static>,
}

impl Link {
    /// For a pointer that nothing can write through.
    pub const fn shared<P: Deref<Target: DeviceValue>>(borrow: Option<bool>) -> Self {
        Self {
            target: || P::Target::OMP_SHAPE,
            pointee: P::Target::OMP_POINTEE,
            borrow,
            is_shared: true,
            // SAFETY: the caller's promise.
            follow: |link, _| unsafe {
                DeviceValue::omp_pointee(NonNull::from(&**link.cast::<P>().as_ref()), false)
            },
        }
    }

    pub const fn exclusive<P: DerefMut<Target: DeviceValue>>(borrow: Option<bool>) -> Self {
        Self {
            is_shared: false,
            // SAFETY: the caller's promise.
            follow: |link, mutable| unsafe {
                let target = match mutable {
                    true => NonNull::from(&mut **link.cast::<P>().as_mut()),
                    false => NonNull::from(&**link.cast::<P>().as_ref()),
                };
                DeviceValue::omp_pointee(target, mutable)
            },
            ..Self::shared::<P>(borrow)
        }
    }
}

macro_rules! links {
    ($([$($generics:tt)*] $ty:ty: $link:ident($borrow:expr) => $data_type:expr;)*) => {$(
        // SAFETY: it has no bytes on a device, and the link is made for it.
        unsafe impl<$($generics)*> $crate::data::DeviceValue for $ty {
            const OMP_SHAPE: &'static $crate::data::Shape =
                &$crate::data::Shape::of_link::<Self>($crate::data::Link::$link::<Self>($borrow));

            fn data_type() -> DataType {
                $data_type
            }
        }
    )*};
}

#[cfg(feature = "ndarray")]
pub(super) use links;

fn reference<T: DeviceValue + ?Sized>() -> DataType {
    DataType::Reference(Arc::new(T::data_type()))
}

// A counted pointer is a reference on a device, where nothing can see its count.
links! {
    [T: DeviceValue + ?Sized] &T: shared(Some(false)) => reference::<T>();
    [T: DeviceValue + ?Sized] &mut T: exclusive(Some(true)) => reference::<T>();
    [T: DeviceValue + ?Sized] Rc<T>: shared(Some(false)) => reference::<T>();
    [T: DeviceValue + ?Sized] Arc<T>: shared(Some(false)) => reference::<T>();
    [T: DeviceValue + ToOwned + ?Sized] Cow<'_, T>: shared(None) => reference::<T>();
    [T: DeviceValue, F: FnOnce() -> T] LazyLock<T, F>: shared(Some(false)) => reference::<T>();
    [T: DeviceValue + ?Sized] Box<T>: exclusive(None) => reference::<T>();
    [T: DeviceValue] Vec<T>: exclusive(None) => DataType::Vector(Arc::new(T::data_type()));
    [] String: exclusive(None) => <Vec<u8>>::data_type();
}

// SAFETY: the view is of the slice's own elements.
unsafe impl<T: DeviceValue> DeviceValue for [T] {
    const OMP_SHAPE: &'static Shape = T::OMP_SHAPE;
    const OMP_POINTEE: Pointee = Pointee::Slice;

    fn data_type() -> DataType {
        DataType::Slice(Arc::new(T::data_type()))
    }

    #[inline]
    unsafe fn omp_pointee(slice: NonNull<Self>, mutable: bool) -> View<'static> {
        // SAFETY: the caller's promise.
        unsafe { View::from_raw(slice.cast(), T::OMP_SHAPE, Some(slice.len()), mutable) }
    }
}

// SAFETY: it is a slice of bytes, and its view is never mutable, so they stay valid text.
unsafe impl DeviceValue for str {
    const OMP_SHAPE: &'static Shape = u8::OMP_SHAPE;
    const OMP_POINTEE: Pointee = Pointee::Slice;

    fn data_type() -> DataType {
        <[u8]>::data_type()
    }

    #[inline]
    unsafe fn omp_pointee(text: NonNull<Self>, _: bool) -> View<'static> {
        // SAFETY: the caller's promise.
        unsafe { DeviceValue::omp_pointee(NonNull::from(text.as_ref().as_bytes()), false) }
    }
}

/// The type behind a trait object, and its impl of the trait.
#[derive(Clone, Copy)]
pub struct Concrete {
    pub shape: &'static Shape,
    pub behaviour: Behaviour,
}

impl Concrete {
    pub(super) fn is_same(&self, other: &Self) -> bool {
        (self.shape.id)() == (other.shape.id)()
            && match (self.behaviour, other.behaviour) {
                (Behaviour::Call(own), Behaviour::Call(other)) => std::ptr::fn_addr_eq(own, other),
                _ => true,
            }
    }
}
