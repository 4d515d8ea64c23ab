//! Random loops that carry variables. Whatever schedule one gets, it must do as the serial loop does.

use omp_compiler::ir::BinaryOp::{Mul, Sub};
use omp_compiler::ir::Label;
use omp_compiler::{Language, Vendor};

use super::*;
use crate::random::{Dice, for_seeds};

struct Writer<'a> {
    dice: &'a Dice,
    a: Slice,
    outputs: [Slice; 2],
    variables: [Local; 3],
    cursor: Local,
}

impl Writer<'_> {
    /// Now and then it uses a running value, which may keep the loop in order.
    fn term(&self, at: V) -> V {
        match self.dice.below(16) {
            0 => self.dice.pick(&self.variables).get(),
            1 => self.a.at(self.a.at(at) * self.dice.pick(&[1, 50])),
            2 => number(U32, 1),
            _ => self.dice.integer(&[self.a.at(at), at.to(U32)], 1).to(U32),
        }
    }

    fn statement(&self, own: usize, at: V, label: Label) {
        let (dice, variable) = (self.dice, self.variables[own]);
        let other = self.variables[(own + 1) % 3];
        match dice.below(12) {
            0..3 => variable.set(
                variable
                    .get()
                    .apply(dice.pick(&[Add, Sub, Mul, Xor, Min, Max]), self.term(at)),
            ),
            3 => variable.set(variable.get() * self.term(at) + self.term(at)),
            4 => variable.set(other.get() * 3 - variable.get()),
            5 => variable.set(self.term(at)),
            6 => {
                let key = self.term(at);
                when(key.is(dice.pick(&[Lt, Le, Gt, Ge]), variable.get()), || {
                    variable.set(key);
                    other.set(at.to(U32));
                });
            }
            7 => {
                self.outputs[1].set(self.cursor.get(), variable.get());
                self.cursor.set(self.cursor.get() + dice.pick(&[1, 1, 2]));
            }
            8 => when(self.a.at(at).is(Lt, 9), || push(Statement::Continue(label))),
            9 => check((variable.get() % 5003).is(Gt, 0), "at {}", &[at]),
            _ => when(self.term(at).is(Gt, 40), || self.statement(own, at, label)),
        }
    }

    fn run(&self, at: V, label: Label) {
        for own in 0..1 + self.dice.below(3) {
            self.statement(own, at, label);
        }
        let seen = self.dice.pick(&self.variables).get();
        match self.dice.below(4) {
            0 => {}
            1 => self.outputs[0].add(at, seen),
            _ => self.outputs[0].set(at, seen),
        }
    }
}

fn random_case(dice: &Dice) -> Case {
    let [m, n] = dice.pick(&[
        [1, 131],
        [1, 4500],
        [1, 4500],
        [2, 2177],
        [7, 301],
        [37, 75],
    ]);
    case(|| {
        let (a, ends) = (input(U32, m * n), output(U32, 4 * m));
        let outputs =
            [m * n, dice.pick(&[6 * m * n, 6 * m * n, m * n / 2])].map(|own| output(U32, own));
        let (is_own_loop, is_across) = (m == 1 && dice.below(4) > 0, dice.below(3) == 0);
        let (m, n) = (size(m), size(n));
        let row = |i: V, sharing| {
            let writer = Writer {
                dice,
                a,
                outputs,
                variables: [7, 50, 0].map(|own| local(number(U32, own))),
                cursor: local((i * n * 6).to(dice.pick(&[U32, I32, U64]))),
            };
            range(sharing, 0, n, |j, label| {
                writer.run(if is_across { j * m + i } else { i * n + j }, label)
            });
            let last = writer.variables.into_iter().chain([writer.cursor]);
            (0..)
                .zip(last)
                .for_each(|(at, own)| ends.set(i * 4 + at, own.get().to(U32)));
        };
        match is_own_loop {
            true => row(number(U64, 0), Some(directive(1))),
            false => shared(1, m, |i| row(i, None)),
        }
    })
}

#[test]
fn a_random_loop_that_carries_variables_is_right() {
    let mut scanned = 0;
    let seeds = for_seeds(120, |dice| {
        let (case, shuffling) = (random_case(dice), tiny_gpu(Some(8)));
        let target = match dice.below(5) {
            0 => tiny_gpu(None),
            1 => shuffling,
            2 => Target::example_cpu(Language::SpirV),
            _ => shuffling.with(|it| it.vendor = Vendor::Nvidia { capability: (9, 0) }),
        };
        // A loop that only folds a variable needs its `reduction`.
        let Ok(launch) = case.plan(&target) else {
            return;
        };
        scanned += u64::from(launch.explanation.contains("scan"));
        let (run, races) = run_as(
            &case,
            target,
            dice.pick(&[Treatment::Watched, Treatment::Legalised]),
        );
        assert!(races.is_empty() || run.fault.is_some(), "{races:?}");
        case.agrees_in(vec![run], &[]);
    });
    assert!(scanned > seeds / 3, "{scanned}");
}
