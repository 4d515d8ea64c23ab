//! Takes apart what one iteration of the reduction loop adds to the sum that it carries.

use std::slice;

use super::Contracted;
use crate::analysis::parts::{Parts, flatten};
use crate::analysis::recurrence::{Graph, Place};
use crate::ir::structure::{is_loop, outer_assignments, walk};
use crate::ir::{BinaryOp, Block, Kernel, MathFn, Operation, Statement, UnaryOp, Value};
use crate::transform::parameters::contraction::{Carried, Role, way_to};

/// Each takes a pass over the reduction loop, with code of its own.
const MAX_ADDENDS: usize = 4;

#[derive(Clone, Copy)]
pub enum Addend {
    Product([Value; 2]),
    /// What the earlier iterations have left.
    Start,
    Other(Value),
}

/// `value` where `condition` is as it must be, and zero elsewhere.
pub struct Choice {
    pub condition: Value,
    pub must_hold: bool,
    pub value: Value,
    /// What an `if` assigns it to. A selection has none.
    place: Option<Place>,
}

/// The sum's update, which all its addends share the gates of.
pub struct Update<'a> {
    kernel: &'a Kernel,
    pub graph: Graph<'a>,
    /// The sum's reads and writes, in order.
    accesses: Vec<(Place, Value, bool)>,
    /// The assignment by which every addend has been computed, and the way to it.
    pub assignment: (Place, Value),
    pub way: Parts,
    /// Each with whether it is subtracted.
    pub addends: Vec<(Addend, bool)>,
}

impl<'a> Update<'a> {
    /// `None` if the addends are too many, or come under different conditions.
    pub fn find(contracted: &'a Contracted, carried: Carried) -> Option<Self> {
        let (kernel, body) = (&contracted.problem.region.kernel, &contracted.body);
        let (step, mut accesses) = (&body.parts.step, Vec::new());
        let is_sum = |place| match (place, carried) {
            (Place::Element(memory, index, scalar), Carried::Cell(at)) => {
                body.roles.get(&(memory, index, scalar)) == Some(&Role::Cell(at))
            }
            (Place::Variable(own), _) => carried == Carried::Variable(own),
            _ => false,
        };
        let touched = |one: &Statement| Place::touched(kernel, one).filter(|own| is_sum(own.0));
        walk(step, |statement| accesses.extend(touched(statement)));
        let &(place, value, _) = accesses.iter().rfind(|own| own.2)?;
        let mut own = Self {
            kernel,
            graph: Graph::new(kernel, step),
            accesses,
            assignment: (place, value),
            way: way_to(kernel, step, (place, value))?,
            addends: Vec::new(),
        };
        let tail = own.tail()?;
        let earlier = tail.iter().filter_map(touched).filter(|own| own.2).count();
        (own.accesses.iter().filter(|own| own.2).count() == earlier + 1).then_some(())?;
        own.expand(value, false)?;
        let is_start = |own: &mut (Addend, bool)| matches!(own.0, Addend::Start);
        let [(_, false)] = Vec::from_iter(own.addends.extract_if(.., is_start))[..] else {
            return None;
        };
        if let [(Addend::Other(value), is_subtracted)] = own.addends[..] {
            own.enter(own.choice(&tail, value)?, step, is_subtracted)?;
        }
        Some(own)
    }

    /// The statements on the way that follow its last gate, in its innermost loop.
    fn tail(&self) -> Option<Block> {
        let Parts { before, gates, .. } = &self.way;
        let is_opening = |one: &Statement| is_loop(one) && one.blocks().all(Vec::is_empty);
        let inside = before.iter().rposition(is_opening).map_or(0, |at| at + 1);
        let first = inside.max(gates.last().map_or(0, |gate| gate.position));
        flatten(&before[first..], &[])
    }

    /// To add zero unless a condition holds is to add only under it.
    fn enter(&mut self, choice: Choice, step: &Block, is_subtracted: bool) -> Option<()> {
        match choice.place {
            Some(place) => {
                self.assignment = (place, choice.value);
                let gates = self.way.gates.len();
                self.way = way_to(self.kernel, step, self.assignment)?;
                (self.way.gates.len() == gates + 1).then_some(())?;
            }
            None => self.way.gate(choice.condition, choice.must_hold),
        }
        self.addends.clear();
        self.expand(choice.value, is_subtracted)
    }

    fn expand(&mut self, value: Value, is_subtracted: bool) -> Option<()> {
        (self.addends.len() <= MAX_ADDENDS).then_some(())?;
        let value = self.graph.origin(value);
        let is_half = |one| self.kernel.type_of(one).scalar.is_half();
        let read = (self.accesses.iter()).position(|own| (own.1, own.2) == (value, false));
        let addend = match *self.kernel.operation(value) {
            _ if let Some(at) = read => match self.accesses[..at].iter().rfind(|own| own.2) {
                Some(written) => return self.expand(written.1, is_subtracted),
                None => Addend::Start,
            },
            // Halves are computed in `f32`.
            Operation::Cast(from) if is_half(from) || is_half(value) => {
                return self.expand(from, is_subtracted);
            }
            Operation::Unary(UnaryOp::Neg, own) => return self.expand(own, !is_subtracted),
            Operation::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) => {
                self.expand(left, is_subtracted)?;
                return self.expand(right, is_subtracted ^ (op == BinaryOp::Sub));
            }
            Operation::Binary(BinaryOp::Mul, left, right) => Addend::Product([left, right]),
            Operation::Math(MathFn::MulAdd, ref all) => {
                self.expand(all[2], is_subtracted)?;
                Addend::Product([all[0], all[1]])
            }
            _ => Addend::Other(value),
        };
        self.addends.push((addend, is_subtracted));
        Some(())
    }

    /// How `value` is chosen by these statements, if it is either one value or zero.
    pub fn choice(&self, block: &[Statement], value: Value) -> Option<Choice> {
        let (condition, values, place) = match *self.kernel.operation(value) {
            Operation::Select {
                condition,
                then,
                otherwise,
            } => (condition, [then, otherwise], None),
            Operation::Get(variable) => {
                let assigns =
                    |one: &Statement| outer_assignments(slice::from_ref(one)).contains(&variable);
                let read = block.iter().position(|one| *one == Statement::Let(value))?;
                let at = block[..read].iter().rposition(assigns)?;
                let Statement::If {
                    condition,
                    then,
                    otherwise,
                } = &block[at]
                else {
                    return None;
                };
                let left_by =
                    |own: &Block| match block[..at].iter().chain(own).rfind(|one| assigns(one))? {
                        Statement::Set(_, value) => Some(*value),
                        _ => None,
                    };
                let values = [left_by(then)?, left_by(otherwise)?];
                (*condition, values, Some(Place::Variable(variable)))
            }
            _ => return None,
        };
        let is_zero = |value: &Value| {
            let known = self.kernel.as_constant(self.graph.origin(*value));
            known.is_some_and(|known| known.bits() == 0)
        };
        let zero = values.iter().position(is_zero)?;
        Some(Choice {
            condition,
            must_hold: zero == 1,
            value: values[1 - zero],
            place,
        })
    }
}
