//! `ndarray`'s arrays as a region's data. Each kind of array derefs to an `ArrayRef`.

use std::mem::offset_of;
use std::ptr::NonNull;

use ndarray::{ArcArray, Array, ArrayRef, ArrayView, ArrayViewMut, CowArray};
use ndarray::{Axis, Dimension, IntoDimension, NdIndex};
use ndarray::{Ix0, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6};
use omp_compiler::data_type::{DataType, Library};

use super::links::links;
use super::strided::{Coordinates, Strided, StridedMut, viewable};
use super::value::device_copy;
use super::{Axes, DeviceValue, FixedRank, Member, Pointee, Shape, View, Viewable};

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

// SAFETY: it is only ever behind a reference, and the view is of its own elements.
unsafe impl<T: DeviceValue, D: Dimension + FixedRank + 'static> DeviceValue for ArrayRef<T, D> {
    const OMP_SHAPE: &'static Shape = T::OMP_SHAPE;
    const OMP_POINTEE: Pointee = Pointee::Array;

    fn data_type() -> DataType {
        Axes::view_type::<T>(Library::Ndarray, D::NDIM.unwrap_or(0))
    }

    unsafe fn omp_pointee(mut array: NonNull<Self>, mutable: bool) -> View<'static> {
        // SAFETY: the caller's promise.
        unsafe {
            match mutable {
                true => array.as_mut().omp_view_mut().detached(),
                false => array.as_ref().omp_view().detached(),
            }
        }
    }
}

links! {
    [T: DeviceValue, D: Dimension + FixedRank + 'static] Array<T, D>: exclusive(None) => ArrayRef::<T, D>::data_type();
    [T: DeviceValue, D: Dimension + FixedRank + 'static] ArrayViewMut<'_, T, D>: exclusive(None) => ArrayRef::<T, D>::data_type();
    [T: DeviceValue, D: Dimension + FixedRank + 'static] ArrayView<'_, T, D>: shared(None) => ArrayRef::<T, D>::data_type();
    [T: DeviceValue, D: Dimension + FixedRank + 'static] ArcArray<T, D>: shared(None) => ArrayRef::<T, D>::data_type();
    [T: DeviceValue, D: Dimension + FixedRank + 'static] CowArray<'_, T, D>: shared(None) => ArrayRef::<T, D>::data_type();
}

// SAFETY: the member is its one field.
unsafe impl DeviceValue for Axis {
    fn data_type() -> DataType {
        Self::OMP_SHAPE.describe_struct("Axis", &["0"])
    }

    const OMP_SHAPE: &'static Shape =
        &Shape::of_struct::<Self>([Member::field(usize::OMP_SHAPE, offset_of!(Self, 0))]);

    fn omp_encode(value: &Self, bytes: &mut [u8]) {
        usize::omp_encode(&value.0, bytes);
    }

    fn omp_decode(bytes: &[u8]) -> Self {
        Self(usize::omp_decode(bytes))
    }
}

device_copy!([] Axis;);
