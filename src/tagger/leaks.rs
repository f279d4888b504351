//! What masking leaves of the entities of labelled sentences, and what else it hides.

use std::ops::ControlFlow;

use super::input::{Input, TagOptions};
use super::selection::{Selection, check_finds_entities};
use super::tagger::Tagger;
use crate::control::Control;
use crate::corpus::Corpus;
use crate::error::Result;
use crate::eval::{LeakCounter, RedactionScores};
use crate::redaction::{CONTACT_TYPES, Promise};

/// The rates that are measured beside the tagger's own.
const LEAK_RATES: [f64; 3] = [0.05, 0.02, 0.01];

impl Tagger {
    /// Masks each document of a corpus, at its leak rate and at a few others, and counts what leaks.
    /// A type that was dropped in reading the corpus is not hidden.
    ///
    /// # Errors
    ///
    /// As for [`evaluate`](Self::evaluate), or if the model finds no entities.
    pub fn evaluate_redaction(&self, corpus: &Corpus) -> Result<RedactionScores> {
        self.count_leaks(corpus, &mut Control(&mut |_| ControlFlow::Continue(())))
    }

    pub(crate) fn count_leaks(
        &self,
        corpus: &Corpus,
        control: &mut Control,
    ) -> Result<RedactionScores> {
        let model = self.model();
        check_finds_entities("redaction", model.tag_set())?;
        model.check_corpus(corpus)?;
        let kinds = self.types().iter().map(String::as_str).chain(CONTACT_TYPES);
        let kept = kinds.filter(|kind| self.selection.keeps(kind) && !corpus.leaves_out(kind));
        let mut tagger = self.clone();
        tagger.selection.labels = Some(kept.map(str::to_owned).collect());

        let own_rate = self.selection.leak_rate;
        let mut rates = Vec::from_iter(LEAK_RATES.into_iter().chain([own_rate]));
        rates.sort_by(|a, b| b.total_cmp(a));
        rates.dedup();
        let at_rate =
            |&leak_rate: &f64| Selection { leak_rate, ..tagger.selection.clone() }.redactor(model);
        let redactors = Vec::from_iter(rates.iter().map(at_rate));

        // In the model's own tokens, it is not told where the words are, as in raw text.
        let corpus = corpus.split_like(model.text_rules());
        let mut counters = vec![LeakCounter::new(&corpus); rates.len()];
        self.for_each_part(&corpus, true, control, |part| {
            let documents = part.sentences().chunk_by(|a, b| a.document() == b.document());
            let documents =
                Vec::from_iter(documents.map(|own| Vec::from_iter(own.iter().map(Input::from))));
            let documents = Vec::from_iter(documents.iter().map(Vec::as_slice));
            let mut decoded = tagger.decode_group(&documents, &TagOptions::default()).into_iter();
            for inputs in documents {
                let evidence = decoded.by_ref().take(inputs.len()).map(|own| Ok(own?.evidence()));
                let evidence = evidence.collect::<Result<Vec<_>>>()?;
                for (redactor, counter) in redactors.iter().zip(&mut counters) {
                    for spans in redactor.hide(&evidence, model.types()) {
                        counter.add(&Vec::from_iter(spans.into_iter().map(|(bytes, _)| bytes)));
                    }
                }
            }
            Ok(())
        })?;

        let own = rates.iter().position(|&rate| rate == own_rate).expect("it is among them");
        let by_rate =
            counters.iter().zip(&redactors).zip(rates).map(|((counter, redactor), rate)| {
                self.threads
                    .run(|| counter.leaks(rate, redactor.thresholds.promise == Promise::Kept))
            });
        let rates = Vec::from_iter(by_rate);
        let warning = redactors[own].thresholds.promise.warning(own_rate);
        Ok(RedactionScores { asked: rates[own].clone(), rates, warning })
    }
}
