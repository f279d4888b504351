//! The model that training starts from.

use std::sync::Arc;

use ndarray::s;

use super::{Architecture, Config, Model, ModelSpec, Weights};
use crate::config::Settings;
use crate::config::settings::InnerScheme;
use crate::data::{Corpus, Scheme, TagSet};
use crate::features::{Features, Fitted, Gazetteer};
use crate::text::TextRules;
use crate::{Error, Result};

impl Model {
    /// A model for `corpus` with random weights, but for any pretrained vectors. `config` is resolved.
    pub(crate) fn untrained(
        config: Config,
        rules: TextRules,
        corpus: &Corpus,
    ) -> Result<(Self, Fitted)> {
        let settings = config.settings();
        if settings.vectors.frozen && !settings.has_vectors() {
            return Err(Error::Config(
                "vectors.frozen is set, but there are no vectors: give them with --vectors".into(),
            ));
        }
        let tags = TagSet::fit(
            corpus,
            match settings.head.scheme {
                InnerScheme::Bioes => Some(Scheme::Bioes),
                InnerScheme::Bio => Some(Scheme::Bio),
                InnerScheme::Data => None,
            },
        )?;
        let gazetteers = settings.gazetteers.paths.iter().map(|path| Gazetteer::read(path, &rules));
        let (gazetteers, columns) =
            (gazetteers.collect::<Result<_>>()?, columns_read(&settings, corpus));
        let mut features = Features::new(settings, rules, gazetteers, columns);
        let mut fitted = features.fit(corpus, true)?;

        let size =
            fitted.vectors.as_ref().map_or(features.settings.tokens.size, |v| v.values.ncols());
        let mut model = Self::random(config, features, tags, size)?;
        if let Some(vectors) = &mut fitted.vectors {
            let table = Arc::make_mut(&mut model.weights).get_mut("embedding.weight");
            let values = std::mem::take(&mut vectors.values);
            vectors.rows.iter().for_each(|&(to, from)| table.row_mut(to).assign(&values.row(from)));
        }
        Ok((model, fitted))
    }

    /// This model with random rows added for the new tokens, features and tags of `corpus`.
    pub(crate) fn grown(&self, config: Config, corpus: &Corpus) -> Result<(Self, Fitted)> {
        let tags = self.spec.tags.grow(corpus)?;
        let mut features = Features { settings: config.settings(), ..self.spec.features.clone() };
        let fitted = features.fit(corpus, false)?;
        let size = self.spec.architecture.tables.first().map_or(0, |table| table.size);
        let mut model = Self::random(config, features, tags, size)?;
        for ((_, new), (_, old)) in
            Arc::make_mut(&mut model.weights).0.iter_mut().zip(&self.weights.0)
        {
            new.slice_mut(s![..old.nrows(), ..old.ncols()]).assign(old);
        }
        Ok((model, fitted))
    }

    fn random(config: Config, features: Features, tags: TagSet, token_size: usize) -> Result<Self> {
        let architecture =
            Architecture::new(&features, token_size, &tags).map_err(Error::Config)?;
        let weights = Arc::new(Weights::random(&architecture, features.settings.training.seed));
        let spec = Arc::new(ModelSpec { config, features, tags, architecture });
        let model = Self { spec, weights, temperature: 1.0 };
        if !model.encode().fits() {
            return Err(Error::Config(
                "the tokens and gazetteers pass the 90 MB that a model file can hold of them"
                    .into(),
            ));
        }
        Ok(model)
    }
}

/// How many extra columns a model with these settings reads.
fn columns_read(settings: &Settings, corpus: &Corpus) -> usize {
    let embedded =
        settings.columns.sizes.iter().rposition(|&size| size > 0).map_or(0, |last| last + 1);
    let present = corpus.sentences().iter().map(|sentence| sentence.columns()).min().unwrap_or(0);
    embedded.max(if settings.sparse.columns { present.min(64) } else { 0 })
}
