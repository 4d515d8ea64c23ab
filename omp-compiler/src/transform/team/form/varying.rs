//! Finds the values on which a team's threads may differ.

use std::collections::HashSet;

use super::Form;
use crate::ir::structure::walk;
use crate::ir::team::Role;
use crate::ir::{Operation, Space, Statement, Value};

/// Team-level code leaves the same values in every thread, so all of these are in a `parallel`.
pub fn find(form: &Form) -> HashSet<Value> {
    let (kernel, mut varying) = (&form.kernel, HashSet::new());
    for parallel in form.parallels() {
        let mut assigned = HashSet::new();
        walk(&parallel.body, |statement| {
            if let Statement::Set(variable, _) = statement {
                assigned.insert(*variable);
            }
        });
        varying.insert(parallel.index);
        walk(&parallel.body, |statement| match statement {
            Statement::For(range) if matches!(form.role(statement), Some(Role::Work(_))) => {
                varying.insert(range.index);
            }
            Statement::Let(value) => {
                let operation = kernel.operation(*value);
                let is_source = match operation {
                    Operation::Get(variable) => assigned.contains(variable),
                    Operation::Load { memory, .. } => {
                        kernel.memories[*memory].space != Space::Global { writable: false }
                    }
                    _ => !operation.is_pure(),
                };
                if is_source
                    || operation
                        .operands()
                        .iter()
                        .any(|from| varying.contains(from))
                {
                    varying.insert(*value);
                }
            }
            _ => {}
        });
    }
    varying
}
