//! Finds contractions: nests in which a row of results reads one stream, and a column another.
//!
//! A result is one iteration of all the parallel loops, and the depth runs inside it. For tiles in
//! registers only the addresses are looked at: what is computed from them is copied, whatever it is.

mod axes;
mod cost;
mod finder;
mod flat;
mod product;
mod registers;
mod streams;
mod tensor;
mod tile;

use super::{Draft, Problem};
use crate::transform::parameters::contraction::Contraction;

type Obstacle = &'static str;

/// Gives no obstacle if the nest does not look like a contraction at all.
pub fn plan(problem: &Problem, draft: &mut Draft) -> Result<Contraction, Option<Obstacle>> {
    finder::plan(problem, draft).or_else(|obstacle| match obstacle {
        None => flat::plan(problem, draft),
        Some(_) => Err(obstacle),
    })
}
