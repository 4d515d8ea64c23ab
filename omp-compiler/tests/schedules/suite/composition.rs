//! Every schedule, with a reduction and with checks that are not proved.

use omp_compiler::ir::BinaryOp::{Add, Min, Shl};
use omp_compiler::ir::CompareOp::{Eq, Ge, Lt};
use omp_compiler::ir::Scalar::{I32, U32};
use omp_compiler::ir::Sharing;

use super::writer::*;

/// The first buffer has keys, and `table` has an entry for each good one.
pub struct Keyed {
    pub keys: Slice,
    table: Slice,
    pub a: Slice,
    pub out: Slice,
    total: Local,
}

impl Keyed {
    pub fn weight(&self, at: V) -> V {
        self.table.at(self.keys.at(at))
    }

    pub fn count(&self, term: V) {
        self.total.set(self.total.get() + term);
    }

    pub fn shared(&self, collapse: usize, (start, end): (i32, V), body: impl FnOnce(V)) {
        let sharing = Sharing {
            collapse,
            ..reducing(&[(self.total, Add)])
        };
        range(Some(sharing), start, end, |index, _| body(index));
    }
}

/// A name, the schedule, and a nest over `n × n` elements.
pub type Composed = (&'static str, &'static str, fn(&Keyed, V));

pub const NESTS: [Composed; 11] = [
    ("stencil", "stencil", |k, n| {
        k.shared(2, (1, n - 1), |i| {
            range(None, 1, n - 1, |j, _| {
                let at = i * n + j;
                let new = k.weight(at) * (k.a.at(at - n) + k.a.at(at + n) + k.a.at(at - 1));
                k.out.set(at, new);
                k.count(new - k.a.at(at));
            })
        })
    }),
    ("flat stencil", "stencil", |k, n| {
        k.shared(1, (0, n * n), |at| {
            let is_inside = (at / n).is(Ge, 1) & (at / n).is(Lt, n - 1) & (at % n).is(Ge, 1);
            when(is_inside, || {
                k.out
                    .set(at, k.a.at(at - n) + k.a.at(at + n) * k.weight(at - 1));
                k.count(k.out.at(at));
            })
        })
    }),
    ("stencil with several checks", "stencil", |k, n| {
        k.shared(2, (0, n - 1), |i| {
            let scale = k.weight(i * n);
            each(n, |j| {
                let (at, key) = (i * n + j, k.keys.at(i * n + j));
                let room = number(U32, 1000) - key.apply(Min, 1000);
                check(room.is(Ge, 1), "{} leaves no room", &[key]);
                let bits = key / 4;
                check(bits.is(Lt, 32), "shift by {}", &[bits]);
                // Only the first check proves this index.
                let mirrored = k.table.at(key % 1000 / 10);
                k.out.set(
                    at,
                    (k.a.at(at) + k.a.at(at + n)).apply(Shl, bits) / room + scale + mirrored,
                );
            })
        })
    }),
    (
        "map by columns",
        "reduction schedule: a team takes",
        |k, n| {
            k.shared(2, (0, n), |j| {
                each(n, |i| {
                    k.out.set(i * n + j, k.weight(i * n + j));
                    k.count(k.a.at(i * n + j));
                })
            })
        },
    ),
    ("triangle", "reduction schedule: a team takes", |k, n| {
        k.shared(2, (0, n), |i| {
            range(None, i, n, |j, _| {
                k.out.set(i * n + j, k.weight(i * n + j));
                k.count(k.a.at(i * n + j) + k.a.at(j));
            })
        })
    }),
    ("transpose", "transpose", |k, n| {
        k.shared(2, (0, n), |i| {
            each(n, |j| {
                let moved = k.weight(j * n + i) + k.a.at(i * n + j);
                k.out.set(j * n + i, moved);
                k.count(moved);
            })
        })
    }),
    ("records", "record", |k, n| {
        k.shared(1, (0, n * n / 3), |i| {
            k.out.set(i * 3, k.a.at(i));
            k.out.set(i * 3 + 2, k.weight(i * 3) + k.weight(i * 3 + 1));
            k.count(k.weight(i * 3 + 2));
        })
    }),
    ("filter", "strip", |k, n| {
        k.shared(1, (0, n * n / 4), |i| {
            let sum = local(k.weight(i * 4));
            each(size(18), |tap| {
                let term = k.a.at(tap) * k.keys.at(i + tap);
                check(k.keys.at(i + tap).is(Lt, 100), "tap {}", &[tap]);
                sum.set(sum.get() * 3 + term);
            });
            k.out.set(i, sum.get());
            k.count(sum.get());
        })
    }),
    ("rows of two loops", "row", |k, n| {
        k.shared(1, (0, n - 3), |i| {
            let sum = local(k.weight(i));
            each(n, |j| sum.set(sum.get() + k.weight(i * n + j) + 1));
            check(sum.get().is(Ge, n.to(U32)), "a sum of {}", &[sum.get()]);
            each(n, |j| {
                k.out.set(i * n + j, k.weight((i + 1) * n + j) + sum.get())
            });
            k.count(k.weight(i + 9));
        })
    }),
    ("columns", "row", |k, n| {
        k.shared(1, (0, n), |j| {
            let sum = local(number(U32, 0));
            each(n, |i| sum.set(sum.get() + k.weight(i * n + j)));
            each(n, |i| k.out.set(i * n + j, k.a.at(i * n + j) - sum.get()));
            k.count(sum.get());
        })
    }),
    ("signed division", "transpose", |k, n| {
        k.shared(2, (0, n), |i| {
            each(n, |j| {
                let by = (k.keys.at(j * n + i).is(Lt, 100)).to(I32) * -3;
                check(by.is(Eq, -3), "{} at {}", &[by, i * n + j]);
                k.out
                    .set(j * n + i, (k.a.at(i * n + j).to(I32) / by).to(U32));
            })
        })
    }),
];

/// The nest with good keys, and then with more and more bad ones, no two of which are alike.
pub fn cases(nest: impl Fn(&Keyed, V), n: u64) -> impl Iterator<Item = Case> {
    let good = case(|| {
        let (keys, table) = (input(U32, n * n), input(U32, 100));
        let (a, out, result) = (input(U32, n * n), output(U32, n * n), output(U32, 1));
        let total = local(result.at(0));
        nest(
            &Keyed {
                keys,
                table,
                a,
                out,
                total,
            },
            size(n),
        );
        result.set(0, total.get());
    });
    [0, 7, 90].into_iter().map(move |bad: u64| {
        let mut case = good.clone();
        for nth in 0..bad {
            let at = (n * n / 9 + (nth + bad) * 7919) % (n * n);
            let key = 1000 + at as u32;
            case.buffers[0][4 * at as usize..][..4].copy_from_slice(&key.to_le_bytes());
        }
        case
    })
}

#[test]
fn a_stencil_with_a_reduction_reports_the_serial_fault() {
    let (n, mut faults) = (131, Vec::new());
    for case in cases(NESTS[0].2, n) {
        let keys = case.buffers[0].as_chunks().0.iter();
        let places = (0..)
            .zip(keys)
            .map(|(at, key)| ([at / n, at % n], u32::from_le_bytes(*key)));
        let mut bad =
            places.filter(|(at, key)| *key >= 100 && at.iter().all(|at| (1..n - 1).contains(at)));
        let first = bad.next().map(|(at, _)| at.map(i128::from).to_vec());
        for run in case.agrees(&["checks that stay in the kernel: 1"]) {
            assert_eq!(run.fault.map(|fault| fault.1), first);
        }
        faults.push(first.is_some());
    }
    assert_eq!(faults, [false, true, true]);
}
