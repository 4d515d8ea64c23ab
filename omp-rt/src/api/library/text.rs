//! Text, which a device has as its bytes.

use std::ops::{Range, RangeFrom, RangeFull, RangeInclusive, RangeTo};
use std::str::{Bytes, CharIndices, Chars};

use omp_macros::device_library;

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
        assume!(starts.map(|at| {
            let width = bytes[at].leading_ones() as usize;
            let mut code = bytes[at] as u32 & (0x7f >> width);
            for later in 1..width {
                code = code << 6 | (bytes[at + later] as u32 & 0x3f);
            }
            (at, code)
        }))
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
