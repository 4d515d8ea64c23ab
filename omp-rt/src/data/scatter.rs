//! Elements that lie in many places on the host, as the rows of a `Vec<Vec<T>>` do, and end to end
//! on a device.

use std::ops::Range;
use std::sync::OnceLock;

/// Leaves that are end to end on the host.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Run {
    pub address: usize,
    /// The position of the first among them all.
    pub start: usize,
    pub leaves: usize,
}

#[derive(Default)]
pub(crate) struct Scatter {
    /// In the device's order. None is empty.
    runs: Vec<Run>,
    leaf_size: usize,
    /// From the first byte to the last.
    host: Range<usize>,
    /// The runs by address, each with the furthest end so far, since borrowed ones may overlap.
    sorted: OnceLock<Vec<(Run, usize)>>,
}

impl PartialEq for Scatter {
    fn eq(&self, other: &Self) -> bool {
        self.runs == other.runs
    }
}

impl Scatter {
    pub fn new(runs: Vec<Run>, leaf_size: usize) -> Self {
        let lowest = runs.iter().map(|run| run.address).min();
        let highest = runs.iter().map(|run| run.address + run.leaves * leaf_size);
        Self {
            host: lowest.unwrap_or(0)..highest.max().unwrap_or(0),
            runs,
            leaf_size,
            sorted: OnceLock::new(),
        }
    }

    pub fn host(&self) -> Range<usize> {
        self.host.clone()
    }

    pub fn all(&self) -> &[Run] {
        &self.runs
    }

    fn end(&self, run: &Run) -> usize {
        run.address + run.leaves * self.leaf_size
    }

    /// The parts of the runs that hold these positions.
    pub fn holding(&self, positions: Range<usize>) -> impl Iterator<Item = Run> {
        let Range { start, end } = positions;
        let first = (self.runs).partition_point(|run| run.start + run.leaves <= start);
        let runs = self.runs[first..]
            .iter()
            .take_while(move |run| run.start < end);
        runs.map(move |run| {
            let low = run.start.max(start);
            Run {
                address: run.address + (low - run.start) * self.leaf_size,
                start: low,
                leaves: end.min(run.start + run.leaves) - low,
            }
        })
    }

    /// The runs that share a byte with `host`.
    pub fn meeting(&self, host: Range<usize>) -> impl Iterator<Item = Run> {
        let sorted = self.sorted.get_or_init(|| {
            let mut runs = self.runs.clone();
            runs.sort_unstable_by_key(|run| run.address);
            let with_end = |furthest: &mut usize, run| {
                *furthest = self.end(&run).max(*furthest);
                Some((run, *furthest))
            };
            runs.into_iter().scan(0, with_end).collect()
        });
        let Range { start, end } = host;
        let below = &sorted[..sorted.partition_point(|(run, _)| run.address < end)];
        (below.iter().rev())
            .take_while(move |(_, furthest)| *furthest > start && start < end)
            .map(|(run, _)| *run)
            .filter(move |run| self.end(run) > start)
    }
}
