//! Guesses how long a phase takes. Times are in microseconds.

use crate::analysis::LoopFacts;
use crate::ir::For;
use crate::plan::Problem;

/// A barrier in one team, and among several. Combining results adds as much again.
const BARRIERS: [f64; 2] = [0.15, 1.3];
/// What one compute unit moves from its caches, and its share of what all move from memory.
const BYTES_A_MICROSECOND: [f64; 2] = [100e3, 35e3];
/// A statement of a thread that waits for each of its loads.
const LATENCY: f64 = 0.008;
/// By this much the schedules of a single nest beat threads that take one iteration at a time.
const UNTUNED: f64 = 2.0;

pub struct Cost {
    /// How often the phase runs in a launch.
    pub runs: f64,
    pub iterations: f64,
    /// Those of an iteration.
    statements: f64,
    bytes: f64,
    combines: bool,
}

impl Cost {
    pub fn of(problem: &Problem, levels: &[&For]) -> Self {
        let facts = |range: &&For| -> &LoopFacts { &problem.facts.loops[&range.label] };
        let (outermost, innermost) = (facts(&levels[0]), facts(&levels[levels.len() - 1]));
        let accesses = problem.facts.accesses[outermost.accesses.clone()].iter();
        let bytes = accesses.map(|access| {
            let stride = (problem.facts.stride(access, innermost)).unwrap_or(problem.sector());
            let bytes = stride.abs().saturating_mul(access.scalar.bytes().into());
            access.executions * bytes.min(problem.sector()) as f64
        });
        Self {
            runs: outermost.runs,
            iterations: levels
                .iter()
                .map(|own| facts(own).most_trips as f64)
                .product(),
            statements: innermost.work,
            bytes: bytes.sum::<f64>() / outermost.runs,
            combines: levels[0]
                .sharing
                .iter()
                .any(|own| !own.reductions.is_empty()),
        }
    }

    /// If so many teams had all that the phase computes and moves spread evenly over them.
    fn throughput(&self, problem: &Problem, teams: u64) -> f64 {
        let threads = teams as f64 * f64::from(problem.target.tuning.threads_at_once);
        let computing = (problem.target).microseconds(self.iterations * self.statements, threads);
        computing.max(self.bytes / teams as f64 / BYTES_A_MICROSECOND[usize::from(teams > 1)])
    }

    /// In a kernel of its own.
    pub fn alone(&self, problem: &Problem) -> f64 {
        self.throughput(problem, problem.target.compute_units.into())
    }

    pub fn persistent(&self, problem: &Problem, (teams, threads): (u64, u32)) -> f64 {
        let turns = (self.iterations / (teams as f64 * f64::from(threads))).ceil();
        let moving = self.throughput(problem, teams) * if teams > 1 { UNTUNED } else { 1.0 };
        moving.max(turns * self.statements * LATENCY)
            + BARRIERS[usize::from(teams > 1)] * if self.combines { 2.0 } else { 1.0 }
    }
}
