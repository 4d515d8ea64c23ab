//! The methods of `str` that look for a pattern.

use std::str::{SplitAsciiWhitespace, SplitWhitespace};

use omp_macros::device_library;

use super::iterator::Yielding;

/// Stands for `std`'s trait, which has no stable name. What is none of these kinds is a test.
#[diagnostic::on_unimplemented(
    message = "device code can't look for a `{Self}` in a string",
    note = "use a `char`, a string, an array of `char`s or a closure"
)]
pub trait Pattern {
    const IS_TEXT: bool = false;
    const IS_LETTER: bool = false;
    const IS_LIST: bool = false;
}

macro_rules! patterns {
    ($($kind:ident: $([$($generics:tt)*] $ty:ty),*;)*) => {$($(
        impl<$($generics)*> Pattern for $ty {
            const $kind: bool = true;
        }
    )*)*};
}

patterns! {
    IS_TEXT: [] &str, [] &&str, [] &String;
    IS_LETTER: [] char;
    IS_LIST: [] &[char], [const N: usize] [char; N], [const N: usize] &[char; N];
}

impl<F: FnMut(char) -> bool> Pattern for F {}

#[device_library]
impl PatternMethods for str {
    /// The end of the match that starts at `start`.
    fn omp_match<P: Pattern>(&self, pattern: &P, start: usize) -> Option<usize> {
        if P::IS_TEXT {
            let wanted: &[u8] = assume!(pattern);
            let is_there = self.as_bytes()[start..].starts_with(wanted);
            return is_there.then_some(start + wanted.len());
        }
        if start == self.len() {
            return None;
        }
        let letter = self.omp_letter(start);
        let is_there = if P::IS_LETTER {
            let wanted: &char = assume!(pattern);
            *wanted == letter
        } else if P::IS_LIST {
            let wanted: &[char] = assume!(pattern);
            wanted.contains(&letter)
        } else {
            let test: fn(char) -> bool = assume!(pattern);
            test(letter)
        };
        is_there.then(|| self.omp_after(start))
    }

    /// The start of the match that ends at `end`.
    fn omp_match_back<P: Pattern>(&self, pattern: &P, end: usize) -> Option<usize> {
        let start = if P::IS_TEXT {
            let wanted: &[u8] = assume!(pattern);
            end.checked_sub(wanted.len())?
        } else {
            (end > 0).then(|| self.omp_before(end))?
        };
        self.omp_match(pattern, start).map(|_| start)
    }

    /// The first match from `start` on.
    fn omp_search<P: Pattern>(&self, pattern: &P, mut start: usize) -> Option<(usize, usize)> {
        while start <= self.len() {
            if let Some(end) = self.omp_match(pattern, start) {
                return Some((start, end));
            }
            start = self.omp_after(start);
        }
        None
    }

    fn omp_search_back<P: Pattern>(&self, pattern: &P) -> Option<(usize, usize)> {
        let mut end = self.len();
        loop {
            if let Some(start) = self.omp_match_back(pattern, end) {
                return Some((start, end));
            }
            end = (end > 0).then(|| self.omp_before(end))?;
        }
    }

    fn starts_with<P: Pattern>(&self, pattern: P) -> bool {
        self.omp_match(&pattern, 0).is_some()
    }

    fn ends_with<P: Pattern>(&self, pattern: P) -> bool {
        self.omp_match_back(&pattern, self.len()).is_some()
    }

    fn contains<P: Pattern>(&self, pattern: P) -> bool {
        self.omp_search(&pattern, 0).is_some()
    }

    fn find<P: Pattern>(&self, pattern: P) -> Option<usize> {
        Some(self.omp_search(&pattern, 0)?.0)
    }

    fn rfind<P: Pattern>(&self, pattern: P) -> Option<usize> {
        Some(self.omp_search_back(&pattern)?.0)
    }

    fn strip_prefix<P: Pattern>(&self, pattern: P) -> Option<&str> {
        Some(self.omp_between(self.omp_match(&pattern, 0)?, self.len()))
    }

    fn strip_suffix<P: Pattern>(&self, pattern: P) -> Option<&str> {
        Some(self.omp_between(0, self.omp_match_back(&pattern, self.len())?))
    }

    fn split_once<P: Pattern>(&self, pattern: P) -> Option<(&str, &str)> {
        let (start, end) = self.omp_search(&pattern, 0)?;
        Some((
            self.omp_between(0, start),
            self.omp_between(end, self.len()),
        ))
    }

    fn rsplit_once<P: Pattern>(&self, pattern: P) -> Option<(&str, &str)> {
        let (start, end) = self.omp_search_back(&pattern)?;
        Some((
            self.omp_between(0, start),
            self.omp_between(end, self.len()),
        ))
    }

    fn split<P: Pattern>(&self, pattern: P) -> Yielding<&str> {
        // Where the next piece starts, and the search for its end. An empty match moves only that on.
        assume!((0_usize..).scan((0, 0), |state: &mut (usize, usize), _| {
            let (start, from) = *state;
            (start <= self.len()).then(|| {
                let found = self.omp_search(&pattern, from);
                let (end, next) = found.unwrap_or((self.len(), self.len() + 1));
                *state = (
                    next,
                    if end == next {
                        self.omp_after(next)
                    } else {
                        next
                    },
                );
                self.omp_between(start, end)
            })
        }))
    }

    fn split_whitespace(&self) -> SplitWhitespace<'_> {
        let pieces = self.split(|letter: char| letter.is_whitespace());
        assume!(pieces.filter(|piece| !piece.is_empty()))
    }

    fn split_ascii_whitespace(&self) -> SplitAsciiWhitespace<'_> {
        let pieces = self.as_bytes().split(|byte| byte.is_ascii_whitespace());
        assume!(pieces.filter(|piece| !piece.is_empty()))
    }

    /// What is left between the matches at its start, if `fronts`, and those at its end, if `backs`.
    fn omp_trimmed<P: Pattern>(&self, pattern: P, fronts: bool, backs: bool) -> &str {
        let (mut start, mut end) = (0, self.len());
        if fronts {
            while let Some(next) = self.omp_match(&pattern, start).filter(|next| *next > start) {
                start = next;
            }
        }
        if backs {
            // The character that has ended the first loop is not tested again.
            let kept = if fronts { self.omp_after(start) } else { 0 };
            while end > kept {
                match self.omp_match_back(&pattern, end) {
                    Some(next) if next < end => end = next,
                    _ => break,
                }
            }
        }
        self.omp_between(start, end)
    }

    fn trim_matches<P: Pattern>(&self, pattern: P) -> &str {
        self.omp_trimmed(pattern, true, true)
    }

    fn trim_start_matches<P: Pattern>(&self, pattern: P) -> &str {
        self.omp_trimmed(pattern, true, false)
    }

    fn trim_end_matches<P: Pattern>(&self, pattern: P) -> &str {
        self.omp_trimmed(pattern, false, true)
    }

    fn trim(&self) -> &str {
        self.trim_matches(|letter: char| letter.is_whitespace())
    }

    fn trim_start(&self) -> &str {
        self.trim_start_matches(|letter: char| letter.is_whitespace())
    }

    fn trim_end(&self) -> &str {
        self.trim_end_matches(|letter: char| letter.is_whitespace())
    }

    fn trim_ascii(&self) -> &str {
        self.trim_matches(|letter: char| letter.is_ascii_whitespace())
    }

    fn trim_ascii_start(&self) -> &str {
        self.trim_start_matches(|letter: char| letter.is_ascii_whitespace())
    }

    fn trim_ascii_end(&self) -> &str {
        self.trim_end_matches(|letter: char| letter.is_ascii_whitespace())
    }
}
