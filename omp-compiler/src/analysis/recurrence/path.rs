//! Follows a running value from its reads to its writes, and fails where anything else uses it.

use std::collections::BTreeSet;

use super::graph::{Graph, within};
use super::{Place, Storage};
use crate::ir::BinaryOp::{Add, And, Div, Max, Min, Mul, Or, Shl, Shr, Sub, Xor};
use crate::ir::{
    BinaryOp, CompareOp, MathFn, Operation, Scalar, SiteId, Statement, Value, Variable,
};

/// One operation that combines a running value with an operand that doesn't depend on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// Its result, or the condition of its `If`.
    pub value: Value,
    pub op: BinaryOp,
    pub operand: Value,
    /// What the operand is first multiplied by, as in `a.mul_add(b, sum)`.
    pub factor: Option<Value>,
    /// Set if a `Min` or a `Max` is spelt as this comparison of the operand with the running value.
    /// It then keeps a NaN that is there.
    pub beats: Option<CompareOp>,
    /// Its overflow check.
    pub check: Option<(Value, SiteId)>,
}

impl Step {
    pub(super) fn new(value: Value, op: BinaryOp, operand: Value) -> Self {
        Self {
            value,
            op,
            operand,
            factor: None,
            beats: None,
            check: None,
        }
    }

    /// Steps of one kind give the same in any order, but for rounding.
    pub fn kind(&self) -> BinaryOp {
        if self.op == Sub { Add } else { self.op }
    }
}

#[derive(Default)]
pub(super) struct Path {
    pub steps: Vec<Step>,
    /// The running values, from the reads on.
    pub values: BTreeSet<Value>,
    pub writes: Vec<usize>,
    /// The `If` of each step that is spelt as `if new > old { old = new }`.
    pub guards: Vec<usize>,
    /// The comparisons of the steps that have one.
    pub tests: Vec<Value>,
    /// The other variables that hold a running value on the way.
    pub variables: BTreeSet<Variable>,
    /// Those of them that are read where several assignments meet.
    pub merged: Vec<Variable>,
    /// Whether the steps are no single chain to one write, so that a step's result may be dropped.
    pub forks: bool,
}

struct Follower<'a> {
    graph: &'a Graph<'a>,
    is_state: &'a dyn Fn(Place) -> bool,
    reads: BTreeSet<Value>,
    /// The types that the state is kept in, and computed in.
    scalars: [Scalar; 2],
    /// It goes in program order, so an operand that is not running yet never will be.
    pending: BTreeSet<usize>,
    path: Path,
}

impl Graph<'_> {
    /// Gives up after `most` statements.
    pub(super) fn follow(
        &self,
        reads: &[usize],
        is_state: &dyn Fn(Place) -> bool,
        most: usize,
    ) -> Option<Path> {
        let place = self.place(*reads.first()?);
        let kept = place.scalar(self.kernel);
        let computed = match place {
            Place::Element(memory, _, Scalar::U8) if self.bools.contains(&memory) => Scalar::Bool,
            _ if kept.is_half() => Scalar::F32,
            _ => kept,
        };
        let mut follower = Follower {
            graph: self,
            is_state,
            reads: reads.iter().map(|at| self.value(*at)).collect(),
            scalars: [kept, computed],
            pending: reads.iter().copied().collect(),
            path: Path::default(),
        };
        for _ in 0..most {
            let Some(at) = follower.pending.pop_first() else {
                return follower.finish();
            };
            follower.visit(at)?;
        }
        None
    }
}

impl Follower<'_> {
    fn is_running(&self, value: Value) -> bool {
        self.path.values.contains(&value)
    }

    fn finish(mut self) -> Option<Path> {
        self.path.forks |= self.path.writes.len() != 1;
        let merged = self.path.merged.iter();
        let mut sets = merged.flat_map(|own| &self.graph.accesses(Storage::Variable(*own)).writes);
        (sets.all(|at| self.is_running(self.graph.value(*at)))).then_some(self.path)
    }

    fn visit(&mut self, at: usize) -> Option<()> {
        let graph = self.graph;
        match (graph.nodes[at].statement, graph.access(at)) {
            (&Statement::Let(value), _) if let Some(order) = self.comparison(value) => {
                let [user] = Vec::from_iter(graph.users(value))[..] else {
                    return None;
                };
                self.choose(user, value, order)?;
            }
            (&Statement::Let(value), _) => {
                self.compute(at, value)?;
                self.path.values.insert(value);
                self.path.forks |= graph.users(value).next().is_none();
                self.pending.extend(graph.users(value));
            }
            (_, Some((place, value, _))) if (self.is_state)(place) => {
                let is_index =
                    matches!(place, Place::Element(_, index, _) if self.is_running(index));
                (self.is_running(value) && !is_index).then_some(())?;
                self.path.writes.push(at);
            }
            (&Statement::Set(variable, _), _) => self.hold(at, variable)?,
            _ => return None,
        }
        Some(())
    }

    /// Goes on from each read that may see this assignment.
    fn hold(&mut self, at: usize, variable: Variable) -> Option<()> {
        let (graph, path) = (self.graph, &mut self.path);
        let own = graph.accesses(Storage::Variable(variable));
        // One that outlives the block may be read anywhere.
        own.declaration?;
        let merges = graph.merges(own);
        if path.variables.insert(variable) && !merges.is_empty() {
            (merges[0] > at).then_some(())?;
            path.merged.push(variable);
            self.pending.extend(merges);
        }
        let next = within(&own.writes, at + 1..usize::MAX).first();
        let reads = within(&own.reads, at..next.copied().unwrap_or(usize::MAX));
        path.forks |= reads.is_empty() && merges.is_empty();
        self.pending.extend(reads);
        Some(())
    }

    fn compute(&mut self, at: usize, value: Value) -> Option<()> {
        let (graph, kernel) = (self.graph, self.graph.kernel);
        let (scalar, [kept, computed]) = (kernel.type_of(value).scalar, self.scalars);
        let converts = kept != computed && self.scalars.contains(&scalar);
        let step = match *kernel.operation(value) {
            Operation::Get(_) => return Some(()),
            Operation::Load { .. } => return self.reads.contains(&value).then_some(()),
            Operation::Cast(_) if converts => return Some(()),
            // A `bool` is a byte in memory.
            Operation::Compare(CompareOp::Ne, byte, zero) if converts => {
                let is_zero = kernel.as_constant(zero)?.bits() == 0;
                return (is_zero && kernel.type_of(byte).scalar == kept).then_some(());
            }
            Operation::Select { condition, .. } if self.path.tests.contains(&condition) => {
                return Some(());
            }
            Operation::Select {
                condition,
                then,
                otherwise,
            } => {
                self.path.forks = true;
                let are_running = [condition, then, otherwise].map(|own| self.is_running(own));
                return (are_running == [false, true, true]).then_some(());
            }
            Operation::Math(MathFn::MulAdd, ref all) => {
                (!self.is_running(all[0]) && !self.is_running(all[1])).then_some(())?;
                Step {
                    factor: Some(all[1]),
                    ..Step::new(value, Add, all[0])
                }
            }
            Operation::Binary(op, left, right) => {
                let commutes = matches!(op, Add | Mul | And | Or | Xor | Min | Max);
                let operand = match (self.is_running(left), self.is_running(right)) {
                    (true, false) if commutes || matches!(op, Sub | Div | Shl | Shr) => right,
                    (false, true) if commutes => left,
                    _ => return None,
                };
                let fits = Operation::Fits(op, left, right);
                let checks =
                    (graph.checks(left).iter()).filter(|own| *kernel.operation(own.1) == fits);
                // One that only sometimes runs with its step could not be moved with it.
                let sure =
                    (checks.clone()).find(|own| graph.nodes[own.0].block == graph.nodes[at].block);
                (sure.is_some() || checks.count() == 0).then_some(())?;
                let check = sure.map(|own| (own.1, own.2));
                Step {
                    check,
                    ..Step::new(value, op, operand)
                }
            }
            _ => return None,
        };
        self.path.steps.push(step);
        (scalar == computed).then_some(())
    }

    /// If `condition` orders a new value against a read of the state: how, and that value.
    fn comparison(&self, condition: Value) -> Option<(CompareOp, Value)> {
        let Operation::Compare(op, left, right) = *self.graph.kernel.operation(condition) else {
            return None;
        };
        let sides = [(op, left, right), (mirrored(op)?, right, left)];
        let (beats, new, _) = (sides.into_iter())
            .find(|(_, new, old)| self.reads.contains(old) && !self.is_running(*new))?;
        Some((beats, new))
    }

    /// Adds the step of a `user` that takes the new value where `condition` holds.
    fn choose(
        &mut self,
        user: usize,
        condition: Value,
        (mut beats, new): (CompareOp, Value),
    ) -> Option<()> {
        let (graph, kernel) = (self.graph, self.graph.kernel);
        let value = match graph.nodes[user].statement {
            &Statement::Let(value) => {
                let Operation::Select {
                    then, otherwise, ..
                } = *kernel.operation(value)
                else {
                    return None;
                };
                let takes = |taken, kept| self.reads.contains(&kept) && graph.are_equal(taken, new);
                if !takes(then, otherwise) {
                    // Among floats this would take a NaN, and then whatever follows it.
                    (takes(otherwise, then) && !self.scalars[0].is_float()).then_some(())?;
                    beats = mirrored(beats)?;
                }
                value
            }
            Statement::If { otherwise, .. } if otherwise.is_empty() => {
                let inside = user + 1..graph.nodes[user].end;
                let mut writes = Vec::new();
                for at in inside {
                    match (graph.nodes[at].statement, graph.access(at)) {
                        (Statement::Let(_), Some((.., true))) => return None,
                        (_, Some((place, _, true))) if (self.is_state)(place) => writes
                            .extend(within(&graph.accesses(place.storage()).changes, at..at + 1)),
                        (Statement::Let(_) | Statement::Check { .. }, _) | (_, Some(_)) => {}
                        _ => return None,
                    }
                }
                let [write] = writes[..] else { return None };
                graph.are_equal(graph.value(write), new).then_some(())?;
                self.path.writes.push(write);
                self.path.guards.push(user);
                condition
            }
            _ => return None,
        };
        let is_max = matches!(beats, CompareOp::Gt | CompareOp::Ge);
        self.path.tests.push(condition);
        self.path.steps.push(Step {
            beats: Some(beats),
            ..Step::new(value, if is_max { Max } else { Min }, new)
        });
        Some(())
    }
}

/// The same ordering with its sides swapped.
fn mirrored(op: CompareOp) -> Option<CompareOp> {
    Some(match op {
        CompareOp::Lt => CompareOp::Gt,
        CompareOp::Le => CompareOp::Ge,
        CompareOp::Gt => CompareOp::Lt,
        CompareOp::Ge => CompareOp::Le,
        CompareOp::Eq | CompareOp::Ne => return None,
    })
}
