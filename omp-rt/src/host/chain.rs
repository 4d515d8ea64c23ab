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
    /// The first position that gives an `Err`, or that makes a `String` for one.
    Failure(usize, Location),
    /// The consumer has seen every item, and this leads to its choice.
    Picked(Box<Self>),
}

impl<T> Placed<T, Option<T>> {
    /// Keeps a copied choice from the consumer, which would work out its key again.
    pub fn settled(self) -> Self {
        match self {
            Self::Picked(choice) => match *choice {
                Self::Items(mut items) => Self::Result(items.pop()),
                positions => Self::Picked(positions.into()),
            },
            other => other,
        }
    }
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

    /// Whether nothing is known of the closures, or they have effects that threads would run too often.
    pub(crate) fn is_in_order(&self) -> bool {
        self.plan.is_none()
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

/// The items up to the first failure, which a device has met at `position`.
fn failure<S: Source, I: Iterator>(
    source: S,
    position: usize,
    adapt: impl Fn(S) -> I,
    stop: Stop<I::Item>,
) -> Vec<I::Item> {
    let (early, late) = source.omp_split_at(position);
    let mut late = Feed::Made(adapt(late)).into_vec(stop);
    if late.last().zip(stop).is_some_and(|(last, stop)| stop(last)) {
        return late;
    }
    // The host may round otherwise, or the closure may drop its error.
    let mut all = Feed::Made(adapt(early)).into_vec(stop);
    all.append(&mut late);
    all
}

/// The first least or the last greatest item with its key, which is worked out once for each.
#[inline]
pub fn best<const IS_MAX: bool, I: Iterator, K: Ord>(
    mut items: I,
    mut key: impl FnMut(&I::Item) -> K,
) -> Option<(K, I::Item)> {
    let first = items.next().map(|item| (key(&item), item))?;
    Some(items.fold(first, |best, item| {
        better::<IS_MAX, _, _>(best, (key(&item), item))
    }))
}

#[inline]
fn better<const IS_MAX: bool, K: Ord, T>(early: (K, T), late: (K, T)) -> (K, T) {
    if early.0.cmp(&late.0).is_gt() == IS_MAX {
        return early;
    }
    // This keeps it a branch. A conditional move would make each item wait for the last one's.
    std::hint::black_box(());
    late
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
        if let Placed::Picked(choice) = placed {
            return self.end(*choice, on_host, consume);
        }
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
            Placed::Failure(..) | Placed::Picked(_) => unreachable!("they are taken earlier"),
        }
    }

    pub fn items(self, placed: Placed<T, Vec<T>>, stop: Stop<T>) -> Result<Vec<T>> {
        if let Placed::Failure(position, location) = placed {
            let Self { make, adapt, .. } = self;
            return fault::catch(location, || failure(make(), position, adapt, stop));
        }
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
        if stop.is_some() {
            return self.items(placed, stop);
        }
        let on_host = |host: &Host, _, source: S, _: &Adapt| {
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
        match &placed {
            Placed::Positions(positions, _) => return Ok(positions.first().copied()),
            // A search would repeat the loop's effects.
            Placed::Host(host, _) if host.is_in_order() => return Ok(Some(0)),
            _ => {}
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

    /// The same for `min_by_key` and `max_by_key`, where `consume` calls [`best`].
    pub fn pick_by_key<const IS_MAX: bool, K: Ord + Send>(
        self,
        placed: Placed<T, Option<T>>,
        consume: impl Fn(Feed<I>) -> Option<(K, T)> + Sync,
    ) -> Result<Option<T>> {
        let on_host = |host: &Host, merging, source, adapt: &Adapt| {
            let picked = match merging {
                Merging::Never => vec![consume(host.in_order(source, adapt))],
                _ => host.parts(source, |part, _| consume(Feed::Made(adapt(part)))),
            };
            Some(
                picked
                    .into_iter()
                    .flatten()
                    .reduce(better::<IS_MAX, K, T>)?
                    .1,
            )
        };
        let is_picked = matches!(placed, Placed::Picked(_));
        self.end(placed, on_host, |mut all| match all.len() {
            1 if is_picked => all.pop(),
            _ => Some(consume(Feed::stored(all))?.1),
        })
    }

    /// `consume` starts from its second argument, if it has one and can.
    pub fn total<R: DeviceCopy>(
        self,
        placed: Placed<T, R>,
        stop: Stop<T>,
        consume: impl Fn(Feed<I>, Option<R>) -> R + Sync,
    ) -> Result<R> {
        let on_host = |host: &Host, merging, source, adapt: &Adapt| {
            if stop.is_some() {
                return consume(Feed::stored(host.gathered(source, adapt, stop)), None);
            }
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
            Placed::Failure(..) | Placed::Picked(_) => unreachable!("a `fold` takes every item"),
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
        Placed::Picked(choice) => alone(*choice, make, consume),
        Placed::Positions(..) | Placed::Failure(..) => {
            unreachable!("a source that can't be cut has no positions")
        }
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
