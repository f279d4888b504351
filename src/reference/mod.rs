//! The BiLSTM-CRF as a textbook has it: plain `ndarray`, in `f64`, one sentence at a time.
//!
//! Start here to read the project. There is no SIMD, batching or threading, and each equation
//! stands above the line that computes it. The fast code is tested against this module.
//!
//! | To see | Read |
//! |---|---|
//! | The LSTM, and backpropagation through time | [`Lstm::forward`], [`Lstm::backward`] in `lstm.rs` |
//! | The forward algorithm (α) and the backward algorithm (β) | [`Crf::log_alpha`], [`Crf::log_beta`] in `crf.rs` |
//! | Marginals, and the emission and transition gradients | [`Crf::marginals`], [`Crf::gradients`] in `crf.rs` |
//! | Viterbi decoding | [`Crf::viterbi`] in `crf.rs` |
//! | The whole model, from token ids to gradients | [`BiLstmCrf`] in `model.rs` |
//!
//! A matrix of activations has a row for each token. `dx` is the derivative of the loss by `x`, `∘`
//! is the product by element, and `⊗` is the outer product. A layer's gradients come in the layer's
//! own type, each in the place of its parameter. `docs/gradients.md` derives them. Shapes that do
//! not fit cause a panic, as they do in `ndarray`.
//!
//! `cargo run --example textbook` trains a model with this module alone.

mod bilstm;
mod crf;
mod linear;
mod lstm;
mod model;
#[cfg(test)]
mod tests;

pub use bilstm::{BiLstm, BiLstmSteps};
pub use crf::Crf;
pub use linear::Linear;
pub use lstm::{Lstm, LstmStep};
pub use model::BiLstmCrf;
