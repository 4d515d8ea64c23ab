//! Makes a region whose loop carries variables into one row, whose threads can scan that loop.

use std::collections::HashMap;

use super::respell;
use crate::Region;
use crate::analysis::recurrence::Place;
use crate::ir::team::Teamwork;
use crate::ir::walk::{first_loop, splice};
use crate::ir::{Operation, Scalar, Sharing, Statement};
use crate::transform::parameters::guards::OneRow;
use crate::transform::{prune, reopen};

pub(super) fn wrap(mut region: Region, row: &OneRow) -> Region {
    let (mut builder, mut body) = reopen(region.kernel);
    let overruled = region.teamwork.clauses.overruled.map(|own| own.1);
    let is_carrier = |own: &crate::ir::For| own.label == row.carrier;
    let carrier = first_loop(&mut body, &is_carrier).expect("the planner found it");
    carrier.sharing = carrier.sharing.take().or(overruled);
    // A fault names the index of the loop that the user wrote.
    prune::add_indices(&mut body);
    let sharing = first_loop(&mut body, &is_carrier).and_then(|own| own.sharing.take());

    let [zero, one] = [0, 1].map(|own| builder.number(Scalar::U32, own));
    let mut range = builder.empty_loop(zero, one);
    range.sharing = sharing.map(|own| Sharing {
        reductions: Vec::new(),
        ..own
    });
    range.body = builder.block(|builder| {
        let cells = Vec::from_iter(row.cells.iter().map(|&(memory, at, scalar)| {
            let index = builder.number(Scalar::U64, at);
            let first = builder.load(scalar, memory, index);
            (memory, index, builder.variable(first))
        }));
        let variables =
            HashMap::<_, _>::from_iter(row.cells.iter().zip(cells.iter().map(|own| own.2)));
        splice(&mut body, &mut |mut statement, new| {
            if let Some((Place::Element(memory, index, scalar), value, writes)) =
                Place::touched(&builder.kernel, &statement)
                && let Some(index) = builder.kernel.as_constant(index)
                && let Some(&variable) = variables.get(&(memory, index.bits() as u64, scalar))
            {
                match writes {
                    true => statement = Statement::Set(variable, value),
                    false => builder.kernel.values[value].operation = Operation::Get(variable),
                }
            }
            new.push(statement);
        });
        for statement in body {
            match statement {
                Statement::For(own) if is_carrier(&own) => respell::carrier(builder, own, row),
                other => builder.push(other),
            }
        }
        for (memory, index, variable) in cells {
            let last = builder.get(variable);
            builder.store(memory, index, last);
        }
    });
    builder.push(Statement::For(range));
    region.kernel = builder.finish();
    region.teamwork = Teamwork {
        carrier: Some(row.carrier),
        ..Teamwork::default()
    };
    region
}
