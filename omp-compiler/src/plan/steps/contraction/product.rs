//! Finds whether the reduction loop only sums products of a row's value and a column's, as matrix
//! units do.

use std::collections::{HashMap, HashSet};
use std::slice;

use super::{Body, Contracted};
use crate::FpModel;
use crate::analysis::parts::unbroken;
use crate::analysis::recurrence::{Graph, Recurrence, Usage};
use crate::ir::structure::{self, inputs, jumps_out, may_trap, walk};
use crate::ir::{
    BinaryOp, Kernel, Label, Matrix, Memory, Operation, Scalar, Statement, Value, Variable,
};
use crate::plan::obstacle::{Obstacle, require};
use crate::transform::parameters::contraction::{COLUMNS, Carried, REDUCTION, ROWS, Role};

/// The reduction loop adds `factors[ROWS] * factors[COLUMNS]` to the one thing that it carries, or
/// subtracts it.
pub struct Product {
    /// In the narrowest types that they have. Each is computed whenever the reduction loop runs.
    pub factors: [Value; 2],
    /// For each factor, the operand that it is, if it is nothing more.
    pub operands: [Option<usize>; 2],
    pub op: BinaryOp,
}

/// What a value may change with: a bit for each side. What is carried has both.
type Sides = u8;
const BOTH: Sides = 1 << ROWS | 1 << COLUMNS;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Value(Value),
    Variable(Variable),
    Memory(Memory),
    Index(Label),
}

struct Reader<'a> {
    contracted: &'a Contracted<'a>,
    body: &'a Body,
    kernel: &'a Kernel,
    sides: HashMap<Place, Sides>,
    /// What is written where a condition, or a loop that is not the nest's, decides how often.
    unsure: HashSet<Place>,
}

const NO_PRODUCT: &str =
    "its inner loop does more than sum products of a row's value and a column's";

pub fn find(contracted: &Contracted) -> Result<Product, Obstacle> {
    let (kernel, body) = (&contracted.problem.region.kernel, &contracted.body);
    let step = &body.parts.step;
    let ([(carried, scalar)], Some([sum])) = (&body.carried[..], body.recurrences.as_deref())
    else {
        return Err(NO_PRODUCT.into());
    };
    require(
        kernel.fp_model != FpModel::Precise,
        "it has `fp_model(precise)`",
    )?;
    require(
        contracted.may_reorder_floats || !scalar.is_float(),
        super::ORDERED_FLOATS,
    )?;
    require(
        !contracted.has_varying_loop(step, &body.inner_gates),
        "the bounds of its inner loop vary",
    )?;
    require(!structure::writes_outer_private(kernel, step), NO_PRODUCT)?;
    let mut reader = Reader {
        contracted,
        body,
        kernel,
        sides: HashMap::new(),
        unsure: HashSet::new(),
    };
    let skips = "a jump may skip part of it";
    reader.block(&body.parts.before).ok_or(skips)?;
    reader.unsure.clear();
    if let Carried::Variable(variable) = *carried {
        reader.sides.insert(Place::Variable(variable), BOTH);
    }
    reader.block(step).ok_or(skips)?;
    reader.product(sum, &Graph::new(kernel, step))
}

impl Reader<'_> {
    fn place(&self, place: Place) -> Sides {
        self.sides.get(&place).copied().unwrap_or(0)
    }

    fn value(&self, value: Value) -> Sides {
        self.place(match *self.kernel.operation(value) {
            Operation::LoopIndex(label) => Place::Index(label),
            _ => Place::Value(value),
        })
    }

    fn role(&self, memory: Memory, index: Value, value: Value) -> Option<Role> {
        let key = (memory, index, self.kernel.type_of(value).scalar);
        self.body.roles.get(&key).copied()
    }

    /// The sides that a loop of the nest runs along.
    fn loop_sides(&self, label: Label) -> Option<Sides> {
        let twin = self
            .contracted
            .problem
            .nest
            .twins
            .iter()
            .find(|twin| twin.0 == label);
        let label = twin.map_or(label, |twin| twin.1);
        let mut axes = self.contracted.axes.iter();
        let axis = axes.position(|axis| axis.has(label))?;
        Some(match axis {
            _ if self.contracted.anchors.contains_key(&label) => BOTH,
            REDUCTION => 0,
            _ => 1 << axis & BOTH,
        })
    }

    /// What the statement itself reads.
    fn read(&self, statement: &Statement) -> Sides {
        let all = |values: Vec<Value>| values.iter().fold(0, |all, one| all | self.value(*one));
        let Statement::Let(value) = *statement else {
            return all(inputs(statement));
        };
        let operation = self.kernel.operation(value);
        let own = match *operation {
            Operation::Get(variable) => self.place(Place::Variable(variable)),
            Operation::Load { memory, index, .. } => match self.role(memory, index, value) {
                Some(Role::Operand(at)) => {
                    let operand = &self.body.operands[at];
                    return Sides::from(operand.stream.moves(operand.side)) << operand.side;
                }
                Some(Role::Cell(_)) => BOTH,
                None => self.place(Place::Memory(memory)),
            },
            _ => 0,
        };
        // Behind a gate, only a result that passes it may compute such a value.
        match self.body.is_gated && may_trap(self.kernel, value) {
            true => BOTH,
            false => own | all(operation.operands()),
        }
    }

    /// Notes what the statement itself writes, and gives that.
    fn write(&mut self, statement: &Statement, sides: Sides) -> Option<Place> {
        let place = match *statement {
            Statement::Set(variable, _) => Place::Variable(variable),
            _ => Place::Memory(structure::writes(self.kernel, statement)?),
        };
        *self.sides.entry(place).or_default() |= if matches!(statement, Statement::Let(_)) {
            BOTH
        } else {
            sides
        };
        Some(place)
    }

    /// `None` if a jump may skip part of it.
    fn block(&mut self, block: &[Statement]) -> Option<()> {
        for statement in block {
            match *statement {
                Statement::Let(value) => {
                    self.sides.insert(Place::Value(value), self.read(statement));
                    self.write(statement, BOTH);
                }
                Statement::For(ref range) if let Some(sides) = self.loop_sides(range.label) => {
                    self.sides.insert(Place::Index(range.label), sides);
                    self.block(&range.body)?;
                }
                _ if let Some(body) = unbroken(statement) => self.block(body)?,
                _ if jumps_out(slice::from_ref(statement), None) => return None,
                _ if statement.blocks().next().is_none() => {
                    self.write(statement, self.read(statement));
                }
                _ => self.compound(slice::from_ref(statement)),
            }
        }
        Some(())
    }

    /// All that it writes may change with all that it reads.
    fn compound(&mut self, block: &[Statement]) {
        let mut sides = 0;
        walk(block, |statement| {
            let is_guarded = structure::is_loop(statement)
                || structure::writes(self.kernel, statement).is_some();
            sides |= match statement {
                _ if is_guarded && self.body.is_gated => BOTH,
                Statement::For(range) if self.loop_sides(range.label).is_some() => BOTH,
                _ => self.read(statement),
            }
        });
        walk(block, |statement| {
            let written = self.write(statement, sides);
            self.unsure.extend(written);
        });
    }

    /// `value`, less the conversions with which halves are computed in `f32`.
    fn unrounded(&self, graph: &Graph, value: Value) -> Value {
        let value = graph.origin(value);
        let is_half = |one| self.kernel.type_of(one).scalar.is_half();
        match *self.kernel.operation(value) {
            Operation::Cast(from) if is_half(from) || is_half(value) => self.unrounded(graph, from),
            _ => value,
        }
    }

    fn product(&self, sum: &Recurrence, graph: &Graph) -> Result<Product, Obstacle> {
        let (
            [step],
            Usage::Total {
                values,
                keeps_every_step: true,
            },
        ) = (&sum.steps[..], &sum.usage)
        else {
            return Err(NO_PRODUCT.into());
        };
        let is_unsure = |value: &Value| match *self.kernel.operation(*value) {
            Operation::Get(variable) => self.unsure.contains(&Place::Variable(variable)),
            Operation::Load { memory, .. } => self.unsure.contains(&Place::Memory(memory)),
            _ => false,
        };
        require(step.kind() == BinaryOp::Add, NO_PRODUCT)?;
        require(
            !values.iter().any(is_unsure),
            "it adds its products under a condition",
        )?;
        let mut factors = match (
            step.factor,
            self.kernel.operation(self.unrounded(graph, step.operand)),
        ) {
            (Some(factor), _) => [step.operand, factor],
            (None, &Operation::Binary(BinaryOp::Mul, left, right)) => [left, right],
            _ => return Err(NO_PRODUCT.into()),
        };
        factors.sort_by_key(|factor| self.value(*factor));
        let sides = factors.map(|factor| self.value(factor));
        require(sides == [1 << ROWS, 1 << COLUMNS], NO_PRODUCT)?;
        let factors = self.narrowest(graph, factors.map(|factor| graph.origin(factor)))?;
        let operand = |factor| match *self.kernel.operation(factor) {
            Operation::Load { memory, index, .. } => match self.role(memory, index, factor) {
                Some(Role::Operand(operand)) => Some(operand),
                _ => None,
            },
            _ => None,
        };
        Ok(Product {
            factors,
            operands: factors.map(operand),
            op: step.op,
        })
    }

    /// The factors in types whose products matrix units sum as the model allows.
    fn narrowest(&self, graph: &Graph, factors: [Value; 2]) -> Result<[Value; 2], Obstacle> {
        let scalar = |value| self.kernel.type_of(value).scalar;
        let narrow = factors.map(|factor| match *self.kernel.operation(factor) {
            Operation::Cast(from) if scalar(from).bytes() < 4 => graph.origin(from),
            _ => factor,
        });
        let is_exact = narrow.iter().all(|one| scalar(*one).bytes() < 4);
        match (scalar(factors[0]), Matrix::sum_of(narrow.map(scalar))) {
            (Scalar::F32, Some(Scalar::F32)) | (Scalar::I32 | Scalar::U32, Some(Scalar::I32))
                if is_exact =>
            {
                Ok(narrow)
            }
            (Scalar::F32, _) if self.kernel.fp_model == FpModel::Relaxed => Ok(factors),
            (Scalar::F64, _) => Ok(factors),
            (Scalar::F32, _) => {
                Err("they round `f32` factors, which needs `fp_model(relaxed)`".into())
            }
            _ => Err("they do not take its types".into()),
        }
    }
}
