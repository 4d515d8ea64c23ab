//! The shape and strides of another crate's array, and where its elements go on a device.

use omp_compiler::data_type::Library;
use omp_compiler::lower;

use super::Lattice;

pub const MAX_RANK: usize = 6;

/// Strides count elements. Past `rank`, each length is 1.
#[derive(Clone, Copy)]
pub struct Axes {
    pub(crate) library: Library,
    pub(crate) rank: usize,
    /// Whether the array's type gives each length.
    pub(crate) is_fixed: [bool; MAX_RANK],
    pub(crate) lengths: [usize; MAX_RANK],
    pub(crate) strides: [isize; MAX_RANK],
}

/// How a kernel finds an array's elements in a slice.
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    pub slice_length: usize,
    /// Where the index of all zeros is.
    pub origin: usize,
    pub strides: [isize; MAX_RANK],
}

#[cfg(any(feature = "nalgebra", feature = "ndarray"))]
impl Axes {
    /// From each axis's length, whether that is fixed, and its stride.
    pub(crate) fn new(
        library: Library,
        each: impl IntoIterator<Item = (usize, bool, isize)>,
    ) -> Self {
        let mut axes = Self {
            library,
            rank: 0,
            is_fixed: [false; MAX_RANK],
            lengths: [1; MAX_RANK],
            strides: [0; MAX_RANK],
        };
        for (axis, own) in each.into_iter().enumerate() {
            (axes.lengths[axis], axes.is_fixed[axis], axes.strides[axis]) = own;
            axes.rank += 1;
        }
        axes
    }

    /// The type of a view in a region.
    pub(crate) fn view_type<T: super::DeviceValue>(
        library: Library,
        rank: usize,
    ) -> omp_compiler::data_type::DataType {
        let usize = <usize as super::DeviceValue>::data_type();
        let fields = ["0", "1", "2", "3", "4", "5"].map(|name| (name, usize.clone()));
        library.view_type(
            T::data_type(),
            usize,
            super::record("", fields[..rank].to_vec()),
        )
    }
}

impl Axes {
    pub(crate) fn count(&self) -> usize {
        self.lengths.into_iter().fold(1, usize::saturating_mul)
    }

    /// How far the index of all zeros is from the lowest element, with these strides.
    pub(crate) fn origin(&self, strides: &[isize; MAX_RANK]) -> usize {
        let axes = self.lengths.iter().zip(strides);
        let behind =
            axes.map(|(length, stride)| length.saturating_sub(1) * stride.min(&0).unsigned_abs());
        if self.count() == 0 { 0 } else { behind.sum() }
    }

    /// The places of the elements, and each axis's distance between them when they are packed.
    /// Elements keep the order of their addresses, so an array with no gaps is copied as it lies.
    pub(crate) fn pack(&self) -> (Lattice, [usize; MAX_RANK]) {
        let (mut lattice, mut packed) = (Lattice::run(self.count().min(1)), [0; MAX_RANK]);
        let mut order: [_; MAX_RANK] = std::array::from_fn(|axis| axis);
        order.sort_unstable_by_key(|axis| self.strides[*axis].unsigned_abs());
        for axis in order {
            if lattice.count() > 0 && self.lengths[axis] > 1 && self.strides[axis] != 0 {
                packed[axis] =
                    lattice.extend(self.lengths[axis], self.strides[axis].unsigned_abs());
            }
        }
        (lattice, packed)
    }

    /// On a device. `spread` is where the packed leaves lie in a larger array's copy, if they are
    /// apart there, and an element has so many `leaves`.
    pub(crate) fn placement(&self, spread: Option<&Lattice>, leaves: usize) -> Placement {
        let (lattice, packed) = self.pack();
        let strides = std::array::from_fn(|axis| {
            let apart = |spread: &Lattice| spread.offset(packed[axis] * leaves) / leaves;
            spread.map_or(packed[axis], apart).cast_signed() * self.strides[axis].signum()
        });
        Placement {
            slice_length: spread.map_or(lattice.count(), |spread| spread.span() / leaves),
            origin: self.origin(&strides),
            strides,
        }
    }

    /// Strides that number the elements from 0, with the axis `slowest` outermost, and the others in
    /// the order of the crate's `iter`.
    pub(crate) fn numbering(&self, slowest: Option<usize>) -> [usize; MAX_RANK] {
        let mut order: [_; MAX_RANK] = std::array::from_fn(|axis| axis);
        if self.library == Library::Ndarray {
            order.reverse();
        }
        order.sort_by_key(|axis| Some(*axis) == slowest);
        let (mut strides, mut count) = ([0; MAX_RANK], 1_usize);
        for axis in order {
            (strides[axis], count) = (count, count.saturating_mul(self.lengths[axis]));
        }
        strides
    }

    /// What the host's plan is made for. Tasks own ranges of these numbers, wherever the elements are.
    pub(crate) fn numbered(&self, slowest: Option<usize>) -> Placement {
        Placement {
            slice_length: self.count(),
            origin: 0,
            strides: self.numbering(slowest).map(usize::cast_signed),
        }
    }

    /// Whether it is a vector that lies as a slice does, so that a section can count in it.
    pub(crate) fn is_like_slice(&self) -> bool {
        let is_vector = self.rank == 1 || (self.is_fixed[1] && self.lengths[1] == 1);
        is_vector && (self.strides[0] == 1 || self.lengths[0] < 2)
    }

    pub(crate) fn describe(&self) -> lower::Axes {
        let fixed = |axis: usize| self.is_fixed[axis].then_some(self.lengths[axis]);
        lower::Axes {
            library: self.library,
            fixed_lengths: (0..self.rank).map(fixed).collect(),
            unit_stride: None,
        }
    }
}
