//! Finds recurrences: state that a loop changes only by combining it with other values.
//!
//! [`path`] follows a running value through a def-use [`Graph`], and is the one place that knows how
//! an update may be spelt. The rest ask it questions:
//!
//! | Question | Asked for |
//! |---|---|
//! | [`Graph::total`] | Sharing an inner loop among threads ([`folds`], [`scans`]), and slicing a contraction |
//! | [`Graph::scatter`] | Histograms, and array reductions through atomics |
//! | [`Graph::updates`] | Undecided dependences |
//! | [`Sums`] | Fusing floats, and bounding integers |
//!
//! A `reduction` clause may name any function, so [`clauses`] proves one on symbolic terms.

pub mod affine;
pub mod clauses;
pub mod cursors;
pub mod delays;
pub mod folds;
mod graph;
mod path;
pub mod scans;
mod sums;
mod updates;

pub use self::graph::Graph;
use self::path::Path;
pub use self::path::Step;
pub use self::sums::{LEAST_CONSTANT_TRIPS, Sums, Term, has_multiply_add};
pub use self::updates::{Key, Update};
use crate::ir::{
    BinaryOp, CompareOp, Kernel, Label, Memory, Operation, Scalar, Statement, Value, Variable,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recurrence {
    /// The outermost loop that carries it, of those that the graph covers.
    pub along: Label,
    /// One place, or a selection's key and then what goes with it. A scatter's is its first element.
    pub state: Vec<Place>,
    pub combine: Combine,
    /// Whether every order of the iterations gives the same bits.
    pub commutes: bool,
    pub usage: Usage,
    pub steps: Vec<Step>,
}

/// An associative way to combine two states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    Operator(BinaryOp),
    /// `if x beats key { key = x; other = ..; }`, as in a search for the greatest element's place.
    Selection(CompareOp),
}

/// What the loop does with the state.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Usage {
    /// Only the last value matters, since nothing else reads a running one.
    Total {
        /// The running values.
        values: Vec<Value>,
        /// Whether each step that runs counts, unless a condition skips an assignment.
        keeps_every_step: bool,
    },
    /// Each update picks an element of a buffer. These are the ones that are not atomic already.
    Scatter(Vec<Update>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    Variable(Variable),
    /// With its index and its type.
    Element(Memory, Value, Scalar),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Storage {
    Variable(Variable),
    Memory(Memory),
}

impl Place {
    /// The place that a statement touches, the value that it gives or takes, and whether it writes.
    pub fn touched(kernel: &Kernel, statement: &Statement) -> Option<(Self, Value, bool)> {
        let element = |memory, index, value, writes| {
            (
                Self::Element(memory, index, kernel.type_of(value).scalar),
                value,
                writes,
            )
        };
        Some(match *statement {
            Statement::Set(variable, value) => (Self::Variable(variable), value, true),
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => element(memory, index, value, true),
            Statement::Let(value) => match *kernel.operation(value) {
                Operation::Get(variable) => (Self::Variable(variable), value, false),
                Operation::Load { memory, index, .. } => element(memory, index, value, false),
                Operation::Atomic { memory, index, .. } => element(memory, index, value, true),
                _ => return None,
            },
            _ => return None,
        })
    }

    pub fn scalar(self, kernel: &Kernel) -> Scalar {
        match self {
            Self::Variable(variable) => kernel.variables[variable].scalar,
            Self::Element(.., scalar) => scalar,
        }
    }

    pub fn storage(self) -> Storage {
        match self {
            Self::Variable(variable) => Storage::Variable(variable),
            Self::Element(memory, ..) => Storage::Memory(memory),
        }
    }
}

impl Recurrence {
    pub fn operator(&self) -> Option<BinaryOp> {
        match self.combine {
            Combine::Operator(op) => Some(op),
            Combine::Selection(_) => None,
        }
    }
}

impl Graph<'_> {
    /// The recurrence of one variable or element, which `is_state` picks out of `storage`. The
    /// graph must be of a loop.
    pub fn total(&self, storage: Storage, is_state: impl Fn(Place) -> bool) -> Option<Recurrence> {
        let accesses = self.accesses(storage);
        let is_own = |at: &usize| is_state(self.place(*at));
        let [reads, writes] = [&accesses.reads, &accesses.writes]
            .map(|all| Vec::from_iter(all.iter().copied().filter(is_own)));
        let is_state = |place: Place| place.storage() == storage && is_state(place);
        let mut path = self.follow(&reads, &is_state, usize::MAX)?;
        path.writes.sort_unstable();
        (path.writes == writes).then_some(())?;

        let repeat = self.nodes[*writes.first()?].repeat;
        let is_chain = !path.forks && reads.iter().all(|at| self.nodes[*at].repeat == repeat);
        let mut state = vec![self.place(writes[0])];
        let combine = match path.steps.iter().find_map(|step| step.beats) {
            None => Combine::Operator(operator(&path.steps)?),
            Some(beats) => {
                // A thread notes the iteration of its choice. It runs any inner loop in order.
                let is_once = is_chain && path.steps.len() == 1;
                (is_once && path.variables.is_empty()).then_some(())?;
                state.extend(self.companions(&path)?);
                Combine::Selection(beats)
            }
        };
        // An inner loop may keep the sum in a variable of its own, as `fold` does.
        let is_inner_sum = |variable: &Variable| {
            let mut reads = self.accesses(Storage::Variable(*variable)).reads.iter();
            reads.any(|at| self.update(*at).is_some_and(|own| own.steps == path.steps))
        };
        let usage = Usage::Total {
            keeps_every_step: is_chain && path.merged.iter().all(is_inner_sum),
            values: path.values.into_iter().collect(),
        };
        self.recurrence(&writes, state, combine, usage, path.steps)
    }

    /// What a selection sets beside its key, if nothing else in the loop touches that.
    fn companions(&self, path: &Path) -> Option<Vec<Place>> {
        let inside = (path.guards.iter()).flat_map(|at| at + 1..self.nodes[*at].end);
        let others = inside.filter(|at| !path.writes.contains(at));
        let written = others.filter_map(|at| self.access(at).filter(|own| own.2));
        let each = written.map(|(place, ..)| {
            let own = self.accesses(place.storage());
            let is_alone =
                own.reads.is_empty() && own.writes.len() == 1 && own.declaration.is_none();
            (is_alone && matches!(place, Place::Variable(_))).then_some(place)
        });
        each.collect()
    }

    /// The recurrence of a buffer that the block only updates, all by one operator.
    pub fn scatter(&self, memory: Memory) -> Option<Recurrence> {
        let accesses = self.accesses(Storage::Memory(memory));
        let updates = self.updates(memory);
        let mut steps = Vec::from_iter(updates.iter().flat_map(|own| own.steps.iter().copied()));
        let (writes, mut stores) = (&accesses.writes, 0);
        let first = self.place(*writes.first()?);
        for &at in writes {
            let (result, scalar) = (self.value(at), self.place(at).scalar(self.kernel));
            (scalar == first.scalar(self.kernel)).then_some(())?;
            let (Statement::Let(_), &Operation::Atomic { op, value, .. }) =
                (self.nodes[at].statement, self.kernel.operation(result))
            else {
                stores += 1;
                continue;
            };
            self.users(result).next().is_none().then_some(())?;
            steps.push(Step {
                check: self.checks(result).first().map(|own| (own.1, own.2)),
                ..Step::new(result, op.binary()?, value)
            });
        }
        ([accesses.reads.len(), stores] == [updates.len(); 2]).then_some(())?;
        let combine = Combine::Operator(operator(&steps)?);
        self.recurrence(writes, vec![first], combine, Usage::Scatter(updates), steps)
    }

    fn recurrence(
        &self,
        writes: &[usize],
        state: Vec<Place>,
        combine: Combine,
        usage: Usage,
        steps: Vec<Step>,
    ) -> Option<Recurrence> {
        let outermost = writes.iter().find_map(|at| self.loops(*at).last());
        Some(Recurrence {
            along: self.along.or(outermost.map(|at| self.label(at)))?,
            commutes: match combine {
                Combine::Operator(BinaryOp::Min | BinaryOp::Max) => true,
                Combine::Operator(_) => !state[0].scalar(self.kernel).is_float(),
                Combine::Selection(_) => false,
            },
            state,
            combine,
            usage,
            steps,
        })
    }
}

/// The one associative operator of all these steps.
fn operator(steps: &[Step]) -> Option<BinaryOp> {
    use BinaryOp::{Div, Shl, Shr};
    let op = steps.first()?.kind();
    (!matches!(op, Div | Shl | Shr) && steps.iter().all(|step| step.kind() == op)).then_some(op)
}
