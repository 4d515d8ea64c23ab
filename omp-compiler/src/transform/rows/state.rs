//! What the members of a row accumulate, and how they put it together.

use crate::analysis::recurrence::folds::Fold;
use crate::analysis::recurrence::{Combine, Place};
use crate::collective::{self, Combiner};
use crate::ir::BinaryOp::{Add, Max, Sub};
use crate::ir::CompareOp::{Gt, Ne};
use crate::ir::{
    BinaryOp, Block, Builder, Constant, For, Operation, Scalar, Statement, UnaryOp, Value, Variable,
};
use crate::transform::plain::distance;
use crate::transform::push_rewritten;

/// An element of a buffer, whose updates go to a variable.
struct Cell {
    element: Place,
    op: BinaryOp,
    total: Variable,
    /// Its index plus 1, once the loop has reached it.
    place: Variable,
}

impl Cell {
    fn write(&self, builder: &mut Builder) {
        let Place::Element(memory, _, scalar) = self.element else {
            unreachable!("a cell is in memory")
        };
        let place = builder.get(self.place);
        let is_reached = builder.compare_with(Ne, place, 0);
        builder.if_then(is_reached, |builder| {
            let index = builder.binary_with(Sub, place, 1);
            let (old, total) = (builder.load(scalar, memory, index), builder.get(self.total));
            let new = builder.binary(self.op, old, total);
            builder.store(memory, index, new);
        });
    }
}

/// Does what the loop would have done, given its `totals` in the order of [`Fold::scalars`].
pub fn hand_over(builder: &mut Builder, fold: &Fold, totals: &[Variable]) {
    let mut totals = totals.iter().copied();
    let mut next = || totals.next().expect("there is a total for each scalar");
    for recurrence in &fold.recurrences {
        for &place in &recurrence.state {
            match (place, recurrence.operator()) {
                (Place::Variable(variable), _) => {
                    let total = builder.get(next());
                    builder.set(variable, total);
                }
                (element, op) => Cell {
                    element,
                    op: op.expect("only variables are selected"),
                    total: next(),
                    place: next(),
                }
                .write(builder),
            }
        }
        if recurrence.operator().is_none() {
            next();
        }
    }
}

pub struct State {
    /// In the order of [`Fold::scalars`].
    pub variables: Vec<Variable>,
    /// How the variables combine, so many at a time. A selection ends with the iteration that chose
    /// it, counted from 1.
    rules: Vec<(Combine, usize)>,
    cells: Vec<Cell>,
    /// Each selection's key and iteration.
    stamps: Vec<[Variable; 2]>,
}

impl State {
    /// Only the thread for which `is_first` holds keeps what its sums start with.
    pub fn start(builder: &mut Builder, fold: &Fold, is_first: Value, counter: Scalar) -> Self {
        let (mut variables, mut rules) = (Vec::new(), Vec::new());
        let (mut cells, mut stamps) = (Vec::new(), Vec::new());
        let zero = builder.number(counter, 0);
        for recurrence in &fold.recurrences {
            let (element, before) = (recurrence.state[0], variables.len());
            variables.extend(recurrence.state.iter().filter_map(|place| match place {
                Place::Variable(variable) => Some(*variable),
                Place::Element(..) => None,
            }));
            let Some(op) = recurrence.operator() else {
                let stamp = builder.variable(zero);
                stamps.push([variables[before], stamp]);
                variables.push(stamp);
                rules.push((recurrence.combine, variables.len() - before));
                continue;
            };
            rules.push((recurrence.combine, 1));
            let identity =
                builder.constant(Constant::identity(op, element.scalar(&builder.kernel)));
            if let Place::Variable(variable) = element {
                let initial = builder.get(variable);
                let own = builder.select(is_first, initial, identity);
                builder.set(variable, own);
            } else {
                let [total, place] = [identity, zero].map(|value| builder.variable(value));
                variables.extend([total, place]);
                rules.push((Combine::Operator(Max), 1));
                cells.push(Cell {
                    element,
                    op,
                    total,
                    place,
                });
            }
        }
        Self {
            variables,
            rules,
            cells,
            stamps,
        }
    }

    /// Writes part of the body of `range`, so that it updates only these variables.
    pub fn redirect(&self, builder: &mut Builder, block: Block, range: &For) {
        let note = |builder: &mut Builder, variable: Variable, number: Value| {
            let number = builder.cast(number, builder.kernel.variables[variable].scalar);
            let number = builder.binary_with(Add, number, 1);
            builder.set(variable, number);
        };
        for statement in block {
            if let Some((place @ Place::Element(_, index, _), value, writes)) =
                Place::touched(&builder.kernel, &statement)
                && let Some(cell) = self.cells.iter().find(|cell| cell.element == place)
            {
                if writes {
                    builder.set(cell.total, value);
                    note(builder, cell.place, index);
                    continue;
                }
                builder.kernel.values[value].operation = Operation::Get(cell.total);
            }
            for [key, stamp] in &self.stamps {
                if let Statement::Set(variable, value) = statement
                    && variable == *key
                {
                    let mut iteration = distance(builder, range.start, range.index);
                    // A key that stays keeps its iteration, which decides between two zeros.
                    if let Operation::Select {
                        condition,
                        otherwise,
                        ..
                    } = *builder.kernel.operation(value)
                        && *builder.kernel.operation(otherwise) == Operation::Get(variable)
                    {
                        let old = builder.get(*stamp);
                        let old = builder.binary_with(Sub, old, 1);
                        let new = builder.cast(iteration, builder.scalar_of(old));
                        iteration = builder.select(condition, new, old);
                    }
                    note(builder, *stamp, iteration);
                }
            }
            push_rewritten(builder, statement, |builder, inner| {
                self.redirect(builder, inner, range)
            });
        }
    }

    pub fn write_cells(&self, builder: &mut Builder) {
        for cell in &self.cells {
            cell.write(builder);
        }
    }

    /// That of no iterations. A selection keeps what it has now, which no choice loses to.
    pub fn identity(&self, builder: &mut Builder) -> Vec<Value> {
        let (mut values, mut at) = (self.get(builder), 0);
        for &(combine, count) in &self.rules {
            at += count;
            let op = match combine {
                Combine::Operator(op) => op,
                Combine::Selection(_) => Add,
            };
            let scalar = builder.scalar_of(values[at - 1]);
            values[at - 1] = builder.constant(Constant::identity(op, scalar));
        }
        values
    }

    /// Adds a variable that is no part of the fold.
    pub fn include(&mut self, variable: Variable, op: BinaryOp) {
        self.variables.push(variable);
        self.rules.push((Combine::Operator(op), 1));
    }

    pub fn get(&self, builder: &mut Builder) -> Vec<Value> {
        collective::get(builder, &self.variables)
    }

    pub fn set(&self, builder: &mut Builder, values: &[Value]) {
        collective::set(builder, &self.variables, values);
    }
}

impl Combiner for State {
    /// It gives the same whichever comes first.
    fn combine(&self, builder: &mut Builder, one: &[Value], other: &[Value]) -> Vec<Value> {
        let mut result = Vec::new();
        for rule in &self.rules {
            let (one, other) = (&one[result.len()..], &other[result.len()..]);
            match *rule {
                (Combine::Operator(op), _) => result.push(builder.binary(op, one[0], other[0])),
                (Combine::Selection(beats), count) => {
                    // As in the serial loop, the later one wins only if it beats the earlier.
                    let is_later = builder.compare(Gt, other[count - 1], one[count - 1]);
                    let wins = builder.compare(beats, other[0], one[0]);
                    let loses = builder.compare(beats, one[0], other[0]);
                    let stays = builder.unary(UnaryOp::Not, loses);
                    let takes = builder.select(is_later, wins, stays);
                    let pairs = one.iter().zip(other).take(count);
                    result.extend(pairs.map(|(one, other)| builder.select(takes, *other, *one)));
                }
            }
        }
        result
    }
}
