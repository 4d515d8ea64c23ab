//! A host loop's arithmetic. Only what gives the host's own bits has a value here.

use super::{Binding, Composer};
use crate::ParameterSource;
use crate::ir::BinaryOp::{self, Add, And, Div, Max, Min, Mul, Or, Rem, Shl, Shr, Sub, Xor};
use crate::ir::CompareOp::{self, Eq, Ge, Gt, Le, Lt, Ne};
use crate::ir::{Builder, Constant, MathFn, Operation, Scalar, Space, Statement, UnaryOp, Value};
use crate::source::host_loop::Term;

pub fn from_stored(builder: &mut Builder, stored: Value, scalar: Scalar) -> Value {
    match scalar {
        Scalar::Bool => builder.compare_with(Ne, stored, 0),
        _ => stored,
    }
}

fn comparison(name: &str) -> Option<CompareOp> {
    let all = [
        ("==", Eq),
        ("!=", Ne),
        ("<", Lt),
        ("<=", Le),
        (">", Gt),
        (">=", Ge),
    ];
    all.into_iter().find(|own| own.0 == name).map(|own| own.1)
}

fn suffixed(suffix: &str) -> Option<Scalar> {
    use Scalar::{F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
    let suffix = suffix.replace("size", "64");
    let mut all = [I8, I16, I32, I64, U8, U16, U32, U64, F32, F64].into_iter();
    all.find(|own| format!("{own:?}").eq_ignore_ascii_case(&suffix))
}

fn literal(text: &str, scalar: Scalar) -> Option<Constant> {
    Some(match scalar {
        Scalar::Bool => Constant::from_bool(text.parse().ok()?),
        Scalar::F32 => Constant::from_bits(scalar, text.parse::<f32>().ok()?.to_bits().into()),
        Scalar::F64 => Constant::from_float(scalar, text.parse().ok()?),
        _ => Constant::from_integer(scalar, text.parse().ok()?),
    })
}

impl Composer<'_> {
    /// `None` if only what it meets could tell, as for a literal.
    fn type_of(&self, term: &Term) -> Option<Scalar> {
        let of_variable =
            |at: &usize| Some(self.builder.kernel.variables[self.variables[*at]?].scalar);
        match term {
            Term::Variable(at) | Term::Cast(_, at) => of_variable(at),
            Term::Literal("true" | "false", _) => Some(Scalar::Bool),
            Term::Literal(_, suffix) => suffixed(suffix),
            Term::Element(at, _) => self.slice(*at).map(|own| own.1),
            Term::Call(name, _) if comparison(name).is_some() => Some(Scalar::Bool),
            Term::Call("is_nan" | "is_finite" | "is_multiple_of", _) => Some(Scalar::Bool),
            Term::Call("<<" | ">>" | "powi", operands) => self.type_of(&operands[0]),
            Term::Call("if", operands) => operands[1..].iter().find_map(|own| self.type_of(own)),
            Term::Call(_, operands) => operands.iter().find_map(|own| self.type_of(own)),
        }
    }

    /// The buffer, the type and the length of a slice of numbers that a region has whole, and none writes.
    fn slice(&self, variable: usize) -> Option<(usize, Scalar, Value)> {
        let each = self.members.iter().zip(&self.parameters);
        each.into_iter().find_map(|(member, parameters)| {
            let member = member.as_ref()?;
            let mut bindings = member.bindings.iter().enumerate();
            let (capture, number) = bindings.find_map(|(capture, own)| match *own {
                Binding::Buffer(number, Some(own)) if own == variable => Some((capture, number)),
                _ => None,
            })?;
            let find = |wanted| {
                member
                    .region
                    .parameters
                    .iter()
                    .position(|own| *own == wanted)
            };
            let info = &self.builder.kernel.memories[*self.memories.get(number + 1)?];
            let is_fit = info.space == Space::Global { writable: false }
                && find(ParameterSource::WindowShift { capture }).is_none();
            let length = parameters[find(ParameterSource::Length { capture })?];
            is_fit.then_some((number + 1, info.element?, length))
        })
    }

    /// Its value, which must be a `scalar`.
    pub(super) fn term(&mut self, term: &Term, scalar: Scalar) -> Option<Value> {
        let lacks_subnormals = scalar == Scalar::F32 && !self.target.has_f32_subnormals;
        let is_fit = !scalar.is_half() && self.type_of(term).is_none_or(|own| own == scalar);
        (is_fit && !lacks_subnormals).then_some(())?;
        match term {
            Term::Variable(at) => Some(self.builder.get(self.variables[*at]?)),
            Term::Literal(text, _) => Some(self.builder.constant(literal(text, scalar)?)),
            Term::Element(at, index) => {
                let ((buffer, _, length), index) =
                    (self.slice(*at)?, self.term(index, Scalar::U64)?);
                let is_inside = self.builder.compare(Lt, index, length);
                self.require(is_inside);
                Some(self.builder.load(scalar, self.memories[buffer], index))
            }
            Term::Cast(from, to) => {
                let (value, _) = (self.term(from, self.type_of(from)?)?, self.variables[*to]?);
                Some(self.builder.cast(value, scalar))
            }
            Term::Call("if", [condition, then, otherwise]) => {
                self.choose(condition, [then, otherwise], scalar)
            }
            Term::Call("&&", [left, right]) => {
                self.choose(left, [right, &Term::Literal("false", "")], scalar)
            }
            Term::Call("||", [left, right]) => {
                self.choose(left, [&Term::Literal("true", ""), right], scalar)
            }
            Term::Call(name @ ("<<" | ">>"), [left, right]) => {
                // Any integer type gives a literal amount the same meaning.
                let of_amount = self
                    .type_of(right)
                    .or(matches!(right, Term::Literal(..)).then_some(Scalar::U64))?;
                let (value, amount) = (self.term(left, scalar)?, self.term(right, of_amount)?);
                let amount = self.builder.cast(amount, Scalar::U64);
                self.require_that(amount, Lt, scalar.bits().into());
                let amount = self.builder.cast(amount, scalar);
                Some(
                    self.builder
                        .binary(if *name == "<<" { Shl } else { Shr }, value, amount),
                )
            }
            Term::Call(name, operands) => {
                let own = operands.iter().find_map(|own| self.type_of(own));
                let own = if scalar == Scalar::Bool { own? } else { scalar };
                let values = operands.iter().map(|term| self.term(term, own));
                let values: Vec<_> = values.collect::<Option<_>>()?;
                let value = match (comparison(name), &values[..]) {
                    (Some(op), &[left, right]) if own != Scalar::Bool => {
                        self.builder.compare(op, left, right)
                    }
                    _ if own.is_float() => self.on_floats(name, &values)?,
                    _ => self.on_integers(name, &values)?,
                };
                (self.builder.scalar_of(value) == scalar).then_some(value)
            }
        }
    }

    /// Stops where the host would panic in working out a term whose value no region needs.
    pub(super) fn screen(&mut self, term: &Term) -> Option<()> {
        let scalar = self.type_of(term);
        match term {
            Term::Literal(..) => Some(()),
            Term::Variable(_) => scalar.map(drop),
            Term::Cast(from, _) => scalar.and_then(|_| self.screen(from)),
            // Arithmetic on floats never panics, so it needn't be exact.
            Term::Call(_, operands) if scalar.is_none_or(Scalar::is_float) => {
                operands.iter().try_for_each(|own| self.screen(own))
            }
            _ => self.term(term, scalar?).map(drop),
        }
    }

    fn choose(&mut self, condition: &Term, sides: [&Term; 2], scalar: Scalar) -> Option<Value> {
        let (condition, nothing) = (
            self.term(condition, Scalar::Bool)?,
            self.builder.constant(Constant::from_bits(scalar, 0)),
        );
        let result = self.builder.variable(nothing);
        let [then, otherwise] = sides.map(|side| {
            self.builder.open_block();
            let outcome = self
                .term(side, scalar)
                .map(|value| self.builder.set(result, value));
            outcome.and(Some(self.builder.close_block()))
        });
        self.builder.push(Statement::If {
            condition,
            then: then?,
            otherwise: otherwise?,
        });
        Some(self.builder.get(result))
    }

    fn on_floats(&mut self, name: &str, values: &[Value]) -> Option<Value> {
        let (builder, scalar) = (&mut self.builder, values[0]);
        let scalar = builder.scalar_of(scalar);
        let divides = scalar == Scalar::F64 || self.target.has_exact_f32_division;
        Some(match (name, values) {
            ("+", &[left, right]) => builder.binary(Add, left, right),
            ("-", &[left, right]) => builder.binary(Sub, left, right),
            ("*", &[left, right]) => builder.binary(Mul, left, right),
            ("/", &[left, right]) if divides => builder.binary(Div, left, right),
            ("-", &[value]) => builder.unary(UnaryOp::Neg, value),
            ("sqrt", [_]) if divides => builder.math(MathFn::Sqrt, values),
            ("abs", [_]) => builder.math(MathFn::Abs, values),
            ("floor", [_]) => builder.math(MathFn::Floor, values),
            ("ceil", [_]) => builder.math(MathFn::Ceil, values),
            ("is_nan", &[value]) => builder.compare(Ne, value, value),
            ("is_finite", [_]) => {
                let infinity = builder.constant(Constant::from_float(scalar, f64::INFINITY));
                let size = builder.math(MathFn::Abs, values);
                builder.compare(Lt, size, infinity)
            }
            ("min" | "max", &[left, right]) => {
                // Of two zeros, the host may pick either.
                let [one, other] = [left, right].map(|own| builder.bitcast(own, scalar.unsigned()));
                let (differ, are_same) = (
                    builder.compare(Ne, left, right),
                    builder.compare(Eq, one, other),
                );
                let is_decided = builder.binary(Or, differ, are_same);
                self.require(is_decided);
                (self.builder).binary(if name == "min" { Min } else { Max }, left, right)
            }
            _ => return None,
        })
    }

    fn on_integers(&mut self, name: &str, values: &[Value]) -> Option<Value> {
        let scalar = self.builder.scalar_of(values[0]);
        let zero = self.builder.constant(Constant::from_bits(scalar, 0));
        Some(match (name, values) {
            ("!", &[value]) => self.builder.unary(UnaryOp::Not, value),
            ("&", &[left, right]) => self.builder.binary(And, left, right),
            ("|", &[left, right]) => self.builder.binary(Or, left, right),
            ("^", &[left, right]) => self.builder.binary(Xor, left, right),
            _ if scalar == Scalar::Bool => return None,
            ("+", &[left, right]) => self.checked(Add, left, right),
            ("-", &[left, right]) => self.checked(Sub, left, right),
            ("*", &[left, right]) => self.checked(Mul, left, right),
            ("-", &[value]) => self.checked(Sub, zero, value),
            ("/", &[left, right]) => self.checked(Div, left, right),
            ("%", &[left, right]) => self.checked(Rem, left, right),
            ("min", &[left, right]) => self.builder.binary(Min, left, right),
            ("max", &[left, right]) => self.builder.binary(Max, left, right),
            _ if scalar.is_signed() => return None,
            ("saturating_sub", &[left, right]) => {
                let larger = self.builder.binary(Max, left, right);
                self.builder.binary(Sub, larger, right)
            }
            ("div_ceil", &[left, right]) => {
                let less = self.builder.binary_with(Sub, right, 1);
                let padded = self.checked(Add, left, less);
                self.checked(Div, padded, right)
            }
            ("is_multiple_of", &[left, right]) => {
                let rest = self.checked(Rem, left, right);
                self.builder.compare(Eq, rest, zero)
            }
            _ => return None,
        })
    }

    /// The host decides what an overflow does. It also takes any division by a negative number.
    pub(super) fn checked(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        if matches!(op, Div | Rem) {
            self.require_that(right, Gt, 0);
        } else {
            let fits = (self.builder).compute(Scalar::Bool, Operation::Fits(op, left, right));
            self.require(fits);
        }
        self.builder.binary(op, left, right)
    }
}
