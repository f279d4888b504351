//! The share of a text's entities that a dictionary has.

use rustc_hash::FxHashSet;

use super::Text;
use super::names::Names;
use crate::control::{Control, Event, Stage};
use crate::corpus::{Corpus, Sentence};
use crate::error::Result;
use crate::tags::{Span, find_type};
use crate::train::batches::Examples;
use crate::train::dev_set::DevSet;
use crate::train::pretrained::Encoded;
use crate::train::run::{Shared, run};
use crate::train::setup::{DICTIONARY_TRIAL, Setup};

/// What the trial's progress is called.
pub(in crate::train) const TRYING: &str = "trying the dictionary with a part hidden";
/// So many gold entities give the share to within about 0.07.
const ENOUGH_ENTITIES: usize = 50;
/// The trial hides one name in so many, and supposes that the rest has this share of the entities.
const HIDDEN_ONE_IN: u32 = 4;
pub(super) const TRIAL_RECALL: f64 = 0.5;
/// A trial that finds fewer of the hidden names again does not show how many others it would find.
const ENOUGH_NAMES: usize = 3;
/// Below this nothing would keep a model from calling everything an entity.
const LEAST_RECALL: f64 = 0.1;

/// By the labelled sentences, if they have enough entities of its types.
pub(super) fn on_gold(names: &Names, text: &Text, dev: Option<&Corpus>) -> Result<Option<f64>> {
    let (mut entities, mut listed) = (0, 0);
    for corpus in [text.gold].into_iter().chain(dev) {
        let corpus = corpus.split_like(&text.rules);
        let matches = names.matches(corpus.sentences(), &text.rules)?;
        for (sentence, matches) in corpus.sentences().iter().zip(matches) {
            for span in corpus.spans(sentence) {
                if let Some(label) = find_type(names.types(), &corpus.types()[span.label]) {
                    entities += 1;
                    listed += usize::from(matches.binary_search(&Span { label, ..span }).is_ok());
                }
            }
        }
    }
    Ok((entities >= ENOUGH_ENTITIES).then(|| (listed as f64 / entities as f64).max(LEAST_RECALL)))
}

/// With no gold, a model learns from the dictionary less some of its names. If it finds a share ρ of
/// their places, and n entities that the whole dictionary lacks, then about n / ρ are lacking.
pub(super) struct Trial<'a> {
    pub setup: &'a Setup,
    pub shared: Shared<'a>,
    pub names: &'a Names,
    pub text: &'a Text<'a>,
    /// Those of the whole dictionary.
    pub matches: &'a [Vec<Span>],
}

impl Trial<'_> {
    /// `None` if the trial shows nothing.
    pub fn estimate(&self, encoded: &mut Encoded, control: &mut Control) -> Result<Option<f64>> {
        control.report(Event::Stage(Stage::DictionaryTrial))?;
        let raw = &self.text.raw;
        let shown = |(sentence, spans): (&Sentence, &Vec<Span>)| {
            Vec::from_iter(spans.iter().copied().filter(|span| !is_hidden(sentence, span)))
        };
        let shown = Vec::from_iter(raw.iter().zip(self.matches).map(shown));
        if shown.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        let found =
            self.find(&self.text.corpus(self.names, &shown, TRIAL_RECALL)?, encoded, control)?;

        let (mut listed, mut hidden, mut found_hidden, mut new) = (0, 0, 0, 0);
        let mut found_names = FxHashSet::default();
        for ((sentence, matches), found) in raw.iter().zip(self.matches).zip(found) {
            listed += matches.len();
            for span in matches.iter().filter(|span| is_hidden(sentence, span)) {
                hidden += 1;
                if found.contains(span) {
                    found_hidden += 1;
                    found_names.insert(name(sentence, span));
                }
            }
            new += found.iter().filter(|span| matches.binary_search(span).is_err()).count();
        }
        let share_found = (found_hidden + 1) as f64 / (hidden + 2) as f64;
        let lacking = (new + 1) as f64 / share_found;
        let recall = (listed as f64 / (listed as f64 + lacking)).max(LEAST_RECALL);
        Ok((found_names.len() >= ENOUGH_NAMES).then_some(recall))
    }

    /// What a model of `corpus` finds in each of its raw sentences, which come last.
    fn find(
        &self,
        corpus: &Corpus,
        encoded: &mut Encoded,
        control: &mut Control,
    ) -> Result<Vec<Vec<Span>>> {
        let mut setup = self.setup.before(DICTIONARY_TRIAL);
        setup.config.set("encoder.ensemble", 1)?;
        let train =
            |control: &mut Control| run(&setup, (corpus, None), self.shared, encoded, control);
        let training = control.as_work(TRYING, train)?;
        let model = training.ending.finished(training.model)?;

        // With no type left open, all that is found is kept.
        let all = Corpus::default()
            .relabelled(&[], corpus.sentences().iter().map(|own| (own.clone(), Vec::new())));
        let vectors = encoded.labelled.clone().unwrap_or_default();
        let examples = Examples::new(&model.spec, &all, vectors, None);
        let set = DevSet { examples, device: setup.device, is_agreement: false };
        let as_listed = |span: Span| {
            Some(Span { label: find_type(self.names.types(), &model.types()[span.label])?, ..span })
        };
        let keep = |_, _, spans: Vec<Span>| spans.into_iter().filter_map(as_listed).collect();
        let mut found = self.shared.threads.run(|| set.decode(&model, 1, keep))?;
        Ok(found.split_off(self.text.gold.sentences().len()))
    }
}

/// The same for all places of a name, in any case.
fn name(sentence: &Sentence, span: &Span) -> String {
    String::from_iter((span.start..span.end).map(|t| sentence.token(t))).to_lowercase()
}

fn is_hidden(sentence: &Sentence, span: &Span) -> bool {
    crc32fast::hash(name(sentence, span).as_bytes()).is_multiple_of(HIDDEN_ONE_IN)
}
