//! The parts of `std` that fewer programs use.

use std::num::Wrapping;

use omp_offload::prelude::*;

use super::{pairs, rows};

agree! {
    fn a_ring_keeps_every_update(steps in [5000_usize, 777]) {
        let (mut sums, mut counts, mut pair) = ([0.0_f32; 64], [0_u32; 64], [1_u64; 64]);
        for step in 0..steps {
            sums[steps % 9 + step % 2] += 1.0;
        }
        for step in 0..steps {
            counts[(steps + step) & 3] += step as u32;
        }
        for step in 0..steps {
            pair[(step + 1) % 2] = pair[step % 2] + 3;
        }
        (sums[steps % 9], counts[steps % 3], pair[steps % 2])
    }

    fn slices_take_ranges_and_move_their_parts(row in rows()) {
        let (from, to) = (row[0].unsigned_abs() as usize % 9, row[1].unsigned_abs() as usize % 9);
        let lengths = [row.get(from..to), row.get(from..=to), row.get(from..), row.get(..to), row.get(..=to), row.get(..)].map(|part| part.map(|part| part.len()));
        let mut moved = row;
        moved.copy_within(from % 3..5, to % 3);
        moved.copy_within(5.., 0);
        if let Some(part) = moved.get_mut(to..from) {
            let mut next = 0;
            part.fill_with(|| { next += 3; next });
        }
        let (front, back) = moved.split_at_mut(4);
        front[1..].swap_with_slice(back);
        let (mut window, mut floats) = (row, row.map(|x| x as f32));
        let medians = (*window.select_nth_unstable(3).1, *floats.select_nth_unstable_by(2, |a, b| b.total_cmp(a)).1);
        let from_the_back = (row.iter().rposition(|&x| x < 0), row.iter().rfind(|x| **x > 5).copied(), row.iter().rfold(0, |total, x| total * 3 + x));
        let product = row.iter().try_fold(1_i16, |product, &x| product.checked_mul(x as i16));
        let mut first = row.get(from).copied();
        *first.get_or_insert(4) += 1;
        (lengths, moved, medians, from_the_back, product, first.and(product), row.get(to).map(|x| x.checked_ilog2()).flatten())
    }

    fn wrapping_numbers_wrap((x, y) in pairs(&[i16::MIN, -1, 3, 1000, i16::MAX])) {
        let (a, b) = (Wrapping(x), Wrapping(y));
        let mut state = Wrapping(x as u64) * Wrapping(0x9E37_79B9_7F4A_7C15);
        state ^= state >> 31;
        state += 7;
        state <<= 65;
        state -= Wrapping(y as u64);
        let others = (x.saturating_abs(), x.saturating_neg(), x.cast_unsigned().cast_signed(), x.max(1).ilog(y.max(2)), i16::from_ne_bytes(y.to_ne_bytes()));
        ([a + b, a - b, a * b, a / b, a % b, a & b | !a, -a, a << 3], state.0, a < b, [a, b].into_iter().sum::<Wrapping<i16>>(), others)
    }

    fn midpoints_do_not_overflow((a, b) in pairs(&[f64::MAX, f64::MIN, 5e-324, 1.5e-323, 0.1, -0.0, f64::INFINITY])) {
        (a.midpoint(b), (a as f32).midpoint(b as f32))
    }

    fn letters_are_classified(letter in ['a', 'F', 'z', '7', '~', ' ', '\u{141}', '\u{e9}']) {
        let classes = [letter.is_ascii(), letter.is_ascii_hexdigit(), letter.is_ascii_punctuation(), letter.is_ascii_uppercase(), (letter as u8).is_ascii_hexdigit()];
        (classes, letter.to_ascii_uppercase(), letter.to_ascii_lowercase(), letter.to_digit(16), letter.eq_ignore_ascii_case(&'f'))
    }
}
