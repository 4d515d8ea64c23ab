//! What one thread does at each step that has no quick form.

use super::matrix::UnderWay;
use super::memory::Home;
use super::program::Program;
use super::quick::Op;
use super::watcher::Watcher;
use super::{Outcome, Report, Storage, math};
use crate::ir::structure::is_private;
use crate::ir::{
    BinaryOp, Builtin, Constant, Definition, Handle, Memory, Operation, SiteId, Statement, Type,
    Value,
};

/// Fills memory that nothing has written. As a float it is huge, so that a stray read shows.
pub const JUNK: u8 = 0x7B;

/// What the threads of the running group share.
pub struct Shared<'a> {
    pub storages: Box<[Storage<'a>]>,
    /// For each buffer argument: its storage, and its size.
    pub places: &'a [usize],
    pub sizes: Box<[usize]>,
    pub local: Box<[u8]>,
    pub watcher: Watcher<'a>,
    pub group: [u32; 3],
    pub groups: [u32; 3],
    pub outcome: Outcome,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Finished,
    Barrier,
    Fragments,
    /// It lets the others run, in case it is waiting for one of them.
    Yield,
    Shuffle {
        result: Value,
        sent: Value,
        mask: u32,
    },
}

pub struct Thread<'a> {
    pub program: &'a Program,
    /// Its position in the group, and its place along each axis.
    pub number: u32,
    pub place: [u32; 3],
    pub next_step: usize,
    pub stop: Option<Stop>,
    pub slots: Box<[u128]>,
    pub private: Box<[u8]>,
    /// The watcher's party for what it is doing in this nest, or 0 if it needs a new one.
    pub party: u32,
    pub nest: usize,
    pub idle_atomics: u32,
    pub under_way: UnderWay,
}

fn write_lanes(bytes: &mut [u8], lanes: &[u128]) {
    let size = bytes.len() / lanes.len();
    for (chunk, lane) in bytes.chunks_exact_mut(size).zip(lanes) {
        chunk.copy_from_slice(&lane.to_le_bytes()[..size]);
    }
}

fn read_lanes(bytes: &[u8], ty: Type, lanes: &mut [u128]) {
    for (chunk, lane) in bytes.chunks_exact(ty.scalar.bytes() as usize).zip(lanes) {
        *lane = Constant::from_bytes(ty.scalar, chunk).bits();
    }
}

fn binary(op: BinaryOp, left: Constant, right: Constant) -> Result<Constant, String> {
    (left.binary(op, right)).ok_or_else(|| format!("{op:?} of {left} and {right} is undefined"))
}

impl<'a> Thread<'a> {
    pub fn new(program: &'a Program, number: u32, place: [u32; 3], slots: Box<[u128]>) -> Self {
        Self {
            program,
            number,
            place,
            next_step: 0,
            stop: None,
            slots,
            private: vec![JUNK; program.private_bytes].into(),
            party: 0,
            nest: 0,
            idle_atomics: 0,
            under_way: UnderWay::default(),
        }
    }

    /// Starts again for the next group. Every slot is written before it is read.
    pub fn restart(&mut self) {
        (self.next_step, self.stop, self.party) = (0, None, 0);
    }

    /// Runs until it stops.
    pub fn run(&mut self, shared: &mut Shared) -> Result<(), String> {
        let program = self.program;
        while self.stop.is_none() {
            self.run_quickly(shared);
            let step = &program.steps[self.next_step - 1];
            match (step.op, &program.statements[self.next_step - 1]) {
                _ if self.stop.is_some() => {}
                (Op::Access, _) => return Err(self.explain_access(step.to, shared)),
                (_, Some(statement)) => self.execute(statement, shared)?,
                (_, None) => self.stop = Some(Stop::Finished),
            }
        }
        Ok(())
    }

    pub fn whole<'b>(&'b mut self, memory: Memory, shared: &'b mut Shared) -> &'b mut [u8] {
        match self.program.homes[memory.index()] {
            Home::Buffer(position) => shared.storages[shared.places[position]].bytes,
            Home::Local { start, bytes } => &mut shared.local[start..][..bytes],
            Home::Private { start, bytes } => &mut self.private[start..][..bytes],
        }
    }

    pub fn scalar(&self, value: Value) -> Constant {
        self.lane(value, 0)
    }

    /// A scalar is the same in every lane.
    fn lane(&self, value: Value, lane: usize) -> Constant {
        let slots = self.program.slots.of(value);
        let bits = self.slots[(slots.start + lane).min(slots.end - 1)];
        Constant::from_bits(self.program.kernel.type_of(value).scalar, bits)
    }

    fn report(&self, site: SiteId, operands: &[Value]) -> Report {
        let operands = operands.iter().map(|value| self.scalar(*value)).collect();
        Report { site, operands }
    }

    fn execute(&mut self, statement: &Statement, shared: &mut Shared) -> Result<(), String> {
        let program = self.program;
        match *statement {
            Statement::Let(value) => self.compute(value, shared)?,
            Statement::Declare(variable) => self.slots[program.slots.of_variable(variable)].fill(0),
            Statement::Reserve(memory) => {
                if is_private(&program.kernel, memory) {
                    self.whole(memory, shared).fill(JUNK);
                }
                shared.watcher.renew(Some(memory));
                self.party = 0;
            }
            Statement::Set(variable, value) => {
                let destination = program.slots.of_variable(variable).start;
                self.slots.copy_within(program.slots.of(value), destination);
            }
            Statement::Check {
                condition,
                site,
                ref operands,
            } => {
                if !self.scalar(condition).as_bool() {
                    shared.outcome.fault = Some(self.report(site, operands));
                    self.stop = Some(Stop::Finished);
                }
            }
            Statement::Print { site, ref operands } => {
                shared.outcome.prints.push(self.report(site, operands));
            }
            Statement::Barrier => self.stop = Some(Stop::Barrier),
            Statement::Matrix(ref matrix) => self.matrix(matrix, shared)?,
            Statement::Fence => {
                shared.watcher.fence(self.number);
                self.party = 0;
            }
            _ => unreachable!("control flow and accesses have steps of their own"),
        }
        Ok(())
    }

    fn compute(&mut self, result: Value, shared: &mut Shared) -> Result<(), String> {
        let program = self.program;
        let Definition { ty, ref operation } = program.kernel.values[result];
        let slots = program.slots.of(result);
        match *operation {
            Operation::Builtin(builtin) => {
                self.slots[slots.start] = u128::from(match builtin {
                    Builtin::ThreadInGroup(axis) => self.place[axis],
                    Builtin::Group(axis) => shared.group[axis],
                    Builtin::GroupCount(axis) => shared.groups[axis],
                });
            }
            Operation::Get(variable) => {
                (self.slots).copy_within(program.slots.of_variable(variable), slots.start);
            }
            Operation::Bitcast(value) => {
                let bytes = &mut [0; 256][..ty.bytes() as usize];
                write_lanes(bytes, &self.slots[program.slots.of(value)]);
                read_lanes(bytes, ty, &mut self.slots[slots]);
            }
            Operation::ShuffleXor { value: sent, mask } => {
                self.stop = Some(Stop::Shuffle { result, sent, mask });
            }
            _ => {
                for (lane, slot) in slots.enumerate() {
                    self.slots[slot] = self.compute_lane(ty, operation, lane)?.bits();
                }
            }
        }
        Ok(())
    }

    fn compute_lane(
        &self,
        ty: Type,
        operation: &Operation,
        lane: usize,
    ) -> Result<Constant, String> {
        let of = |value: Value| self.lane(value, lane);
        Ok(match *operation {
            Operation::Unary(op, value) => of(value).unary(op),
            Operation::Binary(op, left, right) => binary(op, of(left), of(right))?,
            Operation::Fits(op, left, right) => Constant::from_bool(of(left).fits(op, of(right))),
            Operation::Compare(op, left, right) => {
                Constant::from_bool(of(left).compare(op, of(right)))
            }
            Operation::Select {
                condition,
                then,
                otherwise,
            } => of(if of(condition).as_bool() {
                then
            } else {
                otherwise
            }),
            Operation::Cast(value) => of(value).cast(ty.scalar),
            Operation::Math(function, ref arguments) => {
                let last = arguments.len() - 1;
                math::apply(function, [0, 1, 2].map(|nth| of(arguments[last.min(nth)])))
            }
            Operation::Compose(ref lanes) => self.scalar(lanes[lane]),
            Operation::Extract { vector, lane } => self.lane(vector, lane as usize),
            _ => unreachable!("the other operations don't work lane by lane"),
        })
    }
}
