//! Remembers what was made of a region's resident data, for as long as mapping it again would do nothing.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use smallvec::SmallVec;

/// A full table takes no more.
const MOST_KEPT: usize = 1 << 14;

type Kept = HashMap<Box<[u64]>, (Receipt, Arc<dyn Any + Send + Sync>)>;

static KEPT: Mutex<Option<Kept>> = Mutex::new(None);
/// How often a mapping has come or gone, on any device.
static TABLE_CHANGES: AtomicU64 = AtomicU64::new(0);

/// How often a mapping's copies have changed in a way that a region may have to make up for.
#[derive(Clone, Default)]
pub(super) struct Changes(Arc<AtomicU64>);

impl Changes {
    pub fn note(&self) {
        self.0.fetch_add(1, Ordering::AcqRel);
    }

    fn count(&self) -> u64 {
        self.0.load(Ordering::Acquire)
    }
}

/// The counts of changes, from before some data was mapped.
pub(crate) struct Receipt {
    tables: u64,
    copies: SmallVec<[(Changes, u64); 4]>,
}

fn kept() -> MutexGuard<'static, Option<Kept>> {
    KEPT.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Receipt {
    /// Comes before the first look at a table.
    pub fn new() -> Self {
        Self {
            tables: TABLE_CHANGES.load(Ordering::Acquire),
            copies: SmallVec::new(),
        }
    }

    pub(super) fn cover(&mut self, changes: &Changes) {
        self.copies.push((changes.clone(), changes.count()));
    }

    pub fn holds(&self) -> bool {
        self.tables == TABLE_CHANGES.load(Ordering::Acquire)
            && (self.copies.iter()).all(|(changes, then)| changes.count() == *then)
    }

    /// `key` has all that chooses the data.
    pub fn keep(self, key: &[u64], made: Arc<dyn Any + Send + Sync>) {
        let mut kept = kept();
        let kept = kept.get_or_insert_default();
        if self.holds() && kept.len() < MOST_KEPT {
            kept.insert(key.into(), (self, made));
        }
    }

    pub fn recall<T: Any + Send + Sync>(key: &[u64]) -> Option<Arc<T>> {
        let kept = kept();
        let (_, made) = kept.as_ref()?.get(key).filter(|own| own.0.holds())?;
        Arc::clone(made).downcast().ok()
    }
}

/// Comes while the table is locked and still has the mapping, so nothing here outlives its buffer.
pub(super) fn note_table_change() {
    let mut kept = kept();
    TABLE_CHANGES.fetch_add(1, Ordering::AcqRel);
    *kept = None;
}
