//! Which results to check, and how.

use std::fmt::Debug;

use super::{hash, is_large};

/// Every index at the small size. At the large one, `count` of them, with the first and the last.
pub fn samples(len: usize, count: usize) -> Vec<usize> {
    if !is_large() {
        return (0..len).collect();
    }
    let pick = |sample| (hash(99, sample) >> 20) as usize % len;
    (2..count).map(pick).chain([0, len - 1]).collect()
}

/// Every cell at the small size. At the large one, `count` of them, often in the first row or
/// column, the last, or the ragged tail.
pub fn cells(rows: usize, columns: usize, count: usize) -> Vec<(usize, usize)> {
    if !is_large() {
        let cell = |at| (at / columns, at % columns);
        return (0..rows * columns).map(cell).collect();
    }
    let pick = |sample: usize, axis: u64, len: usize| {
        let h = (hash(100 + axis, sample) >> 24) as usize;
        match h % 8 {
            0 => 0,
            1 => len - 1,
            2 => len - 1 - h / 8 % len.min(32),
            _ => h / 8 % len,
        }
    };
    let cell = |sample| (pick(sample, 0, rows), pick(sample, 1, columns));
    (0..count).map(cell).collect()
}

#[inline]
#[track_caller]
pub fn close(at: impl Debug, got: f64, want: f64, slack: f64) {
    assert!((got - want).abs() <= slack, "at {at:?}: {got}, not {want}");
}

/// A mini-app's peer prints the same sum, which shows that both did the same work.
pub fn print_checksum<T: Copy + Into<f64>>(result: &[T]) {
    if is_large() {
        let term = |at: usize| result[at].into().abs() * (1 + at % 7) as f64;
        let sum: f64 = (0..result.len()).step_by(61).map(term).sum();
        eprintln!("checksum {sum:.9e}");
    }
}
