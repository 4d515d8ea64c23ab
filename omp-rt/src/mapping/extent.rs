//! Stretches of host memory, and how one lies in the device's copy of another.

use std::ops::Range;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::data::{Lattice, Run, Scatter, Shape, View};

/// Values of one type, which a device has end to end. Arrays are flattened, so that an array, its rows and a slice of
/// it all have the same `leaf`.
#[derive(Clone)]
pub(super) struct Extent {
    pub address: usize,
    pub leaf: &'static Shape,
    pub leaves: usize,
    /// Where they are on the host, if a strided view leaves gaps between them. Each launch moves
    /// many extents, and few have gaps, so a lattice is kept out of line.
    pub gaps: Option<Arc<Lattice>>,
    /// Where they are, for a pool. Its `address` is the lowest.
    pub scatter: Option<Arc<Scatter>>,
}

/// What two extents share, in device bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Overlap {
    /// Counted from the start of the user's extent.
    pub bytes: Range<usize>,
    /// Where the first of them is in the mapping's buffer.
    pub offset: usize,
    /// Where each leaf is from there on, if they are not end to end.
    pub spread: Option<Arc<Lattice>>,
}

pub(super) type Overlaps = SmallVec<[Overlap; 1]>;

impl Overlap {
    /// The part of the buffer from the first byte to the last.
    pub fn reach(&self, leaf: &Shape) -> Range<usize> {
        let spread = self
            .spread
            .as_ref()
            .map(|spread| spread.span() * leaf.layout.size);
        self.offset..self.offset + spread.unwrap_or(self.bytes.len())
    }
}

impl Extent {
    #[inline]
    pub fn of(view: &View<'_>) -> Self {
        Self {
            address: (view.scatter()).map_or(view.address(), |own| own.host().start),
            scatter: view.scatter().cloned(),
            leaf: view.leaf(),
            leaves: view.leaves(),
            gaps: view.gaps().map(Arc::new),
        }
    }

    /// From the first byte to the last, with any gaps.
    pub fn host(&self) -> Range<usize> {
        if let Some(scatter) = &self.scatter {
            return scatter.host();
        }
        let leaves = self.gaps.as_deref().map_or(self.leaves, Lattice::span);
        self.address..self.address + leaves * self.leaf.host_size
    }

    /// Whether other extents may lie between its first byte and its last.
    pub fn has_holes(&self) -> bool {
        self.gaps.is_some() || self.scatter.is_some()
    }

    /// Whether it has a byte of `host`, or has one in a gap between an array's elements.
    pub fn meets(&self, host: Range<usize>) -> bool {
        let own = self.host();
        own.start < host.end && host.start < own.end && self.runs_in(host).next().is_some()
    }

    /// A pool's run as an extent by itself, with where it starts among the device bytes.
    fn run(&self, run: Run) -> (usize, Self) {
        let extent = Self {
            address: run.address,
            leaves: run.leaves,
            gaps: None,
            scatter: None,
            ..*self
        };
        (run.start * self.leaf.layout.size, extent)
    }

    fn runs(&self) -> impl Iterator<Item = (usize, Self)> {
        let runs = self.scatter.iter().flat_map(|scatter| scatter.all());
        (runs.map(|run| self.run(*run))).chain(self.scatter.is_none().then(|| (0, self.clone())))
    }

    fn runs_in(&self, host: Range<usize>) -> impl Iterator<Item = (usize, Self)> {
        let own = self.host();
        let is_whole = self.scatter.is_none() && own.start < host.end && host.start < own.end;
        let runs = (self.scatter.iter()).flat_map(move |scatter| scatter.meeting(host.clone()));
        (runs.map(|run| self.run(run))).chain(is_whole.then(|| (0, self.clone())))
    }

    /// Each part of it that `mapped` holds end to end. `None` is as for [`Self::overlap`].
    pub fn overlaps(&self, mapped: &Self) -> Option<Overlaps> {
        if self.scatter.is_none() && mapped.scatter.is_none() {
            return self.overlap(mapped).map(|only| smallvec![only]);
        }
        if self.scatter == mapped.scatter && self.has_leaf(mapped.leaf) {
            let (bytes, offset, spread) = (0..self.bytes(), 0, None);
            return Some(smallvec![Overlap {
                bytes,
                offset,
                spread
            }]);
        }
        let mut all = Overlaps::new();
        for (start, run) in self.runs() {
            for (offset, other) in mapped.runs_in(run.host()) {
                let mut own = run.overlap(&other)?;
                own.bytes = start + own.bytes.start..start + own.bytes.end;
                own.offset += offset;
                match all.last_mut() {
                    Some(last)
                        if (last.spread.is_none() && own.spread.is_none())
                            && last.bytes.end == own.bytes.start
                            && last.offset + last.bytes.len() == own.offset =>
                    {
                        last.bytes.end = own.bytes.end;
                    }
                    _ => all.push(own),
                }
            }
        }
        Some(all)
    }

    fn lattice(&self) -> Lattice {
        *self.gaps.as_deref().unwrap_or(&Lattice::run(self.leaves))
    }

    /// Whether the two, whose [`Self::host`]s meet, have a byte in common.
    pub fn shares_with(&self, other: &Self) -> bool {
        if self.scatter.is_some() || other.scatter.is_some() {
            return self.runs().any(|(_, run)| other.meets(run.host()));
        }
        if self.gaps.is_none() && other.gaps.is_none() {
            return true;
        }
        let [mut these, mut those] = [self, other].map(|extent| {
            let address = |offset| extent.address + offset * extent.leaf.host_size;
            let runs = extent.lattice().runs(0..extent.leaves);
            runs.map(move |(offset, run)| address(offset)..address(offset + run.len()))
                .peekable()
        });
        while let (Some(this), Some(that)) = (these.peek(), those.peek()) {
            if this.end <= that.start {
                these.next();
            } else if that.end <= this.start {
                those.next();
            } else {
                return true;
            }
        }
        // That walk is sure only of runs that come in order.
        !(self.lattice().is_ordered() && other.lattice().is_ordered())
    }

    /// The size on a device.
    pub fn bytes(&self) -> usize {
        self.leaves.saturating_mul(self.leaf.layout.size)
    }

    pub fn has_leaf(&self, leaf: &Shape) -> bool {
        (self.leaf.id)() == (leaf.id)()
    }

    /// Where `inner` is among this extent's device bytes, if it is wholly inside.
    pub fn find(&self, inner: &Self) -> Option<usize> {
        if self.scatter.is_some() || inner.scatter.is_some() {
            let overlap = inner.overlap(self)?;
            let is_whole = overlap.bytes.len() == inner.bytes() && overlap.spread.is_none();
            return is_whole.then_some(overlap.offset);
        }
        if self.gaps.is_some() || inner.gaps.is_some() {
            let overlap = self.embed(inner)?;
            return overlap.spread.is_none().then_some(overlap.offset);
        }
        let offset = self.start_of(inner)?;
        (offset + inner.bytes() <= self.bytes()).then_some(offset)
    }

    /// The part of this extent that `mapped` holds. They share host memory, so `None` means that
    /// they give it different layouts, or that there are holes and the part is not all.
    pub fn overlap(&self, mapped: &Self) -> Option<Overlap> {
        if self.scatter.is_some() || mapped.scatter.is_some() {
            let (_, first) = self.runs().next()?;
            let mut all = mapped
                .meets(first.host())
                .then(|| self.overlaps(mapped))??;
            return all.pop().filter(|_| all.is_empty());
        }
        if self.gaps.is_some() || mapped.gaps.is_some() {
            return mapped.embed(self);
        }
        let (start, offset) = match mapped.start_of(self) {
            Some(offset) => (0, offset),
            None => (self.start_of(mapped)?, 0),
        };
        let end = self
            .bytes()
            .min(start + mapped.bytes().checked_sub(offset)?);
        Some(Overlap {
            bytes: start..end,
            offset,
            spread: None,
        })
    }

    /// Where all of `inner` is among this extent's device bytes, if one of the two has gaps.
    fn embed(&self, inner: &Self) -> Option<Overlap> {
        let lattice = inner.lattice();
        let (offset, placed) = match &self.gaps {
            Some(own) => {
                let distance = inner.address.checked_sub(self.address)?;
                let size = self.leaf.host_size;
                (self.has_leaf(inner.leaf) && distance.is_multiple_of(size)).then_some(())?;
                let (position, placed) = own.embed(distance / size, &lattice)?;
                (position * self.leaf.layout.size, placed)
            }
            None => {
                let filled = Self {
                    leaves: lattice.span(),
                    gaps: None,
                    scatter: None,
                    ..*inner
                };
                (self.find(&filled)?, lattice)
            }
        };
        Some(Overlap {
            bytes: 0..inner.bytes(),
            offset,
            spread: (placed != lattice.packed()).then(|| Arc::new(placed)),
        })
    }

    fn start_of(&self, inner: &Self) -> Option<usize> {
        let inside = self.host().contains(&inner.address);
        inside.then(|| device_offset(self.leaf, inner.address - self.address, inner))?
    }
}

/// The device offset of `inner`, which starts `host_offset` bytes into a run of `leaf`s.
fn device_offset(leaf: &Shape, host_offset: usize, inner: &Extent) -> Option<usize> {
    if leaf.raw && inner.leaf.raw {
        return Some(host_offset);
    }
    let element = host_offset / leaf.host_size * leaf.layout.size;
    let within = host_offset % leaf.host_size;
    if inner.has_leaf(leaf) {
        return (within == 0).then_some(element);
    }
    leaf.members.iter().find_map(|member| {
        let start = within.checked_sub(member.host_offset?)?;
        if start + inner.host().len() > member.shape.host_size {
            return None;
        }
        Some(element + member.offset + device_offset(member.shape.leaf(), start, inner)?)
    })
}
