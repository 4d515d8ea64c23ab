//! The instruction for each operation.

use rspirv::dr::Operand;
use rspirv::spirv::{BuiltIn, Op, OpenclStd100Op as Function, Scope, Word};

use super::declarations::representation;
use super::library::math_function;
use super::{Writer, ids};
use crate::ir::{
    BinaryOp, Builtin, CompareOp, Definition, Handle, Operation, Scalar, Type, UnaryOp, Value,
};

enum Spelling {
    Core(Op),
    Library(Function),
}
use Spelling::{Core, Library};

/// The choice for a float, a signed or an unsigned integer.
fn by_kind<T>(scalar: Scalar, [float, signed, unsigned]: [T; 3]) -> T {
    match scalar {
        _ if scalar.is_float() => float,
        _ if scalar.is_signed() => signed,
        _ => unsigned,
    }
}

fn unary(op: UnaryOp, scalar: Scalar) -> Spelling {
    match op {
        UnaryOp::Neg if scalar.is_float() => Core(Op::FNegate),
        UnaryOp::Neg => Core(Op::SNegate),
        UnaryOp::Not => Core(Op::Not),
        UnaryOp::CountOnes => Library(Function::popcount),
        UnaryOp::LeadingZeros => Library(Function::clz),
        UnaryOp::TrailingZeros => unreachable!("trailing zeros are counted as ones"),
    }
}

fn binary(op: BinaryOp, scalar: Scalar) -> Spelling {
    match op {
        BinaryOp::Add => Core(by_kind(scalar, [Op::FAdd, Op::IAdd, Op::IAdd])),
        BinaryOp::Sub => Core(by_kind(scalar, [Op::FSub, Op::ISub, Op::ISub])),
        BinaryOp::Mul => Core(by_kind(scalar, [Op::FMul, Op::IMul, Op::IMul])),
        BinaryOp::Div => Core(by_kind(scalar, [Op::FDiv, Op::SDiv, Op::UDiv])),
        BinaryOp::Rem => by_kind(
            scalar,
            [Library(Function::fmod), Core(Op::SRem), Core(Op::UMod)],
        ),
        BinaryOp::MulHigh if scalar.is_signed() => Library(Function::s_mul_hi),
        BinaryOp::MulHigh => Library(Function::u_mul_hi),
        BinaryOp::And if scalar == Scalar::Bool => Core(Op::LogicalAnd),
        BinaryOp::And => Core(Op::BitwiseAnd),
        BinaryOp::Or => Core(Op::BitwiseOr),
        BinaryOp::Xor => Core(Op::BitwiseXor),
        BinaryOp::Shl => Core(Op::ShiftLeftLogical),
        BinaryOp::Shr if scalar.is_signed() => Core(Op::ShiftRightArithmetic),
        BinaryOp::Shr => Core(Op::ShiftRightLogical),
        BinaryOp::Min => Library(by_kind(
            scalar,
            [Function::fmin, Function::s_min, Function::u_min],
        )),
        BinaryOp::Max => Library(by_kind(
            scalar,
            [Function::fmax, Function::s_max, Function::u_max],
        )),
    }
}

fn comparisons(op: CompareOp) -> [Op; 3] {
    match op {
        CompareOp::Eq => [Op::FOrdEqual, Op::IEqual, Op::IEqual],
        CompareOp::Ne => [Op::FUnordNotEqual, Op::INotEqual, Op::INotEqual],
        CompareOp::Lt => [Op::FOrdLessThan, Op::SLessThan, Op::ULessThan],
        CompareOp::Le => [
            Op::FOrdLessThanEqual,
            Op::SLessThanEqual,
            Op::ULessThanEqual,
        ],
        CompareOp::Gt => [Op::FOrdGreaterThan, Op::SGreaterThan, Op::UGreaterThan],
        CompareOp::Ge => [
            Op::FOrdGreaterThanEqual,
            Op::SGreaterThanEqual,
            Op::UGreaterThanEqual,
        ],
    }
}

impl Writer<'_> {
    pub(super) fn definition(&mut self, result: Value) -> Word {
        let Definition { ty, ref operation } = self.job.kernel.values[result];
        let spelling = match *operation {
            Operation::Unary(op, _) => unary(op, ty.scalar),
            Operation::Binary(BinaryOp::Or, left, right)
                if ty.scalar == Scalar::Bool
                    && self.job.target.quirks.fails_on_logical_operators =>
            {
                let operands = [left, left, right].map(|side| self.operand(side));
                return self.compute(Op::Select, ty, &operands);
            }
            Operation::Binary(op, ..) => binary(op, ty.scalar),
            Operation::Select { .. } => Core(Op::Select),
            Operation::Compose(_) => Core(Op::CompositeConstruct),
            Operation::Math(function, _) => Library(math_function(
                function,
                self.job.approximates(function, ty.scalar),
            )),
            _ => return self.irregular(result),
        };
        let operands: Vec<Word> = (operation.operands().into_iter())
            .map(|operand| self.operand(operand))
            .collect();
        let type_id = self.type_id(ty);
        match spelling {
            Core(op) => self.instruction(op, type_id, ids(&operands)),
            Library(function) => self.call(function, type_id, ids(&operands)),
        }
    }

    /// The operations that aren't one instruction on their own operands.
    fn irregular(&mut self, result: Value) -> Word {
        let kernel = self.job.kernel;
        let ty = kernel.type_of(result);
        match *kernel.operation(result) {
            Operation::Builtin(builtin) => self.builtin(builtin),
            Operation::Get(variable) => {
                let is_volatile = self.job.usage.volatile.reads.contains(&result);
                self.read_variable(ty, self.variables[variable.index()], is_volatile)
            }
            Operation::Load {
                memory,
                index,
                aligned,
            } => self.load(memory, index, result, aligned),
            Operation::Atomic {
                op,
                memory,
                index,
                value,
            } => self.atomic(op, memory, index, value),
            Operation::Fits(..) => unreachable!("the legaliser spells it out"),
            Operation::Compare(op, left, right) => self.compare(op, left, right),
            Operation::Cast(value) => self.cast(value, ty),
            Operation::Bitcast(value) => self.convert(Op::Bitcast, value, ty),
            Operation::Extract { vector, lane } => {
                let vector = self.operand(vector);
                self.extract(vector, lane, ty.scalar)
            }
            Operation::ShuffleXor { value, mask } => {
                self.has_shuffle = true;
                let [scope, mask] =
                    [Scope::Subgroup as u32, mask].map(|word| self.number(Scalar::U32, word));
                let operands = [scope, self.operand(value), mask];
                self.compute(Op::GroupNonUniformShuffleXor, ty, &operands)
            }
            _ => self.operand(result),
        }
    }

    fn extract(&mut self, vector: Word, lane: u32, scalar: Scalar) -> Word {
        let operands = vec![Operand::IdRef(vector), Operand::LiteralBit32(lane)];
        let type_id = self.type_id(scalar);
        self.instruction(Op::CompositeExtract, type_id, operands)
    }

    fn builtin(&mut self, builtin: Builtin) -> Word {
        let (input, axis) = match builtin {
            Builtin::ThreadInGroup(axis) => (self.input(BuiltIn::LocalInvocationId), axis),
            Builtin::Group(axis) => (self.input(BuiltIn::WorkgroupId), axis),
            Builtin::GroupCount(axis) => (self.input(BuiltIn::NumWorkgroups), axis),
        };
        let axes = self.compute(Op::Load, Scalar::U64.vector(3), &[input]);
        let along = self.extract(axes, axis as u32, Scalar::U64);
        self.compute(Op::UConvert, Scalar::U32, &[along])
    }

    pub(super) fn compare(&mut self, op: CompareOp, left: Value, right: Value) -> Word {
        let ty = self.job.kernel.type_of(left);
        let operands = [left, right].map(|operand| self.operand(operand));
        self.compute(
            by_kind(ty.scalar, comparisons(op)),
            Scalar::Bool.vector(ty.lanes),
            &operands,
        )
    }

    pub(super) fn cast(&mut self, value: Value, to: Type) -> Word {
        let from = self.job.kernel.type_of(value).scalar;
        if from.is_half() || to.scalar.is_half() {
            let value = self.operand(value);
            return self.convert_half(value, to);
        }
        let to_float = [Op::FConvert, Op::ConvertSToF, Op::ConvertUToF];
        let to_signed = [Op::ConvertFToS, Op::SConvert, Op::UConvert];
        let to_unsigned = [Op::ConvertFToU, Op::SConvert, Op::UConvert];
        let op = by_kind(from, by_kind(to.scalar, [to_float, to_signed, to_unsigned]));
        self.convert(op, value, to)
    }

    /// A conversion to the operand's own type is not allowed, and not needed.
    fn convert(&mut self, op: Op, value: Value, to: Type) -> Word {
        let (from, value) = (self.job.kernel.type_of(value), self.operand(value));
        if representation(from) == representation(to) {
            value
        } else {
            self.compute(op, to, &[value])
        }
    }
}
