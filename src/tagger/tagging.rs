//! The way from inputs to results: sentences, batches, decoding, and what to hide.

use std::io;

use ndarray::{Array2, ArrayViewMut2, Axis};

use super::assembly::Assembly;
use super::decode::{Decoded, Decoder};
use super::fragments::{Fragment, FragmentReader};
use super::input::{Input, TagOptions};
use super::output::Tagged;
use super::sentences::{self, ConstrainedSentence};
use super::tagger::Tagger;
use crate::corpus::Sentence;
use crate::crf::Workspace;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::features::batch;
use crate::tags::Task;

impl Tagger {
    /// Whether the sentences of a document are each other's context, as for a transformer.
    pub(crate) fn reads_documents(&self) -> bool {
        let slow = self.fallback.as_ref().map(|fallback| &fallback.slow);
        [&self.prepared].into_iter().chain(slow).any(|own| own.backend.has_transformer())
    }

    /// How many bytes of text are enough to keep one thread, or the GPU, busy for a moment.
    pub(crate) fn batch_bytes(&self) -> usize {
        match self.prepared.device {
            _ if self.reads_documents() => 1 << 13,
            Device::Cpu => 1 << 16,
            _ => 1 << 20,
        }
    }

    /// Tags a text of any length, or a [`Sentence`] of ready tokens.
    ///
    /// # Errors
    ///
    /// If the model needs extra columns that the input lacks, a pinned span is not made of whole
    /// tokens, no path meets the constraints, or the device fails.
    pub fn tag<'a>(&'a self, input: impl Into<Input<'a>>) -> Result<Tagged<'a>> {
        self.tag_with(input, &TagOptions::default())
    }

    /// As [`tag`](Self::tag), with options.
    ///
    /// # Errors
    ///
    /// As for that, or if an option is out of range.
    pub fn tag_with<'a>(
        &'a self,
        input: impl Into<Input<'a>>,
        options: &TagOptions,
    ) -> Result<Tagged<'a>> {
        self.tag_group(&[&[input.into()]], options).remove(0)
    }

    /// What [`tag_with`](Self::tag_with) gives for each input, but in batches and on all threads.
    pub fn tag_many<'a>(
        &'a self,
        inputs: impl IntoIterator<Item: Into<Input<'a>>>,
        options: &TagOptions,
    ) -> Vec<Result<Tagged<'a>>> {
        let inputs: Vec<Input> = inputs.into_iter().map(Into::into).collect();
        let documents: Vec<&[Input]> = inputs.chunk_by(|_, next| next.continues_document).collect();
        let size = |document: &&[Input]| document.iter().map(|input| input.text().len()).sum();
        let sizes: Vec<usize> = documents.iter().map(size).collect();
        let order = Vec::from_iter(0..documents.len());
        let groups = batch::group(&order, &sizes, usize::MAX, 2 * self.batch_bytes());
        let tag =
            |group: &Vec<usize>| self.tag_group(&documents[group[0]..][..group.len()], options);
        self.threads.map(&groups, tag).into_iter().flatten().collect()
    }

    /// The network's score of each of [`Model::labels`](crate::Model::labels) at each token, as `[token, tag]`, for a
    /// [`Crf`](crate::Crf) of your own. The input is read as one sentence, and a model by character
    /// has a row for each character. No temperature, mask, pin or rule is applied.
    ///
    /// # Errors
    ///
    /// If the model needs extra columns that the input lacks, or the device fails.
    pub fn emissions<'a>(&self, input: impl Into<Input<'a>>) -> Result<Array2<f32>> {
        let sentences = sentences::cut(&input.into(), self.model(), false)?;
        let emissions = self.emissions_of(&sentences)?.pop();
        Ok(emissions.unwrap_or_else(|| Array2::zeros((0, self.model().labels().len()))))
    }

    /// The same for sentences in the model's own tokens, each read with its document.
    pub(crate) fn sentence_emissions(&self, sentences: &[Sentence]) -> Result<Vec<Array2<f32>>> {
        let sentences: Vec<_> = sentences.iter().map(ConstrainedSentence::unconstrained).collect();
        self.emissions_of(&sentences)
    }

    fn emissions_of(&self, sentences: &[ConstrainedSentence]) -> Result<Vec<Array2<f32>>> {
        let sentences = Vec::from_iter(sentences);
        let fragments = self.map_fragments(&sentences, |_, emissions, _| emissions.to_owned())?;
        let join = |fragments: Vec<Array2<f32>>| {
            let mut whole = Array2::zeros((0, self.model().labels().len()));
            for fragment in fragments {
                whole.append(Axis(0), fragment.view()).expect("each has a column for each tag");
            }
            whole
        };
        Ok(fragments.into_iter().map(join).collect())
    }

    /// For each sentence, what `work` makes of each of its fragments and their emissions.
    pub(super) fn map_fragments<R: Send>(
        &self,
        sentences: &[&ConstrainedSentence],
        work: impl Fn(&Fragment, ArrayViewMut2<f32>, &mut Workspace<f32>) -> R + Sync,
    ) -> Result<Vec<Vec<R>>> {
        let interrupt = self.interrupt.as_deref();
        FragmentReader::new(&self.prepared, sentences, &self.threads, interrupt)?.map(work)
    }

    pub(super) fn decoder(&self) -> Decoder<'_> {
        let recall_bonus = self.recall_bonus.as_deref();
        let span_tags = &self.prepared.crfs.span_tags;
        Decoder { prepared: &self.prepared, set: &self.matcher.set, span_tags, recall_bonus }
    }

    /// Tags documents whose sentences share batches, and gives a result for each of their inputs.
    fn tag_group<'a>(
        &'a self,
        documents: &[&[Input<'a>]],
        options: &TagOptions,
    ) -> Vec<Result<Tagged<'a>>> {
        let hidden = options.hidden && self.model().task() == Task::Spans;
        let min_score = options.min_score.max(self.selection.min_score);
        let mut assemblies = self.decode_group(documents, &options.hidden(hidden)).into_iter();
        let options = options.min_score(min_score);

        let mut results = Vec::with_capacity(documents.len());
        for inputs in documents {
            let document = Vec::from_iter(assemblies.by_ref().take(inputs.len()));
            let evidence = document.iter().flatten().filter(|_| hidden).map(Assembly::evidence);
            let evidence = Vec::from_iter(evidence);
            let mut spans = self.redactor.hide(&evidence, self.model().types()).into_iter();
            results.extend(
                document.into_iter().map(|assembly| {
                    Ok(assembly?.finish(&options, spans.next().unwrap_or_default()))
                }),
            );
        }
        results
    }

    /// The decoded sentences of each input of these documents.
    pub(super) fn decode_group<'a>(
        &'a self,
        documents: &[&[Input<'a>]],
        options: &TagOptions,
    ) -> Vec<Result<Assembly<'a>>> {
        let mut cuts = Vec::with_capacity(documents.len());
        for (document, inputs) in documents.iter().enumerate() {
            for input in *inputs {
                let mut cut = sentences::prepare(input, self.model(), &self.matcher, options);
                for sentence in cut.iter_mut().flatten() {
                    sentence.document = document;
                }
                cuts.push(cut);
            }
        }
        let all: Vec<&ConstrainedSentence> = cuts.iter().flatten().flatten().collect();
        let mut decoded = match self.decode_sentences(&all, options) {
            Ok(decoded) => decoded.into_iter(),
            Err(error) => return cuts.iter().map(|_| Err(copy_of(&error))).collect(),
        };

        let (set, selection) = (&self.matcher.set, &self.selection);
        let assemble = |(input, cut): (&Input<'a>, Result<Vec<ConstrainedSentence>>)| {
            let sentences = cut?;
            // All of its results are taken, even if one is an error.
            let own: Vec<_> = decoded.by_ref().take(sentences.len()).collect();
            let decoded = own.into_iter().map(Result::from_iter).collect::<Result<_>>()?;
            Ok(Assembly { text: input.text(), set, selection, sentences, decoded })
        };
        documents.iter().copied().flatten().zip(cuts).map(assemble).collect()
    }

    /// The fragments of each sentence, as the model or its fallback decodes them.
    fn decode_sentences(
        &self,
        sentences: &[&ConstrainedSentence],
        options: &TagOptions,
    ) -> Result<Vec<Vec<Result<Decoded>>>> {
        let (decoder, own) =
            (self.decoder(), options.entropy(options.entropy || self.fallback.is_some()));
        let mut decoded = self.map_fragments(sentences, |fragment, emissions, workspace| {
            decoder.decode(fragment, emissions, &own, workspace)
        })?;
        let entropies = decoded.iter().map(|own| own.iter().flatten().map(|one| one.entropy).sum());
        for (i, slow) in self.fall_back(sentences, entropies, options)? {
            // The thresholds for what to hide are the fast model's, so its probabilities stay.
            if let Ok(fast) = &mut decoded[i][0] {
                let type_probabilities = std::mem::take(&mut fast.type_probabilities);
                decoded[i][0] = slow.map(|slow| Decoded { type_probabilities, ..slow });
            }
        }
        Ok(decoded)
    }
}

/// An error that ended a whole group, for one of its inputs.
fn copy_of(error: &Error) -> Error {
    match error {
        Error::Io { path, cause } => Error::io(path)(match cause.raw_os_error() {
            Some(number) => io::Error::from_raw_os_error(number),
            None => io::Error::new(cause.kind(), cause.to_string()),
        }),
        Error::Device(message) => Error::Device(message.clone()),
        Error::Interrupted => Error::Interrupted,
        other => Error::Input(other.message()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_input_gets_the_kind_of_error_that_ended_its_group() {
        let full = Error::io("vectors".as_ref())(io::ErrorKind::StorageFull.into());
        let is_full = |cause: &io::Error| cause.kind() == io::ErrorKind::StorageFull;
        assert!(matches!(copy_of(&full), Error::Io { cause, .. } if is_full(&cause)));
        assert_eq!(copy_of(&full).to_string(), full.to_string());
    }
}
