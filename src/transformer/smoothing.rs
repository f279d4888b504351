//! From `f32` layers to int8 ones.
//!
//! A few dimensions of a transformer's hidden state are always many times larger than the others.
//! With one scale for a row, they would leave the others few levels. So, as in SmoothQuant, such an
//! input is scaled down and its weights are scaled up, which leaves the product as it was. The
//! same dimensions are large whatever the text, so one made-up window finds them.

use ndarray::{Array1, Array2, Axis};

use super::attention::attend;
use super::embeddings::Embeddings;
use super::encoder::{EncoderLayer, Scratch};
use super::shape::Shape;
use super::subwords::SubwordTokenizer;
use crate::nn::{Initial, Linear, Parameter, TensorSpec};

const WINDOW_PIECES: usize = 64;

/// The hidden state of the made-up window, on its way through the layers.
pub(super) struct CalibrationWindow(Array2<f32>);

impl CalibrationWindow {
    /// Pieces from the first few thousand, which are common ones, with a full stop now and then.
    pub fn new(tokenizer: &SubwordTokenizer, embeddings: &Embeddings, shape: &Shape) -> Self {
        let full_stop = tokenizer.pieces(".");
        let mut ids = vec![tokenizer.ends[0]];
        for i in 1..WINDOW_PIECES.min(shape.positions) - 1 {
            if i.is_multiple_of(12) {
                ids.push(full_stop.ids[full_stop.first]);
            } else {
                ids.push(((200 + 77 * i) % shape.vocabulary) as u32);
            }
        }
        ids.push(tokenizer.ends[1]);
        Self(embeddings.forward(&ids, &[ids.len()]))
    }

    /// Passes through the next layer, which is in `f32`, and then rounds that layer.
    pub fn quantize(&mut self, layer: &mut EncoderLayer, shape: &Shape) {
        let x = &mut self.0;
        let mut scratch = Scratch::default();
        let mut projected = Array2::zeros((x.nrows(), 3 * shape.size));
        let mut attended = Array2::zeros(x.dim());

        let attention_scales = input_scales(x);
        layer.project(x.view(), projected.view_mut(), &mut scratch);
        attend(projected.view(), &[x.nrows()], shape.heads, attended.view_mut());
        layer.add_attention(attended.view(), x.view_mut(), &mut scratch);
        let feed_forward_scales = input_scales(x);
        layer.add_feed_forward(x.view_mut(), shape, &mut scratch);

        layer.attention_scales = Some(smooth(&mut layer.query_key_value, attention_scales));
        layer.feed_forward_scales = Some(smooth(&mut layer.intermediate, feed_forward_scales));
        let EncoderLayer { query_key_value, attention_output, intermediate, output, .. } = layer;
        for linear in [query_key_value, attention_output, intermediate, output] {
            linear.weight.quantize();
        }
    }
}

/// Divides each column of the weights by its input's scale, and gives the scales their name.
fn smooth(linear: &mut Linear<f32>, scales: Array1<f32>) -> Parameter<f32> {
    let weight = &mut linear.weight.parameter;
    weight.value /= &scales;
    let name = weight.spec.name.replace(".weight", ".input_scale");
    let spec = TensorSpec::new(name, scales.shape(), Initial::Constant(1.0));
    Parameter::new(spec, scales.insert_axis(Axis(0)))
}

/// For each column of `x`, √(the median column's norm / its norm), and at most 1. The root shares
/// the difficulty evenly between the inputs and the weights.
fn input_scales(x: &Array2<f32>) -> Array1<f32> {
    let norms = x.pow2().sum_axis(Axis(0)).sqrt();
    let mut sorted = norms.to_vec();
    sorted.sort_by(f32::total_cmp);
    let median = sorted[sorted.len() / 2];
    let scale = |norm: &f32| (median / norm).sqrt();
    norms.iter().map(scale).map(|scale| if scale < 1.0 { scale.max(1e-3) } else { 1.0 }).collect()
}
