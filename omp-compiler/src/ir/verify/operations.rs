//! The typing rule of each operation.

use super::{Verdict, Verifier, require, verify_lanes};
use crate::ir::{
    AtomicOp, BinaryOp, Builtin, Definition, Handle, Operation, Scalar, Type, UnaryOp, Value,
};

fn is_computed_float(scalar: Scalar) -> bool {
    scalar.is_float() && !scalar.is_half()
}

fn unary_applies(op: UnaryOp, scalar: Scalar) -> bool {
    scalar.is_integer()
        || match op {
            UnaryOp::Neg => is_computed_float(scalar),
            UnaryOp::Not => scalar == Scalar::Bool,
            _ => false,
        }
}

fn binary_applies(op: BinaryOp, scalar: Scalar) -> bool {
    scalar.is_integer()
        || match op {
            BinaryOp::And | BinaryOp::Or | BinaryOp::Xor => scalar == Scalar::Bool,
            BinaryOp::MulHigh | BinaryOp::Shl | BinaryOp::Shr => false,
            _ => is_computed_float(scalar),
        }
}

fn verify_cast(from: Type, to: Type) -> Verdict {
    require(from.lanes == to.lanes, "a cast keeps the number of lanes")?;
    require(to.scalar != Scalar::Bool, "nothing is cast to bool")?;
    let ends = [from.scalar, to.scalar];
    require(
        !ends.iter().any(|end| end.is_half()) || ends.contains(&Scalar::F32),
        "halves convert to and from f32 alone",
    )
}

impl Verifier<'_> {
    pub(super) fn definition(&self, value: Value) -> Verdict {
        require(
            value.index() < self.kernel.values.len(),
            "the value is not in the kernel's tables",
        )?;
        let Definition { ty, ref operation } = self.kernel.values[value];
        verify_lanes(ty)?;
        const MISAPPLIED: &str = "the operation does not apply to this type";
        match *operation {
            Operation::Constant(_) | Operation::Parameter(_) | Operation::LoopIndex(_) => {
                Err("constants, parameters and loop indices have no `Let`")
            }
            Operation::Builtin(
                Builtin::ThreadInGroup(axis) | Builtin::Group(axis) | Builtin::GroupCount(axis),
            ) => require(
                axis < 3 && ty == Scalar::U32.into(),
                "a builtin is a u32 along one of three axes",
            ),
            Operation::Get(variable) => require(
                self.variable(variable)? == ty,
                "the result must have the variable's type",
            ),
            Operation::Load { memory, index, .. } => {
                self.readable(memory, index)?;
                self.holds(memory, ty.scalar)
            }
            Operation::Atomic {
                op,
                memory,
                index,
                value,
            } => {
                self.writable(memory, index)?;
                if let AtomicOp::CompareExchange(expected) = op {
                    self.all_have(ty, &[expected])?;
                }
                self.all_have(ty, &[value])?;
                let is_sum = op == AtomicOp::Add && is_computed_float(ty.scalar);
                require(
                    ty.lanes == 1 && (ty.scalar.is_integer() || is_sum) && ty.scalar.bits() <= 64,
                    "an atomic is one integer of at most 64 bits, or adds a float",
                )?;
                // Any other update of a float goes through its bits.
                let element = self.kernel.memories[memory].element;
                require(
                    element.is_none_or(|element| element.bytes() == ty.bytes()),
                    "an atomic must have the size of the memory's element",
                )
            }
            Operation::Unary(op, operand) => {
                self.all_have(ty, &[operand])?;
                require(unary_applies(op, ty.scalar), MISAPPLIED)
            }
            Operation::Binary(op, left, right) => {
                self.all_have(ty, &[left, right])?;
                require(binary_applies(op, ty.scalar), MISAPPLIED)
            }
            Operation::Compare(_, left, right) => {
                let compared = self.operand(left)?;
                require(
                    compared == self.operand(right)? && ty == Scalar::Bool.vector(compared.lanes),
                    "a comparison takes two of one type, and gives a bool for each lane",
                )?;
                require(!compared.scalar.is_half(), MISAPPLIED)
            }
            Operation::Fits(op, left, right) => {
                let operand = self.operand(left)?;
                self.all_have(operand, &[right])?;
                require(
                    matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul)
                        && operand.scalar.is_integer()
                        && (operand.lanes, ty) == (1, Scalar::Bool.into()),
                    MISAPPLIED,
                )
            }
            Operation::Select {
                condition,
                then,
                otherwise,
            } => {
                self.all_have(ty, &[then, otherwise])?;
                let condition = self.operand(condition)?;
                require(
                    condition.scalar == Scalar::Bool && [1, ty.lanes].contains(&condition.lanes),
                    "the condition must be one bool, or one for each lane",
                )
            }
            Operation::Cast(operand) => verify_cast(self.operand(operand)?, ty),
            Operation::Bitcast(operand) => {
                let from = self.operand(operand)?;
                require(
                    from.bytes() == ty.bytes() && ![from.scalar, ty.scalar].contains(&Scalar::Bool),
                    "a bitcast is between numbers of the same size",
                )
            }
            Operation::Math(function, ref arguments) => {
                self.all_have(ty, arguments)?;
                require(
                    arguments.len() == function.arity(),
                    "the function takes another number of arguments",
                )?;
                require(is_computed_float(ty.scalar), MISAPPLIED)
            }
            Operation::Compose(ref lanes) => {
                self.all_have(ty.scalar.into(), lanes)?;
                require(
                    ty.lanes > 1 && lanes.len() == ty.lanes as usize,
                    "a vector is composed of one scalar for each lane",
                )
            }
            Operation::Extract { vector, lane } => {
                let from = self.operand(vector)?;
                require(
                    from.lanes > 1 && lane < from.lanes && ty == from.scalar.into(),
                    "the result must be a lane of a vector",
                )
            }
            Operation::ShuffleXor { value, .. } => self.all_have(ty, &[value]),
        }
    }

    pub(super) fn all_have(&self, ty: Type, operands: &[Value]) -> Verdict {
        operands.iter().try_for_each(|operand| {
            require(
                self.operand(*operand)? == ty,
                "an operand must have the result's type",
            )
        })
    }
}
