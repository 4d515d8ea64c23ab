//! Finds the counted loops that carry a variable which they assign by a condition, for
//! `Quirks::misvectorises_conditional_assignments`.

use std::collections::HashSet;

use crate::Target;
use crate::ir::structure::{any, outer_assignments, walk};
use crate::ir::{For, Kernel, Label, Operation, Statement, Variable};

pub fn volatile_counters(kernel: &Kernel, target: &Target) -> HashSet<Label> {
    let mut labels = HashSet::new();
    if target.quirks.misvectorises_conditional_assignments {
        walk(&kernel.body, |statement| match statement {
            Statement::For(range) if carries_a_choice(kernel, range) => {
                labels.insert(range.label);
            }
            _ => {}
        });
    }
    labels
}

fn carries_a_choice(kernel: &Kernel, range: &For) -> bool {
    let bound = |value| kernel.as_constant(value).map(|own| own.as_integer());
    // A short loop is unrolled instead, which keeps its arrays in registers.
    if matches!((bound(range.start), bound(range.end)), (Some(start), Some(end)) if end - start <= 4)
    {
        return false;
    }
    let carried = outer_assignments(&range.body);
    let carries = any(&range.body, |statement| {
        matches!(statement, Statement::Set(variable, _)
            if carried.contains(variable) && kernel.variables[*variable].lanes == 1)
    });
    // A loop that only overwrites a variable keeps its old value if it has no iterations.
    let is_read = |variable: &Variable| {
        any(
            &range.body,
            |one| matches!(*one, Statement::Let(own) if *kernel.operation(own) == Operation::Get(*variable)),
        )
    };
    let chooses = |statement: &Statement| match *statement {
        Statement::Let(value) => matches!(kernel.operation(value), Operation::Select { .. }),
        _ => matches!(statement, Statement::If { .. }),
    };
    carries && (any(&range.body, chooses) || !carried.iter().any(is_read))
}
