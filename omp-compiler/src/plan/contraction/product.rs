//! Finds whether the depth only sums products of a row's value and a column's, as matrix units do.

use std::collections::HashMap;
use std::slice;

use super::finder::{Body, Finder};
use crate::FpModel;
use crate::analysis::parts::unbroken;
use crate::ir::structure::{self, inputs, jumps_out, may_trap, walk};
use crate::ir::{
    BinaryOp, Kernel, Label, MathFn, Matrix, Memory, Operation, Scalar, Statement, Value, Variable,
};
use crate::transform::parameters::contraction::{COLUMNS, Carried, DEPTH, ROWS, Role};

/// The depth adds `factors[ROWS] * factors[COLUMNS]` to the one thing that it carries, or subtracts it.
pub struct Product {
    /// In the narrowest types that they have. Each is computed whenever the depth runs.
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
    finder: &'a Finder<'a>,
    body: &'a Body<'a>,
    kernel: &'a Kernel,
    sides: HashMap<Place, Sides>,
    /// What each variable holds now, where that is sure.
    contents: HashMap<Variable, Value>,
    /// The value that each read of a variable gave, where that is sure.
    origins: HashMap<Value, Value>,
    /// Each write of the carried thing, with its value if it always runs.
    updates: Vec<Option<Value>>,
}

pub fn find(finder: &Finder, body: &Body) -> Option<Product> {
    let (kernel, step) = (&finder.problem.region.kernel, &body.parts.step);
    let [(carried, scalar)] = body.carried[..] else {
        return None;
    };
    if kernel.fp_model == FpModel::Precise
        || scalar.is_float() && !finder.may_reorder_floats()
        || finder.has_varying_loop(step, &body.inner_gates)
        || structure::writes_outer_private(kernel, step)
    {
        return None;
    }
    let mut reader = Reader {
        finder,
        body,
        kernel,
        sides: HashMap::new(),
        contents: HashMap::new(),
        origins: HashMap::new(),
        updates: Vec::new(),
    };
    reader.block(&body.parts.before)?;
    (reader.contents, reader.updates) = Default::default();
    if let Carried::Variable(variable) = carried {
        reader.sides.insert(Place::Variable(variable), BOTH);
    }
    reader.block(step)?;
    match reader.updates[..] {
        [Some(update)] => reader.product(update, scalar),
        _ => None,
    }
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
            .finder
            .problem
            .nest
            .twins
            .iter()
            .find(|twin| twin.0 == label);
        let label = twin.map_or(label, |twin| twin.1);
        let mut axes = self.finder.axes.iter();
        let axis = axes.position(|axis| axis.0.iter().any(|range| range.0 == label))?;
        let is_flat =
            (self.finder.loops()).any(|range| super::flat::is_outer(self.kernel, range.0));
        Some(match axis {
            _ if self.finder.anchors.contains_key(&label) => BOTH,
            DEPTH => 0,
            _ if is_flat => BOTH,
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

    /// Notes what the statement itself writes, with its value if that `is_sure`.
    fn write(&mut self, statement: &Statement, sides: Sides, is_sure: bool) {
        let (place, carried, value) = match *statement {
            Statement::Set(variable, value) => {
                match is_sure {
                    true => self.contents.insert(variable, value),
                    false => self.contents.remove(&variable),
                };
                (
                    Place::Variable(variable),
                    Some(Carried::Variable(variable)),
                    value,
                )
            }
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => match self.role(memory, index, value) {
                Some(Role::Cell(cell)) => (Place::Memory(memory), Some(Carried::Cell(cell)), value),
                _ => (Place::Memory(memory), None, value),
            },
            _ => {
                let updated = structure::writes(self.kernel, statement);
                return (self.sides).extend(updated.map(|memory| (Place::Memory(memory), BOTH)));
            }
        };
        *self.sides.entry(place).or_default() |= sides;
        if carried == Some(self.body.carried[0].0) {
            self.updates.push(is_sure.then_some(value));
        }
    }

    /// `None` if a jump may skip part of it.
    fn block(&mut self, block: &[Statement]) -> Option<()> {
        for statement in block {
            match *statement {
                Statement::Let(value) => {
                    if let Operation::Get(variable) = self.kernel.operation(value) {
                        self.origins
                            .extend(self.contents.get(variable).map(|one| (value, *one)));
                    }
                    self.sides.insert(Place::Value(value), self.read(statement));
                    self.write(statement, BOTH, true);
                }
                Statement::For(ref range) if let Some(sides) = self.loop_sides(range.label) => {
                    self.sides.insert(Place::Index(range.label), sides);
                    self.block(&range.body)?;
                }
                _ if let Some(body) = unbroken(statement) => self.block(body)?,
                _ if jumps_out(slice::from_ref(statement), None) => return None,
                _ if statement.blocks().next().is_none() => {
                    self.write(statement, self.read(statement), true);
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
        walk(block, |statement| self.write(statement, sides, false));
    }

    fn origin(&self, mut value: Value) -> Value {
        while let Some(origin) = self.origins.get(&value) {
            value = *origin;
        }
        value
    }

    /// `value`, less the conversions with which halves are computed in `f32`.
    fn unrounded(&self, value: Value) -> Value {
        let value = self.origin(value);
        let is_half = |one| self.kernel.type_of(one).scalar.is_half();
        match *self.kernel.operation(value) {
            Operation::Cast(from) if is_half(from) || is_half(value) => self.unrounded(from),
            _ => value,
        }
    }

    /// Whether `value` is the carried thing, as the depth last left it.
    fn is_carried(&self, value: Value) -> bool {
        let (carried, scalar) = self.body.carried[0];
        let value = if scalar.is_half() {
            self.unrounded(value)
        } else {
            self.origin(value)
        };
        let is_inside = structure::any(&self.body.parts.step, |one| *one == Statement::Let(value));
        is_inside
            && match (self.kernel.operation(value), carried) {
                (Operation::Get(read), Carried::Variable(variable)) => *read == variable,
                (&Operation::Load { memory, index, .. }, Carried::Cell(cell)) => {
                    self.role(memory, index, value) == Some(Role::Cell(cell))
                }
                _ => false,
            }
    }

    fn product(&self, update: Value, scalar: Scalar) -> Option<Product> {
        let update = if scalar.is_half() {
            self.unrounded(update)
        } else {
            self.origin(update)
        };
        let multiplied = |term| match *self.kernel.operation(self.unrounded(term)) {
            Operation::Binary(BinaryOp::Mul, left, right) => Some([left, right]),
            _ => None,
        };
        let (mut factors, op) = match *self.kernel.operation(update) {
            Operation::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), sum, term)
                if self.is_carried(sum) =>
            {
                (multiplied(term)?, op)
            }
            Operation::Binary(BinaryOp::Add, term, sum) if self.is_carried(sum) => {
                (multiplied(term)?, BinaryOp::Add)
            }
            Operation::Math(MathFn::MulAdd, ref all) if self.is_carried(all[2]) => {
                ([all[0], all[1]], BinaryOp::Add)
            }
            _ => return None,
        };
        factors.sort_by_key(|factor| self.value(*factor));
        if factors.map(|factor| self.value(factor)) != [1 << ROWS, 1 << COLUMNS] {
            return None;
        }
        let factors = self.narrowest(factors.map(|factor| self.origin(factor)))?;
        let operand = |factor| match *self.kernel.operation(factor) {
            Operation::Load { memory, index, .. } => match self.role(memory, index, factor) {
                Some(Role::Operand(operand)) => Some(operand),
                _ => None,
            },
            _ => None,
        };
        Some(Product {
            factors,
            operands: factors.map(operand),
            op,
        })
    }

    /// The factors in types whose products matrix units sum as the model allows.
    fn narrowest(&self, factors: [Value; 2]) -> Option<[Value; 2]> {
        let scalar = |value| self.kernel.type_of(value).scalar;
        let narrow = factors.map(|factor| match *self.kernel.operation(factor) {
            Operation::Cast(from) if scalar(from).bytes() < 4 => self.origin(from),
            _ => factor,
        });
        let is_exact = narrow.iter().all(|one| scalar(*one).bytes() < 4);
        match (scalar(factors[0]), Matrix::sum_of(narrow.map(scalar))) {
            (Scalar::F32, Some(Scalar::F32)) | (Scalar::I32 | Scalar::U32, Some(Scalar::I32))
                if is_exact =>
            {
                Some(narrow)
            }
            (Scalar::F32, _) if self.kernel.fp_model == FpModel::Relaxed => Some(factors),
            (Scalar::F64, _) => Some(factors),
            _ => None,
        }
    }
}
