//! The model that training starts from.

use std::sync::{Arc, Mutex};

use super::ensemble::name_in_member;
use super::{Architecture, Model, ModelSpec, Weights};
use crate::config::settings::InnerScheme;
use crate::config::{Config, Settings};
use crate::corpus::{Corpus, Sentence};
use crate::error::{Error, Result};
use crate::features::{Features, FitSources, Fitted, Gazetteer, TeacherTable, VectorCache};
use crate::message::{Advice, message};
use crate::nn::QuantizedWeights;
use crate::tags::{Nesting, Scheme, TagSet};
use crate::text::TextRules;
use crate::transformer::Transformer;

const TOKEN_TABLE: &str = "embedding.weight";

/// The pretrained inputs that the settings name.
pub(crate) struct Opened<'a> {
    pub transformer: Option<Arc<Transformer>>,
    pub vectors: Option<&'a VectorCache<'a>>,
}

/// What a student has beside its labelled corpus.
pub(crate) struct Student<'a> {
    pub teacher: &'a Model,
    pub unlabelled: &'a mut (dyn Iterator<Item = Result<Sentence>> + Send),
}

impl Model {
    /// A model for `corpus` with random weights, but for any pretrained vectors. `config` is resolved.
    pub(crate) fn untrained(
        config: Config,
        rules: TextRules,
        nesting: Nesting,
        corpus: &Corpus,
        opened: Opened,
    ) -> Result<(Self, Fitted)> {
        let scheme = match config.settings().head.scheme {
            InnerScheme::Bioes => Some(Scheme::Bioes),
            InnerScheme::Bio => Some(Scheme::Bio),
            InnerScheme::Data => None,
        };
        let tags = TagSet::fit(corpus, scheme)?.with_nesting(nesting).map_err(Error::config)?;
        let sources =
            FitSources { read_vectors: true, cache: opened.vectors, ..FitSources::default() };
        Self::from_sources(config, rules, tags, corpus, opened.transformer, sources)
    }

    /// As [`untrained`](Self::untrained), with the teacher's tags and token vectors, and with
    /// vocabularies that cover the unlabelled text too.
    pub(crate) fn student(
        mut config: Config,
        rules: TextRules,
        corpus: &Corpus,
        opened: Opened,
        student: Student,
    ) -> Result<(Self, Fitted)> {
        let teacher = student.teacher;
        let scheme = match teacher.spec.features.settings.head.scheme {
            InnerScheme::Bioes => "bioes",
            InnerScheme::Bio => "bio",
            InnerScheme::Data => "data",
        };
        config.set("head.scheme", scheme)?;

        let unlabelled = Mutex::new(student.unlabelled);
        let visit_unlabelled = |visit: &mut dyn FnMut(&Sentence)| {
            for sentence in &mut **unlabelled.lock().expect("no visit has panicked") {
                visit(&sentence?);
            }
            Ok(())
        };
        let weights = teacher.float_weights();
        let has_tokens = teacher.spec.architecture.token_size() > 0;
        let embedding = has_tokens.then(|| weights.get(TOKEN_TABLE).view());
        let sources = FitSources {
            read_vectors: true,
            cache: opened.vectors,
            unlabelled: Some(&visit_unlabelled),
            teacher: Some(TeacherTable { features: &teacher.spec.features, embedding }),
        };
        Self::from_sources(
            config,
            rules,
            teacher.spec.tags.clone(),
            corpus,
            opened.transformer,
            sources,
        )
    }

    fn from_sources(
        mut config: Config,
        rules: TextRules,
        tags: TagSet,
        corpus: &Corpus,
        transformer: Option<Arc<Transformer>>,
        sources: FitSources,
    ) -> Result<(Self, Fitted)> {
        let settings = config.settings();
        if settings.vectors.frozen && !settings.has_vectors() {
            let cause = "vectors.frozen is set, but there are no vectors: give them with ";
            return Err(Error::config(message![cause, Advice::Option("vectors")]));
        }
        let gazetteers = settings.gazetteers.paths.iter().map(|path| Gazetteer::read(path, &rules));
        let gazetteers = gazetteers.collect::<Result<_>>()?;
        let columns = columns_read(&settings, corpus);
        let mut features = Features::new(settings, rules, gazetteers, columns);
        if let Some(transformer) = transformer {
            features.share_transformer(transformer, &mut config)?;
        }
        let mut fitted = features.fit(corpus, sources)?;

        let token_size = match &fitted.vectors {
            Some(vectors) => vectors.values.ncols(),
            None => features.settings.tokens.size,
        };
        let mut model = Self::random(config, features, tags, token_size, corpus)?;
        if let Some(vectors) = &mut fitted.vectors {
            let values = std::mem::take(&mut vectors.values);
            for member in 0..model.spec.architecture.members {
                let name = name_in_member(member, TOKEN_TABLE);
                let table = Arc::make_mut(&mut model.weights).get_mut(&name);
                for &(to, from) in &vectors.rows {
                    table.row_mut(to).assign(&values.row(from));
                }
            }
        }
        Ok((model, fitted))
    }

    /// It refuses, before any training, a model that could not be trained on `corpus`.
    pub(super) fn random(
        config: Config,
        features: Features,
        tags: TagSet,
        token_size: usize,
        corpus: &Corpus,
    ) -> Result<Self> {
        let training = features.settings.training.clone();
        Self::from_parts(config, features, tags, token_size, |architecture| {
            architecture.check_memory(&training, corpus)?;
            Ok(Weights::random(architecture, training.seed))
        })
    }

    /// A model with these inputs and tags, the layers that `config` describes, and the `weights` that
    /// are made for those. It refuses one that could not be saved and loaded again.
    pub(crate) fn from_parts(
        config: Config,
        features: Features,
        tags: TagSet,
        token_size: usize,
        weights: impl FnOnce(&Architecture) -> Result<Weights>,
    ) -> Result<Self> {
        let architecture =
            Architecture::new(&features, token_size, &tags).map_err(Error::config)?;
        let weights = weights(&architecture)?;
        let quantized = QuantizedWeights::new();
        let spec = ModelSpec { config, features, tags, architecture, quantized };
        spec.check_config(&weights)
            .map_err(|fault| Error::config(format!("the model cannot be built: {fault}")))?;

        let model = Self::new(Arc::new(spec), weights);
        if !model.fits_in_a_file() {
            return Err(Error::config(
                "the tokens and gazetteers pass the 90 MB that a model file can hold of them",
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
