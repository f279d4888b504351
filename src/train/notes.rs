//! What the user is told about a run.

use std::collections::BTreeSet;

use super::data::TrainingData;
use super::first_model::FirstModel;
use super::plan::Plan;
use super::setup::Setup;
use crate::config::settings::{Training, TrainingPrecision};
use crate::control::{Epoch, Event};
use crate::corpus::{Corpus, Part, Sentence};
use crate::device::Device;
use crate::math::{Factors, has_bf16};
use crate::message::{Advice, Message, message};
use crate::model::Model;
use crate::tags::MAX_LEVELS;
use crate::text::{ReadyTokens, TextRules, Tokenizer};
use crate::transformer::Transformer;
use crate::wording::{counted, excerpt, printable};

/// Tokens. A mean length above this is more likely a mistake than a style.
const LONG_SENTENCE: usize = 500;
/// The share of the tokens that a transformer may fail to read, judged on a sample of this size.
const MAX_UNREAD: f64 = 0.2;
const SAMPLE_TOKENS: usize = 5000;
const LISTED_FILES: usize = 20;

fn size(corpus: &Corpus) -> String {
    let sentences = counted(corpus.sentences().len(), "sentence");
    format!("{sentences}, {}", counted(corpus.token_count(), "token"))
}

/// The sizes of the corpora, and what looks wrong in them.
pub(super) fn on_data(
    setup: &Setup,
    plan: &Plan,
    data: &TrainingData,
    kept: &[usize],
    dev: Option<&Corpus>,
) -> Vec<Event> {
    let (train, given, rules) = (data.select(kept), data.given, &plan.rules);
    let inherited = setup.predecessor().is_some();
    let mut events = Vec::from_iter(dev.and_then(|dev| on_repeats(dev, plan)).map(warn));
    let size = if kept.is_empty() { "no labelled sentences".into() } else { size(&train) };
    events.push(note(format!("train:   {size}")));
    events.push(note(format!("dev:     {}", on_dev(setup, plan, data, dev))));
    if !plan.unmarked.is_empty() {
        events.push(note(message![
            format!(
                "the data seldom or never marks {}, which the model goes on finding; ",
                plan.unmarked.join(", ")
            ),
            Advice::value("unmarked", "outside"),
            " has it unlearn that",
        ]));
    }

    if kept.is_empty() {
        return events;
    }
    events.extend(on_open_types(given, !setup.nesting.is_flat()).map(note));

    let name = train.name();
    let mean = train.token_count() / train.sentences().len();
    if mean > LONG_SENTENCE {
        events.push(warn(format!(
            "{name}: a sentence has {mean} tokens on average; are the breaks between them missing?"
        )));
    }
    if inherited && rules.tokenizer() == Tokenizer::Char && needs_words(given, rules) {
        events.push(warn(format!(
            "{name}: its tokens are words, but the model will cut text into characters"
        )));
    } else if let Some(warning) = train.reachability_with(rules).warning() {
        events.push(Event::Warning(warning.clone()));
    } else if inherited && let Some(warning) = train.cut_warning(rules) {
        events.push(warn(warning));
    }
    events
}

fn on_dev(setup: &Setup, plan: &Plan, data: &TrainingData, dev: Option<&Corpus>) -> String {
    let held_out = data.select(&plan.held_out);
    let is_student = setup.teacher.is_some();
    match plan.scored_part(dev) {
        Some(dev) if setup.dev_is_held_out => {
            format!("{}, held out from the training data", size(&dev.split_like(&plan.rules)))
        }
        Some(dev) => size(&dev.split_like(&plan.rules)),
        None if is_student => {
            "none, so the score is the agreement with the teacher on held-out text".into()
        }
        None if plan.held_out.is_empty() => "none, so the last epoch is kept".into(),
        None if !has_entities(&held_out) => {
            format!("{}, held out, with no entity to give a score", size(&held_out))
        }
        None => format!("{}, held out from the training data", size(&held_out)),
    }
}

/// A line for each of the first few files that leave a type unknown.
fn on_open_types(corpus: &Corpus, is_nested: bool) -> impl Iterator<Item = Message> {
    let of_part = move |part: Part| {
        let unknown = part.open.into_iter().filter(|open| open.penalty == 0.0);
        let inner = (part.is_flattened && is_nested).then(|| "spans within spans".into());
        let types =
            Vec::from_iter(unknown.map(|open| printable(&open.name)).chain(inner)).join(", ");
        let cause = format!("{} never marks {types}, which counts as unknown there; ", part.name);
        let remedy = message![Advice::value("unmarked", "outside"), " says that it has none"];
        (!types.is_empty()).then(|| message![cause, remedy])
    };
    corpus.parts().into_iter().filter_map(of_part).take(LISTED_FILES)
}

/// How many spans of `train` the model's levels cannot hold, if any.
fn on_lost_spans(setup: &Setup, model: &Model, train: &Corpus) -> Option<Message> {
    let nesting = model.tag_set().nesting();
    let lost = |sentence: &Sentence| {
        let all = train.all_spans(sentence);
        all.len() - BTreeSet::from_iter(nesting.deal(&all).concat()).len()
    };
    let overlapping = train.sentences().iter().filter(|own| !own.overlapping_spans().is_empty());
    let mut places = overlapping.map(|own| (own.line(), lost(own))).filter(|&(_, lost)| lost > 0);
    let (line, first) = places.next()?;
    let count = counted(first + places.map(|(_, lost)| lost).sum::<usize>(), "overlapping span");
    let shape = match nesting.levels {
        1 => "stays flat".to_owned(),
        MAX_LEVELS => format!("has the most levels that there can be, {MAX_LEVELS}"),
        levels => format!("has {levels} levels"),
    };
    let fact = format!(
        "{}:{line}: the model {shape}, and leaves out {count}, from this line on",
        train.name()
    );
    let more = Advice::Pair("set", "head.levels".into(), (nesting.levels + 1).to_string());
    let is_chosen = model.config().settings().head.levels == 0 && setup.teacher.is_none();
    let can_grow = nesting.levels < MAX_LEVELS && is_chosen;
    Some(if can_grow { message![fact, "; ", more, " adds a level"] } else { fact.into() })
}

fn on_repeats(dev: &Corpus, plan: &Plan) -> Option<String> {
    let (name, all) = (dev.name(), dev.sentences().len());
    match plan.repeated_in_dev.len() {
        0 => None,
        count if count == all => Some(format!(
            "{name}: all or nearly all of it is in the training data, so it gives no score"
        )),
        count => Some(format!(
            "{name}: {count} of its {all} sentences are in the training data, and are not scored"
        )),
    }
}

/// Whether its tokens are words, and not of a script that these `rules` split into characters.
fn needs_words(corpus: &Corpus, rules: &TextRules) -> bool {
    let suits_characters =
        rules.ready_tokens != ReadyTokens::Kept && corpus.is_learnt_by_character();
    !suits_characters && TextRules::fit(corpus, None).tokenizer() == Tokenizer::Word
}

pub(super) fn has_entities(corpus: &Corpus) -> bool {
    corpus.type_counts().iter().any(|&count| count > 0)
}

/// The network that was built, and how it will be trained.
pub(super) fn on_model(
    setup: &Setup,
    first: &FirstModel,
    train: &Corpus,
    dev: Option<&Corpus>,
) -> Vec<Event> {
    let FirstModel { model, fitted } = first;
    let settings = &model.spec.features.settings.training;
    let mut events = vec![note(model.to_string())];
    if let Some(vectors) = &fitted.vectors {
        events.push(note(format!("vectors: {}", vectors.coverage)));
    }
    let in_bf16 = setup.device == Device::Cpu && settings.precision.factors() == Factors::Bf16;
    events.push(note(format!(
        "plan:    {} in batches of {}, at a learning rate of {}{}",
        counted(settings.epochs, "epoch"),
        counted(settings.batch_size, "sentence"),
        settings.learning_rate,
        if in_bf16 { ", in bfloat16" } else { "" }
    )));
    if settings.precision == TrainingPrecision::Bf16 {
        events.extend(on_bf16(setup.device).map(warn));
    }
    events.extend(on_lost_spans(setup, model, train).map(note));
    if let Some(warning) = dev.and_then(|dev| model.tag_set().unseen_warning(dev)) {
        events.push(warn(warning));
    }
    if let Some(transformer) = &model.spec.features.transformer {
        events.extend(on_unread_tokens(transformer, train).map(warn));
    }
    events
}

/// Why bfloat16 gains nothing here, if so.
fn on_bf16(device: Device) -> Option<&'static str> {
    match device {
        Device::Cpu if has_bf16() => None,
        Device::Cpu => Some(
            "training.precision is bf16, which this processor has to emulate; f32 is faster on it",
        ),
        _ => Some("training.precision is bf16, which is for the CPU; a GPU trains in f32"),
    }
}

/// A warning if the transformer was not made for the script of `train`.
fn on_unread_tokens(transformer: &Transformer, train: &Corpus) -> Option<String> {
    let tokens = train.sentences().iter().flat_map(Sentence::tokens);
    let stride = train.token_count().div_ceil(SAMPLE_TOKENS).max(1);
    let sample = Vec::from_iter(tokens.step_by(stride).filter(|token| !token.trim().is_empty()));
    let unread = Vec::from_iter(sample.iter().filter(|token| !transformer.can_read(token)));
    let share = unread.len() as f64 / sample.len() as f64;
    (share > MAX_UNREAD).then(|| {
        format!(
            "{}: the transformer has no pieces for {:.0}% of its tokens, such as {}; take one that \
             was made for this language, or FacebookAI/xlm-roberta-base, which knows 100",
            train.name(),
            100.0 * share,
            excerpt(unread[0])
        )
    })
}

pub(super) fn on_refit(all: &Corpus) -> String {
    let sentences = counted(all.sentences().len(), "sentence");
    format!("that was a trial run, for the score; training again on all {sentences}")
}

/// Advice, if no epoch got anything right on the dev set.
pub(super) fn on_a_score_of_zero(epochs: &[Epoch], settings: &Training) -> Option<String> {
    if epochs.is_empty() || !epochs.iter().all(|epoch| epoch.dev_score == Some(0.0)) {
        return None;
    }
    Some(format!(
        "the dev score was 0 in every epoch. Check that the dev sentences have entities of the \
         same types as the training ones. If so, label more sentences, train for more than {}, or \
         try another training.learning_rate than {}",
        counted(epochs.len(), "epoch"),
        settings.learning_rate
    ))
}

fn note(text: impl Into<Message>) -> Event {
    Event::Note(text.into())
}

fn warn(text: impl Into<Message>) -> Event {
    Event::Warning(text.into())
}
