//! Random nests. A check wrongly proved, a value wrongly narrowed or a dependence missed shows as a
//! difference from the serial run.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use omp_compiler::ir::BinaryOp::{Max, Min, Shl, Shr, Xor};
use omp_compiler::ir::CompareOp::{Eq, Ge, Gt, Le, Lt, Ne};
use omp_compiler::ir::Scalar::{self, I8, I32, I64, U8, U32, U64};
use omp_compiler::ir::{Label, Statement};

use crate::gpu;
use crate::suite::writer::*;

const SEEDS: u64 = 400;

pub struct Dice(Cell<u64>);

/// Runs `test` on `count` seeds, and on more until `OMPX_TEST_SECONDS` have passed. Gives how many.
pub fn for_seeds(count: u64, mut test: impl FnMut(&Dice)) -> u64 {
    let seconds = std::env::var("OMPX_TEST_SECONDS").map_or(0, |text| text.parse().unwrap());
    let (start, mut seed) = (Instant::now(), 0);
    while seed < count || start.elapsed().as_secs() < seconds {
        let outcome = catch_unwind(AssertUnwindSafe(|| test(&Dice(Cell::new(seed)))));
        assert!(outcome.is_ok(), "seed {seed} failed");
        seed += 1;
    }
    println!("{seed} seeds");
    seed
}

impl Dice {
    pub fn below(&self, limit: usize) -> usize {
        self.0.set(
            self.0
                .get()
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695),
        );
        (self.0.get() >> 33) as usize % limit
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn scalar(&self) -> Scalar {
        self.pick(&[U64, U64, U64, I64, I32, U32, U8, I8])
    }

    pub fn condition(&self, known: &[V]) -> V {
        let left = self.integer(known, 1);
        let right = self.integer(known, 1).to(left.scalar());
        let one = left.is(self.pick(&[Eq, Ne, Lt, Le, Gt, Ge]), right);
        match self.below(6) {
            0 => one & self.condition(known),
            1 => one | self.condition(known),
            _ => one,
        }
    }

    pub fn integer(&self, known: &[V], depth: u32) -> V {
        if depth == 0 {
            return self.pick(known);
        }
        let left = self.integer(known, depth - 1);
        let right = || self.integer(known, depth - 1).to(left.scalar());
        let small = self.below(6) as i32 + 1;
        match self.below(16) {
            0 | 1 => left + right(),
            2 => left - right(),
            3 => left * right(),
            4 => left * small,
            5 => left - small,
            6 => left / small,
            7 => left % small,
            8 => left & self.pick(&[3, 5, 7, -2]),
            9 => left.apply(self.pick(&[Min, Max, Xor]), right()),
            10 => left.apply(self.pick(&[Shl, Shr]), small),
            11 => left.to(self.scalar()),
            12 => left / ((right() & 7) + 1),
            13 => V(with_select(self.condition(known), left, right())),
            _ => left,
        }
    }

    /// Statements that fold loads at wild indices into `hash`.
    fn statements(
        &self,
        mut known: Vec<V>,
        a: Slice,
        [hash, state]: [Local; 2],
        label: Label,
        depth: u32,
    ) {
        for _ in 0..3 {
            let inner = |known, label| self.statements(known, a, [hash, state], label, depth - 1);
            match self.below(if depth == 0 { 4 } else { 8 }) {
                0 => hash.set(hash.get() * 31 + a.at(self.integer(&known, 2)).to(U64)),
                1 => state.set(self.integer(&known, 1).to(U64)),
                2 => known.push(state.get()),
                3 => hash.set(hash.get() * 31 + self.integer(&known, 3).to(U64)),
                4 | 5 => when(self.condition(&known), || inner(known.clone(), label)),
                6 => {
                    let jump = [Statement::Continue(label), Statement::Break(label)];
                    when(self.condition(&known), || push(jump[self.below(2)].clone()));
                }
                _ => {
                    let start = self.integer(&known, 1);
                    let end = self
                        .integer(&known, 1)
                        .to(start.scalar())
                        .apply(Min, start + 5);
                    range(None, start, end, |index, label| {
                        inner([&known[..], &[index]].concat(), label)
                    });
                }
            }
        }
    }

    /// Stays inside 200 elements while each index is below 6.
    pub fn affine(&self, indices: &[V]) -> V {
        let start = number(U64, 40 + self.below(3) as i32);
        let factor = || self.pick(&[0, 1, 1, -1, 2, 6, 6, 7]);
        indices
            .iter()
            .fold(start, |sum, index| sum + *index * factor())
    }
}

/// Moves the parameter that follows the buffers' lengths.
fn sweep_one(case: &Case, dice: &Dice) {
    let (at, step) = (case.buffers.len(), dice.pick(&[1i64, 1, -1, 2]));
    let bits = case.region.kernel.parameters[at].bits();
    let moved = |turn: i64| {
        let mut scalars = case.scalars.clone();
        scalars[at] = scalars[at].wrapping_add_signed(turn * step) & (u64::MAX >> (64 - bits));
        scalars
    };
    let turns = if step < 0 && case.scalars[at] < 8 {
        -6..0
    } else {
        0..6
    };
    crate::ranges::sweep(case, &gpu(), turns.map(moved), 1);
}

fn with_select(condition: V, then: V, otherwise: V) -> omp_compiler::ir::Value {
    with(|builder| builder.select(condition.0, then.0, otherwise.0))
}

#[test]
fn proofs_and_narrowing_change_nothing() {
    let mut proved = 0;
    let seeds = for_seeds(SEEDS, |dice| {
        let case = case(|| {
            let (a, out) = (input(U8, dice.pick(&[4, 8, 16, 300])), output(U64, 6));
            let edges = [0, 1, 2, 3, 5, 127, -1, 1 << 31, (1 << 32) - 3, i64::MAX];
            let edge = parameter(dice.scalar(), dice.pick(&edges));
            shared(1, size(6), |i| {
                let locals = [local(i), local(i)];
                range(None, 0, size(4), |j, label| {
                    let known = vec![i, j, i, j, edge, size(4), a.at(j)];
                    dice.statements(known, a, locals, label, 2);
                });
                out.set(i, locals[0].get());
            });
        });
        case.agrees(&[]);
        sweep_one(&case, dice);
        proved += u64::from(!case.plan(&gpu()).unwrap().plan.reports());
    });
    assert!(proved > seeds / 10 && proved < seeds * 9 / 10, "{proved}");
}

#[test]
fn an_affine_nest_is_refused_or_right() {
    let mut refused = 0;
    let seeds = for_seeds(SEEDS, |dice| {
        let case = case(|| {
            let (out, n) = (output(U32, 200), size(dice.pick(&[2, 3, 6])));
            let update = |indices: &[V]| {
                let target = dice.affine(indices);
                let source = dice.pick(&[target, target, dice.affine(indices)]);
                let mixed = indices
                    .iter()
                    .fold(out.at(source), |all, index| all * 7 + index.to(U32));
                out.set(target, mixed);
            };
            shared(1 + dice.below(2), n, |i| {
                if dice.below(4) == 0 {
                    each(n, |j| update(&[i, j]));
                }
                each(dice.pick(&[n, n, i]), |j| match dice.below(3) {
                    0 => each(size(2), |k| update(&[i, j, k])),
                    _ => update(&[i, j]),
                });
            });
        });
        match case.plan(&gpu()) {
            Ok(_) => {
                case.agrees(&[]);
                sweep_one(&case, dice);
            }
            Err(_) => refused += 1,
        }
    });
    assert!(
        refused > seeds / 10 && refused < seeds * 9 / 10,
        "{refused}"
    );
}
