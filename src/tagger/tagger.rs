//! The public [`Tagger`]: its settings, and the way from inputs to results.

use std::fmt;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ndarray::{Array2, ArrayViewMut2, Axis};

use super::assembly::Assembly;
use super::decode::Decoder;
use super::dictionary::{Dictionary, Entry};
use super::dictionary_file;
use super::fragments::{Fragment, FragmentReader};
use super::input::{Input, TagOptions, check_min_score};
use super::output::Tagged;
use super::prepared::PreparedModel;
use super::recall::Recall;
use super::sentences::{self, ConstrainedSentence};
use crate::corpus::Sentence;
use crate::crf::Workspace;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::features::batch;
use crate::io::text::Lines;
use crate::model::Model;
use crate::threads::Threads;

/// Tags text with a model. It never changes, so threads may share it, and cloning it is cheap.
///
/// The result for a document does not depend on the threads, or on what else is tagged with it. On
/// a GPU that holds but for rounding, as the size of a batch picks the kernel of its products.
///
/// # Example
///
/// ```
/// # use bilstm_crf::{Config, Corpus, ReadOptions, Trainer};
/// # let pairs = vec![(["Ada", "left", "Oslo"], ["B-PER", "O", "B-LOC"]); 80];
/// # let corpus = Corpus::from_pairs(pairs, &ReadOptions::default())?;
/// # let mut config = Config::default();
/// # config.set("training.epochs", 8)?;
/// # let model = Trainer::new(config).train(&corpus, None)?;
/// use bilstm_crf::{Input, Tagger};
///
/// let tagger = Tagger::new(model)?; // or Tagger::load("news.model")?
/// for entity in tagger.tag("Ada left Oslo")?.entities {
///     println!("{} is {} with probability {:.2}", entity.text, entity.label, entity.score);
/// }
///
/// let known = Input::from("Ada left Oslo").pin(9..13, "PER");
/// assert_eq!(tagger.tag(known)?.masked(), "[PER] left [PER]");
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone)]
pub struct Tagger {
    prepared: Arc<PreparedModel>,
    pub(super) dictionary: Option<Arc<Dictionary>>,
    /// What the best path gains for each token with each tag.
    recall_bonus: Option<Arc<[f32]>>,
    pub(super) min_score: f64,
    interrupt: Option<Arc<AtomicBool>>,
    pub(super) threads: Threads,
}

impl Tagger {
    /// A tagger that runs on the CPU.
    ///
    /// # Errors
    ///
    /// As for [`on`](Self::on), which has none for the CPU.
    pub fn new(model: Model) -> Result<Self> {
        Self::on(model, Device::Cpu)
    }

    /// A tagger whose network runs on `device`. Paths and scores are always found on the CPU.
    ///
    /// # Errors
    ///
    /// If the device, or a library that it needs, is missing.
    pub fn on(model: Model, device: Device) -> Result<Self> {
        Ok(Self {
            prepared: Arc::new(PreparedModel::new(model, device)?),
            dictionary: None,
            recall_bonus: None,
            min_score: 0.0,
            interrupt: None,
            threads: Threads::default(),
        })
    }

    /// A tagger on the CPU for the model in this file.
    ///
    /// # Errors
    ///
    /// As for [`Model::load`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Model::load(path)?)
    }

    /// Works on so many threads of its own, and not on rayon's current pool.
    ///
    /// # Errors
    ///
    /// If the count is 0 or above 1,024, or the threads cannot be started.
    pub fn with_threads(self, count: usize) -> Result<Self> {
        Ok(Self { threads: Threads::new(count)?, ..self })
    }

    /// Applies these entries to all that it tags, in place of any earlier dictionary. Matches are
    /// leftmost and longest, on token boundaries, and never within a pinned span.
    ///
    /// # Errors
    ///
    /// If an entry is empty, has a label that the model lacks, or contradicts another.
    pub fn with_dictionary(self, entries: impl IntoIterator<Item = Entry>) -> Result<Self> {
        let mut dictionary = Dictionary::new(self.model());
        for entry in entries {
            dictionary.add(&entry, self.model()).map_err(Error::input)?;
        }
        Ok(Self { dictionary: Some(Arc::new(dictionary)), ..self })
    }

    /// As [`with_dictionary`](Self::with_dictionary), from what would be a file called `name`,
    /// with a phrase, its label and any weight on each line.
    ///
    /// # Errors
    ///
    /// As for that, with the line; or if the file cannot be read.
    pub fn with_dictionary_file(
        self,
        reader: impl Read + Send,
        name: &str,
        encoding: Option<&str>,
    ) -> Result<Self> {
        let dictionary = dictionary_file::read(Lines::new(reader, name, encoding)?, self.model())?;
        Ok(Self { dictionary: Some(Arc::new(dictionary)), ..self })
    }

    /// Chooses the best path with a bonus for entities, in place of any earlier one.
    /// Scores, marginals and n-best readings stay those of the model.
    ///
    /// # Errors
    ///
    /// If the model finds no entities, lacks a type that is named, or a bonus is beyond ±1,000.
    pub fn with_recall(self, recall: &Recall) -> Result<Self> {
        let bonus = recall.by_tag(self.model().tag_set(), self.model().temperature())?;
        Ok(Self { recall_bonus: Some(bonus.into()), ..self })
    }

    /// Drops the entities whose score is lower from all that it finds, in evaluation too.
    ///
    /// # Errors
    ///
    /// If it is not from 0 to 1.
    pub fn with_min_score(self, min_score: f64) -> Result<Self> {
        check_min_score(min_score)?;
        Ok(Self { min_score, ..self })
    }

    /// Once `flag` is set, its work stops within a batch, and gives an error for what is left.
    #[must_use]
    pub fn with_interrupt(self, flag: Arc<AtomicBool>) -> Self {
        Self { interrupt: Some(flag), ..self }
    }

    /// The model that it runs.
    pub fn model(&self) -> &Model {
        &self.prepared.model
    }

    /// Whether the sentences of a document are each other's context, as for a transformer.
    pub(crate) fn reads_documents(&self) -> bool {
        self.prepared.backend.has_transformer()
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

    /// The network's score of each of [`Model::labels`] at each token, as `[token, tag]`, for a
    /// [`Crf`](crate::Crf) of your own. The input is read as one sentence, and a model by character
    /// has a row for each character. No temperature, mask, pin or dictionary is applied.
    ///
    /// # Errors
    ///
    /// If the model needs extra columns that the input lacks, or the device fails.
    pub fn emissions<'a>(&self, input: impl Into<Input<'a>>) -> Result<Array2<f32>> {
        let mut input = input.into();
        input.pins.clear();
        let options = TagOptions::default().split(false);
        let sentences = sentences::cut(&input, self.model(), None, &options)?;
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
        Decoder { prepared: &self.prepared, recall_bonus: self.recall_bonus.as_deref() }
    }

    /// Tags documents whose sentences share batches, and gives a result for each of their inputs.
    fn tag_group<'a>(
        &'a self,
        documents: &[&[Input<'a>]],
        options: &TagOptions,
    ) -> Vec<Result<Tagged<'a>>> {
        let mut cuts = Vec::with_capacity(documents.len());
        for (document, inputs) in documents.iter().enumerate() {
            for input in *inputs {
                let mut cut =
                    sentences::cut(input, self.model(), self.dictionary.as_deref(), options);
                for sentence in cut.iter_mut().flatten() {
                    sentence.document = document;
                }
                cuts.push(cut);
            }
        }
        let all: Vec<&ConstrainedSentence> = cuts.iter().flatten().flatten().collect();
        let decoder = self.decoder();
        let decoded = self.map_fragments(&all, |fragment, emissions, workspace| {
            decoder.decode(fragment, emissions, options, workspace)
        });
        let mut decoded = match decoded {
            Ok(decoded) => decoded.into_iter(),
            Err(error) => return cuts.iter().map(|_| Err(copy_of(&error))).collect(),
        };

        let set = self.model().tag_set();
        let options = &options.min_score(options.min_score.max(self.min_score));
        let assemble = |(input, cut): (&Input<'a>, Result<Vec<ConstrainedSentence>>)| {
            let sentences = &cut?;
            // All of its results are taken, even if one is an error.
            let own: Vec<_> = decoded.by_ref().take(sentences.len()).collect();
            let own: Result<Vec<Vec<_>>> = own.into_iter().map(Result::from_iter).collect();
            Ok(Assembly { text: input.text(), set, sentences, decoded: &own?, options }.finish())
        };
        documents.iter().copied().flatten().zip(cuts).map(assemble).collect()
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

impl fmt::Debug for Tagger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tagger").field("model", self.model()).finish_non_exhaustive()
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
