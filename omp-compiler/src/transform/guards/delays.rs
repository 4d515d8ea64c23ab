//! Keeps in variables what a loop would store and load again a few iterations later.

use super::Recomputer;
use crate::Region;
use crate::analysis::recurrence::delays::Delay;
use crate::collective::{get, set};
use crate::ir::{Block, Builder, CompareOp, For, Operation, Statement};
use crate::transform::{push_rewritten, reopen};

pub(super) fn forward(mut region: Region, delays: &[Delay]) -> Region {
    let (mut builder, body) = reopen(region.kernel);
    block(&mut builder, body, delays);
    region.kernel = builder.finish();
    region
}

fn block(builder: &mut Builder, statements: Block, delays: &[Delay]) {
    for mut statement in statements {
        if let Statement::For(range) = &mut statement {
            let label = range.label;
            for delay in delays.iter().filter(|own| own.along == label) {
                carry(builder, range, delay);
            }
        }
        push_rewritten(builder, statement, |builder, inner| {
            block(builder, inner, delays)
        });
    }
}

fn carry(builder: &mut Builder, range: &mut For, delay: &Delay) {
    let zero = builder.number(builder.scalar_of(delay.stored), 0);
    let variables = Vec::from_iter(delay.loads.iter().map(|_| builder.variable(zero)));
    let runs = builder.compare(CompareOp::Lt, range.start, range.end);
    builder.if_then(runs, |builder| {
        let mut first = Recomputer::new(&range.body, [(range.index, range.start)]);
        let loaded = Vec::from_iter(delay.loads.iter().map(|own| first.value(builder, own[0])));
        set(builder, &variables, &loaded);
    });
    for (loads, variable) in delay.loads.iter().zip(&variables) {
        for load in loads {
            builder.kernel.values[*load].operation = Operation::Get(*variable);
        }
    }
    range.body.extend(builder.block(|builder| {
        let older = get(builder, &variables[..variables.len() - 1]);
        set(builder, &variables, &[vec![delay.stored], older].concat());
    }));
}
