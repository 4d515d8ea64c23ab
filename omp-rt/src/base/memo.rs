//! A table of results that many threads share.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

use foldhash::HashMap;

/// A full table drops one of this many entries.
const DROPPED: usize = 16;

struct Cell<V> {
    value: OnceLock<Arc<V>>,
    making: Mutex<()>,
}

pub struct Memo<K, V> {
    cells: RwLock<HashMap<K, Arc<Cell<V>>>>,
    /// A full table drops entries at random. A loop through more keys than it holds then still finds
    /// many, where dropping the oldest would leave it none.
    capacity: usize,
}

impl<K: Eq + Hash, V> Memo<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self {
            cells: RwLock::default(),
            capacity,
        }
    }

    pub fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<Arc<V>>
    where
        K: Borrow<Q>,
    {
        let cells = self.cells.read().unwrap_or_else(PoisonError::into_inner);
        cells.get(key)?.value.get().cloned()
    }

    /// Only one thread makes a key's value, and other keys don't wait for it. Errors are not kept.
    pub fn get_or_make<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E> {
        if let Some(value) = self.get(&key) {
            return Ok(value);
        }
        let cell = {
            let mut cells = self.cells.write().unwrap_or_else(PoisonError::into_inner);
            if cells.len() >= self.capacity && !cells.contains_key(&key) {
                // The hasher has a random key, so this order says nothing of the entries' ages.
                let mut position = 0;
                cells.retain(|_, _| {
                    position += 1;
                    position % DROPPED != 1
                });
            }
            Arc::clone(cells.entry(key).or_insert_with(|| {
                Arc::new(Cell {
                    value: OnceLock::new(),
                    making: Mutex::new(()),
                })
            }))
        };
        let _alone = cell.making.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = cell.value.get() {
            return Ok(Arc::clone(value));
        }
        let value = Arc::new(make()?);
        Ok(Arc::clone(cell.value.get_or_init(|| value)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_through_more_keys_than_fit_still_finds_most() {
        let (memo, mut made) = (Memo::new(1000), 0);
        for key in (0..1100).cycle().take(11_000) {
            let value = memo.get_or_make(key, || {
                made += 1;
                Ok::<_, ()>(key * 2)
            });
            assert_eq!(*value.unwrap(), key * 2);
            assert!(memo.cells.read().unwrap().len() <= 1000);
        }
        assert!(made < 5500, "{made}");
    }
}
