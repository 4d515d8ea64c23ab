//! [`Step::Stage`](super::Step::Stage): a team keeps its tile of a buffer in local memory.

use super::LoopNest;
use crate::analysis::{Access, AccessKind, Footprint};
use crate::ir::structure::{any, breaks_out, is_loop};
use crate::ir::{Label, Memory, Statement};
use crate::plan::obstacle::Obstacle::{self, Unsuited};
use crate::plan::obstacle::require;
use crate::transform::parameters::tiles::{Records, Side};

/// The most threads along a row of a tile.
const WIDEST: u32 = 64;
/// An access does not run along a shorter loop.
const LEAST_TRIPS: u64 = 8;

/// How `threads` cover a tile with these sides. Neighbouring threads lie along the first.
pub fn cover([fast, slow]: [u32; 2], threads: u32) -> [Side; 2] {
    let first = fast.min(WIDEST).min(threads).max(threads / slow);
    [(fast, first), (slow, threads / first)].map(|(extent, threads)| Side {
        threads,
        run: 1,
        repeats: extent / threads,
    })
}

impl<'a> LoopNest<'a> {
    /// Those of the nest's body, at its edges too.
    pub fn accesses(&self) -> &'a [Access] {
        let facts = self.problem.facts;
        &facts.accesses[facts.loops[&self.innermost.label].accesses.clone()]
    }

    /// How many bytes the access moves by, from one iteration of a loop to the next.
    fn pace(&self, access: &Access, label: Label) -> Option<i128> {
        let facts = self.problem.facts;
        let stride = facts.stride(access, &facts.loops[&label])?;
        stride.abs().checked_mul(access.scalar.bytes().into())
    }

    /// The parallel loop along which the access touches neighbouring memory.
    pub fn direction(&self, access: &Access) -> Option<Label> {
        let long = (self.request.axes.iter()).filter(|label| self.trips(**label) >= LEAST_TRIPS);
        let paces = long.filter_map(|label| Some((self.pace(access, *label)?, *label)));
        let near = paces.filter(|(pace, _)| (1..self.problem.sector()).contains(pace));
        near.min().map(|(_, label)| label)
    }

    /// The loads of constant data that run along `across`, and take a sector for each step `along`.
    pub fn crossing(&self, [along, across]: [Label; 2]) -> impl Iterator<Item = &'a Access> {
        self.accesses().iter().filter(move |access| {
            !self.problem.analyser.is_written(access.memory)
                && !self.problem.facts.symbols.varies(&access.form).data
                && self
                    .pace(access, along)
                    .is_some_and(|pace| pace >= self.problem.sector())
                && self.direction(access) == Some(across)
        })
    }

    /// Whether each iteration makes the access once.
    pub fn runs_once(&self, access: &Access) -> bool {
        let is_it = |one: &Statement| *one == Statement::Let(access.value);
        let repeats = |one: &Statement| is_loop(one) && one.blocks().any(|own| any(own, is_it));
        !access.is_conditional && !any(&self.innermost.body, repeats)
    }

    pub(super) fn stage(&mut self, memory: Memory, along: Label) -> Result<(), Obstacle> {
        if self.problem.analyser.is_written(memory) {
            let (records, start) = self.records(memory, along)?;
            self.staged_bytes += records.fields * records.scalar.bytes();
            self.records.push((records, start));
        } else {
            require(self.order.get(1) == Some(&along), Unsuited)?;
            let crossing = self.crossing([self.order[0], along]);
            let loads =
                Vec::from_iter(crossing.filter(|own| own.memory == memory && self.runs_once(own)));
            require(
                !loads.is_empty(),
                "it reads across its rows under a condition, or in an inner loop",
            )?;
            self.staged_bytes += loads.iter().map(|own| own.scalar.bytes()).sum::<u32>();
            self.staged.extend(loads.iter().map(|own| own.value));
        }
        require(
            !self.request.has_histograms,
            "its histogram needs the local memory",
        )
    }

    /// Each iteration must keep to a record of its own, and store several fields of it.
    fn records(&self, memory: Memory, along: Label) -> Result<(Records, u64), Obstacle> {
        let (problem, facts) = (self.problem, self.problem.facts);
        let range = &facts.loops[&along];
        let accesses = facts.accesses[range.accesses.clone()].iter();
        let accesses = Vec::from_iter(accesses.filter(|own| own.memory == memory));
        let first = accesses.first().ok_or(Unsuited)?;
        let (fields, size) = (
            facts.stride(first, range).unwrap_or(0),
            first.scalar.bytes(),
        );
        let start = (accesses.iter()).fold(i128::MAX, |least, own| least.min(own.form.constant));
        let is_merged = problem.region.merges.iter().any(|own| own.memory == memory);
        let stores = Vec::from_iter(accesses.iter().filter(|own| own.writes()));
        let stores_several = stores.len() > 1
            || (stores.iter()).any(|own| own.form.terms.len() > self.request.axes.len());
        require(
            fields >= 2 && start >= 0 && stores_several && !is_merged,
            Unsuited,
        )?;
        let bytes = fields.saturating_mul(size.into()) as u128;
        let is_vector = bytes.is_power_of_two() && bytes <= problem.target.vector_bytes.into();
        require(!is_vector, Unsuited)?;
        require(
            self.request.axes == [along],
            "it has more than one parallel loop",
        )?;
        require(fields <= 32, "its records have over 32 fields")?;
        let footprints = (accesses.iter()).map(|own| Footprint::of(facts, own, range, |_| false));
        let is_apart = Footprint::disjoint(footprints).is_some();
        let (mut touched, mut stored) = (0, 0);
        for access in &accesses {
            require(
                size >= 4 && access.scalar.bytes() == size,
                "the fields of its records are not all of 4 bytes, or all of 8",
            )?;
            let is_plain = is_apart && access.kind != AccessKind::Atomic;
            let own = is_plain.then(|| self.fields(access, start)).flatten();
            let own = own.ok_or("an iteration may not keep to its own record")?;
            touched |= own;
            stored |= if access.writes() { own } else { 0 };
        }
        require(stored.count_ones() > 1, Unsuited)?;
        let last = start + fields * i128::from(range.most_trips - 1) + i128::from(touched.ilog2());
        let length = problem.buffer_bytes(memory) / size as usize;
        require(
            last < length as i128
                && problem
                    .deferral
                    .is_none_or(|own| !own.guarded.contains(&memory)),
            "where it writes may depend on a check that is not proved",
        )?;
        let ends_early = |one: &Statement| matches!(one, Statement::For(own) if breaks_out(own));
        let records = Records {
            memory,
            scalar: first.scalar,
            fields: fields as u32,
            touched,
            stored,
            is_fetched: (accesses.iter()).any(|own| !own.writes() || own.is_conditional)
                || any(&self.innermost.body, ends_early),
        };
        Ok((records, start as u64))
    }

    /// A bit for each field that the access reaches as the short loops around it run. It must keep to
    /// its record.
    fn fields(&self, access: &Access, start: i128) -> Option<u64> {
        let facts = self.problem.facts;
        let counter = facts.loops[&self.order[0]].counter;
        let mut places = 1u64.checked_shl((access.form.constant - start).try_into().ok()?)?;
        for &(symbol, step) in access.form.terms.iter().filter(|term| term.0 != counter) {
            let mut loops = facts.loops.values();
            let range = loops.find(|own| own.counter == symbol && own.has_fixed_trips)?;
            let trips = Some(i128::from(range.most_trips)).filter(|_| step > 0)?;
            places = (0..trips).fold(0, |all, nth| all | places << (step * nth));
        }
        Some(places)
    }
}
