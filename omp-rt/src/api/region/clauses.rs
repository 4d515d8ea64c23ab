//! The clauses of a region that the host works out at each run.

use super::host_loop::Member;
use crate::base::error::{Error, Result};
use crate::base::log::{self, Info};
use crate::base::settings::settings;
use crate::device::tasks::Access;
use crate::device::{Placement, select};
use crate::launch::Limits;

#[derive(Clone, Copy, Default)]
pub struct Clauses<'a> {
    on_host: bool,
    device: Option<usize>,
    num_teams: Option<usize>,
    thread_limit: Option<usize>,
    num_threads: Option<usize>,
    /// A clause that was given a negative number.
    negative: Option<&'static str>,
    pub(super) nowait: bool,
    pub(super) depend: &'a [Access],
    /// The captures that `is_device_ptr` names.
    pub(super) device_pointers: &'a [&'a str],
    pub(super) member: Option<Member<'a>>,
}

impl<'a> Clauses<'a> {
    pub fn on_host() -> Self {
        Self {
            on_host: true,
            ..Self::default()
        }
    }

    pub fn only_if(self, condition: bool) -> Self {
        Self {
            on_host: self.on_host || !condition,
            ..self
        }
    }

    pub fn device(self, number: usize) -> Self {
        Self {
            device: Some(number),
            ..self
        }
    }

    pub fn ordered(self, depend: &'a [Access], nowait: bool) -> Self {
        Self {
            depend,
            nowait,
            ..self
        }
    }

    pub fn device_pointers(self, device_pointers: &'a [&'a str]) -> Self {
        Self {
            device_pointers,
            ..self
        }
    }

    /// An outer loop comes first.
    pub fn in_loop(self, member: Member<'a>) -> Self {
        Self {
            member: Some(self.member.map_or(member, |outer| outer.or_inner(member))),
            ..self
        }
    }

    pub fn num_teams(mut self, count: impl TryInto<usize>) -> Self {
        self.num_teams = self.limit("num_teams", count);
        self
    }

    pub fn thread_limit(mut self, count: impl TryInto<usize>) -> Self {
        self.thread_limit = self.limit("thread_limit", count);
        self
    }

    pub fn num_threads(mut self, count: impl TryInto<usize>) -> Self {
        self.num_threads = self.limit("num_threads", count);
        self
    }

    /// Says why the host runs the region, if `LIBOMPTARGET_INFO` asks about launches.
    pub(super) fn log_host(&self, placement: Placement, location: omp_compiler::Location) {
        if !log::info_enabled(Info::Kernel) {
            return;
        }
        let host = crate::device::omp_get_num_devices();
        let reason = match placement {
            _ if self.on_host => "its `if` clause is false, or it is no `target` region",
            Placement::Device(_) => "the device can't run it",
            Placement::Host if host == 0 => "there is no device: `omp-info` says why",
            Placement::Host => "its device number is the host's",
        };
        log::info(Info::Kernel, host, || {
            format!("the region at {location} runs on the host, because {reason}")
        });
    }

    /// Zero sets no limit, so that `num_teams(n / 256)` works for any `n`.
    fn limit(&mut self, clause: &'static str, count: impl TryInto<usize>) -> Option<usize> {
        let count = count
            .try_into()
            .inspect_err(|_| self.negative = Some(clause));
        count.ok().filter(|count| *count > 0)
    }

    pub(super) fn placement(&self) -> Result<Placement> {
        if let Some(clause) = self.negative {
            return Err(Error::new(format!(
                "`{clause}` was given a negative number: give it a count, or 0 for no limit"
            )));
        }
        if self.on_host {
            settings().map(|_| Placement::Host)
        } else {
            select(self.device)
        }
    }

    pub(super) fn limits(&self) -> Result<Limits> {
        let settings = settings()?;
        let threads = [
            self.thread_limit.or(settings.teams_thread_limit),
            self.num_threads,
        ];
        Ok(Limits {
            num_teams: self.num_teams.or(settings.num_teams),
            thread_limit: threads.into_iter().flatten().min(),
        })
    }

    /// The most host threads that may share the loop. On the host, each team is one thread.
    pub(super) fn host_threads(&self) -> Option<usize> {
        if self.on_host && self.num_teams.is_none() {
            self.num_threads
        } else {
            self.num_teams
        }
    }
}
