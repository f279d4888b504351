//! Which rows of a table a batch reads, and from where each is read.

use rustc_hash::FxHashMap;

/// The ids that a batch looks up in one table.
#[derive(Clone, Debug, Default)]
pub(crate) struct Lookup {
    /// `[row * slots + slot]`; an index into this is a position.
    pub ids: Vec<u32>,
    /// Filled by [`Lookup::group`], for training.
    pub groups: Groups,
}

/// The positions of a look-up, grouped by id, so that each id's gradient is summed in a fixed order.
#[derive(Clone, Debug, Default)]
pub(crate) struct Groups {
    /// The distinct ids, in order of first use.
    pub ids: Vec<u32>,
    /// Group `g` is `positions[starts[g]..starts[g + 1]]`.
    pub starts: Vec<u32>,
    /// Rising within each group.
    pub positions: Vec<u32>,
}

impl Lookup {
    pub(crate) fn new(ids: Vec<u32>) -> Self {
        Self { ids, groups: Groups::default() }
    }

    /// Fills `groups`, by a counting sort.
    pub(crate) fn group(&mut self) {
        let mut group_of_id =
            FxHashMap::with_capacity_and_hasher(self.ids.len(), Default::default());
        let mut ids = Vec::new();
        let mut starts = Vec::new();
        let mut group_at = Vec::with_capacity(self.ids.len());
        for &id in &self.ids {
            let group = *group_of_id.entry(id).or_insert_with(|| {
                ids.push(id);
                starts.push(0);
                ids.len() as u32 - 1
            });
            starts[group as usize] += 1;
            group_at.push(group);
        }
        // Counts become ends, and filling each group from its end leaves its start.
        let mut end = 0;
        for count in &mut starts {
            end += *count;
            *count = end;
        }
        let mut positions = vec![0; self.ids.len()];
        for (position, &group) in group_at.iter().enumerate().rev() {
            starts[group as usize] -= 1;
            positions[starts[group as usize] as usize] = position as u32;
        }
        starts.push(end);
        self.groups = Groups { ids, starts, positions };
    }
}

impl Groups {
    /// The positions that read the `group`th distinct id.
    pub(crate) fn positions(&self, group: usize) -> &[u32] {
        &self.positions[self.starts[group] as usize..self.starts[group + 1] as usize]
    }
}
