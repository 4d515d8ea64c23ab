//! The steps that schedules are made of. Each changes how a nest is laid over threads, or says why not.
//!
//! No step knows of faults or of the region's reductions. Every iteration keeps its serial position,
//! from which [`super::faults`] finds the first fault, and every thread accumulates alone.

mod contraction;
mod interior;
mod privatize;
mod rows;
mod scan;
mod stage;
mod tiles;

use std::cell::OnceCell;
use std::collections::HashMap;

pub use contraction::{Body, Contracted, Size};
pub use interior::Interior;
pub use privatize::{SharedLoop, only_loop};
pub use stage::cover;

use super::obstacle::{Obstacle, require};
use super::plain::{Request, Shared, group_shape};
use super::unroll::{Stretch, floor_power};
use super::{Draft, Problem};
use crate::analysis::nest::uses_reductions;
use crate::analysis::recurrence::folds::Search;
use crate::analysis::{Facts, LoopFacts};
use crate::ir::structure::{any, breaks_out, find_loop, walk};
use crate::ir::{Block, For, Label, Memory, Statement, Value};
use crate::target::Tuning;
use crate::transform::parameters::contraction::Tile;
use crate::transform::parameters::tensor::Shape;
use crate::transform::parameters::tiles::{Records, Side};

/// The most statements that the iterations of a thread have together.
const MOST_STATEMENTS: f64 = 8192.0;
/// Those of each load that only check and compute its index, and so don't last.
const INDEXING: f64 = 6.0;
/// With fewer groups for each compute unit, more threads do better than more iterations in each.
const LEAST_GROUPS: u64 = 2;

/// A *shared* loop is a parallel one, or an inner one after [`Step::Privatize`] or [`Step::Scan`].
#[derive(Clone, Debug)]
pub enum Step<'a> {
    /// Neighbouring threads move along these shared loops, fastest first, and then along the rest.
    Reorder(&'a [Label]),
    /// A thread takes this many adjacent iterations of the fastest loop, whose accesses are vectors.
    Vectorize(Label, u32),
    /// Each row starts the fastest loop up to a vector later, where its main access is aligned.
    Skew,
    /// A thread runs this many adjacent iterations side by side. Of an inner loop, they are all.
    Unroll(Label, u32),
    /// A thread takes a shared loop's iterations this many times at once, in turn with the other
    /// threads. Any other loop runs in strips of this length.
    Split(Label, u32),
    Bind(Label, Workers),
    /// A team keeps its tile of the buffer in local memory, and copies it along this loop.
    Stage(Memory, Label),
    /// Each thread accumulates alone in this inner loop, so that several may share it.
    Privatize(Label),
    /// The same for a loop that uses its running values, which the threads then scan.
    Scan(Label),
    /// The parallel loops become rows, columns and batches of results, whose rows and columns share
    /// what these inner loops read.
    Contract(&'a [Label]),
    /// A team takes this tile of those results, and keeps it in registers.
    Tile(Tile),
    /// Matrix units compute such tiles.
    Tensorize(Shape),
}

/// Who shares a loop.
#[derive(Clone, Copy, Debug)]
pub enum Workers {
    Threads(u32),
    Teams(u64),
}

/// A nest, and what the steps so far have made of it.
pub struct LoopNest<'a> {
    pub problem: &'a Problem<'a>,
    pub request: &'a Request<'a>,
    /// The last of the parallel loops.
    pub innermost: &'a For,
    interior: &'a OnceCell<Interior>,
    /// The launch so far.
    draft: Draft,
    /// With the launch that has the strides of its streams.
    contraction: Option<(Contracted<'a>, Draft)>,
    /// The shared loops, fastest first.
    order: Vec<Label>,
    sides: HashMap<Label, Side>,
    /// Inner loops that are unrolled though they are long, and those that run in strips.
    unrolled: Vec<(Label, u32)>,
    strips: Vec<(Label, u32)>,
    /// For each slower loop, how much later an iteration of it starts the fastest.
    skews: Vec<(Label, u32)>,
    /// The loads that go through local memory, and the bytes that an iteration keeps there.
    staged: Vec<Value>,
    pub staged_bytes: u32,
    /// With the index at which each buffer's first record starts.
    records: Vec<(Records, u64)>,
    /// The inner loops that threads share, and how many teams do.
    pub shared: Vec<SharedLoop>,
    teams: u64,
    /// The flattened body that they are in, and what is settled in it.
    row: OnceCell<Option<Block>>,
    settled: OnceCell<Facts>,
}

impl<'a> LoopNest<'a> {
    /// `interior` spares the nests of one problem from each finding it.
    pub fn new(
        problem: &'a Problem<'a>,
        request: &'a Request<'a>,
        interior: &'a OnceCell<Interior>,
        draft: &Draft,
    ) -> Self {
        let innermost = request.levels.last().expect("a nest has a parallel loop");
        Self {
            problem,
            request,
            innermost: find_loop(&problem.region.kernel.body, innermost.label),
            interior,
            draft: draft.clone(),
            contraction: None,
            order: request.axes.to_vec(),
            sides: HashMap::new(),
            unrolled: Vec::new(),
            strips: Vec::new(),
            skews: Vec::new(),
            staged: Vec::new(),
            staged_bytes: 0,
            records: Vec::new(),
            shared: Vec::new(),
            teams: 1,
            row: OnceCell::new(),
            settled: OnceCell::new(),
        }
    }

    pub fn apply(&mut self, step: Step) -> Result<(), Obstacle> {
        match step {
            Step::Reorder(first) => {
                let are_shared = first.iter().all(|label| self.order.contains(label));
                require(are_shared, "one of its loops must run in order")?;
                self.order.retain(|label| !first.contains(label));
                self.order.splice(..0, first.iter().copied());
            }
            Step::Vectorize(label, length) => {
                let is_aligned = length == 1 || self.longest_vector(label).is_multiple_of(length);
                require(is_aligned, "its accesses make no aligned vectors")?;
                self.side_mut(label)?.run = length;
            }
            Step::Skew => {
                self.skews = tiles::skews(self).ok_or(Obstacle::Unsuited)?;
                if self.stretch().run() < tiles::LEAST_SKEWED_RUN {
                    self.skews.clear();
                    return Err(Obstacle::Unsuited);
                }
            }
            Step::Unroll(label, count) | Step::Split(label, count)
                if !self.order.contains(&label) =>
            {
                self.may_spread(label)?;
                match step {
                    Step::Unroll(..) => self.unrolled.push((label, count)),
                    _ => self.strips.push((label, count)),
                }
            }
            Step::Unroll(label, count) => self.side_mut(label)?.run = count,
            Step::Split(label, count) => self.side_mut(label)?.repeats = count,
            Step::Bind(label, Workers::Threads(threads)) => {
                require(
                    self.team_size() >= self.tuning().lockstep_threads.min(self.request.group_size),
                    "`thread_limit` or its private arrays leave a team too few threads",
                )?;
                match self.request.axes.contains(&label) {
                    true => self.may_tile()?,
                    false => self.may_share(threads)?,
                }
                self.side_mut(label)?.threads = threads;
            }
            Step::Bind(_, Workers::Teams(teams)) if self.contraction.is_some() => {
                self.contraction_mut()?.slice(teams)?;
            }
            Step::Bind(_, Workers::Teams(teams)) => {
                self.may_share_among_teams()?;
                self.teams = teams;
            }
            Step::Stage(memory, along) => self.stage(memory, along)?,
            Step::Privatize(label) => self.privatize(label, Search::fold)?,
            Step::Scan(label) => self.scan(label)?,
            Step::Contract(reduction) => {
                let mut draft = self.draft.clone();
                let contracted = Contracted::new(self.problem, reduction, &mut draft)?;
                self.contraction = Some((contracted, draft));
            }
            Step::Tile(tile) => self.contraction_mut()?.tile = Some(tile),
            Step::Tensorize(shape) => self.contraction_mut()?.tensorize(shape)?,
        }
        let tile = (self.request.axes.iter()).map(|label| self.side(*label).extent());
        require(
            self.staged_bytes * tile.product::<u32>() <= self.tuning().staging_bytes,
            "a team's tile does not fit in local memory",
        )
    }

    /// Shares a team's threads out among the parallel loops, given what each thread takes.
    pub fn bind_threads(&mut self) -> Result<(), Obstacle> {
        self.bind_at_most(u32::MAX)
    }

    pub fn bind_at_most(&mut self, threads: u32) -> Result<(), Obstacle> {
        let needed =
            |label: &Label| (self.trips(*label)).div_ceil(self.side(*label).copies().into());
        let shape = group_shape(
            &Vec::from_iter(self.order.iter().map(needed)),
            self.threads().min(threads),
        );
        let mut each = self.order.clone().into_iter().zip(shape);
        each.try_for_each(|(label, threads)| {
            self.apply(Step::Bind(label, Workers::Threads(threads)))
        })
    }

    pub fn contraction(&self) -> Result<&Contracted<'a>, Obstacle> {
        Ok(&self.contraction.as_ref().ok_or(Obstacle::Unsuited)?.0)
    }

    fn contraction_mut(&mut self) -> Result<&mut Contracted<'a>, Obstacle> {
        Ok(&mut self.contraction.as_mut().ok_or(Obstacle::Unsuited)?.0)
    }

    /// Notes a step that the recipe does without.
    pub fn decline(&mut self, how: &str, obstacle: Obstacle) {
        let own = self.contraction.as_mut().map(|own| &mut own.1);
        own.unwrap_or(&mut self.draft).decline(how, obstacle);
    }

    /// The launch of the nest as the steps have left it.
    pub fn finish(mut self, name: &str) -> Result<(Shared, Draft), Obstacle> {
        if let Some((contracted, mut draft)) = self.contraction {
            return Ok((contracted.finish(&mut draft), draft));
        }
        let mut draft = std::mem::take(&mut self.draft);
        let shared = match self.shared.is_empty() {
            true => tiles::finish(&self, name, &mut draft),
            false => rows::finish(&self, &mut draft),
        };
        Ok((shared?, draft))
    }

    /// Whether its threads must go on after a fault.
    pub fn must_defer(&self) -> bool {
        match self.contraction {
            // Each result repeats the code around the nest, and so its checks too.
            Some(_) => self.problem.facts.reports(),
            None => self.request.has_checks && !self.keeps_order() && !self.speculates(),
        }
    }

    /// Whether a thread can stop at its first fault: it meets its iterations in their serial order,
    /// and no barrier waits for it.
    pub fn keeps_order(&self) -> bool {
        let serial = self.request.levels.iter().rev().map(|level| &level.label);
        serial.eq(&self.order)
            && self.is_rectangular()
            && (self.order[1..].iter()).all(|label| self.side(*label).copies() == 1)
            && self.staged_bytes == 0
            && self.strips.is_empty()
            && self.shared.is_empty()
    }

    pub fn side(&self, label: Label) -> Side {
        self.sides.get(&label).copied().unwrap_or(Side::ONE)
    }

    fn side_mut(&mut self, label: Label) -> Result<&mut Side, Obstacle> {
        require(
            self.order.contains(&label),
            "one of its loops must run in order",
        )?;
        Ok(self.sides.entry(label).or_insert(Side::ONE))
    }

    pub fn tuning(&self) -> &'a Tuning {
        &self.problem.target.tuning
    }

    pub fn trips(&self, label: Label) -> u64 {
        self.problem.facts.loops[&label].most_trips
    }

    pub fn has_bounds_from_data(&self, range: &LoopFacts) -> bool {
        (range.bounds.iter()).any(|bound| self.problem.facts.symbols.varies(bound).data)
    }

    fn is_rectangular(&self) -> bool {
        self.problem.is_rectangular(self.request.axes)
    }

    /// It grows to hold the threads that share an inner loop.
    pub fn team_size(&self) -> u32 {
        let sharers = self.shared.iter().map(|own| self.side(own.label).threads);
        let wanted = sharers.fold(self.request.group_size, u32::max);
        floor_power(wanted.min(self.problem.max_group_size()).into())
    }

    /// Whether the device has enough threads if each takes so many iterations.
    pub fn fills(&self, copies: u32) -> bool {
        let teams = LEAST_GROUPS * u64::from(self.problem.target.compute_units);
        self.request.iterations >= teams * u64::from(copies * self.team_size())
    }

    /// Long inner loops keep it busy too.
    pub fn fills_device(&self) -> bool {
        let least = || if self.has_long_loops() { 1 } else { 2 };
        self.contraction.is_some()
            || !(self.shared.is_empty() && self.strips.is_empty())
            || self.fills(self.copies().max(least()))
    }

    /// Those of a tile. Small teams spread few iterations over every compute unit.
    pub fn threads(&self) -> u32 {
        match self.fills(1) {
            true => self.team_size(),
            false => self.team_size().min(self.tuning().lockstep_threads),
        }
    }

    /// How many iterations of the nest a thread takes at once.
    pub fn copies(&self) -> u32 {
        (self
            .request
            .axes
            .iter()
            .map(|label| self.side(*label).copies()))
        .product()
    }

    /// What holds away from the nest's edges.
    pub fn facts(&self) -> &'a Facts {
        self.interior().facts.as_ref().unwrap_or(self.problem.facts)
    }

    fn interior(&self) -> &'a Interior {
        self.interior.get_or_init(|| {
            // The search takes several analyses, which a nest that gets no tiles is spared.
            match self.may_tile().is_ok() && (self.has_long_loops() || self.fills(2)) {
                true => Interior::find(self.problem, self.request.axes),
                false => Interior::default(),
            }
        })
    }

    /// The code of one iteration of the nest, away from its edges.
    pub fn stretch(&self) -> Stretch<'a> {
        self.stretch_in(self.facts())
    }

    pub fn has_long_loops(&self) -> bool {
        !self.stretch_in(self.problem.facts).long_loops.is_empty()
    }

    fn stretch_in(&self, facts: &'a Facts) -> Stretch<'a> {
        let body = (
            &facts.loops[&self.innermost.label],
            &self.innermost.body[..],
        );
        let mut stretch = Stretch::new(self.problem, facts, body, self.order[0], &[]);
        stretch.unrolled.extend(&self.unrolled);
        stretch.strips.clone_from(&self.strips);
        stretch.skews.clone_from(&self.skews);
        stretch
    }

    /// It is 1 unless neighbouring threads move along the loop.
    pub fn longest_vector(&self, label: Label) -> u32 {
        match self.shared.iter().any(|own| own.label == label) {
            true if !self.is_across() => self.stretch_of(label).run(),
            false if label == self.order[0] => self.stretch().run(),
            _ => 1,
        }
    }

    /// How many iterations of the nest a thread can take at once, before its code is too long.
    pub fn most_copies(&self) -> u32 {
        let work = |label: &Label| self.facts().loops[label].work;
        let strips = self.strips.iter();
        let strips = strips.map(|(label, length)| (work(label), *length));
        let own = match strips.clone().map(|own| own.0).reduce(f64::min) {
            // A loop around other strips has their whole work in its own, so it is left out.
            Some(lightest) => (strips.filter(|own| own.1 > 1))
                .map(|(work, length)| work * f64::from(length))
                .sum::<f64>()
                .max(lightest),
            None => {
                let whole = work(&self.innermost.label);
                (whole - INDEXING * self.stretch().loads() as f64).max(whole / 2.0)
            }
        };
        floor_power((MOST_STATEMENTS / own.max(1.0)) as u64)
    }

    /// What any nest needs whose threads copy its body.
    fn may_copy(&self) -> Result<(), Obstacle> {
        require(!self.problem.facts.prints, "it prints")?;
        require(
            self.problem.region.teamwork.lanes() == 1,
            "it has `simdlen`",
        )?;
        require(
            !self.request.is_in_order,
            "an iteration could run for ever after an earlier one has panicked",
        )?;
        require(
            self.problem.nest.twins.is_empty(),
            "it has several parallel loops side by side",
        )
    }

    fn may_tile(&self) -> Result<(), Obstacle> {
        self.may_copy()?;
        for level in self.request.levels {
            let range = &self.problem.facts.loops[&level.label];
            require(level.is_parallel, "one of its loops must run in order")?;
            require(
                range.is_known && range.most_trips < 1 << 48,
                "its bounds are not known at launch",
            )?;
        }
        // A thread's iterations take turns, so one that waits for another would wait for ever.
        let waits = |one: &Statement| matches!(one, Statement::Loop { .. } | Statement::Fence);
        require(
            !any(&self.innermost.body, waits),
            "it has a `while`, a `loop` or a fence",
        )?;
        let mut statements = 0.0;
        walk(&self.problem.region.kernel.body, |_| statements += 1.0);
        require(
            statements < MOST_STATEMENTS / 2.0,
            "its body is too long to repeat",
        )
    }

    /// Whether a thread can have several iterations of this inner loop side by side.
    fn may_spread(&self, label: Label) -> Result<(), Obstacle> {
        let (kernel, body) = (&self.problem.region.kernel, &self.innermost.body);
        let range = &self.facts().loops[&label];
        require(
            range.has_fixed_trips && range.most_trips < 1 << 31,
            "the length of an inner loop varies",
        )?;
        require(
            !breaks_out(find_loop(body, label)),
            "an inner loop may end early",
        )?;
        require(
            self.problem.region.merges.is_empty() && !self.request.has_histograms,
            "it accumulates into an array",
        )?;
        // A thread's iterations take each strip together, so none may hold a total across one.
        let is_it = |one: &Statement| matches!(one, Statement::For(own) if own.label == label);
        let at = body.chunks(1).position(|one| any(one, is_it));
        require(
            !uses_reductions(kernel, &body[..at.map_or(0, |at| at + 1)]),
            "it updates its `reduction` before an inner loop has ended",
        )
    }
}
