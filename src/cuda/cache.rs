//! Things that are made once a process: cards, libraries and kernels.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::Result;

/// Values that live as long as the process. A failure is not kept, so a later call tries again.
pub(super) struct Cache<K, V: 'static>(Mutex<BTreeMap<K, &'static Entry<V>>>);

/// A lock for each key: threads that want the same value wait for it, and others go on.
type Entry<V> = Mutex<Option<&'static V>>;

impl<K: Ord, V> Cache<K, V> {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    pub(super) fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<&'static V> {
        let entry = *lock(&self.0).entry(key).or_insert_with(|| Box::leak(Box::default()));
        let mut entry = lock(entry);
        if let Some(value) = *entry {
            return Ok(value);
        }
        let value = Box::leak(Box::new(make()?));
        *entry = Some(value);
        Ok(value)
    }
}

/// For data that a panic cannot leave half changed.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
