//! Plans claims on ranges, for a loop whose undecided stores all go through cursors.

use std::collections::BTreeSet;
use std::slice;

use crate::Geometry;
use crate::analysis::nest::root_position;
use crate::analysis::recurrence::cursors::Cursor;
use crate::analysis::undecided::Undecided;
use crate::ir::structure::{any, jumps_out, may_trap, touched};
use crate::ir::{Handle, Kernel, Scalar, SiteId, Statement, Value};
use crate::plan::unroll::counter_type;
use crate::plan::{Draft, Launch, Phase, Problem};
use crate::transform::parameters::guards::{RangeCheck, RangeClaim, Ranges};
use crate::transform::parameters::{Entry, Purpose};

/// Whether the value can be computed whether or not `statement` computes it.
fn is_formula(kernel: &Kernel, statement: &Statement, value: Value) -> bool {
    let operation = kernel.operation(value);
    !any(slice::from_ref(statement), |own| {
        *own == Statement::Let(value)
    }) || operation.is_pure()
        && !may_trap(kernel, value)
        && (operation.operands().iter()).all(|own| is_formula(kernel, statement, *own))
}

impl Ranges {
    /// With a draft that has their buffers.
    pub(super) fn find(problem: &Problem, undecided: &Undecided) -> Option<(Self, Draft)> {
        let (region, kernel) = (problem.region, &problem.region.kernel);
        let Statement::For(root) = &kernel.body[root_position(kernel)?] else {
            return None;
        };
        let trips = problem.facts.loops[&root.label].most_trips;
        let is_plain = undecided.levels == [root.label]
            && problem.nest.levels.len() == 1
            && problem.nest.twins.is_empty()
            && !jumps_out(&root.body, None);
        (is_plain && counter_type(problem) == Scalar::U32 && trips < 1 << 30).then_some(())?;
        let mut draft = Draft::new(kernel);
        let header = draft.zeroed_scratch("ranges", Scalar::U64, 3);
        let memories = BTreeSet::from_iter(undecided.claims.iter().map(|((own, ..), _)| *own));
        let claims = memories.into_iter().enumerate().map(|(nth, memory)| {
            let uses =
                |own: &(usize, &[Statement])| touched(kernel, own.1).concat().contains(&memory);
            let [(position, user)] =
                Vec::from_iter(root.body.chunks(1).enumerate().filter(uses))[..]
            else {
                return None;
            };
            let cursor = Cursor::find(kernel, user, memory)?;
            let filled = cursor.filled.as_ref()?;
            (filled
                .terms
                .iter()
                .all(|own| is_formula(kernel, &user[0], own.0)))
            .then_some(())?;
            let scalars = problem.buffer_bytes(memory) as u64 / u64::from(filled.scalar_bytes);
            Some(RangeClaim {
                table: draft.scratch("range", Some(Scalar::U32), 8 * trips),
                shadow: draft.scratch("shadow", Some(Scalar::U32), 4 * scalars.max(1)),
                site: SiteId::from_index(region.sites.len() + nth),
                cursor,
                position,
            })
        });
        let is_signed = kernel.type_of(root.index).scalar.is_signed();
        let ranges = Self {
            claims: claims.collect::<Option<_>>()?,
            header,
            shown: if is_signed { Scalar::I64 } else { Scalar::U64 },
            scratch: draft.memories.clone(),
        };
        Some((ranges, draft))
    }

    /// Has the kernels that compare the ranges follow those of the loop.
    pub(super) fn add_checks(&self, problem: &Problem, launch: &mut Launch) {
        let target = problem.target;
        let groups = u64::from(target.compute_units.max(1)) * target.tuning.resident_groups;
        let geometry = Geometry {
            groups: [groups as u32, 1, 1],
            group_size: [Self::group_size(target), 1, 1],
        };
        for step in [RangeCheck::Order, RangeCheck::Stamp, RangeCheck::Compare] {
            let kernel = launch.plan.kernels.len();
            launch.program.body.push(Phase::Launch { kernel, geometry });
            launch.plan.kernels.push(Entry {
                purpose: Purpose::Ranges(step),
                only_claims: false,
            });
        }
        // The report must have room for their faults. No check of the region has this condition.
        let condition = Value::from_index(u32::MAX as usize);
        (launch.plan.checks).extend(self.claims.iter().map(|own| (condition, own.site)));
    }
}
