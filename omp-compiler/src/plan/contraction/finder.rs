//! Decides whether a nest is a contraction, and puts its plan together.

use std::collections::HashMap;

use super::axes::{self, Loop, Loops};
use super::cost::{Choice, Size};
use super::streams::{self, MAX_CELLS, MAX_OPERANDS};
use super::{HAS_CHECKS, Reason, flat, tensor, tile};
use crate::analysis::parts::Parts;
use crate::analysis::recurrence::{Graph, Place, Recurrence, Storage};
use crate::analysis::{Access, Anchor, nest};
use crate::collective::carrier;
use crate::ir::structure::{self, any, may_trap};
use crate::ir::{BinaryOp, Kernel, Label, Operation, Scalar, Statement, Value};
use crate::plan::obstacle::Obstacle::{self, Unsuited};
use crate::plan::obstacle::require;
use crate::plan::{Draft, Problem, prefixes};
use crate::transform::parameters::Purpose;
use crate::transform::parameters::contraction::{
    COLUMNS, Carried, Cell, Contraction, GATHERERS, Operand, REDUCTION, ROWS, Role, Roles, Split,
    Tile, roles,
};

/// Shorter sides and reduction loops gain nothing from tiles, but for a narrow side beside a long one.
const MIN_SIDE: u64 = 8;
const MIN_NARROW: [u64; 2] = [2, 64];
const MIN_REDUCTION: u64 = 16;

pub struct Finder<'a> {
    pub problem: &'a Problem<'a>,
    pub parallel: Loops<'a>,
    pub axes: [Loops<'a>; 4],
    /// For each loop whose bounds vary.
    pub anchors: HashMap<Label, Anchor<i128>>,
}

/// What a tile is chosen for.
pub struct Body<'a> {
    pub parts: Parts,
    pub operands: Vec<Operand>,
    /// One of each operand's.
    pub accesses: Vec<&'a Access>,
    pub cells: Vec<Cell>,
    pub roles: Roles,
    pub carried: Vec<(Carried, Scalar)>,
    /// One for each of those, if the reduction loop does nothing else with any.
    pub recurrences: Option<Vec<Recurrence>>,
    pub is_gated: bool,
    pub inner_gates: Vec<Label>,
}

pub fn plan(problem: &Problem, draft: &mut Draft) -> Result<Contraction, Obstacle> {
    let [parallel, reduction] = axes::parallel_and_ordered(problem).ok_or(Unsuited)?;
    plan_loops(problem, &parallel, &reduction, draft).or_else(|obstacle| {
        if reduction.len() == 1 {
            return Err(obstacle);
        }
        draft.restart();
        plan_loops(problem, &parallel, &reduction[..1], draft)
            .map_err(|other| if other == Unsuited { obstacle } else { other })
    })
}

fn plan_loops(
    problem: &Problem,
    parallel: &[Label],
    reduction: &[Label],
    draft: &mut Draft,
) -> Result<Contraction, Obstacle> {
    let labels = [parallel, reduction].concat();
    let is_uniform = |label| problem.facts.loops[label].is_uniform;
    let squared;
    let (facts, anchors) = if labels.iter().all(is_uniform) {
        (problem.facts, HashMap::new())
    } else {
        let (kernel, loops) = (&problem.region.kernel, &problem.facts.loops);
        // Bounds are in terms of the real loop's counter, which a flat loop's halves don't have.
        if parallel.iter().any(|label| flat::is_outer(kernel, *label)) {
            return Err(Unsuited);
        }
        let mut outer = parallel.to_vec();
        outer.retain(|label| loops[label].depth < loops[&reduction[0]].depth);
        squared = problem.facts.squared(&labels, &outer).ok_or(Unsuited)?;
        (&squared.0, squared.1.clone())
    };
    let problem = &Problem { facts, ..*problem };
    let [parallel, reduction] = [parallel, reduction].map(|labels| Loops::new(problem, labels));
    let streams = streams::find(problem, &parallel, &reduction);
    let [rows, columns, batches] = axes::sides(problem, &parallel, &streams).ok_or(Unsuited)?;
    let finder = Finder {
        problem,
        parallel,
        axes: [rows, columns, reduction, batches],
        anchors,
    };
    finder.check()?;
    let body = finder.body(&streams, draft)?;
    finder.check_deferral(&body)?;
    Ok(finder.build(body, draft)?)
}

/// Whether `value` could be computed before `block`.
fn is_invariant(kernel: &Kernel, block: &[Statement], value: Value) -> bool {
    let operation = kernel.operation(value);
    let is_inside = any(block, |statement| match statement {
        Statement::For(range) => range.index == value,
        _ => *statement == Statement::Let(value),
    });
    !is_inside
        || operation.is_pure()
            && !matches!(operation, Operation::LoopIndex(_))
            && !may_trap(kernel, value)
            && (operation.operands().iter()).all(|one| is_invariant(kernel, block, *one))
}

impl<'a> Finder<'a> {
    pub fn loops(&self) -> impl Iterator<Item = Loop<'a>> {
        self.axes.iter().flat_map(|axis| axis.0.iter().copied())
    }

    pub fn size(&self) -> Size {
        let [rows, columns, reduction, batches] = self.axes.each_ref().map(Loops::trips);
        Size {
            sides: [rows, columns],
            reduction,
            batches,
        }
    }

    pub fn may_reorder_floats(&self) -> bool {
        let reduction = Vec::from_iter(self.axes[REDUCTION].0.iter().map(|range| range.0));
        let (problem, model) = (self.problem, self.problem.region.kernel.fp_model);
        (problem.analyser.sums).may_reorder(model, &reduction, problem.facts)
    }

    fn inner_gates(&self, step: &[Statement]) -> Vec<Label> {
        let (kernel, mut gates) = (&self.problem.region.kernel, Vec::new());
        structure::walk(step, |statement| {
            if let Statement::For(range) = statement
                && self.anchors.contains_key(&range.label)
                && self.parallel.0.iter().any(|one| one.0 == range.label)
                && [range.start, range.end]
                    .iter()
                    .all(|bound| is_invariant(kernel, step, *bound))
            {
                gates.push(range.label);
            }
        });
        gates
    }

    /// Whether a loop in `block` has bounds that vary, other than those `apart`.
    pub fn has_varying_loop(&self, block: &[Statement], apart: &[Label]) -> bool {
        any(
            block,
            |statement| matches!(statement, Statement::For(range) if self.anchors.contains_key(&range.label) && !apart.contains(&range.label)),
        )
    }

    fn check(&self) -> Result<(), Reason> {
        let Size {
            mut sides,
            reduction,
            ..
        } = self.size();
        sides.sort_unstable();
        let is_narrow = sides[0] >= MIN_NARROW[0] && sides[1] >= MIN_NARROW[1];
        let obstacles = [
            (self.problem.facts.prints, "it prints"),
            (
                !self.problem.region.merges.is_empty(),
                "it has a `reduction` on an array or a struct",
            ),
            (
                prefixes::any_stays(self.problem.region, self.problem.facts),
                "its `reduction` has an overflow check",
            ),
            (
                sides[0] < MIN_SIDE && !is_narrow || reduction < MIN_REDUCTION,
                "it is too small",
            ),
            (
                self.axes.iter().any(|axis| axis.trips() >= 1 << 31),
                "it is too long",
            ),
            (
                self.problem.facts.reports() && self.problem.deferral.is_none(),
                HAS_CHECKS,
            ),
        ];
        let found = obstacles.into_iter().find(|(applies, _)| *applies);
        found.map_or(Ok(()), |(_, obstacle)| Err(obstacle))
    }

    /// Tiles load their operands and run the inner loop with no checks, and for results that a gate stops.
    fn check_deferral(&self, body: &Body) -> Result<(), Obstacle> {
        let (Some(deferral), facts) = (self.problem.deferral, self.problem.facts) else {
            return Ok(());
        };
        let is_early = body.is_gated && facts.may_fault(&body.parts.before);
        require(
            !is_early && !facts.may_fault(&body.parts.step),
            "a check in its inner loop, or under a condition before it, is not proved",
        )?;
        require(
            deferral.guarded.is_empty() && !body.roles.keys().any(|own| deferral.is_clamped(own)),
            "an index into one of its matrices is not proved",
        )
    }

    fn body(&self, streams: &[Vec<&'a Access>], draft: &mut Draft) -> Result<Body<'a>, Reason> {
        let kernel = &self.problem.region.kernel;
        let parts = Parts::split(kernel, self.axes[REDUCTION].0[0].0)
            .ok_or("a jump may skip its inner loop, or end it early")?;
        let start = parts
            .before
            .iter()
            .position(|one| matches!(one, Statement::For(own) if own.body.is_empty()));
        let early = [
            &parts.before[start.unwrap_or(parts.before.len())..],
            &parts.step,
        ];
        if early
            .iter()
            .any(|block| nest::uses_reductions(kernel, block))
        {
            return Err("it updates its `reduction` before its inner loop has ended");
        }
        let inner_gates = self.inner_gates(&parts.step);
        let is_gated = !parts.is_straight
            || !inner_gates.is_empty()
            || self.has_varying_loop(&parts.before, &[]);
        if is_gated && structure::writes_outer_private(kernel, &parts.step) {
            return Err("only some results run its inner loop, which writes a private array");
        }
        let is_shared =
            |access| !(self.axes[ROWS].moves(access) && self.axes[COLUMNS].moves(access));
        let mut staged = Vec::from_iter(streams.iter().filter(|stream| is_shared(stream[0])));
        // With the rows' operands first, a column-major product is the kernel that was tuned.
        staged.sort_by_key(|stream| self.axes[COLUMNS].moves(stream[0]));
        let staged = staged.into_iter();
        let operands = Vec::from_iter(staged.clone().map(|stream| self.operand(stream, draft)));
        let cells = self.cells(draft)?;
        if operands.len() > MAX_OPERANDS || cells.len() > MAX_CELLS {
            return Err("it reads or writes too many places");
        }
        let roles = roles(&operands, &cells);
        let is_carried = |(at, cell): &(usize, &Cell)| {
            any(&parts.step, |statement| {
                matches!(*statement, Statement::Store { memory, index, .. }
                    if roles.get(&(memory, index, cell.stream.scalar)) == Some(&Role::Cell(*at)))
            })
        };
        let variables = structure::outer_assignments(&parts.step).into_iter();
        let carried = variables
            .map(|one| (Carried::Variable(one), kernel.variables[one].scalar))
            .chain(
                (cells.iter().enumerate().filter(is_carried))
                    .map(|(at, cell)| (Carried::Cell(at), cell.stream.scalar)),
            );
        let (carried, graph) = (Vec::from_iter(carried), Graph::new(kernel, &parts.step));
        let recurrence = |&(own, _): &(Carried, Scalar)| match own {
            Carried::Variable(variable) => graph.total(Storage::Variable(variable), |_| true),
            Carried::Cell(at) => graph.total(Storage::Memory(cells[at].stream.memory), |place| {
                matches!(place, Place::Element(memory, index, scalar)
                    if roles.get(&(memory, index, scalar)) == Some(&Role::Cell(at)))
            }),
        };
        Ok(Body {
            recurrences: carried.iter().map(recurrence).collect(),
            carried,
            accesses: staged.map(|stream| stream[0]).collect(),
            parts,
            operands,
            cells,
            roles,
            is_gated,
            inner_gates,
        })
    }

    /// The operator of each carried thing, if slices of the reduction loop can each start from
    /// nothing.
    fn operators(&self, body: &Body) -> Option<Vec<BinaryOp>> {
        let operator = |(own, (_, scalar)): (&Recurrence, &(Carried, Scalar))| {
            let op = own
                .operator()
                .filter(|_| (8..=64).contains(&scalar.bits()))?;
            (!scalar.is_float() || op != BinaryOp::Mul && self.may_reorder_floats()).then_some(op)
        };
        let kernel = &self.problem.region.kernel;
        (!structure::writes_outer_private(kernel, &body.parts.step)).then_some(())?;
        (body.recurrences.as_ref()?.iter().zip(&body.carried))
            .map(operator)
            .collect()
    }

    fn build(&self, body: Body, draft: &mut Draft) -> Result<Contraction, Reason> {
        let (choice, ops) = match tensor::choose(self, &body, draft) {
            Some((choice, op)) => (choice, Some(vec![op])),
            None => {
                let ops = self.operators(&body);
                (tile::choose(self, &body, ops.is_some())?, ops)
            }
        };
        let split = self.launch(&body, &choice, ops, draft);
        let streams = body.operands.iter().map(|operand| &operand.stream);
        let mut streams = streams.chain(body.cells.iter().map(|cell| &cell.stream));
        let is_wide = matches!(choice.tile, Tile::Cpu(_))
            || streams.any(|stream| {
                self.problem.buffer_bytes(stream.memory) as u64 / u64::from(stream.scalar.bytes())
                    > u32::MAX.into()
            });
        Ok(Contraction {
            axes: (self.axes.each_ref()).map(|axis| axis.axis(&self.anchors, draft)),
            operands: body.operands,
            cells: body.cells,
            carried: body.carried,
            is_gated: body.is_gated,
            inner_gates: body.inner_gates,
            index_type: if is_wide { Scalar::U64 } else { Scalar::U32 },
            tile: choice.tile,
            split,
            flat: None,
        })
    }

    /// Launches the tiles, and then what adds up their slices if they have several.
    fn launch(
        &self,
        body: &Body,
        choice: &Choice,
        ops: Option<Vec<BinaryOp>>,
        draft: &mut Draft,
    ) -> Option<Split> {
        let (size, [rows, columns]) = (self.size(), choice.results);
        let (slices, length) = size.sliced(choice.slices);
        draft.launch(
            Purpose::Main,
            size.tiles(choice.results) * slices,
            [choice.threads, 1, 1],
        );
        draft.explanation.insert_str(
            0,
            &format!("contraction schedule: tiles of {rows}×{columns} results"),
        );
        let ops = ops.filter(|_| slices > 1)?;
        draft.explanation += &format!(", with the reduction loop in {slices} slices");
        draft.launch(
            Purpose::Gather,
            size.results().div_ceil(GATHERERS.into()),
            [GATHERERS, 1, 1],
        );
        let totals = Vec::from_iter(body.carried.iter().map(|(_, scalar)| {
            let scalar = carrier(*scalar);
            draft.scratch(
                "totals",
                Some(scalar),
                size.results() * slices * u64::from(scalar.bytes()),
            )
        }));
        Some(Split {
            slices: draft.extra(slices),
            length: draft.extra(length),
            ops,
            totals,
        })
    }
}
