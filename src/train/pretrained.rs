//! The pretrained inputs of a run. Each is read, or computed, once for all its stages and folds.

use std::fs;
use std::sync::Arc;

use crate::config::Settings;
use crate::control::Control;
use crate::corpus::{Corpus, Sentence};
use crate::cuda::transformer::GpuEncoder;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::features::{TokenVectors, VectorCache};
use crate::model::Model;
use crate::threads::Threads;
use crate::transformer::{LayerRunner, Transformer, download_missing, locate};

pub(super) struct Pretrained<'a> {
    pub encoded: Encoded,
    /// Present if several models will start from the vectors.
    pub vectors: Option<VectorCache<'a>>,
    device: Device,
    threads: &'a Threads,
}

/// What a run can hand to the next, if that has the same sentences.
#[derive(Default)]
pub(super) struct Encoded {
    pub transformer: Option<Arc<Transformer>>,
    /// Its output for the labelled sentences.
    pub labelled: Option<TokenVectors>,
}

impl<'a> Pretrained<'a> {
    pub fn new(device: Device, threads: &'a Threads) -> Self {
        Self { encoded: Encoded::default(), vectors: None, device, threads }
    }

    /// The output of the model's transformer, if it has one, for `labelled`, which is always the same
    /// corpus, and then for `more` sentences that each stand alone. If training recases sentences, it
    /// has a recased copy of each too.
    pub fn encode_training(
        &mut self,
        model: &Model,
        labelled: &Corpus,
        more: Vec<Sentence>,
        control: &mut Control,
    ) -> Result<TokenVectors> {
        if let Some(known) = self.encoded.labelled.as_ref().filter(|_| more.is_empty()) {
            return Ok(known.clone());
        }
        let alone = |(i, sentence): (usize, Sentence)| sentence.in_document(usize::MAX - i);
        let more = Vec::from_iter(more.into_iter().enumerate().map(alone));
        let sentences = Vec::from_iter(labelled.sentences().iter().chain(&more));
        let recasing = &model.spec.features.settings.recasing;
        let needs_copies = model.spec.features.transformer.is_some() && recasing.total() > 0.0;
        let (cases, copies) = recasing.copies(if needs_copies { &sentences } else { &[] });
        let vectors = self.encode(model, sentences.into_iter().chain(&copies), control)?;
        let vectors = vectors.with_copies(cases);
        Ok(self.encoded.labelled.insert(vectors).clone())
    }

    pub fn encode<'s>(
        &self,
        model: &Model,
        sentences: impl IntoIterator<Item = &'s Sentence>,
        control: &mut Control,
    ) -> Result<TokenVectors> {
        let features = &model.spec.features;
        let on_gpu = match &features.transformer {
            Some(transformer) if self.device != Device::Cpu => {
                Some(GpuEncoder::on(self.device, &transformer.encoder)?)
            }
            _ => None,
        };
        let runner = on_gpu.as_ref().map(|encoder| encoder as &dyn LayerRunner);
        let sentences = Vec::from_iter(sentences);
        let documents = Vec::from_iter(sentences.iter().map(|sentence| sentence.document()));
        features.encode(&sentences, &documents, runner, self.threads, control)
    }
}

/// Downloads or finds the files that the settings name, so that a mistyped path waits for no work.
pub(super) fn fetch(settings: &Settings, control: &mut Control) -> Result<()> {
    download_missing(settings, control)?;
    if settings.has_vectors() {
        locate(&settings.vectors.path)?;
    }
    for path in &settings.gazetteers.paths {
        fs::metadata(path).map_err(Error::io(path.as_ref()))?;
    }
    Ok(())
}
