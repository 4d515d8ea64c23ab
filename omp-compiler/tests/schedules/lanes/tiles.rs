//! Maps, reductions, stencils, transposes and histograms.

use super::*;

#[test]
fn maps_use_vectors_where_every_access_is_aligned() {
    for (scalar, n) in [(F32, 1030), (F64, 517), (U8, 2100)] {
        for (start, apart, wanted) in [(0, 0, "vector"), (3, 0, "vector"), (0, 1, "map")] {
            agrees(wanted, || {
                let (a, out) = (input(scalar, n + 1), output(scalar, n));
                range(Some(directive(1)), start, size(n), |i, _| {
                    out.add(i, a.at(i + apart))
                });
            });
        }
    }
    agrees("vector", || {
        let (a, out, n) = (input(U8, 3 * 1100), output(U16, 2 * 1100), size(1100));
        shared(1, n, |i| {
            let pixel = (n - 1 - i) * 3;
            out.set(i * 2, a.at(pixel).to(U16) + a.at(pixel + 2).to(U16));
            out.set(i * 2 + 1, a.at(pixel + 1).to(U16));
        });
    });
}

#[test]
fn maps_keep_their_conditions_and_the_order_of_their_stores() {
    agrees("map", || {
        let (a, out) = (input(U32, 1100), output(U32, 2200));
        range(Some(directive(1)), 0, size(1100), |i, label| {
            let x = a.at(i);
            out.set(i * 2, 1);
            when(x.is(Gt, 70), || push(Statement::Continue(label)));
            out.set(i * 2 + (x & 1).to(U64), x + out.at(i * 2));
        });
    });
    agrees("map", || {
        let (a, out) = (input(U32, 1100), output(U32, 2200));
        shared(1, size(1100), |i| {
            let x = a.at(i);
            out.set(i * 2 + (x & 1).to(U64), x);
            out.set(i * 2, x + 1);
        });
    });
}

#[test]
fn a_load_leaves_its_condition_only_if_it_stays_in_its_buffer() {
    for (length, wanted) in [(2100, "thread 16, with vector"), (2000, "reduction")] {
        agrees(wanted, || {
            let (mask, a, out) = (input(U32, 2100), input(U32, length), output(U32, 1));
            let sum = local(out.at(0));
            range(Some(reducing(&[(sum, Add)])), 0, size(2100), |i, _| {
                let is_chosen = mask.at(i).is(Gt, 50) & i.is(Lt, size(length));
                when(is_chosen, || sum.set(sum.get() + a.at(i)));
            });
            out.set(0, sum.get());
        });
    }
}

#[test]
fn a_flat_loop_is_the_nest_that_it_stands_for() {
    for (count, wanted) in [(70 * 45, "transpose"), (70 * 45 - 1, "map")] {
        agrees(wanted, || {
            let (a, out, n) = (input(F32, 70 * 45), output(F32, 70 * 45), size(45));
            shared(1, size(count), |t| out.set(t, a.at(t % n * 70 + t / n)));
        });
    }
    agrees("stencil", || {
        let (u, out, n) = (input(U32, 8000), output(U32, 8000), size(20));
        shared(1, size(8000), |t| {
            let [i, j, k] = [t / (n * n), t / n % n, t % n];
            let is_inside = i.is(Gt, 0) & j.is(Lt, n - 1) & k.is(Gt, 0);
            when(is_inside, || {
                out.set(t, u.at(t - n * n) + u.at(t + n) * u.at(t - 1))
            });
        });
    });
}

#[test]
fn rows_of_any_width_and_triangles_are_tiled() {
    for shape @ [rows, columns] in [[70, 36], [67, 37], [300, 3], [2, 2100]] {
        agrees("map", || {
            let (a, bias, out) = (
                input(U32, rows * columns),
                input(U32, columns),
                output(U32, rows * columns),
            );
            let n = size(columns);
            grid(shape, |i, j| {
                out.set(i * n + j, a.at(i * n + j) * bias.at(j))
            });
        });
    }
    agrees("map", || {
        let (a, out, n) = (input(U32, 4900), output(U32, 4900), size(70));
        shared(2, n, |i| {
            range(None, i, n, |j, _| out.add(i * n + j, a.at(i * n + j)))
        });
    });
}

#[test]
fn reductions_and_limited_teams_take_many_tiles() {
    let mut case = case(|| {
        let (a, out) = (input(U16, 30_011), output(U64, 1));
        let sum = local(out.at(0));
        range(Some(reducing(&[(sum, Add)])), 5, size(30_011), |i, _| {
            sum.set(sum.get() + a.at(i).to(U64) * i);
        });
        out.set(0, sum.get());
    });
    for teams in [None, Some(3)] {
        case.limits.num_teams = teams;
        agrees_on(&case, tiny_gpu(None), "reduction schedule: a team takes");
    }
}

#[test]
fn the_first_fault_wins_among_lanes() {
    agrees("map", || {
        let (a, table, out) = (input(U32, 2000), input(U32, 97), output(U32, 2000));
        shared(1, size(2000), |i| out.set(i, table.at(a.at(i))));
    });
    agrees("map", || {
        let (a, out) = (input(U32, 2003), output(U32, 2100));
        grid([3, 700], |i, j| out.set(i * 700 + j, a.at(i * 700 + j)));
    });
}

type Neighbour = fn(V, i32, V) -> V;

#[test]
fn stencils_have_any_boundary() {
    let clamped: Neighbour = |at, by, n| {
        (at.to(I64) + by)
            .apply(Max, 0)
            .apply(Min, n.to(I64) - 1)
            .to(U64)
    };
    let periodic: Neighbour = |at, by, n| (at + n + by) % n;
    for (scalar, rows, columns) in [(F32, 41, 37), (U8, 43, 128)] {
        for near in [clamped, periodic] {
            agrees("stencil", || {
                let (u, out) = (
                    input(scalar, rows * columns),
                    output(scalar, rows * columns),
                );
                let (m, n) = (size(rows), size(columns));
                grid([rows, columns], |i, j| {
                    let at = |di, dj| u.at(near(i, di, m) * n + near(j, dj, n));
                    out.set(
                        i * n + j,
                        at(-2, 0) + at(1, 0) - at(0, -1) * at(0, 2) + at(0, 0),
                    );
                });
            });
        }
    }
    agrees("stencil", || {
        let (u, out, flux, n) = (
            input(F32, 1600),
            output(F32, 1600),
            output(F32, 1600),
            size(40),
        );
        shared(2, n, |i| {
            range(None, 0, n, |j, label| {
                let at = i * n + j;
                let is_edge = i.is(Eq, 0) | j.is(Eq, 0) | i.is(Ge, n - 1) | j.is(Ge, n - 1);
                when(is_edge, || {
                    out.set(at, u.at(at));
                    push(Statement::Continue(label));
                });
                out.set(at, u.at(at - n) + u.at(at + n) + u.at(at - 1));
                flux.set(at, u.at(at + 1) - u.at(at));
            });
        });
    });
}

#[test]
fn rows_of_any_length_are_skewed_to_have_vectors() {
    const VECTORS: &str = "with vector accesses";
    // It adds to its output, so an iteration that ran twice would show.
    let plane = |scalar, [rows, n]: [u64; 2], padding: u64, length: u64| {
        case(|| {
            let (u, out) = (input(scalar, length), output(scalar, rows * (n + padding)));
            let (m, n, pitch) = (size(rows), size(n), size(n + padding));
            shared(2, m, |i| {
                each(n, |j| {
                    let (up, right) = (i.apply(Max, 2) - 2, (j + 1) % n);
                    out.add(
                        i * pitch + j,
                        u.at(up * n + j) * u.at(i * n + right) - u.at(i * n + j),
                    );
                })
            });
        })
    };
    for (scalar, n) in [(F32, 129), (F32, 130), (F32, 259), (U16, 133), (U8, 135)] {
        agrees_on(&plane(scalar, [37, n], 0, 37 * n), tiny_gpu(None), VECTORS);
    }
    // No one skew suits two pitches, and a fault is the serial one.
    agrees_on(
        &plane(F32, [37, 131], 2, 37 * 131),
        tiny_gpu(None),
        "stencil",
    );
    agrees_on(&plane(F32, [37, 131], 0, 30 * 131 + 5), tiny_gpu(None), "");
    for [m, n] in [[11, 131], [10, 130], [9, 133]] {
        agrees(VECTORS, || {
            let (u, out) = (input(F32, 12 * m * n), output(F32, 12 * m * n));
            let (m, n) = (size(m), size(n));
            range(Some(directive(3)), 1, size(11), |i, _| {
                range(None, 1, m - 1, |j, _| {
                    range(None, 1, n - 1, |k, _| {
                        let at = (i * m + j) * n + k;
                        out.add(
                            at,
                            u.at(at - m * n) + u.at(at + m * n) * u.at(at - n) - u.at(at + n + 1),
                        );
                    });
                });
            });
        });
    }
}

#[test]
fn convolutions_and_volumes_keep_the_serial_bits() {
    agrees("stencil", || {
        let (image, weights, out) = (input(F32, 45 * 39), input(F32, 9), output(F32, 45 * 39));
        let (n, k) = (size(39), size(3));
        grid([43, 37], |y, x| {
            let sum = local(number(F32, 0));
            each(k, |dy| {
                range(None, 0, k, |dx, label| {
                    when(weights.at(dy * k + dx).is(Lt, 0), || {
                        push(Statement::Break(label))
                    });
                    sum.set(sum.get() + weights.at(dy * k + dx) * image.at((y + dy) * n + x + dx));
                });
            });
            out.set((y + 1) * n + x + 1, sum.get());
        });
    });
    agrees("stencil", || {
        let (u, out, n) = (
            input(F64, 19 * 19 * 19),
            output(F64, 19 * 19 * 19),
            size(19),
        );
        range(Some(directive(3)), 1, n - 1, |i, _| {
            range(None, 1, n - 1, |j, _| {
                range(None, 1, n - 1, |k, _| {
                    let at = (i * n + j) * n + k;
                    out.set(
                        at,
                        u.at(at - n * n) + u.at(at + n * n) - u.at(at - n) * u.at(at + n)
                            + u.at(at + 1),
                    );
                });
            });
        });
    });
}

#[test]
fn permutations_go_through_local_memory() {
    for (scalar, [rows, columns]) in [(F32, [70, 45]), (F64, [12, 270]), (U32, [290, 9])] {
        agrees("transpose", || {
            let (a, b, out) = (
                input(scalar, rows * columns),
                input(scalar, rows * columns),
                output(scalar, rows * columns),
            );
            let (m, n) = (size(rows), size(columns));
            grid([rows, columns], |i, j| {
                out.add(j * m + i, a.at(i * n + j) * b.at(j * m + i))
            });
        });
    }
    let mut case = case(|| {
        let (a, out, n) = (input(U32, 3 * 1600), output(U32, 3 * 1600), size(40));
        shared(3, n, |i| {
            each(size(3), |batch| {
                each(i + 1, |j| {
                    out.set((j * 3 + batch) * n + i, a.at((batch * n + i) * n + j))
                })
            });
        });
    });
    for teams in [None, Some(2)] {
        case.limits.num_teams = teams;
        agrees_on(&case, tiny_gpu(None), "transpose");
    }
}

#[test]
fn histograms_count_in_local_memory() {
    for (scalar, op, bins) in [
        (U32, AtomicOp::Add, 100),
        (I32, AtomicOp::Min, 100),
        (F32, AtomicOp::Add, 100),
        (U32, AtomicOp::Add, 99),
    ] {
        let mut case = case(|| {
            let (keys, out) = (input(U8, 5003), output(scalar, bins));
            shared(1, size(5003), |i| {
                let (index, value) = (out.checked(keys.at(i)), (i & 3).to(scalar).0);
                let memory = out.memory;
                with(|builder| {
                    builder.compute(
                        scalar,
                        Operation::Atomic {
                            op,
                            memory,
                            index,
                            value,
                        },
                    )
                });
            });
        });
        // Small whole numbers have the same sum in any order.
        case.buffers[1].fill(0);
        case.region.kernel.fp_model = FpModel::Fast;
        for local_memory_bytes in [48 << 10, 2000] {
            let target = tiny_gpu(None).with(|it| it.local_memory_bytes = local_memory_bytes);
            agrees_on(&case, target, "histogram schedule: a team takes");
        }
    }
}

#[test]
fn records_go_through_local_memory() {
    for (scalar, fields) in [(F32, 3), (F32, 8), (F64, 7)] {
        agrees("record", || {
            let (a, out) = (input(scalar, 330 * fields), output(scalar, 330 * fields));
            range(Some(directive(1)), 1, size(330), |i, _| {
                let (fields, first) = (size(fields), i * size(fields));
                for field in 0..3 {
                    out.set(first + field, a.at(first + fields - 1 - field));
                }
            });
        });
    }
    let mut case = case(|| {
        let (out, total) = (output(U32, 7 * 700 - 1), output(U32, 1));
        let sum = local(total.at(0));
        range(Some(reducing(&[(sum, Add)])), 0, size(700), |i, _| {
            each(size(3), |axis| {
                let speed = out.at(i * 7 + 3 + axis);
                when(speed.is(Gt, 30), || out.add(i * 7 + axis, speed));
            });
            sum.set(sum.get() + out.at(i * 7));
        });
        total.set(0, sum.get());
    });
    for teams in [None, Some(2)] {
        case.limits.num_teams = teams;
        agrees_on(&case, tiny_gpu(None), "record");
    }
}
