//! Loop flattening: makes one loop of a counted loop and the open-ended one inside it.
//!
//! In lockstep, every thread waits at the end of the inner loop for the one that takes longest, as
//! for the longest of 32 random walks. In one loop, a thread that is done starts its next walk at once.

use super::jumps::Copier;
use crate::ir::cloner::Cloner;
use crate::ir::structure::{any, exits, is_loop, is_private, replace_jump, uses};
use crate::ir::walk::splice;
use crate::ir::{BinaryOp, Block, Builder, CompareOp, For, Kernel, Operation, Scalar, Statement};
use crate::{DeviceClass, Target};

/// The code round the inner loop now runs at each of its steps, so a step must cost this many times more.
const LEAST_RATIO: u64 = 4;
/// The iterations that a loop inside those is taken to have.
const TRIPS: u64 = 8;

pub fn run(kernel: &mut Kernel, target: &Target) -> bool {
    let is_open_ended = |own: &Statement| matches!(own, Statement::Loop { .. });
    if target.class != DeviceClass::Gpu || !any(&kernel.body, is_open_ended) {
        return false;
    }
    let (mut body, mut has_changed) = (std::mem::take(&mut kernel.body), false);
    let mut builder = Builder::new(std::mem::take(kernel));
    splice(&mut body, &mut |statement, block| match &statement {
        Statement::For(range) if let Some(nest) = Nest::of(&builder.kernel, range) => {
            block.extend(builder.block(|builder| nest.flatten(builder, range)));
            has_changed = true;
        }
        _ => block.push(statement),
    });
    *kernel = Kernel {
        body,
        ..builder.finish()
    };
    has_changed
}

fn cost(block: &[Statement]) -> u64 {
    let each = block.iter().map(|statement| {
        let inside = statement
            .blocks()
            .map(|own| cost(own))
            .fold(1, u64::saturating_add);
        inside.saturating_mul(if is_loop(statement) { TRIPS } else { 1 })
    });
    each.fold(0, u64::saturating_add)
}

/// The body of the counted loop.
struct Nest {
    before: Block,
    inner: Statement,
    after: Block,
}

impl Nest {
    fn of(kernel: &Kernel, range: &For) -> Option<Self> {
        let body = without_scopes(&range.body);
        let at = (0..body.len()).filter(|at| matches!(body[*at], Statement::Loop { .. }));
        let at = at.max_by_key(|at| cost(&body[*at..=*at]))?;
        let (inner, round) = (&body[at..=at], [&body[..at], &body[at + 1..]].concat());
        let needs_neighbours = |own: &Statement| match own {
            Statement::Let(value) => match kernel.operation(*value) {
                Operation::Atomic { memory, .. } => kernel.polled != Some(*memory),
                other => matches!(other, Operation::ShuffleXor { .. }),
            },
            other => matches!(
                other,
                Statement::Barrier | Statement::Fence | Statement::Matrix(_)
            ),
        };
        // Neighbours will be in different iterations, so their accesses would no longer be adjacent.
        let accesses = |own: &Statement| match own {
            Statement::Let(value)
                if let Operation::Load { memory, .. } = kernel.operation(*value) =>
            {
                !is_private(kernel, *memory) && kernel.polled != Some(*memory)
            }
            Statement::Store { memory, .. } => !is_private(kernel, *memory),
            _ => false,
        };
        let is_vector = |own: &Statement| matches!(own, Statement::Declare(own) if kernel.variables[*own].lanes > 1);
        (!range.unroll
            && cost(inner) / TRIPS >= cost(&round).saturating_mul(LEAST_RATIO)
            && !any(&body, needs_neighbours)
            && !any(&round, accesses)
            && !round.iter().any(is_vector)
            && !uses(kernel, inner).contains_key(&range.index)
            && !exits(&body).contains(&Statement::Continue(range.label)))
        .then(|| Self {
            before: body[..at].to_vec(),
            inner: body[at].clone(),
            after: body[at + 1..].to_vec(),
        })
    }

    fn flatten(mut self, builder: &mut Builder, range: &For) {
        let (counter, truth) = (
            builder.variable(range.start),
            [false, true].map(|own| builder.boolean(own)),
        );
        let is_between = builder.variable(truth[1]);
        builder.kernel.values[range.index].operation = Operation::Get(counter);
        self.before.insert(0, Statement::Let(range.index));

        // What the code before makes must now outlast a step.
        let later = uses(
            &builder.kernel,
            &[&[self.inner.clone()], &self.after[..]].concat(),
        );
        let (mut start, mut kept) = (Block::new(), Vec::new());
        for statement in self.before {
            match statement {
                Statement::Declare(variable) => {
                    let zero = match builder.kernel.variables[variable].scalar {
                        Scalar::Bool => truth[0],
                        scalar => builder.number(scalar, 0),
                    };
                    builder.push(statement);
                    start.push(Statement::Set(variable, zero));
                }
                Statement::Reserve(_) => builder.push(statement),
                Statement::Let(value) if later.contains_key(&value) => {
                    let variable = builder.kernel.variables.push(builder.kernel.type_of(value));
                    builder.push(Statement::Declare(variable));
                    start.extend([statement, Statement::Set(variable, value)]);
                    kept.push((value, variable));
                }
                _ => start.push(statement),
            }
        }
        let copy = |builder: &mut Builder, block: &[Statement]| {
            let mut copier = Copier::default();
            for (value, variable) in &kept {
                copier.0.values.insert(*value, builder.get(*variable));
            }
            copier.statements(builder, block)
        };

        let Statement::Loop { label, mut body } = self.inner else {
            unreachable!("it was found as one")
        };
        let step = builder.label();
        replace_jump(
            &mut body,
            &Statement::Continue(label),
            &[Statement::Break(step)],
        );
        let body = builder.block(|builder| {
            let is_due = builder.get(is_between);
            builder.if_then(is_due, |builder| {
                let next = builder.get(counter);
                let is_done = builder.compare(CompareOp::Ge, next, range.end);
                builder.if_then(is_done, |builder| {
                    builder.push(Statement::Break(range.label))
                });
                start.into_iter().for_each(|own| builder.push(own));
                let next = builder.binary_with(BinaryOp::Add, next, 1);
                builder.set(counter, next);
            });
            builder.set(is_between, truth[0]);
            let body = builder.block(|builder| {
                if copy(builder, &body) {
                    builder.push(Statement::Break(step));
                }
            });
            let body = vec![
                Statement::Scope { label, body },
                Statement::Set(is_between, truth[1]),
            ];
            builder.push(Statement::Scope { label: step, body });
            let is_due = builder.get(is_between);
            builder.if_then(is_due, |builder| _ = copy(builder, &self.after));
        });
        builder.push(Statement::Loop {
            label: range.label,
            body,
        });
    }
}

/// The block without each scope that only a loop at its end leaves, as a `return` in a loop does.
fn without_scopes(block: &[Statement]) -> Block {
    let mut flat = Block::new();
    for statement in block {
        let Statement::Scope { label: scope, body } = statement else {
            flat.push(statement.clone());
            continue;
        };
        let (mut body, leave) = (without_scopes(body), Statement::Break(*scope));
        if let Some(Statement::Loop { label, body }) = body.last_mut() {
            replace_jump(body, &leave, &[Statement::Break(*label)]);
        }
        match exits(&body).contains(&leave) {
            true => flat.push(statement.clone()),
            false => flat.extend(body),
        }
    }
    flat
}
