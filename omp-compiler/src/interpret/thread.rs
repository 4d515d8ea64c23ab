//! What one thread does at each step.

use super::matrix::UnderWay;
use super::program::{Home, Program, Step};
use super::{Outcome, Report, math};
use crate::ir::{
    AtomicOp, BinaryOp, Builtin, CompareOp, Constant, Definition, Memory, Operation, SiteId,
    Statement, Type, Value,
};

/// Fills memory that nothing has written. As a float it is huge, so that a stray read shows.
pub const JUNK: u8 = 0x7B;

/// What the threads of the running group share.
pub struct Shared<'a> {
    pub buffers: Vec<&'a mut [u8]>,
    pub local: Vec<u8>,
    pub group: [u32; 3],
    pub groups: [u32; 3],
    pub outcome: Outcome,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Finished,
    Barrier,
    Fragments,
    Shuffle {
        result: Value,
        sent: Value,
        mask: u32,
    },
}

pub struct Thread<'a> {
    pub program: &'a Program<'a>,
    pub place: [u32; 3],
    pub next_step: usize,
    pub stop: Option<Stop>,
    pub slots: Vec<u128>,
    private: Vec<u8>,
    pub under_way: UnderWay,
}

/// One load, store or atomic.
struct Access {
    memory: Memory,
    index: Constant,
    ty: Type,
    aligned: bool,
}

impl Access {
    fn bytes<'b>(
        &self,
        program: &Program,
        private: &'b mut [u8],
        shared: &'b mut Shared,
    ) -> Result<&'b mut [u8], String> {
        let whole = whole(program.home(self.memory), private, shared);
        let (index, size) = (self.index.as_integer(), self.ty.scalar.bytes() as usize);
        let (lanes, length) = (self.ty.lanes as usize, whole.len() / size);
        let name = &program.kernel.memories[self.memory].name;
        match usize::try_from(index) {
            Ok(first) if first < length && lanes <= length - first => {
                if self.aligned && first % lanes != 0 {
                    return Err(format!("index {index} of {name:?} is misaligned"));
                }
                Ok(&mut whole[first * size..(first + lanes) * size])
            }
            _ => Err(format!(
                "index {index} is out of range for {name:?}, which has {length} scalars"
            )),
        }
    }
}

fn whole<'b>(home: Home, private: &'b mut [u8], shared: &'b mut Shared) -> &'b mut [u8] {
    match home {
        Home::Buffer(position) => shared.buffers[position],
        Home::Local(range) => &mut shared.local[range],
        Home::Private(range) => &mut private[range],
    }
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
    pub fn new(program: &'a Program<'a>, place: [u32; 3]) -> Self {
        Self {
            program,
            place,
            next_step: 0,
            stop: None,
            slots: program.initial_slots.clone(),
            private: vec![JUNK; program.private_bytes],
            under_way: UnderWay::default(),
        }
    }

    /// Starts again for the next group. Every slot is written before it is read.
    pub fn restart(&mut self) {
        (self.next_step, self.stop) = (0, None);
    }

    /// Runs until it stops.
    pub fn run(&mut self, shared: &mut Shared) -> Result<(), String> {
        let program = self.program;
        while self.stop.is_none() {
            let Some(&step) = program.steps.get(self.next_step) else {
                self.stop = Some(Stop::Finished);
                break;
            };
            self.next_step += 1;
            match step {
                Step::Plain(statement) => self.execute(statement, shared)?,
                Step::Jump(mark) => self.next_step = program.marks[mark],
                Step::JumpUnless(condition, mark) => {
                    if !self.scalar(condition).as_bool() {
                        self.next_step = program.marks[mark];
                    }
                }
                Step::StartLoop(range) => self.set(range.index, self.scalar(range.start)),
                Step::TestLoop(range, mark) => {
                    if (self.scalar(range.index)).compare(CompareOp::Ge, self.scalar(range.end)) {
                        self.next_step = program.marks[mark];
                    }
                }
                Step::AdvanceLoop(range) => {
                    let index = self.scalar(range.index);
                    let next = Constant::from_bits(index.scalar(), index.bits() + 1);
                    self.set(range.index, next);
                }
            }
        }
        Ok(())
    }

    pub fn whole<'b>(&'b mut self, memory: Memory, shared: &'b mut Shared) -> &'b mut [u8] {
        whole(self.program.home(memory), &mut self.private, shared)
    }

    pub fn scalar(&self, value: Value) -> Constant {
        self.lane(value, 0)
    }

    /// A scalar is the same in every lane.
    fn lane(&self, value: Value, lane: usize) -> Constant {
        let slots = self.program.slots(value);
        let bits = self.slots[(slots.start + lane).min(slots.end - 1)];
        Constant::from_bits(self.program.kernel.type_of(value).scalar, bits)
    }

    fn set(&mut self, value: Value, to: Constant) {
        self.slots[self.program.slots(value).start] = to.bits();
    }

    fn access(&self, memory: Memory, index: Value, data: Value, aligned: bool) -> Access {
        Access {
            memory,
            index: self.scalar(index),
            ty: self.program.kernel.type_of(data),
            aligned,
        }
    }

    fn report(&self, site: SiteId, operands: &[Value]) -> Report {
        let operands = operands.iter().map(|value| self.scalar(*value)).collect();
        Report { site, operands }
    }

    fn execute(&mut self, statement: &Statement, shared: &mut Shared) -> Result<(), String> {
        let program = self.program;
        match *statement {
            Statement::Let(value) => self.compute(value, shared)?,
            Statement::Declare(variable) => self.slots[program.variable_slots(variable)].fill(0),
            Statement::Reserve(memory) => {
                if let Home::Private(range) = program.home(memory) {
                    self.private[range].fill(JUNK);
                }
            }
            Statement::Set(variable, value) => {
                let destination = program.variable_slots(variable).start;
                self.slots.copy_within(program.slots(value), destination);
            }
            Statement::Store {
                memory,
                index,
                value,
                aligned,
                ..
            } => {
                let access = self.access(memory, index, value, aligned);
                let bytes = access.bytes(program, &mut self.private, shared)?;
                write_lanes(bytes, &self.slots[program.slots(value)]);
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
            _ => unreachable!("control flow is flattened into jumps"),
        }
        Ok(())
    }

    fn compute(&mut self, result: Value, shared: &mut Shared) -> Result<(), String> {
        let program = self.program;
        let Definition { ty, ref operation } = program.kernel.values[result];
        let slots = program.slots(result);
        match *operation {
            Operation::Builtin(builtin) => {
                self.slots[slots.start] = u128::from(match builtin {
                    Builtin::ThreadInGroup(axis) => self.place[axis],
                    Builtin::Group(axis) => shared.group[axis],
                    Builtin::GroupCount(axis) => shared.groups[axis],
                });
            }
            Operation::Get(variable) => {
                (self.slots).copy_within(program.variable_slots(variable), slots.start);
            }
            Operation::Load {
                memory,
                index,
                aligned,
            } => {
                let access = self.access(memory, index, result, aligned);
                let bytes = access.bytes(program, &mut self.private, shared)?;
                read_lanes(bytes, ty, &mut self.slots[slots]);
            }
            Operation::Atomic {
                op,
                memory,
                index,
                value,
            } => {
                let access = self.access(memory, index, result, true);
                let old = access.bytes(program, &mut self.private, shared)?;
                let old = Constant::from_bytes(ty.scalar, old);
                let new = self.updated(op, old, self.scalar(value))?;
                write_lanes(
                    access.bytes(program, &mut self.private, shared)?,
                    &[new.bits()],
                );
                self.set(result, old);
            }
            Operation::Bitcast(value) => {
                let bytes = &mut [0; 256][..ty.bytes() as usize];
                write_lanes(bytes, &self.slots[program.slots(value)]);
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

    fn updated(&self, op: AtomicOp, old: Constant, value: Constant) -> Result<Constant, String> {
        match op {
            AtomicOp::CompareExchange(expected) if self.scalar(expected) != old => Ok(old),
            _ => op.binary().map_or(Ok(value), |op| binary(op, old, value)),
        }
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
