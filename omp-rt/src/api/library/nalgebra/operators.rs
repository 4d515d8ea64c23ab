//! Operators and conversions on matrices.

use std::iter::Sum;

use nalgebra::{Const, Dim, Matrix, RawStorage, RawStorageMut, SMatrix, SVector};
use omp_macros::device_library;

use super::fixed::Fixed;
use crate::api::library::number::DeviceNum;
use crate::data::DeviceCopy;
use crate::witness::operators::{self, Add, Arithmetic, Div, Mul, Neg, Sub};
use crate::witness::{Describe, DeviceOperator, Table};

#[diagnostic::do_not_recommend]
impl<T, R, C, S, I> DeviceOperator<operators::Index, I> for Matrix<T, R, C, S> {
    fn describer() -> impl Describe {
        Table::builtin
    }
}

/// The bodies see through references, so one serves the borrowed forms too.
macro_rules! borrowed {
    ($($generics:tt $left:ty, $right:ty => $($own:ty, $other:ty)|*;)*) => {$($(
        borrowed!(@one $generics $left, $right => $own, $other);
    )*)*};
    (@one [$($generics:tt)*] $left:ty, $right:ty => $own:ty, $other:ty) => {
        #[diagnostic::do_not_recommend]
        impl<Op: Arithmetic, T: DeviceNum, $($generics)*> DeviceOperator<Op, $other> for $own
        where
            $left: DeviceOperator<Op, $right>,
        {
            fn describer() -> impl Describe {
                <$left as DeviceOperator<Op, $right>>::describer()
            }
        }
    };
}

pub(super) use borrowed;

borrowed! {
    [R, C, S, R2, C2, S2] Matrix<T, R, C, S>, Matrix<T, R2, C2, S2> =>
        &Matrix<T, R, C, S>, Matrix<T, R2, C2, S2>
        | Matrix<T, R, C, S>, &Matrix<T, R2, C2, S2>
        | &Matrix<T, R, C, S>, &Matrix<T, R2, C2, S2>;
    [R, C, S] Matrix<T, R, C, S>, T => &Matrix<T, R, C, S>, T;
    [R, C, S] T, Matrix<T, R, C, S> => T, &Matrix<T, R, C, S>;
    [R, C, S] Matrix<T, R, C, S>, () => &Matrix<T, R, C, S>, ();
}

macro_rules! elementwise {
    ($($operator:ident $symbol:tt $update:ident $assign:tt;)*) => {$(
        #[device_library]
        impl<T: DeviceNum, const R: usize, const C: usize, S, S2>
            DeviceOperator<$operator, Fixed<T, R, C, S2>> for Fixed<T, R, C, S>
        where
            S: RawStorage<T, Const<R>, Const<C>>,
            S2: RawStorage<T, Const<R>, Const<C>>,
        {
            #[inherit_overflow_checks]
            fn operator(left: Fixed<T, R, C, S>, right: Fixed<T, R, C, S2>) -> SMatrix<T, R, C> {
                left.zip_map(&right, |left, right| left $symbol right)
            }
        }

        #[device_library]
        impl<T: DeviceNum, R: Dim, C: Dim, S, R2: Dim, C2: Dim, S2>
            DeviceOperator<operators::$update, Matrix<T, R2, C2, S2>> for Matrix<T, R, C, S>
        where
            S: RawStorageMut<T, R, C>,
            S2: RawStorage<T, R2, C2>,
        {
            #[inherit_overflow_checks]
            fn operator(left: &mut Matrix<T, R, C, S>, right: Matrix<T, R2, C2, S2>) {
                assert!(
                    left.nrows() == right.nrows() && left.ncols() == right.ncols(),
                    "Matrix addition/subtraction dimensions mismatch."
                );
                left.omp_update(|element, index| *element $assign right[index]);
            }
        }
    )*};
}

elementwise! {
    Add + AddAssign +=;
    Sub - SubAssign -=;
}

macro_rules! scaling {
    ($($operator:ident $symbol:tt $update:ident $assign:tt;)*) => {$(
        #[device_library]
        impl<T: DeviceNum, const R: usize, const C: usize, S: RawStorage<T, Const<R>, Const<C>>>
            DeviceOperator<$operator, T> for Fixed<T, R, C, S>
        {
            #[inherit_overflow_checks]
            fn operator(matrix: Fixed<T, R, C, S>, number: T) -> SMatrix<T, R, C> {
                matrix.map(|element| element $symbol number)
            }
        }

        #[device_library]
        impl<T: DeviceNum, R: Dim, C: Dim, S: RawStorageMut<T, R, C>>
            DeviceOperator<operators::$update, T> for Matrix<T, R, C, S>
        {
            #[inherit_overflow_checks]
            fn operator(matrix: &mut Matrix<T, R, C, S>, number: T) {
                matrix.apply(|element| *element $assign number);
            }
        }
    )*};
}

scaling! {
    Mul * MulAssign *=;
    Div / DivAssign /=;
}

#[device_library]
impl<T: DeviceNum, const R: usize, const C: usize, S: RawStorage<T, Const<R>, Const<C>>>
    DeviceOperator<Mul, Fixed<T, R, C, S>> for T
{
    #[inherit_overflow_checks]
    fn mul(number: T, matrix: Fixed<T, R, C, S>) -> SMatrix<T, R, C> {
        matrix.map(|element| element * number)
    }
}

#[device_library]
impl<T: DeviceNum, const R: usize, const K: usize, const C: usize, S, S2>
    DeviceOperator<Mul, Fixed<T, K, C, S2>> for Fixed<T, R, K, S>
where
    S: RawStorage<T, Const<R>, Const<K>>,
    S2: RawStorage<T, Const<K>, Const<C>>,
{
    fn mul(left: Fixed<T, R, K, S>, right: Fixed<T, K, C, S2>) -> SMatrix<T, R, C> {
        left.omp_times(&right)
    }
}

#[device_library]
impl<T: DeviceNum, const R: usize, const C: usize, S: RawStorage<T, Const<C>, Const<C>>>
    DeviceOperator<operators::MulAssign, Fixed<T, C, C, S>> for SMatrix<T, R, C>
{
    fn mul_assign(left: &mut SMatrix<T, R, C>, right: Fixed<T, C, C, S>) {
        *left = left.omp_times(&right);
    }
}

#[device_library]
impl<T, const R: usize, const C: usize, S> DeviceOperator<Neg, ()> for Fixed<T, R, C, S>
where
    T: DeviceNum + std::ops::Neg<Output = T>,
    S: RawStorage<T, Const<R>, Const<C>>,
{
    #[inherit_overflow_checks]
    fn neg(matrix: Fixed<T, R, C, S>) -> SMatrix<T, R, C> {
        matrix.map(|element| -element)
    }
}

#[device_library]
#[diagnostic::do_not_recommend]
impl<T: DeviceNum, const R: usize, const C: usize, I: Iterator> DeviceOperator<operators::Sum, I>
    for SMatrix<T, R, C>
where
    Self: Sum<I::Item>,
{
    #[inherit_overflow_checks]
    fn sum(items: I) -> SMatrix<T, R, C> {
        items.fold(SMatrix::<T, R, C>::zeros(), |total, item| {
            let term: SMatrix<T, R, C> = assume!(item);
            total.zip_map(&term, |left, right| left + right)
        })
    }
}

#[device_library]
impl<T: DeviceCopy, const N: usize> DeviceOperator<operators::From, [T; N]> for SVector<T, N> {
    fn from(elements: [T; N]) -> SVector<T, N> {
        SVector::<T, N>::from_fn(|row, _| elements[row])
    }
}

#[device_library]
impl<T: DeviceCopy, const N: usize> DeviceOperator<operators::From, SVector<T, N>> for [T; N] {
    fn from(vector: SVector<T, N>) -> [T; N] {
        vector.data.0[0]
    }
}

#[device_library]
impl<T: DeviceCopy, const R: usize, const C: usize> DeviceOperator<operators::From, [[T; R]; C]>
    for SMatrix<T, R, C>
{
    fn from(columns: [[T; R]; C]) -> SMatrix<T, R, C> {
        SMatrix::<T, R, C>::from_fn(|row, column| columns[column][row])
    }
}

#[device_library]
impl<T: DeviceCopy, const R: usize, const C: usize>
    DeviceOperator<operators::From, SMatrix<T, R, C>> for [[T; R]; C]
{
    fn from(matrix: SMatrix<T, R, C>) -> [[T; R]; C] {
        matrix.data.0
    }
}
