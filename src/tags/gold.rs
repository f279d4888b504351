//! The gold tags of a sentence, as the ids that each token may have.

use std::slice;

/// Marks an entry of `Gold::entries` as an offset into `Gold::sets`.
const SET: u32 = 1 << 31;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Gold {
    /// For each token, its one tag id, or `SET` and an offset.
    entries: Box<[u32]>,
    /// Sets of ids, each after its length.
    sets: Box<[u32]>,
}

impl Gold {
    /// From the allowed ids of each token.
    pub fn from_sets<S: AsRef<[u32]>>(allowed: impl IntoIterator<Item = S>) -> Self {
        let mut sets: Vec<u32> = Vec::new();
        let mut offsets: Vec<usize> = Vec::new();
        let entries = allowed.into_iter().map(|ids| {
            let ids = ids.as_ref();
            if let [id] = ids {
                return *id;
            }
            let known = offsets.iter().copied().find(|&offset| set_at(&sets, offset) == ids);
            let offset = known.unwrap_or_else(|| {
                let offset = sets.len();
                offsets.push(offset);
                sets.push(ids.len() as u32);
                sets.extend_from_slice(ids);
                offset
            });
            SET | offset as u32
        });
        Self { entries: entries.collect(), sets: sets.into() }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The ids that token `i` may have, in rising order.
    pub fn allowed(&self, i: usize) -> impl ExactSizeIterator<Item = u32> + Clone {
        let entry = &self.entries[i];
        let ids = match entry & SET {
            0 => slice::from_ref(entry),
            _ => set_at(&self.sets, (entry & !SET) as usize),
        };
        ids.iter().copied()
    }
}

fn set_at(sets: &[u32], offset: usize) -> &[u32] {
    &sets[offset + 1..][..sets[offset] as usize]
}
