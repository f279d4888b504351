//! A model made ready for inference: text in, spans out.

mod backend;
mod constraints;
mod decode;
mod dictionary;
mod dictionary_file;
mod evaluate;
mod input;
mod nbest;
mod network;
mod output;
mod passage;
mod pins;
mod span_tags;
mod statistics;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub(crate) use backend::InferenceBackend;
pub use dictionary::Entry;
pub use evaluate::{Evaluation, Review};
pub use input::{Input, TagOptions};
pub use output::{Entity, Reading, Tagged, Token};
pub(crate) use span_tags::SpanTags;
pub use statistics::{Bin, Calibration, Confusion};

use crate::features::batch;
use crate::threads::Threads;
use crate::{Device, Error, Lines, Model, Result};
use dictionary::Dictionary;
use network::Network;

/// Tags text with a model. It never changes, so threads may share it, and cloning it is cheap.
///
/// The result for a text does not depend on what else is tagged with it, or on the threads.
///
/// # Example
///
/// ```no_run
/// use bilstm_crf::{Input, TagOptions, Tagger};
///
/// let tagger = Tagger::load("news.model")?;
/// for entity in tagger.tag("王明昨天去了苏州。")?.entities {
///     println!("{} is {} with probability {:.2}", entity.text, entity.label, entity.score);
/// }
///
/// let known = Input::from("王明昨天去了苏州。").pin_chars(0..2, "PER");
/// let readings = tagger.tag_with(known, &TagOptions::default().nbest(3))?.nbest;
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone)]
pub struct Tagger {
    network: Arc<Network>,
    dictionary: Option<Arc<Dictionary>>,
    threads: Threads,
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
        let network = Arc::new(Network::new(model, device)?);
        Ok(Self { network, dictionary: None, threads: Threads::default() })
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
        let entries = entries.into_iter().map(Ok).enumerate();
        let dictionary =
            Dictionary::new(self.model(), entries, |_, message| Error::Input(message))?;
        Ok(Self { dictionary: Some(Arc::new(dictionary)), ..self })
    }

    /// As [`with_dictionary`](Self::with_dictionary), from a file with a phrase, its label and any
    /// weight on each line.
    ///
    /// # Errors
    ///
    /// As for that, with the line; or if the file cannot be read.
    pub fn with_dictionary_file(self, lines: Lines<'_>) -> Result<Self> {
        let dictionary = dictionary_file::read(lines, self.model())?;
        Ok(Self { dictionary: Some(Arc::new(dictionary)), ..self })
    }

    /// The model that it runs.
    pub fn model(&self) -> &Model {
        &self.network.model
    }

    /// Tags a text of any length, or a [`Sentence`](crate::Sentence) of ready tokens.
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
        self.tag_group(&[input.into()], options).remove(0)
    }

    /// What [`tag_with`](Self::tag_with) gives for each input, but in batches and on all threads.
    pub fn tag_many<'a>(
        &'a self,
        inputs: impl IntoIterator<Item: Into<Input<'a>>>,
        options: &TagOptions,
    ) -> Vec<Result<Tagged<'a>>> {
        let inputs: Vec<Input> = inputs.into_iter().map(Into::into).collect();
        let sizes: Vec<usize> = inputs.iter().map(|input| input.text().len()).collect();
        let order = Vec::from_iter(0..inputs.len());
        let groups = batch::group(&order, &sizes, usize::MAX, self.network.group_bytes);
        let tag = |group: &Vec<usize>| self.tag_group(&inputs[group[0]..][..group.len()], options);
        self.threads.map(&groups, tag).into_iter().flatten().collect()
    }

    /// Tags inputs whose sentences share batches.
    fn tag_group<'a>(
        &'a self,
        inputs: &[Input<'a>],
        options: &TagOptions,
    ) -> Vec<Result<Tagged<'a>>> {
        let cut = |input| passage::cut(input, self.model(), self.dictionary.as_deref(), options);
        let passages: Vec<_> = inputs.iter().map(cut).collect();
        let all: Vec<_> = passages.iter().flatten().flatten().collect();
        let decoded = self.network.read(&all, &self.threads, |piece, emissions, workspace| {
            decode::decode(&self.network, piece, emissions, options, workspace)
        });
        let mut decoded = match decoded {
            Ok(decoded) => decoded.into_iter(),
            Err(error) => {
                return inputs.iter().map(|_| Err(Error::Device(error.to_string()))).collect();
            }
        };
        let assemble = |(input, passages): (&Input<'a>, Result<Vec<_>>)| {
            let passages = passages?;
            let own: Vec<_> = decoded.by_ref().take(passages.len()).collect();
            let own = own.into_iter().map(|pieces| pieces.into_iter().collect::<Result<Vec<_>>>());
            let own = own.collect::<Result<Vec<_>>>()?;
            Ok(output::assemble(input.text(), self.model().tag_set(), &passages, &own, options))
        };
        inputs.iter().zip(passages).map(assemble).collect()
    }
}

impl fmt::Debug for Tagger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tagger").field("model", self.model()).finish_non_exhaustive()
    }
}
