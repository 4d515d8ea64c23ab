//! `DeviceValue` and `DeviceCopy` for other crates' types that are built from parts.

use std::array::TryFromSliceError;
use std::cmp::{Ordering, Reverse};
use std::convert::Infallible;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::num::{TryFromIntError, Wrapping};
use std::ops::Range;
use std::sync::Arc;

use omp_compiler::data_type::DataType;
use omp_compiler::ir::Scalar;

use super::describe::{enumeration, tuple};
use super::shape::{decode_at, encode_all};
use super::value::{device_copy, update};
use super::{Capturable, DeviceCopy, DeviceValue, Member, Shape};

const TAG: Member = Member::of_enum(u8::OMP_SHAPE);

/// Marks a type that is `DeviceCopy` if its parts are.
macro_rules! holder {
    ([$($part:ident),*] [$($generics:tt)*] $ty:ty) => {
        impl<$($part: DeviceValue,)* $($generics)*> Capturable for $ty {}

        // SAFETY: its shape is plain, since those of its parts are.
        unsafe impl<$($part: DeviceCopy,)* $($generics)*> DeviceCopy for $ty {}
    };
}

#[inline]
fn put<Whole: DeviceValue, T: DeviceValue>(member: usize, value: &T, bytes: &mut [u8]) {
    T::omp_encode(value, &mut bytes[Whole::OMP_SHAPE.offset(member)..]);
}

#[inline]
fn get<Whole: DeviceValue, T: DeviceValue>(member: usize, bytes: &[u8]) -> T {
    T::omp_decode(&bytes[Whole::OMP_SHAPE.offset(member)..])
}

#[inline]
fn set<Whole: DeviceValue, T: DeviceValue>(member: usize, value: &mut T, bytes: &[u8]) {
    update(value, &bytes[Whole::OMP_SHAPE.offset(member)..]);
}

fn address<T>(value: &T) -> *const u8 {
    std::ptr::from_ref(value).cast()
}

// SAFETY: an array is its elements end to end, on the host and on a device.
unsafe impl<T: DeviceValue, const N: usize> DeviceValue for [T; N] {
    const OMP_SHAPE: &'static Shape = &Shape::array::<T, N>();

    fn data_type() -> DataType {
        DataType::Array(Arc::new(T::data_type()), N)
    }

    fn omp_encode(value: &Self, bytes: &mut [u8]) {
        encode_all(value, bytes);
    }

    fn omp_decode(bytes: &[u8]) -> Self {
        std::array::from_fn(|index| decode_at(bytes, index))
    }

    fn omp_update_fields(value: &mut Self, bytes: &[u8]) {
        for (index, item) in value.iter_mut().enumerate() {
            update(item, &bytes[index * T::OMP_SHAPE.layout.size..]);
        }
    }
}

holder!([T] [const N: usize] [T; N]);

macro_rules! empty {
    ($([$($generics:tt)*] $ty:ty => $value:expr, $name:literal;)*) => {$(
        // SAFETY: it has no bytes.
        unsafe impl<$($generics)*> DeviceValue for $ty {
            const OMP_SHAPE: &'static Shape = &Shape::of_struct::<Self>([]);

            fn data_type() -> DataType {
                Self::OMP_SHAPE.describe_struct($name, &[])
            }

            fn omp_decode(_: &[u8]) -> Self {
                $value
            }
        }
    )*};
}

empty! {
    [] () => Default::default(), "";
    [] TryFromIntError => u8::try_from(256).unwrap_err(), "";
    [] TryFromSliceError => <[u8; 1]>::try_from(&[][..]).unwrap_err(), "";
    [T: ?Sized] PhantomData<T> => PhantomData, "PhantomData";
}

device_copy! {
    [] ();
    [] TryFromIntError;
    [] TryFromSliceError;
    [T: ?Sized + Send + Sync + 'static] PhantomData<T>;
    [] Ordering;
}

// SAFETY: it has no values.
unsafe impl DeviceValue for Infallible {
    fn data_type() -> DataType {
        <()>::data_type()
    }
}

// SAFETY: the members are the tag and the payloads, in the order of `data_type`.
unsafe impl<T: DeviceValue> DeviceValue for Option<T> {
    const OMP_SHAPE: &'static Shape = &Shape::of_enum::<Self>([TAG, Member::of_enum(T::OMP_SHAPE)]);

    fn data_type() -> DataType {
        let variants = [
            ("None", 0, Vec::new()),
            ("Some", 1, vec![("0", T::data_type())]),
        ];
        enumeration("Option", Scalar::U8, variants)
    }

    fn omp_encode(value: &Self, bytes: &mut [u8]) {
        bytes[0] = value.is_some().into();
        if let Some(payload) = value {
            put::<Self, T>(1, payload, bytes);
        }
    }

    fn omp_decode(bytes: &[u8]) -> Self {
        (bytes[0] != 0).then(|| get::<Self, T>(1, bytes))
    }

    fn omp_update_fields(value: &mut Self, bytes: &[u8]) {
        if let Some(payload) = value {
            set::<Self, T>(1, payload, bytes);
        }
    }

    fn omp_variant(value: &Self, field: &mut dyn FnMut(usize, *const u8)) -> usize {
        value.iter().for_each(|payload| field(1, address(payload)));
        value.is_some().into()
    }
}

holder!([T] [] Option<T>);

// SAFETY: as for `Option`.
unsafe impl<T: DeviceValue, E: DeviceValue> DeviceValue for Result<T, E> {
    const OMP_SHAPE: &'static Shape = &Shape::of_enum::<Self>([
        TAG,
        Member::of_enum(T::OMP_SHAPE),
        Member::of_enum(E::OMP_SHAPE),
    ]);

    fn data_type() -> DataType {
        let variants = [
            ("Ok", 0, vec![("0", T::data_type())]),
            ("Err", 1, vec![("0", E::data_type())]),
        ];
        enumeration("Result", Scalar::U8, variants)
    }

    fn omp_encode(value: &Self, bytes: &mut [u8]) {
        bytes[0] = value.is_err().into();
        match value {
            Ok(payload) => put::<Self, T>(1, payload, bytes),
            Err(payload) => put::<Self, E>(2, payload, bytes),
        }
    }

    fn omp_decode(bytes: &[u8]) -> Self {
        match bytes[0] {
            0 => Ok(get::<Self, T>(1, bytes)),
            _ => Err(get::<Self, E>(2, bytes)),
        }
    }

    fn omp_update_fields(value: &mut Self, bytes: &[u8]) {
        match value {
            Ok(payload) => set::<Self, T>(1, payload, bytes),
            Err(payload) => set::<Self, E>(2, payload, bytes),
        }
    }

    fn omp_variant(value: &Self, field: &mut dyn FnMut(usize, *const u8)) -> usize {
        match value {
            Ok(payload) => field(1, address(payload)),
            Err(payload) => field(2, address(payload)),
        }
        value.is_err().into()
    }
}

holder!([T, E] [] Result<T, E>);

// SAFETY: it is only a tag.
unsafe impl DeviceValue for Ordering {
    const OMP_SHAPE: &'static Shape = &Shape::encoded::<Self>([TAG]);

    fn data_type() -> DataType {
        let variants: [(_, _, &[_]); 3] =
            [("Less", -1, &[]), ("Equal", 0, &[]), ("Greater", 1, &[])];
        Self::OMP_SHAPE.describe_enum("Ordering", &variants)
    }

    fn omp_encode(value: &Self, bytes: &mut [u8]) {
        bytes[0] = (*value as i8 + 1).cast_unsigned();
    }

    fn omp_decode(bytes: &[u8]) -> Self {
        bytes[0].cmp(&1)
    }
}

/// A struct or a tuple whose fields are all public.
macro_rules! fields {
    ([$($part:ident),*] $ty:ty, $shape:ident, $data_type:expr, { $($index:literal $field:tt: $name:ident),* }, $build:expr) => {
        // SAFETY: the members are all of the fields, in the order of `data_type`.
        unsafe impl<$($part: DeviceValue),*> DeviceValue for $ty {
            const OMP_SHAPE: &'static Shape = &Shape::$shape::<Self>([
                $(Member::field($name::OMP_SHAPE, offset_of!(Self, $field))),*
            ]);

            fn data_type() -> DataType {
                $data_type
            }

            fn omp_encode(value: &Self, bytes: &mut [u8]) {
                $(put::<Self, $name>($index, &value.$field, bytes);)*
            }

            fn omp_decode(bytes: &[u8]) -> Self {
                ($build)(($(get::<Self, $name>($index, bytes),)*))
            }

            fn omp_update_fields(value: &mut Self, bytes: &[u8]) {
                $(set::<Self, $name>($index, &mut value.$field, bytes);)*
            }
        }
    };
}

fields!([T] Wrapping<T>, of_struct, Self::OMP_SHAPE.describe_struct("Wrapping", &["0"]),
    { 0 0: T }, |(value,)| Self(value));
holder!([T] [] Wrapping<T>);

fields!([T] Reverse<T>, of_struct, Self::OMP_SHAPE.describe_struct("Reverse", &["0"]),
    { 0 0: T }, |(value,)| Self(value));
holder!([T] [] Reverse<T>);

fields!([T] Range<T>, of_tuple, Self::OMP_SHAPE.describe_struct("Range", &["start", "end"]),
    { 0 start: T, 1 end: T }, |(start, end)| start..end);

#[cfg(feature = "num-complex")]
fields!([T] num_complex::Complex<T>, of_struct, Self::OMP_SHAPE.describe_struct("Complex", &["re", "im"]),
    { 0 re: T, 1 im: T }, |(re, im)| Self::new(re, im));
#[cfg(feature = "num-complex")]
holder!([T] [] num_complex::Complex<T>);

/// Implements the tuple of the fields in brackets and the next one, then each longer tuple.
macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] $index:tt $name:ident $($rest:tt)*) => {
        tuples!(@one $($done)* $index $name);
        tuples!([$($done)* $index $name] $($rest)*);
    };
    (@one $($index:tt $name:ident)*) => {
        fields!([$($name),*] ($($name,)*), of_tuple,
            tuple(vec![$((stringify!($index), $name::data_type())),*]),
            { $($index $index: $name),* }, std::convert::identity);
        holder!([$($name),*] [] ($($name,)*));
    };
}

tuples!([] 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L);
