//! Emissions for any number of sentences of any length, in batches and in bounded memory.
//!
//! A sentence of more than `PIECE_TOKENS` is read in pieces. Each cut is made between the spans
//! that the model finds around it, and the network sees `CONTEXT` tokens on either side of a piece.

use std::ops::Range;

use ndarray::{ArrayViewMut2, s};

use super::constraints::span_across;
use super::passage::Passage;
use super::{InferenceBackend, SpanTags};
use crate::crf::{CrfParams, Emissions, Workspace};
use crate::data::{Role, Sentence};
use crate::model::Model;
use crate::threads::Threads;
use crate::{Device, Result};

pub(super) const PIECE_TOKENS: usize = 4096;
const CONTEXT: usize = 128;

/// A model, with all that is worked out from it once.
pub(super) struct Network {
    pub model: Model,
    /// The scores that choose a path.
    pub chain: CrfParams<f32>,
    /// The same over the temperature, which give probabilities.
    pub tempered: CrfParams<f32>,
    pub span_tags: SpanTags,
    /// How much text fills the device's batches well.
    pub group_bytes: usize,
    backend: InferenceBackend,
}

/// The tokens of a passage that are decoded together: as a rule, all of them.
pub(super) struct Piece<'a> {
    pub passage: &'a Passage,
    /// The place of the passage in the list that is being read.
    pub index: usize,
    pub tokens: Range<usize>,
}

impl Network {
    pub fn new(model: Model, device: Device) -> Result<Self> {
        Ok(Self {
            chain: model.chain(1.0),
            tempered: model.chain(model.temperature()),
            span_tags: SpanTags::new(model.tag_set()),
            group_bytes: if device == Device::Cpu { 1 << 17 } else { 1 << 21 },
            backend: InferenceBackend::new(&model, device)?,
            model,
        })
    }

    /// For each passage, what `reader` makes of each of its pieces and their emissions.
    pub fn read<R: Send>(
        &self,
        passages: &[&Passage],
        threads: &Threads,
        reader: impl Fn(&Piece, ArrayViewMut2<f32>, &mut Workspace<f32>) -> R + Sync,
    ) -> Result<Vec<Vec<R>>> {
        let mut pieces = Vec::with_capacity(passages.len());
        for (index, &passage) in passages.iter().enumerate() {
            let mut start = 0;
            while start < passage.sentence.len() {
                let end = self.end_of_piece(passage, start)?;
                pieces.push(Piece { passage, index, tokens: start..end });
                start = end;
            }
        }
        let lengths: Vec<usize> = pieces.iter().map(|piece| piece.window().len()).collect();
        let batches = self.backend.batches(&lengths);
        let read = threads.map(&batches, |batch| self.read_batch(&pieces, batch, &reader));
        let mut results = Vec::with_capacity(pieces.len());
        for batch in read {
            results.extend(batch?);
        }
        results.sort_unstable_by_key(|&(piece, _)| piece);
        let mut by_passage: Vec<_> = passages.iter().map(|_| Vec::with_capacity(1)).collect();
        results
            .into_iter()
            .for_each(|(piece, result)| by_passage[pieces[piece].index].push(result));
        Ok(by_passage)
    }

    /// The results for the pieces at the indices `batch`, each with its index.
    fn read_batch<R>(
        &self,
        pieces: &[Piece],
        batch: &[usize],
        reader: impl Fn(&Piece, ArrayViewMut2<f32>, &mut Workspace<f32>) -> R,
    ) -> Result<Vec<(usize, R)>> {
        let window = |&i: &usize| part(&pieces[i].passage.sentence, pieces[i].window());
        let windows: Vec<Sentence> = batch.iter().map(window).collect();
        let (packing, packed) = self.backend.emissions(&Vec::from_iter(&windows))?;
        let mut own = ndarray::Array2::zeros((packing.steps(), packed.ncols()));
        let mut workspace = Workspace::default();
        let results = packing.order().iter().enumerate().map(|(rank, &place)| {
            let piece = &pieces[batch[place]];
            let rows = packing.rows_of(rank).skip(piece.tokens.start - piece.window().start);
            let mut emissions = own.slice_mut(s![..piece.tokens.len(), ..]);
            for (mut token, row) in emissions.rows_mut().into_iter().zip(rows) {
                token.assign(&packed.row(row));
            }
            (batch[place], reader(piece, emissions, &mut workspace))
        });
        Ok(results.collect())
    }

    /// Where the piece that starts at token `start` ends.
    fn end_of_piece(&self, passage: &Passage, start: usize) -> Result<usize> {
        let length = passage.sentence.len();
        if length - start <= PIECE_TOKENS {
            return Ok(length);
        }
        let probe = start + PIECE_TOKENS - 2 * CONTEXT..start + PIECE_TOKENS;
        let (_, emissions) = self.backend.emissions(&[&part(&passage.sentence, probe.clone())])?;
        let best = self.chain.viterbi(Emissions::new(emissions.view()), &mut Workspace::default());
        let path = best.map_or_else(Vec::new, |best| best.tags);
        let set = self.model.tag_set();
        // A cut is best with no span at all beside it, and then near the middle of the probe.
        let cuts = (CONTEXT / 2..path.len().saturating_sub(CONTEXT / 2)).min_by_key(|&t| {
            let [before, after] = [t - 1, t].map(|t| set.tags()[path[t] as usize]);
            let in_spans = [before, after].iter().filter(|tag| tag.role != Role::Outside).count();
            (before.is_continued_by(after), in_spans, t.abs_diff(CONTEXT))
        });
        let cut = probe.start + cuts.unwrap_or(CONTEXT);
        Ok(span_across(&passage.constraints, cut).map_or(cut, |span| span.end))
    }
}

impl Piece<'_> {
    /// The tokens that the network sees.
    fn window(&self) -> Range<usize> {
        let Range { start, end } = self.tokens;
        start.saturating_sub(CONTEXT)..(end + CONTEXT).min(self.passage.sentence.len())
    }
}

/// Some tokens of a sentence, with their extra columns.
fn part(sentence: &Sentence, tokens: Range<usize>) -> Sentence {
    if tokens.len() == sentence.len() {
        return sentence.clone();
    }
    let ranges: Vec<_> = tokens.clone().map(|t| sentence.range(t)).collect();
    let columns = |t| (0..sentence.columns()).map(move |c| sentence.column_as_written(c, t));
    Sentence::from_ranges(sentence.text(), &ranges).with_columns(tokens.flat_map(columns))
}
