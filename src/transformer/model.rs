//! A pretrained transformer: sentences in, a vector for each token out.

use std::fmt;
use std::ops::RangeInclusive;

use ndarray::{Array1, Array2, Axis};

use super::embeddings::Embeddings;
use super::encoder::{EncoderLayer, LayerRunner, TransformerEncoder};
use super::folder::Folder;
use super::hub::{fault_in, locate};
use super::pretrained_tokenizer::TokenizerReading;
use super::shape::Shape;
use super::smoothing::CalibrationWindow;
use super::subwords::SubwordTokenizer;
use super::windows::{PieceSequence, Window};
use crate::config::settings::{self, Precision};
use crate::corpus::Sentence;
use crate::error::{Error, Result};
use crate::threads::Threads;

pub(crate) struct Transformer {
    pub tokenizer: SubwordTokenizer,
    pub(super) embeddings: Embeddings,
    pub encoder: TransformerEncoder,
    pub(super) precision: Precision,
    /// Whether the sentences of a document share windows.
    pub(super) context: bool,
}

impl Transformer {
    /// Reads the folder or the cached model that `settings` name. Nothing is downloaded.
    pub fn open(
        settings: &settings::Transformer,
        by_character: bool,
        reading: TokenizerReading,
    ) -> Result<Self> {
        let settings::Transformer { precision, context, .. } = *settings;
        let path = locate(&settings.path)?;
        let in_folder = |fault| fault_in(&path, fault);
        let mut folder = Folder::open(&path).map_err(in_folder)?;
        let shape = folder.shape;
        let layers = shape.pick_layers(settings.first_layer, settings.last_layer, by_character);
        let (first_layer, last_layer) = layers.map_err(Error::config)?.into_inner();
        let tokenizer =
            SubwordTokenizer::read(&path, shape.vocabulary, reading).map_err(in_folder)?;
        let embeddings = Embeddings::read(&mut folder, &shape, precision).map_err(in_folder)?;

        let mut window = CalibrationWindow::new(&tokenizer, &embeddings, &shape);
        let mut layers = Vec::with_capacity(last_layer);
        for index in 0..last_layer {
            let layer = EncoderLayer::read(&mut folder, index, &shape, Precision::F32);
            let mut layer = layer.map_err(in_folder)?;
            if precision == Precision::Int8 {
                window.quantize(&mut layer, &shape);
            }
            layers.push(layer);
        }
        let encoder = TransformerEncoder { shape, first_layer, layers };
        Ok(Self { tokenizer, embeddings, encoder, precision, context })
    }

    /// The size of a token's vector.
    pub fn size(&self) -> usize {
        self.encoder.shape.size
    }

    /// The layers whose mean is taken, counted from 1.
    pub fn layers(&self) -> RangeInclusive<usize> {
        self.encoder.first_layer..=self.encoder.layers.len()
    }

    pub fn parameters(&self) -> usize {
        self.encoder.shape.parameters(self.encoder.layers.len())
    }

    /// The mean of a token's pieces in the embedding table, unless all of them are unknown.
    pub fn table_vector(&self, token: &str) -> Option<Array1<f32>> {
        let ids = self.tokenizer.known_pieces(token);
        (!ids.is_empty()).then(|| self.embeddings.mean_of_pieces(&ids))
    }

    /// Whether it has pieces for this token that are more than its bytes, which RoBERTa has for all.
    pub fn can_read(&self, token: &str) -> bool {
        let pieces = self.tokenizer.known_pieces(token).len();
        (1..=token.chars().count()).contains(&pieces)
    }

    /// Hands `take` the vectors of all tokens in order, some rows at a time, on this thread.
    /// Neighbours with equal `documents` are of one document. With no `runner` the CPU is used.
    pub fn encode(
        &self,
        sentences: &[&Sentence],
        documents: &[usize],
        runner: Option<&dyn LayerRunner>,
        threads: &Threads,
        mut take: impl FnMut(Array2<f32>) -> Result<()>,
    ) -> Result<()> {
        let runner = runner.unwrap_or(&self.encoder);
        let sequence = PieceSequence::new(&self.tokenizer, sentences);
        let capacity = self.encoder.shape.positions - self.tokenizer.ends.len();
        let windows = if self.context {
            sequence.windows(documents, capacity)
        } else {
            sequence.windows(&Vec::from_iter(0..sentences.len()), capacity)
        };

        let rows_at_once = threads.run(|| runner.rows_at_once());
        let mut rest = &windows[..];
        while !rest.is_empty() {
            let (batch, others) = rest.split_at(windows_in_batch(rest, rows_at_once));
            let vectors = threads.run(|| self.encode_windows(&sequence, batch, runner))?;
            take(vectors)?;
            rest = others;
        }
        Ok(())
    }

    fn encode_windows(
        &self,
        sequence: &PieceSequence,
        windows: &[Window],
        runner: &dyn LayerRunner,
    ) -> Result<Array2<f32>> {
        let [start, end] = self.tokenizer.ends;
        let mut ids = Vec::new();
        let mut lengths = Vec::with_capacity(windows.len());
        let mut token_rows = Vec::new();
        for Window { pieces, tokens } in windows {
            ids.push(start);
            for first in &sequence.firsts[tokens.clone()] {
                token_rows.push(ids.len() + (first - pieces.start));
            }
            ids.extend(&sequence.ids[pieces.clone()]);
            ids.push(end);
            lengths.push(pieces.len() + 2);
        }
        let states = runner.mean_of_layers(self.embeddings.forward(&ids, &lengths), &lengths)?;
        Ok(states.select(Axis(0), &token_rows))
    }
}

/// How many of the first `windows` it takes to have so many `rows`.
fn windows_in_batch(windows: &[Window], rows: usize) -> usize {
    let mut filled = 0;
    for (count, window) in (1..).zip(windows) {
        filled += window.pieces.len() + 2;
        if filled >= rows {
            return count;
        }
    }
    windows.len()
}

impl fmt::Display for Transformer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shape { family, size, depth, .. } = self.encoder.shape;
        write!(f, "{} of size {size}, frozen; ", family.name())?;
        match self.layers().into_inner() {
            (first, last) if first == last => write!(f, "layer {last} of {depth}")?,
            (first, last) => write!(f, "the mean of layers {first} to {last} of {depth}")?,
        }
        match self.precision {
            Precision::Int8 => write!(f, ", in int8"),
            Precision::F32 => write!(f, ", in f32"),
        }
    }
}

impl fmt::Debug for Transformer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
