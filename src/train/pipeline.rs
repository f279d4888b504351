//! All the runs that one command asks for.
//!
//! | What the user has | Runs |
//! |---|---|
//! | Labels, or a teacher | One |
//! | Labels, raw text and a transformer | A teacher with the transformer, and then its student |
//! | A dictionary and raw text | A trial, unless gold labels show what the dictionary lacks; a model of its matches; and with a transformer, the student of that |

use std::borrow::Cow;

use super::checkpoint::{existing, free_name};
use super::dictionary::{Dictionary, Matched};
use super::forecast::Forecast;
use super::plan::others;
use super::pretrained::{self, Encoded};
use super::raw_files::{RawFiles, Sample};
use super::run::{Shared, run, unless_interrupted, with_open_types};
use super::setup::{DICTIONARY_TRIAL, Setup, TEACHER_RUN};
use super::training::{Ending, Training};
use crate::control::{Control, Event, Stage};
use crate::corpus::{Corpus, Sentence};
use crate::error::{Error, Result};
use crate::model::Model;
use crate::threads::Threads;
use crate::transformer::encoder_for;

pub(super) fn train(
    setup: &Setup,
    (train, dev): (&Corpus, Option<&Corpus>),
    threads: &Threads,
    control: &mut Control,
) -> Result<Training> {
    let mut training =
        unless_interrupted(train_all(setup, (train, dev), threads, control))?.unwrap_or_default();
    if training.ending == Ending::Interrupted && training.checkpoint.is_none() {
        let earlier = [TEACHER_RUN, DICTIONARY_TRIAL].map(|suffix| setup.before(suffix).checkpoint);
        training.checkpoint = earlier.iter().flatten().find_map(|path| existing(path).pop());
    }
    if setup.quantize {
        let scored = training.validation.iter_mut().map(|validation| &mut validation.model);
        training.model.iter_mut().chain(scored).for_each(|model| *model = model.quantize());
    }
    Ok(training)
}

fn train_all(
    setup: &Setup,
    (train, dev): (&Corpus, Option<&Corpus>),
    threads: &Threads,
    control: &mut Control,
) -> Result<Training> {
    let raw = &RawFiles::open(&setup.unlabelled, setup.unlabelled_encoding.clone(), control)?;
    let sample = &if setup.init.is_some() { Sample::default() } else { raw.sample()? };
    if let Some(path) =
        setup.unlabelled.first().filter(|_| setup.init.is_none() && sample.texts.is_empty())
    {
        return Err(Error::data(path.to_string_lossy(), None, "there is no text in it"));
    }
    let shared = Shared { raw, sample, threads };
    let setup = &with_encoder(setup, train, sample, control)?;
    let mut forecast = Forecast::new(setup, train, dev, sample);
    let control = &mut Control(&mut |event| forecast.pass_on(event, control));
    if !setup.trains_teacher() && setup.dictionaries.is_empty() {
        setup.teacher.iter().try_for_each(|teacher| save_teacher(setup, teacher))?;
        return run(setup, (train, dev), shared, &mut Encoded::default(), control);
    }

    if let Some(path) = &setup.checkpoint {
        setup.check_own_files(&free_name(path), train, dev)?;
    }
    let dictionary = (!setup.dictionaries.is_empty())
        .then(|| Dictionary::read(setup, train, dev))
        .transpose()?;
    pretrained::fetch(&setup.config.settings(), control)?;
    let train = with_open_types(setup, setup.config.settings().training.unmarked, train);
    let (kept, held_out) = split(setup, &train, dev);
    let setup = &Setup { is_split: true, dev_is_held_out: held_out.is_some(), ..setup.clone() };
    let data = (&*kept, held_out.as_ref().or(dev));
    if !setup.trains_teacher() {
        return train_first(setup, dictionary, data, shared, control);
    }

    let first = train_first(setup, dictionary, data, shared, control)?;
    let teacher = first.ending.finished(first.model)?;
    save_teacher(setup, &teacher)?;
    control.note("that was the teacher; now its student, which has no transformer")?;
    let config = setup.config.without_transformer();
    let setup = Setup { config, teacher: Some(teacher), ..setup.clone() };
    let student = run(&setup, data, shared, &mut Encoded::default(), control)?;
    Ok(Training { teacher: setup.teacher, ..student })
}

/// The model that learns from the labels and the dictionary.
fn train_first(
    setup: &Setup,
    dictionary: Option<Dictionary>,
    (train, dev): (&Corpus, Option<&Corpus>),
    shared: Shared,
    control: &mut Control,
) -> Result<Training> {
    let encoded = &mut Encoded::default();
    let matched = dictionary.map(|own| own.label(setup, (train, dev), shared, encoded, control));
    let matched = matched.transpose()?;
    let mut setup = Cow::Borrowed(setup);
    if setup.trains_teacher() {
        control.report(Event::Stage(Stage::Teacher))?;
        setup = Cow::Owned(setup.before(TEACHER_RUN));
    }
    if let Some(matched) = &matched {
        // As a setting it is in the checkpoint, so no run goes on with other penalties.
        setup.to_mut().config.set("dictionary.recall", matched.recall)?;
    }
    let train = matched.as_ref().map_or(train, |matched| &matched.corpus);
    let mut training = run(&setup, (train, dev), shared, encoded, control)?;
    if let Some(Matched { rules, .. }) = matched {
        let scored = training.validation.iter_mut().map(|validation| &mut validation.model);
        training
            .model
            .iter_mut()
            .chain(scored)
            .for_each(|model| model.rules = rules.clone().into());
    }
    Ok(training)
}

/// The sentences to train on, and with no `dev` those that no model of this command may see.
fn split<'a>(
    setup: &Setup,
    train: &'a Corpus,
    dev: Option<&Corpus>,
) -> (Cow<'a, Corpus>, Option<Corpus>) {
    let settings = setup.config.settings().training;
    let count = train.sentences().len();
    let held_out = match dev {
        None if count > 0 => train.hold_out(settings.hold_out, settings.seed),
        _ => Vec::new(),
    };
    if held_out.is_empty() {
        return (Cow::Borrowed(train), None);
    }
    (Cow::Owned(train.select(others(0..count, &held_out))), Some(train.select(held_out)))
}

/// `setup`, with the name of an encoder in place of `auto`.
pub(super) fn with_encoder(
    setup: &Setup,
    train: &Corpus,
    sample: &Sample,
    control: &mut Control,
) -> Result<Setup> {
    let mut setup = setup.clone();
    if setup.config.settings().transformer.path.eq_ignore_ascii_case("auto") {
        let texts = train.sentences().iter().map(Sentence::text);
        let (name, language) = encoder_for(texts.chain(sample.texts.iter().map(String::as_str)));
        setup.config.set("transformer.path", name)?;
        control.note(format!("encoder: {name}, which is for {language}"))?;
    }
    Ok(setup)
}

fn save_teacher(setup: &Setup, teacher: &Model) -> Result<()> {
    setup.save_teacher.as_ref().map_or(Ok(()), |path| teacher.save_forced(path))
}
