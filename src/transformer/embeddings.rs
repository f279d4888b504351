//! The input of the first layer: LayerNorm(piece's vector + position's vector).

use ndarray::{Array1, Array2};

use super::norm::Norm;
use super::shape::Shape;
use super::tensors::{Fault, Tensor, TensorSource};
use crate::config::settings::Precision;
use crate::math::{add_to, row, row_mut};

pub(super) struct Embeddings {
    pieces: PieceTable,
    /// From the first position of a window on, with the vector of the first segment added.
    positions: Array2<f32>,
    norm: Norm,
    epsilon: f32,
}

enum PieceTable {
    Int8 { values: Array2<i8>, scales: Vec<f32> },
    F32(Array2<f32>),
}

impl Embeddings {
    pub fn read(
        source: &mut dyn TensorSource,
        shape: &Shape,
        precision: Precision,
    ) -> Result<Self, Fault> {
        let table = [shape.vocabulary, shape.size];
        let pieces = match precision {
            Precision::Int8 => {
                let (values, scales) = source.quantized("pieces", table)?;
                PieceTable::Int8 { values, scales }
            }
            Precision::F32 => PieceTable::F32(source.matrix("pieces", table)?),
        };
        let positions = source.matrix("positions", [shape.positions, shape.size])?;
        let norm = Norm::read(source, "norm", shape.size)?;
        Ok(Self { pieces, positions, norm, epsilon: shape.epsilon })
    }

    pub fn list<'a>(&'a self, tensors: &mut Vec<Tensor<'a>>) {
        match &self.pieces {
            PieceTable::Int8 { values, scales } => {
                let values = values.as_slice().expect("it is in row order");
                tensors.extend(Tensor::quantized("pieces", values.into(), scales));
            }
            PieceTable::F32(values) => tensors.push(Tensor::matrix("pieces", values)),
        }
        tensors.push(Tensor::matrix("positions", &self.positions));
        self.norm.list("norm", tensors);
    }

    /// A row for each of `ids`, which are windows of these `lengths`, one after another.
    pub fn forward(&self, ids: &[u32], lengths: &[usize]) -> Array2<f32> {
        let mut embedded = Array2::zeros((ids.len(), self.positions.ncols()));
        let positions = lengths.iter().flat_map(|&length| 0..length);
        for (i, position) in positions.enumerate() {
            let x = row_mut(&mut embedded, i);
            self.add_piece(ids[i], x);
            self.norm.add_and_normalize(x, row(&self.positions, position), self.epsilon);
        }
        embedded
    }

    /// The mean of the table's rows for `ids`.
    pub fn mean_of_pieces(&self, ids: &[u32]) -> Array1<f32> {
        let mut sum = vec![0.0; self.positions.ncols()];
        for &id in ids {
            self.add_piece(id, &mut sum);
        }
        Array1::from(sum) / ids.len() as f32
    }

    fn add_piece(&self, id: u32, sum: &mut [f32]) {
        let id = id as usize;
        match &self.pieces {
            PieceTable::Int8 { values, scales } => {
                for (sum, &value) in sum.iter_mut().zip(row(values, id)) {
                    *sum += f32::from(value) * scales[id];
                }
            }
            PieceTable::F32(values) => add_to(sum, row(values, id)),
        }
    }
}
