//! Long inner loops that a thread runs in strips.

use super::*;

#[test]
fn a_long_filter_keeps_the_serial_bits_at_any_length() {
    for (taps, first) in [(17, 0), (31, 1), (40, 3)] {
        agrees("strip", || {
            let (x, w, out) = (input(F32, 600 + taps), input(F32, taps), output(F32, 600));
            range(Some(directive(1)), first, size(600), |i, _| {
                out.set(i, total(F32, size(taps), |k| w.at(k) * x.at(i + k)))
            });
        });
    }
}

#[test]
fn a_long_filter_may_have_edges_and_sum_in_memory() {
    agrees("strip", || {
        let (x, w, out, n) = (input(U32, 700), input(U32, 19), output(U32, 700), size(700));
        shared(1, n, |i| {
            range(None, 0, size(19), |k, label| {
                let is_outside = (i + k).is(Lt, 9) | (i + k).is(Ge, n + 9);
                when(is_outside, || push(Statement::Continue(label)));
                out.add(i, w.at(k) * x.at(i + k - 9));
            })
        });
    });
}

#[test]
fn a_long_filter_may_run_down_columns_or_both_ways() {
    for [height, width] in [[18, 1], [2, 21], [17, 17]] {
        let [rows, columns] = [if height == width { 4 } else { 19 }, 36];
        agrees("strip", || {
            let pitch = columns + width - 1;
            let (image, w, out) = (
                input(U32, (rows + height) * pitch),
                input(U32, height * width),
                output(U32, rows * columns),
            );
            let [height, width, pitch, n] = [height, width, pitch, columns].map(size);
            grid([rows, columns], |y, x| {
                let line = |dy: V| {
                    total(U32, width, |dx| {
                        w.at(dy * width + dx) * image.at((y + dy) * pitch + x + dx)
                    })
                };
                out.set(y * n + x, total(U32, height, line));
            });
        });
    }
}

#[test]
fn neighbours_search_one_table_together() {
    for d in [3, 20] {
        agrees("strip", || {
            let (points, centres, out) =
                (input(I32, 150 * d), input(I32, 19 * d), output(U64, 150));
            let d = size(d);
            shared(1, size(150), |i| {
                let (least, best) = (local(number(I32, i32::MAX)), local(number(U64, 0)));
                each(size(19), |c| {
                    let distance = total(I32, d, |p| {
                        let apart = points.at(i * d + p) - centres.at(c * d + p);
                        apart * apart
                    });
                    when(distance.is(Lt, least.get()), || {
                        least.set(distance);
                        best.set(c);
                    });
                });
                out.set(i, best.get());
            });
        });
    }
}

#[test]
fn a_recurrence_sees_its_own_stores() {
    for n in [64, 71, 102] {
        agrees("strip", || {
            let (a, out, n) = (input(U32, 5 * n), output(U32, 5 * n), size(n));
            shared(1, size(5), |i| {
                range(None, 2, n, |j, _| {
                    let at = i * n + j;
                    out.set(at, out.at(at - 1) * a.at(at) + out.at(at - 2) + out.at(at));
                })
            });
        });
    }
}
