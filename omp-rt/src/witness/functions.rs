//! Functions and closures that reach a region as values.
//!
//! No bound of generic code can ask for a description, so each is found by its type as the region
//! starts. A `fn` pointer is found by its address.

use std::any::{TypeId, type_name};
use std::ptr::NonNull;
use std::sync::{LazyLock, PoisonError, RwLock};

use foldhash::HashMap;
use omp_compiler::data_type::DataType;
use omp_compiler::lower::Witness;
use omp_compiler::parts::Behaviour;

use super::callee::Callee;
use super::{Describe, Slot, Table, conjure};
use crate::data::{DeviceValue, Field, Link, Pointee, Shape, View};

/// Gives a view of what a closure captures. Its caller promises a closure of the type that it is for.
pub type Captures = unsafe fn(NonNull<u8>) -> View<'static>;

#[derive(Clone, Copy)]
pub struct Function {
    /// Its type, and that of one and of two references to it.
    ids: [TypeId; 3],
    /// For a `fn`, the same for a pointer to it, and its address.
    pointer: Option<([TypeId; 3], usize)>,
    describe: fn() -> Witness,
    captures: Captures,
}

/// What `#[declare_target]` leaves for each function that may be used as a value.
pub struct Registration(pub fn() -> Function);

inventory::collect!(Registration);

#[derive(Default)]
struct Registry {
    /// Each with the number of references that lead to it.
    by_type: HashMap<TypeId, (usize, Option<Function>)>,
    by_address: HashMap<(TypeId, usize), Function>,
}

impl Registry {
    fn add(&mut self, function: Function) {
        let each = function.ids.into_iter().enumerate();
        (self.by_type).extend(each.map(|(depth, id)| (id, (depth, Some(function)))));
        if let Some((ids, address)) = function.pointer {
            for (depth, id) in ids.into_iter().enumerate() {
                self.by_type.insert(id, (depth, None));
                self.by_address.insert((id, address), function);
            }
        }
    }
}

macro_rules! float_functions {
    ($($name:ident)*) => {
        [$(
            by_type(f32::$name, || named(stringify!($name))),
            by_type(f64::$name, || named(stringify!($name))),
        )*]
    };
}

static REGISTRY: LazyLock<RwLock<Registry>> = LazyLock::new(|| {
    let mut registry = Registry::default();
    let declared = inventory::iter::<Registration>
        .into_iter()
        .map(|own| own.0());
    let of_std = float_functions!(abs sqrt cbrt exp exp2 ln log2 log10 sin cos tan atan sinh cosh tanh floor ceil round);
    (of_std.into_iter().chain(declared)).for_each(|function| registry.add(function));
    RwLock::new(registry)
});

fn named(name: &'static str) -> Witness {
    Witness::Named(name, Box::new(Witness::Builtin))
}

fn ids<F>() -> [TypeId; 3] {
    [typeid::of::<F>(), typeid::of::<&F>(), typeid::of::<&&F>()]
}

fn address<P: Copy>(pointer: P) -> ([TypeId; 3], usize) {
    assert_eq!(size_of::<P>(), size_of::<usize>());
    // SAFETY: `P` is a `fn` pointer, whose bytes are an address.
    let address = unsafe { std::mem::transmute_copy::<P, *const ()>(&pointer) };
    (ids::<P>(), address.addr())
}

fn by_type<F>(_: F, describe: fn() -> Witness) -> Function {
    Function {
        ids: ids::<F>(),
        pointer: None,
        describe,
        captures: |_| View::nothing(),
    }
}

/// Describes the function of a slot by itself.
pub fn described<C: Callee>(slot: Slot<C>) -> Witness {
    Table::describe(typeid::of::<C>(), |table| table.open(slot)(table))
}

/// `pointer` is the function as a `fn` pointer.
pub fn function<F, P: Copy, C: Callee>(function: F, pointer: P, _: Slot<C>) -> Function {
    Function {
        pointer: Some(address(pointer)),
        ..by_type(function, || described::<C>(super::slot()))
    }
}

/// rustc gives a small function that calls nothing a copy, and so an address, in each unit of code
/// generation. A call of this prevents that, and is then optimised away.
pub const ONE_ADDRESS: fn() = || {};

/// What a declared closure captures, as `(a, (b, ()))`. The closure holds nothing else.
#[derive(Clone, Copy)]
pub struct Carrier<T>(T);

impl<T> Carrier<T> {
    #[inline]
    pub fn new(captures: T) -> Self {
        Self(captures)
    }

    #[inline]
    pub fn get(&self) -> &T {
        &self.0
    }

    #[inline]
    pub fn slot(&self) -> Slot<T> {
        super::slot()
    }
}

pub fn tie<T>(_: Slot<T>, _: T) {}

pub fn require_value<T: DeviceValue + ?Sized>(_: &T) {}

/// Method lookup finds this before [`LendsNothing`] on a `&&Slot<T>`.
pub trait Lends {
    fn omp_lender(&self) -> Option<Captures>;
}

impl<T: DeviceValue> Lends for &Slot<T> {
    fn omp_lender(&self) -> Option<Captures> {
        // SAFETY: the closure is as large as the one capture, and so is that from its first byte.
        Some(|closure| unsafe { T::omp_pointee(closure.cast(), false) })
    }
}

pub trait LendsNothing {
    fn omp_lender(&self) -> Option<Captures> {
        None
    }
}

impl<T> LendsNothing for Slot<T> {}

/// Notes a closure whose only capture, if it has any, is a `Carrier<T>`.
#[inline]
pub fn closure<F, T, D: Describe>(_: Slot<F>, _: Slot<T>, captures: Option<Captures>, _: Slot<D>) {
    // The macro has missed a capture, or the closure has been coerced to a pointer.
    if size_of::<F>() != size_of::<T>() {
        return;
    }
    add_closure(Function {
        ids: ids::<F>(),
        pointer: None,
        describe: match captures {
            Some(_) => || Table::describe(typeid::of::<D>(), conjure::<D>()),
            None => || {
                Witness::HostOnly(format!(
                    "a device can't hold all that this closure captures, which is `{}`",
                    type_name::<T>()
                ))
            },
        },
        captures: captures.unwrap_or(|_| View::nothing()),
    });
}

/// `pointer` is a closure that has been noted, as a `fn` pointer.
#[inline]
pub fn add_pointer<F, P: Copy>(_: &F, pointer: P) {
    let known = REGISTRY
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .by_type
        .get(&typeid::of::<F>())
        .copied();
    if let Some((_, Some(closure @ Function { pointer: None, .. }))) = known {
        let pointer = Some(address(pointer));
        REGISTRY
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .add(Function { pointer, ..closure });
    }
}

#[inline(never)]
fn add_closure(closure: Function) {
    let is_known = |registry: &Registry| registry.by_type.contains_key(&closure.ids[0]);
    if !is_known(&REGISTRY.read().unwrap_or_else(PoisonError::into_inner)) {
        REGISTRY
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .add(closure);
    }
}

/// The view of a capture that is a function or a closure.
pub fn view<F: ?Sized>(function: &F) -> View<'_> {
    // SAFETY: the address is of a value of that type, which stays borrowed.
    let found = unsafe { find(typeid::of::<F>(), NonNull::from(function).cast()) };
    found.unwrap_or_else(|| View::nothing().behaving(Behaviour::Call(|| unknown(type_name::<F>()))))
}

#[inline(never)]
fn unknown(name: &str) -> Witness {
    let cure = match name.trim_start_matches('&') {
        own if own.contains("dyn ") => {
            "take an `impl Fn` or a `fn`, or an object of a trait of your own"
        }
        own if own.starts_with("fn(") || own.starts_with("for<") => {
            "pass a function of your own that has `#[declare_target]` and is neither generic nor `#[inline]`, or a closure that has it and names its parameters' types"
        }
        own if own.ends_with("{{closure}}") => {
            "put `#[declare_target]` on the closure, in a function that has `#[offload]`"
        }
        _ => "put `#[declare_target]` on the function, or on a closure that calls it",
    };
    Witness::HostOnly(format!("a device has no code for `{name}`: {cure}"))
}

/// # Safety
/// `value` points to a value of the type `id`, which stays borrowed while the view is used.
unsafe fn find(id: TypeId, mut value: NonNull<u8>) -> Option<View<'static>> {
    let registry = REGISTRY.read().unwrap_or_else(PoisonError::into_inner);
    let (depth, function) = *registry.by_type.get(&id)?;
    // SAFETY: the id is of so many references to a closure, a function or a pointer to one.
    unsafe {
        (0..depth).for_each(|_| value = value.cast().read());
        let by_address = || {
            registry
                .by_address
                .get(&(id, value.cast::<*const ()>().read().addr()))
                .copied()
        };
        let function = function.or_else(by_address)?;
        Some((function.captures)(value).behaving(Behaviour::Call(function.describe)))
    }
}

/// A function or a closure among what a closure captures.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Held<F>(pub F);

/// What the type of such a field stands for, in a `#[declare_target]` type.
pub struct Called<F>(F);

#[allow(missing_docs)]
impl<F> Field<Called<F>> {
    pub const OMP_FIELD: &'static Shape = Held::<F>::OMP_SHAPE;

    pub fn omp_put(_: &F, _: &mut [u8]) {}

    pub fn omp_get(_: &[u8]) -> F {
        unreachable!("only plain data is decoded")
    }

    pub fn omp_update(_: &mut F, _: &[u8]) {}
}

macro_rules! links {
    ($([$($generics:ident)*] $own:ty => $function:ty;)*) => {$(
        // SAFETY: it has no bytes on a device, and the link is made for it.
        unsafe impl<$($generics),*> DeviceValue for $own {
            const OMP_SHAPE: &'static Shape = &Shape::of_link::<Self>(Link {
                target: || &const { Shape::of_foreign::<Self>() },
                pointee: Pointee::Dynamic,
                borrow: Some(false),
                is_shared: true,
                // SAFETY: the caller's promise.
                follow: |own, _| unsafe { view(own.cast::<$function>().as_ref()).detached() },
            });

            fn data_type() -> DataType {
                DataType::Reference(DataType::Opaque.into())
            }
        }
    )*};
}

links! {
    [F] Held<F> => F;
    [R] fn() -> R => Self;
    [R A] fn(A) -> R => Self;
    [R A B] fn(A, B) -> R => Self;
    [R A B C] fn(A, B, C) -> R => Self;
    [R A B C D] fn(A, B, C, D) -> R => Self;
    [R A B C D E] fn(A, B, C, D, E) -> R => Self;
    [R A B C D E F] fn(A, B, C, D, E, F) -> R => Self;
}
