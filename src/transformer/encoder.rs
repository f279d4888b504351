//! The layers of an encoder. Each one computes
//!
//! ```text
//! x = LayerNorm(x + attention(x W_qkv) W_o)
//! x = LayerNorm(x + activation(x W_1) W_2)
//! ```
//!
//! The rows of many windows share each product, with no padding. Only attention mixes rows, and
//! only within a window, so no result depends on the other windows or on the threads.

use std::cell::RefCell;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, s};

use super::attention::attend;
use super::dense::{Dense, DenseScratch};
use super::norm::Norm;
use super::shape::Shape;
use super::tensors::{Fault, Tensor, TensorSource};
use crate::config::settings::Precision;
use crate::math::{Matrix, for_row_blocks};

/// The rows of one task: enough to repay reading the weights, and few enough to stay in cache.
const MAX_BLOCK_ROWS: usize = 192;
const MIN_BLOCK_ROWS: usize = 12;
const ROWS_A_THREAD: usize = 512;

/// Runs an encoder's layers on some device.
pub(crate) trait LayerRunner: Sync {
    /// How many rows keep the device busy.
    fn rows_at_once(&self) -> usize;

    /// The mean of the outputs of the layers from `first_layer` on. The rows of `embedded` are
    /// windows of these `lengths`, one after another.
    fn mean_of_layers(
        &self,
        embedded: Array2<f32>,
        lengths: &[usize],
    ) -> crate::Result<Array2<f32>>;
}

pub(crate) struct Encoder {
    pub shape: Shape,
    /// The first layer of the mean, counted from 1.
    pub first_layer: usize,
    /// Up to the last layer of the mean.
    pub layers: Vec<EncoderLayer>,
}

pub(crate) struct EncoderLayer {
    /// The three projections as one product.
    pub query_key_value: Dense,
    pub attention_output: Dense,
    pub attention_norm: Norm,
    pub intermediate: Dense,
    pub output: Dense,
    pub output_norm: Norm,
}

#[derive(Default)]
pub(super) struct Scratch {
    dense: DenseScratch,
    intermediate: Matrix<f32>,
    update: Matrix<f32>,
}

// No parallel call is made while it is borrowed.
thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

impl LayerRunner for Encoder {
    fn rows_at_once(&self) -> usize {
        ROWS_A_THREAD * rayon::current_num_threads()
    }

    fn mean_of_layers(&self, mut x: Array2<f32>, lengths: &[usize]) -> crate::Result<Array2<f32>> {
        let (rows, size) = x.dim();
        let block = block_rows(rows);
        let mut projected = Array2::zeros((rows, 3 * size));
        let mut attended = Array2::zeros((rows, size));
        let mut sum = Array2::zeros((rows, size));
        for (number, layer) in (1..).zip(&self.layers) {
            for_row_blocks(projected.view_mut(), block, |first, projected| {
                let x = x.slice(s![first..first + projected.nrows(), ..]);
                SCRATCH.with_borrow_mut(|scratch| layer.project(x, projected, scratch));
            });
            attend(projected.view(), lengths, self.shape.heads, attended.view_mut());
            for_row_blocks(x.view_mut(), block, |first, mut x| {
                let attended = attended.slice(s![first..first + x.nrows(), ..]);
                SCRATCH.with_borrow_mut(|scratch| {
                    layer.add_attention(attended, x.view_mut(), &self.shape, scratch);
                    layer.add_feed_forward(x, &self.shape, scratch);
                });
            });
            if number >= self.first_layer {
                sum += &x;
            }
        }
        let averaged = self.layers.len() + 1 - self.first_layer;
        Ok(sum / averaged as f32)
    }
}

/// A block size that gives every thread the same number of blocks.
fn block_rows(rows: usize) -> usize {
    let blocks =
        rows.div_ceil(MAX_BLOCK_ROWS).max(1).next_multiple_of(rayon::current_num_threads());
    rows.div_ceil(blocks).max(MIN_BLOCK_ROWS)
}

impl EncoderLayer {
    /// Each row's query, key and value.
    pub(super) fn project(
        &self,
        x: ArrayView2<'_, f32>,
        projected: ArrayViewMut2<'_, f32>,
        scratch: &mut Scratch,
    ) {
        self.query_key_value.forward(x, projected, &mut scratch.dense);
    }

    /// x = LayerNorm(x + attended W_o)
    pub(super) fn add_attention(
        &self,
        attended: ArrayView2<'_, f32>,
        x: ArrayViewMut2<'_, f32>,
        shape: &Shape,
        scratch: &mut Scratch,
    ) {
        let Scratch { dense, update, .. } = scratch;
        self.attention_output.forward(attended, update.resize(x.nrows(), shape.size), dense);
        let x = x.into_slice().expect("a block of rows is contiguous");
        self.attention_norm.add_and_normalize(x, update.values(), shape.epsilon);
    }

    /// x = LayerNorm(x + activation(x W_1) W_2)
    pub(super) fn add_feed_forward(
        &self,
        x: ArrayViewMut2<'_, f32>,
        shape: &Shape,
        scratch: &mut Scratch,
    ) {
        let Scratch { dense, intermediate, update } = scratch;
        let rows = x.nrows();
        self.intermediate.forward(x.view(), intermediate.resize(rows, shape.intermediate), dense);
        shape.activation.apply(intermediate.values_mut());
        self.output.forward(intermediate.view(), update.resize(rows, shape.size), dense);
        let x = x.into_slice().expect("a block of rows is contiguous");
        self.output_norm.add_and_normalize(x, update.values(), shape.epsilon);
    }

    pub(super) fn read(
        source: &mut dyn TensorSource,
        index: usize,
        shape: &Shape,
        precision: Precision,
    ) -> Result<Self, Fault> {
        let Shape { size, intermediate, .. } = *shape;
        let name = |part: &str| format!("layers.{index}.{part}");
        Ok(Self {
            query_key_value: Dense::read_scaled(
                source,
                &name("query_key_value"),
                [3 * size, size],
                precision,
            )?,
            attention_output: Dense::read(
                source,
                &name("attention_output"),
                [size, size],
                precision,
            )?,
            intermediate: Dense::read_scaled(
                source,
                &name("intermediate"),
                [intermediate, size],
                precision,
            )?,
            output: Dense::read(source, &name("output"), [size, intermediate], precision)?,
            attention_norm: Norm::read(source, &name("attention_norm"), size)?,
            output_norm: Norm::read(source, &name("output_norm"), size)?,
        })
    }

    pub(super) fn list<'a>(&'a self, index: usize, tensors: &mut Vec<Tensor<'a>>) {
        let name = |part: &str| format!("layers.{index}.{part}");
        self.query_key_value.list(&name("query_key_value"), tensors);
        self.attention_output.list(&name("attention_output"), tensors);
        self.intermediate.list(&name("intermediate"), tensors);
        self.output.list(&name("output"), tensors);
        self.attention_norm.list(&name("attention_norm"), tensors);
        self.output_norm.list(&name("output_norm"), tensors);
    }
}
