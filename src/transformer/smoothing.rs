//! From `f32` layers to int8 ones.
//!
//! A few dimensions of a transformer's hidden state are always many times larger than the others.
//! With one scale for a row, they would leave the others few levels. So, as in SmoothQuant, such an
//! input is scaled down and its weights are scaled up, which leaves the product as it was. The
//! same dimensions are large whatever the text, so one made-up window finds them.

use ndarray::{Array2, Axis};

use super::attention::attend;
use super::embeddings::Embeddings;
use super::encoder::{EncoderLayer, Scratch};
use super::pieces::PieceCutter;
use super::shape::Shape;

const SAMPLE_PIECES: usize = 64;

/// The hidden state of the made-up window, on its way through the layers.
pub(super) struct Sample(Array2<f32>);

impl Sample {
    /// Pieces from the first few thousand, which are common ones, with a full stop now and then.
    pub fn new(cutter: &PieceCutter, embeddings: &Embeddings, shape: &Shape) -> Self {
        let full_stop = cutter.cut(".");
        let mut ids = vec![cutter.ends[0]];
        for i in 1..SAMPLE_PIECES.min(shape.positions) - 1 {
            if i.is_multiple_of(12) {
                ids.push(full_stop.ids[full_stop.first]);
            } else {
                ids.push(((200 + 77 * i) % shape.vocabulary) as u32);
            }
        }
        ids.push(cutter.ends[1]);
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
        layer.add_attention(attended.view(), x.view_mut(), shape, &mut scratch);
        let feed_forward_scales = input_scales(x);
        layer.add_feed_forward(x.view_mut(), shape, &mut scratch);

        layer.query_key_value.quantize(Some(attention_scales));
        layer.attention_output.quantize(None);
        layer.intermediate.quantize(Some(feed_forward_scales));
        layer.output.quantize(None);
    }
}

/// For each column of `x`, √(the median column's norm / its norm), and at most 1. The root shares
/// the difficulty evenly between the inputs and the weights.
fn input_scales(x: &Array2<f32>) -> Vec<f32> {
    let norms = x.pow2().sum_axis(Axis(0)).sqrt();
    let mut sorted = norms.to_vec();
    sorted.sort_by(f32::total_cmp);
    let median = sorted[sorted.len() / 2];
    let scale = |norm: &f32| (median / norm).sqrt();
    norms.iter().map(scale).map(|scale| if scale < 1.0 { scale.max(1e-3) } else { 1.0 }).collect()
}
