//! How many threads a team gets, how many teams run, and which variables leave local memory.

use std::cmp::Reverse;
use std::collections::HashSet;

use omp_syntax::team::Placement;

use super::{SLOT_BYTES, exchange_bytes};
use crate::DeviceClass;
use crate::analysis::{Facts, teams};
use crate::ir::structure::{self, walk};
use crate::ir::team::Role;
use crate::ir::{For, Memory, Operation, Space, Statement};
use crate::plan::{Limits, Problem};
use crate::transform::team::form::Form;

const CPU_THREADS: u64 = 16;
/// A thread with this many iterations keeps several loads in flight.
const ITERATIONS_PER_THREAD: u64 = 8;
const MAX_DEFAULT_TEAMS: u64 = 1 << 20;
/// The most global memory for the variables of teams whose number no clause gives.
const SPILL_BYTES: u64 = 256 << 20;
/// The most global memory for the copies of reductions, unless one team or thread needs more.
const COPIES_BYTES: u64 = 128 << 20;
const ALIGNMENT: u64 = 64;

pub(super) struct Sizer<'a> {
    pub form: &'a Form,
    pub problem: &'a Problem<'a>,
    /// For the largest team.
    pub facts: &'a Facts,
}

impl Sizer<'_> {
    /// The iterations of each loop that threads share, or else that teams share, if they are known.
    fn iterations(&self, among_threads: bool) -> impl Iterator<Item = (Option<u64>, bool)> {
        let shared = teams::shared_loops(&self.form.kernel.body).into_iter();
        shared.filter_map(move |range| {
            let Some(Role::Work(work)) = self.form.roles.get(&range.label) else {
                return None;
            };
            let nest = std::iter::successors(Some(range), |outer| teams::inner_loop(outer));
            let mut trips = nest.take(range.sharing.as_ref()?.collapse).map(|level| {
                let own = self.facts.loops.get(&level.label);
                own.map_or(Some(0), |own| own.is_known.then_some(own.most_trips))
            });
            let total = trips.try_fold(1, |total: u64, trips| Some(total.saturating_mul(trips?)));
            let deal = if among_threads {
                work.threads
            } else {
                work.teams
            };
            deal.map(|_| (total, work.teams.is_some() && work.threads.is_some()))
        })
    }

    /// The bytes that one team of this many threads has in each buffer of copies.
    pub fn copies(&self, threads: u64) -> impl Iterator<Item = u64> {
        self.form.copies.iter().map(move |own| {
            let whole = match self.form.kernel.memories[own.source].space {
                Space::Private { bytes } => bytes.into(),
                _ => self.problem.buffer_bytes(own.source) as u64,
            };
            let Some(counter) = own.counter else {
                return whole.max(SLOT_BYTES);
            };
            let elements = self
                .facts
                .loops
                .get(&counter)
                .map_or(0, |own| own.most_trips);
            threads
                * elements
                    .saturating_mul(own.element_bytes)
                    .min(whole)
                    .max(SLOT_BYTES)
        })
    }

    /// How many copies of the large variables cost less to fill and merge than the region's own work.
    fn worthwhile_copies(&self) -> u64 {
        let each = self.form.copies.iter().zip(self.copies(1));
        let large = each.filter(|(own, _)| !own.is_small);
        let elements: u64 = large.map(|(own, bytes)| bytes / own.element_bytes).sum();
        let most = (self.problem.facts.work as u64).checked_div(4 * elements);
        most.map_or(u64::MAX, |most| most.max(1))
    }

    /// How many threads a team may have, for their copies to fit.
    pub fn most_copies(&self) -> u64 {
        let teams = self.problem.limits.num_teams.unwrap_or(1) as u64;
        let each = self.copies(1).sum::<u64>() - self.copies(0).sum::<u64>();
        let most = COPIES_BYTES.checked_div(each.saturating_mul(teams));
        most.map_or(u64::MAX, |most| 1 << most.max(1).ilog2())
    }

    pub fn threads(&self, room: u64) -> u64 {
        let is_observed = self.problem.region.teamwork.is_observed;
        if is_observed && self.problem.limits.thread_limit.is_some() {
            return room;
        }
        let usual = match self.problem.target.class {
            DeviceClass::Cpu => CPU_THREADS,
            DeviceClass::Gpu if is_observed => self.problem.target.tuning.group_size.into(),
            DeviceClass::Gpu => {
                let longest = self.iterations(true).filter_map(|(trips, _)| trips).max();
                let busy = (longest.unwrap_or(0) / ITERATIONS_PER_THREAD)
                    .min(self.problem.target.tuning.group_size.into());
                busy.max(self.problem.target.tuning.lockstep_threads.into())
                    .next_power_of_two()
            }
        };
        let usual = usual.min(1 << self.worthwhile_copies().ilog2());
        let usual = usual.max(self.problem.region.teamwork.lanes().into());
        let wanted = |range: &For| match self.facts.loops.get(&range.label) {
            Some(own)
                if range.end != self.form.threads && (own.is_uniform || own.most_trips < room) =>
            {
                own.most_trips
            }
            _ => usual,
        };
        let most = self.form.parallels().into_iter().map(wanted).max();
        most.unwrap_or(1).min(room)
    }

    pub fn teams(&self, threads: u64, spilled: &[(Memory, u64)], reduces: bool) -> u64 {
        // Every thread of the launch has a number that fits in 31 bits.
        let most = self.problem.max_groups().min((1 << 31) / threads);
        let Limits { num_teams, .. } = self.problem.limits;
        if num_teams.is_some() {
            return most;
        }
        let target = self.problem.target;
        let units = u64::from(target.compute_units.max(1));
        let needed = self.iterations(false).map(|(trips, has_threads)| {
            let per_team = if has_threads { threads } else { 1 };
            trips.map_or(units * target.tuning.resident_groups, |trips| {
                trips.div_ceil(per_team)
            })
        });
        let spill: u64 = spilled.iter().map(|(_, bytes)| bytes).sum();
        let copies: u64 = self.copies(threads).sum();
        let enough = if self.problem.region.teamwork.locks() > 0 {
            units
        } else if reduces || spill + copies > 0 || target.class == DeviceClass::Cpu {
            (units * target.tuning.resident_groups).min(SPILL_BYTES / spill.max(1))
        } else {
            MAX_DEFAULT_TEAMS
        };
        let enough =
            (enough.min(COPIES_BYTES / copies.max(1))).min(self.worthwhile_copies() / threads);
        needed.max().unwrap_or(units).min(enough).clamp(1, most)
    }

    /// Gives local memory to what `allocate` asks it for, and then to what the threads use most.
    pub fn spilled(&self, threads: u64) -> Vec<(Memory, u64)> {
        let (form, placements) = (self.form, &self.problem.region.teamwork.placements);
        let mut in_parallel = HashSet::new();
        for range in form.parallels() {
            walk(&range.body, |statement| {
                in_parallel.extend(structure::writes(&form.kernel, statement));
                if let Statement::Let(value) = statement
                    && let Operation::Load { memory, .. } = form.kernel.operation(*value)
                {
                    in_parallel.insert(*memory);
                }
            });
        }
        let placement = |memory: &Memory| placements.get(memory).copied().unwrap_or(Placement::Any);
        let bytes = |memory: Memory| match form.kernel.memories[memory].space {
            Space::Private { bytes } => u64::from(bytes).next_multiple_of(ALIGNMENT),
            _ => unreachable!("a team's memory is private until it is scheduled"),
        };
        let mut sized =
            Vec::from_iter(form.memories.iter().map(|memory| (*memory, bytes(*memory))));
        sized.sort_by_key(|(memory, bytes)| {
            (
                placement(memory),
                Reverse(in_parallel.contains(memory)),
                *bytes,
            )
        });
        let all = u64::from(self.problem.target.local_memory_bytes);
        let mut left = all.saturating_sub(exchange_bytes(form, threads));
        sized.retain(|(memory, bytes)| {
            let is_local = placement(memory) != Placement::Global && *bytes <= left;
            left -= if is_local { *bytes } else { 0 };
            !is_local
        });
        sized
    }
}
