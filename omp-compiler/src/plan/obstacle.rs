//! Why a step, or a whole schedule, does not apply.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The loop is not of the kind that the schedule is for, so there is nothing to tell the user.
    Unsuited,
    /// Follows "because", and speaks of the user's loop.
    Because(&'static str),
}

impl From<&'static str> for Obstacle {
    fn from(reason: &'static str) -> Self {
        Self::Because(reason)
    }
}

pub fn require(holds: bool, otherwise: impl Into<Obstacle>) -> Result<(), Obstacle> {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}
