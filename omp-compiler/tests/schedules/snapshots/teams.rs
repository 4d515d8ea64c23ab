//! Regions whose teams and threads are real.

use omp_compiler::ir::BinaryOp::{Add, Max};
use omp_compiler::ir::Scalar::{U32, U64};
use omp_compiler::ir::team::{Deal, Query, Role, Work};
use omp_compiler::ir::{Builtin, Definition, Label, Operation, Sharing, Statement};

use crate::suite::writer::*;

fn assign(label: Label, role: Role) {
    with_case(|case| {
        case.region.teamwork.is_observed = true;
        case.region.teamwork.roles.insert(label, role);
    });
}

fn scope(role: Role, fill: impl FnOnce()) {
    let (label, body) = (with(|builder| builder.label()), block(fill));
    assign(label, role);
    push(Statement::Scope { label, body });
}

fn query(query: Query) -> V {
    let definition = Definition {
        ty: U32.into(),
        operation: Operation::Builtin(Builtin::Group(0)),
    };
    let value = with(|builder| builder.kernel.values.push(definition));
    push(Statement::Let(value));
    with_case(|case| case.region.teamwork.queries.insert(value, query));
    V(value)
}

fn work(sharing: Sharing, work: Work, end: V, body: impl FnOnce(V)) {
    let sharing = Sharing {
        among_teams: work.teams.is_some(),
        among_threads: work.threads.is_some(),
        ..sharing
    };
    range(Some(sharing), 0, end, |index, label| {
        assign(label, Role::Work(work));
        body(index);
    });
}

const UNSHARED: Work = Work {
    opens_teams: false,
    opens_parallel: None,
    teams: None,
    threads: None,
    is_simd: false,
};

/// `teams distribute` with a reduction, around a `parallel_for` with another.
pub fn team_reduction() -> Case {
    case(|| {
        let (a, out, n) = (input(U32, 10_000), output(U32, 1), size(100));
        let among_teams = Work {
            opens_teams: true,
            teams: Some(Deal::Any),
            ..UNSHARED
        };
        let among_threads = Work {
            opens_parallel: Some(number(U64, 0).0),
            threads: Some(Deal::Any),
            ..UNSHARED
        };
        let total = local(out.at(0));
        work(reducing(&[(total, Add)]), among_teams, n, |i| {
            let row = local(number(U32, 0));
            work(reducing(&[(row, Add)]), among_threads, n, |j| {
                row.set(row.get() + a.at(i * n + j))
            });
            total.set(total.get() + row.get() * row.get());
        });
        out.set(0, total.get());
    })
}

/// A `parallel` block with a dynamic loop, a barrier, a `single` and a `critical`.
pub fn team_constructs() -> Case {
    case(|| {
        let (out, total) = (output(U32, 500), output(U32, 1));
        let parallel = Role::Parallel {
            wanted: number(U64, 64).0,
            reductions: Vec::new(),
        };
        let dynamic = Work {
            threads: Some(Deal::Dynamic(number(U64, 4).0)),
            ..UNSHARED
        };
        let barrier = || scope(Role::Barrier(site("diverged", &[])), || {});
        with_case(|case| case.region.teamwork.criticals.insert(0, false));
        range(None, 0, number(U64, 1), |_, label| {
            assign(label, parallel);
            work(directive(1), dynamic, size(500), |i| {
                out.set(i, query(Query::Thread))
            });
            barrier();
            scope(Role::Turn(0), || total.set(0, out.at(7)));
            barrier();
            scope(Role::Critical(0), || total.add(0, query(Query::Threads)));
        });
    })
}

/// What a host loop of two regions becomes.
pub fn time_loop() -> Case {
    let mut case = case(|| {
        let (a, n) = (output(U32, 200_000), size(200_000));
        each(size(9), |_| {
            let top = local(number(U32, 0));
            range(Some(reducing(&[(top, Max)])), 0, n, |i, _| {
                top.set(top.get().apply(Max, a.at(i)));
            });
            shared(1, n, |i| a.add(i, top.get()));
        });
    });
    case.region.launch_overhead = Some(1000.0);
    case
}
