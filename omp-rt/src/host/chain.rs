//! Ends an iterator chain on the host, with what a device has given or with the host's own threads.
//!
//! The macro hands over the chain in three parts: a source that can be cut, the adaptors that each
//! task applies to its share, and the consumer.

use std::mem::MaybeUninit;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::vec;

use omp_compiler::Location;
use omp_compiler::chain::Fold;
use omp_compiler::ir::{BinaryOp, Constant};
use omp_compiler::plan::HostPlan;

use super::reduce::Partials;
use super::source::{Elements, Zip};
use super::{Host, Source, fault, runs};
use crate::base::error::Result;
use crate::data::{DeviceCopy, decode, encode};

/// Items of fewer operations than this are quicker to make where they are consumed than to store.
const LEAST_STORED_WORK: u64 = 48;
/// The work of an item that the compiler can't see.
const GUESSED_WORK: u64 = 1000;

/// Where a chain with items `T` has run, and what that has left of its result `R`.
pub enum Placed<T, R> {
    Host(Host, Merging),
    Result(R),
    /// The items that the consumer is still to see.
    Items(Vec<T>),
    /// The source's positions that give those items, in order.
    Positions(Vec<usize>, Location),
}

/// How the results of two tasks combine.
pub enum Merging {
    /// They don't, so the consumer must see every item in order.
    Never,
    ByConsumer,
    ByFolds(Vec<Fold>),
}

/// What a consumer runs over.
pub enum Feed<I: Iterator> {
    Made(I),
    Stored(vec::IntoIter<I::Item>),
}

impl<I: Iterator> Iterator for Feed<I> {
    type Item = I::Item;

    #[inline]
    fn next(&mut self) -> Option<I::Item> {
        match self {
            Self::Made(items) => items.next(),
            Self::Stored(items) => items.next(),
        }
    }

    #[inline]
    fn fold<B, F: FnMut(B, I::Item) -> B>(self, first: B, step: F) -> B {
        match self {
            Self::Made(items) => items.fold(first, step),
            Self::Stored(items) => items.fold(first, step),
        }
    }
}

/// Says whether an item ends a `collect` into an `Option` or a `Result`.
pub type Stop<T> = Option<fn(&T) -> bool>;

impl<I: Iterator> Feed<I> {
    fn stored(items: Vec<I::Item>) -> Self {
        Self::Stored(items.into_iter())
    }

    /// The items, up to and with the first that `stop` holds of.
    #[inline]
    pub fn into_vec(self, stop: Stop<I::Item>) -> Vec<I::Item> {
        let mut all = Vec::new();
        match (self, stop) {
            (Self::Stored(items), _) => return items.collect(),
            (Self::Made(items), None) => items.for_each(|item| all.push(item)),
            (Self::Made(mut items), Some(stop)) => drop(items.any(|item| stop(all.push_mut(item)))),
        }
        all
    }
}

/// The items of a task's share.
#[inline]
pub fn flat<S: Source>(part: S) -> impl Iterator<Item = S::Item> {
    runs(part).flatten()
}

/// Each task's result, in order.
struct Results<R> {
    all: Vec<R>,
    is_first: bool,
}

impl<R: Send> Partials for Results<R> {
    fn size(&mut self) -> usize {
        0
    }

    fn identity(&mut self, _: &[bool]) -> Self {
        let (all, is_first) = (Vec::new(), false);
        Self { all, is_first }
    }

    fn merge(mut self, mut late: Self, _: bool) -> Self {
        self.all.append(&mut late.all);
        self
    }
}

impl Host {
    /// `rayon` lets any thread take any item, so its chains need no proof.
    pub(crate) fn trust(&mut self) {
        self.plan.get_or_insert_with(|| {
            Arc::new(HostPlan {
                is_parallel: true,
                may_fault: true,
                work: GUESSED_WORK,
                ..HostPlan::default()
            })
        });
    }

    fn run<R>(&self, region: impl FnOnce() -> R) -> Result<R> {
        fault::catch(self.location, region)
    }

    /// `task` also learns whether it has the first share.
    fn parts<S: Source, R: Send>(&self, source: S, task: impl Fn(S, bool) -> R + Sync) -> Vec<R> {
        let (all, is_first) = (Vec::new(), true);
        let run = |part, (), mut results: Results<R>| {
            results.all.push(task(part, results.is_first));
            results
        };
        self.share(source, (), Results { all, is_first }, run).all
    }

    fn gathered<S: Source, I>(
        &self,
        source: S,
        adapt: &(impl Fn(S) -> I + Sync),
        stop: Stop<I::Item>,
    ) -> Vec<I::Item>
    where
        I: Iterator<Item: Send>,
    {
        let gather = |part| Feed::Made(adapt(part)).into_vec(stop);
        let Some(stop) = stop else {
            return joined(self.parts(source, |part, _| gather(part)));
        };
        let blocks = self.search(source, |block| match gather(block) {
            items if items.last().is_some_and(stop) => ControlFlow::Break(items),
            items => ControlFlow::Continue(items),
        });
        joined(Vec::from_iter(blocks.into_iter().map(|(_, items)| items)))
    }

    /// Every item, for one thread to consume. Others make them first, where that pays.
    fn in_order<S: Source, I>(&self, source: S, adapt: &(impl Fn(S) -> I + Sync)) -> Feed<I>
    where
        I: Iterator<Item: Send>,
    {
        match (self.plan.as_deref())
            .is_some_and(|plan| plan.is_parallel && plan.work >= LEAST_STORED_WORK)
        {
            true => Feed::stored(self.gathered(source, adapt, None)),
            false => Feed::Made(adapt(source)),
        }
    }
}

fn joined<T>(mut parts: Vec<Vec<T>>) -> Vec<T> {
    if let [only] = &mut parts[..] {
        return std::mem::take(only);
    }
    let mut all = Vec::with_capacity(parts.iter().map(Vec::len).sum());
    parts.iter_mut().for_each(|part| all.append(part));
    all
}

/// Writes the items, and counts them. As an argument, `slots` is known to alias nothing that they read.
#[inline(never)]
fn fill<S: Source>(source: S, slots: &mut [MaybeUninit<S::Item>]) -> usize {
    let mut written = 0;
    for run in runs(source) {
        let pairs = run.zip(&mut slots[written..]);
        written += pairs.fold(0, |count, (item, slot)| {
            slot.write(item);
            count + 1
        });
    }
    written
}

/// Makes again the items of these positions.
fn replayed<S: Source, I: Iterator>(
    source: S,
    positions: &[usize],
    replay: impl Fn(S) -> I,
) -> Vec<I::Item> {
    let (mut items, mut rest, mut passed) = (Vec::with_capacity(positions.len()), source, 0);
    for position in positions {
        let own;
        rest = rest.omp_skip(position - passed);
        let count = rest.omp_len().min(1);
        ((own, rest), passed) = (rest.omp_split_at(count), position + 1);
        items.extend(replay(own));
    }
    items
}

/// A chain in the parts that the host's threads need.
pub struct Split<Make, Adapt, Replay> {
    make: Make,
    adapt: Adapt,
    /// The adaptors without the filters that a device has applied already.
    replay: Replay,
}

pub fn split<S, I, J, Make, Adapt, Replay>(
    make: Make,
    adapt: Adapt,
    replay: Replay,
) -> Split<Make, Adapt, Replay>
where
    S: Source,
    I: Iterator,
    J: Iterator<Item = I::Item>,
    Make: FnOnce() -> S,
    Adapt: Fn(S) -> I,
    Replay: Fn(S) -> J,
{
    Split {
        make,
        adapt,
        replay,
    }
}

impl<S, T, I, J, Make, Adapt, Replay> Split<Make, Adapt, Replay>
where
    S: Source,
    T: Send,
    I: Iterator<Item = T>,
    J: Iterator<Item = T>,
    Make: FnOnce() -> S,
    Adapt: Fn(S) -> I + Sync,
    Replay: Fn(S) -> J,
{
    /// `on_host` ends a chain that no device has run, and `consume` the items that one has left.
    fn end<R>(
        self,
        placed: Placed<T, R>,
        on_host: impl FnOnce(&Host, Merging, S, &Adapt) -> R,
        consume: impl FnOnce(Vec<T>) -> R,
    ) -> Result<R> {
        let Self {
            make,
            adapt,
            replay,
        } = self;
        match placed {
            Placed::Host(host, merging) => host.run(|| on_host(&host, merging, make(), &adapt)),
            Placed::Result(result) => Ok(result),
            Placed::Items(items) => Ok(consume(items)),
            Placed::Positions(positions, location) => {
                fault::catch(location, || consume(replayed(make(), &positions, replay)))
            }
        }
    }

    pub fn items(self, placed: Placed<T, Vec<T>>, stop: Stop<T>) -> Result<Vec<T>> {
        self.end(
            placed,
            |host, _, source, adapt| host.gathered(source, adapt, stop),
            |all| all,
        )
    }

    /// The same for a chain with no adaptors, whose tasks know where their items go.
    pub fn all_items(self, placed: Placed<T, Vec<T>>, stop: Stop<T>) -> Result<Vec<T>>
    where
        S: Source<Item = T>,
    {
        let on_host = |host: &Host, _, source: S, adapt: &Adapt| {
            if stop.is_some() {
                return host.gathered(source, adapt, stop);
            }
            let count = source.omp_len();
            let mut all = Vec::with_capacity(count);
            let pairs = Zip(source, Elements(&mut all.spare_capacity_mut()[..count]));
            let written = host.parts(pairs, |Zip(part, Elements(slots)), _| fill(part, slots));
            assert_eq!(written.into_iter().sum::<usize>(), count);
            // SAFETY: each task has written the first of its own slots, and those add up to all.
            unsafe { all.set_len(count) };
            all
        };
        self.end(placed, on_host, |all| all)
    }

    /// The items of the positions in a window. The source's length goes to `count`.
    pub fn wave(
        self,
        placed: Placed<T, Vec<T>>,
        (first, size): (usize, usize),
        count: &mut usize,
    ) -> Result<Vec<T>> {
        let on_host = |host: &Host, _, source: S, adapt: &Adapt| {
            let source = source.omp_skip(first).omp_take(size);
            *count = source.omp_len();
            host.gathered(source, adapt, None)
        };
        self.end(placed, on_host, |all| all)
    }

    pub fn first(self, placed: Placed<T, Option<T>>) -> Result<Option<T>> {
        let on_host = |host: &Host, _, source, adapt: &Adapt| first_block(host, source, adapt)?.1;
        self.end(placed, on_host, |all| all.into_iter().next())
    }

    /// A position at or a little before the first that gives an item.
    pub fn exit(self, placed: Placed<T, Option<usize>>) -> Result<Option<usize>> {
        if let Placed::Positions(positions, _) = &placed {
            return Ok(positions.first().copied());
        }
        let on_host =
            |host: &Host, _, source, adapt: &Adapt| Some(first_block(host, source, adapt)?.0);
        self.end(placed, on_host, |_| None)
    }

    /// For a consumer that makes one item of many.
    pub fn pick(
        self,
        placed: Placed<T, Option<T>>,
        consume: impl Fn(Feed<I>) -> Option<T> + Sync,
    ) -> Result<Option<T>> {
        let on_host = |host: &Host, merging, source, adapt: &Adapt| match merging {
            Merging::Never => consume(host.in_order(source, adapt)),
            _ => {
                let picked = host.parts(source, |part, _| consume(Feed::Made(adapt(part))));
                consume(Feed::stored(picked.into_iter().flatten().collect()))
            }
        };
        self.end(placed, on_host, |all| consume(Feed::stored(all)))
    }

    /// `consume` starts from its second argument, if it has one and can.
    pub fn total<R: DeviceCopy>(
        self,
        placed: Placed<T, R>,
        consume: impl Fn(Feed<I>, Option<R>) -> R + Sync,
    ) -> Result<R> {
        let on_host = |host: &Host, merging, source, adapt: &Adapt| {
            let (Merging::ByFolds(folds), Some(plan)) = (merging, &host.plan) else {
                return consume(host.in_order(source, adapt), None);
            };
            let identity = Some(decode(&identity(&folds, R::OMP_SHAPE.layout.size)));
            // The user's own `Sum` starts where it likes, which must not count once for each task.
            let start = encode(&consume(Feed::stored(Vec::new()), identity));
            if merged(&folds, start.clone(), &start, false) != start {
                return consume(host.in_order(source, adapt), None);
            }
            let totals = host.parts(source, |part, is_first| {
                encode(&consume(
                    Feed::Made(adapt(part)),
                    identity.filter(|_| !is_first),
                ))
            });
            let merge = |early, late: Vec<u8>| merged(&folds, early, &late, plan.checks_sums);
            decode(&totals.into_iter().reduce(merge).expect("there is a task"))
        };
        self.end(placed, on_host, |all| consume(Feed::stored(all), None))
    }

    /// `rayon`'s `fold`, which may group the items in any way.
    pub fn groups<R: Send>(
        self,
        placed: Placed<T, R>,
        consume: impl Fn(Feed<I>, Option<R>) -> R + Sync,
    ) -> Result<Vec<R>> {
        let placed = match placed {
            Placed::Host(host, merging) => Placed::Host(host, merging),
            Placed::Result(total) => Placed::Result(vec![total]),
            Placed::Items(items) => Placed::Items(items),
            Placed::Positions(positions, location) => Placed::Positions(positions, location),
        };
        let on_host = |host: &Host, _, source, adapt: &Adapt| {
            host.parts(source, |part, _| consume(Feed::Made(adapt(part)), None))
        };
        self.end(placed, on_host, |all| {
            vec![consume(Feed::stored(all), None)]
        })
    }
}

/// The first position of the first block that gives an item, and that item.
fn first_block<S: Source, I: Iterator<Item: Send>>(
    host: &Host,
    source: S,
    adapt: &(impl Fn(S) -> I + Sync),
) -> Option<(usize, Option<I::Item>)> {
    let mut blocks = host.search(source, |block| match adapt(block).next() {
        None => ControlFlow::Continue(None),
        found => ControlFlow::Break(found),
    });
    blocks.pop().filter(|(_, found)| found.is_some())
}

/// Ends a chain that only one thread can run.
pub fn alone<I: Iterator, R>(
    placed: Placed<I::Item, R>,
    make: impl FnOnce() -> I,
    consume: impl FnOnce(Feed<I>) -> R,
) -> Result<R> {
    match placed {
        Placed::Host(host, _) => host.run(|| consume(Feed::Made(make()))),
        Placed::Result(result) => Ok(result),
        Placed::Items(items) => Ok(consume(Feed::stored(items))),
        Placed::Positions(..) => unreachable!("a source that can't be cut has no positions"),
    }
}

/// The same for a loop that may end early, which the host then runs from its start.
pub fn exit_alone<T>(placed: Placed<T, Option<usize>>) -> Option<usize> {
    match placed {
        Placed::Positions(positions, _) if positions.is_empty() => None,
        _ => Some(0),
    }
}

fn put(bytes: &mut [u8], number: Constant) {
    let size = number.scalar().bytes() as usize;
    bytes[..size].copy_from_slice(&number.bits().to_le_bytes()[..size]);
}

fn identity(folds: &[Fold], size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    for &(offset, scalar, op) in folds {
        put(&mut bytes[offset..], Constant::identity(op, scalar));
    }
    bytes
}

fn merged(folds: &[Fold], mut early: Vec<u8>, late: &[u8], checks_sums: bool) -> Vec<u8> {
    for &(offset, scalar, op) in folds {
        let [left, right] =
            [&early[..], late].map(|own| Constant::from_bytes(scalar, &own[offset..]));
        let is_checked = checks_sums && op == BinaryOp::Add && scalar.is_integer();
        assert!(
            !is_checked || left.fits(op, right),
            "attempt to add with overflow"
        );
        put(
            &mut early[offset..],
            left.binary(op, right).expect("a fold doesn't divide"),
        );
    }
    early
}
