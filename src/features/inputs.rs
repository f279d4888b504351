//! Which inputs a model has, and their vocabularies.

use std::sync::Arc;

use super::gazetteer::Gazetteer;
use super::source::Source;
use super::vocabulary::{UNKNOWN_TOKEN, Vocabulary};
use crate::config::Settings;
use crate::config::settings::CharacterKind;
use crate::text::TextRules;
use crate::transformer::Transformer;

/// All that a model knows about text.
#[derive(Clone, Debug)]
pub(crate) struct Features {
    pub settings: Settings,
    pub rules: TextRules,
    pub gazetteers: Vec<Gazetteer>,
    /// How many extra columns a sentence must have.
    pub columns: usize,
    /// The string of each row of the token table. It is empty where a file held only the key.
    pub tokens: Vec<String>,
    /// In the order of `Architecture::all_tables`.
    pub inputs: Vec<(Source, Vocabulary)>,
    pub transformer: Option<Arc<Transformer>>,
}

impl Features {
    /// With nothing in its vocabularies yet, and with its transformer not yet read.
    pub fn new(
        settings: Settings,
        rules: TextRules,
        gazetteers: Vec<Gazetteer>,
        columns: usize,
    ) -> Self {
        let sources = sources(&settings, gazetteers.len(), columns);
        let inputs = sources.into_iter().map(|source| (source, Vocabulary::default())).collect();
        let tokens = vec![UNKNOWN_TOKEN.into()];
        Self { settings, rules, gazetteers, columns, tokens, inputs, transformer: None }
    }

    /// [`tokens`](Self::tokens) as a file may show them, so that it is no list of the names in its
    /// data. Characters say little, and PyTorch needs all those of the textbook model.
    pub fn readable_tokens(&self) -> Vec<&str> {
        let has_tokens_alone = self.inputs.len() == 1 && self.transformer.is_none();
        let is_plain = has_tokens_alone && !self.settings.automatic && !self.settings.text.fold;
        let is_readable =
            |token: &str| is_plain || token == UNKNOWN_TOKEN || token.chars().count() == 1;
        self.tokens.iter().map(|token| if is_readable(token) { token } else { "" }).collect()
    }

    /// That of the token table, if there is one.
    pub(super) fn token_vocabulary(&self) -> Option<&Vocabulary> {
        let (source, vocabulary) = self.inputs.first()?;
        (*source == Source::Tokens).then_some(vocabulary)
    }
}

fn sources(settings: &Settings, gazetteers: usize, columns: usize) -> Vec<Source> {
    let has_tokens = settings.tokens.size > 0 || settings.has_vectors();
    let sparse = &settings.sparse;
    let has_sparse = sparse.context || sparse.spelling || (sparse.columns && columns > 0);

    let mut sources = Vec::new();
    if has_tokens {
        sources.push(Source::Tokens);
    }
    if settings.bigrams.size > 0 {
        sources.push(Source::Bigrams);
    }
    if settings.capitals.size > 0 {
        sources.push(Source::Capitals);
    }
    // A classic CRF has its gazetteers among its sparse features alone.
    if has_tokens || settings.has_transformer() || !has_sparse {
        sources.extend((0..gazetteers).map(Source::Gazetteer));
    }
    for (column, &size) in settings.columns.sizes.iter().enumerate() {
        if size > 0 {
            sources.push(Source::Column(column));
        }
    }
    if settings.characters.kind != CharacterKind::None {
        sources.push(Source::Characters);
    }
    if has_sparse {
        sources.push(Source::Sparse);
    }
    sources
}
