//! Tells what the names in a host loop are, whatever their types.

use std::any::{TypeId, type_name};

use omp_compiler::ir::{Constant, Scalar};

use crate::mapping::Mapped;

pub fn scalar<T: ?Sized>() -> Option<Scalar> {
    macro_rules! among {
        ($($number:ty: $scalar:ident),*) => {
            match typeid::of::<T>() {
                $(own if own == TypeId::of::<$number>() => Some(Scalar::$scalar),)*
                _ => None,
            }
        };
    }
    let found = among!(
        usize: U64, f64: F64, f32: F32, bool: Bool, isize: I64, u8: U8, u16: U16, u32: U32, u64: U64,
        i8: I8, i16: I16, i32: I32, i64: I64
    );
    found.filter(|_| usize::BITS == 64)
}

pub fn value<T: ?Sized>(value: &T) -> Option<Constant> {
    let scalar = scalar::<T>()?;
    // SAFETY: it is a primitive number, all of whose bytes are initialised.
    let bytes =
        unsafe { std::slice::from_raw_parts(std::ptr::from_ref(value).cast(), size_of_val(value)) };
    Some(match scalar {
        Scalar::Bool => Constant::from_bool(bytes != [0]),
        _ => Constant::from_bytes(scalar, bytes),
    })
}

fn generic(name: &str) -> &str {
    name.split('<').next().unwrap_or(name)
}

/// The name of the type behind any references.
fn referent<T: ?Sized>() -> &'static str {
    let mut name = type_name::<T>();
    while let Some(referent) = name.strip_prefix("&mut ").or(name.strip_prefix('&')) {
        name = referent;
    }
    name
}

pub fn is_vec<T: ?Sized>() -> bool {
    generic(referent::<T>()) == generic(type_name::<Vec<u8>>())
}

/// Whether it is a slice, an array, a `Vec` or a `Mapped`.
pub fn is_slice<T: ?Sized>() -> bool {
    let name = referent::<T>();
    name.starts_with('[') || is_vec::<T>() || generic(name) == generic(type_name::<Mapped<u8>>())
}

/// Something that is indexed, and need have no `len`.
pub struct Measured<'a, T: ?Sized>(pub &'a T);

/// Method lookup finds this before [`LacksLength`] on a `&Measured<T>`.
pub trait HasLength {
    fn omp_length(&self) -> Option<usize>;
}

macro_rules! measured {
    ($([$($generics:tt)*] $sequence:ty),*) => {$(
        impl<$($generics)*> HasLength for Measured<'_, $sequence> {
            fn omp_length(&self) -> Option<usize> {
                Some(self.0.len())
            }
        }
    )*};
}

measured!(
    [T] [T], [T] &mut [T], [T] Vec<T>, [T] &mut Vec<T>,
    [T, const N: usize] [T; N], [T, const N: usize] &mut [T; N]
);

pub trait LacksLength {
    fn omp_length(&self) -> Option<usize> {
        None
    }
}

impl<T: ?Sized> LacksLength for &Measured<'_, T> {}

/// Whether the elements of such a slice are primitive numbers.
pub fn has_numbers<T: ?Sized>() -> bool {
    let element = type_name::<T>()
        .split(['[', '<', ']', '>', ';', ','])
        .nth(1);
    let digits = element.and_then(|own| own.strip_prefix(['f', 'i', 'u']));
    matches!(digits, Some("8" | "16" | "32" | "64" | "size"))
}

pub fn is_swap<F>() -> bool {
    generic(type_name::<F>()) == generic(std::any::type_name_of_val(&std::mem::swap::<u8>))
}
