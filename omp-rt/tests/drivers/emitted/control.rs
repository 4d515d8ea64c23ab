//! Loops, jumps and deep nests, with threads that diverge.

use omp_compiler::ir::BinaryOp::{Add, Mul, Rem, Sub};
use omp_compiler::ir::CompareOp::{Eq, Gt};
use omp_compiler::ir::Scalar::{I8, I64, U8, U32, U64};
use omp_compiler::ir::{Builder, Constant, For, Statement, Value, Variable};

use super::Trial;

/// Runs `fill` on a variable that sums up the path taken, and on the thread's number.
fn check_path(name: &str, fill: impl FnOnce(&mut Builder, Variable, Value)) {
    let mut trial = Trial::new(name, 512);
    let path = trial.builder.variable(trial.thread);
    fill(&mut trial.builder, path, trial.thread);
    let path = trial.builder.get(path);
    trial.record("the path", path);
    trial.compare();
}

/// Mixes `value` into the path, and gives the new path.
fn mark(builder: &mut Builder, path: Variable, value: Value) -> Value {
    let (old, value) = (builder.get(path), builder.cast(value, U32));
    let shifted = builder.binary_with(Mul, old, 31);
    let new = builder.binary(Add, shifted, value);
    builder.set(path, new);
    new
}

fn jump_sometimes(builder: &mut Builder, path: Variable, period: u32, jump: Statement) {
    let step = builder.number(U32, period);
    let now = mark(builder, path, step);
    let phase = builder.binary_with(Rem, now, period);
    let jumps = builder.compare_with(Eq, phase, 0);
    builder.if_then(jumps, |builder| builder.push(jump));
}

#[test]
fn jumps_leave_any_number_of_levels() {
    check_path("jumps", |builder, path, thread| {
        let [start, end] = [0, 5].map(|bound| builder.number(U32, bound));
        let mut outer = builder.empty_loop(start, end);
        let (label, scope) = (builder.label(), builder.label());
        outer.body = builder.block(|builder| {
            // It must start as zero in each iteration.
            let turns = builder.kernel.variables.push(U32.into());
            builder.push(Statement::Declare(turns));
            let body = builder.block(|builder| {
                let turn = builder.get(turns);
                let (next, is_done) = (
                    builder.binary_with(Add, turn, 1),
                    builder.compare_with(Gt, turn, 3),
                );
                builder.set(turns, next);
                builder.if_then(is_done, |builder| builder.push(Statement::Break(label)));
                let body = builder.block(|builder| {
                    jump_sometimes(builder, path, 5, Statement::Break(scope));
                    jump_sometimes(builder, path, 7, Statement::Continue(label));
                    jump_sometimes(builder, path, 11, Statement::Continue(outer.label));
                    jump_sometimes(builder, path, 37, Statement::Break(outer.label));
                });
                builder.push(Statement::Scope { label: scope, body });
                mark(builder, path, thread);
            });
            builder.push(Statement::Loop { label, body });
            mark(builder, path, outer.index);
        });
        builder.push(Statement::For(outer));
    });
}

#[test]
fn loops_reach_the_ends_of_their_types() {
    check_path("loops", |builder, path, thread| {
        for (scalar, unroll) in [
            (I8, true),
            (U8, false),
            (U32, true),
            (I64, false),
            (U64, false),
        ] {
            let [min, max] =
                [Constant::min, Constant::max].map(|end| builder.constant(end(scalar)));
            let (early, late) = (
                builder.binary_with(Add, min, 3),
                builder.binary_with(Sub, max, 3),
            );
            for (start, end) in [(min, early), (late, max), (max, min)] {
                let range = builder.empty_loop(start, end);
                let body = builder.block(|builder| {
                    jump_sometimes(builder, path, 3, Statement::Continue(range.label));
                    mark(builder, path, range.index);
                });
                builder.push(Statement::For(For {
                    body,
                    unroll,
                    ..range
                }));
            }
        }
        // Every way through this body leaves, so what follows in it is never reached.
        let [start, end] = [0, 4].map(|bound| builder.number(U32, bound));
        let range = builder.empty_loop(start, end);
        let body = builder.block(|builder| {
            let is_late = builder.compare_with(Gt, thread, 99);
            let leave = |builder: &mut Builder| builder.push(Statement::Break(range.label));
            mark(builder, path, range.index);
            builder.if_else(is_late, leave, leave);
            mark(builder, path, thread);
        });
        builder.push(Statement::For(For {
            body,
            unroll: true,
            ..range
        }));
    });
}

#[test]
fn a_chain_of_branches_may_be_longer_than_a_compiler_s_nesting_limit() {
    check_path("chain", |builder, path, thread| {
        let mut arms = Vec::new();
        for case in 0..300 {
            let condition = builder.compare_with(Eq, thread, case);
            let label = builder.label();
            let body = builder.block(|builder| {
                jump_sometimes(builder, path, 2 + case % 3, Statement::Break(label));
                mark(builder, path, thread);
            });
            arms.push((condition, vec![Statement::Scope { label, body }]));
            builder.open_block();
        }
        for (condition, then) in arms.into_iter().rev() {
            let otherwise = builder.close_block();
            builder.push(Statement::If {
                condition,
                then,
                otherwise,
            });
        }
    });
}
