//! What a contraction's reduction loop reads, carries and skips.

use super::streams::{MAX_CELLS, MAX_OPERANDS};
use super::{Contracted, ORDERED_FLOATS};
use crate::analysis::parts::Parts;
use crate::analysis::recurrence::{Graph, Place, Recurrence, Storage};
use crate::analysis::{Access, nest};
use crate::ir::structure::{self, any, may_trap};
use crate::ir::{BinaryOp, Kernel, Label, Operation, Scalar, Statement, Value};
use crate::plan::Draft;
use crate::plan::obstacle::{Obstacle, require};
use crate::transform::parameters::contraction::{
    COLUMNS, Carried, Cell, Operand, REDUCTION, ROWS, Role, Roles, roles,
};

/// What a tile is chosen for.
#[derive(Default)]
pub struct Body {
    pub parts: Parts,
    pub operands: Vec<Operand>,
    /// One of each operand's.
    pub accesses: Vec<Access>,
    pub cells: Vec<Cell>,
    pub roles: Roles,
    pub carried: Vec<(Carried, Scalar)>,
    /// One for each of those, if the reduction loop does nothing else with any.
    pub recurrences: Option<Vec<Recurrence>>,
    pub is_gated: bool,
    pub inner_gates: Vec<Label>,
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

impl Contracted<'_> {
    /// `streams` are among `accesses`, which are the region's.
    pub(super) fn find_body(
        &self,
        accesses: &[Access],
        streams: &[Vec<&Access>],
        draft: &mut Draft,
    ) -> Result<Body, Obstacle> {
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
            return Err("it updates its `reduction` before its inner loop has ended".into());
        }
        let inner_gates = self.inner_gates(&parts.step);
        let cells = self.cells(accesses, &parts.step, draft)?;
        let is_gated = !parts.is_straight
            || cells.iter().any(|cell| cell.is_aliased)
            || !inner_gates.is_empty()
            || self.has_varying_loop(&parts.before, &[]);
        if is_gated && structure::writes_outer_private(kernel, &parts.step) {
            return Err(
                "only some results run its inner loop, which writes a private array".into(),
            );
        }
        let is_shared =
            |access| !(self.axes[ROWS].moves(access) && self.axes[COLUMNS].moves(access));
        let mut staged = Vec::from_iter(streams.iter().filter(|stream| is_shared(stream[0])));
        // With the rows' operands first, a column-major product is the kernel that was tuned.
        staged.sort_by_key(|stream| self.axes[COLUMNS].moves(stream[0]));
        let staged = staged.into_iter();
        let operands = Vec::from_iter(staged.clone().map(|stream| self.operand(stream, draft)));
        if operands.len() > MAX_OPERANDS || cells.len() > MAX_CELLS {
            return Err("it reads or writes too many places".into());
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
            accesses: staged.map(|stream| stream[0].clone()).collect(),
            parts,
            operands,
            cells,
            roles,
            is_gated,
            inner_gates,
        })
    }

    fn inner_gates(&self, step: &[Statement]) -> Vec<Label> {
        let (kernel, mut gates) = (&self.problem.region.kernel, Vec::new());
        structure::walk(step, |statement| {
            if let Statement::For(range) = statement
                && self.anchors.contains_key(&range.label)
                && !self.axes[REDUCTION].has(range.label)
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

    /// Tiles load their operands and run the inner loop with no checks, and for results that a gate stops.
    pub(super) fn check_deferral(&self) -> Result<(), Obstacle> {
        let (Some(deferral), facts) = (self.problem.deferral, self.problem.facts) else {
            return Ok(());
        };
        let body = &self.body;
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

    /// The operator of each carried thing, if slices of the reduction loop can each start from
    /// nothing.
    pub(super) fn operators(&self) -> Result<Vec<BinaryOp>, Obstacle> {
        const CARRIES: &str = "that loop passes on more than sums and extremes";
        let (kernel, body) = (&self.problem.region.kernel, &self.body);
        let operator = |(own, (_, scalar)): (&Recurrence, &(Carried, Scalar))| {
            let op = own.operator().filter(|_| (8..=64).contains(&scalar.bits()));
            let may_reorder = op != Some(BinaryOp::Mul) && self.may_reorder_floats;
            let op = op.ok_or(CARRIES)?;
            require(may_reorder || !scalar.is_float(), ORDERED_FLOATS).map(|()| op)
        };
        require(
            !structure::writes_outer_private(kernel, &body.parts.step),
            CARRIES,
        )?;
        let recurrences = body.recurrences.as_ref().ok_or(CARRIES)?;
        recurrences
            .iter()
            .zip(&body.carried)
            .map(operator)
            .collect()
    }
}
