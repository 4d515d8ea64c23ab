//! The operands of `ndarray`'s `Zip`. The host makes a view of each, and the region runs over the
//! indices of the shape that they share.

use std::marker::PhantomData;

pub use ndarray::Axis;
use ndarray::{
    ArrayBase, ArrayView, ArrayViewMut, Dimension, IntoDimension, IntoNdProducer, Ix1, RemoveAxis,
    ShapeBuilder, ViewRepr, Zip,
};

use super::array_source::of_ndarray::{Indices, indices};
use super::array_source::{Borrowed, Cells, Walk};
use super::source::{Items, Source};
use crate::data::{DeviceCopy, FixedRank, MAX_RANK, View, Viewable};

/// A number for each axis.
pub type PerAxis = [usize; MAX_RANK];

fn per_axis(numbers: &[usize]) -> PerAxis {
    std::array::from_fn(|axis| numbers.get(axis).copied().unwrap_or(1))
}

/// An `ArrayView` or an `ArrayViewMut`.
#[diagnostic::on_unimplemented(
    message = "a region's `Zip` can't take a `{Self}`",
    note = "it takes arrays, views and slices, and `rows`, `columns`, `lanes`, `axis_iter`, `outer_iter`, `windows` and `exact_chunks` if they are called in its arguments"
)]
pub trait Viewed {
    type Element;
    type Dim: Dimension + Copy + 'static;
    /// A reference to an element, and a view of several.
    type Cell: Borrowed<Element = Self::Element, Form = ()>;
    type Part<D: Dimension + Copy>: Borrowed<Element = Self::Element, Form = Form<D>>;

    fn lengths(&self) -> Self::Dim;
    fn steps(&self) -> &[isize];
    fn first(&mut self) -> *mut Self::Element;
    fn swap(&mut self, one: usize, other: usize);
    /// Mutable if both it and `wants_to_write` are.
    fn data(&mut self, wants_to_write: bool) -> View<'_>
    where
        Self::Element: DeviceCopy,
        Self::Dim: FixedRank;
}

/// The lengths and strides of a part. A view is made with none that is negative.
#[derive(Clone, Copy)]
pub struct Form<D> {
    lengths: D,
    strides: D,
}

macro_rules! viewed {
    ($($view:ident, $bound:ident, $cell:ty, $first:ident, |$this:ident, $writes:pat_param| $data:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<'a, T: $bound, D: Dimension + Copy + 'static> Viewed for $view<'a, T, D> {
            type Element = T;
            type Dim = D;
            type Cell = $cell;
            type Part<E: Dimension + Copy> = $view<'a, T, E>;

            fn lengths(&self) -> D {
                self.raw_dim()
            }

            fn steps(&self) -> &[isize] {
                self.strides()
            }

            fn first(&mut self) -> *mut T {
                self.$first() as *mut T
            }

            fn swap(&mut self, one: usize, other: usize) {
                self.swap_axes(one, other);
            }

            fn data(&mut self, $writes: bool) -> View<'_>
            where
                T: DeviceCopy,
                D: FixedRank,
            {
                let $this = self;
                $data
            }
        }

        impl<T: $bound, D: Dimension + Copy> Borrowed for $view<'_, T, D> {
            type Element = T;
            type Form = Form<D>;

            #[inline]
            unsafe fn of(mut first: *mut T, form: &Form<D>) -> Self {
                let (mut strides, rank) = (form.strides, form.lengths.ndim());
                let is_backwards = |axis: &usize| form.strides[*axis].cast_signed() < 0;
                for axis in (0..rank).filter(is_backwards) {
                    strides[axis] = strides[axis].wrapping_neg();
                    first = first.wrapping_sub(strides[axis] * form.lengths[axis].saturating_sub(1));
                }
                // SAFETY: the caller's promise, for the same elements from the lowest address.
                let mut view = unsafe { Self::from_shape_ptr(form.lengths.strides(strides), first) };
                (0..rank).filter(is_backwards).for_each(|axis| view.invert_axis(Axis(axis)));
                view
            }
        }
    )*};
}

viewed! {
    ArrayView, Sync, &'a T, as_ptr, |view, _| (**view).omp_view();
    ArrayViewMut, Send, &'a mut T, as_mut_ptr, |view, writes| match writes {
        true => (**view).omp_view_mut(),
        false => (**view).omp_view(),
    };
}

/// What an operand gives for each index.
pub trait Kind<V: Viewed> {
    type Item: Borrowed<Element = V::Element>;
    /// The axes of an item, which are the view's last. An element has none.
    const RANK: usize;
    const IS_STEPPED: bool = false;

    fn form(lengths: &PerAxis, strides: &[isize]) -> <Self::Item as Borrowed>::Form;
}

pub struct Element;
/// A view with the axes `D`. With `STEPPED`, neighbouring indices are more than one element apart.
pub struct Part<D, const STEPPED: bool>(PhantomData<D>);

impl<V: Viewed> Kind<V> for Element {
    type Item = V::Cell;
    const RANK: usize = 0;

    fn form(_: &PerAxis, _: &[isize]) {}
}

impl<V: Viewed, D: Dimension + Copy, const STEPPED: bool> Kind<V> for Part<D, STEPPED> {
    type Item = V::Part<D>;
    const RANK: usize = rank::<D>();
    const IS_STEPPED: bool = STEPPED;

    fn form(lengths: &PerAxis, strides: &[isize]) -> Form<D> {
        let (mut form, rank) = (
            Form {
                lengths: D::default(),
                strides: D::default(),
            },
            rank::<D>(),
        );
        for (axis, stride) in strides[strides.len() - rank..].iter().enumerate() {
            (form.lengths[axis], form.strides[axis]) = (lengths[axis], stride.cast_unsigned());
        }
        form
    }
}

pub const fn rank<D: Dimension>() -> usize {
    match D::NDIM {
        Some(rank) => rank,
        None => 0,
    }
}

/// A view whose first axes the indices of the shape `D` run along.
pub struct Operand<V, D, K> {
    view: V,
    shape: D,
    /// An item's lengths, and how far each index moves it.
    layout: [PerAxis; 2],
    is_taken: bool,
    kind: PhantomData<K>,
}

impl<V: Viewed, D: Dimension + Copy, K: Kind<V>> Operand<V, D, K> {
    fn new(view: V, shape: &[usize], lengths: &[usize], steps: &[usize]) -> Self {
        let mut own = D::default();
        own.slice_mut().copy_from_slice(shape);
        Self {
            view,
            shape: own,
            layout: [per_axis(lengths), per_axis(steps)],
            is_taken: false,
            kind: PhantomData,
        }
    }

    pub fn layout(&self) -> [PerAxis; 2] {
        self.layout
    }

    /// Whether it is quicker to run along its first axis than along its last.
    pub fn is_by_columns(&self) -> bool {
        let steps = self.view.steps();
        K::RANK == 0 && steps.len() > 1 && steps[0].abs() < steps[steps.len() - 1].abs()
    }

    /// Panics as `Zip` does unless it has this shape.
    #[track_caller]
    pub fn fit(&mut self, shape: &Shape<D>) {
        let (expected, got) = (shape.dim, self.shape);
        assert!(
            expected == got,
            "Zip: Producer dimension mismatch, expected: {expected:?}, got: {got:?}"
        );
        if shape.is_turned {
            let rank = got.ndim();
            (0..rank / 2).for_each(|axis| self.view.swap(axis, rank - 1 - axis));
            self.shape.slice_mut().reverse();
        }
    }

    /// For the host's threads. A device is given the shape and the layout as numbers.
    pub fn omp_omp_zipped_mut(&mut self, _: Shape<D>, _: [PerAxis; 2]) -> Cells<K::Item> {
        // The items outlive the borrow, so a second call must find none.
        let (first, shape) = (self.view.first(), self.shape);
        let count = if std::mem::replace(&mut self.is_taken, true) {
            0
        } else {
            shape.size()
        };
        let (strides, [lengths, steps]) = (self.view.steps(), &self.layout);
        let step = |axis: usize| {
            (
                shape[axis],
                strides[axis].wrapping_mul(steps[axis].cast_signed()),
            )
        };
        let walk = Walk::along(first, (0..shape.ndim()).rev().map(step));
        // SAFETY: each constructor keeps the items inside the view, and those of a mutable one apart.
        unsafe { Cells::along(walk, count, K::form(lengths, strides)) }
    }

    /// For one thread.
    pub fn omp_zipped_mut(
        &mut self,
        shape: Shape<D>,
        layout: [PerAxis; 2],
    ) -> impl Items<K::Item> + use<V, D, K> {
        self.omp_omp_zipped_mut(shape, layout).omp_items()
    }

    pub fn omp_view_mut(&mut self) -> View<'_>
    where
        V::Element: DeviceCopy,
        V::Dim: FixedRank,
    {
        self.view.data(true)
    }
}

pub fn elements<P: IntoNdProducer<Output: Viewed>>(
    producer: P,
) -> Operand<P::Output, <P::Output as Viewed>::Dim, Element> {
    let view = producer.into_producer();
    let shape = view.lengths();
    Operand::new(view, shape.slice(), &[], &[])
}

type Smaller<V> = <<V as Viewed>::Dim as Dimension>::Smaller;

/// `rows` has the last axis, and `columns` the first.
#[track_caller]
pub fn lanes<V: Viewed<Dim: Dimension<Smaller: Copy>>>(
    mut view: V,
    axis: Option<Axis>,
) -> Operand<V, Smaller<V>, Part<Ix1, false>> {
    let last = view.lengths().ndim() - 1;
    let Axis(first) = axis.unwrap_or(Axis(last));
    let length = view.lengths()[first];
    (first..last).for_each(|axis| view.swap(axis, axis + 1));
    let lengths = view.lengths();
    Operand::new(view, &lengths.slice()[..last], &[length], &[])
}

#[track_caller]
pub fn axis_iter<V: Viewed<Dim: RemoveAxis<Smaller: Copy>>>(
    mut view: V,
    Axis(axis): Axis,
) -> Operand<V, Ix1, Part<Smaller<V>, false>> {
    let count = view.lengths()[axis];
    (0..axis).rev().for_each(|axis| view.swap(axis, axis + 1));
    let lengths = view.lengths();
    Operand::new(view, &[count], &lengths.slice()[1..], &[])
}

#[track_caller]
pub fn windows<T: Sync, D: Dimension + Copy + 'static>(
    view: ArrayView<'_, T, D>,
    size: impl IntoDimension<Dim = D>,
) -> Operand<ArrayView<'_, T, D>, D, Part<D, false>> {
    let size = size.into_dimension();
    let shape = ndarray::NdProducer::raw_dim(&view.windows(size));
    Operand::new(view, shape.slice(), size.slice(), &[])
}

#[track_caller]
pub fn exact_chunks<V: Viewed>(
    view: V,
    size: impl IntoDimension<Dim = V::Dim>,
) -> Operand<V, V::Dim, Part<V::Dim, true>> {
    let (size, mut shape) = (size.into_dimension(), view.lengths());
    (0..shape.ndim()).for_each(|axis| shape[axis] /= size[axis]);
    Operand::new(view, shape.slice(), size.slice(), size.slice())
}

/// `and_broadcast`'s operand.
#[track_caller]
pub fn broadcast<'a, T, D: Dimension, E: Dimension + Copy>(
    view: &'a ArrayView<'_, T, D>,
    shape: &Shape<E>,
) -> ArrayView<'a, T, E> {
    let (from, to) = (view.shape(), shape.dim.slice());
    (view.broadcast(shape.dim)).unwrap_or_else(|| {
        panic!("ndarray: could not broadcast array from shape: {from:?} to: {to:?}")
    })
}

pub fn view_of<'a, T: 'a, D: Dimension>(
    producer: impl IntoNdProducer<Dim = D, Output = ArrayBase<ViewRepr<&'a T>, D>>,
) -> ArrayView<'a, T, D> {
    producer.into_producer()
}

/// The shape that the operands share. A device sees its lengths, in the order of the loops.
#[derive(Clone, Copy)]
pub struct Shape<D> {
    dim: D,
    lengths: PerAxis,
    /// Whether the first axis is the innermost loop.
    is_turned: bool,
}

impl<D: Dimension + Copy> Shape<D> {
    pub fn new(shape: impl IntoDimension<Dim = D>) -> Self {
        let dim = shape.into_dimension();
        let (lengths, is_turned) = (per_axis(dim.slice()), false);
        Self {
            dim,
            lengths,
            is_turned,
        }
    }

    pub fn of<V, K>(operand: &Operand<V, D, K>) -> Self {
        Self::new(operand.shape)
    }

    pub fn dim(&self) -> D {
        self.dim
    }

    pub fn turn_if(&mut self, is_turned: bool) {
        if is_turned {
            self.lengths[..self.dim.ndim()].reverse();
            self.is_turned = true;
        }
    }

    pub fn omp_view(&self) -> View<'_>
    where
        D: FixedRank,
    {
        self.lengths.omp_view()
    }

    pub fn omp_omp_indices(self) -> Indices<D> {
        indices(self.dim)
    }

    pub fn omp_indices(self) -> impl Items<D::Pattern> {
        indices(self.dim).omp_items()
    }

    /// The array of an item for each index, in the order of the loops.
    pub fn array<T>(self, items: Vec<T>) -> ndarray::Array<T, D> {
        ndarray::Array::from_shape_vec(self.dim.set_f(self.is_turned), items)
            .expect("each index has given an item")
    }
}

/// Has rustc confirm what a path names.
pub fn is_zip<Parts, D>(_: Zip<Parts, D>) {}
