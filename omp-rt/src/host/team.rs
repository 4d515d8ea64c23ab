//! Teams on the host, where they run one after another and each has one thread.

use std::cell::Cell;

use super::Host;
pub use super::threads::{Locked, barrier, critical, has_turn, parallel, require_alone, share};

/// Where the calling thread is among the teams.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub team: usize,
    pub teams: usize,
}

thread_local! {
    /// `None` outside a region.
    static PLACE: Cell<Option<Place>> = const { Cell::new(None) };
}

pub(crate) fn place() -> Option<Place> {
    PLACE.get()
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
    pub(super) fn own<I: Iterator>(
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
