//! Runs an iteration of the depth loop for several neighbouring results at once, as vectors.

use std::collections::HashMap;

use super::replica::{Replica, declare};
use super::{Job, compose, lane};
use crate::ir::{
    BinaryOp, Block, Builder, MathFn, Operation, Statement, Type, UnaryOp, Value, Variable,
};
use crate::transform::parameters::contraction::{Carried, Role};

pub(super) struct Lanes<'a> {
    job: &'a Job<'a>,
    /// One for each lane, with all that comes before the depth loop.
    results: Vec<Replica<'a>>,
    pub vectors: HashMap<Carried, Variable>,
    values: HashMap<Value, Value>,
    operands: Vec<Value>,
}

impl<'a> Lanes<'a> {
    pub fn new(job: &'a Job<'a>, results: Vec<Replica<'a>>) -> Self {
        Self {
            job,
            results,
            vectors: HashMap::new(),
            values: HashMap::new(),
            operands: Vec::new(),
        }
    }

    pub fn step(&mut self, builder: &mut Builder, depth: Value, operands: Vec<Value>) {
        self.operands = operands;
        (self.results.iter_mut()).for_each(|result| result.move_to(builder, depth));
        self.block(builder, &self.job.parts.step, None);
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

    fn value(&self, builder: &mut Builder, value: Value) -> Value {
        let known = self.values.get(&value).copied();
        known.unwrap_or_else(|| self.each(builder, |_, _, result| result.value(value)))
    }

    fn get(&self, builder: &mut Builder, carried: Carried) -> Value {
        match self.vectors.get(&carried) {
            Some(vector) => builder.get(*vector),
            None => self.each(builder, |builder, _, result| {
                builder.get(result.holder(carried))
            }),
        }
    }

    /// `mask` says in which lanes the enclosing conditions hold.
    fn set(&self, builder: &mut Builder, carried: Carried, value: Value, mask: Option<Value>) {
        let mut value = self.value(builder, value);
        if let Some(mask) = mask {
            let old = self.get(builder, carried);
            value = builder.select(mask, value, old);
        }
        builder.set(self.vectors[&carried], value);
    }

    fn block(&mut self, builder: &mut Builder, block: &Block, mask: Option<Value>) {
        let source = self.job.source;
        for statement in block {
            match *statement {
                Statement::Let(value) => {
                    let vector = self.compute(builder, value);
                    self.values.insert(value, vector);
                }
                Statement::Declare(variable) => {
                    let vector = declare(builder, self.widen(source.variables[variable]));
                    self.vectors.insert(Carried::Variable(variable), vector);
                }
                Statement::Set(variable, value) => {
                    self.set(builder, Carried::Variable(variable), value, mask)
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
                    self.set(builder, Carried::Cell(cell), value, mask);
                }
                Statement::If {
                    condition,
                    ref then,
                    ref otherwise,
                } => {
                    let holds = self.value(builder, condition);
                    for (own, block) in [
                        (holds, then),
                        (builder.unary(UnaryOp::Not, holds), otherwise),
                    ] {
                        let both =
                            mask.map_or(own, |mask| builder.binary(BinaryOp::And, mask, own));
                        self.block(builder, block, Some(both));
                    }
                }
                Statement::For(ref range) => {
                    let bounds = [range.start, range.end].map(|bound| self.value(builder, bound));
                    let entries = (0..).zip(&self.results).map(|(at, result)| {
                        let bounds = bounds.map(|bound| lane(builder, bound, at));
                        result.enter(builder, range.label, bounds)
                    });
                    let (indices, reached): (Vec<_>, Vec<_>) = entries.unzip();
                    self.values.insert(range.index, compose(builder, indices));
                    let own = Option::from_iter(reached).map(|reached| compose(builder, reached));
                    let both = [mask, own].into_iter().flatten();
                    let both = both.reduce(|one, other| builder.binary(BinaryOp::And, one, other));
                    self.block(builder, &range.body, both);
                }
                Statement::Scope { ref body, .. } => self.block(builder, body, mask),
                _ => unreachable!("the planner allows only straight code"),
            }
        }
    }

    fn compute(&self, builder: &mut Builder, value: Value) -> Value {
        let ty = self.job.source.type_of(value);
        let mut operation = self.job.source.operation(value).clone();
        match operation {
            Operation::Get(variable) => self.get(builder, Carried::Variable(variable)),
            Operation::Load { memory, index, .. } => {
                match self.job.roles.get(&(memory, index, ty.scalar)) {
                    Some(Role::Operand(operand)) => self.operands[*operand],
                    Some(Role::Cell(cell)) => self.get(builder, Carried::Cell(*cell)),
                    None => {
                        let indices = self.value(builder, index);
                        self.each(builder, |builder, at, result| {
                            let index = lane(builder, indices, at);
                            builder.load(ty, result.memory(memory), index)
                        })
                    }
                }
            }
            _ => {
                operation.for_each_operand(|operand| *operand = self.value(builder, *operand));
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
