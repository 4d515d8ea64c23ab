//! What a run of iterations does to the variables that a scan carries.

use super::affine::Maps;
use crate::analysis::recurrence::affine::Affine;
use crate::analysis::recurrence::folds::Fold;
use crate::analysis::recurrence::scans::only_steps;
use crate::collective::{self, Combiner};
use crate::ir::{Builder, For, Scalar, Value, Variable};
use crate::transform::rows::state::State;

/// Its scalars are those of [`Fold::scalars`]. A state is a summary too, whose coefficients mean nothing.
pub struct Summary<'a> {
    totals: State,
    maps: Maps<'a>,
    variables: Vec<Variable>,
}

impl<'a> Summary<'a> {
    pub fn declare(
        builder: &mut Builder,
        fold: &Fold,
        affine: &'a Affine,
        counter: Scalar,
    ) -> Self {
        let keeps_values = builder.boolean(true);
        let totals = State::start(builder, fold, keeps_values, counter);
        let maps = Maps::declare(builder, affine);
        Self {
            variables: [&totals.variables[..], &affine.state, &maps.coefficients].concat(),
            totals,
            maps,
        }
    }

    /// A loop with no effects that extends the summary in the variables by its iterations.
    pub fn steps(&self, builder: &mut Builder, range: &For) -> For {
        let steps = only_steps(&builder.kernel, range, self.variables.iter().copied());
        let body = self.maps.differentiate(builder, &steps);
        For {
            body: builder.block(|builder| self.totals.redirect(builder, body, range)),
            ..steps
        }
    }

    pub fn position(&self, variable: Variable) -> usize {
        let position = self.variables.iter().position(|own| *own == variable);
        position.expect("the loop carries it")
    }

    pub fn identity(&self, builder: &mut Builder) -> Vec<Value> {
        [self.totals.identity(builder), self.maps.identity(builder)].concat()
    }

    /// The state after iterations that start from `state`.
    pub fn apply(&self, builder: &mut Builder, state: &[Value], summary: &[Value]) -> Vec<Value> {
        let at = self.totals.variables.len();
        let totals = self.totals.combine(builder, state, summary);
        [
            totals,
            self.maps.apply(builder, &state[at..], &summary[at..]),
        ]
        .concat()
    }

    /// Whether this thread has computed a float that may be far from the serial loop's, if it can.
    pub fn doubt(&self, builder: &mut Builder) -> Option<Value> {
        self.maps.doubt.map(|own| builder.get(own))
    }

    pub fn forget_doubt(&self, builder: &mut Builder) {
        let none = builder.boolean(false);
        self.maps.doubt.inspect(|own| builder.set(*own, none));
    }

    pub fn get(&self, builder: &mut Builder) -> Vec<Value> {
        collective::get(builder, &self.variables)
    }

    pub fn set(&self, builder: &mut Builder, values: &[Value]) {
        collective::set(builder, &self.variables, values);
    }
}

impl Combiner for Summary<'_> {
    fn combine(&self, builder: &mut Builder, early: &[Value], late: &[Value]) -> Vec<Value> {
        let at = self.totals.variables.len();
        let totals = self.totals.combine(builder, early, late);
        [
            totals,
            self.maps.compose(builder, &early[at..], &late[at..]),
        ]
        .concat()
    }

    fn commutes(&self) -> bool {
        self.maps.coefficients.is_empty()
    }
}
