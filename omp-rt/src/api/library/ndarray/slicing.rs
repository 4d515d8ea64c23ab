//! What `s![..]` stands for in device code.

use ndarray::{DimAdd, Dimension, Ix0, Slice, SliceInfo, SliceInfoElem, SliceNextDim};

/// `()`, or the cuts so far and the next.
pub trait Cuts {
    type In: Dimension;
    type Out: Dimension;

    fn write(self, all: &mut [SliceInfoElem]);
}

impl Cuts for () {
    type In = Ix0;
    type Out = Ix0;

    fn write(self, _: &mut [SliceInfoElem]) {}
}

impl<Earlier, Last> Cuts for (Earlier, Last)
where
    Earlier: Cuts<In: DimAdd<Last::InDim>, Out: DimAdd<Last::OutDim>>,
    Last: SliceNextDim + Into<SliceInfoElem>,
{
    type In = <Earlier::In as DimAdd<Last::InDim>>::Output;
    type Out = <Earlier::Out as DimAdd<Last::OutDim>>::Output;

    #[inline]
    fn write(self, all: &mut [SliceInfoElem]) {
        let (last, earlier) = all.split_last_mut().expect("the macro has counted them");
        self.0.write(earlier);
        *last = self.1.into();
    }
}

pub mod functions {
    use omp_macros::device_library;

    use super::*;

    #[inline]
    pub fn omp_cuts<C: Cuts, const N: usize>(
        cuts: C,
    ) -> SliceInfo<[SliceInfoElem; N], C::In, C::Out>
    where
        SliceInfo<[SliceInfoElem; N], C::In, C::Out>:
            TryFrom<[SliceInfoElem; N], Error = ndarray::ShapeError>,
    {
        let mut all = [SliceInfoElem::NewAxis; N];
        cuts.write(&mut all);
        SliceInfo::try_from(all).expect("each cut has added its own axes")
    }

    #[device_library]
    fn omp_cuts<C: Cuts, const N: usize>(cuts: C) -> SliceInfo<[SliceInfoElem; N], C::In, C::Out> {
        assume!(cuts)
    }

    #[inline]
    pub fn omp_stepped<R: Into<Slice>>(range: R, step: isize) -> Slice {
        range.into().step_by(step)
    }

    #[device_library]
    fn omp_stepped<R: Into<Slice>>(range: R, step: isize) -> Slice {
        assume!((range, step))
    }
}
