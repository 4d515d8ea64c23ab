//! Finds whether slices of the depth can run apart, each from nothing, and be combined afterwards.

use std::collections::HashMap;

use super::finder::{Body, Finder};
use crate::ir::structure::{any, inputs, writes_outer_private};
use crate::ir::{BinaryOp, Kernel, MathFn, Memory, Operation, Scalar, Statement, Value, Variable};
use crate::transform::parameters::contraction::{Carried, Role};

/// Follows each carried thing through the depth. Things go by their positions.
struct Tracer<'a> {
    kernel: &'a Kernel,
    body: &'a Body<'a>,
    /// The values that are a thing, or a thing combined with others.
    values: HashMap<Value, usize>,
    /// What each variable holds.
    variables: HashMap<Variable, Option<usize>>,
    ops: Vec<Option<BinaryOp>>,
}

/// The operator of each carried thing, if the depth does nothing with it but combine it with values
/// that don't depend on any, and the floating-point model allows another order.
pub fn operators(finder: &Finder, body: &Body) -> Option<Vec<BinaryOp>> {
    let kernel = &finder.problem.region.kernel;
    let is_plain = |(_, scalar): &(Carried, Scalar)| {
        let is_ordered = scalar.is_float() && !finder.may_reorder_floats();
        !is_ordered && (8..=64).contains(&scalar.bits())
    };
    if !body.carried.iter().all(is_plain) || writes_outer_private(kernel, &body.parts.step) {
        return None;
    }
    let mut tracer = Tracer {
        kernel,
        body,
        values: HashMap::new(),
        variables: HashMap::new(),
        ops: vec![None; body.carried.len()],
    };
    for (at, (carried, _)) in body.carried.iter().enumerate() {
        if let Carried::Variable(variable) = carried {
            tracer.variables.insert(*variable, Some(at));
        }
    }
    if any(&body.parts.step, |statement| {
        tracer.statement(statement).is_none()
    }) {
        return None;
    }
    tracer.ops.into_iter().collect()
}

impl Tracer<'_> {
    fn held(&self, value: Value) -> Option<usize> {
        self.values.get(&value).copied()
    }

    fn in_cell(&self, memory: Memory, index: Value, value: Value) -> Option<usize> {
        let key = (memory, index, self.kernel.type_of(value).scalar);
        let Role::Cell(cell) = *self.body.roles.get(&key)? else {
            return None;
        };
        (self.body.carried.iter()).position(|one| one.0 == Carried::Cell(cell))
    }

    /// `None` if the statement does something else with a thing.
    fn statement(&mut self, statement: &Statement) -> Option<()> {
        let is_regular = match *statement {
            Statement::Let(value) => {
                let held = self.compute(value)?;
                self.values.extend(held.map(|held| (value, held)));
                true
            }
            Statement::Set(variable, value) => {
                let held = self.held(value);
                *self.variables.entry(variable).or_insert(held) == held
            }
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => {
                self.held(index).is_none() && self.held(value) == self.in_cell(memory, index, value)
            }
            _ => inputs(statement)
                .iter()
                .all(|one| self.held(*one).is_none()),
        };
        is_regular.then_some(())
    }

    fn compute(&mut self, value: Value) -> Option<Option<usize>> {
        use BinaryOp::{Add, And, Max, Min, Mul, Or, Sub, Xor};
        let operation = self.kernel.operation(value);
        let held = Vec::from_iter(operation.operands().into_iter().map(|one| self.held(one)));
        let scalar = self.kernel.type_of(value).scalar;
        let (thing, op) = match (operation, &held[..]) {
            (Operation::Get(variable), _) => {
                return Some(*self.variables.entry(*variable).or_default());
            }
            (Operation::Load { memory, index, .. }, [None]) => {
                return Some(self.in_cell(*memory, *index, value));
            }
            (Operation::Fits(..), _) => return Some(None),
            _ if held.iter().all(Option::is_none) => return Some(None),
            (Operation::Select { .. }, [None, then, otherwise]) if then == otherwise => {
                return Some(*then);
            }
            // Halves are computed in `f32`.
            (Operation::Cast(_), [Some(thing)]) => {
                let own = self.body.carried[*thing].1;
                let is_half = own.is_half() && [own, Scalar::F32].contains(&scalar);
                return is_half.then_some(Some(*thing));
            }
            (Operation::Binary(Sub, ..), [Some(thing), None])
            | (Operation::Math(MathFn::MulAdd, _), [None, None, Some(thing)]) => (*thing, Add),
            (Operation::Binary(Mul, ..), _) if scalar.is_float() => return None,
            (
                Operation::Binary(op @ (Add | Mul | And | Or | Xor | Min | Max), ..),
                [Some(thing), None] | [None, Some(thing)],
            ) => (*thing, *op),
            _ => return None,
        };
        (*self.ops[thing].get_or_insert(op) == op).then_some(Some(thing))
    }
}
