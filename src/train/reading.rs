//! How the data of a run is read.

use crate::corpus::Corpus;
use crate::formats::ReadOptions;
use crate::{Config, Model};

impl Config {
    /// `options`, set to read the data that a model with these settings is trained on, starting
    /// from `init` if that is given.
    pub fn training_options(&self, mut options: ReadOptions, init: Option<&Model>) -> ReadOptions {
        options.task = self.task().or(options.task);
        options.tokenizer = self.tokenizer().or(options.tokenizer);
        match init {
            Some(model) => options.for_model(model.task(), model.text_rules(), false),
            None => options,
        }
    }

    /// `options`, set to read the dev set that goes with `train`.
    pub fn dev_options(
        &self,
        options: ReadOptions,
        init: Option<&Model>,
        train: &Corpus,
    ) -> ReadOptions {
        let options = self.training_options(options, None);
        match init {
            Some(model) => model.test_options(options),
            None => options.like(train),
        }
    }
}
