//! Time loops in one kernel. The interpreter runs a team at a time, so these have only one.

use omp_compiler::ir::BinaryOp::{Add, Max, Xor};
use omp_compiler::ir::CompareOp::Lt;
use omp_compiler::ir::Scalar::{U32, U64};

use crate::random::{Dice, for_seeds};
use crate::suite::writer::*;
use crate::{Treatment, gpu, run_as};

/// One step's loop, or its code between two loops. It may read anything that an earlier one wrote.
fn phase(dice: &Dice, (step, n): (V, V), [from, to]: [Slice; 2], carried: Local) {
    let (shift, start) = (dice.below(4) as i32, dice.pick(&[size(0), step]));
    let term = |i: V| from.at((i + shift) % n) * 3 + carried.get() + step.to(U32);
    match dice.below(6) {
        0 => to.set(step % n, from.at(n - 1) + carried.get()),
        1 => {
            let (total, op) = (local(number(U32, 1)), dice.pick(&[Add, Max, Xor]));
            range(Some(reducing(&[(total, op)])), start, n, |i, _| {
                total.set(total.get().apply(op, term(i)));
            });
            carried.set(total.get());
        }
        2 => range(Some(directive(2)), 0, n / 5, |i, _| {
            each(size(5), |j| to.set(i * 5 + j, term(j * (n / 5) + i)));
        }),
        3 => range(Some(directive(1)), start, n, |i, _| {
            let at = term(i).to(U64) % (n * 3 + 2);
            check(at.is(Lt, n * 3 + 1), "{} is the last", &[at]);
            to.set(i, from.at(at % n));
        }),
        4 => when((carried.get() % 3).is(Lt, 2), || {
            shared(1, n, |i| to.add(i, term(i)))
        }),
        _ => range(Some(directive(1)), start, n, |i, _| {
            to.set(i, term(n - 1 - i))
        }),
    }
}

#[test]
fn random_time_loops_have_the_serial_result_and_no_race() {
    let (target, mut faults) = (gpu().with(|it| it.compute_units = 2), 0);
    let count = for_seeds(40, |dice| {
        let length = dice.pick(&[7, 33, 100, 301]);
        let mut case = case(|| {
            let (buffers, n) = ([(); 2].map(|()| output(U32, length)), size(length));
            let carried = local(number(U32, 5));
            each(size(4), |step| {
                shared(1, n, |i| buffers[0].add(i, i.to(U32)));
                for _ in 0..=dice.below(4) {
                    let first = dice.below(2);
                    phase(
                        dice,
                        (step, n),
                        [buffers[first], buffers[1 - first]],
                        carried,
                    );
                }
            });
            buffers[0].set(0, carried.get());
        });
        case.region.launch_overhead = Some(1000.0);
        let (run, races) = run_as(&case, target.clone(), Treatment::Watched);
        assert!(races.is_empty(), "{races:?}\n{}", case.region.kernel);
        faults += u64::from(run.fault.is_some());
        case.agrees_in(vec![run], &["persistent schedule: one team"]);
    });
    assert!(0 < faults && faults < count / 2, "{faults} of {count}");
}
