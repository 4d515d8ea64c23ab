//! Teams on the host, where they run one after another and each has one thread.

use std::cell::Cell;

use super::Host;
pub use super::locks::{Borrow, Locked, critical};
pub use super::share::{Schedule, share};
pub use super::threads::{barrier, has_turn, in_turn, nested, parallel, require_alone};

/// Where the calling thread is among the teams.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub team: usize,
    pub teams: usize,
}

thread_local! {
    /// `None` outside a region.
    static PLACE: Cell<Option<Place>> = const { Cell::new(None) };
    /// How many `parallel` constructs of the region are around the code that is running.
    static LEVEL: Cell<usize> = const { Cell::new(0) };
}

pub(crate) fn place() -> Option<Place> {
    PLACE.get()
}

pub(crate) fn level() -> usize {
    LEVEL.get()
}

/// Puts the earlier level back when it is dropped.
pub struct Opened(usize);

impl Drop for Opened {
    #[inline]
    fn drop(&mut self) {
        LEVEL.set(self.0);
    }
}

/// Enters a `parallel` of a region. A `loop` has one only if it is not inside one already.
#[inline]
pub fn open(is_loop: bool) -> Opened {
    let outer = LEVEL.get();
    LEVEL.set(if is_loop { outer.max(1) } else { outer + 1 });
    Opened(outer)
}

/// [`construct`] for a `parallel`, which is entered before the arguments are worked out.
#[inline]
pub fn opening<A>(is_loop: bool) -> impl FnOnce(A, ()) {
    let opened = open(is_loop);
    move |_, ()| drop(opened)
}

/// Puts the thread's earlier place back when it is dropped.
pub(super) struct Entered(Option<Place>);

pub(super) fn enter_region() -> Entered {
    Entered(PLACE.replace(Some(Place { team: 0, teams: 1 })))
}

impl Drop for Entered {
    fn drop(&mut self) {
        PLACE.set(self.0);
    }
}

/// How a loop's iterations are dealt out.
#[derive(Clone, Copy)]
pub enum Deal {
    Blocks,
    Chunks(usize),
}

impl Deal {
    /// Pairs each item with the number of the one, among `parties`, that it goes to.
    fn owners<I: Iterator>(
        self,
        items: I,
        parties: usize,
    ) -> impl Iterator<Item = (usize, I::Item)> {
        let (least, most) = items.size_hint();
        let chunk = match self {
            Self::Blocks => most.unwrap_or(least).div_ceil(parties),
            Self::Chunks(chunk) => chunk,
        };
        let (mut owner, mut left) = (0, chunk.max(1));
        items.map(move |item| {
            if left == 0 {
                (owner, left) = ((owner + 1) % parties, chunk.max(1));
            }
            left -= 1;
            (owner, item)
        })
    }

    /// The items that go to `party`.
    fn own<I: Iterator>(
        self,
        items: I,
        party: usize,
        parties: usize,
    ) -> impl Iterator<Item = I::Item> {
        (self.owners(items, parties))
            .filter_map(move |(owner, item)| (owner == party).then_some(item))
    }
}

/// What a construct comes to for a team of one thread: its code has run.
#[inline(always)]
pub fn construct<A>(_arguments: A, (): ()) {}

/// This team's iterations of a `distribute` loop.
pub fn distribute<I: IntoIterator>(items: I, deal: Deal) -> impl Iterator<Item = I::Item> {
    let Place { team, teams } = place().expect("a `teams` block is around the loop");
    deal.own(items.into_iter(), team, teams)
}

impl Host {
    /// One item for each team of a `teams` block.
    pub fn teams(&self) -> impl Iterator<Item = usize> {
        let teams = self.teams;
        (0..teams).inspect(move |&team| PLACE.set(Some(Place { team, teams })))
    }

    /// The items of the region's own loop, each run as the team that it is dealt to.
    #[inline]
    pub fn numbered<I: IntoIterator>(&self, items: I, deal: Deal) -> impl Iterator<Item = I::Item> {
        let teams = self.teams;
        let is_observed = self.plan.as_ref().is_none_or(|plan| plan.is_observed);
        deal.owners(items.into_iter(), teams)
            .map(move |(team, item)| {
                if is_observed {
                    PLACE.set(Some(Place { team, teams }));
                }
                item
            })
    }
}
