//! The persistent schedule: every thread runs the region's sequential code, and its share of each phase.
//!
//! So all take the same way, and only the first stores outside the phases. A thread that faults skips
//! the rest of its phase, and all leave once they have agreed on that.

mod barriers;
mod league;

use std::collections::HashMap;

use super::parameters::persistent::{Persistent, Phase};
use super::parameters::plain::Spread;
use super::plain::{Share, Sharer, drop_directives, finish, watch};
use super::report::{self, Watch, order};
use super::{Context, Stage, push_rewritten, reopen};
use crate::collective::Clauses;
use crate::ir::BinaryOp::{Div, Max, Rem};
use crate::ir::CompareOp::{Eq, Lt, Ne};
use crate::ir::structure::is_private;
use crate::ir::{Block, Builder, Constant, For, Kernel, Scalar, Statement};
use league::League;

struct Runner<'a> {
    plan: &'a Persistent,
    context: &'a Context<'a>,
    league: League<'a>,
    watch: Watch,
}

fn phase_of<'a>(plan: &'a Persistent, range: &For) -> Option<&'a Phase> {
    plan.phases
        .iter()
        .find(|own| own.levels[0].0 == range.label)
}

pub(super) fn run(kernel: Kernel, plan: &Persistent, context: &Context) -> Stage {
    let (mut builder, body) = reopen(kernel);
    let meets = |range: &For| {
        let reduces = range.sharing.iter().any(|own| !own.reductions.is_empty());
        phase_of(plan, range).map(|phase| phase.may_fault || reduces)
    };
    let body = barriers::place(&builder.kernel, &body, &meets);
    builder.kernel.group_size = Some([plan.threads, 1, 1]);
    builder.kernel.is_cooperative = plan.arrivals.is_some();
    let runner = Runner {
        plan,
        context,
        league: League::new(&mut builder, plan, context.target),
        watch: watch(&mut builder, false, context),
    };
    let mut body = builder.block(|builder| runner.block(builder, body));
    drop_directives(&mut body);
    let label = runner.watch.scope;
    builder.push(Statement::Scope { label, body });
    finish(builder, runner.watch)
}

impl Runner<'_> {
    fn block(&self, builder: &mut Builder, block: Block) {
        for statement in block {
            match statement {
                Statement::Barrier => self.league.barrier(builder),
                Statement::For(range) if let Some(phase) = phase_of(self.plan, &range) => {
                    self.phase(builder, phase, range);
                }
                Statement::Store { memory, .. } if !is_private(&builder.kernel, memory) => {
                    let is_first = builder.compare_with(Eq, self.league.number, 0);
                    builder.if_then(is_first, |builder| builder.push(statement));
                }
                other => {
                    push_rewritten(builder, other, |builder, inner| self.block(builder, inner))
                }
            }
        }
    }

    fn phase(&self, builder: &mut Builder, phase: &Phase, range: For) {
        let reductions =
            Vec::from_iter(range.sharing.iter().flat_map(|own| own.reductions.clone()));
        let clauses = Clauses(&reductions);
        let before = clauses.get(builder);
        clauses.start(builder);
        let (nest, label) = (vec![Statement::For(range)], builder.label());
        let nest = order::number(builder, nest, 1, self.watch, self.context);
        let body = builder.block(|builder| self.share(builder, phase, nest));
        let body =
            builder.block(|builder| report::leave_at_faults(builder, body, label, self.context));
        builder.push(Statement::Scope { label, body });

        let mut ops = Vec::from_iter(reductions.iter().map(|own| own.op));
        let (mut own, mut identity) = (clauses.get(builder), clauses.identities(builder));
        if phase.may_fault {
            let has_faulted = report::has_faulted(builder, self.context);
            ops.push(Max);
            own.push(builder.cast(has_faulted, Scalar::U32));
            identity.push(builder.constant(Constant::identity(Max, Scalar::U32)));
        }
        if ops.is_empty() {
            return;
        }
        let totals = (self.league).reduce(builder, (&ops, identity), own, &phase.partials);
        if let Some(faults) = totals.get(reductions.len()) {
            let stops = builder.compare_with(Ne, *faults, 0);
            builder.if_then(stops, |builder| {
                builder.push(Statement::Break(self.watch.scope))
            });
        }
        clauses.set(builder, &before);
        clauses.take_in(builder, &totals);
    }

    fn share(&self, builder: &mut Builder, phase: &Phase, nest: Block) {
        let (mut shares, mut rest) = (HashMap::new(), self.league.number);
        let mut has_place = builder.boolean(true);
        for (depth, (label, width)) in phase.levels.iter().enumerate().rev() {
            let (mut threads, mut place) = (self.context.extra(builder, *width, Scalar::U32), rest);
            if depth > 0 {
                [place, rest] = [Rem, Div].map(|op| builder.binary(op, rest, threads));
            } else if phase.levels.len() > 1 {
                has_place = builder.compare(Lt, place, threads);
            } else if self.plan.arrivals.is_none() {
                threads = builder.number(Scalar::U32, self.plan.threads);
            }
            shares.insert(*label, Share { place, threads });
        }
        let spread = Spread::Strided;
        builder.if_then(has_place, |builder| {
            Sharer { shares, spread }.block(builder, nest)
        });
    }
}
