//! Products that skip terms, add several, or share their buffer, on matrix units and on plain tiles.
//! The numbers are small and whole, or else infinite or NaN, so that any order gives the same sum.

use omp_compiler::ir::BinaryOp::{Max, Min};
use omp_compiler::ir::CompareOp::{Eq, Ge, Gt, Le, Lt, Ne};
use omp_compiler::ir::Scalar::{self, F16, F32, F64, I8, I32, I64, U8, U32, U64};
use omp_compiler::ir::{Constant, Label, Statement};
use omp_compiler::{Language, Target};

use crate::random::{Dice, for_seeds};
use crate::suite::contraction::product;
use crate::suite::writer::*;
use crate::tensor::{CAPABILITIES, nvidia};
use crate::{gpu, run};

/// Makes a few elements of each buffer of floats infinite or NaN.
fn poisoned(mut case: Case) -> Case {
    let kernel = &case.region.kernel;
    for (memory, bytes) in kernel.buffers().zip(&mut case.buffers) {
        let floats = kernel.memories[memory].element.filter(|own| own.is_float());
        let Some(scalar) = floats else { continue };
        let size = scalar.bytes() as usize;
        let chosen = bytes.chunks_mut(size).skip(101).step_by(617);
        for (one, value) in chosen.zip([f64::INFINITY, f64::NAN, f64::NEG_INFINITY]) {
            one.copy_from_slice(&Constant::from_float(scalar, value).bits().to_le_bytes()[..size]);
        }
    }
    case
}

/// The bits of every element, with none for a NaN.
fn elements(case: &Case, buffers: &[Vec<u8>]) -> Vec<Option<u128>> {
    let kernel = &case.region.kernel;
    let each = kernel.buffers().zip(buffers).flat_map(|(memory, bytes)| {
        let scalar = kernel.memories[memory].element.unwrap();
        bytes.chunks(scalar.bytes() as usize).map(move |one| {
            let own = Constant::from_bytes(scalar, one);
            (!own.as_float().is_nan()).then_some(own.bits())
        })
    });
    each.collect()
}

/// Runs the case against the serial loop, and gives what the plan says.
#[track_caller]
fn outcome(case: &Case, target: Target) -> String {
    let launch = case.plan(&target).unwrap();
    let said = format!("{}: {:?}", launch.explanation, launch.declined);
    let (serial, found) = (case.serial(), run(case, target));
    assert!(serial.1.fault.is_none() && found.fault.is_none(), "{said}");
    let is_same = elements(case, &found.buffers) == elements(case, &serial.0);
    assert!(is_same, "{said}\n{}", case.region.kernel);
    said
}

/// Each target's explanation has its own text of `wanted`.
#[track_caller]
fn agrees<const N: usize>(case: Case, wanted: [&str; N]) {
    let case = poisoned(case.reordered());
    for (capability, wanted) in CAPABILITIES.into_iter().zip(wanted) {
        let said = outcome(&case, nvidia(capability, 1));
        assert!(said.contains(wanted), "{said}");
    }
}

const DIRECT: &str = "on tensor cores;";

fn either(condition: V, then: impl FnOnce(), otherwise: impl FnOnce()) {
    push(Statement::If {
        condition: condition.0,
        then: block(then),
        otherwise: block(otherwise),
    });
}

/// `if condition { value } else { 0 }`.
fn or_zero(condition: V, scalar: Scalar, value: impl FnOnce() -> V) -> V {
    let (zero, chosen) = (number(scalar, 0), local(number(scalar, 1)));
    either(condition, || chosen.set(value()), || chosen.set(zero));
    chosen.get()
}

#[derive(Clone, Copy, PartialEq)]
enum Padding {
    If,
    Continue,
    Bounds,
    ZeroFactor,
    ZeroTerm,
    Wrapping,
    Subtotal,
}

/// Images of 5 × 7 with their channels last, under filters of 3 × 3.
fn convolution(padding: Padding, [images, channels, filters]: [u64; 3]) -> Case {
    case(|| {
        let pixels = input(F16, images * 35 * channels);
        let weights = input(F16, filters * 9 * channels);
        let out = output(F32, images * 35 * filters);
        let count = |count: u64| parameter(I64, count);
        let [images, channels, filters, height, width, three] =
            [images, channels, filters, 5, 7, 3].map(count);
        let taps = |at: V, length: V, body: &dyn Fn(V, V)| {
            let mut bounds = [number(I64, 0), three];
            if padding == Padding::Bounds {
                bounds = [(at * -1 + 1).apply(Max, 0), (length + 1 - at).apply(Min, 3)];
            }
            range(None, bounds[0], bounds[1], |tap, label| {
                let is_inside = match padding {
                    Padding::Wrapping => (at + tap - 1).to(U64).is(Lt, length.to(U64)),
                    _ => (at + tap).is(Ge, 1) & (at + tap).is(Le, length),
                };
                if padding == Padding::Continue {
                    either(is_inside, || (), || push(Statement::Continue(label)));
                }
                body(tap, is_inside)
            })
        };
        let result = |[image, y, x, filter]: [V; 4]| {
            let total = local(filter.to(F32));
            let tap = |[dy, dx]: [V; 2], is_inside: V| {
                let pixel = ((image * height + y + dy - 1) * width + x + dx - 1) * channels;
                let add = |total: Local| {
                    each(channels, |c| {
                        let left = || pixels.at(pixel + c).to(F32);
                        let right = || {
                            weights
                                .at(((filter * 3 + dy) * 3 + dx) * channels + c)
                                .to(F32)
                        };
                        let term = match padding {
                            Padding::ZeroFactor => or_zero(is_inside, F32, left) * right(),
                            Padding::ZeroTerm => or_zero(is_inside, F32, || left() * right()),
                            _ => left() * right(),
                        };
                        total.set(total.get() + term);
                    })
                };
                match padding {
                    Padding::If | Padding::Wrapping => when(is_inside, || add(total)),
                    Padding::Subtotal => when(is_inside, || {
                        let own = local(number(F32, 0));
                        add(own);
                        total.set(total.get() + own.get());
                    }),
                    _ => add(total),
                }
            };
            taps(y, height, &|dy, one| {
                taps(x, width, &|dx, other| tap([dy, dx], one & other))
            });
            out.set(
                ((image * height + y) * width + x) * filters + filter,
                total.get(),
            );
        };
        shared(1, images, |image| {
            each(height, |y| {
                each(width, |x| each(filters, |own| result([image, y, x, own])))
            })
        });
    })
}

#[test]
fn padding_keeps_the_tensor_cores_however_it_is_spelt() {
    agrees(convolution(Padding::If, [2, 16, 9]), [DIRECT; 2]);
    for padding in [
        Padding::Continue,
        Padding::Bounds,
        Padding::ZeroFactor,
        Padding::ZeroTerm,
        Padding::Wrapping,
        Padding::Subtotal,
    ] {
        agrees(convolution(padding, [1, 16, 17]), [DIRECT]);
    }
}

#[test]
fn plain_tiles_take_padding_as_zeros_and_keep_the_serial_bits() {
    for padding in [Padding::If, Padding::Continue, Padding::Bounds] {
        let case = poisoned(convolution(padding, [1, 17, 9]).reordered());
        let said = outcome(&case, gpu().with(|it| it.compute_units = 1));
        assert!(said.contains("with zeros for the terms"), "{said}");
    }
    let mut skipped = product([F32; 2], [20; 3], |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            each(n, |j| {
                each(k, |p| {
                    when(p.is(Lt, i), || {
                        c.add(i * n + j, a.at(i * k + p) * b.at(p * n + j))
                    })
                })
            });
        });
    })
    .reordered();
    skipped.buffers[2] = (-0f32).to_le_bytes().repeat(400);
    let said = outcome(&skipped, gpu());
    assert!(said.contains("with zeros for the terms"), "{said}");
}

#[test]
fn the_precise_model_keeps_a_subtotal_apart() {
    let said = outcome(&convolution(Padding::Subtotal, [1, 16, 17]), gpu());
    assert!(!said.starts_with("contraction"), "{said}");
}

#[test]
fn a_window_may_be_counted_from_zero() {
    let window = |i: V, body: &dyn Fn(V)| {
        let first = i.apply(Max, 20) - 20;
        each(i.apply(Max, first) - first + 1, |nth| body(first + nth))
    };
    for is_reduction in [false, true] {
        let case = product([F64; 2], [50; 3], |[a, b, c], [m, n, k]| {
            let add = |i: V, j: V, p: V| c.add(i * n + j, a.at(i * k + p) * b.at(p * n + j));
            shared(1, m, |i| match is_reduction {
                true => each(n, |j| window(i, &|p| add(i, j, p))),
                false => window(i, &|j| each(k, |p| add(i, j, p))),
            });
        });
        agrees(case, [DIRECT]);
    }
}

#[test]
fn an_image_with_ragged_channels_is_packed_with_its_padding() {
    agrees(convolution(Padding::If, [1, 17, 50]), ["not pay to pack"]);
    agrees(convolution(Padding::If, [2, 17, 48]), ["2 inputs packed"]);
}

/// `bounds` gets a result's row and column, and the reduction loop's length.
fn ranged(
    types: [Scalar; 2],
    shape: [u64; 3],
    is_turned: bool,
    bounds: fn([V; 3]) -> [V; 2],
) -> Case {
    product(types, shape, |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            each(n, |j| {
                let ([start, end], total) = (bounds([i, j, k]), local(c.at(i * n + j)));
                range(None, start, end, |p, _| {
                    let [left, right] = match is_turned {
                        true => [p * m + i, p * n + j],
                        false => [i * k + p, j * k + p],
                    };
                    total.set(total.get() + a.at(left).to(types[1]) * b.at(right).to(types[1]));
                });
                c.set(i * n + j, total.get());
            });
        });
    })
}

#[test]
fn a_triangular_or_banded_sum_is_read_where_it_is() {
    let lower = |[i, ..]: [V; 3]| [number(U64, 0), i + 1];
    agrees(ranged([F16, F32], [136, 9, 136], false, lower), [DIRECT; 2]);
    agrees(
        ranged([F64; 2], [70, 10, 70], true, |[i, _, k]| [i + 1, k]),
        [DIRECT],
    );
    agrees(
        ranged([F16, F32], [24, 80, 80], true, |[_, j, k]| [j, k]),
        [DIRECT],
    );
    let band = |[i, _, k]: [V; 3]| [i.apply(Max, 9) - 9, (i + 10).apply(Min, k)];
    agrees(ranged([I8, I32], [160, 8, 160], false, band), [DIRECT; 2]);
    agrees(
        ranged([F64; 2], [40; 3], false, |[i, j, _]| [i, j + 1]),
        [DIRECT],
    );
}

#[test]
fn a_bound_of_both_sides_says_why_it_has_plain_tiles() {
    let case = ranged([F64; 2], [24, 24, 48], false, |[i, j, k]| [i + j, k]);
    agrees(case, ["depends on both the row and the column"]);
}

#[test]
fn a_masked_sum_may_be_sliced() {
    let case = ranged([F64; 2], [24, 24, 530], false, |[i, _, k]| [i * 20, k]);
    let said = outcome(&poisoned(case.reordered()), nvidia((9, 0), 8));
    assert!(
        said.contains("tensor cores, with the reduction loop in"),
        "{said}"
    );
}

#[test]
fn a_sum_may_have_several_products() {
    for is_split in [false, true] {
        let case = product([F64; 2], [70, 70, 18], |[a, b, c], [m, n, k]| {
            shared(1, m, |i| {
                each(i + 1, |j| {
                    each(k, |p| {
                        let [one, other] =
                            [[i, j], [j, i]].map(|[x, y]| a.at(x * k + p) * b.at(y * k + p));
                        match is_split {
                            true => [one, other]
                                .into_iter()
                                .for_each(|own| c.add(i * n + j, own)),
                            false => c.add(i * n + j, one - other),
                        }
                    })
                });
            });
        });
        agrees(case, [DIRECT]);
    }
}

#[test]
fn a_loop_that_repeats_a_product_is_not_taken_for_one_product() {
    let case = product([F64; 2], [24, 24, 16], |[a, b, c], [m, n, k]| {
        shared(1, m, |i| {
            each(k, |p| {
                each(n, |j| {
                    each(size(3), |_| {
                        c.add(i * n + j, a.at(i * k + p) * b.at(p * n + j))
                    })
                })
            });
        });
    });
    agrees(case, ["not run on tensor cores"]);
}

#[test]
fn tensor_cores_take_a_mirrored_store_a_diagonal_and_blocks_of_one_buffer() {
    use crate::suite::shapes::{mirrored, trailing_update};
    agrees(mirrored(F64, 70, false), [DIRECT]);
    agrees(mirrored(F64, 38, true), [DIRECT]);
    agrees(trailing_update(F64, false), [DIRECT]);
}

#[test]
fn an_empty_sum_keeps_the_sign_of_its_zero() {
    let mut case = ranged([F64; 2], [26; 3], true, |[i, ..]| [number(U64, 0), i]).reordered();
    case.buffers[2][..8].copy_from_slice(&(-0f64).to_le_bytes());
    assert!(outcome(&case, nvidia((9, 0), 1)).contains(DIRECT));
}

/// A random product of squares of this side.
struct Writer<'a> {
    dice: &'a Dice,
    n: V,
    inputs: [Slice; 2],
    flags: Slice,
    total: Scalar,
}

impl Writer<'_> {
    fn bounds(&self, [i, j]: [V; 2]) -> [V; 2] {
        let (dice, n, zero) = (self.dice, self.n, number(U64, 0));
        let [one, other] = dice.pick(&[[i, j], [j, i]]);
        match dice.below(10) {
            0 => [zero, one + 1],
            1 => [one, n],
            2 => [one + 1, n],
            3 => [one, other + 1],
            4 => [one.apply(Max, 11) - 11, (one + 8).apply(Min, n)],
            5 => [zero, self.flags.at(one).to(U64).apply(Min, n)],
            _ => [zero, n],
        }
    }

    fn condition(&self, [i, j, p]: [V; 3]) -> V {
        let (dice, one) = (self.dice, self.dice.pick(&[i, j]));
        match dice.below(8) {
            0 => p.is(Le, one),
            1 => ((p + one) % 3).is(Ne, 0),
            2 => (p / 8 % 2).is(Eq, 0),
            3 => self.flags.at(p).is(Lt, 70),
            4 => self.flags.at(one * self.n + p).is(Gt, 20),
            5 => (p + 9).is(Ge, i) & p.is(Lt, j + 9),
            6 => (self.n / (p + 1)).is(Lt, one),
            _ => dice.condition(&[one, p, dice.pick(&[one, one, i])]),
        }
    }

    fn product(&self, at @ [.., p]: [V; 3]) -> V {
        let dice = self.dice;
        let factor = |side: usize| {
            let load = || {
                let index = dice.pick(&[
                    at[side] * self.n + p,
                    at[side] * self.n + p,
                    p * self.n + at[side],
                ]);
                dice.pick(&self.inputs).at(index).to(self.total)
            };
            match dice.below(10) {
                0 => or_zero(self.condition(at), self.total, load),
                _ => load(),
            }
        };
        factor(0) * factor(1)
    }

    fn step(&self, at: [V; 3], label: Label, change: &dyn Fn(V, bool)) {
        let dice = self.dice;
        let add = || {
            for _ in 0..dice.pick(&[1, 1, 1, 2]) {
                let term = match dice.below(8) {
                    0 => self.product(at) + self.product(at),
                    1 => self.product(at) - self.product(at),
                    2 => or_zero(self.condition(at), self.total, || self.product(at)),
                    _ => self.product(at),
                };
                change(term, dice.below(4) == 0);
            }
        };
        if dice.below(6) == 0 {
            when(self.condition(at), || push(Statement::Continue(label)));
        }
        match dice.below(4) {
            0 => when(self.condition(at), add),
            _ => add(),
        }
    }

    fn result(&self, out: Slice, [i, j]: [V; 2], is_mirrored: bool) {
        let (dice, own) = (self.dice, i * self.n + j);
        let ([start, end], total) = (self.bounds([i, j]), local(out.at(own)));
        let is_in_memory = dice.below(3) == 0;
        let get = || {
            if is_in_memory {
                out.at(own)
            } else {
                total.get()
            }
        };
        let change = |term: V, is_subtracted: bool| {
            let new = if is_subtracted {
                get() - term
            } else {
                get() + term
            };
            if is_in_memory {
                out.set(own, new)
            } else {
                total.set(new)
            }
        };
        let is_counted = dice.below(5) == 0;
        match is_counted {
            true => range(None, 0, end.apply(Max, start) - start, |nth, label| {
                self.step([i, j, start + nth], label, &change)
            }),
            false => range(None, start, end, |p, label| {
                self.step([i, j, p], label, &change)
            }),
        }
        out.set(own, get() + 1);
        if is_mirrored {
            out.set(j * self.n + i, out.at(own) + 2);
        }
    }
}

/// Only the larger squares are worth packing for.
fn random_case(dice: &Dice, types: [Scalar; 2]) -> Case {
    let side = dice.pick(&[32, 40, 65, 66, 72]);
    let case = case(|| {
        let writer = Writer {
            dice,
            n: size(side),
            inputs: [(); 2].map(|()| input(types[0], side * side)),
            flags: input(dice.pick(&[U8, U32]), side * side),
            total: types[1],
        };
        let (out, n, zero) = (output(types[1], side * side), writer.n, number(U64, 0));
        shared(1, n, |i| {
            let shapes = [
                [zero, n],
                [zero, n],
                [zero, i + 1],
                [i, n],
                [zero, i],
                [i + 1, n],
            ];
            let shape = dice.below(shapes.len());
            let diagonal = (shape >= 4).then(|| dice.below(3));
            let is_mirrored = shape >= 2 && dice.below(2) == 0;
            let beside = |place| {
                diagonal
                    .filter(|own| *own == place)
                    .map(|_| out.add(i * n + i, 5))
            };
            beside(0);
            let [start, end] = shapes[shape];
            range(None, start, end, |j, _| {
                writer.result(out, [i, j], is_mirrored)
            });
            beside(1);
        });
    });
    match dice.below(2) {
        0 => poisoned(case.reordered()),
        _ => case.reordered(),
    }
}

#[test]
fn a_random_product_is_right() {
    let (mut tiled, mut on_cores) = (0, 0);
    let seeds = for_seeds(24, |dice| {
        let types = dice.pick(&[[F16, F32], [F16, F32], [F64; 2], [I8, I32]]);
        let capability = CAPABILITIES[if types[0] == F64 { 0 } else { dice.below(2) }];
        let case = random_case(dice, types);
        let said = outcome(&case, nvidia(capability, 1));
        on_cores += u64::from(said.contains("results on tensor cores"));
        let plain = dice.pick(&[gpu, gpu, || Target::example_cpu(Language::SpirV)])();
        let said = outcome(&case, plain.with(|it| it.compute_units = 2));
        tiled += u64::from(said.starts_with("contraction"));
    });
    assert!(
        on_cores > seeds / 5 && tiled > seeds / 2,
        "{on_cores}, {tiled}"
    );
}
