//! Expressions. Each has exactly its IR type, so that overloads resolve and nothing is promoted.
//!
//! Only OpenCL C computes on vectors, so those cases use its built-in functions directly.

use super::Writer;
use super::dialect::function_name;
use crate::ir::{
    AtomicOp, BinaryOp, CompareOp, Constant, Definition, Handle, MathFn, Memory, Operation, Scalar,
    Type, UnaryOp, Value,
};

fn operator(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Add => "+",
        BinaryOp::Sub => "-",
        BinaryOp::Mul => "*",
        BinaryOp::Div => "/",
        BinaryOp::Rem => "%",
        BinaryOp::And => "&",
        BinaryOp::Or => "|",
        BinaryOp::Xor => "^",
        BinaryOp::Shl => "<<",
        BinaryOp::Shr => ">>",
        BinaryOp::MulHigh | BinaryOp::Min | BinaryOp::Max => unreachable!("these are functions"),
    }
}

fn relation(op: CompareOp) -> &'static str {
    match op {
        CompareOp::Eq => "==",
        CompareOp::Ne => "!=",
        CompareOp::Lt => "<",
        CompareOp::Le => "<=",
        CompareOp::Gt => ">",
        CompareOp::Ge => ">=",
    }
}

impl Writer<'_> {
    /// A name or a literal, which any operator can take without brackets.
    pub(super) fn operand(&self, value: Value) -> String {
        match *self.job.kernel.operation(value) {
            Operation::Constant(constant) => self.constant(constant),
            Operation::Parameter(position) => format!("p{position}"),
            Operation::LoopIndex(label) => format!("k{}", label.index()),
            _ => value.to_string(),
        }
    }

    fn operands(&self, values: &[Value]) -> Vec<String> {
        values.iter().map(|value| self.operand(*value)).collect()
    }

    pub(super) fn constant(&self, constant: Constant) -> String {
        let (scalar, bits, long) = (
            constant.scalar(),
            constant.bits(),
            self.dialect.long_suffix(),
        );
        let (integer, float) = (constant.as_integer(), constant.as_float());
        let unsigned = || self.constant(Constant::from_bits(scalar.unsigned(), bits));
        let literal = match scalar {
            Scalar::Bool => constant.as_bool().to_string(),
            Scalar::F32 if float == 0.0 || (float as f32).is_normal() => {
                format!("{:?}f", float as f32)
            }
            Scalar::F64 if float == 0.0 || float.is_normal() => format!("{float:?}"),
            Scalar::F32 | Scalar::F64 => self.dialect.bitcast(scalar.into(), &unsigned()),
            Scalar::U32 => format!("{bits}u"),
            Scalar::U64 => format!("{bits}u{long}"),
            // The least value has no literal: its magnitude is out of range.
            Scalar::I32 | Scalar::I64 if constant == Constant::min(scalar) => {
                self.convert(scalar.into(), &unsigned())
            }
            Scalar::I32 => integer.to_string(),
            Scalar::I64 => format!("{integer}{long}"),
            _ => self.convert(scalar.into(), &integer.to_string()),
        };
        if literal.starts_with('-') {
            format!("({literal})")
        } else {
            literal
        }
    }

    /// C's conversion of an operand or a call.
    fn convert(&self, to: Type, value: &str) -> String {
        match (self.name_of(to), to.lanes) {
            (name, 1) => format!("({name}){value}"),
            (name, _) => format!("convert_{name}({value})"),
        }
    }

    /// An lvalue of the type `ty`.
    pub(super) fn place(&self, memory: Memory, index: Value, ty: Type, volatile: bool) -> String {
        let is_declared_so = self.job.usage.memories[memory].element == ty.scalar && !volatile;
        let scalars = if is_declared_so {
            memory.to_string()
        } else {
            format!(
                "(({}){memory})",
                self.pointer_type(memory, ty.scalar.into(), volatile)
            )
        };
        let first = format!("{scalars}[{}]", self.operand(index));
        match ty.lanes {
            1 => first,
            _ => format!("*({})&{first}", self.pointer_type(memory, ty, volatile)),
        }
    }

    pub(super) fn expression(&self, result: Value) -> String {
        let (kernel, dialect) = (self.job.kernel, self.dialect);
        let Definition { ty, ref operation } = kernel.values[result];
        match *operation {
            Operation::Constant(_) | Operation::Parameter(_) | Operation::LoopIndex(_) => {
                self.operand(result)
            }
            Operation::Builtin(builtin) => dialect.builtin(builtin),
            Operation::Get(variable) if self.job.usage.volatile.reads.contains(&result) => {
                format!("*(volatile {}*)&{variable}", self.name_of(ty))
            }
            Operation::Get(variable) => variable.to_string(),
            Operation::Load { memory, index, .. } if kernel.polled == Some(memory) => {
                format!("peek(&{})", self.place(memory, index, ty, false))
            }
            Operation::Load {
                memory,
                index,
                aligned,
            } if self.is_direct(ty, aligned) => self.place(
                memory,
                index,
                ty,
                self.job.usage.volatile.reads.contains(&result),
            ),
            Operation::Load { memory, index, .. } => {
                let first = self.place(memory, index, ty.scalar.into(), false);
                format!("vload{}(0, &{first})", ty.lanes)
            }
            Operation::Atomic {
                op,
                memory,
                index,
                value,
            } => self.atomic(op, memory, index, value),
            Operation::Unary(op, value) => self.unary(op, ty, &self.operand(value)),
            Operation::Binary(op, left, right) if ty.scalar.is_float() => {
                self.float_binary(op, ty.scalar, &self.operand(left), &self.operand(right))
            }
            Operation::Binary(op, left, right) => {
                self.integer_binary(op, ty, &self.operand(left), &self.operand(right))
            }
            Operation::Fits(..) => unreachable!("the legaliser spells it out"),
            Operation::Compare(op, left, right) => {
                let test = [&self.operand(left), relation(op), &self.operand(right)].join(" ");
                if ty.lanes == 1 {
                    test
                } else {
                    self.convert(ty, &test)
                }
            }
            Operation::Select { .. } => self.select(ty, &self.operands(&operation.operands())),
            Operation::Cast(value) => match kernel.type_of(value) {
                from if from.scalar.is_half() || ty.scalar.is_half() => {
                    dialect.convert_half(from, ty, &self.operand(value))
                }
                _ => self.convert(ty, &self.operand(value)),
            },
            Operation::Bitcast(value) => dialect.bitcast(ty, &self.operand(value)),
            Operation::Math(function, ref arguments) => self.math(function, ty.scalar, arguments),
            Operation::Compose(ref lanes) => dialect.compose(ty, &self.operands(lanes)),
            Operation::Extract { vector, lane } => dialect.extract(ty, &self.operand(vector), lane),
            Operation::ShuffleXor { value, mask } => {
                dialect.shuffle_xor(self.job, &self.operand(value), mask)
            }
        }
    }

    fn select(&self, ty: Type, operands: &[String]) -> String {
        let (condition, then, otherwise) = (&operands[0], &operands[1], &operands[2]);
        let mask = match ty.scalar {
            _ if ty.lanes == 1 => return format!("{condition} ? {then} : {otherwise}"),
            Scalar::Bool => condition.clone(),
            scalar => self.convert(scalar.signed().vector(ty.lanes), condition),
        };
        format!("select({otherwise}, {then}, {mask})")
    }

    fn math(&self, function: MathFn, scalar: Scalar, arguments: &[Value]) -> String {
        let name = if self.job.approximates(function, scalar) {
            self.dialect.approximate_function(&function_name(function))
        } else {
            self.dialect
                .float_function(&function_name(function), scalar)
        };
        format!("{name}({})", self.operands(arguments).join(", "))
    }

    fn unary(&self, op: UnaryOp, ty: Type, value: &str) -> String {
        match op {
            UnaryOp::Neg if ty.scalar.is_float() => format!("-{value}"),
            UnaryOp::Neg => self.wrapping(ty, &[value], |values| format!("-{}", values[0])),
            UnaryOp::Not if ty == Scalar::Bool.into() => format!("!{value}"),
            UnaryOp::Not => format!("~{value}"),
            _ => format!("{}({value})", self.dialect.bit_count(op, ty.scalar)),
        }
    }

    fn float_binary(&self, op: BinaryOp, scalar: Scalar, left: &str, right: &str) -> String {
        let function = match op {
            BinaryOp::Rem => Some(self.dialect.float_function("fmod", scalar)),
            BinaryOp::Min => Some(self.dialect.float_function("fmin", scalar)),
            BinaryOp::Max => Some(self.dialect.float_function("fmax", scalar)),
            _ => self.dialect.float_operator(self.job, op, scalar),
        };
        match function {
            Some(function) => format!("{function}({left}, {right})"),
            None => [left, operator(op), right].join(" "),
        }
    }

    fn integer_binary(&self, op: BinaryOp, ty: Type, left: &str, right: &str) -> String {
        let infix = format!(
            " {} ",
            match op {
                BinaryOp::Min => return format!("min({left}, {right})"),
                BinaryOp::Max => return format!("max({left}, {right})"),
                BinaryOp::MulHigh => {
                    return format!("{}({left}, {right})", self.dialect.high_product(ty.scalar));
                }
                _ => operator(op),
            }
        );
        match op {
            BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl => {
                self.wrapping(ty, &[left, right], |values| values.join(&infix))
            }
            _ => [left, right].join(&infix),
        }
    }

    /// Computes in an unsigned type that is not promoted to `int`, where overflow is defined.
    fn wrapping(
        &self,
        ty: Type,
        operands: &[&str],
        compute: impl Fn(&[String]) -> String,
    ) -> String {
        let unsigned = match ty.scalar.bits() {
            ..32 if ty.lanes == 1 => Scalar::U32.into(),
            _ => ty.scalar.unsigned().vector(ty.lanes),
        };
        let recast = |to: Type, value: &str| match ty.lanes {
            _ if unsigned == ty => value.to_owned(),
            1 => self.convert(to, value),
            _ => self.dialect.bitcast(to, value),
        };
        let operands: Vec<String> = operands
            .iter()
            .map(|value| recast(unsigned, value))
            .collect();
        match compute(&operands) {
            result if unsigned == ty => result,
            result => recast(ty, &format!("({result})")),
        }
    }

    /// Only an ordering needs the sign, and CUDA has no other signed 64-bit atomic.
    fn atomic(&self, op: AtomicOp, memory: Memory, index: Value, value: Value) -> String {
        let scalar = match (op, self.job.kernel.type_of(value).scalar) {
            (AtomicOp::Min | AtomicOp::Max, scalar) => scalar,
            (_, scalar) if scalar.is_float() => scalar,
            (_, scalar) => scalar.unsigned(),
        };
        if self.job.kernel.polled == Some(memory) {
            let place = self.place(memory, index, scalar.into(), false);
            match op {
                AtomicOp::Or => return format!("read_apart(&{place})"),
                AtomicOp::Max => return format!("max_apart(&{place}, {})", self.operand(value)),
                _ => {}
            }
        }
        let is_zero = |own: crate::ir::Constant| own.bits() == 0;
        if self.job.target.has_atomic_volatile_loads()
            && op == AtomicOp::Or
            && self.job.kernel.as_constant(value).is_some_and(is_zero)
        {
            return format!("({})", self.place(memory, index, scalar.into(), true));
        }
        let argument = |value| self.convert(scalar.into(), &self.operand(value));
        let mut arguments = vec![
            self.place(memory, index, scalar.into(), false),
            argument(value),
        ];
        if let AtomicOp::CompareExchange(expected) = op {
            arguments.insert(1, argument(expected));
        }
        format!(
            "{}(&{})",
            self.dialect.atomic(op, scalar),
            arguments.join(", ")
        )
    }
}
