//! Iterators inside device code that go on from where they stopped, and the user's own.

use omp_offload::prelude::*;

#[derive(Clone, Copy, DeviceCopy)]
struct SetBits(u64);

#[declare_target]
impl Iterator for SetBits {
    type Item = u32;

    fn next(&mut self) -> Option<Self::Item> {
        let bit = (self.0 != 0).then(|| self.0.trailing_zeros())?;
        self.0 &= self.0 - 1;
        Some(bit)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(64))
    }
}

#[declare_target]
impl DoubleEndedIterator for SetBits {
    fn next_back(&mut self) -> Option<Self::Item> {
        let bit = self.0.checked_ilog2()?;
        self.0 ^= 1 << bit;
        Some(bit)
    }
}

#[derive(Clone, Copy, DeviceCopy)]
struct Board {
    own: u64,
    other: u64,
}

#[declare_target]
impl IntoIterator for Board {
    type Item = u32;
    type IntoIter = SetBits;

    fn into_iter(self) -> Self::IntoIter {
        SetBits(self.own | self.other)
    }
}

#[derive(Clone, Copy, DeviceCopy)]
struct Triple([u64; 3]);

#[declare_target]
impl<'a> IntoIterator for &'a Triple {
    type Item = &'a u64;
    type IntoIter = std::slice::Iter<'a, u64>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

fn seeds() -> impl Iterator<Item = u64> {
    (0..40_u64).map(|i| i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (i % 5 * 12))
}

fn lines() -> impl Iterator<Item = [u8; 9]> {
    (0..60_u32).map(|i| std::array::from_fn(|at| ((i * i + 1) / (at as u32 + 1) % 3) as u8))
}

agree! {
    fn an_own_iterator_has_every_adaptor(seed in seeds()) {
        let mut total = 0;
        for square in SetBits(seed) {
            total += square % 8;
        }
        let few = SetBits(seed).map(|s| s / 8).take(3).sum::<u32>();
        let paired = SetBits(seed).zip(SetBits(!seed).rev()).map(|(l, r)| l * r).max();
        (total, few, paired, SetBits(seed).nth(2), (0..3).flat_map(|i| SetBits(seed >> i)).count())
    }

    fn an_own_iterator_goes_on(seed in seeds()) {
        let mut bits = SetBits(seed);
        let (first, last) = (bits.next(), bits.next_back());
        let some = bits.by_ref().take(2).sum::<u32>();
        let odd = bits.find(|bit| bit % 2 == 1);
        let mut doubled = bits.map(|bit| bit * 2);
        (first, last, some, odd, doubled.next(), doubled.count(), bits.by_ref().last(), bits.0)
    }

    fn a_type_may_turn_into_an_iterator(seed in seeds()) {
        let (board, triple) = (Board { own: seed, other: seed >> 7 }, Triple([seed, 1, 2]));
        let mut total = 0;
        for square in board {
            total += u64::from(square);
        }
        for part in &triple {
            total ^= part;
        }
        (total, board.into_iter().count())
    }

    fn filters_and_counts_go_on(line in lines()) {
        let mut some = line.iter().enumerate().filter(|own| *own.1 > 0).map(|own| own.0).skip(1).take(5);
        let mut ended = line.iter().take_while(|x| **x < 2).chain(&line[..2]);
        let mut open = line.iter().map_while(|x| x.checked_sub(1));
        let mut late = line.iter().skip_while(|x| **x == 1).filter_map(|x| x.checked_sub(1)).step_by(2);
        let mut total = 0;
        while let Some(at) = some.next() {
            total = total * 10 + at + some.next().unwrap_or(7);
        }
        let ended = [ended.next().copied(), ended.nth(1).copied(), ended.last().copied()];
        (total, ended, [open.next(), open.next(), open.next()], [late.next(), late.next()])
    }

    fn a_closure_is_an_iterator(seed in seeds()) {
        let mut rest = seed;
        let mut digits = std::iter::from_fn(move || {
            let digit = (rest > 0).then_some(rest % 10);
            rest /= 10;
            digit
        });
        (digits.next(), digits.enumerate().max_by_key(|&(at, digit)| (digit, std::cmp::Reverse(at))))
    }

    fn two_filters_zip(line in lines()) {
        let (ones, twos) = ((0..9).filter(|&i| line[i] == 1), (0..9).filter(|&i| line[i] == 2));
        ones.zip(twos).fold(0, |total, (one, two)| total * 100 + one * 10 + two)
    }

    fn peeking_takes_nothing(line in lines()) {
        let (mut bytes, mut runs) = (line.iter().peekable(), 0);
        while let Some(byte) = bytes.next() {
            runs += u32::from(bytes.peek() != Some(&byte));
        }
        let mut rest = line.iter().copied().filter(|x| *x != 1).peekable();
        let (zero, two) = (rest.next_if(|x| *x == 0), rest.next_if_eq(&2));
        if let Some(next) = rest.peek_mut() {
            *next += 5;
        }
        (runs, zero, two, rest.sum::<u8>())
    }

    fn iterators_compare(line in lines()) {
        let (low, high): (Vec<u8>, Vec<usize>) = line.iter().copied().zip(0..).unzip();
        (
            line[..3].iter().eq(line[..3].iter().rev()),
            line.iter().filter(|x| **x > 0).ne(&line[..4]),
            line[..2].iter().cmp(line[2..].iter().filter(|x| **x < 2)),
            line.iter().nth_back(2).copied(),
            line[..3].iter().is_sorted_by_key(|x| 2 - x),
            (low[3], high[8]),
        )
    }

    fn slices_split(line in lines()) {
        let digits = |total: usize, piece: &[u8]| total * 10 + piece.len();
        let mut fields = line.split(|x| *x == 0);
        (
            (fields.next().map(|own| own.len()), fields.fold(1, digits)),
            line.split_inclusive(|x| *x == 0).fold(1, digits),
            line.chunk_by(|l, r| l == r).fold(1, digits),
            line[..0].split(|x| *x == 0).count(),
            line.strip_prefix(&line[7..8]).map(|rest| rest.len()),
            line.strip_suffix(&line[..1]).map(|rest| rest.len()),
        )
    }

    fn integers_carry(seed in seeds().chain([u64::MAX])) {
        let (other, small) = (seed.rotate_left(17), seed as u8);
        (
            [seed.carrying_add(!seed, true), seed.carrying_add(other, false), seed.borrowing_sub(other, true)],
            [seed.carrying_mul(other, seed), seed.carrying_mul_add(other, seed, other)],
            (small.carrying_mul_add(255, 255, small), small.borrowing_sub(small, true)),
            [seed.to_be(), seed.to_le(), u64::from_be(seed), u64::from_le(seed)],
            ((small as i8).checked_rem_euclid(other as i8 % 3), seed.checked_ilog10()),
        )
    }

    fn options_and_results_have_more(seed in seeds()) {
        let (mut own, mut looked) = (seed.checked_sub(1 << 40), 0);
        let result = own.inspect(|x| looked = *x).ok_or(seed as u8);
        (
            (own.iter().count(), own.take_if(|x| *x % 2 == 0), own, looked),
            (result.is_err_and(|e| e > 9), result.as_ref().is_ok(), result.unwrap_or_default()),
            result.or_else(|e| if e > 99 { Ok(1) } else { Err(false) }),
        )
    }
}
