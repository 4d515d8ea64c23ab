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
use crate::data::{DeviceValue, Link, Pointee, Shape, View};

/// Gives a view of what a closure captures. Its caller promises a closure of the type that it is for.
type Captures = unsafe fn(NonNull<u8>) -> View<'static>;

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
            builtin(f32::$name, f32::$name as fn(f32) -> f32, || named(stringify!($name))),
            builtin(f64::$name, f64::$name as fn(f64) -> f64, || named(stringify!($name))),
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

fn builtin<F, P: Copy>(_: F, pointer: P, describe: fn() -> Witness) -> Function {
    assert_eq!(size_of::<P>(), size_of::<usize>());
    // SAFETY: `P` is a `fn` pointer, whose bytes are an address.
    let address = unsafe { std::mem::transmute_copy::<P, *const ()>(&pointer) }.addr();
    Function {
        ids: ids::<F>(),
        pointer: Some((ids::<P>(), address)),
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
    builtin(function, pointer, || described::<C>(super::slot()))
}

/// rustc gives a small function that calls nothing a copy, and so an address, in each unit of code
/// generation. A call of this prevents that, and is then optimised away.
pub const ONE_ADDRESS: fn() = || {};

/// What a declared closure captures. The closure holds nothing else.
#[derive(Clone, Copy)]
pub struct Carrier<T>(T);

impl<T: Copy> Carrier<T> {
    #[inline]
    pub fn new(captures: T) -> Self {
        Self(captures)
    }

    #[inline]
    pub fn get(&self) -> T {
        self.0
    }
}

/// Notes a closure whose only capture, if it has any, is a `Carrier<T>`.
#[inline]
pub fn closure<F, T: DeviceValue, D: Describe>(_: Slot<F>, _: Slot<T>, _: D) {
    const {
        assert!(
            size_of::<F>() == size_of::<T>(),
            "a declared closure has a capture that its macro missed"
        )
    };
    add_closure(Function {
        ids: ids::<F>(),
        pointer: None,
        describe: || Table::describe(typeid::of::<D>(), conjure::<D>()),
        // SAFETY: the closure is as large as the one capture, and so is that from its first byte.
        captures: |closure| unsafe { T::omp_pointee(closure.cast(), false) },
    });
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
    found.unwrap_or_else(|| {
        View::nothing().behaving(Behaviour::Call(|| {
            Witness::HostOnly(format!(
                "a device has no code for this `{}`: put `#[declare_target]` on the closure or the function that is passed for it, which must be neither generic nor a method",
                type_name::<F>()
            ))
        }))
    })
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

macro_rules! pointers {
    ($(($($argument:ident)*))*) => {$(
        // SAFETY: it has no bytes on a device, and the link is made for it.
        unsafe impl<R, $($argument),*> DeviceValue for fn($($argument),*) -> R {
            const OMP_SHAPE: &'static Shape = &Shape::of_link::<Self>(Link {
                target: || &const { Shape::of_foreign::<Self>() },
                pointee: Pointee::Dynamic,
                borrow: Some(false),
                is_shared: true,
                // SAFETY: the caller's promise.
                follow: |pointer, _| unsafe { view(pointer.cast::<Self>().as_ref()).detached() },
            });

            fn data_type() -> DataType {
                DataType::Reference(DataType::Opaque.into())
            }
        }
    )*};
}

pointers!(() (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F));
