//! The lengths of a contraction's axes.

/// A slice's length is a multiple of this, and so of every tile's `k`.
const SLICE_UNIT: u64 = 256;

#[derive(Clone, Copy)]
pub struct Size {
    pub sides: [u64; 2],
    pub reduction: u64,
    pub batches: u64,
}

impl Size {
    pub fn tiles(self, results: [u32; 2]) -> u64 {
        let [rows, columns] = [0, 1].map(|side| self.sides[side].div_ceil(results[side].into()));
        (rows * columns).saturating_mul(self.batches)
    }

    pub fn results(self) -> u64 {
        self.tiles([1, 1])
    }

    /// The number and the length of the slices, where at most `wanted` are.
    pub fn sliced(self, wanted: u64) -> (u64, u64) {
        let length = self.reduction.div_ceil(wanted).next_multiple_of(SLICE_UNIT);
        (self.reduction.div_ceil(length), length)
    }
}
