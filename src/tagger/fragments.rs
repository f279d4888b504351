//! Emissions for any number of sentences of any length, in batches and in bounded memory.
//!
//! A sentence of more than `FRAGMENT_TOKENS` is read in fragments. Each cut is made between the spans
//! that the model finds around it, and the network sees `CONTEXT` tokens on either side of a fragment.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};

use ndarray::{Array2, ArrayViewMut2, s};

use super::constraints::{Constraint, FRAGMENT_TOKENS, span_across, touching};
use super::prepared::PreparedModel;
use super::sentences::ConstrainedSentence;
use crate::control::{Control, Event};
use crate::corpus::Sentence;
use crate::crf::{Emissions, Workspace};
use crate::error::{Error, Result};
use crate::features::TokenVectors;
use crate::math::Packing;
use crate::tags::{Role, Span};
use crate::text::Mask;
use crate::threads::Threads;

const CONTEXT: usize = 128;

/// The tokens of a sentence that are decoded together: as a rule, all of them.
pub(super) struct Fragment<'a> {
    pub sentence: &'a ConstrainedSentence,
    /// The place of the sentence in the list that is being read.
    pub index: usize,
    pub tokens: Range<usize>,
}

impl Fragment<'_> {
    /// Those of its sentence that bear on it, and then the pins within them.
    pub fn constraints(&self) -> impl Iterator<Item = &Constraint> {
        let inner = self.sentence.inner_pins.iter();
        let inner = inner.filter(|pin| self.tokens.contains(&pin.tokens.start));
        touching(&self.sentence.constraints, &self.tokens).iter().chain(inner)
    }

    /// The gap fillers that lie within it.
    pub fn fillers(&self) -> impl Iterator<Item = Span> {
        let all = &self.sentence.fillers;
        let later = &all[all.partition_point(|span| span.start < self.tokens.start)..];
        later.iter().copied().take_while(|span| span.end <= self.tokens.end)
    }

    /// The tokens that the network sees.
    fn window(&self) -> Range<usize> {
        let Range { start, end } = self.tokens;
        start.saturating_sub(CONTEXT)..(end + CONTEXT).min(self.sentence.tokens.len())
    }
}

/// Runs the network on some sentences. Neighbours of one document are each other's context.
pub(super) struct FragmentReader<'a> {
    prepared: &'a PreparedModel,
    sentences: &'a [&'a ConstrainedSentence],
    /// The transformer's, if the model has one.
    vectors: TokenVectors,
    threads: &'a Threads,
    interrupt: Option<&'a AtomicBool>,
}

impl<'a> FragmentReader<'a> {
    pub fn new(
        prepared: &'a PreparedModel,
        sentences: &'a [&'a ConstrainedSentence],
        threads: &'a Threads,
        interrupt: Option<&'a AtomicBool>,
    ) -> Result<Self> {
        let tokens: Vec<&Sentence> = sentences.iter().map(|sentence| &sentence.tokens).collect();
        let documents: Vec<usize> = sentences.iter().map(|sentence| sentence.document).collect();
        let go_on = &mut |_: &Event| {
            if is_set(interrupt) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let vectors = prepared.backend.encode(&tokens, &documents, threads, &mut Control(go_on))?;
        Ok(Self { prepared, sentences, vectors, threads, interrupt })
    }

    /// For each sentence, what `work` makes of each of its fragments and their emissions.
    pub fn map<R: Send>(
        &self,
        work: impl Fn(&Fragment, ArrayViewMut2<f32>, &mut Workspace<f32>) -> R + Sync,
    ) -> Result<Vec<Vec<R>>> {
        let fragments = self.fragments()?;
        let lengths: Vec<usize> =
            fragments.iter().map(|fragment| fragment.window().len()).collect();
        let batches = self.prepared.backend.batches(&lengths);
        let mut results = Vec::with_capacity(fragments.len());
        for batch in self.threads.map(&batches, |batch| self.map_batch(&fragments, batch, &work)) {
            results.extend(batch?);
        }
        results.sort_unstable_by_key(|&(fragment, _)| fragment);
        let mut by_sentence: Vec<_> =
            self.sentences.iter().map(|_| Vec::with_capacity(1)).collect();
        for (fragment, result) in results {
            by_sentence[fragments[fragment].index].push(result);
        }
        Ok(by_sentence)
    }

    fn fragments(&self) -> Result<Vec<Fragment<'a>>> {
        let mut fragments = Vec::with_capacity(self.sentences.len());
        for (index, &sentence) in self.sentences.iter().enumerate() {
            let mut start = 0;
            while start < sentence.tokens.len() {
                let end = self.end_of_fragment(index, start)?;
                fragments.push(Fragment { sentence, index, tokens: start..end });
                start = end;
            }
        }
        Ok(fragments)
    }

    /// The results for the fragments at the indices `batch`, each with its index.
    fn map_batch<R>(
        &self,
        fragments: &[Fragment],
        batch: &[usize],
        work: impl Fn(&Fragment, ArrayViewMut2<f32>, &mut Workspace<f32>) -> R,
    ) -> Result<Vec<(usize, R)>> {
        let windows: Vec<_> =
            batch.iter().map(|&i| (fragments[i].index, fragments[i].window())).collect();
        let (packing, packed) = self.emissions(&windows)?;
        let tags = packed.ncols();
        let packed = packed.as_standard_layout();
        let packed = packed.as_slice().expect("it is in standard layout");
        let mut unpacked = Array2::zeros((packing.steps(), tags));
        let mut workspace = Workspace::default();
        let mut results = Vec::with_capacity(batch.len());
        for (rank, &place) in packing.order().iter().enumerate() {
            let fragment = &fragments[batch[place]];
            let rows = packing.rows_of(rank).skip(fragment.tokens.start - fragment.window().start);
            let mut emissions = unpacked.slice_mut(s![..fragment.tokens.len(), ..]);
            let values = emissions.as_slice_mut().expect("whole rows are contiguous");
            for (token, row) in values.chunks_exact_mut(tags).zip(rows) {
                token.copy_from_slice(&packed[row * tags..][..tags]);
            }
            results.push((batch[place], work(fragment, emissions, &mut workspace)));
        }
        Ok(results)
    }

    /// The packed emissions of some windows: each the index of a sentence, and some of its tokens.
    fn emissions(&self, windows: &[(usize, Range<usize>)]) -> Result<(Packing, Array2<f32>)> {
        if is_set(self.interrupt) {
            return Err(Error::Interrupted);
        }
        let part = |(index, tokens): &(usize, Range<usize>)| {
            part_of(&self.sentences[*index].tokens, tokens.clone())
        };
        let parts: Vec<Sentence> = windows.iter().map(part).collect();
        self.prepared.backend.emissions_with(&Vec::from_iter(&parts), &self.vectors, windows)
    }

    /// Where the fragment of sentence `index` that starts at token `start` ends.
    fn end_of_fragment(&self, index: usize, start: usize) -> Result<usize> {
        let sentence = self.sentences[index];
        if sentence.tokens.len() - start <= FRAGMENT_TOKENS {
            return Ok(sentence.tokens.len());
        }
        let probe = start + FRAGMENT_TOKENS - 2 * CONTEXT..start + FRAGMENT_TOKENS;
        let (_, emissions) = self.emissions(&[(index, probe.clone())])?;
        let PreparedModel { model, crfs, .. } = self.prepared;
        let outermost = model.levels() - 1;
        let emissions = Emissions::new(model.head().of_level(emissions.view(), outermost));
        let best = crfs.plain[outermost].viterbi(emissions, &mut Workspace::default());
        let path = best.map_or_else(Vec::new, |best| best.tags);
        let tags = model.tag_set().tags();
        // A cut is best with no span at all beside it, and then near the middle of the probe.
        let cost = |&t: &usize| {
            let [before, after] = [t - 1, t].map(|t| tags[path[t] as usize]);
            let is_joined = sentence.masks.binary_search(&(probe.start + t, Mask::Join)).is_ok();
            let in_spans = [before, after].iter().filter(|tag| tag.role != Role::Outside).count();
            (is_joined, before.is_continued_by(after), in_spans, t.abs_diff(CONTEXT))
        };
        let candidates = CONTEXT / 2..path.len().saturating_sub(CONTEXT / 2);
        let cut = probe.start + candidates.min_by_key(cost).unwrap_or(CONTEXT);
        Ok(span_across(&sentence.constraints, cut).map_or(cut, |span| span.end))
    }
}

fn is_set(flag: Option<&AtomicBool>) -> bool {
    flag.is_some_and(|flag| flag.load(Ordering::Relaxed))
}

/// Some tokens of a sentence, with their extra columns.
fn part_of(sentence: &Sentence, tokens: Range<usize>) -> Sentence {
    if tokens.len() == sentence.len() {
        return sentence.clone();
    }
    let ranges: Vec<_> = tokens.clone().map(|t| sentence.range(t)).collect();
    let columns = |t| (0..sentence.columns()).map(move |c| sentence.column_as_written(c, t));
    Sentence::from_ranges(sentence.text(), &ranges).with_columns(tokens.flat_map(columns))
}
