//! Trait objects. A method's sibling can't be called on one, so a call goes to a *proxy*: a type of
//! the trait's own, whose siblings tell the lowering to choose an impl as the region runs.

use std::any::{TypeId, type_name};
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use omp_compiler::data_type::Methods;
use omp_compiler::lower::Witness;
use omp_compiler::parts::Behaviour;

use super::{Slot, Table, never, slot};
use crate::data::{Concrete, Shape};

/// `dyn Trait`, for a declared trait.
pub trait Object {
    type Proxy;
}

pub trait Proxy {
    type Object: ?Sized;

    /// Whether a pointer to the object implements the trait too, so that a call may mean that impl.
    fn has_rival() -> bool;
}

pub fn probe<Pointer, Object: ?Sized>() -> Slot<(Pointer, PhantomData<Object>)> {
    slot()
}

/// Method lookup finds this after the trait's own test of a [`probe`].
pub trait ImplementsNothing {
    fn omp_implements(&self) -> bool {
        false
    }
}

impl<T> ImplementsNothing for Slot<T> {}

/// An object, or pointers to one. `Depth` keeps the impls apart.
pub trait Leads<Depth> {
    type Proxy;
}

impl<T: Object + ?Sized> Leads<()> for T {
    type Proxy = T::Proxy;
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<T: Leads<Depth> + ?Sized, Depth> Leads<(Depth,)> for $pointer {
            type Proxy = T::Proxy;
        }
    )*};
}

pointers!(&T, &mut T, Box<T>, Rc<T>, Arc<T>);

/// `(&&receiver(&value)).omp_receiver()` is the value's proxy if it has one, and else the value.
pub struct Receiver<R: ?Sized>(PhantomData<R>);

pub fn receiver<R: ?Sized>(_: *const R) -> Receiver<R> {
    never()
}

pub trait ToProxy<Depth> {
    type Proxy;

    fn omp_receiver<'a>(&self) -> &'a Self::Proxy {
        never()
    }
}

impl<R: Leads<Depth> + ?Sized, Depth> ToProxy<Depth> for &Receiver<R> {
    type Proxy = R::Proxy;
}

pub trait ToItself<R: ?Sized> {
    fn omp_receiver<'a>(&self) -> &'a R {
        never()
    }
}

impl<R: ?Sized> ToItself<R> for Receiver<R> {}

/// One type's impl of a trait.
pub struct Impl {
    /// Those of the object and of the type.
    ids: [TypeId; 2],
    pub methods: Methods,
}

impl Impl {
    pub fn new<Object: ?Sized, T>(methods: Methods) -> Self {
        let ids = [typeid::of::<Object>(), typeid::of::<T>()];
        Self { ids, methods }
    }
}

/// An impl for a type that device code may coerce to an object.
pub struct Registration(pub fn() -> Option<Impl>);

inventory::collect!(Registration);

pub fn concrete<T>(shape: &'static Shape, own: Option<Impl>) -> Concrete {
    let unknown = &const {
        Shape::unusable::<T>(|| {
            format!(
                "is a `{}`, which a device can't hold: put `#[declare_target]` on that type, and give each parameter of a generic impl the bound `DeviceValue`",
                type_name::<T>()
            )
        })
    };
    own.map_or_else(undeclared::<T>, |own| Concrete {
        shape: if shape.is_opaque() { unknown } else { shape },
        behaviour: Behaviour::Methods(own.methods),
    })
}

pub fn undeclared<T: ?Sized>() -> Concrete {
    Concrete {
        shape: &const { Shape::of_foreign::<T>() },
        behaviour: Behaviour::Methods(|method| {
            Some(Witness::HostOnly(format!(
                "one of the objects is a `{}`, whose `{method}` a device doesn't have: put `#[declare_target]` on that impl, and on the type",
                type_name::<T>()
            )))
        }),
    }
}

impl Table {
    /// Describes any method of an object.
    pub(super) fn dynamic<P: Proxy>(&mut self) {
        if P::has_rival() {
            return self.without_body(Witness::HostOnly(format!(
                "a pointer to a `{}` has an impl of that trait itself, and a device can't tell which one a call means: remove that impl",
                type_name::<P::Object>()
            )));
        }
        self.without_body(Witness::Dynamic(|wanted| {
            let mut all = inventory::iter::<Registration>
                .into_iter()
                .filter_map(|own| own.0());
            let found = all.find(|own| own.ids == [typeid::of::<P::Object>(), wanted]);
            found.map(|own| own.methods)
        }));
    }
}

/// Lets a region have an object. `$concrete` is the trait's hidden method.
#[doc(hidden)]
#[macro_export]
macro_rules! impl_device_object {
    ([$($generics:tt)*] [$object:ty] [$($bounds:tt)*] [$proxy:ty] [$concrete:expr]) => {
        impl $($generics)* $crate::__private::objects::Object for $object $($bounds)* {
            type Proxy = $proxy;
        }

        impl $($generics)* $crate::__private::lookup::Plain<()> for $object $($bounds)* {}

        // SAFETY: the view is of the type that the object has.
        unsafe impl $($generics)* $crate::__private::data::DeviceValue for $object $($bounds)* {
            const OMP_POINTEE: $crate::__private::data::Pointee = $crate::__private::data::Pointee::Dynamic;

            fn data_type() -> $crate::__private::DataType {
                $crate::__private::DataType::Opaque
            }

            unsafe fn omp_pointee(object: ::core::ptr::NonNull<Self>, mutable: bool) -> $crate::__private::data::View<'static> {
                // SAFETY: the caller's promise.
                unsafe {
                    let own = $concrete(object.as_ref());
                    $crate::__private::data::View::from_raw(object.cast(), own.shape, None, mutable).behaving(own.behaviour)
                }
            }
        }

        impl $($generics)* $crate::__private::data::Viewable for $object $($bounds)* {
            type Element = ();
            type Rank = ();

            fn omp_view(&self) -> $crate::__private::data::View<'_> {
                // SAFETY: the view ends with this borrow.
                unsafe { $crate::__private::data::DeviceValue::omp_pointee(::core::ptr::NonNull::<Self>::from(self), false) }
            }

            fn omp_view_mut(&mut self) -> $crate::__private::data::View<'_> {
                // SAFETY: the view ends with this borrow.
                unsafe { $crate::__private::data::DeviceValue::omp_pointee(::core::ptr::NonNull::<Self>::from(self), true) }
            }
        }
    };
}

pub use impl_device_object as object;
