//! Random nests that write: ragged, overlapping or scattered, with jumps, and with indices at the ends
//! of their types. Wherever the `CHECK` plugin finds no race, every schedule must give the serial
//! result, both before and after legalising, and must have no race of its own.

use omp_compiler::ir::BinaryOp::{Add, Min};
use omp_compiler::ir::Scalar::{U8, U32, U64};
use omp_compiler::ir::{Constant, Label, Sharing, Statement};
use omp_compiler::{Language, Target};

use crate::random::{Dice, for_seeds};
use crate::suite::writer::*;
use crate::{Treatment, gpu, run_as};

/// No loop has more iterations.
const SIDE: i32 = 5;

struct Writer<'a> {
    dice: &'a Dice,
    keys: Slice,
    out: Slice,
    sum: Local,
}

/// The loops around some code.
#[derive(Clone, Default)]
struct Place {
    indices: Vec<V>,
    /// Each index less its start.
    offsets: Vec<V>,
}

impl Writer<'_> {
    /// `depth` more loops go inside this one, of which a directive covers `directed`, less this one.
    fn nest(&self, place: &Place, sharing: Option<Sharing>, directed: usize, depth: usize) {
        let (dice, scalar) = (self.dice, self.dice.scalar());
        let trips = dice.pick(&[1, 3, SIDE, SIDE]);
        let [least, most] =
            [Constant::min(scalar), Constant::max(scalar)].map(Constant::as_integer);
        let start = parameter(
            scalar,
            dice.pick(&[0, 0, 1, -2, least, most - i128::from(trips)]),
        );
        let mut end = start + trips;
        if !place.offsets.is_empty() && dice.below(3) == 0 {
            end = end.apply(Min, start + dice.pick(&place.offsets).to(scalar));
        }
        range(sharing, start, end, |index, label| {
            let mut place = place.clone();
            place.indices.push(index);
            place.offsets.push((index - start).to(U64));
            self.jump(&place, label, directed > 0);
            if depth > 0 {
                self.nest(&place, None, directed.saturating_sub(1), depth - 1);
            }
            if depth == 0 || directed <= 1 && dice.below(4) == 0 {
                self.effect(&place);
            }
        });
    }

    fn known(&self, place: &Place) -> Vec<V> {
        let key = self.keys.at(self.dice.affine(&place.offsets));
        [&place.indices[..], &place.offsets, &place.offsets, &[key]].concat()
    }

    fn jump(&self, place: &Place, label: Label, is_directed: bool) {
        let jump = match self.dice.below(8) {
            0 => Statement::Continue(label),
            1 if !is_directed => Statement::Break(label),
            _ => return,
        };
        when(self.dice.condition(&self.known(place)), || push(jump));
    }

    fn element(&self, place: &Place) -> V {
        let dice = self.dice;
        let in_rows = |width: i32| {
            let offsets = place.offsets.iter();
            offsets.fold(number(U64, 0), |row, offset| row * width + *offset)
        };
        match dice.below(8) {
            0 => dice.affine(&place.offsets),
            1 => in_rows(SIDE - 1),
            2 => self.keys.at(in_rows(SIDE)).to(U64),
            3 => in_rows(SIDE) * dice.pick(&[2, 7, 10]) % 200,
            4 => dice.integer(&self.known(place), 2).to(U64),
            _ => in_rows(SIDE),
        }
    }

    fn effect(&self, place: &Place) {
        let (dice, known) = (self.dice, self.known(place));
        let (target, value) = (self.element(place), dice.integer(&known, 2).to(U32));
        match dice.below(8) {
            0 => self.sum.set(self.sum.get() + value),
            1 => print("{}\n", &[value]),
            2 => self
                .out
                .set(target, self.out.at(self.element(place)) * 7 + value),
            3 | 4 => self.out.set(target, value),
            _ => self.out.set(target, self.out.at(target) * 7 + value),
        }
    }
}

fn random_case(dice: &Dice) -> Case {
    case(|| {
        let (keys, out, total) = (input(U8, 200), output(U32, 200), output(U32, 1));
        let sum = local(total.at(0));
        let depth = dice.below(3);
        let sharing = Sharing {
            collapse: 1 + dice.below(depth + 1),
            ..reducing(&[(sum, Add)])
        };
        let (writer, directed) = (
            Writer {
                dice,
                keys,
                out,
                sum,
            },
            sharing.collapse,
        );
        writer.nest(&Place::default(), Some(sharing), directed, depth);
        total.set(0, sum.get());
    })
}

#[test]
fn a_random_nest_is_refused_or_finds_its_race_or_is_right() {
    let (mut refused, mut racy, mut alarms) = (0, 0, 0);
    let seeds = for_seeds(120, |dice| {
        let case = random_case(dice);
        if case.plan(&gpu()).is_err() {
            return refused += 1;
        }
        let checked = run_as(&case, Target::example_cpu(Language::Ir), Treatment::Watched);
        let has_race = !checked.1.is_empty();
        case.agrees_in(vec![checked.0], &[]);
        if has_race {
            racy += 1;
        }
        let trials = [
            (Target::example_gpu(Language::Ir), Treatment::Watched),
            (Target::example_gpu(Language::CudaC), Treatment::Legalised),
            (Target::example_cpu(Language::SpirV), Treatment::AsScheduled),
            (Target::example_cpu(Language::SpirV), Treatment::Legalised),
        ];
        for (target, treatment) in trials {
            let (run, warnings) = run_as(&case, target, treatment);
            // CHECK lets pass a store that changes nothing, and sees nothing after a fault.
            if (run.fault.as_ref()).is_some_and(|fault| fault.0.contains("`independent(out)`")) {
                alarms += 1;
                continue;
            }
            // The lanes that a fault has overtaken are not watched in the serial order.
            assert!(warnings.is_empty() || run.fault.is_some(), "{warnings:?}");
            case.agrees_in(vec![run], &[]);
        }
    });
    assert!(
        refused > 0 && racy > 0 && alarms > 0 && refused + racy < seeds / 2,
        "{refused}, {racy}, {alarms}"
    );
}
