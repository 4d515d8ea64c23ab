//! How a `Mapped` keeps the elements that it lends current.
//!
//! Under `&self` a slice of the stale elements may still be lent to code that only launches regions,
//! so they are not replaced. The current ones go to a snapshot, which lasts until the next `&mut self`.

use std::ops::{Bound, Range, RangeFrom, RangeFull, RangeInclusive, RangeTo, RangeToInclusive};
use std::slice::SliceIndex;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use omp_compiler::Location;

use crate::base::error::caller;
use crate::data::{DeviceCopy, Section, View, Viewable};
use crate::mapping::host::{self, MOST_FETCHES, Use};
use crate::mapping::{is_any_resident, raise, use_at};

/// The flags are read as plain values, and no cold code gets their address. So a loop over a buffer
/// that is not resident tests them once, and is vectorised.
pub(super) struct Watch<T> {
    /// Whether a device may have a coherent copy. Only `&mut self` reads it.
    is_mapped: AtomicBool,
    /// Whether a device may have written them, which takes `&mut self`.
    is_lent: bool,
    resident: Box<Resident<T>>,
}

struct Resident<T> {
    erased: OnceLock<Erased<T>>,
    snapshots: OnceLock<Box<Snapshot<T>>>,
}

/// What `T: DeviceCopy` allows, for the traits of `Mapped` that don't ask for it.
struct Erased<T> {
    view: fn(&[T]) -> View<'_>,
    view_mut: fn(&mut [T]) -> View<'_>,
    to_vec: fn(&[T]) -> Vec<T>,
}

struct Snapshot<T> {
    start: usize,
    elements: Vec<T>,
    next: OnceLock<Box<Self>>,
}

impl<T> Watch<T> {
    #[inline]
    pub fn new() -> Self {
        Self {
            is_mapped: AtomicBool::new(false),
            is_lent: false,
            resident: Box::new(Resident {
                erased: OnceLock::new(),
                snapshots: OnceLock::new(),
            }),
        }
    }

    /// For a construct. A directive takes one more view once it has made its mappings.
    #[inline]
    pub fn view<'a>(&self, elements: &'a [T]) -> View<'a>
    where
        T: DeviceCopy,
    {
        if self.resident.is_mapped(elements) {
            self.is_mapped.store(true, Ordering::Relaxed);
        }
        elements.omp_view().of_mapped()
    }

    #[inline]
    pub fn view_mut<'a>(&mut self, elements: &'a mut [T]) -> View<'a>
    where
        T: DeviceCopy,
    {
        self.resident.snapshots.take();
        self.is_lent = self.resident.is_mapped(elements);
        *self.is_mapped.get_mut() = self.is_lent;
        elements.omp_view_mut().of_mapped()
    }

    #[inline]
    #[track_caller]
    pub fn get<'a, I: Span<T>>(&'a self, elements: &'a [T], index: I) -> &'a I::Output {
        if self.is_lent {
            return I::of_span(
                self.resident
                    .current(elements, index.span(elements), caller()),
            );
        }
        &elements[index]
    }

    #[inline]
    #[track_caller]
    pub fn get_mut<'a, I: Span<T>>(
        &mut self,
        elements: &'a mut [T],
        index: I,
    ) -> &'a mut I::Output {
        if *self.is_mapped.get_mut() {
            let span = index.clone().span(elements);
            self.is_lent = true;
            self.resident.lend(elements, span, caller());
        }
        &mut elements[index]
    }

    #[inline]
    #[track_caller]
    pub fn take_back(&self, elements: &mut [T]) {
        if let Some(erased) = self.resident.erased.get() {
            raise(host::prepare(
                Use::Read,
                "",
                (erased.view_mut)(elements),
                None,
                caller(),
            ));
        }
    }
}

impl<T> Resident<T> {
    /// Whether a device has a coherent copy, which only constructs are now to use.
    #[inline]
    fn is_mapped(&self, elements: &[T]) -> bool
    where
        T: DeviceCopy,
    {
        let erased = || Erased {
            view: <[T]>::omp_view,
            view_mut: <[T]>::omp_view_mut,
            to_vec: <[T]>::to_vec,
        };
        is_any_resident() && {
            self.erased.get_or_init(erased);
            host::lend_to_constructs(elements.omp_view(), caller())
        }
    }

    #[cold]
    fn lend(&mut self, elements: &mut [T], span: Range<usize>, site: Location) {
        self.snapshots.take();
        let Some(erased) = self.erased.get().filter(|_| is_any_resident()) else {
            return;
        };
        let part = (span.len() < elements.len()).then(|| Section::new(span.clone()));
        let view = (erased.view_mut)(elements);
        // A loop over elements needn't look each one's site up.
        if span.len() > 1 || !host::is_settled(&view, Use::Exposed) {
            let usage = use_at(site).unwrap_or(Use::Exposed);
            raise(host::prepare(usage, "", view, part, site));
        }
    }

    fn snapshot(&self, span: &Range<usize>) -> Option<&[T]> {
        let mut all = std::iter::successors(self.snapshots.get(), |own| own.next.get());
        all.find_map(|own| {
            let start = span.start.checked_sub(own.start)?;
            own.elements.get(start..start + span.len())
        })
    }

    #[cold]
    fn current<'a>(&'a self, elements: &'a [T], span: Range<usize>, site: Location) -> &'a [T] {
        let part = &elements[span.clone()];
        let Some(erased) = self.erased.get().filter(|_| is_any_resident()) else {
            return part;
        };
        let view = erased.view;
        if span.len() > 1 || elements.len() == 1 {
            // A region may get the slice, and needn't copy it for a mutable borrow that has ended.
            host::end_loans(view(elements), site);
            if use_at(site).is_some() {
                return part;
            }
        } else if let Some(current) = self.snapshot(&span) {
            return current;
        }
        if !host::is_stale(view(elements), view(part), site) || use_at(site).is_some() {
            return part;
        }
        // Another thread may fill a slot first.
        let (mut slot, mut depth) = (&self.snapshots, 0);
        loop {
            if let Some(current) = self.snapshot(&span) {
                return current;
            }
            while let Some(snapshot) = slot.get() {
                (slot, depth) = (&snapshot.next, depth + 1);
            }
            let wanted = if depth < MOST_FETCHES {
                span.clone()
            } else {
                0..elements.len()
            };
            let (start, part) = (wanted.start, &elements[wanted]);
            let mut copy = (erased.to_vec)(part);
            raise(host::fetch_aside(
                view(part),
                (erased.view_mut)(&mut copy),
                site,
            ));
            slot.get_or_init(|| {
                Box::new(Snapshot {
                    start,
                    elements: copy,
                    next: OnceLock::new(),
                })
            });
        }
    }
}

/// An index of a slice, as the elements that it selects.
pub trait Span<T>: SliceIndex<[T]> + Clone {
    /// Panics as indexing does.
    fn span(self, elements: &[T]) -> Range<usize>;
    fn of_span(elements: &[T]) -> &Self::Output;
}

impl<T> Span<T> for usize {
    #[track_caller]
    fn span(self, elements: &[T]) -> Range<usize> {
        let _ = &elements[self];
        self..self + 1
    }

    fn of_span(elements: &[T]) -> &T {
        &elements[0]
    }
}

macro_rules! ranges {
    ($($range:ty),*) => {$(
        impl<T> Span<T> for $range {
            #[track_caller]
            fn span(self, elements: &[T]) -> Range<usize> {
                let start = std::ops::RangeBounds::<usize>::start_bound(&self).cloned();
                let start = Section::new((start, Bound::Unbounded)).start;
                start..start + elements[self].len()
            }

            fn of_span(elements: &[T]) -> &[T] {
                elements
            }
        }
    )*};
}

ranges!(
    Range<usize>,
    RangeInclusive<usize>,
    RangeFrom<usize>,
    RangeFull
);
ranges!(
    RangeTo<usize>,
    RangeToInclusive<usize>,
    (Bound<usize>, Bound<usize>)
);
