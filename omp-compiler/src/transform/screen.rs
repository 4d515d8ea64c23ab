//! Tests the checks of a thread's iterations before it runs any of them. Where all hold, the
//! iterations need none, so the loads behind the checks start together, as those of a gather must.

use std::collections::HashSet;

use crate::ir::BinaryOp::And;
use crate::ir::structure::{any, jumps_out, may_trap, touched};
use crate::ir::walk::first_loop;
use crate::ir::{Block, Builder, Label, Operation, Space, Statement, Variable};

pub(super) struct Screen {
    /// The nest with a body that only clears `holds` if one of those checks fails.
    pub test: Block,
    pub holds: Variable,
    /// The nest without them.
    pub unchecked: Block,
}

impl Screen {
    /// `None` unless a load waits for a check that can be tested early.
    pub fn of(builder: &mut Builder, nest: &Block, innermost: Label) -> Option<Self> {
        fn body(nest: &mut Block, label: Label) -> &mut Block {
            let range = first_loop(nest, &|own| own.label == label);
            &mut range.expect("the plan found it there").body
        }
        let (kernel, mut test) = (&builder.kernel, nest.clone());
        let whole = std::mem::take(body(&mut test, innermost));
        let is_check = |one: &Statement| matches!(one, Statement::Check { .. });
        (!any(&test, is_check)).then_some(())?;

        let [_, written] = touched(kernel, nest);
        let is_constant = |memory| {
            matches!(kernel.memories[memory].space, Space::Global { .. })
                && !written.contains(&memory)
        };
        let (mut early, mut late, mut checks) = (Block::new(), HashSet::new(), Vec::new());
        let (mut is_guarded, mut frees_a_load) = (false, false);
        for one in whole.chunks(1).take_while(|one| !jumps_out(one, None)) {
            match one[0] {
                Statement::Let(value) => {
                    let operation = kernel.operation(value);
                    let is_safe = match *operation {
                        Operation::Load { memory, .. } => {
                            frees_a_load |= !checks.is_empty();
                            !is_guarded && is_constant(memory)
                        }
                        _ => operation.is_pure() && !may_trap(kernel, value),
                    };
                    match is_safe && !operation.operands().iter().any(|own| late.contains(own)) {
                        true => early.push(one[0].clone()),
                        false => drop(late.insert(value)),
                    }
                }
                Statement::Check { condition, .. } if !late.contains(&condition) => {
                    checks.push(condition)
                }
                _ => {}
            }
            is_guarded |= any(one, is_check);
        }
        frees_a_load.then_some(())?;

        let yes = builder.boolean(true);
        let holds = builder.variable(yes);
        early.extend(builder.block(|builder| {
            let before = builder.get(holds);
            let all = (checks.iter()).fold(before, |all, own| builder.binary(And, all, *own));
            builder.set(holds, all);
        }));
        *body(&mut test, innermost) = early;
        let mut unchecked = nest.clone();
        body(&mut unchecked, innermost).retain(
            |one| !matches!(one, Statement::Check { condition, .. } if checks.contains(condition)),
        );
        Some(Self {
            test,
            holds,
            unchecked,
        })
    }
}
