//! Jump threading: moves a short branch on a tag into the places that set the tag.
//!
//! A function that returns an `Option` fills its payload on every path, and its caller then selects
//! among all of those values. GPU compilers leave that as it is, so the common `None` pays for both.

use std::slice;

use crate::ir::cloner::{Cloner, Names};
use crate::ir::structure::{any, is_loop, outer_assignments, walk};
use crate::ir::{Block, Builder, Kernel, Label, Operation, Statement, UnaryOp, Value, Variable};
use crate::{DeviceClass, Target};

/// Code of fewer statements is better off as selections.
const LEAST_SOURCE: usize = 24;
/// The branch must assign this many variables, and may have at most so many statements.
const LEAST_COPIES: usize = 3;
const MOST_BRANCH: usize = 48;
const MOST_EXITS: usize = 12;

pub fn run(kernel: &mut Kernel, target: &Target) -> bool {
    if target.class != DeviceClass::Gpu {
        return false;
    }
    let mut body = std::mem::take(&mut kernel.body);
    let mut builder = Builder::new(std::mem::take(kernel));
    let has_changed = in_block(&mut builder, &mut body, false);
    *kernel = Kernel {
        body,
        ..builder.finish()
    };
    has_changed
}

fn in_block(builder: &mut Builder, block: &mut Block, is_in_loop: bool) -> bool {
    let mut has_changed = false;
    for statement in block.iter_mut() {
        let is_in_loop = is_in_loop || is_loop(statement);
        for inner in statement.blocks_mut() {
            has_changed |= in_block(builder, inner, is_in_loop);
        }
    }
    let mut at = 0;
    while is_in_loop && at < block.len() {
        match thread(builder, block, at) {
            Some(()) => has_changed = true,
            None => at += 1,
        }
    }
    has_changed
}

pub(super) fn length(block: &[Statement]) -> usize {
    let mut count = 0;
    walk(block, |_| count += 1);
    count
}

/// Whether it only works on values and variables.
fn is_simple(kernel: &Kernel, statement: &Statement) -> bool {
    match statement {
        Statement::Let(value) => !matches!(
            kernel.operation(*value),
            Operation::Load { .. } | Operation::Atomic { .. } | Operation::ShuffleXor { .. }
        ),
        other => matches!(other, Statement::Set(..) | Statement::Declare(_)),
    }
}

/// The variable that a condition only compares with a constant, and the read of it.
fn tested(kernel: &Kernel, condition: Value) -> Option<(Variable, Value)> {
    match *kernel.operation(condition) {
        Operation::Get(variable) => Some((variable, condition)),
        Operation::Unary(UnaryOp::Not, inner) => tested(kernel, inner),
        Operation::Compare(_, inner, other) => kernel.as_constant(other).and(tested(kernel, inner)),
        _ => None,
    }
}

/// Moves the statement at `at` into the one before it, if it is such a branch.
fn thread(builder: &mut Builder, block: &mut Block, at: usize) -> Option<()> {
    let (kernel, branch) = (&builder.kernel, slice::from_ref(&block[at]));
    let Statement::If { condition, .. } = block[at] else {
        return None;
    };
    let (tag, read) = tested(kernel, condition)?;
    let is_between = |own: &Statement| is_simple(kernel, own) && !matches!(own, Statement::Set(..));
    let source = block[..at].iter().rposition(|own| !is_between(own))?;
    let (between, assigned) = (&block[source + 1..at], outer_assignments(branch));
    // These stay for any later use, and must then give what they did.
    let is_changed = |own: &Statement| {
        matches!(own, Statement::Let(value)
            if matches!(kernel.operation(*value), Operation::Get(own) if assigned.contains(own)))
    };
    let is_movable = |own: &Statement| {
        is_simple(kernel, own)
            || matches!(
                own,
                Statement::If { .. } | Statement::Break(_) | Statement::Continue(_)
            )
    };
    (matches!(
        block[source],
        Statement::If { .. } | Statement::Scope { .. }
    ) && between.contains(&Statement::Let(read))
        && assigned.len() >= LEAST_COPIES
        && length(&block[source + 1..=at]) <= MOST_BRANCH
        && !between.iter().any(is_changed)
        && !any(branch, |own| !is_movable(own))
        && length(&block[source..=source]) >= LEAST_SOURCE)
        .then_some(())?;

    let (declarations, lets): (Block, Block) =
        (between.iter().cloned()).partition(|own| matches!(own, Statement::Declare(_)));
    let (tail, mut threaded) = ([&lets, branch].concat(), vec![block[source].clone()]);
    let mut sinker = Sinker {
        builder,
        exits: 0,
        settled: 0,
    };
    sinker.sink(&mut threaded, &tail, tag);
    ((2..=MOST_EXITS).contains(&sinker.exits) && sinker.settled > 0).then_some(())?;
    block.splice(source..=at, [declarations, threaded, lets].concat());
    Some(())
}

struct Sinker<'a> {
    builder: &'a mut Builder,
    /// The copies that have been made, and those of them whose tag is a constant.
    exits: usize,
    settled: usize,
}

#[derive(Default)]
pub(super) struct Copier(pub Names);

impl Cloner for Copier {
    fn names(&mut self) -> &mut Names {
        &mut self.0
    }
}

impl Sinker<'_> {
    /// Has `tail` run at the end of `block`, as deep as the statement that sets `tag`.
    fn sink(&mut self, block: &mut Block, tail: &[Statement], mut tag: Variable) {
        if matches!(
            block.last(),
            Some(Statement::Break(_) | Statement::Continue(_))
        ) {
            return;
        }
        let kernel = &self.builder.kernel;
        let last = block.iter().rposition(|own| !is_simple(kernel, own));
        let (simple, mut is_open) = (last.map_or(0, |last| last + 1), true);
        for statement in block[simple..].iter().rev() {
            match *statement {
                Statement::Set(variable, value) if variable == tag && is_open => {
                    match kernel.operation(value) {
                        Operation::Get(source) => tag = *source,
                        other => {
                            self.settled += usize::from(matches!(other, Operation::Constant(_)));
                            is_open = false;
                        }
                    }
                }
                _ => {}
            }
        }
        let sets_tag = |own: &Statement| outer_assignments(slice::from_ref(own)).contains(&tag);
        let may_descend = |last: &usize| {
            is_open
                && matches!(block[*last], Statement::If { .. } | Statement::Scope { .. })
                && sets_tag(&block[*last])
        };
        if last.filter(may_descend).is_none() || block.len() - simple > MOST_BRANCH {
            self.exits += 1;
            let copy = |builder: &mut Builder| _ = Copier::default().statements(builder, tail);
            return block.extend(self.builder.block(copy));
        }
        let tail = [&block.split_off(simple), tail].concat();
        match block.last_mut() {
            Some(Statement::Scope { label, body }) => {
                self.sink_at_breaks(body, *label, &tail, tag);
                self.sink(body, &tail, tag);
            }
            other => (other.into_iter().flat_map(Statement::blocks_mut))
                .for_each(|inner| self.sink(inner, &tail, tag)),
        }
    }

    fn sink_at_breaks(
        &mut self,
        block: &mut Block,
        label: Label,
        tail: &[Statement],
        tag: Variable,
    ) {
        for inner in block.iter_mut().flat_map(Statement::blocks_mut) {
            self.sink_at_breaks(inner, label, tail, tag);
        }
        if let Some(jump) = block.pop_if(|own| *own == Statement::Break(label)) {
            self.sink(block, tail, tag);
            block.push(jump);
        }
    }
}
