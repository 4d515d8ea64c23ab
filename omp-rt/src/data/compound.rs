//! `DeviceValue` and `DeviceCopy` for other crates' types that are built from parts.

use std::array::TryFromSliceError;
use std::cmp::Ordering;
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
use super::{DeviceCopy, DeviceValue, Member, Shape, View, Viewable};

const TAG: Member = Member::of_enum(u8::OMP_SHAPE);

macro_rules! device_value {
    ($([$($generics:tt)*] $ty:ty => $data_type:expr;)*) => {$(
        // SAFETY: the type is made from its parts' types, which keep the same promise.
        unsafe impl<$($generics)*> DeviceValue for $ty {
            fn data_type() -> DataType {
                $data_type
            }
        }
    )*};
}

device_value! {
    [T: DeviceValue + ?Sized] &T => DataType::Reference(Arc::new(T::data_type()));
    [T: DeviceValue + ?Sized] &mut T => <&T>::data_type();
    [T: DeviceValue] [T] => DataType::Slice(Arc::new(T::data_type()));
    [T: DeviceValue, const N: usize] [T; N] => DataType::Array(Arc::new(T::data_type()), N);
    [] () => tuple(Vec::new());
    [] Infallible => <()>::data_type();
    [] TryFromIntError => <()>::data_type();
    [] TryFromSliceError => <()>::data_type();
    [T: ?Sized] PhantomData<T> => <()>::OMP_SHAPE.describe_struct("PhantomData", &[]);
    [T: DeviceValue] Option<T> => enumeration("Option", Scalar::U8, [
        ("None", 0, Vec::new()),
        ("Some", 1, vec![("0", T::data_type())]),
    ]);
    [T: DeviceValue, E: DeviceValue] Result<T, E> => enumeration("Result", Scalar::U8, [
        ("Ok", 0, vec![("0", T::data_type())]),
        ("Err", 1, vec![("0", E::data_type())]),
    ]);
    [T: DeviceCopy] Wrapping<T> => Self::OMP_SHAPE.describe_struct("Wrapping", &["0"]);
    [] Ordering => Self::OMP_SHAPE.describe_enum("Ordering", &[
        ("Less", -1, &[]),
        ("Equal", 0, &[]),
        ("Greater", 1, &[]),
    ]);
}

fn put<Whole: DeviceCopy, T: DeviceCopy>(member: usize, value: &T, bytes: &mut [u8]) {
    T::omp_encode(value, &mut bytes[Whole::OMP_SHAPE.offset(member)..]);
}

fn get<Whole: DeviceCopy, T: DeviceCopy>(member: usize, bytes: &[u8]) -> T {
    T::omp_decode(&bytes[Whole::OMP_SHAPE.offset(member)..])
}

// SAFETY: an array is its elements end to end, on the host and on a device.
unsafe impl<T: DeviceCopy, const N: usize> DeviceCopy for [T; N] {
    const OMP_SHAPE: &'static Shape = &Shape::array::<T, N>();

    fn omp_encode(value: &Self, bytes: &mut [u8]) {
        encode_all(value, bytes);
    }

    fn omp_decode(bytes: &[u8]) -> Self {
        std::array::from_fn(|index| decode_at(bytes, index))
    }
}

macro_rules! empty {
    ($([$($generics:tt)*] $ty:ty => $value:expr;)*) => {$(
        // SAFETY: it has no bytes.
        unsafe impl<$($generics)*> DeviceCopy for $ty {
            const OMP_SHAPE: &'static Shape = &Shape::of_struct::<Self>([]);

            fn omp_encode(_: &Self, _: &mut [u8]) {}

            fn omp_decode(_: &[u8]) -> Self {
                $value
            }
        }
    )*};
}

empty! {
    [] () => Default::default();
    [] TryFromIntError => u8::try_from(256).unwrap_err();
    [] TryFromSliceError => <[u8; 1]>::try_from(&[][..]).unwrap_err();
    [T: ?Sized + Send + Sync + 'static] PhantomData<T> => PhantomData;
}

// SAFETY: the members are the tag and the payloads, in the order of `data_type`.
unsafe impl<T: DeviceCopy> DeviceCopy for Option<T> {
    const OMP_SHAPE: &'static Shape = &Shape::encoded::<Self>([TAG, Member::of_enum(T::OMP_SHAPE)]);

    fn omp_encode(value: &Self, bytes: &mut [u8]) {
        bytes[0] = value.is_some().into();
        if let Some(payload) = value {
            put::<Self, T>(1, payload, bytes);
        }
    }

    fn omp_decode(bytes: &[u8]) -> Self {
        (bytes[0] != 0).then(|| get::<Self, T>(1, bytes))
    }
}

// SAFETY: as for `Option`.
unsafe impl<T: DeviceCopy, E: DeviceCopy> DeviceCopy for Result<T, E> {
    const OMP_SHAPE: &'static Shape = &Shape::encoded::<Self>([
        TAG,
        Member::of_enum(T::OMP_SHAPE),
        Member::of_enum(E::OMP_SHAPE),
    ]);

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
}

// SAFETY: the member is its one field.
unsafe impl<T: DeviceCopy> DeviceCopy for Wrapping<T> {
    const OMP_SHAPE: &'static Shape =
        &Shape::of_struct::<Self>([Member::field(T::OMP_SHAPE, offset_of!(Self, 0))]);

    fn omp_encode(value: &Self, bytes: &mut [u8]) {
        put::<Self, T>(0, &value.0, bytes);
    }

    fn omp_decode(bytes: &[u8]) -> Self {
        Self(get::<Self, T>(0, bytes))
    }
}

// SAFETY: it is only a tag.
unsafe impl DeviceCopy for Ordering {
    const OMP_SHAPE: &'static Shape = &Shape::encoded::<Self>([TAG]);

    fn omp_encode(value: &Self, bytes: &mut [u8]) {
        bytes[0] = (*value as i8 + 1).cast_unsigned();
    }

    fn omp_decode(bytes: &[u8]) -> Self {
        bytes[0].cmp(&1)
    }
}

/// Implements the tuple of the fields in brackets and the next one, then each longer tuple.
macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] $index:tt $name:ident $($rest:tt)*) => {
        tuples!(@one $($done)* $index $name);
        tuples!([$($done)* $index $name] $($rest)*);
    };
    (@one $($index:tt $name:ident)*) => {
        device_value! {
            [$($name: DeviceValue),*] ($($name,)*) =>
                tuple(vec![$((stringify!($index), $name::data_type())),*]);
        }

        // SAFETY: the members are all of the fields, in the order of `data_type`.
        unsafe impl<$($name: DeviceCopy),*> DeviceCopy for ($($name,)*) {
            const OMP_SHAPE: &'static Shape = &Shape::of_tuple::<Self>([
                $(Member::field($name::OMP_SHAPE, offset_of!(Self, $index))),*
            ]);

            fn omp_encode(value: &Self, bytes: &mut [u8]) {
                $(put::<Self, $name>($index, &value.$index, bytes);)*
            }

            fn omp_decode(bytes: &[u8]) -> Self {
                ($(get::<Self, $name>($index, bytes),)*)
            }
        }
    };
}

tuples!([] 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L);

/// A `Range` is not `Copy`, so a region captures it as this.
#[derive(Clone, Copy)]
#[repr(C)]
struct Ends<T>([T; 2]);

device_value! {
    [T: DeviceCopy] Ends<T> => Self::OMP_SHAPE.describe_struct("Range", &["start", "end"]);
}

// SAFETY: the members are both of the elements.
unsafe impl<T: DeviceCopy> DeviceCopy for Ends<T> {
    const OMP_SHAPE: &'static Shape = &{
        assert!(size_of::<Range<T>>() == size_of::<Self>() && offset_of!(Range<T>, start) == 0);
        Shape::of_struct::<Self>([
            Member::field(T::OMP_SHAPE, 0),
            Member::field(T::OMP_SHAPE, size_of::<T>()),
        ])
    };

    fn omp_encode(value: &Self, bytes: &mut [u8]) {
        put::<Self, T>(0, &value.0[0], bytes);
        put::<Self, T>(1, &value.0[1], bytes);
    }

    fn omp_decode(bytes: &[u8]) -> Self {
        Self([0, 1].map(|member| get::<Self, T>(member, bytes)))
    }
}

impl<T> Viewable for Range<T> {
    type Element = T;
    type Rank = ();

    fn omp_view(&self) -> View<'_>
    where
        T: DeviceCopy,
    {
        // SAFETY: the shape of `Ends` asserts that the two have one layout.
        unsafe { &*std::ptr::from_ref(self).cast::<Ends<T>>() }.omp_view()
    }

    fn omp_view_mut(&mut self) -> View<'_>
    where
        T: DeviceCopy,
    {
        // SAFETY: as above.
        unsafe { &mut *std::ptr::from_mut(self).cast::<Ends<T>>() }.omp_view_mut()
    }
}

#[cfg(feature = "num-complex")]
mod complex {
    use num_complex::Complex;

    use super::*;

    device_value! {
        [T: DeviceCopy] Complex<T> => Self::OMP_SHAPE.describe_struct("Complex", &["re", "im"]);
    }

    // SAFETY: the members are both of the fields.
    unsafe impl<T: DeviceCopy> DeviceCopy for Complex<T> {
        const OMP_SHAPE: &'static Shape = &Shape::of_struct::<Self>([
            Member::field(T::OMP_SHAPE, offset_of!(Self, re)),
            Member::field(T::OMP_SHAPE, offset_of!(Self, im)),
        ]);

        fn omp_encode(value: &Self, bytes: &mut [u8]) {
            put::<Self, T>(0, &value.re, bytes);
            put::<Self, T>(1, &value.im, bytes);
        }

        fn omp_decode(bytes: &[u8]) -> Self {
            Self::new(get::<Self, T>(0, bytes), get::<Self, T>(1, bytes))
        }
    }
}
