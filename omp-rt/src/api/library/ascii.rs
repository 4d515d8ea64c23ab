//! The methods of `char`, and of bytes that hold text.

use omp_macros::device_library;

use crate::data::DeviceCopy;
use crate::witness::Type;

pub trait Letter: DeviceCopy + PartialEq {}

impl Letter for u8 {}
impl Letter for char {}

#[device_library]
impl<T: Letter> AsciiMethods<T> for T {
    #[giving(Type<U>)]
    fn omp_recast<U: DeviceCopy>(self) -> U;

    /// The byte, or one past ASCII for any later letter.
    fn omp_code(&self) -> u8 {
        self.omp_recast::<u32>().min(128) as u8
    }

    fn omp_flip_case(&self, flips: bool) -> T {
        if flips {
            (self.omp_code() ^ 32).omp_recast()
        } else {
            *self
        }
    }

    fn is_ascii(&self) -> bool {
        self.omp_code() < 128
    }

    fn is_ascii_uppercase(&self) -> bool {
        matches!(self.omp_code(), b'A'..=b'Z')
    }

    fn is_ascii_lowercase(&self) -> bool {
        matches!(self.omp_code(), b'a'..=b'z')
    }

    fn is_ascii_digit(&self) -> bool {
        matches!(self.omp_code(), b'0'..=b'9')
    }

    fn is_ascii_whitespace(&self) -> bool {
        matches!(self.omp_code(), b'\t' | b'\n' | b'\x0C' | b'\r' | b' ')
    }

    fn is_ascii_alphabetic(&self) -> bool {
        self.is_ascii_uppercase() || self.is_ascii_lowercase()
    }

    fn is_ascii_alphanumeric(&self) -> bool {
        self.is_ascii_alphabetic() || self.is_ascii_digit()
    }

    fn is_ascii_hexdigit(&self) -> bool {
        matches!(self.omp_code(), b'0'..=b'9' | b'a'..=b'f' | b'A'..=b'F')
    }

    fn is_ascii_punctuation(&self) -> bool {
        matches!(self.omp_code(), b'!'..=b'~') && !self.is_ascii_alphanumeric()
    }

    fn to_ascii_uppercase(&self) -> T {
        self.omp_flip_case(self.is_ascii_lowercase())
    }

    fn to_ascii_lowercase(&self) -> T {
        self.omp_flip_case(self.is_ascii_uppercase())
    }

    fn eq_ignore_ascii_case(&self, other: &T) -> bool {
        self.to_ascii_lowercase() == other.to_ascii_lowercase()
    }
}

#[device_library]
impl CharMethods for char {
    fn is_whitespace(self) -> bool {
        matches!(
            self as u32,
            0x09..=0x0d | 0x20 | 0x85 | 0xa0 | 0x1680 | 0x2000..=0x200a | 0x2028 | 0x2029 | 0x202f | 0x205f | 0x3000
        )
    }

    fn to_digit(self, radix: u32) -> Option<u32> {
        assert!(
            (2..=36).contains(&radix),
            "to_digit: invalid radix -- radix must be in the range 2 to 36 inclusive"
        );
        let digit = match self.to_ascii_lowercase() {
            digit @ '0'..='9' => digit as u32 - '0' as u32,
            letter @ 'a'..='z' => letter as u32 - 'a' as u32 + 10,
            _ => radix,
        };
        (digit < radix).then_some(digit)
    }
}
