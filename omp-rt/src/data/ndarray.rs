//! `ndarray`'s arrays as a region's data. Each kind of array derefs to an `ArrayRef`.

use std::mem::offset_of;

use ndarray::{ArrayBase, ArrayRef, ArrayView, Axis, Data, Dimension, IntoDimension, NdIndex};
use ndarray::{Ix0, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6};
use omp_compiler::data_type::{DataType, Library};

use super::strided::{Coordinates, Strided, StridedMut, viewable};
use super::{Axes, DeviceCopy, DeviceValue, FixedRank, Member, Shape};

macro_rules! ranks {
    ($($rank:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl FixedRank for $rank {}
    )*};
}

ranks!(Ix0 Ix1 Ix2 Ix3 Ix4 Ix5 Ix6);

// SAFETY: `ArrayRef` promises that its elements are there to be read. Without a fixed rank there are
// no axes, and `FixedRank` keeps such an array from every region.
unsafe impl<T, D: Dimension + 'static> Strided for ArrayRef<T, D> {
    type Element = T;
    type Outline = ArrayView<'static, (), D>;
    const RANK: usize = match D::NDIM {
        Some(rank) => rank,
        None => 0,
    };

    fn omp_axes(&self) -> Axes {
        assert_eq!(self.ndim(), Self::RANK);
        let axes = self.shape().iter().zip(self.strides());
        Axes::new(
            Library::Ndarray,
            axes.map(|(length, stride)| (*length, false, *stride)),
        )
    }

    fn omp_origin(&self) -> *const T {
        self.as_ptr()
    }

    fn omp_outline(&self) -> Self::Outline {
        ArrayView::from_shape(self.raw_dim(), &[(); usize::MAX][..])
            .expect("an array has this shape")
    }
}

// SAFETY: a `&mut ArrayRef` is the only way to its elements, and its strides never overlap.
unsafe impl<T, D: Dimension + 'static> StridedMut for ArrayRef<T, D> {
    fn omp_origin_mut(&mut self) -> *mut T {
        self.as_mut_ptr()
    }
}

viewable! {
    [D: Dimension + 'static] ArrayRef<T, D>, rank D, omp_origin_mut, mutable true;
}

impl<D: Dimension, I> Coordinates<ArrayView<'static, (), D>> for I
where
    I: NdIndex<D> + IntoDimension<Dim = D> + Copy,
{
    #[inline]
    fn omp_coordinate(self, _: &ArrayView<'static, (), D>, axis: usize) -> usize {
        self.into_dimension()[axis]
    }
}

// SAFETY: it holds a reference, so it is never in device memory.
unsafe impl<T: DeviceValue, D: Dimension + FixedRank> DeviceValue for ArrayRef<T, D> {
    fn data_type() -> DataType {
        Axes::view_type::<T>(Library::Ndarray, D::NDIM.unwrap_or(0))
    }
}

// SAFETY: as above.
unsafe impl<S: Data<Elem: DeviceValue>, D: Dimension + FixedRank> DeviceValue for ArrayBase<S, D> {
    fn data_type() -> DataType {
        ArrayRef::<S::Elem, D>::data_type()
    }
}

// SAFETY: the type is made from its shape.
unsafe impl DeviceValue for Axis {
    fn data_type() -> DataType {
        Self::OMP_SHAPE.describe_struct("Axis", &["0"])
    }
}

// SAFETY: the member is its one field.
unsafe impl DeviceCopy for Axis {
    const OMP_SHAPE: &'static Shape =
        &Shape::of_struct::<Self>([Member::field(usize::OMP_SHAPE, offset_of!(Self, 0))]);

    fn omp_encode(value: &Self, bytes: &mut [u8]) {
        usize::omp_encode(&value.0, bytes);
    }

    fn omp_decode(bytes: &[u8]) -> Self {
        Self(usize::omp_decode(bytes))
    }
}
