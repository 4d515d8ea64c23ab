//! Runs an iteration of the reduction loop for several neighbouring results at once, as vectors.

use std::collections::HashMap;

use super::replica::{Replica, declare};
use super::{Job, compose, lane};
use crate::ir::cloner::{Cloner, Names};
use crate::ir::{
    BinaryOp, Block, Builder, MathFn, Operation, Statement, Type, UnaryOp, Value, Variable,
};
use crate::transform::parameters::contraction::{Carried, Role};

pub(super) struct Lanes<'a> {
    job: &'a Job<'a>,
    /// One for each lane, with all that comes before the reduction loop.
    results: Vec<Replica<'a>>,
    pub vectors: HashMap<Carried, Variable>,
    names: Names,
    /// The lanes in which the enclosing conditions hold, unless they all do.
    mask: Option<Value>,
    operands: Vec<Value>,
}

impl<'a> Lanes<'a> {
    pub fn new(job: &'a Job<'a>, results: Vec<Replica<'a>>) -> Self {
        Self {
            job,
            results,
            vectors: HashMap::new(),
            names: Names::default(),
            mask: None,
            operands: Vec::new(),
        }
    }

    pub fn step(&mut self, builder: &mut Builder, k: Value, operands: Vec<Value>) {
        self.operands = operands;
        (self.results.iter_mut()).for_each(|result| result.move_to(builder, k));
        self.statements(builder, &self.job.parts.step);
    }

    fn widen(&self, ty: Type) -> Type {
        ty.scalar.vector(self.results.len() as u32)
    }

    fn each(
        &self,
        builder: &mut Builder,
        mut scalar: impl FnMut(&mut Builder, u32, &Replica) -> Value,
    ) -> Value {
        let scalars = (0..)
            .zip(&self.results)
            .map(|(at, result)| scalar(builder, at, result));
        let scalars = scalars.collect();
        compose(builder, scalars)
    }

    fn get(&self, builder: &mut Builder, carried: Carried) -> Value {
        match self.vectors.get(&carried) {
            Some(vector) => builder.get(*vector),
            None => self.each(builder, |builder, _, result| {
                builder.get(result.holder(carried))
            }),
        }
    }

    fn set(&mut self, builder: &mut Builder, carried: Carried, value: Value) {
        let mut value = self.operand(builder, value);
        if let Some(mask) = self.mask {
            let old = self.get(builder, carried);
            value = builder.select(mask, value, old);
        }
        builder.set(self.vectors[&carried], value);
    }

    /// Runs `block` in the lanes in which `condition` holds too.
    fn masked(&mut self, builder: &mut Builder, condition: Option<Value>, block: &Block) {
        let outer = self.mask;
        let both = [outer, condition].into_iter().flatten();
        self.mask = both.reduce(|one, other| builder.binary(BinaryOp::And, one, other));
        self.statements(builder, block);
        self.mask = outer;
    }
}

impl Cloner for Lanes<'_> {
    fn names(&mut self) -> &mut Names {
        &mut self.names
    }

    fn operand(&mut self, builder: &mut Builder, value: Value) -> Value {
        let known = self.names.values.get(value);
        known.unwrap_or_else(|| self.each(builder, |_, _, result| result.value(value)))
    }

    fn statement(&mut self, builder: &mut Builder, statement: &Statement) -> bool {
        let source = self.job.source;
        match *statement {
            Statement::Let(_) => return self.same_statement(builder, statement),
            Statement::Declare(variable) => {
                let vector = declare(builder, self.widen(source.variables[variable]));
                self.vectors.insert(Carried::Variable(variable), vector);
            }
            Statement::Set(variable, value) => {
                self.set(builder, Carried::Variable(variable), value)
            }
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => {
                let Role::Cell(cell) =
                    self.job.roles[&(memory, index, source.type_of(value).scalar)]
                else {
                    unreachable!("operands are read-only");
                };
                self.set(builder, Carried::Cell(cell), value);
            }
            Statement::If {
                condition,
                ref then,
                ref otherwise,
            } => {
                let holds = self.operand(builder, condition);
                let fails = builder.unary(UnaryOp::Not, holds);
                self.masked(builder, Some(holds), then);
                self.masked(builder, Some(fails), otherwise);
            }
            Statement::For(ref range) => {
                let bounds = [range.start, range.end].map(|bound| self.operand(builder, bound));
                let entries = (0..).zip(&self.results).map(|(at, result)| {
                    let bounds = bounds.map(|bound| lane(builder, bound, at));
                    result.enter(builder, range.label, bounds)
                });
                let (indices, reached): (Vec<_>, Vec<_>) = entries.unzip();
                (self.names.values).insert(range.index, compose(builder, indices));
                let own = Option::from_iter(reached).map(|reached| compose(builder, reached));
                self.masked(builder, own, &range.body);
            }
            Statement::Scope { ref body, .. } => self.masked(builder, None, body),
            _ => unreachable!("the planner allows only straight code"),
        }
        true
    }

    fn define(&mut self, builder: &mut Builder, value: Value) -> Value {
        let ty = self.job.source.type_of(value);
        let operation = self.job.source.operation(value).clone();
        match operation {
            Operation::Get(variable) => self.get(builder, Carried::Variable(variable)),
            Operation::Load { memory, index, .. } => {
                match self.job.roles.get(&(memory, index, ty.scalar)) {
                    Some(Role::Operand(operand)) => self.operands[*operand],
                    Some(Role::Cell(cell)) => self.get(builder, Carried::Cell(*cell)),
                    None => {
                        let indices = self.operand(builder, index);
                        self.each(builder, |builder, at, result| {
                            let index = lane(builder, indices, at);
                            builder.load(ty, result.memory(memory), index)
                        })
                    }
                }
            }
            _ => {
                let operation = self.renamed(builder, operation);
                let fused = fuse(builder, ty, &operation);
                builder.compute(self.widen(ty), fused.unwrap_or(operation))
            }
        }
    }
}

/// CPU drivers leave a separate multiply and add as they are, at half the speed.
fn fuse(builder: &Builder, ty: Type, operation: &Operation) -> Option<Operation> {
    let may_fuse = ty.scalar.is_float() && builder.kernel.fp_model.contracts();
    let Operation::Binary(BinaryOp::Add, left, right) = *operation else {
        return None;
    };
    let with_product = |(product, addend)| match *builder.kernel.operation(product) {
        Operation::Binary(BinaryOp::Mul, one, other) if may_fuse => {
            Some(Operation::Math(MathFn::MulAdd, vec![one, other, addend]))
        }
        _ => None,
    };
    [(right, left), (left, right)]
        .into_iter()
        .find_map(with_product)
}
