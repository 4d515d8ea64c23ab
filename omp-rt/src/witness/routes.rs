//! Calls on a parameter `P: Trait + ?Sized`, which may be an object or any other type.
//!
//! Such a call can't name a sibling either, so it goes to the trait's [proxy](super::objects). A *route*
//! then tells the proxy whose method to describe.

use std::marker::PhantomData;
use std::ops::Deref;

use super::objects::{Impl, Proxy, Receiver};
use super::{Table, never};

pub trait Route {
    /// The one impl that every call means, unless the receiver is an object.
    const IMPL: fn() -> Option<Impl> = || None;
}

impl Route for () {}

/// `dyn Trait`, whose proxy takes any route.
pub trait Routed {
    type Proxy<Route>;
}

/// `dyn Trait` has this for each type that may stand for `P`.
#[diagnostic::on_unimplemented(
    message = "device code can't take a `{P}` for a parameter with `?Sized`",
    note = "it takes a type with a size, or a `{Self}`"
)]
pub trait Reaches<P: ?Sized>: Routed {
    const IMPL: fn() -> Option<Impl> = || None;
}

pub struct To<P: ?Sized, Object: ?Sized>(PhantomData<P>, PhantomData<Object>);

impl<P: Dispatches<Object> + ?Sized, Object: Routed + ?Sized> Route for To<P, Object> {
    const IMPL: fn() -> Option<Impl> = P::OMP_IMPL;
}

/// The bound that `P` gets. It is never in scope, so only that bound leads to its method.
pub trait Dispatches<Object: Routed + ?Sized> {
    const OMP_IMPL: fn() -> Option<Impl>;

    fn omp_route<'a, R: ?Sized>(&self, _: &R) -> &'a Object::Proxy<To<Self, Object>> {
        never()
    }
}

impl<P: ?Sized, Object: Reaches<P> + ?Sized> Dispatches<Object> for P {
    const OMP_IMPL: fn() -> Option<Impl> = Object::IMPL;
}

/// Gives any other receiver back.
pub trait Direct {
    fn omp_route<'a, R: ?Sized>(&self, _: &R) -> &'a R {
        never()
    }
}

impl<T: ?Sized> Direct for T {}

/// `(&&&receiver(&value)).omp_peeled()` is the value behind up to two pointers.
pub trait Peels {
    type Inner: ?Sized;

    fn omp_peeled<'a>(&self) -> &'a Self::Inner {
        never()
    }
}

impl<R: Deref<Target: Deref> + ?Sized> Peels for &&Receiver<R> {
    type Inner = <R::Target as Deref>::Target;
}

impl<R: Deref + ?Sized> Peels for &Receiver<R> {
    type Inner = R::Target;
}

impl<R: ?Sized> Peels for Receiver<R> {
    type Inner = R;
}

impl Table {
    /// Describes a method of a proxy.
    pub fn routed<R: Route, P: Proxy>(&mut self, method: &str) {
        match R::IMPL().and_then(|own| (own.methods)(method)) {
            Some(witness) => self.without_body(witness),
            None => self.dynamic::<P>(),
        }
    }
}
