//! From features to rows of a table. A feature is known by a 64-bit hash, its key.

use rustc_hash::FxHashMap;

use crate::text::hash_of_chars;

pub(crate) type Key = u64;

/// The row of whatever a vocabulary lacks.
pub(crate) const UNKNOWN: u32 = 0;
/// The name of that row.
pub(crate) const UNKNOWN_TOKEN: &str = "<unk>";

/// Model files hold these keys, so neither this nor `pair` may ever change.
pub(crate) fn key(text: &str) -> Key {
    hash_of_chars(text.chars())
}

/// The key of two keys in this order.
pub(super) fn pair(first: Key, second: Key) -> Key {
    let first = (first ^ first >> 31).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (first ^ first >> 29).wrapping_add(second)
}

#[derive(Clone, Debug)]
pub(crate) struct Vocabulary {
    /// By row.
    keys: Vec<Key>,
    rows: FxHashMap<Key, u32>,
}

impl Default for Vocabulary {
    fn default() -> Self {
        Self::new(vec![key(UNKNOWN_TOKEN)])
    }
}

impl Vocabulary {
    pub fn new(keys: Vec<Key>) -> Self {
        Self { rows: keys.iter().copied().zip(0..).collect(), keys }
    }

    pub fn keys(&self) -> &[Key] {
        &self.keys
    }

    pub fn get(&self, key: Key) -> Option<u32> {
        self.rows.get(&key).copied()
    }

    pub fn row(&self, key: Key) -> u32 {
        self.get(key).unwrap_or(UNKNOWN)
    }

    /// Gives `key` the next row, and returns true, unless it has one.
    pub fn add(&mut self, key: Key) -> bool {
        let next = self.keys.len() as u32;
        let is_new = *self.rows.entry(key).or_insert(next) == next;
        if is_new {
            self.keys.push(key);
        }
        is_new
    }
}
