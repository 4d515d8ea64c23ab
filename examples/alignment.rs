//! Finds where short DNA reads came from in a genome, by Smith-Waterman local alignment.

use std::cmp::{Reverse, max};

use omp_offload::prelude::*;

const READ_LENGTH: usize = 24;

#[derive(Clone, Copy, DeviceCopy)]
struct Scoring {
    matched: i16,
    transition: i16,
    mismatch: i16,
    gap: i16,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, DeviceCopy)]
struct Alignment {
    score: i16,
    end: u32,
}

#[declare_target]
impl Scoring {
    fn of_pair(&self, a: u8, b: u8) -> i16 {
        match (a.to_ascii_uppercase(), b.to_ascii_uppercase()) {
            (b'N', _) | (_, b'N') => 0,
            (a, b) if a == b => self.matched,
            (b'A' | b'G', b'A' | b'G') | (b'C' | b'T', b'C' | b'T') => self.transition,
            _ => self.mismatch,
        }
    }

    fn align(&self, read: &[u8; READ_LENGTH], genome: &[u8]) -> Alignment {
        let mut best = Alignment::default();
        let mut previous = [0; READ_LENGTH + 1];
        for (end, &base) in (1..).zip(genome) {
            let mut current = [0; READ_LENGTH + 1];
            for (i, &own) in read.iter().enumerate() {
                let diagonal = previous[i] + self.of_pair(own, base);
                let gapped = max(previous[i + 1], current[i]) + self.gap;
                current[i + 1] = [0, diagonal, gapped].into_iter().max().unwrap();
            }
            let score = *current.iter().max().expect("a column is never empty");
            best = std::cmp::max(best, Alignment { score, end });
            previous = current;
        }
        best
    }
}

#[offload]
fn align_all(reads: &[u8], genome: &[u8], scoring: Scoring) -> Vec<Option<Alignment>> {
    let threshold = scoring.matched * i16::try_from(READ_LENGTH).unwrap() * 2 / 3;
    let mut found = vec![None; reads.len() / READ_LENGTH];
    #[target(teams, distribute, parallel_for)]
    for (found, read) in found.iter_mut().zip(reads.chunks_exact(READ_LENGTH)) {
        let read: [u8; READ_LENGTH] = read.try_into().unwrap();
        *found = Some(scoring.align(&read, genome)).filter(|best| best.score >= threshold);
    }
    found
}

pub fn main() {
    let mut state = 1_u32;
    let genome = Vec::from_iter((0..400).map(|_| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        b"ACGT"[(state >> 30) as usize]
    }));
    let origins = Vec::from_iter((0..360).step_by(12));
    let mut reads = Vec::new();
    for (number, &origin) in origins.iter().enumerate() {
        let mut read = genome[origin..=origin + READ_LENGTH].to_ascii_lowercase();
        read.remove(8 + number % 8);
        read[3] = b'n';
        reads.extend(read);
    }
    reads.extend([b'A'; READ_LENGTH]);

    let scoring = Scoring {
        matched: 3,
        transition: -1,
        mismatch: -3,
        gap: -4,
    };
    let found = align_all(&reads, &genome, scoring);
    let best = found.iter().flatten().min_by_key(|hit| Reverse(hit.score));
    println!("placed {} reads", found.iter().flatten().count());
    println!("best: {best:?}");
    for (found, origin) in found.iter().zip(origins) {
        // Every base matches but the unknown one, and there is one gap.
        let score = scoring.matched * (READ_LENGTH as i16 - 1) + scoring.gap;
        let end = (origin + READ_LENGTH + 1) as u32;
        assert_eq!(*found, Some(Alignment { score, end }));
    }
    assert_eq!(found.last(), Some(&None), "the last read is foreign");
    println!("PASSED");
}
