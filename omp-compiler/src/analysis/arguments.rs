//! The values of a kernel's parameters that facts are about: those of one launch, or of many.

use super::linear::{Interval, Linear, Symbol};
use super::symbols::{Symbols, Varies};

/// Parameters that move together, as a loop's counter and what is computed from it do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// The position of each, and what one step adds to it, wrapping.
    pub strides: Vec<(usize, i64)>,
    /// The most steps.
    pub steps: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Arguments<'a> {
    /// Those of each parameter, at the start of every line.
    pub bits: &'a [u64],
    pub lines: &'a [Line],
}

impl<'a> Arguments<'a> {
    pub fn exactly(bits: &'a [u64]) -> Self {
        Self { bits, lines: &[] }
    }

    /// The number of the line that a parameter is on, and its stride.
    fn line_of(self, position: usize) -> Option<(usize, i64)> {
        self.lines.iter().enumerate().find_map(|(number, line)| {
            let own = line.strides.iter().find(|own| own.0 == position)?;
            Some((number, own.1))
        })
    }

    /// The bits of a parameter that has only one value.
    pub fn fixed(self, position: usize) -> Option<u64> {
        self.line_of(position)
            .is_none()
            .then(|| self.bits[position])
    }

    /// A symbol for each line's number of steps.
    pub(super) fn declare(self, symbols: &mut Symbols) -> Vec<Symbol> {
        Vec::from_iter(self.lines.iter().map(|line| {
            let symbol = symbols.opaque(Interval::new(0, line.steps.into()), Varies::default());
            symbols.mark_exact(symbol);
            symbol
        }))
    }

    /// Equals the parameter, modulo its type's size.
    pub(super) fn form(self, position: usize, steps: &[Symbol]) -> Linear {
        let term = |(line, stride): (usize, i64)| (steps[line], stride.into());
        Linear {
            constant: self.bits[position].into(),
            terms: Vec::from_iter(self.line_of(position).map(term)),
        }
    }
}
