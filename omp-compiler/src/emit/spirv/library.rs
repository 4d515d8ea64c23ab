//! Calls into the `OpenCL.std` library.

use rspirv::dr::Operand;
use rspirv::spirv::{FPRoundingMode, Op, OpenclStd100Op as Function, StorageClass, Word};

use super::declarations::Declared;
use super::{IN_ORDER, Writer, ids};
use crate::ir::{MathFn, Scalar, Type};

pub fn math_function(function: MathFn, approximate: bool) -> Function {
    match function {
        MathFn::Exp if approximate => Function::native_exp,
        MathFn::Ln if approximate => Function::native_log,
        MathFn::Log2 if approximate => Function::native_log2,
        MathFn::Log10 if approximate => Function::native_log10,
        MathFn::Sin if approximate => Function::native_sin,
        MathFn::Cos if approximate => Function::native_cos,
        MathFn::Abs => Function::fabs,
        MathFn::Floor => Function::floor,
        MathFn::Ceil => Function::ceil,
        MathFn::Trunc => Function::trunc,
        MathFn::Round => Function::round,
        MathFn::RoundTiesEven => Function::rint,
        MathFn::Sqrt => Function::sqrt,
        MathFn::Rsqrt => Function::rsqrt,
        MathFn::Cbrt => Function::cbrt,
        MathFn::Exp => Function::exp,
        MathFn::Exp2 => Function::exp2,
        MathFn::ExpM1 => Function::expm1,
        MathFn::Ln => Function::log,
        MathFn::Log2 => Function::log2,
        MathFn::Log10 => Function::log10,
        MathFn::Ln1p => Function::log1p,
        MathFn::Sin => Function::sin,
        MathFn::Cos => Function::cos,
        MathFn::Tan => Function::tan,
        MathFn::Asin => Function::asin,
        MathFn::Acos => Function::acos,
        MathFn::Atan => Function::atan,
        MathFn::Sinh => Function::sinh,
        MathFn::Cosh => Function::cosh,
        MathFn::Tanh => Function::tanh,
        MathFn::Asinh => Function::asinh,
        MathFn::Acosh => Function::acosh,
        MathFn::Atanh => Function::atanh,
        MathFn::Erf => Function::erf,
        MathFn::Erfc => Function::erfc,
        MathFn::Lgamma => Function::lgamma,
        MathFn::Tgamma => Function::tgamma,
        MathFn::Atan2 => Function::atan2,
        MathFn::Hypot => Function::hypot,
        MathFn::Powf => Function::pow,
        MathFn::Copysign => Function::copysign,
        MathFn::MulAdd => Function::fma,
    }
}

impl Writer<'_> {
    pub(super) fn call(
        &mut self,
        function: Function,
        type_id: Word,
        operands: Vec<Operand>,
    ) -> Word {
        (self
            .module
            .ext_inst(type_id, None, self.library, function as Word, operands))
        .expect(IN_ORDER)
    }

    pub(super) fn call_for_effect(&mut self, function: Function, operands: Vec<Operand>) {
        let void = self.module.type_void();
        self.call(function, void, operands);
    }

    /// Converts through memory, which needs no arithmetic on halves from the device.
    pub(super) fn convert_half(&mut self, value: Word, to: Type) -> Word {
        let bits = Scalar::U16.vector(to.lanes);
        let buffer = self.once(Declared::HalfBuffer(to.lanes), |writer| {
            writer.variable(bits)
        });
        let half = self.half_type();
        let pointer = self.pointer_type(StorageClass::Function, half);
        let halves = self.instruction(Op::Bitcast, pointer, ids(&[buffer]));
        let mut operands = ids(&[self.number(Scalar::U64, 0), halves]);
        let is_vector = to.lanes > 1;
        if to.scalar.is_half() {
            operands.insert(0, Operand::IdRef(value));
            operands.push(FPRoundingMode::RTE.into());
            let store = if is_vector {
                Function::vstore_halfn_r
            } else {
                Function::vstore_half_r
            };
            self.call_for_effect(store, operands);
            return self.compute(Op::Load, bits, &[buffer]);
        }
        self.assign(buffer, value);
        operands.extend(is_vector.then_some(Operand::LiteralBit32(to.lanes)));
        let load = if is_vector {
            Function::vload_halfn
        } else {
            Function::vload_half
        };
        let type_id = self.type_id(to);
        self.call(load, type_id, operands)
    }
}
