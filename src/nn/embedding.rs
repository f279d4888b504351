//! Tables of vectors, looked up by id.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::{Lookup, Parameter, Pass};
use crate::math::{Float, add_to, row, row_mut};

/// Each token looks up `slots` rows, which are joined or summed:
///
/// ```text
/// joined:  y[t] = table[id₁] ‖ table[id₂] ‖ …        d_table[id] = Σ the parts of dy that read it
/// summed:  y[t] += table[id₁] + table[id₂] + …       d_table[id] = Σ the rows of dy that read it
/// ```
pub(crate) struct Embedding<F> {
    pub table: Parameter<F>,
    slots: usize,
}

impl<F: Float> Embedding<F> {
    pub(crate) fn new(table: Parameter<F>, slots: usize) -> Self {
        Self { table, slots }
    }

    /// The width of the joined rows.
    pub(crate) fn outputs(&self) -> usize {
        self.slots * self.table.value.ncols()
    }

    pub(crate) fn join(&self, pass: Pass, lookup: &Lookup, y: ArrayViewMut2<F>) {
        let table = &self.table.value;
        pass.for_blocks(y, |first, mut y| {
            for i in 0..y.nrows() {
                let parts = row_mut(&mut y, i).chunks_exact_mut(table.ncols());
                for (part, &id) in parts.zip(&lookup.ids[(first + i) * self.slots..]) {
                    part.copy_from_slice(row(table, id as usize));
                }
            }
        });
    }

    pub(crate) fn sum(&self, pass: Pass, lookup: &Lookup, y: ArrayViewMut2<F>) {
        pass.for_blocks(y, |first, mut y| {
            for i in 0..y.nrows() {
                for &id in &lookup.ids[(first + i) * self.slots..][..self.slots] {
                    add_to(row_mut(&mut y, i), row(&self.table.value, id as usize));
                }
            }
        });
    }

    /// Follows `join` or `sum`, which the width of `dy` tells apart.
    pub(crate) fn backward(&mut self, pass: Pass, lookup: &Lookup, dy: ArrayView2<F>) {
        let (groups, slots, size) = (&lookup.groups, self.slots, self.table.value.ncols());
        let stride = if dy.ncols() == size { 0 } else { size };
        self.table.rows.get_or_insert_default().clone_from(&groups.ids);
        pass.for_blocks(self.table.gradient.resize(groups.ids.len(), size), |first, mut sums| {
            sums.fill(F::zero());
            for i in 0..sums.nrows() {
                for &position in groups.positions(first + i) {
                    let (token, slot) = (position as usize / slots, position as usize % slots);
                    add_to(row_mut(&mut sums, i), &row(&dy, token)[slot * stride..]);
                }
            }
        });
    }
}
