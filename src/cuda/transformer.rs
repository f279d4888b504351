//! A transformer's layers on the GPU, in the precision that the CPU runs them in:
//!
//! ```text
//! x = LayerNorm(x + attention(x W_qkv) W_o)
//! x = LayerNorm(x + activation(x W_1) W_2)
//! ```

use ndarray::{Array2, s};

use super::card::Card;
use super::kernels::{ProductKernels, TransformerKernels};
use super::launch::Grid;
use super::memory::{Buffer, Matrix, Slice};
use super::packing::check_rows;
use super::pool::Pool;
use super::product::{Product, multiply};
use super::stream::Queue;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::nn::{LayerNorm, Linear, Parameter, QuantizedMatrix};
use crate::transformer::{Activation, EncoderLayer, LayerRunner, Shape, TransformerEncoder};

const ROWS_AT_ONCE: usize = 8192;

/// A thread holds a query and its sums, which must fit its registers or nearly so.
const LARGEST_HEAD: usize = 256;

/// The constants of the kernel `attend`.
const QUERIES_A_BLOCK: usize = 64;
const KEYS_AT_ONCE: usize = 16;

/// Both sizes of an integer matrix are padded to a multiple of this, as tensor cores need.
const INTEGER_ALIGNMENT: usize = 16;
/// Older cards, such as the P100, have no product of 8-bit integers.
const OLDEST_WITH_INTEGERS: u32 = 61;

pub(crate) struct GpuEncoder {
    pool: &'static Pool,
    kernels: &'static TransformerKernels,
    shape: Shape,
    /// The first layer of the mean, counted from 1.
    first_layer: usize,
    layers: Vec<GpuLayer>,
}

struct GpuLayer {
    query_key_value: GpuLinear,
    attention_output: GpuLinear,
    attention_norm: GpuNorm,
    intermediate: GpuLinear,
    output: GpuLinear,
    output_norm: GpuNorm,
}

/// `y = x Wᵀ + b`
struct GpuLinear {
    weight: GpuWeight,
    bias: Buffer<f32>,
}

enum GpuWeight {
    F32(Buffer<f32>),
    /// The input is multiplied by any `input_scales` before it is quantized.
    Int8 {
        values: Buffer<i8>,
        scales: Buffer<f32>,
        input_scales: Option<Buffer<f32>>,
    },
}

struct GpuNorm {
    weight: Buffer<f32>,
    bias: Buffer<f32>,
}

/// The memory that the integer products of a pass share.
#[derive(Clone, Copy)]
struct IntegerScratch<'s> {
    values: Slice<'s, i8>,
    scales: Slice<'s, f32>,
    sums: Slice<'s, i32>,
}

/// What goes before the text of `kernels/transformer.cu`.
pub(super) fn defines(head_size: usize, activation: Activation) -> String {
    let function = match activation {
        Activation::Gelu => "gelu",
        Activation::GeluTanh => "gelu_tanh",
        Activation::Relu => "relu",
    };
    format!("#define HEAD_SIZE {head_size}\n#define ACTIVATION {function}\n")
}

fn padded(size: usize) -> usize {
    size.next_multiple_of(INTEGER_ALIGNMENT)
}

impl GpuEncoder {
    pub(crate) fn on(device: Device, encoder: &TransformerEncoder) -> Result<Self> {
        let card = Card::of(device)?;
        Self::upload(card, encoder, card.capability >= OLDEST_WITH_INTEGERS)
    }

    /// Unless the card `has_integers`, weights in int8 are turned into `f32`.
    pub(super) fn upload(
        card: &'static Card,
        encoder: &TransformerEncoder,
        has_integers: bool,
    ) -> Result<Self> {
        let shape = encoder.shape;
        let head_size = shape.size / shape.heads;
        if head_size > LARGEST_HEAD {
            return Err(Error::Device(format!(
                "the cuda device takes attention heads of up to {LARGEST_HEAD} values, and this \
                 transformer's have {head_size}: use the cpu device"
            )));
        }
        let kernels = TransformerKernels::load(card, &defines(head_size, shape.activation))?;
        ProductKernels::load(card, "")?;
        let pool = Pool::of(card)?;
        let mut lease = pool.lease_for_long()?;
        let mut queue = lease.begin();
        queue.blas()?;
        let layers =
            encoder.layers.iter().map(|layer| GpuLayer::upload(&mut queue, layer, has_integers));
        let layers = layers.collect::<Result<_>>()?;
        queue.finish()?;
        Ok(Self { pool, kernels, shape, first_layer: encoder.first_layer, layers })
    }

    /// `y = x Wᵀ + b`, and if asked its activation.
    fn linear(
        &self,
        queue: &mut Queue,
        linear: &GpuLinear,
        x: Matrix,
        y: Matrix,
        activates: bool,
        scratch: IntegerScratch,
    ) -> Result<()> {
        let bias = linear.bias.slice();
        match &linear.weight {
            GpuWeight::F32(weight) => {
                let weight = Matrix::new(weight.slice(), y.columns(), x.columns());
                multiply(queue, &[Product::new(x, weight.t(), y).plus(bias)])?;
                if activates {
                    self.kernels.activate(queue, Grid::over(y.len()), y)?;
                }
                Ok(())
            }
            GpuWeight::Int8 { values: weight, scales: weight_scales, input_scales } => {
                let rows = x.rows();
                let inputs = padded(x.columns());
                let outputs = padded(y.columns());
                let values = scratch.values.part(0..rows * inputs);
                let sums = scratch.sums.part(0..rows * outputs);
                let input_scales = input_scales.as_ref().map(Buffer::slice);
                self.kernels.quantize_rows(
                    queue,
                    Grid::warps(rows),
                    x,
                    input_scales,
                    inputs,
                    values,
                    scratch.scales,
                )?;
                queue.blas()?.multiply_integers(values, weight.slice(), inputs, sums)?;
                self.kernels.dequantize(
                    queue,
                    Grid::new(rows, y.columns().min(Grid::THREADS)),
                    sums,
                    outputs,
                    scratch.scales,
                    weight_scales.slice(),
                    bias,
                    activates.into(),
                    y,
                )
            }
        }
    }

    fn attend(
        &self,
        queue: &mut Queue,
        projected: Matrix,
        tiles: Slice<[u32; 3]>,
        attended: Matrix,
    ) -> Result<()> {
        let quads = (self.shape.size / self.shape.heads).div_ceil(4);
        let grid = Grid::new(tiles.len(), QUERIES_A_BLOCK).times(self.shape.heads);
        let grid = grid.sharing::<[f32; 4]>(2 * KEYS_AT_ONCE * quads);
        self.kernels.attend(queue, grid, projected, tiles, attended)
    }

    /// `x = LayerNorm(x + update)`, and `mean += share · x`.
    fn add_and_normalize(
        &self,
        queue: &mut Queue,
        norm: &GpuNorm,
        x: Matrix,
        update: Matrix,
        share: f32,
        mean: Matrix,
    ) -> Result<()> {
        let grid = Grid::warps(x.rows());
        let [weight, bias] = [&norm.weight, &norm.bias].map(Buffer::slice);
        let epsilon = self.shape.epsilon;
        self.kernels.add_and_normalize(queue, grid, x, update, weight, bias, epsilon, share, mean)
    }
}

impl LayerRunner for GpuEncoder {
    fn rows_at_once(&self) -> usize {
        ROWS_AT_ONCE
    }

    fn mean_of_layers(&self, embedded: Array2<f32>, lengths: &[usize]) -> Result<Array2<f32>> {
        let (rows, size) = embedded.dim();
        assert_eq!((rows, size), (lengths.iter().sum(), self.shape.size));
        if rows == 0 {
            return Ok(embedded);
        }
        check_rows(rows)?;
        let mut lease = self.pool.lease()?;
        let queue = &mut lease.begin();
        let tiles = queue.send(&tiles(lengths))?;
        let x = queue.send_matrix(embedded.view())?;
        let projected = queue.matrix(rows, 3 * size)?;
        let attended = queue.matrix(rows, size)?;
        let intermediate = queue.matrix(rows, self.shape.intermediate)?;
        let update = queue.matrix(rows, size)?;
        let mean = queue.zeros(rows, size)?;
        let widest = padded(self.shape.intermediate.max(3 * size));
        let scratch = IntegerScratch {
            values: queue.scratch(rows * widest)?,
            scales: queue.scratch(rows)?,
            sums: queue.scratch(rows * widest)?,
        };

        let averaged = self.layers.len() + 1 - self.first_layer;
        for (number, layer) in (1..).zip(&self.layers) {
            self.linear(queue, &layer.query_key_value, x, projected, false, scratch)?;
            self.attend(queue, projected, tiles, attended)?;
            self.linear(queue, &layer.attention_output, attended, update, false, scratch)?;
            self.add_and_normalize(queue, &layer.attention_norm, x, update, 0.0, mean)?;

            self.linear(queue, &layer.intermediate, x, intermediate, true, scratch)?;
            self.linear(queue, &layer.output, intermediate, update, false, scratch)?;
            let share = if number >= self.first_layer { 1.0 / averaged as f32 } else { 0.0 };
            self.add_and_normalize(queue, &layer.output_norm, x, update, share, mean)?;
        }
        queue.download_matrix(mean)
    }
}

/// For each block of attention: the first and the end row of its window, and its first query.
fn tiles(lengths: &[usize]) -> Vec<[u32; 3]> {
    let mut tiles = Vec::new();
    let mut start = 0;
    for length in lengths {
        let end = start + length;
        for first_query in (start..end).step_by(QUERIES_A_BLOCK) {
            tiles.push([start, end, first_query].map(|row| row as u32));
        }
        start = end;
    }
    tiles
}

impl GpuLayer {
    fn upload(queue: &mut Queue, layer: &EncoderLayer, has_integers: bool) -> Result<Self> {
        let mut linear = |linear, scales| GpuLinear::upload(queue, linear, scales, has_integers);
        Ok(Self {
            query_key_value: linear(&layer.query_key_value, &layer.attention_scales)?,
            attention_output: linear(&layer.attention_output, &None)?,
            intermediate: linear(&layer.intermediate, &layer.feed_forward_scales)?,
            output: linear(&layer.output, &None)?,
            attention_norm: GpuNorm::upload(queue, &layer.attention_norm)?,
            output_norm: GpuNorm::upload(queue, &layer.output_norm)?,
        })
    }
}

impl GpuLinear {
    fn upload(
        queue: &mut Queue,
        linear: &Linear<f32>,
        input_scales: &Option<Parameter<f32>>,
        has_integers: bool,
    ) -> Result<Self> {
        let weight = match linear.weight.int8() {
            None => GpuWeight::F32(queue.store(linear.weight.parameter.values())?),
            Some(packed) if !has_integers => {
                let scales = packed.scales().to_vec();
                let mut values = QuantizedMatrix { values: packed.values(), scales }.dequantize();
                input_scales.iter().for_each(|scales| values *= &scales.value);
                GpuWeight::F32(queue.store(values.as_slice().expect("it is new"))?)
            }
            Some(packed) => {
                let (outputs, inputs) = packed.dim();
                let mut values = Array2::zeros((padded(outputs), padded(inputs)));
                values.slice_mut(s![..outputs, ..inputs]).assign(&packed.values());
                let values = queue.store(values.as_slice().expect("it is new"))?;
                let input_scales = input_scales.as_ref().map(|scales| queue.store(scales.values()));
                let input_scales = input_scales.transpose()?;
                GpuWeight::Int8 { values, scales: queue.store(packed.scales())?, input_scales }
            }
        };
        Ok(Self { weight, bias: queue.store(linear.bias.values())? })
    }
}

impl GpuNorm {
    fn upload(queue: &mut Queue, norm: &LayerNorm<f32>) -> Result<Self> {
        let [weight, bias] = [&norm.weight, &norm.bias].map(|own| queue.store(own.values()));
        Ok(Self { weight: weight?, bias: bias? })
    }
}
