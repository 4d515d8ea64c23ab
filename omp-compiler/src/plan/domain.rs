//! Plans that hold for a range of each integer that changes from launch to launch.
//!
//! The analysis takes such an integer as a bounded symbol, so all that it proves holds for the whole
//! range. A range is kept only if its plan is as good as those for its two ends alone.

use std::mem::discriminant;

use super::guards::Progress;
use super::{HostPlan, Launch, Limits, Planner, Repeats};
use crate::analysis::{Arguments, Line, gcd};
use crate::transform::parameters::{Plan, Schedule};
use crate::{Refusal, Target};

/// The steps of the first range that is tried, and of the widest.
const FIRST_STEPS: u64 = 1024;
const MOST_STEPS: u64 = 1 << 40;
/// A range's launch is sized for its most work, which may be this many times its least.
const MOST_WASTE: f64 = 1.5;
/// The statements that a compute unit runs in the time that any launch takes.
const FREE_WORK: f64 = 16384.0;
/// With more for each compute unit, a launch takes far longer than planning it does.
const LONG_WORK: f64 = 32e6;

/// The values of the parameters for which a plan holds.
#[derive(Clone, Debug)]
pub struct Domain {
    origin: Vec<u64>,
    /// The positions of the parameters that steer the plan, and are on no line.
    fixed: Vec<usize>,
    lines: Vec<Line>,
}

/// Parameters whose latest changes were in proportion.
struct Motion {
    strides: Vec<(usize, i64)>,
    /// The steps of each change. The last that is not zero is positive.
    steps: Vec<i128>,
}

impl Motion {
    fn all(recent: &[Vec<u64>], steering: &[usize]) -> Vec<Self> {
        let mut motions = Vec::<Self>::new();
        for &at in steering {
            let change = |two: &[Vec<u64>]| i128::from(two[1][at].wrapping_sub(two[0][at]) as i64);
            let changes = Vec::from_iter(recent.windows(2).map(change));
            let Some(last) = changes.iter().rfind(|own| **own != 0) else {
                continue;
            };
            let stride = last.signum() * changes.iter().copied().fold(0, gcd);
            let steps = Vec::from_iter(changes.iter().map(|own| own / stride));
            match motions.iter_mut().find(|own| own.steps == steps) {
                Some(motion) => motion.strides.push((at, stride as i64)),
                None => motions.push(Self {
                    strides: vec![(at, stride as i64)],
                    steps,
                }),
            }
        }
        motions
    }

    /// How many of `steps` to leave behind the latest launch. A natural number stays one.
    fn room_behind(&self, latest: &[u64], steps: u64) -> u64 {
        let goes_back = self.steps.iter().any(|own| *own < 0);
        let rising = self.strides.iter().filter(|own| own.1 > 0);
        let rooms = rising.map(|&(at, stride)| latest[at] / stride as u64);
        rooms.fold(if goes_back { steps / 2 } else { 0 }, u64::min)
    }
}

fn advance(bits: &mut [u64], strides: &[(usize, i64)], steps: u64) {
    for &(at, stride) in strides {
        bits[at] = bits[at].wrapping_add(steps.wrapping_mul(stride as u64));
    }
}

impl Domain {
    fn around(latest: &[u64], motions: &[Motion], steering: &[usize], steps: u64) -> Self {
        let (mut origin, mut fixed) = (latest.to_vec(), steering.to_vec());
        let lines = Vec::from_iter(motions.iter().map(|motion| {
            let (strides, back) = (motion.strides.clone(), motion.room_behind(latest, steps));
            advance(&mut origin, &strides, back.wrapping_neg());
            fixed.retain(|at| strides.iter().all(|own| own.0 != *at));
            Line { strides, steps }
        }));
        Self {
            origin,
            fixed,
            lines,
        }
    }

    fn far_end(&self) -> Vec<u64> {
        let mut bits = self.origin.clone();
        (self.lines.iter()).for_each(|line| advance(&mut bits, &line.strides, line.steps));
        bits
    }

    /// `scalars` has the bits of each parameter.
    pub fn contains(&self, scalars: &[u64]) -> bool {
        let moved = |at: usize| scalars[at].wrapping_sub(self.origin[at]) as i64;
        let is_on = |Line { strides, steps }: &Line| {
            let taken = match strides[0] {
                (at, 1) => Some(moved(at)),
                (at, stride) => moved(at).checked_div(stride),
            };
            taken.is_some_and(|taken| {
                u64::try_from(taken).is_ok_and(|taken| taken <= *steps)
                    && (strides.iter()).all(|own| moved(own.0) == taken.wrapping_mul(own.1))
            })
        };
        self.lines.iter().all(is_on) && self.fixed.iter().all(|at| moved(*at) == 0)
    }
}

impl Plan {
    fn is_same_kind(&self, other: &Self) -> bool {
        let kind = |plan: &Self| match &plan.schedule {
            Schedule::Plain(plain) => Ok(discriminant(&plain.division)),
            other => Err(discriminant(other)),
        };
        kind(self) == kind(other)
            && self.reshapes == other.reshapes
            && self.guards == other.guards
            && self.prints == other.prints
    }
}

impl Launch {
    /// Whether this launch for a range may stand for `exact`, which is for one of its values.
    fn serves_for(&self, exact: &Self, target: &Target) -> bool {
        let (own, other, units) = (&self.plan, &exact.plan, f64::from(target.compute_units));
        own.is_same_kind(other)
            && (own.checks.iter()).all(|check| other.checks.contains(check))
            && self.warnings == exact.warnings
            && self.repeats == Repeats::Never
            && self.work <= MOST_WASTE * exact.work + FREE_WORK * units
            && (exact.work < LONG_WORK * units || own == other)
    }
}

impl HostPlan {
    /// Only its guess at the work may differ, and not by much.
    fn serves_for(&self, exact: &Self) -> bool {
        let inner = match (self.inner.as_deref(), exact.inner.as_deref()) {
            (Some(own), Some(other)) => own.1 == other.1 && own.0.serves_for(&other.0),
            (own, other) => own.is_none() && other.is_none(),
        };
        let [own, other] = [self, exact].map(|plan| Self {
            inner: None,
            work: 0,
            ..plan.clone()
        });
        inner && own == other && self.work as f64 <= MOST_WASTE * exact.work as f64
    }
}

impl Planner {
    /// A plan for the last of the `recent` parameters and for those that seem to come next, if one is
    /// as good as `exact`, which is for the last alone. `earlier` is the previous such range.
    pub fn plan_range(
        &self,
        target: &Target,
        (recent, exact): (&[Vec<u64>], &Launch),
        buffer_bytes: &[usize],
        limits: Limits,
        earlier: Option<&Domain>,
    ) -> Option<(Domain, Launch)> {
        let plan = |arguments: Arguments| {
            (self.plan_from(
                target,
                arguments,
                buffer_bytes,
                limits,
                &Progress::new(true),
            ))
            .ok()
        };
        self.widest((recent, exact), earlier, plan, |own, other| {
            own.serves_for(other, target)
        })
    }

    /// The same for the host's threads. A refusal is only known to hold at the ends of its range.
    pub fn host_plan_range(
        &self,
        latest: (&[Vec<u64>], &Result<HostPlan, Refusal>),
        earlier: Option<&Domain>,
    ) -> Option<(Domain, Result<HostPlan, Refusal>)> {
        let plan = |arguments: Arguments| Some(self.host_plan_from(arguments));
        self.widest(latest, earlier, plan, |own, other| match (own, other) {
            (Ok(own), Ok(other)) => own.serves_for(other),
            _ => own.is_err() && other.is_err(),
        })
    }

    fn widest<T>(
        &self,
        (recent, exact): (&[Vec<u64>], &T),
        earlier: Option<&Domain>,
        plan: impl Fn(Arguments) -> Option<T>,
        serves_for: impl Fn(&T, &T) -> bool,
    ) -> Option<(Domain, T)> {
        let (latest, motions) = (recent.last()?, Motion::all(recent, &self.steering));
        let before = earlier.map_or(0, |own| own.lines[0].steps);
        let widest = (16 * before).clamp(FIRST_STEPS, MOST_STEPS);
        let widths = std::iter::successors(Some(widest), |steps| Some(steps / 4));
        let mut widths = widths.take_while(|steps| *steps > 1 && !motions.is_empty());
        widths.find_map(|steps| {
            let domain = Domain::around(latest, &motions, &self.steering, steps);
            let (bits, lines) = (&domain.origin, &domain.lines);
            let whole = plan(Arguments { bits, lines })?;
            let serves = serves_for(&whole, exact)
                && serves_for(&whole, &plan(Arguments::exactly(&domain.far_end()))?)
                && domain.contains(latest);
            serves.then_some((domain, whole))
        })
    }
}
