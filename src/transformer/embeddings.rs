//! The input of the first layer: LayerNorm(piece's vector + position's vector).

use ndarray::{Array1, Array2};

use super::shape::Shape;
use super::source::TensorSource;
use crate::config::settings::Precision;
use crate::math::{row, row_mut};
use crate::nn::{Embedding, LayerNorm, Linear, Parameter, Table};
use crate::tensors::Fault;

pub(super) struct Embeddings {
    pub pieces: Embedding<f32>,
    /// From the first position of a window on, with the vector of the first segment added.
    pub positions: Parameter<f32>,
    pub norm: LayerNorm<f32>,
    /// To the size of the layers, where the embeddings have another.
    pub projection: Option<Linear<f32>>,
}

impl Embeddings {
    pub fn read(
        source: &mut dyn TensorSource,
        shape: &Shape,
        precision: Precision,
    ) -> Result<Self, Fault> {
        let size = shape.embedding_size.unwrap_or(shape.size);
        let table =
            Table { name: "pieces".into(), rows: shape.vocabulary, size, slots: 1, frozen: true };
        let projection = |size| source.linear("projection", [size, shape.size], Precision::F32);
        Ok(Self {
            projection: shape.embedding_size.map(projection).transpose()?,
            pieces: Embedding::of(&table, source.parameter(table.tensor(), precision)?),
            positions: source.floats("positions.weight", &[shape.positions, size])?,
            norm: source.norm("norm", size, shape.epsilon)?,
        })
    }

    /// A row for each of `ids`, which are windows of these `lengths`, one after another.
    pub fn forward(&self, ids: &[u32], lengths: &[usize]) -> Array2<f32> {
        let mut embedded = Array2::zeros((ids.len(), self.pieces.outputs()));
        let positions = lengths.iter().flat_map(|&length| 0..length);
        for (i, position) in positions.enumerate() {
            let x = row_mut(&mut embedded, i);
            self.pieces.add_row(ids[i], x);
            self.norm.add_and_normalize(x, row(&self.positions.value, position));
        }
        let Some(projection) = &self.projection else { return embedded };
        let mut projected = Array2::zeros((ids.len(), projection.bias.value.len()));
        projection.apply(embedded.view(), projected.view_mut());
        projected
    }

    /// The mean of the table's rows for `ids`.
    pub fn mean_of_pieces(&self, ids: &[u32]) -> Array1<f32> {
        let mut sum = vec![0.0; self.pieces.outputs()];
        ids.iter().for_each(|&id| self.pieces.add_row(id, &mut sum));
        Array1::from(sum) / ids.len() as f32
    }
}
