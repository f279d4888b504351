//! A model file says some things twice. These checks refuse one that contradicts itself.

use super::ModelSpec;
use super::architecture::Head;
use super::archive::Fault;
use crate::config::settings::InnerScheme;
use crate::nn::Weights;
use crate::tags::{Scheme, Task};

impl ModelSpec {
    /// Names the first setting that the rest of the model does not bear out.
    pub(super) fn check_config(&self, weights: &Weights) -> Result<(), Fault> {
        let settings = &self.features.settings;
        let tokenizer = self.features.rules.tokenizer();
        let token_size = self.architecture.token_size();
        let scheme = match settings.head.scheme {
            _ if self.tags.task() == Task::Labels => None,
            InnerScheme::Bioes => Some(Scheme::Bioes),
            InnerScheme::Bio => Some(Scheme::Bio),
            InnerScheme::Data => None,
        };
        let of_head = weights.0.iter().filter(|(name, _)| name.contains(Head::PREFIX));
        let mut crf_scores = of_head.flat_map(|(_, scores)| scores);

        // The key, whether it agrees, and with what.
        let checks = [
            ("task", self.config.task().is_none_or(|task| task == self.tags.task()), "tag_set"),
            ("head.scheme", scheme.is_none_or(|scheme| scheme == self.tags.scheme()), "tag_set"),
            (
                "head.levels",
                self.tags.task() != Task::Spans
                    || [0, self.tags.nesting().levels].contains(&settings.head.levels),
                "tag_set",
            ),
            (
                "text.tokenizer",
                self.config.tokenizer().is_none_or(|stated| stated == tokenizer),
                "text_rules",
            ),
            (
                "gazetteers.paths",
                settings.gazetteers.paths.len() == self.features.gazetteers.len(),
                "gazetteers",
            ),
            (
                "columns.sizes",
                settings.columns.sizes.iter().skip(self.features.columns).all(|&size| size == 0),
                "columns",
            ),
            (
                "tokens.size",
                settings.has_vectors() || settings.tokens.size == token_size,
                "embedding.weight",
            ),
            (
                "vectors.size",
                !settings.has_vectors() || [0, token_size].contains(&settings.vectors.size),
                "embedding.weight",
            ),
            (
                "head.kind",
                !self.architecture.head.frozen || crf_scores.all(|&score| score == 0.0),
                "crf.transitions",
            ),
        ];
        match checks.into_iter().find(|&(_, agrees, _)| !agrees) {
            Some((key, _, part)) => Err(format!("{key} in its config contradicts its {part}")),
            None => Ok(()),
        }
    }
}
