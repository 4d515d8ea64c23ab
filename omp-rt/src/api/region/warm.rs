//! Starts a region that has run on the same resident data before, without mapping that again.

use std::any::TypeId;
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use smallvec::SmallVec;

use super::arguments::{self, Scalars, Values};
use super::instance::Instance;
use super::{Captured, Clauses, RegionSite};
use crate::base::settings::settings;
use crate::device::Device;
use crate::device::tasks::Job;
use crate::launch::{Bound, Failure, Ready};
use crate::mapping::{Receipt, is_hosts_alone};

/// All that chooses a run's buffers and their lengths.
#[derive(Clone, Default, PartialEq)]
pub struct Key(SmallVec<[u64; 32]>);

impl Key {
    /// `None` if the run must go the long way: it waits, or is watched or logged.
    pub fn of(
        (site, id, layout): (&'static RegionSite, TypeId, &Self),
        device: &Device,
        clauses: &Clauses,
        captures: &[Captured<'_>],
    ) -> Option<Self> {
        let member = clauses.member;
        let detaches = clauses.nowait || member.is_some_and(|own| own.may_go_on());
        let is_seen = member.is_some_and(|own| own.is_watched()) || settings().ok()?.info != 0;
        if !detaches || is_seen || !clauses.depend.is_empty() {
            return None;
        }
        let mut key = layout.clone();
        (
            std::ptr::from_ref(site).addr(),
            id,
            device.number(),
            clauses.limits().ok()?,
        )
            .hash(&mut key);
        for Captured { item, .. } in captures {
            // A pool's address and length don't say where its rows are.
            item.view.scatter().is_none().then_some(())?;
            (item.view.address(), item.view.slice_length().unwrap_or(0)).hash(&mut key);
            if let Some(section) = item.section {
                (section.start, section.end).hash(&mut key);
            }
            if let Some(axes) = item.view.axes() {
                (axes.lengths, axes.strides).hash(&mut key);
            }
        }
        Some(key)
    }
}

/// It keeps every word, so unequal values have unequal keys.
impl Hasher for Key {
    fn finish(&self) -> u64 {
        unreachable!("a key is compared whole")
    }

    fn write(&mut self, bytes: &[u8]) {
        let word = |part: &[u8]| {
            part.iter()
                .fold(0, |word, byte| word << 8 | u64::from(*byte))
        };
        self.0.extend(bytes.chunks(8).map(word));
    }

    fn write_u64(&mut self, word: u64) {
        self.0.push(word);
    }

    fn write_usize(&mut self, word: usize) {
        self.0.push(word as u64);
    }
}

pub struct Warm {
    instance: Arc<Instance>,
    bound: Arc<Bound>,
    scalars: Scalars,
    /// The last run, if it can run again, and the values that it was for.
    latest: Mutex<Option<(Values, Arc<Ready>)>>,
}

impl Warm {
    /// Unless the region takes a value that a device has too.
    pub fn keep(
        (key, receipt): (&Key, Receipt),
        (instance, captures): (&Arc<Instance>, &[Captured<'_>]),
        bound: Arc<Bound>,
        scalars: Scalars,
    ) {
        let mut values = (0..captures.len()).filter(|at| instance.value_of(*at).is_some());
        if values.all(|at| is_hosts_alone(&captures[at].item)) {
            let warm = Self {
                instance: Arc::clone(instance),
                bound,
                scalars,
                latest: Mutex::new(None),
            };
            receipt.keep(&key.0, Arc::new(warm));
        }
    }

    /// Says whether it has started the region.
    pub fn start(key: &Key, clauses: &Clauses, captures: &[Captured<'_>]) -> Result<bool, Failure> {
        let Some(warm) = Receipt::recall::<Self>(&key.0) else {
            return Ok(false);
        };
        let (
            Bound {
                executable, device, ..
            },
            mut has_started,
        ) = (&*warm.bound, false);
        executable.blaming(device, || {
            let ready = warm.ready(captures)?;
            if !clauses.nowait {
                // A fault must come before the loop's next statement.
                let Some(member) = clauses.member.filter(|_| !ready.reports()) else {
                    return Ok(());
                };
                member.wait_later(ready.accesses());
            }
            has_started = true;
            ready.start()
        })?;
        Ok(has_started)
    }

    fn ready(&self, captures: &[Captured<'_>]) -> Result<Arc<Ready>, Failure> {
        let values = arguments::values(&self.instance, captures, |item, bytes| {
            item.view.encode(bytes);
            Ok(())
        })?;
        let latest = &mut *self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, ready)) = latest.as_ref().filter(|own| own.0 == values) {
            return Ok(Arc::clone(ready));
        }
        let mut scalars = Scalars::from_slice(&self.scalars);
        arguments::set_fields(
            &self.instance,
            self.bound.executable.region(),
            &values,
            &mut scalars,
        );
        // SAFETY: the key has the captures' addresses and lengths, and the receipt shows that they
        // have these buffers still. So only the values differ from the run that this was kept for.
        let ready = unsafe { self.bound.ready(&scalars) }?;
        *latest = ready.is_reusable().then(|| (values, Arc::clone(&ready)));
        Ok(ready)
    }
}
