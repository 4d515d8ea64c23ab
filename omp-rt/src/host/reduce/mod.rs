//! Each task's share of a `reduction`.

pub mod methods;
mod operators;

pub use operators::{Function, Max, Merge, Min, always, forms, one, zero};

use self::methods::Whole;

/// The variable itself, for the first task, or another task's copy of it.
enum Storage<'a, W: Whole + ?Sized> {
    Original(&'a mut W),
    /// On the heap, since a large array would not fit on a worker's stack.
    Copy(Vec<W::Item>),
}

/// A variable of type `W` that is made of elements `E`.
pub struct Partial<'a, W: Whole + ?Sized, E, I, M> {
    storage: Storage<'a, W>,
    elements: fn(&mut W) -> &mut [E],
    /// Gives what changes nothing when it is merged with a total that began as its argument.
    identity: I,
    merge: M,
}

impl<'a, W: Whole + ?Sized, E, I: Fn(E) -> E, M: Merge<E>> Partial<'a, W, E, I, M> {
    pub fn new(identity: I, merge: M, whole: &'a mut W, elements: fn(&mut W) -> &mut [E]) -> Self {
        Self {
            storage: Storage::Original(whole),
            elements,
            identity,
            merge,
        }
    }

    #[inline]
    pub fn whole(&mut self) -> &mut W {
        match &mut self.storage {
            Storage::Original(whole) => whole,
            Storage::Copy(items) => W::omp_from_items(items),
        }
    }

    fn elements(&mut self) -> &mut [E] {
        (self.elements)(self.whole())
    }

    /// Whether the elements give the same bits in any order, as far as their type shows.
    pub fn is_exact(&self) -> bool {
        macro_rules! is_any {
            ($($ty:ty)*) => { [$(typeid::of::<$ty>()),*].contains(&typeid::of::<E>()) };
        }
        is_any!(bool i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize)
    }
}

impl<W: Whole + ?Sized, E: Clone, I: Fn(E) -> E + Copy, M: Merge<E>> Partial<'_, W, E, I, M> {
    fn copied<'b>(&mut self) -> Partial<'b, W, E, I, M> {
        Partial {
            storage: Storage::Copy(self.whole().omp_as_items().to_vec()),
            elements: self.elements,
            identity: self.identity,
            merge: self.merge,
        }
    }

    /// A copy that starts as the identity.
    pub fn detached<'b>(&mut self) -> Partial<'b, W, E, I, M> {
        let mut copy = self.copied();
        for element in copy.elements() {
            *element = (self.identity)(element.clone());
        }
        copy
    }

    /// Merges in what a later copy holds.
    pub fn absorb(&mut self, late: &mut W) {
        let (merge, late) = (self.merge, (self.elements)(late));
        for (early, late) in self.elements().iter_mut().zip(late) {
            *early = merge.merge(early.clone(), late.clone());
        }
    }
}

/// A list of partial results, as `(a, (b, ()))`.
pub trait Partials: Send {
    /// How many elements a task copies and merges.
    fn size(&mut self) -> usize;
    /// Another task's copies. Each starts as the identity, or as the value where that is asked for.
    fn identity(&mut self, starts_as_value: &[bool]) -> Self;
    /// With `checks_sums`, a sum of integers panics if it overflows.
    fn merge(self, late: Self, checks_sums: bool) -> Self;
}

impl Partials for () {
    fn size(&mut self) -> usize {
        0
    }

    fn identity(&mut self, _: &[bool]) {}

    fn merge(self, (): (), _: bool) {}
}

impl<W, E, I, M, Rest> Partials for (Partial<'_, W, E, I, M>, Rest)
where
    W: Whole<Item: Send> + Send + ?Sized,
    E: Clone,
    I: Fn(E) -> E + Copy + Send,
    M: Merge<E>,
    Rest: Partials,
{
    fn size(&mut self) -> usize {
        self.0.elements().len() + self.1.size()
    }

    fn identity(&mut self, starts_as_value: &[bool]) -> Self {
        let (own, rest) = starts_as_value.split_first().unwrap_or((&false, &[]));
        let copy = if *own {
            self.0.copied()
        } else {
            self.0.detached()
        };
        (copy, self.1.identity(rest))
    }

    fn merge(mut self, mut late: Self, checks_sums: bool) -> Self {
        if checks_sums {
            let merge = self.0.merge;
            let mut pairs = self.0.elements().iter().zip(late.0.elements());
            let overflows = pairs.any(|(early, late)| merge.overflows(early.clone(), late.clone()));
            assert!(!overflows, "attempt to add with overflow");
        }
        self.0.absorb(late.0.whole());
        (self.0, self.1.merge(late.1, checks_sums))
    }
}

/// Lends a task its copy so that `*lent` has the type of a variable that is a `&mut`.
#[derive(Clone, Copy)]
pub struct AsReference;

/// The same for any other variable.
#[derive(Clone, Copy)]
pub struct AsValue;

impl AsReference {
    #[inline]
    pub fn lend<'a, 'b, W: ?Sized>(self, whole: &'a mut &'b mut W) -> &'a mut &'b mut W {
        whole
    }
}

impl AsValue {
    #[inline]
    pub fn lend<'a, W>(self, whole: &'a mut &mut W) -> &'a mut W {
        whole
    }
}
