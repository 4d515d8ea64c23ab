//! Literals, operators and casts, with Rust's checks.

use omp_syntax::{
    BinaryOperator, Expr, Number, NumberType, Position, Primitive, Slot, UnaryOperator,
};

use super::object::{Enum, Object};
use super::{Flow, Lowerer, USIZE};
use crate::ir::{BinaryOp, CompareOp, Constant, Handle, Operation, Scalar, UnaryOp, Value};
use crate::source::Witness;
use crate::source::data_type::DataType;

fn primitive_scalar(primitive: Primitive) -> Scalar {
    let of_width = |bits: u8| {
        [
            Scalar::U8,
            Scalar::U16,
            Scalar::U32,
            Scalar::U64,
            Scalar::U128,
        ][(bits / 8).ilog2() as usize]
    };
    match primitive {
        Primitive::Signed(bits) => of_width(bits).signed(),
        Primitive::Unsigned(bits) => of_width(bits),
        Primitive::Isize => USIZE.signed(),
        Primitive::Usize => USIZE,
        Primitive::Float(32) => Scalar::F32,
        Primitive::Float(_) => Scalar::F64,
    }
}

pub(super) fn binary_op(operator: BinaryOperator) -> BinaryOp {
    match operator {
        BinaryOperator::Add => BinaryOp::Add,
        BinaryOperator::Sub => BinaryOp::Sub,
        BinaryOperator::Mul => BinaryOp::Mul,
        BinaryOperator::Div => BinaryOp::Div,
        BinaryOperator::Rem => BinaryOp::Rem,
        BinaryOperator::BitAnd => BinaryOp::And,
        BinaryOperator::BitOr => BinaryOp::Or,
        BinaryOperator::BitXor => BinaryOp::Xor,
        BinaryOperator::Shl => BinaryOp::Shl,
        BinaryOperator::Shr => BinaryOp::Shr,
    }
}

impl Lowerer {
    pub(super) fn number_type(&self, ty: NumberType) -> Flow<Scalar> {
        match ty {
            NumberType::Written(primitive) => Ok(primitive_scalar(primitive)),
            NumberType::Witnessed(slot)
                if let DataType::Scalar(scalar) = self.witnessed_type(slot) =>
            {
                Ok(scalar)
            }
            _ => self.unsupported("a device can only cast to a number: remove the cast"),
        }
    }

    /// The type of the number in a place, without reading it.
    pub(super) fn scalar_type(&mut self, place: &Object) -> Flow<Scalar> {
        match self.peel(place)? {
            Object::Value(value) => Ok(self.ir.scalar_of(value)),
            Object::Variable(variable) => Ok(self.ir.kernel.variables[variable].scalar),
            Object::Stored(_, DataType::Scalar(scalar)) => Ok(scalar),
            Object::Choice { options, .. } => self.scalar_type(&options[0]),
            other => self.unexpected("a number", &other),
        }
    }

    pub(super) fn literal(&mut self, digits: &str, scalar: Scalar) -> Value {
        const PARSED: &str = "rustc has accepted the literal";
        let constant = match (scalar, digits.strip_prefix('-')) {
            (Scalar::F32, _) => {
                Constant::from_float(scalar, digits.parse::<f32>().expect(PARSED).into())
            }
            (Scalar::F64, _) => Constant::from_float(scalar, digits.parse().expect(PARSED)),
            (_, Some(magnitude)) => Constant::from_bits(
                scalar,
                magnitude.parse::<u128>().expect(PARSED).wrapping_neg(),
            ),
            (_, None) => Constant::from_bits(scalar, digits.parse().expect(PARSED)),
        };
        self.ir.constant(constant)
    }

    /// Computes on halves as the `half` crate does: in `f32`, rounding the result.
    pub(super) fn widened(
        &mut self,
        operands: &[Value],
        compute: impl FnOnce(&mut Self, &[Value]) -> Flow<Value>,
    ) -> Flow<Value> {
        let scalar = self.ir.scalar_of(operands[0]);
        if !scalar.is_half() {
            return compute(self, operands);
        }
        let operands: Vec<_> = operands
            .iter()
            .map(|operand| self.ir.cast(*operand, Scalar::F32))
            .collect();
        let result = compute(self, &operands)?;
        Ok(if self.ir.scalar_of(result) == Scalar::F32 {
            self.ir.cast(result, scalar)
        } else {
            result
        })
    }

    pub(super) fn unary_expr(
        &mut self,
        operator: UnaryOperator,
        operand: &Expr,
        overload: Option<Slot>,
        at: Position,
    ) -> Flow<Object> {
        // `-(128_i8)` is one literal to rustc.
        let is_literal = matches!(operand, Expr::Number(number) if !number.digits.starts_with('-'));
        let operand = self.value(operand)?;
        self.move_to(at);
        if let Some(overload) = self.overload(overload) {
            return self.call_function("operator", &overload, vec![operand]);
        }
        let op = if operator == UnaryOperator::Neg {
            UnaryOp::Neg
        } else {
            UnaryOp::Not
        };
        let operand = self.scalar(&operand)?;
        if op == UnaryOp::Neg && !is_literal && self.checks_overflow(operand) {
            let zero = self.ir.number(self.ir.scalar_of(operand), 0);
            let fits = self.has_result(BinaryOp::Sub, zero, operand);
            self.check(fits, "attempt to negate with overflow", &[])?;
        }
        self.widened(&[operand], |this, operands| {
            Ok(this.ir.unary(op, operands[0]))
        })
        .map(Object::Value)
    }

    /// The value of an operand of a user's operator, which gives a bare literal its type.
    pub(super) fn operand(&mut self, expr: &Expr, overload: &Witness) -> Flow<Object> {
        match (expr, overload) {
            (Expr::Number(number), Witness::Function(source))
                if let Some(scalar) = source.number =>
            {
                Ok(Object::Value(self.literal(&number.digits, scalar)))
            }
            // The call is about to be refused.
            (Expr::Number(_), Witness::Unavailable(_)) => Ok(Object::unit()),
            _ => self.value(expr),
        }
    }

    pub(super) fn binary_expr(
        &mut self,
        operator: BinaryOperator,
        left: &Expr,
        right: &Expr,
        overload: Option<Slot>,
        at: Position,
    ) -> Flow<Object> {
        if let Some(overload) = self.overload(overload) {
            let operands = vec![
                self.operand(left, &overload)?,
                self.operand(right, &overload)?,
            ];
            self.move_to(at);
            return self.call_function("operator", &overload, operands);
        }
        let (left, right) = self.peers(left, right)?;
        self.move_to(at);
        let (left, right) = (self.scalar(&left)?, self.scalar(&right)?);
        self.operator(binary_op(operator), left, right)
            .map(Object::Value)
    }

    pub(super) fn update_expr(
        &mut self,
        operator: BinaryOperator,
        place: &Expr,
        value: &Expr,
        overload: Option<Slot>,
        at: Position,
    ) -> Flow<()> {
        if let Some(overload) = self.overload(overload) {
            let arguments = vec![
                self.place_for(place, true)?.borrowed(true),
                self.operand(value, &overload)?,
            ];
            self.move_to(at);
            return self
                .call_function("operator", &overload, arguments)
                .map(drop);
        }
        // On numbers, Rust works out the right side first.
        let (value, place) = match value {
            Expr::Number(_) => self
                .place_for(place, true)
                .and_then(|place| Ok((self.value_like(value, &place)?, place)))?,
            _ => (self.value(value)?, self.place_for(place, true)?),
        };
        self.move_to(at);
        let place = self.peel(&place)?;
        let (right, left) = (self.scalar(&value)?, self.scalar(&place)?);
        let result = self.operator(binary_op(operator), left, right)?;
        self.assign(&place, &Object::Value(result))
    }

    /// Whether the code in hand panics if arithmetic on `operand` overflows.
    pub(super) fn checks_overflow(&self, operand: Value) -> bool {
        self.ir.scalar_of(operand).is_integer()
            && self.frame.function.source.checks_overflow
            && self.frame.user_checks_overflow
    }

    /// An operator as the code in hand has it, with or without overflow checks.
    fn operator(&mut self, op: BinaryOp, left: Value, right: Value) -> Flow<Value> {
        let result = self.arithmetic(op, left, right)?;
        if self.checks_overflow(left) {
            self.check_overflow(op, left, right)?;
        }
        Ok(result)
    }

    pub(super) fn check_overflow(&mut self, op: BinaryOp, left: Value, right: Value) -> Flow<()> {
        let action = match op {
            BinaryOp::Add => "add",
            BinaryOp::Sub => "subtract",
            BinaryOp::Mul => "multiply",
            BinaryOp::Shl => "shift left",
            BinaryOp::Shr => "shift right",
            _ => return Ok(()),
        };
        let fits = if matches!(op, BinaryOp::Shl | BinaryOp::Shr) {
            let amount = self.ir.cast(right, self.ir.scalar_of(right).unsigned());
            let width = self.ir.scalar_of(left).bits();
            self.ir.compare_with(CompareOp::Lt, amount, width)
        } else {
            self.has_result(op, left, right)
        };
        self.check(fits, &format!("attempt to {action} with overflow"), &[])
    }

    /// The condition for a check. One that the builder already has was checked on the way here.
    fn has_result(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let known = self.ir.kernel.values.len();
        let fits = (self.ir).compute(Scalar::Bool, Operation::Fits(op, left, right));
        match fits.index() < known && self.ir.kernel.as_constant(fits).is_none() {
            true => self.ir.boolean(true),
            false => fits,
        }
    }

    /// The operation with no overflow check.
    pub(super) fn arithmetic(&mut self, op: BinaryOp, left: Value, right: Value) -> Flow<Value> {
        let scalar = self.ir.scalar_of(left);
        if matches!(op, BinaryOp::Shl | BinaryOp::Shr) {
            let amount = self.ir.cast(right, scalar);
            let amount = self
                .ir
                .binary_with(BinaryOp::And, amount, scalar.bits() - 1);
            return Ok(self.ir.binary(op, left, amount));
        }
        self.require_same_type(left, right)?;
        if scalar.is_integer() && matches!(op, BinaryOp::Div | BinaryOp::Rem) {
            self.check_division(op, left, right)?;
        }
        self.widened(&[left, right], |this, operands| {
            Ok(this.ir.binary(op, operands[0], operands[1]))
        })
    }

    pub(super) fn require_same_type(&self, left: Value, right: Value) -> Flow<()> {
        if self.ir.scalar_of(left) == self.ir.scalar_of(right) {
            return Ok(());
        }
        self.unsupported("the macro could not tell that these numbers have one type: give each a type or a suffix")
    }

    fn check_division(&mut self, op: BinaryOp, dividend: Value, divisor: Value) -> Flow<()> {
        let (by_zero, overflow) = match op {
            BinaryOp::Div => (
                "attempt to divide by zero",
                "attempt to divide with overflow",
            ),
            _ => (
                "attempt to calculate the remainder with a divisor of zero",
                "attempt to calculate the remainder with overflow",
            ),
        };
        let nonzero = self.ir.compare_with(CompareOp::Ne, divisor, 0);
        self.check(nonzero, by_zero, &[])?;
        let scalar = self.ir.scalar_of(dividend);
        if scalar.is_signed() {
            let other_divisor = self.ir.compare_with(CompareOp::Ne, divisor, -1);
            let other_dividend =
                self.ir
                    .compare_with(CompareOp::Ne, dividend, Constant::min(scalar).as_integer());
            let fits = self.ir.binary(BinaryOp::Or, other_divisor, other_dividend);
            self.check(fits, overflow, &[])?;
        }
        Ok(())
    }

    pub(super) fn cast_expr(&mut self, operand: &Expr, to: NumberType) -> Flow<Object> {
        if let Expr::Number(Number {
            digits,
            ty: NumberType::OfPeer,
        }) = operand
        {
            // A bare literal takes the cast's type if it is of the same kind.
            let to = self.number_type(to)?;
            let is_float = digits.contains(['.', 'e', 'E']);
            let own = if is_float == to.is_float() {
                to
            } else if is_float {
                Scalar::F64
            } else {
                Scalar::I32
            };
            let literal = self.literal(digits, own);
            return Ok(Object::Value(self.convert(literal, to)));
        }
        let operand = match self.value(operand)? {
            Object::Enum(choice) => self.discriminant(&choice)?,
            other => self.scalar(&other)?,
        };
        let to = self.number_type(to)?;
        Ok(Object::Value(self.convert(operand, to)))
    }

    /// `value as to`. Halves go through `f32`.
    pub(super) fn convert(&mut self, value: Value, to: Scalar) -> Value {
        let from = self.ir.scalar_of(value);
        let value = if from != to && (from.is_half() || to.is_half()) {
            self.ir.cast(value, Scalar::F32)
        } else {
            value
        };
        self.ir.cast(value, to)
    }

    pub(super) fn discriminant(&mut self, choice: &Enum) -> Flow<Value> {
        let tag = self.scalar(&choice.tag)?;
        let variants = &choice.ty.variants;
        if variants
            .iter()
            .zip(0..)
            .all(|(variant, position)| variant.discriminant == position)
        {
            return Ok(tag);
        }
        let scalar = if variants
            .iter()
            .all(|variant| i64::try_from(variant.discriminant).is_ok())
        {
            Scalar::I64
        } else {
            Scalar::I128
        };
        let options: Vec<_> = variants
            .iter()
            .map(|variant| Object::Value(self.ir.number(scalar, variant.discriminant)))
            .collect();
        let chosen = self.read_choice(tag, &options)?;
        self.scalar(&chosen)
    }
}
