//! Other spellings of a region's nest, which may get a better schedule.

mod absorb;
mod rebase;
mod sink;
mod subtotal;
mod unflatten;

use std::iter::successors;

use super::nest::root_position;
use crate::Region;
use crate::ir::{For, Kernel, Label, Statement, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reshape {
    /// A loop over `t` that uses `t / n` and `t % n` becomes the two loops that it stands for.
    Unflatten,
    /// The stores and atomics before an inner loop move into its first iteration, and what follows it
    /// into its last.
    Sink,
    /// They all move into one more iteration, so that the loop may be empty, as a triangle's is.
    Extend,
    /// A loop from zero whose body adds a number to its index counts from that number.
    Rebase,
    /// An inner loop adds its terms to the sum that its total goes to.
    Merge,
    /// A loop before a row's columns joins the reduction loop of each.
    Absorb,
}

pub struct Reshaped {
    pub region: Region,
    pub shape: Shape,
}

/// The loops that have changed, and what must hold of them for the region to do the same as before.
#[derive(Clone, Copy, Debug)]
pub enum Shape {
    /// Together they must have as many iterations as the inner one had alone.
    Cut {
        outer: Label,
        inner: Label,
        /// Whether their indices take the place of the divisions. The analysis sees through other
        /// spellings too, but those stay in the code.
        is_simpler: bool,
    },
    /// The inner one must never be empty.
    Sunk { outer: Label, inner: Label },
    /// The inner one must never start after its end, and its bounds must have room to move by one.
    Extended {
        outer: Label,
        inner: Label,
        at_start: bool,
    },
    /// The inner one must never be empty, the fused two must have the same bounds, and no check may fail.
    Absorbed {
        outer: Label,
        inner: Label,
        fused: [Label; 2],
    },
    /// No new end may overflow.
    Rebased,
    /// `step` must be one of a running sum, and the loop must be free to reorder its own.
    Merged { inner: Label, step: Value },
}

impl Reshape {
    /// `is_first` says that `region` is as the user wrote it.
    pub fn apply(self, region: &Region, is_first: bool) -> Option<Reshaped> {
        match self {
            Self::Unflatten => unflatten::unflatten(region, is_first),
            Self::Sink => sink::sink(region),
            // These two serve only a contraction, and the first could undo a cut.
            Self::Rebase | Self::Merge if !is_first || nest_loops(&region.kernel).count() < 3 => {
                None
            }
            Self::Rebase => rebase::rebase(region),
            Self::Merge => subtotal::merge(region),
            Self::Absorb => absorb::absorb(region),
            Self::Extend => sink::extend(region),
        }
    }
}

fn first_in(block: &[Statement]) -> Option<&For> {
    block.iter().find_map(|statement| match statement {
        Statement::For(range) => Some(range),
        _ => None,
    })
}

/// The region's shared loop, the first loop in that, and so on.
fn nest_loops(kernel: &Kernel) -> impl Iterator<Item = &For> + Clone {
    let root = root_position(kernel).and_then(|root| first_in(&kernel.body[root..=root]));
    successors(root, |own| first_in(&own.body))
}
