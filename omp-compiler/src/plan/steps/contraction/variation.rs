//! Finds what each value of a contraction may change with.

use std::collections::HashMap;
use std::slice;

use super::Contracted;
use crate::analysis::Anchor;
use crate::analysis::parts::{Parts, unbroken};
use crate::ir::structure::{self, find_loop, inputs, may_trap, walk};
use crate::ir::{For, Kernel, Label, Memory, Operation, Statement, Value, Variable};
use crate::transform::parameters::contraction::{BATCH, COLUMNS, Carried, ROWS, Role};

/// A bit for each side, one for the fastest loop of each axis, and [`LOADED`].
pub type Variation = u8;
/// What is carried has both sides.
pub const BOTH: Variation = 1 << ROWS | 1 << COLUMNS;
/// With what the reduction loop loads.
pub const LOADED: Variation = 1 << 5;

pub fn fastest(axis: usize) -> Variation {
    1 << (2 + axis)
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Place {
    Value(Value),
    Variable(Variable),
    Memory(Memory),
    Index(Label),
}

pub struct Variations<'a> {
    contracted: &'a Contracted<'a>,
    kernel: &'a Kernel,
    known: HashMap<Place, Variation>,
    /// That of the gates so far. Only a result that passes them computes what could trap.
    gates: Option<Variation>,
    /// That of any load from here on.
    loads: Variation,
}

impl<'a> Variations<'a> {
    /// Those before the reduction loop, and on the `way` through it.
    pub fn find(contracted: &'a Contracted<'a>, way: &Parts) -> Self {
        let body = &contracted.body;
        let mut own = Self {
            contracted,
            kernel: &contracted.problem.region.kernel,
            known: HashMap::new(),
            gates: body.is_gated.then_some(BOTH),
            loads: 0,
        };
        own.block(&body.parts.before);
        for (carried, _) in &body.carried {
            if let Carried::Variable(variable) = *carried {
                own.known.insert(Place::Variable(variable), BOTH);
            }
        }
        own.loads = LOADED;
        for (position, statement) in way.before.iter().enumerate() {
            for gate in way.gates.iter().filter(|gate| gate.position == position) {
                own.gate(own.of(gate.condition));
            }
            own.block(slice::from_ref(statement));
        }
        own
    }

    pub fn of(&self, value: Value) -> Variation {
        self.place(match *self.kernel.operation(value) {
            Operation::LoopIndex(label) => Place::Index(label),
            _ => Place::Value(value),
        })
    }

    /// Those of being past the start of a loop of the nest, and of being before its end.
    pub fn of_bounds(&self, range: &For) -> [Variation; 2] {
        [range.start, range.end].map(|bound| self.of(bound) | self.of(range.index))
    }

    fn place(&self, place: Place) -> Variation {
        self.known.get(&place).copied().unwrap_or(0)
    }

    fn gate(&mut self, variation: Variation) {
        *self.gates.get_or_insert(0) |= variation;
    }

    /// That of its index, if it is a loop of the nest.
    fn of_index(&self, range: &For) -> Option<Variation> {
        let contracted = self.contracted;
        let label = contracted.main_loop(range.label);
        let axis = (contracted.axes.iter()).position(|axis| axis.has(label))?;
        let is_fastest =
            axis != BATCH && (contracted.axes[axis].fastest()).is_some_and(|own| own.0 == label);
        let own = 1 << axis & BOTH | if is_fastest { fastest(axis) } else { 0 };
        let bounds = self.of(range.start) | self.of(range.end);
        Some(match contracted.anchors.get(&label) {
            None | Some(Anchor::Index(_)) => own,
            Some(Anchor::End) => own | bounds,
            Some(Anchor::Outer(outer, _)) => {
                own | bounds | self.of(find_loop(&self.kernel.body, *outer).index)
            }
        })
    }

    /// What the statement itself reads.
    fn read(&self, statement: &Statement) -> Variation {
        let all = |values: Vec<Value>| values.iter().fold(0, |all, one| all | self.of(*one));
        let Statement::Let(value) = *statement else {
            return all(inputs(statement));
        };
        let operation = self.kernel.operation(value);
        let own = match *operation {
            Operation::Get(variable) => self.place(Place::Variable(variable)),
            Operation::Load { memory, .. } => match self.contracted.role(value) {
                Some(Role::Operand(at)) => {
                    let operand = &self.contracted.body.operands[at];
                    let moves = Variation::from(operand.stream.moves(operand.side));
                    return moves << operand.side | LOADED;
                }
                Some(Role::Cell(_)) => BOTH,
                None => self.place(Place::Memory(memory)) | self.loads,
            },
            _ => 0,
        };
        let gates = self.gates.filter(|_| may_trap(self.kernel, value));
        own | all(operation.operands()) | gates.unwrap_or(0)
    }

    /// Notes what the statement itself writes.
    fn write(&mut self, statement: &Statement, variation: Variation) {
        let written = structure::writes(self.kernel, statement).map(Place::Memory);
        let (place, variation) = match (statement, written) {
            (Statement::Set(variable, _), _) => (Place::Variable(*variable), variation),
            (Statement::Let(_), Some(place)) => (place, BOTH),
            (_, Some(place)) => (place, variation | self.gates.unwrap_or(0)),
            _ => return,
        };
        *self.known.entry(place).or_default() |= variation;
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            match *statement {
                Statement::Let(value) => {
                    self.known.insert(Place::Value(value), self.read(statement));
                    self.write(statement, BOTH);
                }
                Statement::For(ref range)
                    if let Some(index) = self.of_index(range).filter(|_| range.body.is_empty()) =>
                {
                    self.known.insert(Place::Index(range.label), index);
                    if self.contracted.has_anchor(range.label) {
                        let [start, end] = self.of_bounds(range);
                        self.gate(start | end);
                    }
                }
                _ if let Some(body) = unbroken(statement) => self.block(body),
                _ => self.compound(slice::from_ref(statement)),
            }
        }
    }

    /// All that it writes may change with all that it reads.
    fn compound(&mut self, block: &[Statement]) {
        let mut variation = 0;
        walk(block, |statement| {
            let is_guarded = structure::is_loop(statement)
                || structure::writes(self.kernel, statement).is_some();
            variation |= self.gates.filter(|_| is_guarded).unwrap_or(0);
            variation |= match statement {
                Statement::For(range) if self.of_index(range).is_some() => BOTH,
                _ => self.read(statement),
            }
        });
        walk(block, |statement| self.write(statement, variation));
    }
}
