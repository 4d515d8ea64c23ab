//! The maps `state ↦ A × state + b` that runs of a linear recurrence make.
//!
//! A run's `b` is what its steps make of zeros, and its `A` is their derivative. Products of floats can
//! overflow, underflow or cancel where the serial loop's values don't, so each use of `A` is watched.

use std::collections::HashMap;

use crate::analysis::recurrence::affine::{Affine, Running};
use crate::ir::BinaryOp::{Add, And, Max, Mul, Or, Sub};
use crate::ir::CompareOp::{Gt, Le, Lt, Ne};
use crate::ir::{
    Block, Builder, Constant, For, MathFn, Operation, Scalar, Statement, UnaryOp, Value, Variable,
};
use crate::transform::push_rewritten;

/// The largest coefficient that is trusted. The serial loop's own errors grow by as much.
const MOST_GROWTH: f64 = (1 << 20) as f64;
/// The same among variables that feed each other, where a product of maps cancels and so loses more.
const MOST_COUPLED_GROWTH: f64 = 8.0;
/// What a coefficient that underflows leaves of a number below this is about to underflow too.
const HARMLESS: f64 = 16.0;

/// A map is `b` and then the entries of `A`. The recurrence's own variables hold `b`.
pub struct Maps<'a> {
    affine: &'a Affine,
    pub coefficients: Vec<Variable>,
    pub doubt: Option<Variable>,
}

impl<'a> Maps<'a> {
    pub fn declare(builder: &mut Builder, affine: &'a Affine) -> Self {
        let mut maps = Self {
            affine,
            coefficients: Vec::new(),
            doubt: None,
        };
        let ones = maps.identity(builder).split_off(affine.state.len());
        maps.coefficients = Vec::from_iter(ones.into_iter().map(|own| builder.variable(own)));
        let none = builder.boolean(false);
        maps.doubt = (!affine.is_exact).then(|| builder.variable(none));
        maps
    }

    fn scalar(&self, builder: &Builder, row: usize) -> Scalar {
        builder.kernel.variables[self.affine.state[row]].scalar
    }

    pub fn identity(&self, builder: &mut Builder) -> Vec<Value> {
        let offsets = (0..self.affine.state.len()).map(|row| match self.scalar(builder, row) {
            scalar if scalar.is_float() => Constant::identity(Add, scalar),
            scalar => Constant::from_integer(scalar, 0),
        });
        let entries = (self.affine.entries()).map(|(row, column)| {
            Constant::from_integer(self.scalar(builder, row), (row == column).into())
        });
        let constants = Vec::from_iter(offsets.chain(entries));
        Vec::from_iter(constants.into_iter().map(|own| builder.constant(own)))
    }

    fn entry(&self, map: &[Value], place: (usize, usize)) -> Option<Value> {
        let at = self.affine.entries().position(|own| own == place)?;
        Some(map[self.affine.state.len() + at])
    }

    /// `start`, if any, plus the product of a row of `map` and a column, in which `None` is zero.
    fn product(
        &self,
        builder: &mut Builder,
        (map, row): (&[Value], usize),
        column: impl Fn(usize) -> Option<Value>,
        start: Option<Value>,
    ) -> Value {
        let (sources, scalar) = (self.affine.sources[row], self.scalar(builder, row));
        let pairs =
            (sources.positions()).filter_map(|at| self.entry(map, (row, at)).zip(column(at)));
        let total = pairs.fold(start, |total, (coefficient, value)| {
            Some(match total {
                // It copies one variable at most, and keeps its bits.
                _ if !sources.is_computed => {
                    let takes = builder.compare_with(Ne, coefficient, 0);
                    let other = total.unwrap_or_else(|| builder.number(scalar, 0));
                    builder.select(takes, value, other)
                }
                None => builder.binary(Mul, coefficient, value),
                Some(total) if scalar.is_float() => {
                    builder.math(MathFn::MulAdd, &[coefficient, value, total])
                }
                Some(total) => {
                    let term = builder.binary(Mul, coefficient, value);
                    builder.binary(Add, total, term)
                }
            })
        });
        total.expect("each variable depends on itself")
    }

    fn offsets(&self, builder: &mut Builder, state: &[Value], map: &[Value]) -> Vec<Value> {
        Vec::from_iter((0..self.affine.state.len()).map(|row| {
            let result = self.product(builder, (map, row), |at| Some(state[at]), Some(map[row]));
            if self.rounds(builder, row) {
                self.watch(builder, (map, row), state, result);
            }
            result
        }))
    }

    fn rounds(&self, builder: &Builder, row: usize) -> bool {
        self.affine.sources[row].is_computed && self.scalar(builder, row).is_float()
    }

    pub fn compose(&self, builder: &mut Builder, early: &[Value], late: &[Value]) -> Vec<Value> {
        let mut map = self.offsets(builder, early, late);
        map.extend(self.affine.entries().map(|(row, column)| {
            self.product(
                builder,
                (late, row),
                |at| self.entry(early, (at, column)),
                None,
            )
        }));
        map
    }

    pub fn apply(&self, builder: &mut Builder, state: &[Value], map: &[Value]) -> Vec<Value> {
        let mut result = self.identity(builder);
        for (row, value) in self.offsets(builder, state, map).into_iter().enumerate() {
            result[row] = value;
            if self.rounds(builder, row) {
                let size = builder.math(MathFn::Abs, &[value]);
                let limit = float(builder, size, f64::INFINITY);
                let is_finite = builder.compare(Lt, size, limit);
                self.doubt_unless(builder, is_finite);
            }
        }
        result
    }

    fn doubt_unless(&self, builder: &mut Builder, holds: Value) {
        let doubt = self.doubt.expect("the recurrence rounds");
        let (before, fails) = (builder.get(doubt), builder.unary(UnaryOp::Not, holds));
        let after = builder.binary(Or, before, fails);
        builder.set(doubt, after);
    }

    /// Doubts the `result` of a row whose coefficients are too large, or have underflowed to its cost.
    fn watch(
        &self,
        builder: &mut Builder,
        (map, row): (&[Value], usize),
        state: &[Value],
        result: Value,
    ) {
        let sources = &self.affine.sources;
        let own = sources[row].positions();
        let computed = own.clone().filter(|at| sources[*at].is_computed);
        let coefficient = largest(
            builder,
            computed.filter_map(|at| self.entry(map, (row, at))),
        );
        let limit = match own.clone().any(|at| at != row && sources[at].has(row)) {
            true => float(builder, result, MOST_COUPLED_GROWTH),
            false => float(builder, result, MOST_GROWTH),
        };
        let is_tame = builder.compare(Le, coefficient, limit);
        self.doubt_unless(builder, is_tame);
        if !sources[row].is_scaled {
            return;
        }
        let least = match builder.scalar_of(result) {
            Scalar::F32 => f32::MIN_POSITIVE.into(),
            _ => f64::MIN_POSITIVE,
        };
        let [least, inverse, harmless] =
            [least, 1.0 / least, HARMLESS].map(|own| float(builder, result, own));
        let (input, size) = (
            largest(builder, own.map(|at| state[at])),
            largest(builder, [result]),
        );
        let hidden = builder.binary(Mul, size, inverse);
        let hidden = builder.binary(Max, hidden, harmless);
        let tests = [
            builder.compare(Lt, coefficient, least),
            builder.compare(Gt, input, hidden),
        ];
        let is_lost = builder.binary(And, tests[0], tests[1]);
        let is_kept = builder.unary(UnaryOp::Not, is_lost);
        self.doubt_unless(builder, is_kept);
    }

    /// The body of `steps`, with statements that update the coefficients too.
    pub fn differentiate(&self, builder: &mut Builder, steps: &For) -> Block {
        let state = &self.affine.state;
        let places = self
            .affine
            .entries()
            .map(|(row, column)| (state[row], column));
        let mut derivatives = Derivatives {
            running: Running::find(&builder.kernel, steps, state),
            columns: state.len(),
            values: HashMap::new(),
            variables: places.zip(self.coefficients.iter().copied()).collect(),
        };
        builder.block(|builder| derivatives.block(builder, steps.body.clone()))
    }
}

/// `number`, in the type of `like`.
fn float(builder: &mut Builder, like: Value, number: f64) -> Value {
    builder.constant(Constant::from_float(builder.scalar_of(like), number))
}

/// The greatest magnitude.
fn largest(builder: &mut Builder, values: impl IntoIterator<Item = Value>) -> Value {
    let sizes = Vec::from_iter(
        values
            .into_iter()
            .map(|own| builder.math(MathFn::Abs, &[own])),
    );
    let largest = sizes
        .into_iter()
        .reduce(|one, other| builder.binary(Max, one, other));
    largest.expect("there is a value")
}

/// By each variable of the state, as it was when the run began. One that is absent is zero.
struct Derivatives {
    running: Running,
    columns: usize,
    values: HashMap<(Value, usize), Value>,
    variables: HashMap<(Variable, usize), Variable>,
}

impl Derivatives {
    fn block(&mut self, builder: &mut Builder, block: Block) {
        for statement in block {
            let plain = statement.without_blocks();
            push_rewritten(builder, statement, |builder, inner| {
                self.block(builder, inner)
            });
            (0..self.columns).for_each(|column| self.statement(builder, &plain, column));
        }
    }

    fn statement(&mut self, builder: &mut Builder, statement: &Statement, column: usize) {
        match *statement {
            Statement::Declare(variable)
                if self
                    .running
                    .variables
                    .get(&variable)
                    .is_some_and(|own| own.has(column)) =>
            {
                let zero = builder.number(builder.kernel.variables[variable].scalar, 0);
                self.variables
                    .insert((variable, column), builder.variable(zero));
            }
            Statement::Set(variable, value)
                if let Some(own) = self.variables.get(&(variable, column)) =>
            {
                let derivative = self.or_zero(builder, value, column);
                builder.set(*own, derivative);
            }
            Statement::Let(value) => {
                let derivative = self.compute(builder, value, column);
                self.values
                    .extend(derivative.map(|own| ((value, column), own)));
            }
            _ => {}
        }
    }

    fn or_zero(&self, builder: &mut Builder, value: Value, column: usize) -> Value {
        let known = self.values.get(&(value, column)).copied();
        known.unwrap_or_else(|| builder.number(builder.scalar_of(value), 0))
    }

    fn compute(&self, builder: &mut Builder, value: Value, column: usize) -> Option<Value> {
        let of = |value: Value| self.values.get(&(value, column)).copied();
        let sum = |builder: &mut Builder, op, terms: [Option<Value>; 2]| match terms {
            [Some(one), Some(other)] => Some(builder.binary(op, one, other)),
            [None, Some(other)] if op == Sub => Some(builder.unary(UnaryOp::Neg, other)),
            [one, other] => one.or(other),
        };
        let (mut operation, scalar) = (
            builder.kernel.operation(value).clone(),
            builder.scalar_of(value),
        );
        match operation {
            Operation::Get(variable) => {
                Some(builder.get(*self.variables.get(&(variable, column))?))
            }
            _ if operation
                .operands()
                .into_iter()
                .all(|own| of(own).is_none()) =>
            {
                None
            }
            Operation::Binary(op @ (Add | Sub), one, other) => {
                sum(builder, op, [of(one), of(other)])
            }
            Operation::Math(_, ref all) => {
                let [one, other] = [all[0], all[1]].map(|own| of(own).unwrap_or(own));
                let product = of(all[0])
                    .or(of(all[1]))
                    .map(|_| builder.binary(Mul, one, other));
                sum(builder, Add, [product, of(all[2])])
            }
            Operation::Select {
                condition,
                then,
                otherwise,
            } => {
                let [then, otherwise] =
                    [then, otherwise].map(|own| self.or_zero(builder, own, column));
                Some(builder.select(condition, then, otherwise))
            }
            // The rest have one running operand, in which they are linear.
            _ => {
                operation.for_each_operand(|own| *own = of(*own).unwrap_or(*own));
                Some(builder.compute(scalar, operation))
            }
        }
    }
}
