//! Proves that a loop only marks elements, as `if level[v] < 0 { level[v] = depth }` does.
//!
//! In any order, the first iteration to mark an element has tested its first value. So the same elements
//! get marked, and nothing else depends on the order if marking twice does what marking once does.

use std::collections::HashMap;

use super::Access;
use super::recurrence::Key;
use crate::ir::structure::{uses, walk, writes};
use crate::ir::{
    BinaryOp, CompareOp, Constant, For, Kernel, Label, Memory, Operation, Statement, UnaryOp, Value,
};

/// The most operations that are followed back from one value.
const MOST_DEPTH: usize = 8;

pub struct Marks<'a> {
    pub kernel: &'a Kernel,
    pub range: &'a For,
    /// Those inside the loop.
    pub accesses: &'a [Access],
    pub are_equal: &'a dyn Fn(Value, Value) -> bool,
    /// The bits of a parameter, if every launch that shares the plan has them.
    pub parameter: &'a dyn Fn(usize) -> Option<u64>,
}

/// The statements that run where a condition has some truth, and the checks that have passed by then.
struct Branch<'a> {
    condition: Value,
    truth: bool,
    body: &'a [Statement],
    passed: Vec<Value>,
}

/// Whether the parameters alone decide it.
pub fn is_fixed(kernel: &Kernel, value: Value) -> bool {
    fn within(kernel: &Kernel, value: Value, depth: usize) -> bool {
        match kernel.operation(value) {
            Operation::LoopIndex(_) | Operation::Builtin(_) => false,
            own => {
                let is_inner = |own| depth > 0 && within(kernel, own, depth - 1);
                own.is_pure() && own.operands().into_iter().all(is_inner)
            }
        }
    }
    within(kernel, value, MOST_DEPTH)
}

/// How often each value is read, but not by a negation that nothing reads.
fn live_uses(kernel: &Kernel, block: &[Statement]) -> HashMap<Value, usize> {
    let mut uses = uses(kernel, block);
    walk(block, |statement| {
        if let Statement::Let(value) = statement
            && let Operation::Unary(UnaryOp::Not, inner) = *kernel.operation(*value)
            && !uses.contains_key(value)
        {
            uses.entry(inner).and_modify(|count| *count -= 1);
        }
    });
    uses
}

fn checks(block: &[Statement]) -> impl Iterator<Item = Value> {
    block.iter().filter_map(|statement| match *statement {
        Statement::Check { condition, .. } => Some(condition),
        _ => None,
    })
}

impl Marks<'_> {
    /// Whether the loop gives the same in any order, as far as `memory` goes.
    pub fn prove(&self, memory: Memory) -> Option<()> {
        let own = self.accesses.iter().filter(|own| own.memory == memory);
        let (stores, loads): (Vec<&Access>, Vec<_>) = own.partition(|own| own.writes());
        let [store] = stores[..] else { return None };
        let (body, mark) = (&self.range.body, (memory, store.index, store.value));
        let uses = live_uses(self.kernel, body);
        let branch = self.branch(body, Some(self.range.label), mark, &[])?;
        let repeats = |own| self.may_repeat(own, mark, &branch.passed);
        branch.body.iter().all(repeats).then_some(())?;
        let tested = self.tested(branch.condition, mark, &uses, MOST_DEPTH)?;
        let guard = self.guard(branch.condition, branch.truth, tested);
        let is_blind = |load: Value| {
            let mut tests = Vec::new();
            walk(body, |statement| {
                if let Statement::Let(value) = *statement {
                    tests.extend(self.comparison(value, load));
                }
            });
            tests.len() == uses.get(&load).copied().unwrap_or(0)
                && (tests.into_iter())
                    .all(|test| self.is_blind(test, guard, store.value) == Some(true))
        };
        (loads
            .iter()
            .all(|own| own.value == tested || is_blind(own.value)))
        .then_some(())
    }

    /// The branch that holds the store, has no other inside it, and has no alternative. `repeated` is the
    /// loop whose body `block` is, and `passed` has the checks before it.
    fn branch<'b>(
        &self,
        block: &'b [Statement],
        repeated: Option<Label>,
        mark: Key,
        passed: &[Value],
    ) -> Option<Branch<'b>> {
        let is_store = |own: &Statement| matches!(*own, Statement::Store { memory, index, value, .. } if (memory, index, value) == mark);
        block.iter().enumerate().find_map(|(at, statement)| {
            let mut inner = statement.blocks().peekable();
            inner.peek()?;
            let mut passed = Vec::from_iter(passed.iter().copied().chain(checks(&block[..at])));
            if let Statement::If {
                mut condition,
                ref then,
                ref otherwise,
            } = *statement
            {
                let (truth, body) = match (&then[..], &otherwise[..]) {
                    ([Statement::Continue(own)], []) if repeated == Some(*own) => {
                        (false, &block[at + 1..])
                    }
                    (body, []) => (true, body),
                    ([], body) => (false, body),
                    _ => (true, &[][..]),
                };
                if body.iter().any(is_store) && body.iter().all(|own| own.blocks().next().is_none())
                {
                    if let Some((right, code)) =
                        self.conjunct(&block[..at], condition).filter(|_| truth)
                    {
                        condition = right;
                        passed.extend(checks(code));
                    }
                    return Some(Branch {
                        condition,
                        truth,
                        body,
                        passed,
                    });
                }
            }
            let label = match statement {
                Statement::For(range) => Some(range.label),
                _ => None,
            };
            inner.find_map(|own| self.branch(own, label, mark, &passed))
        })
    }

    /// If `before` ends by computing `condition` as `a && b`, for one use: `b`, and the code that gives it.
    fn conjunct<'b>(
        &self,
        before: &'b [Statement],
        condition: Value,
    ) -> Option<(Value, &'b [Statement])> {
        let [
            ..,
            Statement::If {
                then, otherwise, ..
            },
            Statement::Let(read),
        ] = before
        else {
            return None;
        };
        let ([.., Statement::Set(variable, right)], [Statement::Set(same, fallback)]) =
            (&then[..], &otherwise[..])
        else {
            return None;
        };
        let (get, mut reads) = (Operation::Get(*variable), 0);
        walk(&self.kernel.body, |own| {
            reads += usize::from(
                matches!(own, Statement::Let(own) if *self.kernel.operation(*own) == get),
            );
        });
        let is_alone = reads == 1 && uses(self.kernel, &self.range.body)[&condition] == 1;
        let is_and = same == variable && !self.kernel.as_constant(*fallback)?.as_bool();
        (*read == condition && *self.kernel.operation(condition) == get && is_alone && is_and)
            .then_some((*right, then))
    }

    /// Whether the statement does the same in every iteration that marks one element.
    fn may_repeat(&self, statement: &Statement, mark: Key, passed: &[Value]) -> bool {
        let is_fixed = |value| is_fixed(self.kernel, value);
        let is_alike = |value| is_fixed(value) || (self.are_equal)(value, mark.1);
        match *statement {
            Statement::Let(_) => writes(self.kernel, statement).is_none(),
            Statement::Check { condition, .. } => {
                passed.iter().any(|own| (self.are_equal)(*own, condition))
                    || self.kernel.operation(condition).is_pure()
                        && (self.kernel.operation(condition).operands().into_iter()).all(is_alike)
            }
            Statement::Store {
                memory,
                index,
                value,
                ..
            } => {
                let users = self.accesses.iter().filter(|own| own.memory == memory);
                is_fixed(value) && is_alike(index) && (memory == mark.0 || users.count() == 1)
            }
            Statement::Set(variable, value) => {
                let mut reductions = self.range.sharing.iter().flat_map(|own| &own.reductions);
                is_fixed(value) && reductions.any(|own| own.variable == variable)
            }
            _ => false,
        }
    }

    /// The load of the marked element that only `value` depends on.
    fn tested(
        &self,
        value: Value,
        mark: Key,
        uses: &HashMap<Value, usize>,
        depth: usize,
    ) -> Option<Value> {
        let depth = depth
            .checked_sub(1)
            .filter(|_| uses.get(&value) == Some(&1))?;
        match self.kernel.operation(value) {
            &Operation::Load { memory, index, .. } => {
                let is_alike = self.kernel.type_of(value) == self.kernel.type_of(mark.2);
                (memory == mark.0 && is_alike && (self.are_equal)(index, mark.1)).then_some(value)
            }
            own @ (Operation::Compare(..)
            | Operation::Unary(UnaryOp::Not, _)
            | Operation::Binary(BinaryOp::And | BinaryOp::Or, ..)) => {
                (own.operands().into_iter()).find_map(|own| self.tested(own, mark, uses, depth))
            }
            _ => None,
        }
    }

    /// A test of `load`, and the result that it has wherever `condition` has this truth.
    fn guard(&self, condition: Value, truth: bool, load: Value) -> Option<(Test, bool)> {
        match (self.kernel.operation(condition), truth) {
            (&Operation::Unary(UnaryOp::Not, inner), _) => self.guard(inner, !truth, load),
            (&Operation::Binary(BinaryOp::And, left, right), true)
            | (&Operation::Binary(BinaryOp::Or, left, right), false) => [left, right]
                .into_iter()
                .find_map(|own| self.guard(own, truth, load)),
            _ => Some((self.comparison(condition, load)?, truth)),
        }
    }

    fn comparison(&self, value: Value, load: Value) -> Option<Test> {
        let Operation::Compare(op, left, right) = *self.kernel.operation(value) else {
            return None;
        };
        let is_left = left == load;
        (is_left || right == load).then_some(())?;
        let bound = self.evaluate(if is_left { right } else { left }, MOST_DEPTH)?;
        Some(Test { op, bound, is_left })
    }

    /// Whether `test` gives the same before and after any element is marked.
    fn is_blind(&self, test: Test, guard: Option<(Test, bool)>, mark: Value) -> Option<bool> {
        let ((guard, truth), mark) = (guard?, self.evaluate(mark, MOST_DEPTH)?);
        let scalar = mark.scalar();
        (scalar.is_integer() && scalar == test.bound.scalar()).then_some(())?;
        // Both tests are constant between these.
        let near = |bound: Constant| {
            [-1, 0, 1].map(|by| Constant::from_integer(scalar, bound.as_integer().wrapping_add(by)))
        };
        let mut unmarked = [test.bound, guard.bound].into_iter().flat_map(near);
        Some(unmarked.all(|old| guard.holds(old) != truth || test.holds(old) == test.holds(mark)))
    }

    fn evaluate(&self, value: Value, depth: usize) -> Option<Constant> {
        let (scalar, depth) = (self.kernel.type_of(value).scalar, depth.checked_sub(1)?);
        match *self.kernel.operation(value) {
            Operation::Constant(own) => Some(own),
            Operation::Parameter(at) => {
                Some(Constant::from_bits(scalar, (self.parameter)(at)?.into()))
            }
            Operation::Cast(from) => Some(self.evaluate(from, depth)?.cast(scalar)),
            Operation::Binary(op, left, right) => self
                .evaluate(left, depth)?
                .binary(op, self.evaluate(right, depth)?),
            _ => None,
        }
    }
}

/// A comparison of an element with a number that is known at launch.
#[derive(Clone, Copy)]
struct Test {
    op: CompareOp,
    bound: Constant,
    /// Whether the element is the left operand.
    is_left: bool,
}

impl Test {
    fn holds(self, element: Constant) -> bool {
        match self.is_left {
            true => element.compare(self.op, self.bound),
            false => self.bound.compare(self.op, element),
        }
    }
}
