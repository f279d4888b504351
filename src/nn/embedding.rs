//! Tables of vectors, looked up by id.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::layer::Pass;
use super::lookup::Lookup;
use super::parameter::{Parameter, StoredWeights};
use super::weights::{Initial, TensorSpec};
use crate::math::{Float, Lanes, add_to, row, row_mut, simd};

/// The description of an [`Embedding`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Table {
    pub name: String,
    pub rows: usize,
    pub size: usize,
    /// How many ids of each token it looks up.
    pub slots: usize,
    pub frozen: bool,
}

impl Table {
    pub(crate) fn tensor_name(&self) -> String {
        format!("{}.weight", self.name)
    }

    pub(crate) fn tensor(&self) -> TensorSpec {
        TensorSpec {
            name: self.tensor_name(),
            shape: vec![self.rows, self.size],
            table: true,
            frozen: self.frozen,
            initial: Initial::Normal(0.1),
        }
    }

    /// The tensor of a table of sparse features, which starts at 0 as in a classic CRF.
    pub(crate) fn sparse_tensor(&self) -> TensorSpec {
        TensorSpec { initial: Initial::Constant(0.0), ..self.tensor() }
    }
}

/// Each token looks up `slots` rows, which are concatenated or summed:
///
/// ```text
/// concat:  y[t] = table[id₁] ‖ table[id₂] ‖ …        d_table[id] = Σ the parts of dy that read it
/// sum:     y[t] += table[id₁] + table[id₂] + …       d_table[id] = Σ the rows of dy that read it
/// ```
pub(crate) struct Embedding<F> {
    pub table: Parameter<F>,
    size: usize,
    slots: usize,
}

impl<F: Float> Embedding<F> {
    pub(crate) fn new(table: &Table, stored: StoredWeights<F>) -> Self {
        Self::of(table, stored.parameter(table.tensor()))
    }

    pub(crate) fn of(table: &Table, values: Parameter<F>) -> Self {
        Self { table: values, size: table.size, slots: table.slots }
    }

    /// `sum += table[id]`
    #[inline(always)]
    pub(crate) fn add_row(&self, id: u32, sum: &mut [F]) {
        match &self.table.quantized {
            Some(table) => table.add_row(id as usize, sum),
            None => add_to(sum, row(&self.table.value, id as usize)),
        }
    }

    /// The width of the concatenated rows.
    pub(crate) fn outputs(&self) -> usize {
        self.slots * self.size
    }

    pub(crate) fn concat(&self, pass: Pass, lookup: &Lookup, y: ArrayViewMut2<F>) {
        pass.for_blocks(y, |first, y| {
            simd!(concat_rows::<F>(self, &lookup.ids[first * self.slots..], y))
        });
    }

    pub(crate) fn sum(&self, pass: Pass, lookup: &Lookup, y: ArrayViewMut2<F>) {
        pass.for_blocks(y, |first, y| {
            simd!(sum_rows::<F>(self, &lookup.ids[first * self.slots..], y))
        });
    }

    /// Follows `concat` or `sum`, which the width of `dy` tells apart.
    pub(crate) fn backward(&mut self, pass: Pass, lookup: &Lookup, dy: ArrayView2<F>) {
        let Self { size, slots, .. } = *self;
        let groups = &lookup.groups;
        let slot_stride = if dy.ncols() == size { 0 } else { size };
        self.table.rows.get_or_insert_default().clone_from(&groups.ids);
        let sums = self.table.gradient.resize(groups.ids.len(), size);
        pass.for_blocks(sums, |first, mut sums| {
            sums.fill(F::zero());
            for i in 0..sums.nrows() {
                for &position in groups.positions(first + i) {
                    let token = position as usize / slots;
                    let slot = position as usize % slots;
                    add_to(row_mut(&mut sums, i), &row(&dy, token)[slot * slot_stride..]);
                }
            }
        });
    }
}

#[inline(always)]
fn concat_rows<F: Float, V: Lanes<F>>(
    embedding: &Embedding<F>,
    ids: &[u32],
    mut y: ArrayViewMut2<F>,
) {
    let Embedding { table, size, slots } = embedding;
    for i in 0..y.nrows() {
        for (part, &id) in row_mut(&mut y, i).chunks_exact_mut(*size).zip(&ids[i * slots..]) {
            match &table.quantized {
                Some(table) => table.copy_row(id as usize, part),
                None => part.copy_from_slice(row(&table.value, id as usize)),
            }
        }
    }
}

#[inline(always)]
fn sum_rows<F: Float, V: Lanes<F>>(embedding: &Embedding<F>, ids: &[u32], mut y: ArrayViewMut2<F>) {
    let slots = embedding.slots;
    for i in 0..y.nrows() {
        let sum = row_mut(&mut y, i);
        for &id in &ids[i * slots..][..slots] {
            embedding.add_row(id, sum);
        }
    }
}
