//! Unlabelled text, read a document at a time and cut as the teacher cuts it.

use crate::corpus::{KnownText, Sentence};
use crate::error::Result;
use crate::text::TextRules;
use crate::train::raw_files::RawFiles;

/// The text that is held out comes from so many places, and has about this many tokens at most.
const HELD_OUT_RUNS: usize = 4;
const MAX_HELD_OUT_TOKENS: usize = 20_000;
/// A longer document than this, in sentences, may be held out in part.
const LONG_DOCUMENT: usize = 64;
/// A sample is taken in runs of up to so many sentences, which are each other's context.
const SAMPLED_RUN: usize = 8;

pub(super) struct RawText<'a> {
    files: &'a RawFiles,
    rules: &'a TextRules,
    /// Sentences of this text are passed over.
    pub left_out: KnownText,
    /// The share of the rest that is in the sample.
    share: f64,
    /// Whether all but the sample is read.
    is_inverted: bool,
}

impl<'a> RawText<'a> {
    pub fn new(files: &'a RawFiles, rules: &'a TextRules) -> Self {
        Self { files, rules, left_out: KnownText::default(), share: 1.0, is_inverted: false }
    }

    pub fn token_count(&self) -> Result<usize> {
        self.for_each_document(|_| Ok(()))
    }

    /// Takes runs of documents out of the text, with about this `share` of its `tokens`, and with no
    /// sentence that is `trained_on` anyway. It takes none if there are too few such, or if the text is
    /// so full of repeats that too little would be left.
    pub fn hold_out(
        &mut self,
        share: f64,
        tokens: usize,
        trained_on: &KnownText,
    ) -> Result<Vec<Sentence>> {
        let wanted = ((share * tokens as f64).ceil() as usize).min(MAX_HELD_OUT_TOKENS);
        let (mut held_out, mut held_tokens, mut seen) = (Vec::new(), 0, 0);
        self.for_each_document(|sentences| {
            for part in sentences.chunks(LONG_DOCUMENT) {
                // A run begins in the middle of each equal stretch of the text.
                let runs_begun = (HELD_OUT_RUNS * seen + tokens / 2) / tokens.max(1);
                let length = token_count(part);
                if HELD_OUT_RUNS * held_tokens < runs_begun * wanted {
                    let document = held_out.len();
                    let new = part.iter().filter(|sentence| !trained_on.contains(sentence));
                    held_out.extend(new.map(|sentence| sentence.clone().in_document(document)));
                    held_tokens += token_count(&held_out[document..]);
                }
                seen += length;
            }
            Ok(())
        })?;
        let before = self.left_out.clone();
        self.left_out.add(&held_out);
        if held_tokens < wanted / 2 || self.token_count()? < (tokens - wanted) * 2 / 3 {
            self.left_out = before;
            held_out.clear();
        }
        Ok(held_out)
    }

    /// From now on, reads an even sample of about so many `wanted` of its `tokens`.
    pub fn thin_out(&mut self, tokens: usize, wanted: usize) {
        self.share = (wanted as f64 / tokens as f64).min(1.0);
    }

    /// All that is not in the sample.
    pub fn rest(self) -> Self {
        Self { is_inverted: true, ..self }
    }

    /// Calls `visit` with the sentences of each document, and gives the number of their tokens.
    pub fn for_each_document(
        &self,
        mut visit: impl FnMut(Vec<Sentence>) -> Result<()>,
    ) -> Result<usize> {
        let (mut seen, mut sampled) = (0, 0);
        self.files.for_each_text(|text| {
            let mut sentences = self.rules.cut_raw(text);
            sentences.retain(|sentence| !self.left_out.contains(sentence));
            let mut read = Vec::with_capacity(sentences.len());
            for run in sentences.chunks(SAMPLED_RUN) {
                let is_sampled = sampled as f64 <= self.share * seen as f64;
                seen += token_count(run);
                sampled += if is_sampled { token_count(run) } else { 0 };
                read.extend_from_slice(if is_sampled == self.is_inverted { &[] } else { run });
            }
            visit(read)
        })?;
        Ok(if self.is_inverted { seen - sampled } else { sampled })
    }
}

fn token_count(sentences: &[Sentence]) -> usize {
    sentences.iter().map(Sentence::len).sum()
}
