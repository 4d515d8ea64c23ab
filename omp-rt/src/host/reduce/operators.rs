//! How two elements of a reduction become one, and what a task's copy starts as.

use std::any::Any;
use std::marker::PhantomData;
use std::num::Wrapping;
use std::ops;

use crate::data::{DeviceCopy, decode};
use crate::witness::operators as markers;
use crate::witness::{Form, Operand, Unit};

#[diagnostic::on_unimplemented(
    message = "`reduction` can't combine values of type `{E}` in this way",
    note = "an operator needs a `#[declare_target]` impl, `min` and `max` need numbers, and a function must be `fn(T, T) -> T`"
)]
pub trait Merge<E>: Copy + Send {
    fn merge(self, early: E, late: E) -> E;

    /// Whether these are integers that `merge` adds, and their sum would wrap.
    fn overflows(self, _early: E, _late: E) -> bool {
        false
    }
}

#[derive(Clone, Copy)]
pub struct Function<F>(pub F);

impl<E, F: Fn(E, E) -> E + Copy + Send> Merge<E> for Function<F> {
    fn merge(self, early: E, late: E) -> E {
        self.0(early, late)
    }
}

macro_rules! extremes {
    ($($name:ident $beats:tt),*) => {$(
        #[derive(Clone, Copy)]
        pub struct $name;

        /// As `f32::min` has it, a NaN loses to a number.
        impl<E: DeviceCopy + Operand + num_traits::Num + PartialOrd> Merge<E> for $name {
            fn merge(self, early: E, late: E) -> E {
                if late $beats early || early.partial_cmp(&early).is_none() { late } else { early }
            }
        }
    )*};
}

extremes!(Min <, Max >);

/// The choice between `a + b` and `a += b`, of which a struct may declare only one.
pub struct Forms<Op, E>(PhantomData<(Op, E)>);

pub fn forms<Op, E>(_: Op, _: &mut [E]) -> Forms<Op, E> {
    Forms(PhantomData)
}

pub struct Chosen<Op, const IN_PLACE: bool>(PhantomData<fn() -> Op>);
pub type ByValue<Op> = Chosen<Op, false>;
pub type InPlace<Op> = Chosen<Op, true>;

impl<Op, const IN_PLACE: bool> Chosen<Op, IN_PLACE> {
    pub(super) const NEW: Self = Self(PhantomData);
}

impl<Op, const IN_PLACE: bool> Clone for Chosen<Op, IN_PLACE> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Op, const IN_PLACE: bool> Copy for Chosen<Op, IN_PLACE> {}

/// Returns early if the operands are integers. They wrap in a debug build too, since the loop may
/// say `wrapping_add`.
macro_rules! wrap_integers {
    ($early:ident $symbol:tt $late:ident) => {
        wrap_integers!($early $symbol $late: i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize)
    };
    ($early:ident $symbol:tt $late:ident: $($ty:ty)*) => {$(
        let (total, next): (&mut dyn Any, &dyn Any) = (&mut $early, &$late);
        if let (Some(total), Some(next)) = (total.downcast_mut::<$ty>(), next.downcast_ref()) {
            *total = (Wrapping(*total) $symbol Wrapping(*next)).0;
            return $early;
        }
    )*};
}

fn sum_overflows(early: &dyn Any, late: &dyn Any) -> bool {
    macro_rules! as_any_of {
        ($($ty:ty)*) => {$(
            if let (Some(early), Some(late)) = (early.downcast_ref::<$ty>(), late.downcast_ref()) {
                return early.checked_add(*late).is_none();
            }
        )*};
    }
    as_any_of!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);
    false
}

macro_rules! operators {
    ($($plain:ident $symbol:tt $update:ident $assign:tt $(, $overflows:ident)?;)*) => {$(
        impl Form for ByValue<markers::$plain> {
            type Operator = markers::$plain;
        }

        impl Form for InPlace<markers::$plain> {
            type Operator = markers::$update;
        }

        impl<E: ops::$plain<Output = E> + 'static> Merge<E> for ByValue<markers::$plain> {
            fn merge(self, mut early: E, late: E) -> E {
                wrap_integers!(early $symbol late);
                early $symbol late
            }

            $(fn overflows(self, early: E, late: E) -> bool {
                $overflows(&early, &late)
            })?
        }

        impl<E: ops::$update> Merge<E> for InPlace<markers::$plain> {
            fn merge(self, mut early: E, late: E) -> E {
                early $assign late;
                early
            }
        }
    )*};
}

operators! {
    Add + AddAssign +=, sum_overflows;
    Mul * MulAssign *=;
    BitAnd & BitAndAssign &=;
    BitOr | BitOrAssign |=;
    BitXor ^ BitXorAssign ^=;
}

/// Every field is zero.
pub fn zero<E: DeviceCopy>(_: E) -> E {
    static ZEROS: [u8; 1024] = [0; 1024];
    match E::OMP_SHAPE.layout.size {
        ..=1024 => decode(&ZEROS),
        size => decode(&vec![0; size]),
    }
}

pub fn one<E: Unit>(_: E) -> E {
    E::unit()
}

pub fn always<E: Copy + Send>(identity: E) -> impl Fn(E) -> E + Copy + Send {
    move |_| identity
}
