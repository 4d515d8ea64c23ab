//! Trait objects. A method's sibling can't be called on one, so a call goes to a *proxy*: a type of
//! the trait's own, whose siblings tell the lowering to choose an impl as the region runs.

use std::any::TypeId;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use omp_compiler::data_type::Methods;
use omp_compiler::lower::Witness;
pub use omp_compiler::parts::Behaviour;

use super::{Table, never};

/// `dyn Trait`, for a declared trait.
pub trait Object {
    type Proxy;
}

/// A proxy for a trait that no pointer implements, so that a call on a pointer reaches the object.
pub trait Forwarded {}

/// An object, or pointers to one. `Depth` keeps the impls apart.
pub trait Leads<Depth> {
    type Proxy;
}

impl<T: Object + ?Sized> Leads<()> for T {
    type Proxy = T::Proxy;
}

macro_rules! pointers {
    ($($pointer:ty $(: $bound:ident)?),*) => {$(
        impl<T: Leads<Depth $(, Proxy: $bound)?> + ?Sized, Depth> Leads<(Depth,)> for $pointer {
            type Proxy = T::Proxy;
        }
    )*};
}

pointers!(&T, &mut T, Box<T>: Forwarded, Rc<T>: Forwarded, Arc<T>: Forwarded);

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

/// An impl for a type that device code may coerce to an object: the ids of the trait's proxy and of
/// the type, and the methods.
pub struct Registration(pub fn() -> (Option<TypeId>, TypeId, Methods));

inventory::collect!(Registration);

pub fn id<T: ?Sized>() -> TypeId {
    typeid::of::<T>()
}

/// Describes any method of the proxy `P`.
pub fn dynamic<P>(table: &mut Table) {
    table.without_body(Witness::Dynamic(|wanted| {
        let mut all = inventory::iter::<Registration>
            .into_iter()
            .map(|own| own.0());
        let found = all.find(|(proxy, own, _)| *proxy == Some(id::<P>()) && *own == wanted);
        found.map(|(.., methods)| methods)
    }));
}
