//! The functions that can't be written in Rust's own terms. `omp-offload`'s device library declares
//! them, and builds the rest of `std` on them.

mod numbers;

use omp_syntax::Expr;

use super::iterator::Iter;
use super::object::Object;
use super::strided::BUILTIN_PREFIX;
use super::{Flow, Lowerer, USIZE};
use crate::ParameterSource;
use crate::ir::{BinaryOp, CompareOp, Constant, MathFn, Scalar, UnaryOp, Value};
use crate::source::Witness;
use crate::source::data_type::DataType;

fn math_function(name: &str) -> Option<MathFn> {
    Some(match name {
        "abs" => MathFn::Abs,
        "floor" => MathFn::Floor,
        "ceil" => MathFn::Ceil,
        "trunc" => MathFn::Trunc,
        "round" => MathFn::Round,
        "round_ties_even" => MathFn::RoundTiesEven,
        "sqrt" => MathFn::Sqrt,
        "rsqrt" => MathFn::Rsqrt,
        "cbrt" => MathFn::Cbrt,
        "exp" => MathFn::Exp,
        "exp2" => MathFn::Exp2,
        "exp_m1" => MathFn::ExpM1,
        "ln" => MathFn::Ln,
        "log2" => MathFn::Log2,
        "log10" => MathFn::Log10,
        "ln_1p" => MathFn::Ln1p,
        "sin" => MathFn::Sin,
        "cos" => MathFn::Cos,
        "tan" => MathFn::Tan,
        "asin" => MathFn::Asin,
        "acos" => MathFn::Acos,
        "atan" => MathFn::Atan,
        "sinh" => MathFn::Sinh,
        "cosh" => MathFn::Cosh,
        "tanh" => MathFn::Tanh,
        "asinh" => MathFn::Asinh,
        "acosh" => MathFn::Acosh,
        "atanh" => MathFn::Atanh,
        "erf" => MathFn::Erf,
        "erfc" => MathFn::Erfc,
        "omp_lgamma" => MathFn::Lgamma,
        "omp_tgamma" => MathFn::Tgamma,
        "atan2" => MathFn::Atan2,
        "hypot" => MathFn::Hypot,
        "powf" => MathFn::Powf,
        "copysign" => MathFn::Copysign,
        "mul_add" => MathFn::MulAdd,
        _ => return None,
    })
}

impl Lowerer {
    /// Methods of slices and arrays work on the place. The rest take a value.
    pub(super) fn builtin_receiver(&mut self, receiver: &Expr, name: &str) -> Flow<Object> {
        let borrows = [
            "len",
            "iter",
            "chunks",
            "windows",
            "as_flattened",
            "omp_grouped",
            BUILTIN_PREFIX,
        ]
        .iter()
        .any(|prefix| name.starts_with(prefix));
        if borrows {
            self.borrowable(receiver, name.ends_with("_mut"), Self::is_iterator)
        } else {
            self.value(receiver)
        }
    }

    pub(super) fn builtin(
        &mut self,
        name: &str,
        result: Option<&Witness>,
        arguments: &[Object],
    ) -> Flow<Object> {
        if let Some(answer) = self.team_routine(name, arguments)? {
            return Ok(Object::Value(answer));
        }
        if let Some(name) = name.strip_prefix(BUILTIN_PREFIX) {
            return self.strided_builtin(name, result, arguments);
        }
        if let Some(answer) = self.numbers_builtin(name, result, arguments)? {
            return Ok(answer);
        }
        if let Some(name) = name.strip_prefix("omp_chain_") {
            return self.chain_builtin(name, arguments);
        }
        match (name, result, arguments) {
            ("omp_is_initial_device", ..) => Ok(Object::Value(self.ir.boolean(self.for_host))),
            ("omp_get_num_devices", ..) => Ok(Object::Value(
                self.parameter(ParameterSource::DeviceCount, USIZE),
            )),
            ("from_fn", Some(Witness::Length(length)), [make]) => self
                .generate(*length, &mut |this, index| {
                    this.call(make, vec![Object::Value(index)])
                }),
            ("omp_grouped" | "omp_grouped_mut", Some(Witness::Length(width)), [items]) => {
                let slice = self.slice(items)?;
                Ok(self.group(&slice, *width)?.borrowed(name.ends_with("_mut")))
            }
            ("expect", _, [outcome, Object::Text(message)]) => {
                let (succeeded, value) = self.success(outcome)?;
                self.check(succeeded, message, &[])?;
                Ok(value)
            }
            ("omp_tried", _, [outcome]) => Ok(outcome.clone()),
            ("omp_introduced", _, [Object::Text(text), fail]) => self.introduced(text, fail),
            ("min" | "max", _, [left, right])
                if matches!(right, Object::Reference { .. }) || self.scalar_type(left).is_err() =>
            {
                self.extreme(name, left, right)
            }
            ("omp_partial_order" | "omp_total_order", _, [left, right]) => {
                self.order(name == "omp_total_order", left, right)
            }
            ("omp_follows", _, [left, right]) => self.follows(left, right).map(Object::Value),
            ("omp_clone", _, [reference]) => {
                self.deref(reference).and_then(|place| self.cloned(&place))
            }
            ("omp_require_plain_clone", _, [value]) => {
                let value = self.peel(value)?;
                let value = match value {
                    Object::Slice(slice) => self.first_element(&slice),
                    other => Some(other),
                };
                value.map_or(Ok(()), |value| self.require_plain_clone(&value))?;
                Ok(Object::unit())
            }
            ("omp_vector", Some(Witness::Type(element)), [length, wanted]) => {
                let lengths = [self.scalar(length)?, self.scalar(wanted)?];
                self.made_vector(element, lengths)
            }
            ("omp_known_len", _, [items]) => {
                let count = match self.iterator(items)? {
                    Iter::Indexed(items) => Some(self.distance(items.start, items.end)),
                    _ => None,
                };
                let both = [
                    self.ir.boolean(count.is_some()),
                    count.unwrap_or_else(|| self.usize(0)),
                ];
                Ok(Object::tuple(both.map(Object::Value)))
            }
            ("omp_order", _, [order]) => self.memory_order(order),
            ("omp_set_len", _, [vector, length]) => {
                let length = self.scalar(length)?;
                self.resize_vector(vector, length)
            }
            ("default", Some(Witness::Type(ty)), []) => self.default_of(ty),
            ("omp_fits", Some(Witness::Type(DataType::Scalar(to))), [operand]) => self
                .scalar(operand)
                .map(|operand| Object::Value(self.fits(operand, *to))),
            (_, Some(Witness::Type(DataType::Scalar(to))), [operand]) => {
                let operand = self.scalar(operand)?;
                Ok(Object::Value(if name.ends_with("_bits") {
                    self.ir.bitcast(operand, *to)
                } else {
                    self.convert(operand, *to)
                }))
            }
            (_, _, [receiver, rest @ ..]) => {
                let found = if self.scalar_type(receiver).is_ok() {
                    let operands = arguments
                        .iter()
                        .map(|argument| self.scalar(argument))
                        .collect::<Flow<Vec<_>>>()?;
                    self.number_builtin(name, &operands)?.map(Object::Value)
                } else {
                    self.sequence_builtin(name, receiver, rest.first())?
                };
                found.map_or_else(
                    || self.unexpected(&format!("something with a method `{name}`"), receiver),
                    Ok,
                )
            }
            _ => self.unsupported(format!("a device has no `{name}`")),
        }
    }

    fn number_builtin(&mut self, name: &str, operands: &[Value]) -> Flow<Option<Value>> {
        let mut count_bits = |op| {
            let count = self.ir.unary(op, operands[0]);
            self.ir.cast(count, Scalar::U32)
        };
        Ok(Some(match (name, operands) {
            ("count_ones", _) => count_bits(UnaryOp::CountOnes),
            ("leading_zeros", _) => count_bits(UnaryOp::LeadingZeros),
            ("trailing_zeros", _) => count_bits(UnaryOp::TrailingZeros),
            ("min", &[left, right]) => self.arithmetic(BinaryOp::Min, left, right)?,
            ("max", &[left, right]) => self.arithmetic(BinaryOp::Max, left, right)?,
            ("omp_mul_high", &[left, right]) => self.arithmetic(BinaryOp::MulHigh, left, right)?,
            ("powi" | "pow" | "wrapping_pow", &[base, exponent]) => {
                self.power(base, exponent, name == "pow")?
            }
            _ => match math_function(name).filter(|_| self.ir.scalar_of(operands[0]).is_float()) {
                Some(function) => self.widened(operands, |this, operands| {
                    Ok(this.ir.math(function, operands))
                })?,
                None => return Ok(None),
            },
        }))
    }

    /// Whether `value as to` neither wraps nor saturates.
    fn fits(&mut self, value: Value, to: Scalar) -> Value {
        let from = self.ir.scalar_of(value);
        let (low, high) = if to.is_float() {
            return self.ir.boolean(true);
        } else if from.is_float() {
            let wide = self.convert(value, if from.is_half() { Scalar::F32 } else { from });
            let (whole, least) = (
                self.ir.math(MathFn::Trunc, &[wide]),
                Constant::min(to).as_integer(),
            );
            let limit = 2_f64.powi((to.bits() - u32::from(to.is_signed())) as i32);
            let limit = self
                .ir
                .constant(Constant::from_float(self.ir.scalar_of(wide), limit));
            (
                self.ir.compare_with(CompareOp::Ge, whole, least),
                self.ir.compare(CompareOp::Lt, whole, limit),
            )
        } else {
            let least = Constant::min(to)
                .as_integer()
                .max(Constant::min(from).as_integer());
            let most = self.ir.constant(Constant::from_bits(
                from,
                Constant::max(to).bits().min(Constant::max(from).bits()),
            ));
            (
                self.ir.compare_with(CompareOp::Ge, value, least),
                self.ir.compare(CompareOp::Le, value, most),
            )
        };
        self.ir.binary(BinaryOp::And, low, high)
    }

    fn sequence_builtin(
        &mut self,
        name: &str,
        receiver: &Object,
        argument: Option<&Object>,
    ) -> Flow<Option<Object>> {
        let mutable = name.ends_with("_mut");
        let items = match (name.trim_end_matches("_mut"), argument) {
            ("len", _) => return self.length(receiver).map(Some),
            ("as_flattened", _) => {
                return self
                    .slice(receiver)
                    .and_then(|slice| self.flatten(&slice))
                    .map(|flat| Some(flat.borrowed(mutable)));
            }
            ("iter", _) => self
                .slice(receiver)
                .map(|slice| self.slice_items(slice, Some(mutable)))?,
            ("chunks" | "chunks_exact" | "windows", Some(size)) => {
                let (slice, size) = (self.slice(receiver)?, self.scalar(size)?);
                self.slice_pieces(slice, size, name)?
            }
            _ => {
                let source = self.iterator(receiver)?;
                return Ok(self
                    .adapt(name, source, argument.cloned())?
                    .map(Object::Iterator));
            }
        };
        Ok(Some(Object::Iterator(Iter::Indexed(items))))
    }

    fn length(&mut self, receiver: &Object) -> Flow<Object> {
        let receiver = self.peel(receiver)?;
        if let Some(array) = self.strided(&receiver)? {
            return Ok(Object::Value(self.count(&array)));
        }
        if !self.is_iterator(&receiver) {
            return Ok(Object::Value(self.slice(&receiver)?.length));
        }
        let iterator = self
            .read(&receiver)
            .and_then(|value| self.iterator(&value))?;
        match iterator {
            Iter::Indexed(items) => Ok(Object::Value(self.counted_from_zero(&items).end)),
            _ => self.unsupported("a device can't tell this iterator's length: use `count`"),
        }
    }
}
