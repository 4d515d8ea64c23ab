//! Has an inner loop add its terms straight to the sum that its own total goes to, as in
//! `sum += terms.sum::<f32>()`. The loops round it can then make one reduction loop with it.

use std::slice;

use super::{Reshaped, Shape};
use crate::Region;
use crate::analysis::recurrence::{Graph, Place, Storage};
use crate::ir::structure::{jumps_out, outer_assignments, uses, walk};
use crate::ir::walk::{first_loop, retain, splice};
use crate::ir::{BinaryOp, Kernel, Label, Operation, Statement, Value, Variable};

struct Subtotal<'a> {
    inner: Label,
    own: Variable,
    sum: Variable,
    /// The statements that add the one to the other, and their addition.
    ending: &'a [Statement],
    step: Value,
}

/// The values that `block` gets from the variable or gives it, each with whether it is given.
fn accesses(kernel: &Kernel, block: &[Statement], variable: Variable) -> Vec<(Value, bool)> {
    let mut found = Vec::new();
    walk(block, |statement| {
        let touched = Place::touched(kernel, statement);
        found.extend(
            touched
                .filter(|own| own.0 == Place::Variable(variable))
                .map(|own| (own.1, own.2)),
        );
    });
    found
}

/// The one whose loop is at this position of the block.
fn subtotal<'a>(kernel: &Kernel, block: &'a [Statement], at: usize) -> Option<Subtotal<'a>> {
    use Statement::{For, Let, Set};
    let [
        inner @ For(range),
        Let(one),
        Let(other),
        Let(step),
        Set(sum, new),
        ..,
    ] = &block[at..]
    else {
        return None;
    };
    let inner = slice::from_ref(inner);
    let [own] = Vec::from_iter(outer_assignments(inner))[..] else {
        return None;
    };
    let [(start, true)] = accesses(kernel, &block[..at], own)[..] else {
        return None;
    };
    let are = |pair: [Value; 2], wanted: [Operation; 2]| {
        wanted
            .iter()
            .all(|one| pair.iter().any(|value| kernel.operation(*value) == one))
    };
    let is_addition = [[*one, *other], [*other, *one]]
        .iter()
        .any(|&[left, right]| {
            *kernel.operation(*step) == Operation::Binary(BinaryOp::Add, left, right)
        });
    let is_spelt_so = own != *sum
        && new == step
        && is_addition
        && are([*one, *other], [own, *sum].map(Operation::Get))
        && kernel.type_of(start).scalar.is_float()
        && kernel.as_constant(start)?.as_float() == 0.0
        && block[..at].contains(&Statement::Declare(own))
        && block[..at].contains(&Set(own, start));
    is_spelt_so.then_some(())?;
    let (uses, graph) = (uses(kernel, block), Graph::new(kernel, inner));
    let is_alone = [one, other, step].iter().all(|value| uses[value] == 1)
        && accesses(kernel, inner, *sum).is_empty()
        && accesses(kernel, &block[at + 5..], own).is_empty()
        && !jumps_out(inner, None)
        && graph.total(Storage::Variable(own), |_| true)?.operator() == Some(BinaryOp::Add);
    is_alone.then_some(Subtotal {
        inner: range.label,
        own,
        sum: *sum,
        ending: &block[at + 1..at + 5],
        step: *step,
    })
}

/// Does so for the first such loop.
pub(super) fn merge(region: &Region) -> Option<Reshaped> {
    let (kernel, mut found) = (&region.kernel, None);
    walk(&kernel.body, |statement| {
        for block in statement.blocks() {
            found = found
                .take()
                .or_else(|| (0..block.len()).find_map(|at| subtotal(kernel, block, at)));
        }
    });
    let Subtotal {
        inner,
        own,
        sum,
        ending,
        step,
    } = found?;
    let mut region = region.clone();
    let Kernel { body, values, .. } = &mut region.kernel;
    retain(body, |statement| !ending.contains(statement));
    let range = first_loop(body, &|one| one.label == inner)?;
    splice(&mut range.body, &mut |statement, new| {
        new.push(match statement {
            Statement::Set(variable, value) if variable == own => Statement::Set(sum, value),
            Statement::Let(value) if values[value].operation == Operation::Get(own) => {
                values[value].operation = Operation::Get(sum);
                statement
            }
            other => other,
        })
    });
    let shape = Shape::Merged { inner, step };
    Some(Reshaped { region, shape })
}
