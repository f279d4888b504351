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

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use rayon::prelude::*;

use super::attention::attend;
use super::shape::Shape;
use super::source::TensorSource;
use crate::config::settings::Precision;
use crate::error::Result;
use crate::math::{Matrix, for_row_blocks, row, row_mut};
use crate::nn::{LayerNorm, Linear, Parameter};
use crate::tensors::Fault;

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
    fn mean_of_layers(&self, embedded: Array2<f32>, lengths: &[usize]) -> Result<Array2<f32>>;
}

/// The layers without the embeddings, as PyTorch has the name.
pub(crate) struct TransformerEncoder {
    pub shape: Shape,
    /// The first layer of the mean, counted from 1.
    pub first_layer: usize,
    /// Up to the last layer of the mean.
    pub layers: Vec<EncoderLayer>,
}

pub(crate) struct EncoderLayer {
    /// The three projections as one product.
    pub query_key_value: Linear<f32>,
    pub attention_output: Linear<f32>,
    pub attention_norm: LayerNorm<f32>,
    pub intermediate: Linear<f32>,
    pub output: Linear<f32>,
    pub output_norm: LayerNorm<f32>,
    /// Only in int8: factors on the inputs of `query_key_value`, and on those of `intermediate`.
    /// They keep a few large inputs from swamping the rest.
    pub attention_scales: Option<Parameter<f32>>,
    pub feed_forward_scales: Option<Parameter<f32>>,
}

#[derive(Default)]
pub(super) struct Scratch {
    scaled: Matrix<f32>,
    intermediate: Matrix<f32>,
    update: Matrix<f32>,
}

// No parallel call is made while it is borrowed.
thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

impl LayerRunner for TransformerEncoder {
    fn rows_at_once(&self) -> usize {
        ROWS_A_THREAD * rayon::current_num_threads()
    }

    fn mean_of_layers(&self, mut x: Array2<f32>, lengths: &[usize]) -> Result<Array2<f32>> {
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
            let sums = sum.axis_chunks_iter_mut(Axis(0), block).into_par_iter();
            let blocks = x.axis_chunks_iter_mut(Axis(0), block).into_par_iter().zip(sums);
            let blocks = blocks.zip(attended.axis_chunks_iter(Axis(0), block)).with_max_len(1);
            blocks.for_each(|((mut x, mut sum), attended)| {
                SCRATCH.with_borrow_mut(|scratch| {
                    layer.add_attention(attended, x.view_mut(), scratch);
                    layer.add_feed_forward(x.view_mut(), &self.shape, scratch);
                });
                if number >= self.first_layer {
                    sum += &x;
                }
            });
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
        let x = scale_columns(x, &self.attention_scales, &mut scratch.scaled);
        self.query_key_value.apply(x, projected);
    }

    /// x = LayerNorm(x + attended W_o)
    pub(super) fn add_attention(
        &self,
        attended: ArrayView2<'_, f32>,
        x: ArrayViewMut2<'_, f32>,
        Scratch { update, .. }: &mut Scratch,
    ) {
        self.attention_output.apply(attended, update.resize(x.nrows(), x.ncols()));
        let x = x.into_slice().expect("a block of rows is contiguous");
        self.attention_norm.add_and_normalize(x, update.values());
    }

    /// x = LayerNorm(x + activation(x W_1) W_2)
    pub(super) fn add_feed_forward(
        &self,
        x: ArrayViewMut2<'_, f32>,
        shape: &Shape,
        Scratch { scaled, intermediate, update }: &mut Scratch,
    ) {
        let rows = x.nrows();
        let input = scale_columns(x.view(), &self.feed_forward_scales, scaled);
        self.intermediate.apply(input, intermediate.resize(rows, shape.intermediate));
        shape.activation.apply(intermediate.values_mut());
        self.output.apply(intermediate.view(), update.resize(rows, shape.size));
        let x = x.into_slice().expect("a block of rows is contiguous");
        self.output_norm.add_and_normalize(x, update.values());
    }

    pub(super) fn read(
        source: &mut dyn TensorSource,
        index: usize,
        shape: &Shape,
        precision: Precision,
    ) -> std::result::Result<Self, Fault> {
        let Shape { size, intermediate, epsilon, .. } = *shape;
        let name = |part: &str| format!("layers.{index}.{part}");
        let mut scales = |part| match precision {
            Precision::Int8 => source.floats(&name(part), &[size]).map(Some),
            Precision::F32 => Ok(None),
        };
        let attention_scales = scales("query_key_value.input_scale")?;
        let feed_forward_scales = scales("intermediate.input_scale")?;
        let mut linear = |part, sizes| source.linear(&name(part), sizes, precision);
        Ok(Self {
            query_key_value: linear("query_key_value", [size, 3 * size])?,
            attention_output: linear("attention_output", [size, size])?,
            intermediate: linear("intermediate", [size, intermediate])?,
            output: linear("output", [intermediate, size])?,
            attention_norm: source.norm(&name("attention_norm"), size, epsilon)?,
            output_norm: source.norm(&name("output_norm"), size, epsilon)?,
            attention_scales,
            feed_forward_scales,
        })
    }
}

/// `x` with its columns multiplied by `scales`, if there are any.
fn scale_columns<'a, 'x: 'a>(
    x: ArrayView2<'x, f32>,
    scales: &Option<Parameter<f32>>,
    scratch: &'a mut Matrix<f32>,
) -> ArrayView2<'a, f32> {
    let Some(scales) = scales else { return x.reborrow() };
    let mut scaled = scratch.resize(x.nrows(), x.ncols());
    for i in 0..x.nrows() {
        let factors = row(&x, i).iter().zip(scales.values());
        row_mut(&mut scaled, i).iter_mut().zip(factors).for_each(|(y, (x, scale))| *y = x * scale);
    }
    scratch.view()
}
