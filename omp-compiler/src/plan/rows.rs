//! Plans the schedule for sums along an axis. A row is one iteration of all the parallel loops, and
//! its members are the threads that share the long loops inside it.
//!
//! Every member runs the statements between those loops, and the first runs what follows the last.

use std::slice;

use super::lanes::{self, LEAST_THREADS, Stretch, floor_power};
use super::plain::{Request, Shared, traffic};
use super::{Draft, Problem};
use crate::analysis::parts::flatten;
use crate::analysis::recurrence::folds::{Fold, Search};
use crate::analysis::{Facts, LoopFacts, nest};
use crate::ir::structure::{self, any, outer_assignments, touched};
use crate::ir::{For, Kernel, Label, Memory, Operation, Scalar, Statement};
use crate::transform::parameters::Purpose;
use crate::transform::parameters::plain::Division;
use crate::transform::parameters::rows::{Crew, Duty, Pass, Rows, Split};

/// A shorter loop is unrolled, or left as it is.
const LEAST_TRIPS: u64 = 17;
/// What a member loads at once, and the most statements that this may take.
const BYTES: u32 = 128;
const MOST_LANES: u32 = 16;
/// Rows of unknown length waste less with short steps.
const GUESSING_LANES: u32 = 2;
const MOST_STATEMENTS: f64 = 1024.0;
/// So many groups for each compute unit keep it busy to the end.
const ENOUGH_GROUPS: u64 = 24;
/// With fewer for each compute unit, much of the device is idle.
const FEW_GROUPS: u64 = 3;
/// The most rows of a group, where neighbouring threads take neighbouring rows of a few.
const ROWS_ACROSS: u32 = 64;

struct Candidate<'a> {
    /// Its position in the row's body.
    at: usize,
    outermost: &'a For,
    shared: &'a For,
    fold: Fold,
}

struct Row<'a> {
    problem: &'a Problem<'a>,
    request: &'a Request<'a>,
    body: &'a [Statement],
    candidates: Vec<Candidate<'a>>,
    threads: u32,
}

pub(super) fn plan(problem: &Problem, request: &Request, draft: &mut Draft) -> Option<Shared> {
    let (facts, kernel) = (problem.facts, &problem.region.kernel);
    let threads = floor_power(problem.max_group_size().min(request.group_size).into());
    let is_regular = !facts.prints
        && problem.region.merges.is_empty()
        && problem.nest.twins.is_empty()
        && request.axes.iter().all(|own| facts.loops[own].is_uniform)
        && request.iterations < 1 << 31
        && threads >= LEAST_THREADS;
    let levels = request.levels.iter();
    let outer = Vec::from_iter(levels.map_while(|own| own.is_parallel.then_some(own.label)));
    let root = nest::root_position(kernel).filter(|_| is_regular)?;
    let body = flatten(&kernel.body[root..=root], &outer)?;
    let search = Search {
        kernel,
        facts,
        axes: request.axes,
    };
    let candidates = (body.iter().enumerate())
        .filter_map(|(at, statement)| candidate(problem, request, &search, at, statement, &outer));
    let row = Row {
        problem,
        request,
        body: &body,
        candidates: candidates.collect(),
        threads,
    };
    let is_sound = row.is_sound(&outer) && (!facts.reports() || row.may_guess(&outer));
    is_sound.then(|| row.finish(outer, draft))?
}

/// About how long the loop is in a row. Where data give its bounds, the rows are taken to share out
/// the shortest buffer that it walks through.
fn typical_trips(problem: &Problem, request: &Request, range: &LoopFacts) -> u64 {
    let facts = problem.facts;
    if !(range.bounds.iter()).any(|bound| facts.symbols.varies(bound).data) {
        return if range.is_known { range.most_trips } else { 0 };
    }
    let steps = facts.accesses[range.accesses.clone()]
        .iter()
        .filter_map(|access| {
            let stride = u64::try_from(facts.stride(access, range)?.abs()).ok()?;
            let length =
                problem.buffer_bytes(access.memory) as u64 / u64::from(access.scalar.bytes());
            length.checked_div(stride)
        });
    let shared = steps.min().unwrap_or(0) / request.iterations.max(1);
    shared.min(range.most_trips)
}

/// Of the loops in `statement` that hold all of its effects, the best one to share.
fn candidate<'a>(
    problem: &Problem,
    request: &Request,
    search: &Search,
    at: usize,
    statement: &'a Statement,
    outer: &[Label],
) -> Option<Candidate<'a>> {
    let Statement::For(outermost) = statement else {
        return None;
    };
    let facts = |range: &For| problem.facts.loops.get(&range.label);
    facts(outermost).filter(|_| !outer.contains(&outermost.label))?;
    let whole = search.fold(outermost)?;
    let mut chain = vec![outermost];
    // Each member then runs the loops around it, and adds to the same variables.
    let only_sums = !whole.has_cells()
        && !whole.has_selections()
        && !any(&outermost.body, |one| {
            structure::writes(search.kernel, one).is_some()
        });
    while let Some(inner) = only_loop(chain[chain.len() - 1])
        .filter(|inner| only_sums && facts(inner).is_some() && !search.axes.contains(&inner.label))
        .filter(|inner| search.fold(inner).is_some_and(|own| own.is_like(&whole)))
    {
        chain.push(inner);
    }
    let (model, sums) = (search.kernel.fp_model, &problem.analyser.sums);
    let is_long = |range: &&For| {
        let needs_length = range.sharing.is_none() && whole.adds_floats();
        facts(range).is_some_and(|own| typical_trips(problem, request, own) >= LEAST_TRIPS)
            && (!needs_length || sums.may_reorder(model, &[range.label], problem.facts))
    };
    let cost = |range: &&For| facts(range).map(|own| traffic(problem, own));
    Some(Candidate {
        at,
        outermost,
        shared: chain.into_iter().filter(is_long).min_by_key(cost)?,
        fold: whole,
    })
}

/// The one loop in a body that otherwise only computes values.
fn only_loop(range: &For) -> Option<&For> {
    let is_effect = |one: &&Statement| !matches!(one, Statement::Let(_) | Statement::Check { .. });
    match Vec::from_iter(range.body.iter().filter(is_effect))[..] {
        [Statement::For(inner)] => Some(inner),
        _ => None,
    }
}

impl Row<'_> {
    fn kernel(&self) -> &Kernel {
        &self.problem.region.kernel
    }

    fn facts(&self, range: &For) -> &LoopFacts {
        &self.problem.facts.loops[&range.label]
    }

    /// The statements up to the end of the last pass.
    fn head(&self) -> &[Statement] {
        &self.body[..self.candidates.last().map_or(0, |last| last.at + 1)]
    }

    /// Those of them that every member runs whole.
    fn repeated(&self) -> impl Iterator<Item = &[Statement]> {
        let is_pass = |at: usize| self.candidates.iter().any(|pass| pass.at == at);
        let others = self.head().iter().enumerate();
        others.filter_map(move |(at, one)| (!is_pass(at)).then_some(slice::from_ref(one)))
    }

    /// Whether `block` loads from a buffer that the region writes, and whether it writes one.
    fn uses_outputs(&self, block: &[Statement]) -> [bool; 2] {
        let is_output = |memory: &Memory| self.problem.analyser.is_written(*memory);
        touched(self.kernel(), block).map(|memories| memories.iter().any(is_output))
    }

    fn is_sound(&self, outer: &[Label]) -> bool {
        let is_repeatable = |statement: &[Statement]| {
            self.uses_outputs(statement) != [true; 2]
                && !any(statement, |inner| match inner {
                    Statement::Let(value) => {
                        matches!(self.kernel().operation(*value), Operation::Atomic { .. })
                    }
                    // A thread with no row has made-up data, on which a loop might never end.
                    other => matches!(other, Statement::Fence | Statement::Loop { .. }),
                })
        };
        // Parallel loops inside an ordered one take their iteration from the pass's copies.
        let holds = |pass: &Candidate, label: &Label| {
            let is_it = |one: &Statement| matches!(one, Statement::For(own) if own.label == *label);
            any(&pass.shared.body, is_it)
        };
        let mut inner = self.request.axes.iter().filter(|own| !outer.contains(own));
        let ordered = self.request.levels.iter().filter(|own| !own.is_parallel);
        !self.candidates.is_empty()
            && ordered.count() <= 1
            && inner.all(|label| self.candidates.iter().any(|pass| holds(pass, label)))
            && outer_assignments(self.head()).is_empty()
            && self.repeated().all(is_repeatable)
    }

    /// Whether the only pass stores nothing, and what comes before it can run again.
    fn is_one_sum(&self) -> bool {
        let [pass] = &self.candidates[..] else {
            return false;
        };
        let (before, own) = self.head().split_at(pass.at);
        let [loads, stores] = self.uses_outputs(before);
        let [loaded, written] = touched(self.kernel(), own);
        let is_fed = |memory: &Memory| touched(self.kernel(), before)[1].contains(memory);
        let is_cell = |memory: &Memory| written.contains(memory);
        (pass.fold.has_cells() || written.is_empty())
            && loaded
                .iter()
                .all(|memory| is_cell(memory) || !is_fed(memory))
            && !(loads && stores)
    }

    /// Whether each pass can have kernels of its own. Those all run the statements between the
    /// passes, and only the last kernel does their stores.
    fn may_split(&self) -> bool {
        let passes = self.candidates.iter();
        let passes = passes.map(|pass| touched(self.kernel(), &self.body[pass.at..=pass.at]));
        let used = passes.flatten().collect::<Vec<_>>().concat();
        let is_apart = |statement: &[Statement]| {
            let [_, stored] = touched(self.kernel(), statement);
            !self.uses_outputs(statement)[0] && stored.iter().all(|own| !used.contains(own))
        };
        let has_cells = self.candidates.iter().any(|pass| pass.fold.has_cells());
        (self.is_one_sum() || !has_cells && self.repeated().all(is_apart))
            && !self.problem.nest.has_epilogue
            && !self.problem.facts.reports()
    }

    /// Whether members can run the row's loop past a check that fails, and do no harm.
    fn may_guess(&self, outer: &[Label]) -> bool {
        let (problem, pass) = (self.problem, &self.candidates[0]);
        let is_unbounded = |statement: &Statement| match statement {
            Statement::For(inner) => {
                (problem.facts.loops.get(&inner.label)).is_some_and(|own| !own.has_fixed_trips)
            }
            other => matches!(other, Statement::Loop { .. }),
        };
        let mut accesses = problem.facts.accesses[self.facts(pass.shared).accesses.clone()].iter();
        self.is_one_sum()
            && pass.outermost.label == pass.shared.label
            && outer.len() == self.request.levels.len()
            && !any(&pass.shared.body, is_unbounded)
            && accesses.all(|own| problem.buffer_bytes(own.memory) >= own.scalar.bytes() as usize)
    }

    /// Whether two parts of the row's body touch a buffer that the region writes.
    fn shares_memory(&self) -> bool {
        let (head, tail) = self.body.split_at(self.head().len());
        let parts = head.chunks(1).chain([tail]);
        parts
            .filter(|part| self.uses_outputs(part) != [false; 2])
            .count()
            > 1
    }

    /// Roughly how many statements of a row are in its passes, and how many are not.
    fn work(&self) -> [f64; 2] {
        let total = |range: &LoopFacts| range.work * range.most_trips as f64;
        let passes = self.candidates.iter();
        let shared = passes.map(|pass| total(self.facts(pass.outermost))).sum();
        let mut rest = 0.0;
        for statement in self.repeated() {
            rest += match &statement[0] {
                Statement::For(range) if !range.body.is_empty() => self
                    .problem
                    .facts
                    .loops
                    .get(&range.label)
                    .map_or(0.0, total),
                _ => 1.0,
            };
        }
        [shared, rest]
    }

    fn crew(&self, main: &LoopFacts) -> Crew {
        let problem = self.problem;
        let fastest = &problem.facts.loops[&self.request.axes[0]];
        let is_across = traffic(problem, fastest) < traffic(problem, main);
        let units = u64::from(problem.target.compute_units);
        let enough = units * ENOUGH_GROUPS / 2 * u64::from(self.threads);
        let (rows, trips) = (
            self.request.iterations,
            typical_trips(problem, self.request, main),
        );
        let members = if is_across {
            let side = fastest
                .most_trips
                .next_power_of_two()
                .min(ROWS_ACROSS.into());
            let is_full = rows >= enough && fastest.most_trips >= 8;
            if is_full {
                1
            } else {
                (self.threads / side as u32).max(1)
            }
        } else {
            match trips {
                ..64 => 4,
                64..256 => 8,
                // With more members, a compute unit has fewer rows to keep in its cache.
                768.. if self.candidates.len() > 1 => floor_power(trips / 12).min(self.threads),
                8192.. => self.threads,
                1024.. if rows * 32 < enough => self.threads,
                _ => 32,
            }
        };
        let [shared, rest] = self.work();
        let worthwhile = floor_power((4.0 * shared / rest.max(1.0)) as u64);
        Crew {
            members: members.min(worthwhile).min(floor_power(trips / 4)),
            is_across,
        }
    }

    /// Among how many groups each row is shared.
    fn parts(&self, main: &LoopFacts, groups: u64, at_once: u32) -> u64 {
        let units = u64::from(self.problem.target.compute_units);
        let most = typical_trips(self.problem, self.request, main) / u64::from(4 * at_once);
        let parts = (units * ENOUGH_GROUPS / groups).min(most);
        // In one kernel, a later pass may find its row in the cache.
        let pays = self.is_one_sum() || groups < FEW_GROUPS * units;
        if self.may_split() && parts >= 2 && pays {
            parts
        } else {
            1
        }
    }

    fn pass(&self, facts: &Facts, pass: &Candidate, crew: Crew) -> Option<Pass> {
        let (range, label) = (facts.loops.get(&pass.shared.label)?, pass.shared.label);
        let body = (range, &pass.shared.body[..]);
        let stretch = Stretch::new(self.problem, facts, body, label, self.request.axes);
        let inner = self.request.axes.iter().map(|own| &facts.loops[own]);
        let inner = inner.filter(|own| own.depth > range.depth);
        let work = inner.fold(range.work, |work, own| work / own.most_trips as f64);
        let most = match stretch.long_loops.is_empty() {
            false => 1,
            true => floor_power((MOST_STATEMENTS / work.max(1.0)) as u64).min(MOST_LANES),
        };
        let most = match self.problem.facts.reports() {
            true => most.min(GUESSING_LANES),
            false => most,
        };
        let run = Some(stretch.run()).filter(|run| !crew.is_across && *run <= most);
        let lanes = floor_power((BYTES / stretch.bytes().max(1)).into());
        let run = run.unwrap_or(1);
        Some(Pass {
            outermost: pass.outermost.label,
            shared: label,
            fold: pass.fold.clone(),
            run,
            lanes: lanes.min(most).max(run),
            shortcuts: stretch.shortcuts(run, 0),
            scratch: Vec::new(),
        })
    }

    fn finish(&self, outer: Vec<Label>, draft: &mut Draft) -> Option<Shared> {
        let (problem, rows) = (self.problem, self.request.iterations);
        let work = |(_, pass): &(usize, &Candidate)| {
            let range = self.facts(pass.outermost);
            (range.work * range.most_trips as f64) as u128
        };
        let (at, main) = self.candidates.iter().enumerate().max_by_key(work)?;
        let main = self.facts(main.shared);
        let crew = self.crew(main);
        let facts = problem.facts_within(&[]);
        let passes = self
            .candidates
            .iter()
            .map(|own| self.pass(&facts, own, crew));
        let mut passes: Vec<_> = passes.collect::<Option<_>>()?;
        let groups_of = |crew: Crew| rows.div_ceil((self.threads / crew.members).into());
        let parts = self.parts(main, groups_of(crew), crew.members * passes[at].lanes);
        let finishers = Crew {
            members: floor_power(parts / 4).clamp(1, self.threads),
            is_across: false,
        };
        let finishers = Crew {
            members: 1 << (finishers.members.ilog2() / 2 * 2),
            ..finishers
        };
        let groups = groups_of(crew) * parts;
        let is_idle = crew.members == 1 && parts == 1 && passes[at].lanes == 1;
        if is_idle || groups.max(groups_of(finishers)) > problem.max_groups() {
            return None;
        }
        let counter = lanes::counter_type(problem);
        let (mut launches, last) = (Vec::new(), passes.len() - 1);
        for (at, pass) in passes.iter_mut().enumerate().filter(|_| parts > 1) {
            let scalars = pass.fold.scalars(self.kernel(), counter).into_iter();
            let buffer =
                |own: Scalar| draft.scratch("parts", Some(own.in_memory()), 8 * rows * (parts + 1));
            pass.scratch = scalars.map(buffer).collect();
            launches.push((Purpose::Row(Duty::Part(at)), groups));
            if !pass.scratch.is_empty() || at == last {
                launches.push((Purpose::Row(Duty::Finish(at)), groups_of(finishers)));
            }
        }
        let split = (parts > 1).then(|| Split {
            parts: draft.extra(parts),
            crew: finishers,
        });
        let lengths = self.request.axes.iter();
        let lengths = lengths.map(|own| (*own, draft.extra(facts.loops[own].most_trips)));
        let plan = Rows {
            axes: lengths.collect(),
            outer,
            count: draft.extra(rows),
            passes,
            crew,
            split,
            shares_memory: self.shares_memory(),
            counter,
        };
        Some(Shared {
            explanation: explain(crew, parts),
            group_size: [self.threads, 1, 1],
            launches: split.map_or(vec![(Purpose::Main, groups)], |_| launches),
            division: Division::Rows(plan),
        })
    }
}

fn explain(crew: Crew, parts: u64) -> String {
    let sharers = match (crew.members, parts) {
        (1, 1) => "a thread runs the inner loops of an iteration".into(),
        (members, 1) => format!("{members} threads share the inner loops of an iteration"),
        _ => format!("{parts} teams share the inner loop of an iteration"),
    };
    format!("row schedule: {sharers}, several steps at a time")
}
