//! What one iteration of a loop touches of a memory. Most loops are proved independent by this
//! alone, with no solver.

use crate::analysis::{Access, Facts, Interval, LoopFacts, Symbol};

/// Iteration `t` touches only the bytes at `t * stride + outer + offsets`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Footprint {
    pub stride: i128,
    /// Terms that are the same in all the iterations that are compared.
    outer: Vec<(Symbol, i128)>,
    pub offsets: Interval,
}

impl Footprint {
    /// Each symbol that is not `is_shared` by the iterations may take any value in its range.
    pub fn of(
        facts: &Facts,
        access: &Access,
        range: &LoopFacts,
        is_shared: impl Fn(Symbol) -> bool,
    ) -> Option<Self> {
        let rest = access.form.only(|symbol| symbol != range.counter);
        let inner = rest.only(|symbol| !is_shared(symbol));
        let offsets = inner.over(|symbol| facts.symbols[symbol].range)?;
        let outer = rest.only(is_shared).times(access.scalar.bytes().into())?;
        Some(Self {
            outer: outer.terms,
            ..Self::within(access, range, offsets)?
        })
    }

    /// `offsets` holds the access's index less the loop's own term.
    pub fn within(access: &Access, range: &LoopFacts, offsets: Interval) -> Option<Self> {
        let bytes = |count: i128| count.checked_mul(access.scalar.bytes().into());
        Some(Self {
            stride: bytes(access.form.coefficient(range.counter))?,
            outer: Vec::new(),
            offsets: Interval::new(
                bytes(offsets.low)?,
                bytes(offsets.high.checked_add(1)?)? - 1,
            ),
        })
    }

    /// One that covers them all, if each is known and no two iterations then share a byte.
    pub fn disjoint(all: impl IntoIterator<Item = Option<Self>>) -> Option<Self> {
        let mut all = all.into_iter();
        let mut whole = all.next()??;
        for next in all {
            let next = next.filter(|own| own.stride == whole.stride && own.outer == whole.outer)?;
            whole.offsets = whole.offsets.hull(next.offsets);
        }
        (whole.offsets.span() < whole.stride.checked_abs()?).then_some(whole)
    }

    /// Whether no two iterations of these loops share a byte, if each always has its most iterations.
    /// The indices must hold only their counters, and stay in their buffer.
    pub fn disjoint_in_box<'a>(
        accesses: &[&Access],
        loops: impl Iterator<Item = &'a LoopFacts>,
    ) -> bool {
        let mut loops = Vec::from_iter(loops.filter(|own| own.most_trips > 1));
        loops.sort_by_key(|own| accesses[0].form.coefficient(own.counter).abs());
        (0..loops.len()).all(|at| {
            let of = |access: &&Access| {
                let counters = loops[..at].iter();
                let last = |symbol| counters.clone().find(|own| own.counter == symbol);
                let offsets = (access.form).over(|symbol| {
                    Interval::new(0, last(symbol).map_or(0, |own| own.most_trips - 1).into())
                })?;
                Self::within(access, loops[at], offsets)
            };
            Self::disjoint(accesses.iter().map(of)).is_some()
        })
    }
}
