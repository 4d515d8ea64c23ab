//! A table of results that many threads share.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

type Cell<V> = Arc<Mutex<Option<Arc<V>>>>;

pub struct Memo<K, V> {
    cells: Mutex<HashMap<K, Cell<V>>>,
    /// A loop mostly asks for the same again, which then takes no hashing.
    latest: Mutex<Option<(K, Arc<V>)>>,
    /// A full table starts afresh, so that memory stays bounded.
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
                cells.clear();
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
