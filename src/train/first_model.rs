//! The model that a stage starts from.

use std::sync::Arc;

use super::distillation::TeacherTargets;
use super::pretrained::Pretrained;
use super::setup::Setup;
use crate::config::Config;
use crate::corpus::Corpus;
use crate::error::Result;
use crate::features::Fitted;
use crate::model::{Model, Opened, Student};
use crate::text::{TextRules, Tokenizer};
use crate::transformer::{TokenizerReading, Transformer};

pub(super) struct FirstModel {
    pub model: Model,
    pub fitted: Fitted,
}

/// All that it is made from.
pub(super) struct ModelBuilder<'a, 'p> {
    pub setup: &'a Setup,
    /// It has a value for every setting.
    pub config: &'a Config,
    pub rules: &'a TextRules,
    pub tokenizer_reading: TokenizerReading,
    pub corpus: &'a Corpus,
    pub targets: Option<&'a TeacherTargets>,
    pub pretrained: &'a mut Pretrained<'p>,
}

impl ModelBuilder<'_, '_> {
    pub fn build(&mut self) -> Result<FirstModel> {
        let (config, mut rules) = (self.config.clone(), self.rules.clone());
        let transformer = self.transformer()?;
        let opened = Opened { transformer, vectors: self.pretrained.vectors.as_ref() };
        let (model, fitted) = match (&self.setup.init, self.targets) {
            (Some(old), rehearsed) => old.grow(config, rules, self.corpus, rehearsed.is_some())?,
            (None, Some(targets)) => {
                rules.simplified_forms.extend(&targets.characters);
                let count_swaps = config.settings().distillation.count_swaps;
                let unlabelled = &mut targets.unlabelled_sentences(count_swaps);
                let student = Student { teacher: &targets.teacher, unlabelled };
                Model::student(config, rules, self.corpus, opened, student)?
            }
            (None, None) => {
                Model::untrained(config, rules, self.setup.nesting, self.corpus, opened)?
            }
        };
        model.check_corpus(self.corpus)?;
        Ok(FirstModel { model, fitted })
    }

    /// The frozen encoder, if the model has one.
    pub fn transformer(&mut self) -> Result<Option<Arc<Transformer>>> {
        if let Some(old) = &self.setup.init {
            return Ok(old.spec.features.transformer.clone());
        }
        let settings = self.config.settings();
        if settings.has_transformer() && self.pretrained.encoded.transformer.is_none() {
            let by_character = self.rules.tokenizer() == Tokenizer::Char;
            let opened =
                Transformer::open(&settings.transformer, by_character, self.tokenizer_reading)?;
            self.pretrained.encoded.transformer = Some(Arc::new(opened));
        }
        Ok(self.pretrained.encoded.transformer.clone())
    }
}
