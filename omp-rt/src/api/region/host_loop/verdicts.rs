//! Remembers the launches of a composed loop that the planner has refused, since each try takes long.

use std::convert::Infallible;
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;

use crate::base::memo::Memo;
use crate::launch::{Failure, REMEMBERED};

/// After so many refusals and nothing else, no more integers are tried.
const MOST_REFUSALS: usize = 32;

/// By the sizes of the buffers.
pub(super) struct Verdicts(Memo<Vec<usize>, Mutex<Family>>);

#[derive(Default)]
struct Family {
    has_plan: bool,
    refusals: HashMap<Vec<u64>, omp_compiler::Refusal>,
}

impl Verdicts {
    pub fn new() -> Self {
        Self(Memo::new(REMEMBERED))
    }

    /// Gives what `plan` does, or has done for these arguments.
    pub fn ask(
        &self,
        (sizes, integers): (Vec<usize>, Vec<u64>),
        plan: impl FnOnce() -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let Ok(family) = (self.0).get_or_make(sizes, || Ok::<_, Infallible>(Mutex::default()));
        let family = &mut *family.lock().unwrap_or_else(PoisonError::into_inner);
        let is_hopeless = !family.has_plan && family.refusals.len() >= MOST_REFUSALS;
        let any = || family.refusals.values().next().filter(|_| is_hopeless);
        if let Some(refusal) = family.refusals.get(&integers).or_else(any) {
            return Err(refusal.clone().into());
        }
        let outcome = plan();
        family.has_plan |= outcome.is_ok();
        if let Err(Failure::Refused(refusal)) = &outcome
            && family.refusals.len() < REMEMBERED
        {
            family.refusals.insert(integers, refusal.clone());
        }
        outcome
    }
}
