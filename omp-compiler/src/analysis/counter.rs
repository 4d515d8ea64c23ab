//! Sees a `while` loop that steps a counter up or down to a bound as the `for` that it stands for.

use std::collections::HashSet;

use crate::ir::BinaryOp::{Add, Div, Max, Min, Mul, Sub};
use crate::ir::CompareOp::{Ge, Gt, Le, Lt};
use crate::ir::structure::{any, jumps_out, outer_assignments, uses, walk};
use crate::ir::{
    Block, Builder, Constant, For, Kernel, Label, Operation, Scalar, Space, Statement, UnaryOp,
    Value, Variable,
};

pub struct Counter {
    pub variable: Variable,
    /// What the test reads of it, and compares that with.
    first: Value,
    bound: Value,
    rises: bool,
    is_inclusive: bool,
    step: i128,
    /// The positions of the test's `If` and of the step's `Set` in the loop's body.
    exit: usize,
    assignment: usize,
}

impl Counter {
    /// That of the `Loop` with this label and body, if it indexes memory and can't wrap unnoticed.
    pub fn find(kernel: &Kernel, label: Label, body: &[Statement]) -> Option<Self> {
        let exit = (body.iter()).position(|own| matches!(own, Statement::If { .. }))?;
        let (head, rest) = (&body[..exit], &body[exit + 1..]);
        let [low, high] = ordered_operands(kernel, label, &body[exit])?;
        let assigned = outer_assignments(body);
        let read = |value: Value| match *kernel.operation(value) {
            Operation::Get(own) if head.contains(&Statement::Let(value)) => {
                assigned.get(&own).copied()
            }
            _ => None,
        };
        let rises = read(low.0).is_some();
        let (first, bound) = if rises {
            (low.0, high.0)
        } else {
            (high.0, low.0)
        };
        let (variable, scalar) = (read(first)?, kernel.type_of(first).scalar);
        let is_invariant = |statement: &Statement| match *statement {
            Statement::Let(value) => match *kernel.operation(value) {
                Operation::Get(own) => value == first || !assigned.contains(&own),
                Operation::Load { memory, .. } => {
                    kernel.memories[memory].space == Space::Global { writable: false }
                }
                ref other => other.is_pure(),
            },
            Statement::Check { .. } => true,
            _ => is_anchor(statement),
        };
        let is_simple = scalar.is_integer()
            && scalar.bits() <= 64
            && head.iter().all(is_invariant)
            && uses(kernel, body).get(&first) == Some(&1);
        is_simple.then_some(())?;

        let sets = |own: &Statement| matches!(own, Statement::Set(to, _) if *to == variable);
        let (at, mut count) = (rest.iter().position(sets)?, 0);
        walk(rest, |own| count += usize::from(sets(own)));
        let Statement::Set(_, next) = rest[at] else {
            return None;
        };
        let Operation::Binary(op, old, by) = *kernel.operation(next) else {
            return None;
        };
        let counter = Self {
            variable,
            first,
            bound,
            rises,
            is_inclusive: low.1,
            step: kernel.as_constant(by)?.as_integer(),
            exit,
            assignment: exit + 1 + at,
        };
        let is_checked = rest[..at].iter().any(|own| {
            matches!(own, Statement::Check { condition, .. }
                if *kernel.operation(*condition) == Operation::Fits(op, old, by))
        });
        let is_counted = count == 1
            && op == if rises { Add } else { Sub }
            && counter.step > 0
            && *kernel.operation(old) == Operation::Get(variable)
            && rest.contains(&Statement::Let(old))
            && !any(&rest[..at], |own| *own == Statement::Continue(label))
            && (is_checked || counter.has_room(kernel))
            && indexes(kernel, rest, variable);
        is_counted.then_some(counter)
    }

    /// Whether the last step stays in the counter's type.
    fn has_room(&self, kernel: &Kernel) -> bool {
        let beyond = self.step - i128::from(!self.is_inclusive);
        let stays = |bound: Constant| {
            let last = bound.as_integer() + if self.rises { beyond } else { -beyond };
            Constant::from_integer(bound.scalar(), last).as_integer() == last
        };
        beyond == 0 || kernel.as_constant(self.bound).is_some_and(stays)
    }

    /// Writes the `For`, in place of the `Loop`.
    pub fn write_loop(&self, ir: &mut Builder, label: Label, mut body: Block) {
        let mut later = body.split_off(self.assignment + 1);
        let assignment = body.pop();
        let mut earlier = body.split_off(self.exit + 1);
        body.pop();
        let (anchors, head): (Block, Block) = body.into_iter().partition(is_anchor);
        head.into_iter().for_each(|statement| ir.push(statement));
        let is_plain = self.rises && self.step == 1 && !self.is_inclusive;
        let (start, end) = match is_plain {
            true => (self.first, self.bound),
            false => (ir.number(Scalar::U64, 0), self.trips(ir)),
        };
        let index = ir.compute(ir.scalar_of(start), Operation::LoopIndex(label));
        let leaves = jumps_out(&earlier, Some(label)) || jumps_out(&later, Some(label));
        let body = ir.block(|ir| {
            let current = if is_plain {
                index
            } else {
                self.after(ir, index)
            };
            let Some(Statement::Set(_, next)) = assignment else {
                unreachable!("the step was found there")
            };
            self.replace_reads(&mut ir.kernel, &earlier, current);
            self.replace_reads(&mut ir.kernel, &later, next);
            earlier.extend(assignment.filter(|_| leaves));
            earlier.append(&mut later);
            (anchors.into_iter().chain(earlier)).for_each(|statement| ir.push(statement));
        });
        ir.push(Statement::For(For {
            label,
            index,
            start,
            end,
            body,
            sharing: None,
            unroll: false,
        }));
        if !leaves {
            let last = match is_plain {
                true => ir.binary(Max, start, end),
                false => self.after(ir, end),
            };
            ir.set(self.variable, last);
        }
    }

    fn trips(&self, ir: &mut Builder) -> Value {
        let (low, high) = match self.rises {
            true => (self.first, self.bound),
            false => (self.bound, self.first),
        };
        let top = ir.binary(Max, low, high);
        let distance = ir.binary(Sub, top, low);
        let distance = ir.cast(distance, ir.scalar_of(low).unsigned());
        let mut distance = ir.cast(distance, Scalar::U64);
        if !self.is_inclusive && self.step == 1 {
            return distance;
        }
        if !self.is_inclusive {
            distance = ir.binary_with(Sub, distance, 1);
        }
        let later = ir.binary_with(Div, distance, self.step);
        let later = ir.binary_with(Min, later, u64::MAX - 1);
        let (some, none) = (ir.binary_with(Add, later, 1), ir.number(Scalar::U64, 0));
        let runs = ir.compare(if self.is_inclusive { Le } else { Lt }, low, high);
        ir.select(runs, some, none)
    }

    /// The counter after so many steps.
    fn after(&self, ir: &mut Builder, steps: Value) -> Value {
        let steps = ir.cast(steps, ir.scalar_of(self.first));
        let moved = ir.binary_with(Mul, steps, self.step);
        ir.binary(if self.rises { Add } else { Sub }, self.first, moved)
    }

    fn replace_reads(&self, kernel: &mut Kernel, block: &[Statement], replacement: Value) {
        walk(block, |statement| {
            if let Statement::Let(value) = *statement
                && *kernel.operation(value) == Operation::Get(self.variable)
            {
                kernel.values[value].operation = Operation::Cast(replacement);
            }
        });
    }
}

/// Whether it is where the lowering may yet declare something.
fn is_anchor(statement: &Statement) -> bool {
    matches!(statement, Statement::Scope { body, .. } if body.is_empty())
}

/// The lower and the higher side of the comparison that keeps a loop going, each with whether they
/// may be equal.
fn ordered_operands(kernel: &Kernel, label: Label, exit: &Statement) -> Option<[(Value, bool); 2]> {
    let Statement::If {
        condition,
        then,
        otherwise,
    } = exit
    else {
        return None;
    };
    let mut work = then.iter().chain(otherwise).filter(|own| !is_anchor(own));
    let only_leaves = work.next() == then.last() && work.next().is_none();
    (only_leaves && then.last() == Some(&Statement::Break(label))).then_some(())?;
    let (test, stays) = match *kernel.operation(*condition) {
        Operation::Unary(UnaryOp::Not, inner) => (inner, true),
        _ => (*condition, false),
    };
    let Operation::Compare(op @ (Lt | Le | Gt | Ge), left, right) = *kernel.operation(test) else {
        return None;
    };
    let sides = match matches!(op, Lt | Le) == stays {
        true => [left, right],
        false => [right, left],
    };
    Some(sides.map(|side| (side, matches!(op, Le | Ge) == stays)))
}

fn indexes(kernel: &Kernel, block: &[Statement], counter: Variable) -> bool {
    let mut derived = HashSet::new();
    any(block, |statement| match statement {
        Statement::Let(value) => match kernel.operation(*value) {
            Operation::Load { index, .. } | Operation::Atomic { index, .. } => {
                derived.contains(index)
            }
            operation => {
                let follows = *operation == Operation::Get(counter)
                    || operation.operands().iter().any(|own| derived.contains(own));
                derived.extend(follows.then_some(*value));
                false
            }
        },
        Statement::Store { index, .. } => derived.contains(index),
        _ => false,
    })
}
