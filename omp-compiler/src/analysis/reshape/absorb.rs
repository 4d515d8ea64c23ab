//! Moves a row's own sum, such as its norm, into the reduction loop of each of its columns. The loop
//! over the columns then has no other beside it, and threads can share it.

use std::collections::HashSet;
use std::slice;

use super::sink::{may_contract, may_pass};
use super::{Reshaped, Shape, first_in, nest_loops};
use crate::Region;
use crate::analysis::recurrence::Place;
use crate::ir::structure::{
    any, is_loop, is_private, jumps_out, operands, outer_assignments, touched, walk, writes,
};
use crate::ir::walk::first_loop;
use crate::ir::{
    BinaryOp, Block, Builder, CompareOp, For, Kernel, Operation, Statement, Value, Variable,
};

/// What changes with the row's sum.
struct Dependents {
    variables: HashSet<Variable>,
    values: HashSet<Value>,
}

impl Dependents {
    fn touches(&self, kernel: &Kernel, block: &[Statement]) -> bool {
        any(block, |one| match (one, Place::touched(kernel, one)) {
            (Statement::Declare(own), _) => self.variables.contains(own),
            (_, Some((Place::Variable(own), ..))) if self.variables.contains(&own) => true,
            _ => operands(kernel, one)
                .iter()
                .any(|own| self.values.contains(own)),
        })
    }
}

pub(super) fn absorb(region: &Region) -> Option<Reshaped> {
    let kernel = &region.kernel;
    let (outer, at) = nest_loops(kernel).find_map(|outer| {
        let loops = outer.body.iter().enumerate().filter(|own| is_loop(own.1));
        let [(at, _), (last, _)] = Vec::from_iter(loops)[..] else {
            return None;
        };
        (last + 1 == outer.body.len()).then_some((outer, at))
    })?;
    let (before, [Statement::For(own), between @ .., Statement::For(columns)]) =
        outer.body.split_at(at)
    else {
        return None;
    };
    let reduction = first_in(&columns.body).filter(|_| may_contract(columns))?;
    let step = (columns.body.iter()).position(|one| one.label() == Some(reduction.label))?;

    let mut dependents = Dependents {
        variables: outer_assignments(&own.body).into_iter().collect(),
        values: HashSet::new(),
    };
    let starts = |one: &Statement| matches!(one, Statement::Declare(own) | Statement::Set(own, _) if dependents.variables.contains(own));
    let (starts, mut kept): (Block, Block) = before.iter().cloned().partition(starts);
    let declared = starts
        .iter()
        .filter(|one| matches!(one, Statement::Declare(_)));
    (declared.count() == dependents.variables.len() && !dependents.touches(kernel, &kept))
        .then_some(())?;
    let (mut later, mut effects) = (Block::new(), Block::new());
    for statement in between {
        let depends = dependents.touches(kernel, slice::from_ref(statement));
        match *statement {
            Statement::Store { .. } if depends => effects.push(statement.clone()),
            Statement::Let(value) if depends => {
                dependents.values.insert(value);
                later.push(statement.clone());
            }
            Statement::Check { .. } if depends => later.push(statement.clone()),
            Statement::Let(_) | Statement::Check { .. } => kept.push(statement.clone()),
            _ => return None,
        }
    }
    // What moves may run later and more often.
    let [_, written] = touched(kernel, &outer.body);
    let is_stable = |one: &Statement| match Place::touched(kernel, one) {
        Some((Place::Element(memory, ..), _, writes)) => {
            !writes && !written.contains(&memory) && !is_private(kernel, memory)
        }
        _ => !matches!(
            one,
            Statement::Print { .. } | Statement::Fence | Statement::Barrier
        ),
    };
    let mut moved = Vec::new();
    walk(&outer.body[at..outer.body.len() - 1], |one| moved.push(one));
    let is_legal = moved
        .into_iter()
        .all(|one| effects.contains(one) || is_stable(one))
        && effects
            .iter()
            .all(|one| writes(kernel, one).is_some_and(|own| !is_private(kernel, own)))
        && may_pass(kernel, outer, &effects, &columns.body)
        && !dependents.touches(kernel, &columns.body[..=step])
        && [columns.start, columns.end]
            .iter()
            .all(|own| !dependents.values.contains(own))
        && [&own.body, &reduction.body]
            .iter()
            .all(|body| !jumps_out(body, None));
    is_legal.then_some(())?;

    let mut region = region.clone();
    let mut body = std::mem::take(&mut region.kernel.body);
    let mut builder = Builder::new(region.kernel);
    builder.kernel.values[own.index].operation = Operation::Cast(reduction.index);
    let fused = Statement::For(For {
        body: [&[Statement::Let(own.index)], &own.body[..], &reduction.body].concat(),
        ..reduction.clone()
    });
    let last = builder.block(|builder| {
        if !effects.is_empty() {
            let last = builder.binary_with(BinaryOp::Sub, columns.end, 1);
            let is_last = builder.compare(CompareOp::Eq, columns.index, last);
            builder.if_then(is_last, |builder| {
                effects.into_iter().for_each(|one| builder.push(one))
            });
        }
    });
    let (head, tail) = (&columns.body[..step], &columns.body[step + 1..]);
    kept.push(Statement::For(For {
        body: [&starts, head, &[fused], &later, tail, &last].concat(),
        ..columns.clone()
    }));
    first_loop(&mut body, &|one| one.label == outer.label)?.body = kept;
    region.kernel = Kernel {
        body,
        ..builder.finish()
    };
    let shape = Shape::Absorbed {
        outer: outer.label,
        inner: columns.label,
        fused: [own.label, reduction.label],
    };
    Some(Reshaped { region, shape })
}
