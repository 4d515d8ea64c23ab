//! Rewrites a region whose dependences are undecided into one that threads may share.

mod claims;
pub(super) mod updates;

use super::parameters::guards::Guard;
use crate::Region;
use crate::ir::walk::walk_mut;
use crate::ir::{Constant, Kernel, Operation, Scalar, Statement};

/// The buffers and the parameters that it adds follow the region's.
pub(crate) fn apply(region: &Region, guard: &Guard) -> Region {
    match guard {
        Guard::Atomics(loads) => updates::guard(region.clone(), loads),
        Guard::Marks(marks) => {
            let mut region = region.clone();
            walk_mut(&mut region.kernel.body, &mut |statement| {
                if let Statement::For(range) = statement
                    && let Some(sharing) = &mut range.sharing
                {
                    let own = marks.iter().filter(|own| own.0 == range.label);
                    sharing.independent.extend(own.map(|own| own.1));
                }
            });
            region
        }
        Guard::Claims(claims) => claims::insert(region.clone(), claims),
    }
}

/// If the claims take two runs, makes the kernel one of the first or of the second.
pub(super) fn select_run(mut kernel: Kernel, guards: &[Guard], only_claims: bool) -> Kernel {
    if let Some(position) = guards.iter().find_map(Guard::pass) {
        let pass =
            (kernel.values.iter()).find(|(_, own)| own.operation == Operation::Parameter(position));
        let (pass, _) = pass.expect("the claims have added it");
        let run = Constant::from_integer(Scalar::U64, (!only_claims).into());
        kernel.values[pass].operation = Operation::Constant(run);
        kernel.name += if only_claims { "_claims" } else { "" };
    }
    kernel
}
