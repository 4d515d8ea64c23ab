//! Respells loops that carry variables, so that the analysis finds their recurrences.
//!
//! Each rewriting keeps the serial result and the serial fault, or leaves the loop as it is. It may
//! write statements before the loop, to the builder.

mod collapse;
mod conjunctions;
mod counts;
mod flags;
mod keys;

use crate::Region;
use crate::analysis::recurrence::{Graph, Storage};
use crate::ir::structure::{any, outer_assignments};
use crate::ir::{Block, Builder, For, Kernel, Statement};
use crate::transform::parameters::guards::OneRow;
use crate::transform::{push_rewritten, reopen};
pub use collapse::inner_loop;

/// Writes the loop of a region that is one row.
pub(super) fn carrier(builder: &mut Builder, mut range: For, row: &OneRow) {
    if row.collapses {
        collapse::collapse(builder, &mut range);
    }
    let mut after = None;
    if row.is_respelt {
        flags::settle(builder, &mut range);
        search(builder, &mut range);
        after = counts::branch(builder, &mut range);
    }
    builder.push(Statement::For(range));
    (after.into_iter().flatten()).for_each(|own| builder.push(own));
}

fn search(builder: &mut Builder, range: &mut For) {
    conjunctions::nest(&builder.kernel, &mut range.body);
    keys::carry(builder, range);
}

/// Whether an inner loop is a search that only shows as one when it is respelt.
fn is_hidden_search(kernel: &Kernel, range: &For) -> bool {
    let carried = outer_assignments(&range.body);
    if range.sharing.is_some() || carried.is_empty() {
        return false;
    }
    let selects = |range: &For| {
        let graph = Graph::of_loop(kernel, range);
        let totals = carried
            .iter()
            .filter_map(|own| graph.total(Storage::Variable(*own), |_| true));
        totals.filter(|own| own.operator().is_none()).count()
    };
    let mut nested = range.clone();
    conjunctions::nest(kernel, &mut nested.body);
    keys::is_search(kernel, &nested) || nested != *range && selects(&nested) > selects(range)
}

pub fn has_hidden_search(kernel: &Kernel) -> bool {
    any(
        &kernel.body,
        |one| matches!(one, Statement::For(own) if is_hidden_search(kernel, own)),
    )
}

pub(super) fn searches(mut region: Region) -> Region {
    fn block(builder: &mut Builder, statements: Block) {
        for mut statement in statements {
            match &mut statement {
                Statement::For(own) if is_hidden_search(&builder.kernel, own) => {
                    search(builder, own)
                }
                _ => {}
            }
            push_rewritten(builder, statement, block);
        }
    }
    let (mut builder, body) = reopen(region.kernel);
    block(&mut builder, body);
    region.kernel = builder.finish();
    region
}
