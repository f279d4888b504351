//! How much of a command with a student is done, from a rough cost for each of its steps.
//!
//! Costs are in the time that a student takes to train on one token once.

use std::ops::ControlFlow;

use super::dictionary::TRYING;
use super::distillation::{LABELLING, LABELLING_LEAST_SURE, LABELLING_SWAPPED, SEARCHING};
use super::quick_student::{QUICK_EPOCHS, QUICK_TRAINING};
use super::raw_files::Sample;
use super::setup::Setup;
use crate::config::{Config, DataProfile, TextToLabel};
use crate::control::{Control, Event, Stage};
use crate::corpus::Corpus;
use crate::features::ENCODING;
use crate::text::{TextRules, Tokenizer};

/// What it costs a token to go through a base-size encoder, by character and by word; through the
/// training of a network on top of it; and through a model with no transformer.
const ENCODER: [f64; 2] = [16.0, 30.0];
const HEAD: f64 = 1.1;
const TAGGING: f64 = 0.25;
/// What [`Event::Progress`] is called here.
const TRAINING: &str = "training";

pub(super) struct Forecast {
    /// In order: what the progress of each is called, and its cost.
    steps: Vec<(&'static str, f64)>,
    /// The step that is under way.
    current: usize,
    done: f64,
}

impl Forecast {
    /// It has no steps unless there is a student and raw text.
    pub fn new(setup: &Setup, train: &Corpus, dev: Option<&Corpus>, sample: &Sample) -> Self {
        let has_student = setup.trains_teacher() || setup.teacher.is_some();
        let steps = match has_student && !sample.texts.is_empty() {
            true => steps(setup, train, dev, sample),
            false => Vec::new(),
        };
        Self { steps, current: 0, done: 0.0 }
    }

    /// Reports `event`, and before it how far that has brought the whole.
    pub fn pass_on(&mut self, event: &Event, control: &mut Control) -> ControlFlow<()> {
        let step = match event {
            Event::Progress(progress) => Some((TRAINING, progress.fraction)),
            Event::Work(work) => Some((&*work.description, work.fraction)),
            // Its labels may all be stored, and then it reports nothing.
            Event::Stage(Stage::Labelling) => Some((LABELLING, 0.0)),
            _ => None,
        };
        let done = step.and_then(|(name, fraction)| self.advance(name, fraction));
        let flow = done.map(|done| (control.0)(&Event::Overall(done)));
        (control.0)(event)?;
        flow.unwrap_or(ControlFlow::Continue(()))
    }

    fn advance(&mut self, name: &str, fraction: f64) -> Option<f64> {
        self.current += self.steps[self.current..].iter().position(|step| step.0 == name)?;
        let cost = |steps: &[(&str, f64)]| steps.iter().map(|step| step.1).sum::<f64>();
        let done = cost(&self.steps[..self.current]) + fraction * self.steps[self.current].1;
        self.done = self.done.max(done / cost(&self.steps).max(1.0));
        Some(self.done)
    }
}

fn steps(
    setup: &Setup,
    train: &Corpus,
    dev: Option<&Corpus>,
    sample: &Sample,
) -> Vec<(&'static str, f64)> {
    let rules =
        TextRules::for_texts(sample.texts.iter().map(String::as_str), setup.config.tokenizer());
    // Every tenth text tells the lengths well enough.
    let some = Vec::from_iter(sample.texts.iter().step_by(10).cloned());
    let lengths = Vec::from_iter(rules.cut_all(&some).map(|sentence| sentence.len()));
    let bytes = |texts: &[String]| texts.iter().map(String::len).sum::<usize>() as f64;
    let tokens = lengths.iter().sum::<usize>().max(1) as f64;
    let sampled = tokens * bytes(&sample.texts) / bytes(&some).max(1.0);
    let sentences = |count: f64| (count * lengths.len() as f64 / tokens) as usize;

    let encoder = ENCODER[usize::from(rules.tokenizer() == Tokenizer::Word)];
    let labelled = DataProfile::new(train, rules.tokenizer(), dev.is_some());
    let dev_tokens = dev.map_or(0, Corpus::token_count) as f64;
    let training = |config: &Config, data: DataProfile| {
        let settings = config.resolve(&data).settings();
        let epoch = data.tokens as f64 + TAGGING * dev_tokens;
        epoch * (settings.training.epochs * settings.encoder.ensemble) as f64
    };

    let mut steps = Vec::new();
    if setup.trains_teacher() {
        let matched = if setup.dictionaries.is_empty() { 0.0 } else { sampled };
        let data = labelled.with_text(sentences(matched), matched as usize);
        let whole = HEAD * training(&setup.config, data);
        steps.push((ENCODING, encoder * (data.tokens as f64 + dev_tokens)));
        steps.push((TRYING, if matched > 0.0 && dev.is_none() { whole / 3.0 } else { 0.0 }));
        steps.push((TRAINING, whole));
    }
    let is_slow = setup.teacher.as_ref().is_none_or(|own| own.spec.features.transformer.is_some());
    let (raw, teacher) = (sampled * sample.scale, if is_slow { encoder } else { TAGGING });
    let text = TextToLabel {
        task: train.task(),
        labelled_tokens: labelled.tokens,
        raw_tokens: raw as usize,
        is_slow,
    };
    let config = setup.config.without_transformer().for_labelling(&text);
    let settings = config.settings().distillation;
    let taught = if settings.tokens > 0 { raw.min(settings.tokens as f64) } else { raw };
    let chosen = if taught < raw { taught / 2.0 } else { 0.0 };
    // About so many sentences have an entity to swap.
    let swapped = 0.7 * settings.swaps as f64 * (taught - chosen + labelled.tokens as f64);
    let all = taught + swapped;
    steps.extend([
        (LABELLING, teacher * (taught - chosen)),
        (LABELLING_SWAPPED, teacher * swapped),
        (QUICK_TRAINING, QUICK_EPOCHS as f64 * chosen),
        (SEARCHING, if taught < raw { TAGGING * raw } else { 0.0 }),
        (LABELLING_LEAST_SURE, teacher * chosen),
        (TRAINING, training(&config, labelled.with_teacher(sentences(all), all as usize))),
    ]);
    steps
}
