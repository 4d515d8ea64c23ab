//! Gathers the notes that the interpreter needs, while the region still has its directives and checks.

use super::parameters::{Plan, Schedule};
use crate::Region;
use crate::analysis::teams::{covered_loops, shared_loops};
use crate::ir::structure::walk;
use crate::ir::{Notes, Operation, Statement};

pub fn gather(region: &Region, plan: &Plan) -> Notes {
    let kernel = &region.kernel;
    let mut notes = Notes {
        captures: kernel.buffers().collect(),
        excused: region.merges.iter().map(|merge| merge.memory).collect(),
        locations: region.sites.iter().map(|(_, site)| site.location).collect(),
        ..Notes::default()
    };
    let concurrent = match &plan.schedule {
        Schedule::Checked(labels) => &labels[..],
        _ => &[],
    };
    for directed in shared_loops(&kernel.body) {
        let sharing = directed.sharing.as_ref().expect("the loop has a directive");
        notes.directive.get_or_insert(sharing.site);
        notes.excused.extend(&sharing.independent);
        let covered = covered_loops(directed).into_iter();
        (notes.indices).extend(covered.map(|own| (own.index, concurrent.contains(&own.label))));
    }
    // A load has no site of its own, but the check of its index comes just before it. The other
    // fields of that element follow, with no check.
    let mut latest = None;
    walk(&kernel.body, |statement| match statement {
        Statement::Check { site, .. } => latest = Some((*site, None)),
        Statement::Let(value) => {
            if let Operation::Load { memory, .. } | Operation::Atomic { memory, .. } =
                kernel.operation(*value)
                && let Some((site, checked)) = &mut latest
                && checked.get_or_insert(*memory) == memory
            {
                notes.reads.insert(*value, *site);
            }
        }
        Statement::Store { .. } | Statement::For(_) => latest = None,
        _ => {}
    });
    notes
}
