//! The common steps, on scalars of up to 64 bits.
//!
//! Users run the interpreter unoptimised, where every call costs more than a step. So the loop here
//! indexes boxed slices and uses only what the compiler always inlines. [`Constant`] defines the
//! results, and computes whatever has no step of its own.

use super::math;
use super::program::Slots;
use super::thread::{Shared, Thread};
use crate::ir::{
    BinaryOp, CompareOp, Constant, Kernel, MathFn, Operation, Scalar, Statement, Type, UnaryOp,
    Value,
};

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub op: Op,
    /// The result's slot, or else the step, access, nest or site that the operation names.
    pub to: usize,
    /// The slots of the operands.
    pub left: usize,
    pub right: usize,
    pub third: usize,
    /// The bits that the result has.
    pub mask: u64,
    /// The sign bit of the operands, if they are signed.
    pub sign: u64,
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    /// Runs the step's statement, or ends the thread if it has none.
    General,
    Access,
    /// A shared loop is about to start.
    OpenLoop,
    /// One of its iterations starts.
    Iterate,
    /// Unless `left` holds, the thread is about to miss the barrier with site `to`, in nest `third`.
    Vote,
    Jump,
    JumpUnless,
    JumpUnlessLess,
    /// Adds one to `left`, and jumps while it is below `right`.
    CountAndJump,
    Copy,
    Select,
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    And,
    Or,
    Xor,
    Not,
    Shl,
    Shr,
    Min,
    Max,
    Eq,
    Ne,
    Lt,
    Le,
    /// From one integer type to another.
    Resize,
    Single(Float),
    Double(Float),
}

/// An operation of `f32` or `f64`.
#[derive(Clone, Copy, Debug)]
pub enum Float {
    Add,
    Sub,
    Mul,
    Div,
    Eq,
    Ne,
    Lt,
    Le,
    Math(MathFn),
    FromSigned,
    FromUnsigned,
}

impl Op {
    pub fn jumps(self) -> bool {
        use Op::{CountAndJump, Jump, JumpUnless, JumpUnlessLess};
        matches!(self, Jump | JumpUnless | JumpUnlessLess | CountAndJump)
    }
}

impl Step {
    pub fn of(op: Op) -> Self {
        Self::typed(op, Scalar::U64, Scalar::U64)
    }

    pub fn typed(op: Op, result: Scalar, operand: Scalar) -> Self {
        Self {
            op,
            to: 0,
            left: 0,
            right: 0,
            third: 0,
            mask: Constant::from_bits(result, u128::MAX).bits() as u64,
            sign: sign_bit(operand) as u64,
        }
    }

    pub fn copy(to: usize, left: usize) -> Self {
        Self {
            to,
            left,
            ..Self::of(Op::Copy)
        }
    }
}

pub fn sign_bit(scalar: Scalar) -> u128 {
    Constant::min(scalar).bits()
}

/// The step for a statement that holds no block, doesn't jump and touches no memory.
pub fn translate(kernel: &Kernel, slots: &Slots, statement: &Statement) -> Step {
    let copy = |to: std::ops::Range<usize>, from: std::ops::Range<usize>| {
        (to.len() == 1 && from.len() == 1).then(|| Step::copy(to.start, from.start))
    };
    let step = match *statement {
        Statement::Set(variable, value) => copy(slots.of_variable(variable), slots.of(value)),
        Statement::Let(value) => match *kernel.operation(value) {
            Operation::Get(variable) => copy(slots.of(value), slots.of_variable(variable)),
            Operation::Bitcast(from) => copy(slots.of(value), slots.of(from)),
            _ => arithmetic(kernel, slots, value),
        },
        _ => None,
    };
    step.unwrap_or(Step::of(Op::General))
}

fn arithmetic(kernel: &Kernel, slots: &Slots, value: Value) -> Option<Step> {
    let (result, operation) = (kernel.type_of(value), kernel.operation(value));
    let mut operands = operation.operands();
    let is_narrow = |ty: Type| ty.lanes == 1 && ty.bytes() <= 8;
    if !is_narrow(result) || !operands.iter().all(|own| is_narrow(kernel.type_of(*own))) {
        return None;
    }
    let operand = kernel.type_of(*operands.first()?).scalar;
    let float = |scalar, op| match scalar {
        Scalar::F32 => Some(Op::Single(op)),
        Scalar::F64 => Some(Op::Double(op)),
        _ => None,
    };
    let op = match *operation {
        Operation::Select { .. } => Op::Select,
        Operation::Unary(UnaryOp::Not, _) => Op::Not,
        Operation::Math(function, _) => float(operand, Float::Math(function))?,
        Operation::Binary(op, ..) if operand.is_float() => float(operand, float_binary(op)?)?,
        Operation::Binary(op, ..) => integer_binary(op)?,
        Operation::Compare(op, ..) => {
            if matches!(op, CompareOp::Gt | CompareOp::Ge) {
                operands.reverse();
            }
            match comparison(op) {
                (_, of_floats) if operand.is_float() => float(operand, of_floats)?,
                (of_integers, _) => of_integers,
            }
        }
        Operation::Cast(_) if operand == result.scalar => Op::Copy,
        Operation::Cast(_) if operand.is_float() => return None,
        Operation::Cast(_) if !result.scalar.is_float() => Op::Resize,
        Operation::Cast(_) if operand.is_signed() => float(result.scalar, Float::FromSigned)?,
        Operation::Cast(_) => float(result.scalar, Float::FromUnsigned)?,
        _ => return None,
    };
    let slot = |nth: usize| slots.of(operands[nth.min(operands.len() - 1)]).start;
    Some(Step {
        to: slots.of(value).start,
        left: slot(0),
        right: slot(1),
        third: slot(2),
        ..Step::typed(op, result.scalar, operand)
    })
}

fn float_binary(op: BinaryOp) -> Option<Float> {
    Some(match op {
        BinaryOp::Add => Float::Add,
        BinaryOp::Sub => Float::Sub,
        BinaryOp::Mul => Float::Mul,
        BinaryOp::Div => Float::Div,
        _ => return None,
    })
}

fn integer_binary(op: BinaryOp) -> Option<Op> {
    Some(match op {
        BinaryOp::Add => Op::Add,
        BinaryOp::Sub => Op::Sub,
        BinaryOp::Mul => Op::Mul,
        BinaryOp::Div => Op::Div,
        BinaryOp::Rem => Op::Rem,
        BinaryOp::And => Op::And,
        BinaryOp::Or => Op::Or,
        BinaryOp::Xor => Op::Xor,
        BinaryOp::Shl => Op::Shl,
        BinaryOp::Shr => Op::Shr,
        BinaryOp::Min => Op::Min,
        BinaryOp::Max => Op::Max,
        BinaryOp::MulHigh => return None,
    })
}

/// "Greater" takes its operands the other way round.
fn comparison(op: CompareOp) -> (Op, Float) {
    match op {
        CompareOp::Eq => (Op::Eq, Float::Eq),
        CompareOp::Ne => (Op::Ne, Float::Ne),
        CompareOp::Lt | CompareOp::Gt => (Op::Lt, Float::Lt),
        CompareOp::Le | CompareOp::Ge => (Op::Le, Float::Le),
    }
}

impl Thread<'_> {
    /// Runs until a step needs its statement, or stops the thread. `next_step` is then past it.
    pub fn run_quickly(&mut self, shared: &mut Shared) {
        let steps = &*self.program.steps;
        let mut next = self.next_step;
        loop {
            let step = &steps[next];
            next += 1;
            let (left, right) = (self.slots[step.left] as u64, self.slots[step.right] as u64);
            // Flipping the sign bit makes signed integers compare as unsigned ones do.
            let sign = step.sign;
            let result = match step.op {
                Op::Add => left.wrapping_add(right),
                Op::Sub => left.wrapping_sub(right),
                Op::Mul => left.wrapping_mul(right),
                Op::Div if right != 0 && (left | right) & sign == 0 => left / right,
                Op::Rem if right != 0 && (left | right) & sign == 0 => left % right,
                Op::And => left & right,
                Op::Or => left | right,
                Op::Xor => left ^ right,
                Op::Not => !left,
                Op::Shl if right < 64 && step.mask >> right != 0 => left << right,
                Op::Shr if right < 64 && step.mask >> right != 0 => {
                    ((left ^ sign) >> right).wrapping_sub(sign >> right)
                }
                Op::Min if left ^ sign < right ^ sign => left,
                Op::Max if left ^ sign > right ^ sign => left,
                Op::Min | Op::Max => right,
                Op::Eq => (left == right) as u64,
                Op::Ne => (left != right) as u64,
                Op::Lt => (left ^ sign < right ^ sign) as u64,
                Op::Le => (left ^ sign <= right ^ sign) as u64,
                Op::Resize => (left ^ sign).wrapping_sub(sign),
                Op::Select if left != 0 => right,
                Op::Select => self.slots[step.third] as u64,
                Op::Single(op) => {
                    let left = (left ^ sign).wrapping_sub(sign);
                    math::single(op, left, right, self.slots[step.third] as u64)
                }
                Op::Double(op) => {
                    let left = (left ^ sign).wrapping_sub(sign);
                    math::double(op, left, right, self.slots[step.third] as u64)
                }
                Op::Copy => {
                    self.slots[step.to] = self.slots[step.left];
                    continue;
                }
                Op::JumpUnless if left != 0 => continue,
                Op::JumpUnlessLess if left ^ sign < right ^ sign => continue,
                Op::Jump | Op::JumpUnless | Op::JumpUnlessLess => {
                    next = step.to;
                    continue;
                }
                Op::CountAndJump => {
                    let index = left.wrapping_add(1) & step.mask;
                    self.slots[step.left] = index as u128;
                    if index != right {
                        next = step.to;
                    }
                    continue;
                }
                Op::Access if self.access(step.to, shared) => continue,
                Op::OpenLoop => {
                    shared.watcher.open_loop(step.to);
                    continue;
                }
                Op::Iterate => {
                    shared.watcher.iterate(step.to);
                    self.party = 0;
                    continue;
                }
                Op::Vote => {
                    if left == 0 {
                        shared.watcher.dissent(self, step.third, step.to);
                    }
                    continue;
                }
                Op::General | Op::Access | Op::Div | Op::Rem | Op::Shl | Op::Shr => break,
            };
            self.slots[step.to] = (result & step.mask) as u128;
        }
        self.next_step = next;
    }
}
