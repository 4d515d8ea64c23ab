//! Finds linear recurrences: variables whose next values are `A × state + b`, as in an IIR filter.
//!
//! Any run of iterations is then such a map too, and two maps compose into one.

use std::collections::HashMap;

use crate::FpModel;
use crate::ir::BinaryOp::{Add, Div, Mul, Shl, Sub};
use crate::ir::structure::{any, operands, outer_assignments, walk};
use crate::ir::{For, Kernel, MathFn, Operation, Statement, UnaryOp, Value, Variable};

/// Composing two maps takes the cube of this many products.
const MOST_VARIABLES: usize = 6;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Affine {
    pub state: Vec<Variable>,
    /// What each variable may depend on after any number of iterations, itself included.
    pub sources: Vec<Sources>,
    /// Whether composing maps rounds no float.
    pub is_exact: bool,
}

/// How a value comes from the state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sources {
    /// A bit for each variable.
    bits: u8,
    /// Otherwise it is a copy of one of them, or of something else.
    pub is_computed: bool,
    /// Whether a product or a quotient is on the way.
    pub is_scaled: bool,
}

impl Sources {
    pub fn has(self, position: usize) -> bool {
        self.bits >> position & 1 == 1
    }

    pub fn positions(self) -> impl Iterator<Item = usize> + Clone {
        (0..MOST_VARIABLES).filter(move |own| self.has(*own))
    }

    fn with(self, other: Self) -> Self {
        Self {
            bits: self.bits | other.bits,
            is_computed: self.is_computed | other.is_computed,
            is_scaled: self.is_scaled | other.is_scaled,
        }
    }
}

/// The values and the variables of a loop's steps that come from the state.
#[derive(Default)]
pub struct Running {
    pub values: HashMap<Value, Sources>,
    pub variables: HashMap<Variable, Sources>,
}

impl Running {
    pub fn find(kernel: &Kernel, steps: &For, state: &[Variable]) -> Self {
        let mut running = Self::start(state);
        loop {
            let known = running.variables.clone();
            walk(&steps.body, |statement| running.follow(kernel, statement));
            if running.variables == known {
                return running;
            }
        }
    }

    fn start(state: &[Variable]) -> Self {
        let own = |at: usize| Sources {
            bits: 1 << at,
            ..Sources::default()
        };
        Self {
            variables: state.iter().copied().zip((0..).map(own)).collect(),
            ..Self::default()
        }
    }

    fn follow(&mut self, kernel: &Kernel, statement: &Statement) {
        let each = operands(kernel, statement).into_iter();
        let found = (each.filter_map(|own| self.values.get(&own).copied())).reduce(Sources::with);
        match (statement, found) {
            (&Statement::Set(variable, _), Some(found)) => {
                let own = self.variables.entry(variable).or_default();
                *own = own.with(found);
            }
            (&Statement::Let(value), Some(mut found)) => {
                let operation = kernel.operation(value);
                found.is_computed |= !matches!(operation, Operation::Select { .. });
                found.is_scaled |= is_product(operation);
                self.values.insert(value, found);
            }
            (&Statement::Let(value), None)
                if let Operation::Get(variable) = kernel.operation(value) =>
            {
                let found = self.variables.get(variable);
                self.values.extend(found.map(|own| (value, *own)));
            }
            _ => {}
        }
    }

    fn has(&self, value: Value) -> bool {
        self.values.contains_key(&value)
    }

    /// Whether the statement is linear in the running values that it uses.
    fn is_linear(&self, kernel: &Kernel, statement: &Statement) -> bool {
        let value = match *statement {
            _ if !operands(kernel, statement).iter().any(|own| self.has(*own)) => return true,
            Statement::Let(value) => value,
            _ => return matches!(statement, Statement::Set(..)),
        };
        match *kernel.operation(value) {
            Operation::Unary(UnaryOp::Neg, _) | Operation::Binary(Add | Sub, ..) => true,
            Operation::Binary(Mul, one, other) => !(self.has(one) && self.has(other)),
            Operation::Math(MathFn::MulAdd, ref all) => !(self.has(all[0]) && self.has(all[1])),
            Operation::Binary(Div, _, by) => kernel.type_of(by).scalar.is_float() && !self.has(by),
            Operation::Binary(Shl, _, by) | Operation::Select { condition: by, .. } => {
                !self.has(by)
            }
            _ => false,
        }
    }
}

fn is_product(operation: &Operation) -> bool {
    matches!(
        operation,
        Operation::Binary(Mul | Div, ..) | Operation::Math(..)
    )
}

impl Affine {
    /// The recurrence of `state`, and of the other variables that `steps` compute from it.
    pub(super) fn find(kernel: &Kernel, steps: &For, mut state: Vec<Variable>) -> Option<Self> {
        (state.len() <= MOST_VARIABLES).then_some(())?;
        let running = Running::find(kernel, steps, &state);
        let mut carried = outer_assignments(&steps.body).into_iter();
        if let Some(other) =
            carried.find(|own| running.variables.contains_key(own) && !state.contains(own))
        {
            state.push(other);
            return Self::find(kernel, steps, state);
        }
        let is_linear = !any(&steps.body, |one| !running.is_linear(kernel, one));
        let sources = Vec::from_iter(state.iter().map(|own| running.variables[own]));
        let is_exact = (state.iter().zip(&sources)).all(|(own, sources)| {
            !sources.is_computed || !kernel.variables[*own].scalar.is_float()
        });
        let may_round = kernel.fp_model != FpModel::Precise && !compensates(kernel, steps, &state);
        (is_linear && (is_exact || may_round)).then_some(Self {
            state,
            sources,
            is_exact,
        })
    }

    /// Whether composing two maps costs as much as many iterations do.
    pub fn is_heavy(&self) -> bool {
        self.entries().count() > 2
    }

    /// The row and the column of each coefficient of `A` that may not be zero.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize)> {
        let rows = self.sources.iter().enumerate();
        rows.flat_map(|(row, own)| own.positions().map(move |column| (row, column)))
    }
}

/// Whether the steps may take a value from itself to find its rounding error, as Kahan's sum does.
/// That is linear too, but composing maps would lose what it gains.
fn compensates(kernel: &Kernel, steps: &For, state: &[Variable]) -> bool {
    // What one iteration makes of the state, and what it makes of it by sums alone.
    let (mut all, mut unscaled) = (Running::start(state), Running::start(state));
    any(&steps.body, |statement| {
        all.follow(kernel, statement);
        let Statement::Let(value) = *statement else {
            unscaled.follow(kernel, statement);
            return false;
        };
        let operation = kernel.operation(value);
        if !is_product(operation) {
            unscaled.follow(kernel, statement);
        }
        let bits = |of: &Running, value| of.values.get(&value).map_or(0, |own| own.bits);
        let shared = match *operation {
            Operation::Binary(Add | Sub, one, other) => {
                bits(&unscaled, one) & bits(&unscaled, other)
            }
            Operation::Math(_, ref own) if let [one, other, term] = own[..] => {
                (bits(&all, one) | bits(&all, other)) & bits(&all, term) & !bits(&unscaled, term)
            }
            _ => 0,
        };
        shared != 0 && kernel.type_of(value).scalar.is_float()
    })
}
