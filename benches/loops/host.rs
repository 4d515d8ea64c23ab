//! The peers of the host path: one loop body, run on rayon or by one thread.

use std::ops::Range;

use rayon::prelude::*;

/// How many elements of a flat loop a task takes at least.
pub const PIECE: usize = 1 << 14;

#[derive(Clone, Copy)]
pub enum Host {
    Rayon,
    Serial,
}

impl Host {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rayon => "rayon",
            Self::Serial => "serial loop",
        }
    }

    /// The least ratio of the host path's speed to this one's.
    pub fn least(self) -> f64 {
        match self {
            Self::Rayon => 0.9,
            Self::Serial => 0.95,
        }
    }

    /// Gives `body` each row of `out`, after the row's number.
    pub fn rows<T: Send>(self, out: &mut [T], width: usize, body: impl Fn(usize, &mut [T]) + Sync) {
        let body = |(at, row)| body(at, row);
        match self {
            Self::Rayon => out.par_chunks_mut(width).enumerate().for_each(body),
            Self::Serial => out.chunks_mut(width).enumerate().for_each(body),
        }
    }

    /// Merges what `part` gives for pieces of `0..length`.
    pub fn reduce<T: Send>(
        self,
        length: usize,
        part: impl Fn(Range<usize>) -> T + Sync,
        merge: impl Fn(T, T) -> T + Sync,
    ) -> T {
        match self {
            Self::Rayon => (0..length.div_ceil(PIECE))
                .into_par_iter()
                .map(|piece| part(piece * PIECE..length.min((piece + 1) * PIECE)))
                .reduce_with(&merge)
                .expect("the loop is not empty"),
            Self::Serial => part(0..length),
        }
    }
}
