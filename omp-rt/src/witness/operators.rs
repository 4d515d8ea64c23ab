//! Witnesses of operators and conversions, whose impls rustc finds from the operands' types.

use std::any::TypeId;
use std::borrow::Cow;
use std::cell::{Ref, RefMut};
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::{Arc, LazyLock, MutexGuard, RwLockReadGuard, RwLockWriteGuard};

use half::{bf16, f16};
use omp_compiler::data_type::DataType;
use omp_compiler::ir::Scalar;

use super::callee::{Callee, Describe};
use super::{Slot, Table, Type};
use crate::data::DeviceValue;
use crate::mapping::Mapped;

/// The device's side of `std`'s trait `Op`. `Right` is `()` for a unary operator.
#[diagnostic::on_unimplemented(
    message = "device code can't use this operator or conversion on `{Self}`",
    label = "no `#[declare_target]` impl",
    note = "for a type of your own, put `#[declare_target]` on its impl of the operator's trait, or of `From`",
    note = "for a type that derefs to a slice or a number, borrow that before the region, and use the borrow",
    note = "put `#[offload]` on a generic function that calls this one; in the impl of a trait, add the bound `DeviceNum`, `DeviceInt` or `DeviceFloat`"
)]
pub trait DeviceOperator<Op, Right> {
    fn describer() -> impl Describe;
}

/// A type on which the arithmetic operators are built in.
pub trait Operand {}

pub trait Arithmetic {}

macro_rules! markers {
    (arithmetic: $($arithmetic:ident)*; other: $($other:ident)*; operands: $($operand:ty)*) => {
        $(pub struct $arithmetic; impl Arithmetic for $arithmetic {})*
        $(pub struct $other;)*
        $(impl Operand for $operand {})*
    };
}

markers! {
    arithmetic: Add Sub Mul Div Rem BitAnd BitOr BitXor Shl Shr Neg Not AddAssign SubAssign MulAssign DivAssign
        RemAssign BitAndAssign BitOrAssign BitXorAssign ShlAssign ShrAssign;
    other: Index IndexMut From Sum Product Collect PartialEq PartialOrd Ord Clone Default Deref DerefMut Zero Held Called;
    operands: () bool char i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f16 bf16 f32 f64
}

impl<T: Operand> Operand for &T {}

#[diagnostic::do_not_recommend]
impl<Op: Arithmetic, Left: Operand, Right: Operand> DeviceOperator<Op, Right> for Left {
    fn describer() -> impl Describe {
        Table::builtin
    }
}

#[diagnostic::do_not_recommend]
impl<Old: Operand, New: Operand + DeviceValue> DeviceOperator<From, Old> for New {
    fn describer() -> impl Describe {
        Table::builtin_giving::<Type<New>>
    }
}

macro_rules! indexed {
    ($([$($generics:tt)*] $ty:ty => $describer:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<I, $($generics)*> DeviceOperator<Index, I> for $ty {
            fn describer() -> impl Describe {
                $describer
            }
        }
    )*};
}

indexed! {
    [T] [T] => Table::builtin;
    [T, const N: usize] [T; N] => Table::builtin;
    [T] Vec<T> => Table::builtin;
    [T] Mapped<T> => Table::builtin;
    [T: DeviceOperator<Index, I> + ?Sized] Box<T> => T::describer();
    [T: DeviceOperator<Index, I> + ?Sized] Rc<T> => T::describer();
    [T: DeviceOperator<Index, I> + ?Sized] Arc<T> => T::describer();
    [T: DeviceOperator<Index, I> + ?Sized] Ref<'_, T> => T::describer();
    [T: DeviceOperator<Index, I> + ?Sized] RefMut<'_, T> => T::describer();
    [T: DeviceOperator<Index, I> + ?Sized] MutexGuard<'_, T> => T::describer();
    [T: DeviceOperator<Index, I> + ?Sized] RwLockReadGuard<'_, T> => T::describer();
    [T: DeviceOperator<Index, I> + ?Sized] RwLockWriteGuard<'_, T> => T::describer();
    [T: DeviceOperator<Index, I>, F] LazyLock<T, F> => T::describer();
    [T: std::clone::Clone] Cow<'_, [T]> => Table::builtin;
    [T: DeviceOperator<Index, I> + ?Sized] &T => T::describer();
    [T: DeviceOperator<Index, I> + ?Sized] &mut T => T::describer();
}

/// If the host has no such operator either, `Output` is rustc's error type, which spares the user
/// a second error.
pub struct Operator<Op, Left: ?Sized, Right, Output = ()>(PhantomData<(Op, Output, Right, Left)>);

impl<Op, Left: DeviceOperator<Op, Right> + ?Sized, Right, Output> Callee
    for Operator<Op, Left, Right, Output>
{
    fn describer() -> impl Describe {
        Left::describer()
    }

    fn number() -> Option<Scalar> {
        number_among::<Left, Right>()
    }
}

pub(super) fn number_among<Left: ?Sized, Right: ?Sized>() -> Option<Scalar> {
    literal_type(typeid::of::<Left>()).or(literal_type(typeid::of::<Right>()))
}

/// The type with this id, if a literal can have it.
fn literal_type(id: TypeId) -> Option<Scalar> {
    macro_rules! among {
        ($($ty:ty)*) => { [$((TypeId::of::<$ty>(), <$ty>::data_type as fn() -> DataType)),*] };
    }
    let types = among!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize f32 f64);
    match types.iter().find(|(own, _)| *own == id)?.1() {
        DataType::Scalar(scalar) => Some(scalar),
        _ => None,
    }
}

pub fn applied<Op, L, R, Output>(_: Slot<Operator<Op, L, R, Output>>, _: Op, _: (L, R), _: Output) {
}

pub fn applied_in_place<Op, L: ?Sized, R, Output>(
    _: Slot<Operator<Op, L, R, Output>>,
    _: Op,
    _: (&L, R, ()),
    _: Output,
) {
}

pub fn convert_from<Old, New>(_: Slot<Operator<From, New, Old>>, value: Old) -> Old {
    value
}

pub fn convert_into<Old, New>(_: Slot<Operator<From, New, Old>>, value: New) -> New {
    value
}
