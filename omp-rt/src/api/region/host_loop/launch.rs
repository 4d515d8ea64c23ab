//! Runs iterations of a host loop on a device, and keeps what the host needs to go through them.

use std::sync::{Arc, PoisonError};

use omp_compiler::ir::{Constant, Scalar};
use omp_compiler::lower::host_loop::{Binding, HOST_CODE, Member, compose};
use omp_compiler::{Location, Refusal};

use super::trace::Trace;
use super::verdicts::Verdicts;
use super::{Captured, Kind, Repeat};
use crate::base::error::Result;
use crate::device::Device;
use crate::device::stack::with_room;
use crate::device::tasks::{self, Access};
use crate::launch::{Executable, Failure, Limits};
use crate::mapping::{RegionData, raise};

/// The most iterations of one launch, so that its log is short and a display's watchdog lets it end.
const MOST_ITERATIONS: u64 = 4096;
/// The most forms of one loop that are remembered.
const REMEMBERED: usize = 64;

/// All that the loop's region is made from.
pub(super) struct Form {
    device: usize,
    types: Vec<Option<Scalar>>,
    members: Vec<Option<(Arc<Executable>, Vec<Binding>)>>,
}

pub(super) struct Composition {
    executable: Executable,
    verdicts: Verdicts,
    period_words: usize,
    /// For each member, the captures that take its results.
    results: Vec<Vec<usize>>,
}

pub(super) type Compositions = Vec<(Form, std::result::Result<Arc<Composition>, &'static str>)>;

/// What a device did in the place of some iterations.
pub(super) struct Log {
    composition: Arc<Composition>,
    regions: usize,
    /// The iterations that the device got through, roughly.
    pub iterations: u64,
    /// The runs of regions that the host has yet to come to.
    left: usize,
    /// The first member of the host's iteration.
    place: usize,
    /// For each member, whether the host has come to it.
    is_met: Vec<bool>,
    words: Vec<u8>,
    /// Where the next results are.
    next_word: usize,
    /// That of the next region.
    failure: Option<Failure>,
    pub device: &'static Device,
}

impl Form {
    fn is_same(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|form| {
            (form.members.iter()).map(|own| own.as_ref().map(|own| (Arc::as_ptr(&own.0), &own.1)))
        });
        (self.device, &self.types) == (other.device, &other.types) && own.eq(others)
    }
}

impl Repeat {
    fn composition(
        &self,
        trace: &Trace,
        device: &Device,
    ) -> std::result::Result<Arc<Composition>, &'static str> {
        let seen = trace.members.iter().map(Option::as_ref);
        let form = Form {
            device: device.number(),
            types: Vec::from_iter(trace.values.iter().map(|own| own.map(Constant::scalar))),
            members: Vec::from_iter(
                seen.clone()
                    .map(|own| own.map(|own| (Arc::clone(&own.executable), own.bindings.clone()))),
            ),
        };
        let mut all = (self.site.compositions.lock()).unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = all.iter().find(|own| own.0.is_same(&form)) {
            return found.1.clone();
        }
        let members = Vec::from_iter(seen.clone().map(|own| {
            own.map(|own| Member {
                region: own.executable.region(),
                bindings: &own.bindings,
                overhead: own.overhead,
            })
        }));
        let first = &members
            .iter()
            .flatten()
            .next()
            .expect("a region has run")
            .region
            .kernel
            .name;
        let function = first.rsplit_once("_l").map_or(&first[..], |own| own.0);
        let (name, code) = (
            format!("{function}_l{}", self.site.location.line),
            &self.site.code,
        );
        let make = || {
            let composed = compose(name, (code, &form.types), &members, device.target())?;
            let results = members.iter().map(|member| {
                let bindings = member.iter().flat_map(|own| own.bindings).enumerate();
                let written = bindings.filter(|own| matches!(own.1, Binding::Written(_)));
                written.map(|own| own.0).collect()
            });
            Ok(Arc::new(Composition {
                results: results.collect(),
                period_words: composed.period_words,
                executable: Executable::new(composed.region),
                verdicts: Verdicts::new(),
            }))
        };
        let stack = seen.flatten().map(|own| own.executable.stack_bytes()).sum();
        let made = with_room(stack, make).unwrap_or(Err("there is no memory to compile it"));
        if all.len() == REMEMBERED {
            drop(all.remove(0));
        }
        all.push_mut((form, made)).1.clone()
    }

    /// The bits of the composed region's parameters.
    fn scalars(&self, trace: &Trace, periods: u64) -> Vec<u64> {
        let (code, mut scalars) = (&self.site.code, vec![periods, self.range.get().1]);
        for (variable, (kind, value)) in code.variables.iter().zip(&trace.values).enumerate() {
            let each = (0..code.period).filter_map(|iteration| {
                let length = trace
                    .lengths
                    .iter()
                    .find(|own| (own.0, own.1) == (iteration, variable));
                value.map(|value| match kind {
                    Kind::Outer => value.bits() as u64,
                    Kind::Local => 0,
                    Kind::Length => length.map_or(0, |own| own.2.bits() as u64),
                })
            });
            scalars.extend(each);
        }
        scalars.extend(trace.members.iter().flatten().flat_map(|own| &own.scalars));
        scalars
    }

    /// Runs some of the `remaining` iterations, or says why not.
    pub(super) fn launch(&self, trace: &Trace, remaining: u64) -> std::result::Result<Log, String> {
        let (code, device) = (&self.site.code, trace.check()?);
        let is_measured = |variable| {
            (0..code.period).all(|at| {
                trace
                    .lengths
                    .iter()
                    .any(|own| (own.0, own.1) == (at, variable))
            })
        };
        if !trace.lengths.iter().all(|own| is_measured(own.1)) {
            return Err("it has not been seen to take every length".into());
        }
        let (composition, periods) = (
            self.composition(trace, device)?,
            remaining.min(MOST_ITERATIONS) / code.period as u64,
        );
        let mut log = Log {
            regions: code.regions,
            iterations: 0,
            left: 0,
            place: 0,
            is_met: vec![false; composition.results.len()],
            next_word: 1,
            words: vec![0; 8 * (1 + periods as usize * composition.period_words)],
            failure: None,
            device,
            composition,
        };
        let scalars = self.scalars(trace, periods);
        let mut run = || {
            let words = device.allocate(log.words.len())?;
            let buffers = Vec::from_iter(
                [&words]
                    .into_iter()
                    .chain(trace.buffers.iter().map(|own| &**own)),
            );
            let executable = &log.composition.executable;
            // A refusal must not wait for the regions that are running.
            let sizes = buffers.iter().map(|own| own.bytes()).collect();
            (log.composition.verdicts).ask(
                (sizes, executable.steering(&scalars).collect()),
                || {
                    executable
                        .reports(device, &scalars, &buffers, Limits::default())
                        .map(drop)
                },
            )?;
            let used = trace
                .buffers
                .iter()
                .zip(executable.writable_captures().skip(1));
            let accesses =
                Vec::from_iter(used.map(|(own, writes)| Access::of(own, 0..own.bytes(), writes)));
            tasks::wait_for(&accesses)?;
            // SAFETY: each member checks its accesses against lengths and windows that were those of
            // these buffers in the same iteration of a period. The region stops when the log is full.
            let outcome = executable.blaming(device, || unsafe {
                executable.run_alone(device, &scalars, &buffers, Limits::default(), &accesses)
            });
            if matches!(outcome, Ok(()) | Err(Failure::Fault { .. })) {
                device.read(&words, 0, &mut log.words)?;
            }
            outcome
        };
        match run() {
            Err(Failure::Refused(Refusal::Unsupported(reason) | Refusal::Invalid(reason))) => {
                return Err(reason);
            }
            Ok(())
            | Err(Failure::Fault {
                location: HOST_CODE,
                ..
            }) => {}
            Err(Failure::Driver(error)) => raise(Err(error)),
            Err(failure) => log.failure = Some(failure),
        }
        let head = u64::from_le_bytes(log.words.as_chunks().0[0]);
        log.left = head as u32 as usize;
        log.iterations = ((head >> 32) + 1) * code.period as u64;
        Ok(log)
    }
}

impl Log {
    /// Goes on to the next iteration, and says whether the device has anything more to tell.
    #[inline]
    pub fn advance(&mut self) -> bool {
        self.place = (self.place + self.regions) % self.is_met.len();
        self.left > 0 || self.failure.is_some()
    }

    /// Whether the device has run the region that the host comes to next.
    #[inline]
    pub fn has_run(&self) -> bool {
        self.left > 0
    }

    pub fn take_failure(&mut self) -> Option<Failure> {
        self.failure.take()
    }

    pub fn restore(
        &mut self,
        region: usize,
        location: Location,
        captures: &mut [Captured<'_>],
    ) -> Result<()> {
        let written = &self.composition.results[self.place + region];
        let words = &self.words[8 * self.next_word..];
        self.left -= 1;
        self.next_word += written.len();
        // The host may have fetched since the region last ran, so its buffers must count as written anew.
        if !std::mem::replace(&mut self.is_met[self.place + region], true) {
            let is_buffer = |own: &(usize, &mut Captured<'_>)| {
                own.1.item.view.is_mutable() && !written.contains(&own.0)
            };
            let buffers = captures.iter_mut().enumerate().filter(is_buffer);
            RegionData::map(
                self.device,
                location,
                buffers.map(|own| own.1.item.reborrow()),
            )?;
        }
        written
            .iter()
            .zip(words.chunks(8))
            .try_for_each(|(capture, word)| {
                let view = &mut captures[*capture].item.view;
                view.import(0..view.bytes(), |_, bytes| {
                    bytes.copy_from_slice(&word[..bytes.len()]);
                    Ok(())
                })
            })
    }
}
