//! Labels from a list of names: its matches in raw text.
//!
//! A token that no name matches may yet be in an entity, since no list is whole. So a path may have
//! such an entity, at a penalty that grows with the share of the text's entities that the list has.

mod file;
mod names;
mod recall;

use names::Names;
pub(super) use recall::TRYING;
use recall::{TRIAL_RECALL, Trial};

use super::data::TrainingData;
use super::plan::fit_rules;
use super::pretrained::Encoded;
use super::run::Shared;
use super::setup::Setup;
use crate::control::Control;
use crate::corpus::{Corpus, KnownText, OpenType, Sentence};
use crate::error::{Error, Result};
use crate::message::{Advice, message};
use crate::model::Rule;
use crate::tags::{Span, Task};
use crate::text::{TextRules, Tokenizer};
use crate::wording::counted;

/// At this, an unmatched token is all but known to be `O`.
const MAX_PENALTY: f64 = 5.0;

pub(super) struct Dictionary(Names);

pub(super) struct Matched {
    /// The labelled sentences, and then those of the raw text.
    pub corpus: Corpus,
    /// For the model to store.
    pub rules: Vec<Rule>,
    /// What the corpus's penalties were made from.
    pub recall: f64,
}

/// The sentences that a dictionary labels, beside any that a person has.
struct Text<'a> {
    gold: &'a Corpus,
    raw: Vec<Sentence>,
    rules: TextRules,
}

impl Dictionary {
    pub fn read(setup: &Setup, train: &Corpus, dev: Option<&Corpus>) -> Result<Self> {
        let task = setup.config.task().unwrap_or(train.task());
        if task != Task::Spans {
            return Err(Error::config(format!(
                "a dictionary teaches entities, but the task is {task}"
            )));
        }
        let known = dev.filter(|_| train.types().is_empty()).unwrap_or(train).types();
        Names::read(&setup.dictionaries, setup.unlabelled_encoding.as_deref(), known).map(Self)
    }

    pub fn label(
        self,
        setup: &Setup,
        (train, dev): (&Corpus, Option<&Corpus>),
        shared: Shared,
        encoded: &mut Encoded,
        control: &mut Control,
    ) -> Result<Matched> {
        let gold = &TrainingData::new(setup, &setup.config, train).own;
        let rules = match gold.sentences() {
            [] => rules_for(&shared.sample.texts, setup.config.tokenizer()),
            _ => fit_rules(setup, &setup.config, gold),
        };
        let mut labelled = KnownText::default();
        [train].into_iter().chain(dev).for_each(|corpus| labelled.add(corpus.sentences()));
        let raw = Vec::from_iter(
            rules.cut_all(&shared.sample.texts).filter(|own| !labelled.contains(own)),
        );
        let text = Text { gold, raw, rules };

        let names = self.0.fitted_to(&text.raw, &text.rules)?;
        let matches = names.matches(&text.raw, &text.rules)?;
        let count = matches.iter().map(Vec::len).sum();
        if count == 0 {
            let fault = format!("none of its names is in the raw text{}", names.first_entry());
            return Err(Error::data(names.source(), None, fault));
        }
        let sentences = counted(text.raw.len(), "sentence");
        control
            .note(format!("names:   {names}, found {} in {sentences}", counted(count, "time")))?;
        let labelled_types = dev.filter(|_| gold.types().is_empty()).unwrap_or(gold).types();
        for warning in names.warnings(&matches, labelled_types) {
            control.warn(warning)?;
        }

        let trial = Trial { setup, shared, names: &names, text: &text, matches: &matches };
        let found = match setup.config.settings().dictionary.recall {
            given if given > 0.0 => Some((given, "as it is set")),
            _ => match recall::on_gold(&names, &text, dev)? {
                Some(measured) => Some((measured, "by the labelled sentences")),
                None => (trial.estimate(encoded, control)?)
                    .map(|estimate| (estimate, "by a trial with a part of it hidden")),
            },
        };
        match found {
            Some((recall, source)) => control.note(format!(
                "the dictionary has about {:.0}% of the entities, {source}",
                100.0 * recall
            ))?,
            None => control.warn(message![
                "a trial found too few hidden names again to show what the dictionary lacks, so it \
                 is taken to have half of the entities; more names or text would show it, and so \
                 would ",
                Advice::Option("dev"),
            ])?,
        }
        let recall = found.map_or(TRIAL_RECALL, |(recall, _)| recall);
        Ok(Matched { corpus: text.corpus(&names, &matches, recall)?, rules: names.rules(), recall })
    }
}

impl Text<'_> {
    /// With these `matches` in the raw sentences, which are a share of `recall` of their entities.
    fn corpus(&self, names: &Names, matches: &[Vec<Span>], recall: f64) -> Result<Corpus> {
        let penalty = penalty(recall);
        let labelled = self.raw.iter().cloned().zip(matches.iter().cloned());
        let mut matched = Corpus::default().relabelled(names.types(), labelled);
        matched.rules = self.gold.rules.clone().or(Some(self.rules.tokenizer_alone()));
        let unlisted = matched.never_marked(self.gold.types()).into_iter().map(OpenType::unknown);
        let listed = names.types().iter().map(|name| OpenType { name: name.clone(), penalty });
        let open = Vec::from_iter(listed.chain(unlisted));
        let matched = matched.opening(|_| open.clone());
        if self.gold.sentences().is_empty() {
            return Ok(matched);
        }
        let unmarked = Vec::from_iter(
            self.gold.never_marked(names.types()).into_iter().map(OpenType::unknown),
        );
        let mut gold = self.gold.clone().opening(|_| unmarked.clone());
        gold.rules.clone_from(&matched.rules);
        Corpus::join([gold, matched])
    }
}

/// If every entity were listed with the same probability c, the likelihood would have -ln(1 - c). But a
/// short list lacks whole kinds of names, and needs less. Half the odds did best on dev sets: that is the
/// same at c = 0.72, and about half for a short list.
fn penalty(recall: f64) -> f32 {
    (0.5 * recall / (1.0 - recall)).min(MAX_PENALTY) as f32
}

/// How to cut these texts. Some come with spaces between all tokens, which then show the way.
fn rules_for(texts: &[String], tokenizer: Option<Tokenizer>) -> TextRules {
    let rules = TextRules::for_texts(texts.iter().map(String::as_str), tokenizer);
    let words = || texts.iter().flat_map(|text| text.split_whitespace());
    let (apart, joined): (Vec<_>, Vec<_>) =
        words().filter(|word| word.ends_with(['.', ','])).partition(|word| word.len() == 1);
    if rules.tokenizer() == Tokenizer::Char || apart.len() <= joined.len() {
        return rules;
    }
    let sentences = texts.iter().map(|text| Sentence::from_tokens(text.split_whitespace()));
    TextRules::fit(&Corpus::default().unlabelled(sentences), Some(Tokenizer::Word))
}
