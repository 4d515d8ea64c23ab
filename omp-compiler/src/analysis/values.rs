//! The abstract value of each operation.

use super::linear::{Interval, Linear};
use super::symbols::{Symbols, Varies};
use super::truth::Truth;
use crate::ir::{BinaryOp, CompareOp, Constant, Handle, Kernel, Operation, Scalar, UnaryOp, Value};

/// Longer forms become a symbol of their own.
const MAX_TERMS: usize = 12;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Shape {
    /// Equal to the value modulo its type's size, so a wrap on the way does no harm.
    Integer(Linear),
    /// An integer in this range that has no symbol yet.
    Within(Interval),
    Condition(Truth),
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Abstract {
    pub shape: Shape,
    pub varies: Varies,
}

impl Abstract {
    pub fn unknown(varies: Varies) -> Self {
        Self {
            shape: Shape::Unknown,
            varies,
        }
    }

    pub fn constant(constant: Constant) -> Self {
        let shape = match constant.scalar() {
            Scalar::Bool => Shape::Condition(Truth::Known(constant.as_bool())),
            scalar if is_tracked(scalar) => Shape::Integer(Linear::number(constant.as_integer())),
            _ => Shape::Unknown,
        };
        Self {
            shape,
            varies: Varies::default(),
        }
    }

    pub fn truth(&self) -> Truth {
        match &self.shape {
            Shape::Condition(truth) => truth.clone(),
            _ => Truth::Opaque {
                data: self.varies.data,
            },
        }
    }
}

/// Whether the analysis follows integers of this type.
pub fn is_tracked(scalar: Scalar) -> bool {
    scalar.is_integer() && scalar.bits() <= 64
}

pub struct Values<'a> {
    kernel: &'a Kernel,
    pub symbols: Symbols,
    table: Vec<Abstract>,
}

impl<'a> Values<'a> {
    pub fn new(kernel: &'a Kernel) -> Self {
        Self {
            kernel,
            symbols: Symbols::default(),
            table: vec![Abstract::default(); kernel.values.len()],
        }
    }

    pub fn get(&self, value: Value) -> &Abstract {
        &self.table[value.index()]
    }

    /// Records `value`, giving an integer a symbol if it has no form.
    pub fn set(&mut self, value: Value, Abstract { shape, varies }: Abstract) {
        let scalar = self.scalar(value);
        let shape = match shape {
            Shape::Integer(form) if form.terms.len() <= MAX_TERMS => {
                Shape::Integer(form.wrapped(scalar.bits()))
            }
            shape if is_tracked(scalar) => {
                let range = self.range(&shape, scalar);
                Shape::Integer(self.within(range, varies))
            }
            shape => shape,
        };
        self.table[value.index()] = Abstract { shape, varies };
    }

    fn within(&mut self, range: Interval, varies: Varies) -> Linear {
        if range.span() == 0 {
            return Linear::number(range.low);
        }
        Linear::symbol(self.symbols.opaque(range, varies))
    }

    fn scalar(&self, value: Value) -> Scalar {
        self.kernel.type_of(value).scalar
    }

    /// The values that an integer of this shape and type can have here.
    pub fn range(&self, shape: &Shape, scalar: Scalar) -> Interval {
        let whole = Interval::of(scalar);
        let known = match shape {
            Shape::Integer(form) => self.symbols.bounds(form),
            Shape::Within(range) => Some(*range),
            _ => None,
        };
        let unwrapped = known.and_then(|range| {
            let shift = unwrapping_shift(range, whole)?;
            Some(Interval::new(range.low + shift, range.high + shift))
        });
        unwrapped.unwrap_or(whole)
    }

    /// Whether `value` is sure to lie in `limits`.
    pub fn fits(&self, value: Value, limits: Interval) -> bool {
        let shape = &self.get(value).shape;
        let is_plain = matches!(shape, Shape::Integer(form)
            if self.symbols.rough_bounds(form).is_some_and(|range| limits.contains(range)));
        is_plain || limits.contains(self.range(shape, self.scalar(value)))
    }

    fn modular(&self, value: Value) -> Option<&Linear> {
        match &self.get(value).shape {
            Shape::Integer(form) => Some(form),
            _ => None,
        }
    }

    /// A form that equals `value` here. One that may have wrapped gives way to a symbol.
    pub fn exact(&mut self, value: Value) -> Option<Linear> {
        let form = self.modular(value)?;
        let whole = Interval::of(self.scalar(value));
        let shift = |range: Option<Interval>| unwrapping_shift(range?, whole);
        let shift =
            shift(self.symbols.rough_bounds(form)).or_else(|| shift(self.symbols.bounds(form)));
        if let Some(shift) = shift {
            return form.clone().plus(shift);
        }
        self.set(value, Abstract::unknown(self.get(value).varies));
        self.modular(value).cloned()
    }

    fn exact_with_range(&mut self, value: Value) -> Option<(Linear, Interval)> {
        let form = self.exact(value)?;
        Some((form, self.range(&self.get(value).shape, self.scalar(value))))
    }

    /// Evaluates an operation that reads no variable and no memory.
    pub fn evaluate(&mut self, value: Value) {
        let operands = self.kernel.operation(value).operands();
        let each = operands.iter().map(|operand| self.get(*operand).varies);
        let varies = each.fold(Varies::default(), |all, one| all | one);
        let shape = match self.scalar(value) {
            Scalar::Bool => self.condition(value).map(Shape::Condition),
            scalar if is_tracked(scalar) => self.integer(value, varies),
            _ => None,
        };
        let shape = shape.unwrap_or_default();
        self.set(value, Abstract { shape, varies });
    }

    fn condition(&mut self, value: Value) -> Option<Truth> {
        let truth = |value: Value| self.get(value).truth();
        match *self.kernel.operation(value) {
            Operation::Compare(op, left, right)
                if let Some(truth) = self.in_window(op, left, right) =>
            {
                Some(truth)
            }
            Operation::Compare(op, left, right) => {
                Truth::compare(op, &self.exact(left)?, &self.exact(right)?)
            }
            Operation::Fits(op, left, right) => self.has_room(op, left, right),
            Operation::Unary(UnaryOp::Not, inner) => Some(truth(inner).not()),
            Operation::Binary(BinaryOp::And, left, right) => Some(truth(left).and(truth(right))),
            Operation::Binary(BinaryOp::Or, left, right) => Some(truth(left).or(truth(right))),
            Operation::Select {
                condition,
                then,
                otherwise,
            } => truth(condition).select(truth(then), truth(otherwise)),
            _ => None,
        }
    }

    /// `y.wrapping_sub(1) < height` also says that nothing has wrapped, since that gives far more.
    fn in_window(&self, op: CompareOp, left: Value, right: Value) -> Option<Truth> {
        let (form, limit, scalar) = (self.modular(left)?, self.modular(right)?, self.scalar(left));
        let straddles = |own: &Interval| own.low < 0 && own.high >= 0;
        self.symbols
            .rough_bounds(form)
            .filter(|own| scalar.is_unsigned() && straddles(own))?;
        let half = 1 << (scalar.bits() - 1);
        let is_small = Interval::new(-half, half)
            .contains(self.symbols.bounds(form).filter(straddles)?)
            && Interval::new(0, half - 1).contains(self.symbols.rough_bounds(limit)?);
        let (below, is_negated) = match op {
            CompareOp::Lt | CompareOp::Le if is_small => (op, false),
            CompareOp::Ge if is_small => (CompareOp::Lt, true),
            CompareOp::Gt if is_small => (CompareOp::Le, true),
            _ => return None,
        };
        let truth = Truth::NotNegative(form.clone()).and(Truth::compare(below, form, limit)?);
        Some(if is_negated { truth.not() } else { truth })
    }

    /// Nothing is learnt from a check on data, which would only blur the dependences behind it.
    fn has_room(&mut self, op: BinaryOp, left: Value, right: Value) -> Option<Truth> {
        let ((one, a), (other, b)) = (self.exact_with_range(left)?, self.exact_with_range(right)?);
        let whole = Interval::of(self.scalar(left));
        let form = match (op, one.as_number(), other.as_number()) {
            (BinaryOp::Add, ..) => one.plus_times(&other, 1)?,
            (BinaryOp::Sub, ..) => one.minus(&other)?,
            (_, Some(factor), _) => other.times(factor)?,
            (_, _, Some(factor)) => one.times(factor)?,
            _ => return (whole.contains(range_of(op, a, b)?)).then_some(Truth::Known(true)),
        };
        let has_room = |range: Option<Interval>| range.is_some_and(|range| whole.contains(range));
        if has_room(self.symbols.rough_bounds(&form)) || has_room(self.symbols.bounds(&form)) {
            return Some(Truth::Known(true));
        }
        self.symbols.is_affine(&form).then_some(())?;
        let [low, high] = [whole.low, whole.high].map(Linear::number);
        let above = Truth::compare(CompareOp::Ge, &form, &low)?;
        Some(above.and(Truth::compare(CompareOp::Le, &form, &high)?))
    }

    /// The values that an integer of at most 64 bits can have here.
    pub fn range_of(&self, value: Value) -> Interval {
        self.range(&self.get(value).shape, self.scalar(value))
    }

    fn integer(&mut self, value: Value, varies: Varies) -> Option<Shape> {
        let scalar = self.scalar(value);
        let form = match *self.kernel.operation(value) {
            Operation::Cast(from) if self.scalar(from) == Scalar::Bool => {
                let Some(known) = self.get(from).truth().decide(&self.symbols) else {
                    return Some(Shape::Within(Interval::new(0, 1)));
                };
                Linear::number(known.into())
            }
            Operation::Cast(from) | Operation::Bitcast(from) => {
                if self.scalar(from).bits() < scalar.bits() {
                    self.exact(from)?
                } else {
                    self.modular(from)?.clone()
                }
            }
            Operation::Unary(UnaryOp::Neg, inner) => self.modular(inner)?.times(-1)?,
            Operation::Unary(UnaryOp::Not, inner) => self.modular(inner)?.times(-1)?.plus(-1)?,
            Operation::Unary(op, inner) => {
                let Some(known) = self.as_constant(inner) else {
                    return Some(Shape::Within(Interval::new(0, scalar.bits().into())));
                };
                Linear::number(known.unary(op).as_integer())
            }
            Operation::Binary(op, left, right) => return self.binary(op, left, right, varies),
            Operation::Select {
                condition,
                then,
                otherwise,
            } => return Some(self.select(&self.get(condition).truth(), then, otherwise)),
            _ => return None,
        };
        Some(Shape::Integer(form))
    }

    fn as_constant(&self, value: Value) -> Option<Constant> {
        let number = self.modular(value)?.as_number()?;
        Some(Constant::from_integer(self.scalar(value), number))
    }

    fn select(&mut self, condition: &Truth, then: Value, otherwise: Value) -> Shape {
        if let Some(known) = condition.decide(&self.symbols) {
            return self.get(if known { then } else { otherwise }).shape.clone();
        }
        let [then, otherwise] = [(true, then), (false, otherwise)].map(|(taken, value)| {
            let path = self.symbols.path();
            condition.assume(taken, &mut self.symbols);
            let range = self.range(&self.get(value).shape, self.scalar(value));
            self.symbols.restore(path);
            range
        });
        Shape::Within(then.hull(otherwise))
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value, varies: Varies) -> Option<Shape> {
        let known = (self.as_constant(left), self.as_constant(right));
        if let (Some(left), Some(right)) = known {
            return Some(Abstract::constant(left.binary(op, right)?).shape);
        }
        let width = self.scalar(left).bits();
        let power = known.1.map(Constant::bits).filter(|by| *by < width.into());
        let (one, other) = (self.modular(left)?, self.modular(right)?);
        let form = match (op, known) {
            (BinaryOp::Add, _) => one.plus_times(other, 1)?,
            (BinaryOp::Sub, _) => one.minus(other)?,
            (BinaryOp::Mul, (_, Some(_))) => one.times(other.constant)?,
            (BinaryOp::Mul, (Some(_), _)) => other.times(one.constant)?,
            (BinaryOp::Shl, (_, Some(_))) => one.times(1 << power?)?,
            (BinaryOp::Shr, (_, Some(_))) => {
                let dividend = self.exact(left)?;
                self.symbols.quotient(&dividend, 1 << power?)?
            }
            (BinaryOp::And, (Some(_), _)) => return self.binary(op, right, left, varies),
            (BinaryOp::And, (_, Some(mask)))
                if mask.as_integer() > 0 && (mask.bits() + 1).is_power_of_two() =>
            {
                self.remainder(&one.clone(), mask.as_integer() + 1)?
            }
            _ => return self.nonlinear(op, left, right, varies),
        };
        Some(Shape::Integer(form))
    }

    /// The remainder that is never negative.
    fn remainder(&mut self, dividend: &Linear, divisor: i128) -> Option<Linear> {
        let Interval { low, high } = self.symbols.bounds(dividend)?;
        let laps = low.div_euclid(divisor);
        if laps == high.div_euclid(divisor) {
            return dividend.clone().plus(-laps * divisor);
        }
        dividend.plus_times(&self.symbols.quotient(dividend, divisor)?, -divisor)
    }

    fn nonlinear(
        &mut self,
        op: BinaryOp,
        left: Value,
        right: Value,
        varies: Varies,
    ) -> Option<Shape> {
        let (one, a) = self.exact_with_range(left)?;
        let (other, b) = self.exact_with_range(right)?;
        let natural = a.low >= 0 && b.low >= 0;
        let divisor = other.as_number().filter(|divisor| natural && *divisor > 0);
        let range = match (op, divisor) {
            (BinaryOp::Div, Some(by)) => {
                return self.symbols.quotient(&one, by).map(Shape::Integer);
            }
            (BinaryOp::Rem, Some(by)) => return self.remainder(&one, by).map(Shape::Integer),
            (BinaryOp::Min | BinaryOp::Max, _) => {
                let extreme = self.extreme(op, [(one, a), (other, b)], varies);
                return extreme.map(Shape::Integer);
            }
            _ => range_of(op, a, b)?,
        };
        Some(Shape::Within(range))
    }

    fn extreme(
        &mut self,
        op: BinaryOp,
        [(one, a), (other, b)]: [(Linear, Interval); 2],
        varies: Varies,
    ) -> Option<Linear> {
        let (sign, range) = match op {
            BinaryOp::Max => (1, Interval::new(a.low.max(b.low), a.high.max(b.high))),
            _ => (-1, Interval::new(a.low.min(b.low), a.high.min(b.high))),
        };
        let lead = self.symbols.bounds(&one.minus(&other)?.times(sign)?)?;
        if lead.low >= 0 || lead.high <= 0 {
            return Some(if lead.low >= 0 { one } else { other });
        }
        let symbol = self.symbols.opaque(range, varies);
        self.symbols.define(symbol, sign, &one);
        self.symbols.define(symbol, sign, &other);
        Some(Linear::symbol(symbol))
    }
}

/// The multiple of the type's size that brings all of `range` into `whole`, if one does.
fn unwrapping_shift(range: Interval, whole: Interval) -> Option<i128> {
    let size = whole.span() + 1;
    let laps = range.low.checked_sub(whole.low)?.div_euclid(size);
    let shift = laps.checked_mul(-size)?;
    (range.high.checked_add(shift)? <= whole.high).then_some(shift)
}

/// The results of `op` before any wrap.
fn range_of(op: BinaryOp, a: Interval, b: Interval) -> Option<Interval> {
    // Code that never runs has empty ranges.
    if a.low > a.high || b.low > b.high {
        return None;
    }
    let natural = a.low >= 0 && b.low >= 0;
    let magnitude = |range: Interval| range.low.abs().max(range.high.abs());
    Some(match op {
        BinaryOp::Mul => {
            let corner = |x: i128, y| x.checked_mul(y).map(|at| Interval::new(at, at));
            let low = corner(a.low, b.low)?.hull(corner(a.low, b.high)?);
            low.hull(corner(a.high, b.low)?)
                .hull(corner(a.high, b.high)?)
        }
        BinaryOp::Div if natural => Interval::new(a.low / b.high.max(1), a.high / b.low.max(1)),
        BinaryOp::Div => Interval::new(-magnitude(a), magnitude(a)),
        BinaryOp::Rem => {
            let most = (magnitude(b) - 1).max(0);
            Interval::new(a.low.clamp(-most, 0), a.high.clamp(0, most))
        }
        BinaryOp::And => {
            let naturals = [a, b].into_iter().filter(|range| range.low >= 0);
            Interval::new(0, naturals.map(|range| range.high).min()?)
        }
        BinaryOp::Or | BinaryOp::Xor if natural => {
            let top = (a.high.max(b.high) as u128 + 1).next_power_of_two();
            Interval::new(0, top as i128 - 1)
        }
        BinaryOp::Shr if natural => Interval::new(0, a.high),
        BinaryOp::Shl if natural && b.high < 63 => Interval::new(a.low, a.high << b.high),
        _ => return None,
    })
}

#[test]
fn an_empty_range_gives_no_range() {
    let empty = Interval::new(0, -1);
    assert!(range_of(BinaryOp::Xor, empty, empty).is_none());
}
