//! Text, which a device has as its bytes.

use std::num::ParseIntError;
use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo};
use std::str::{Bytes, CharIndices, Chars, FromStr, Lines};

use omp_macros::device_library;

use super::number::DeviceInt;
use crate::data::ParseFailure;
use crate::witness::{Describe, DeviceOperator, operators};

#[device_library]
impl TextMethods for str {
    fn as_bytes(&self) -> &[u8] {
        assume!(self)
    }

    fn len(&self) -> usize {
        self.as_bytes().len()
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn bytes(&self) -> Bytes<'_> {
        assume!(self.as_bytes().iter().copied())
    }

    fn is_char_boundary(&self, index: usize) -> bool {
        match self.as_bytes().get(index) {
            Some(byte) => *byte & 0xc0 != 0x80,
            None => index == self.len(),
        }
    }

    fn char_indices(&self) -> CharIndices<'_> {
        let bytes = self.as_bytes();
        let starts = (0..bytes.len()).filter(|at| bytes[*at] & 0xc0 != 0x80);
        assume!(starts.map(|at| (at, self.omp_letter(at))))
    }

    /// The character that starts at this byte.
    fn omp_letter(&self, at: usize) -> char {
        let bytes = self.as_bytes();
        let width = bytes[at].leading_ones() as usize;
        let mut code = bytes[at] as u32 & (0x7f >> width);
        for later in 1..width {
            code = code << 6 | (bytes[at + later] as u32 & 0x3f);
        }
        assume!(code)
    }

    /// Where the next character starts, or one past the length.
    fn omp_after(&self, at: usize) -> usize {
        let first = self.as_bytes().get(at);
        at + first.map_or(1, |byte| byte.leading_ones().max(1) as usize)
    }

    fn omp_before(&self, mut at: usize) -> usize {
        at -= 1;
        while self.as_bytes()[at] & 0xc0 == 0x80 {
            at -= 1;
        }
        at
    }

    /// The part between two places that are known to be boundaries.
    fn omp_between(&self, start: usize, end: usize) -> &str {
        assume!(&self.as_bytes()[start..end])
    }

    fn is_ascii(&self) -> bool {
        self.bytes().all(|byte| byte < 128)
    }

    fn eq_ignore_ascii_case(&self, other: &str) -> bool {
        let pairs = self.bytes().zip(other.bytes());
        self.len() == other.len() && { pairs }.all(|(own, other)| own.eq_ignore_ascii_case(&other))
    }

    fn lines(&self) -> Lines<'_> {
        let lines = self.as_bytes().split_inclusive(|byte| *byte == b'\n');
        assume!(lines.map(|line| {
            let ends =
                |back: usize, byte: u8| line.len() >= back && line[line.len() - back] == byte;
            let ending = if ends(1, b'\n') {
                1 + ends(2, b'\r') as usize
            } else {
                0
            };
            &line[..line.len() - ending]
        }))
    }

    fn parse<F: DeviceInt + FromStr<Err = ParseIntError>>(&self) -> Result<F, ParseIntError> {
        let (bytes, mut number) = (self.as_bytes(), F::zero());
        if bytes.is_empty() {
            return Err(assume!(ParseFailure::EMPTY));
        }
        let is_negative = bytes[0] == b'-' && F::min_value() < F::zero();
        let has_sign = bytes.len() > 1 && (is_negative || bytes[0] == b'+');
        for byte in &bytes[has_sign as usize..] {
            if !byte.is_ascii_digit() {
                return Err(assume!(ParseFailure::INVALID_DIGIT));
            }
            let (digit, tens) = (
                (*byte - b'0').omp_cast::<F>(),
                number.checked_mul(10_u8.omp_cast::<F>()),
            );
            let (next, failure) = if is_negative {
                (
                    tens.and_then(|own| own.checked_sub(digit)),
                    ParseFailure::TOO_SMALL,
                )
            } else {
                (
                    tens.and_then(|own| own.checked_add(digit)),
                    ParseFailure::TOO_LARGE,
                )
            };
            let Some(next) = next else {
                return Err(assume!(failure));
            };
            number = next;
        }
        Ok(number)
    }

    fn chars(&self) -> Chars<'_> {
        assume!(self.char_indices().map(|(_, letter)| letter))
    }

    fn omp_part(&self, start: usize, end: usize) -> &str {
        let part = &self.as_bytes()[start..end];
        for index in [start, end] {
            assert!(
                self.is_char_boundary(index),
                "byte index {index} is not a char boundary"
            );
        }
        assume!(part)
    }
}

#[device_library]
impl StringMethods for String {
    fn as_str(&self) -> &str {
        assume!(self)
    }

    fn as_bytes(&self) -> &[u8] {
        assume!(self)
    }

    fn len(&self) -> usize {
        self.as_bytes().len()
    }

    fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// Stands for a `String` that only the host makes.
#[device_library]
fn omp_chain_text() -> String;

#[device_library]
impl DeviceOperator<operators::From, &str> for String {
    fn from(_text: &str) -> String {
        omp_chain_text()
    }
}

macro_rules! parts {
    ($($range:ty: |$text:ident, $own:ident| $start:expr, $end:expr;)*) => {$(
        #[device_library]
        impl DeviceOperator<operators::Index, $range> for str {
            fn index($text: &str, $own: $range) -> &str {
                $text.omp_part($start, $end)
            }
        }
    )*};
}

parts! {
    Range<usize>: |text, range| range.start, range.end;
    RangeFrom<usize>: |text, range| range.start, text.len();
    RangeTo<usize>: |text, range| 0, range.end;
    RangeFull: |text, _range| 0, text.len();
    RangeInclusive<usize>: |text, range| { let own: Range<usize> = assume!(range); own.start }, { let own: Range<usize> = assume!(range); own.end + 1 };
}

#[diagnostic::do_not_recommend]
impl<I> DeviceOperator<operators::Index, I> for String
where
    str: DeviceOperator<operators::Index, I>,
{
    fn describer() -> impl Describe {
        str::describer()
    }
}
