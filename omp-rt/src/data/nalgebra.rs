//! `nalgebra`'s types as a region's data. A fixed matrix is a value, and any other is a buffer.

use std::mem::offset_of;

use nalgebra::{
    ArrayStorage, Dim, Dyn, Matrix, MatrixView, Point, RawStorage, RawStorageMut, SMatrix, SVector,
    Scalar, Unit, VecStorage, ViewStorage, ViewStorageMut,
};
use omp_compiler::data_type::{DataType, FIXED_MATRIX, Impl, Impls, Library, Trait};

use super::strided::{Coordinates, Strided, StridedMut, viewable};
use super::value::device_copy;
use super::{Axes, DeviceCopy, DeviceValue, Link, Member, Pointee, Shape};

type Outline<R, C> = MatrixView<'static, (), R, C, Dyn, Dyn>;

// SAFETY: `RawStorage` makes the same promise.
unsafe impl<T, R: Dim, C: Dim, S: RawStorage<T, R, C>> Strided for Matrix<T, R, C, S> {
    type Element = T;
    type Outline = Outline<R, C>;
    const RANK: usize = 2;

    fn omp_axes(&self) -> Axes {
        let ((rows, columns), (down, across)) = (self.shape(), self.strides());
        let axes = [
            (rows, R::try_to_usize().is_some(), down.cast_signed()),
            (columns, C::try_to_usize().is_some(), across.cast_signed()),
        ];
        Axes::new(Library::Nalgebra, axes)
    }

    fn omp_origin(&self) -> *const T {
        self.data.ptr()
    }

    fn omp_outline(&self) -> Outline<R, C> {
        let (rows, columns) = self.shape_generic();
        let nothing = &[(); isize::MAX as usize];
        Outline::from_slice_with_strides_generic(nothing, rows, columns, Dyn(0), Dyn(0))
    }
}

// SAFETY: `RawStorageMut` makes the same promise.
unsafe impl<T, R: Dim, C: Dim, S: RawStorageMut<T, R, C>> StridedMut for Matrix<T, R, C, S> {
    fn omp_origin_mut(&mut self) -> *mut T {
        self.data.ptr_mut()
    }
}

type View<'a, T, R, C, Down, Across> = Matrix<T, R, C, ViewStorage<'a, T, R, C, Down, Across>>;
type ViewMut<'a, T, R, C, Down, Across> =
    Matrix<T, R, C, ViewStorageMut<'a, T, R, C, Down, Across>>;
pub type Owned<T, R, C> = Matrix<T, R, C, VecStorage<T, R, C>>;

viewable! {
    [C: Dim] Owned<T, Dyn, C>, rank (), omp_origin_mut, mutable true;
    [const R: usize] Owned<T, nalgebra::Const<R>, Dyn>, rank (), omp_origin_mut, mutable true;
    [R: Dim, C: Dim, A: Dim, B: Dim] ViewMut<'_, T, R, C, A, B>, rank (), omp_origin_mut, mutable true;
    [R: Dim, C: Dim, A: Dim, B: Dim] View<'_, T, R, C, A, B>, rank (), omp_origin, mutable false;
}

impl<R: Dim, C: Dim> Coordinates<Outline<R, C>> for (usize, usize) {
    #[inline]
    fn omp_coordinate(self, _: &Outline<R, C>, axis: usize) -> usize {
        [self.0, self.1][axis]
    }
}

impl<R: Dim, C: Dim> Coordinates<Outline<R, C>> for usize {
    #[inline]
    fn omp_coordinate(self, outline: &Outline<R, C>, axis: usize) -> usize {
        (outline.vector_to_matrix_index(self)).omp_coordinate(outline, axis)
    }
}

macro_rules! views {
    ($([$($generics:tt)*] $ty:ty, $strided:ident::$origin:ident, shared $is_shared:expr;)*) => {$(
        // SAFETY: it has no bytes on a device, and the link's view is of its own elements.
        unsafe impl<T: DeviceValue, R: Dim, C: Dim, $($generics)*> DeviceValue for $ty
        where
            Self: $strided<Element = T>,
        {
            const OMP_SHAPE: &'static Shape = &Shape::of_link::<Self>(Link {
                target: || T::OMP_SHAPE,
                pointee: Pointee::Array,
                borrow: None,
                is_shared: $is_shared,
                // SAFETY: the promises of the caller and of `Strided`.
                follow: |matrix, mutable| unsafe {
                    let mut matrix = matrix.cast::<Self>();
                    let origin = match mutable {
                        true => matrix.as_mut().$origin(),
                        false => matrix.as_ref().omp_origin(),
                    };
                    super::View::of_array(origin, matrix.as_ref().omp_axes(), mutable)
                },
            });

            fn data_type() -> DataType {
                Axes::view_type::<T>(Library::Nalgebra, 2)
            }
        }
    )*};
}

views! {
    [] Owned<T, R, C>, StridedMut::omp_origin_mut, shared false;
    [A: Dim, B: Dim] View<'_, T, R, C, A, B>, Strided::omp_origin, shared true;
    [A: Dim, B: Dim] ViewMut<'_, T, R, C, A, B>, StridedMut::omp_origin_mut, shared false;
}

/// Types that hold one field, from their first byte to their last.
macro_rules! wrappers {
    ($([$($generics:tt)*] $ty:ty {
        member: $member:ty, at $offset:expr, data_type: $data_type:expr,
        unwrap: |$value:ident| $unwrap:expr, wrap: $wrap:expr
    })*) => {$(
        // SAFETY: the member is all of the value.
        unsafe impl<$($generics)*> DeviceValue for $ty {
            fn data_type() -> DataType {
                $data_type
            }

            const OMP_SHAPE: &'static Shape =
                &Shape::of_struct::<Self>([Member::field(<$member>::OMP_SHAPE, $offset)]);

            fn omp_encode($value: &Self, bytes: &mut [u8]) {
                <$member>::omp_encode(&$unwrap, bytes);
            }

            fn omp_decode(bytes: &[u8]) -> Self {
                ($wrap)(<$member>::omp_decode(bytes))
            }
        }

        device_copy!([$($generics)*] $ty;);
    )*};
}

/// Matrices are ordered element by element, and not as a derive would have it.
fn matrix_impls() -> Impls {
    let mut impls = Impls::default();
    impls.traits[Trait::PartialOrd as usize] = Impl::Unknown;
    impls
}

// On a device, a point and a unit vector are the vector that they hold.
wrappers! {
    [T: DeviceCopy, const R: usize, const C: usize] ArrayStorage<T, R, C> {
        member: [[T; R]; C], at offset_of!(Self, 0),
        data_type: Self::OMP_SHAPE.describe_struct("ArrayStorage", &["0"]),
        unwrap: |storage| storage.0, wrap: Self
    }
    [T: DeviceCopy, const R: usize, const C: usize] SMatrix<T, R, C> {
        member: ArrayStorage<T, R, C>, at offset_of!(Self, data),
        data_type: Self::OMP_SHAPE.describe_struct(FIXED_MATRIX, &["data"]).with_impls(matrix_impls()),
        unwrap: |matrix| matrix.data, wrap: Self::from_array_storage
    }
    [T: DeviceCopy + Scalar, const D: usize] Point<T, D> {
        member: ArrayStorage<T, D, 1>, at offset_of!(Self, coords.data),
        data_type: SVector::<T, D>::data_type(),
        unwrap: |point| point.coords.data,
        wrap: |storage| Self::from(SVector::from_array_storage(storage))
    }
    [T: DeviceCopy, const D: usize] Unit<SVector<T, D>> {
        member: ArrayStorage<T, D, 1>, at 0,
        data_type: SVector::<T, D>::data_type(),
        unwrap: |unit| unit.as_ref().data,
        wrap: |storage| Self::new_unchecked(SVector::from_array_storage(storage))
    }
}
