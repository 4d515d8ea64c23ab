//! What the macros have proved about the places in the source where a `Mapped` may be dereferenced.

use std::collections::BTreeMap;
use std::sync::{Once, PoisonError, RwLock};

use omp_compiler::Location;

use super::host::Use;

static USES: RwLock<BTreeMap<(u32, u32, &str), Use>> = RwLock::new(BTreeMap::new());

/// One file's name, and the line, column and use of each of its sites.
pub type FileSites = (&'static str, &'static str);

/// The sites of a crate. Each is written `LINE:COLUMN:U`, with the first letter of its [`Use`].
pub struct Sites(&'static [FileSites], Once);

impl Sites {
    pub const fn new(files: &'static [FileSites]) -> Self {
        Self(files, Once::new())
    }

    #[inline]
    pub fn register(&self) {
        if super::is_any_resident() {
            self.1.call_once(|| self.insert());
        }
    }

    fn insert(&self) {
        let mut uses = USES.write().unwrap_or_else(PoisonError::into_inner);
        for (file, sites) in self.0 {
            uses.extend(sites.split(' ').filter_map(|site| {
                let mut words = site.split(':');
                let place = (
                    words.next()?.parse().ok()?,
                    words.next()?.parse().ok()?,
                    *file,
                );
                let usage = match words.next()? {
                    "C" => Use::Constructs,
                    "T" => Use::Trusted,
                    "O" => Use::Overwritten,
                    _ => return None,
                };
                Some((place, usage))
            }));
        }
    }
}

/// `None` where nothing is proved, so that host code may do anything with the borrow.
pub(crate) fn use_at(site: Location) -> Option<Use> {
    let uses = USES.read().unwrap_or_else(PoisonError::into_inner);
    uses.get(&(site.line, site.column, site.file)).copied()
}
