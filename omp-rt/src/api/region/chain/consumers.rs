//! What the macros' code for a chain uses on either side of the region.

use std::any::type_name;
use std::marker::PhantomData;
use std::vec;

use rayon::iter::{IntoParallelIterator, ParallelIterator};

use super::{GROWTH, Storer};
use crate::base::error::Result;
use crate::data::{View, Viewable};
use crate::host::chain::Stop;

/// The most positions whose items are kept at once for a consumer that takes them one by one.
const LARGEST_KEPT_WAVE: usize = 1 << 24;

/// Stands for the consumer in device code, and ties the types of the items and the result together.
pub struct Sink<T, R>(PhantomData<fn() -> (T, R)>);

impl<T, R> Clone for Sink<T, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, R> Copy for Sink<T, R> {}

impl<T, R> Sink<T, R> {
    pub const NEW: Self = Self(PhantomData);

    pub fn omp_view(&self) -> View<'_> {
        ().omp_view()
    }

    /// On the host, the closure's own result ends the loop.
    #[inline]
    pub fn omp_chain_exit(&self) {}

    /// Gives a variable one type in each copy of the code.
    pub fn omp_chain_tie(&self, _: T) {}

    /// Has rustc settle the items' type, where only what they are collected into does.
    pub fn is_collected_by<C>(self, _: &impl FnOnce(Vec<T>) -> C) {}

    /// Stands for a `sum` or the like in [`stopped`].
    pub fn adding(self) -> impl FnOnce(Vec<T>) -> R {
        |_| unreachable!("only its type is used")
    }

    /// For a consumer whose result is no value of a device's.
    pub fn no_total(self) -> Storer<R> {
        None
    }
}

/// Answers that depend on the items' type. Method lookup tries the impl with the most references
/// first, and passes over one whose bounds don't hold.
pub mod dispatch {
    use super::super::store::Holder;
    use super::{Sink, Stop, Storer};
    use crate::data::DeviceCopy;

    pub trait Copied<T> {
        fn omp_storer(&self) -> Storer<T>;
    }

    impl<T: DeviceCopy, R> Copied<T> for &&Sink<T, R> {
        fn omp_storer(&self) -> Storer<T> {
            storer::<T, _>()
        }
    }

    pub trait CopiedInPart<T> {
        fn omp_storer(&self) -> Storer<T>;
    }

    impl<T: DeviceCopy, R> CopiedInPart<Vec<T>> for &Sink<Vec<T>, R> {
        fn omp_storer(&self) -> Storer<Vec<T>> {
            storer::<T, _>()
        }
    }

    impl<T: DeviceCopy, E, R> CopiedInPart<Result<T, E>> for &Sink<Result<T, E>, R> {
        fn omp_storer(&self) -> Storer<Result<T, E>> {
            storer::<T, _>()
        }
    }

    pub trait Uncopied<T> {
        fn omp_storer(&self) -> Storer<T> {
            None
        }

        fn omp_stop(&self) -> Stop<T> {
            None
        }
    }

    impl<T, R> Uncopied<T> for Sink<T, R> {}

    pub trait Fallible<T> {
        fn omp_stop(&self) -> Stop<T>;
    }

    impl<T, R> Fallible<Option<T>> for &Sink<Option<T>, R> {
        fn omp_stop(&self) -> Stop<Option<T>> {
            Some(Option::is_none)
        }
    }

    impl<T, E, R> Fallible<Result<T, E>> for &Sink<Result<T, E>, R> {
        fn omp_stop(&self) -> Stop<Result<T, E>> {
            Some(Result::is_err)
        }
    }

    fn storer<Stored: DeviceCopy, T>() -> Storer<T>
    where
        Vec<Stored>: Holder<T>,
    {
        Some(Box::new(Vec::<Stored>::new()))
    }

    pub fn total<T, R: DeviceCopy>(_: Sink<T, R>) -> Storer<R> {
        storer::<R, _>()
    }
}

/// `stop`, if what `finish` makes of the items is an `Option` or a `Result`, and so ends at the first failure.
pub fn stopped<T, R>(stop: Stop<T>, _finish: &impl FnOnce(Vec<T>) -> R) -> Stop<T> {
    let ends_early = |own: &str| type_name::<R>().starts_with(own);
    stop.filter(|_| ends_early("core::option::Option<") || ends_early("core::result::Result<"))
}

/// `try_for_each`, of the outcomes up to the first failure.
pub fn tried<R: FromIterator<R>>(outcomes: Vec<R>) -> R {
    R::from_iter(outcomes)
}

/// `partition`, of items that come with their verdicts.
pub fn partition<T, A: Default + Extend<T>, B: Default + Extend<T>>(
    items: Vec<(bool, T)>,
) -> (A, B) {
    let (mut chosen, mut others) = (A::default(), B::default());
    for (is_chosen, item) in items {
        match is_chosen {
            true => chosen.extend([item]),
            false => others.extend([item]),
        }
    }
    (chosen, others)
}

/// The items for the rest of a chain of `rayon`'s.
pub fn parallel<T: Send>(items: Vec<T>) -> rayon::vec::IntoIter<T> {
    items.into_par_iter()
}

#[diagnostic::on_unimplemented(
    message = "a region takes this method for `rayon`'s, but it gives a `{Self}`",
    note = "call the slice's own `iter`, or give your method another name"
)]
pub trait Rayons {}

#[diagnostic::do_not_recommend]
impl<I: ParallelIterator> Rayons for I {}

pub fn is_rayons(_: impl Rayons) {}

/// The positions of one run of a chain whose items are wanted one by one.
#[derive(Default)]
pub struct Wave {
    first: usize,
    /// Zero until the first run, which knows how large the data is.
    size: usize,
    /// How many of the positions the source has.
    pub count: usize,
    /// Whether its closures may have effects, so that the host runs one position at a time.
    pub(super) is_in_order: bool,
}

impl Wave {
    pub(super) fn start(&mut self, size: usize) -> (usize, usize) {
        if self.size == 0 {
            self.size = size;
        }
        self.window()
    }

    pub(super) fn keep_in_order(&mut self) {
        (self.size, self.is_in_order) = (1, true);
    }

    pub fn window(&self) -> (usize, usize) {
        (self.first, self.size)
    }
}

/// A chain that no known consumer ends. It runs as a region for as many positions as are wanted.
pub struct Waves<T, Parts, Run> {
    items: vec::IntoIter<T>,
    /// `None` after the last.
    wave: Option<Wave>,
    /// Whether a wave has had a fault, so that the next ones close in on it.
    has_faulted: bool,
    /// The data and the bounds that the host has made for the chain. Each run gives them back.
    parts: Option<Parts>,
    run: Run,
}

impl<T, Parts, Run: FnMut(Parts, &mut Wave) -> (Result<Vec<T>>, Parts)> Waves<T, Parts, Run> {
    pub fn new(parts: Parts, run: Run) -> Self {
        Self {
            items: Vec::new().into_iter(),
            wave: Some(Wave::default()),
            has_faulted: false,
            parts: Some(parts),
            run,
        }
    }

    /// A fault counts only once the consumer has asked for its item.
    #[cold]
    fn refill(&mut self) -> Option<()> {
        let wave = self.wave.as_mut()?;
        let (outcome, parts) = (self.run)(self.parts.take()?, wave);
        self.parts = Some(parts);
        let items = match outcome {
            Err(_) if wave.size > 1 => {
                (wave.size, self.has_faulted) = (wave.size / 2, true);
                return Some(());
            }
            outcome => crate::mapping::raise(outcome),
        };
        let is_last = wave.count < wave.size;
        wave.first = wave.first.saturating_add(wave.size);
        if !self.has_faulted && !wave.is_in_order {
            wave.size = wave
                .size
                .max(wave.size.saturating_mul(GROWTH).min(LARGEST_KEPT_WAVE));
        }
        self.wave.take_if(|_| is_last);
        self.items = items.into_iter();
        Some(())
    }
}

impl<T, Parts, Run: FnMut(Parts, &mut Wave) -> (Result<Vec<T>>, Parts)> Iterator
    for Waves<T, Parts, Run>
{
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        while self.items.len() == 0 {
            self.refill()?;
        }
        self.items.next()
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (
            self.items.len(),
            self.wave.is_none().then(|| self.items.len()),
        )
    }
}
