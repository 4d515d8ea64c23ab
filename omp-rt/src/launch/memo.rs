//! A table of results that many threads share.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A full table drops one of this many entries.
const DROPPED: usize = 16;

type Cell<V> = Arc<Mutex<Option<Arc<V>>>>;

pub struct Memo<K, V> {
    cells: Mutex<HashMap<K, Cell<V>>>,
    /// A loop mostly asks for the same again, which then takes no hashing.
    latest: Mutex<Option<(K, Arc<V>)>>,
    /// A full table drops entries at random. A loop through more keys than it holds then still finds
    /// many, where dropping the oldest would leave it none.
    capacity: usize,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<K: Clone + Eq + Hash, V> Memo<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self {
            cells: Mutex::default(),
            latest: Mutex::new(None),
            capacity,
        }
    }

    /// Only one thread makes a key's value, and other keys don't wait for it. Errors are not kept.
    pub fn get_or_make<E>(&self, key: K, make: impl FnOnce() -> Result<V, E>) -> Result<Arc<V>, E> {
        if let Some((latest, value)) = &*lock(&self.latest)
            && *latest == key
        {
            return Ok(Arc::clone(value));
        }
        let cell = {
            let mut cells = lock(&self.cells);
            if cells.len() >= self.capacity && !cells.contains_key(&key) {
                // The hasher has a random key, so this order says nothing of the entries' ages.
                let mut position = 0;
                cells.retain(|_, _| {
                    position += 1;
                    position % DROPPED != 1
                });
            }
            Arc::clone(cells.entry(key.clone()).or_default())
        };
        let mut cell = lock(&cell);
        let value = match &*cell {
            Some(value) => Arc::clone(value),
            None => Arc::clone(cell.insert(Arc::new(make()?))),
        };
        let _earlier = lock(&self.latest).replace((key, Arc::clone(&value)));
        Ok(value)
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
            assert!(lock(&memo.cells).len() <= 1000);
        }
        assert!(made < 5500, "{made}");
    }
}
