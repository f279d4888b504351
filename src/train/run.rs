//! One model's run, from its data to the end of its last stage.

use std::borrow::Cow;

use super::checkpoint::Checkpoint;
use super::data::TrainingData;
use super::distillation::student_config;
use super::plan::Plan;
use super::pretrained::Encoded;
use super::raw_files::{RawFiles, Sample};
use super::setup::Setup;
use super::stages::{Context, Run};
use super::training::Training;
use crate::config::settings::Unmarked;
use crate::control::Control;
use crate::corpus::{Corpus, OpenType};
use crate::error::{Error, Result};
use crate::model::Model;
use crate::tags::{Nesting, Task};
use crate::threads::Threads;

/// What the runs of one command have in common.
#[derive(Clone, Copy)]
pub(super) struct Shared<'a> {
    pub raw: &'a RawFiles,
    pub sample: &'a Sample,
    pub threads: &'a Threads,
}

/// Trains one model. `encoded` is what an earlier run on the same sentences has left, and becomes this one's.
pub(super) fn run(
    setup: &Setup,
    (train, dev): (&Corpus, Option<&Corpus>),
    Shared { raw, sample, threads }: Shared,
    encoded: &mut Encoded,
    control: &mut Control,
) -> Result<Training> {
    let setup = &with_nesting(setup, train)?;
    let stand_in = setup.teacher.as_ref().filter(|_| train.sentences().is_empty());
    let stand_in = stand_in.map(|teacher| Corpus::empty_for(teacher.tag_set()));
    let train = stand_in.as_ref().unwrap_or(train);
    let given = match &setup.teacher {
        Some(teacher) => student_config(&setup.config, teacher)?,
        None => setup.config.clone(),
    };
    let mut checkpoint = Checkpoint::open(setup, &given, train, dev)?;
    let resumed = checkpoint.resumed().map(|(config, plan)| (config.clone(), plan.clone()));
    let train = &*match &resumed {
        Some((_, plan)) if !plan.opens_unmarked_types => Cow::Borrowed(train),
        Some((config, _)) => with_open_types(setup, config.settings().training.unmarked, train),
        None => with_open_types(setup, given.settings().training.unmarked, train),
    };

    let mut data = match &resumed {
        Some((_, plan)) => TrainingData::cut(setup, train, plan.splits_words),
        None => TrainingData::new(setup, &given, train),
    };
    if let (Some(teacher), Some(_)) = (&setup.teacher, &stand_in) {
        data.raw_sample = Some(data.own.unlabelled(teacher.text_rules().cut_all(&sample.texts)));
    }
    let new_plan = || threads.run(|| Plan::new(setup, &given, &data, &data.all(), dev));
    let (config, plan) =
        resumed.map_or_else(|| new_plan().map(|plan| (given.clone(), plan)), Ok)?;

    let mut context = Context::new(setup, &data, raw, threads, Control(control.0));
    context.pretrained.encoded = std::mem::take(encoded);
    let outcome = checkpoint.explain_start(setup, &mut context.control).and_then(|()| {
        Run::new(&mut context, &mut checkpoint, plan, &config, &data.all(), dev)?.complete()
    });
    *encoded = context.pretrained.encoded;
    let training = unless_interrupted(outcome)?.unwrap_or_default();
    Ok(Training { checkpoint: checkpoint.close(&training.ending), ..training })
}

/// `setup` with the levels that `train` needs, which a model to start from gets too.
pub(super) fn with_nesting(setup: &Setup, train: &Corpus) -> Result<Setup> {
    let mut setup = setup.clone();
    let levels = Some(setup.config.settings().head.levels).filter(|&levels| levels > 0);
    if train.task() == Task::Spans && (levels.is_some() || train.first_overlap().is_some()) {
        let spans = train.sentences().iter().map(|sentence| train.all_spans(sentence));
        setup.nesting = Nesting::fit(spans, levels);
    }
    if let Some(old) = setup.init.take() {
        if levels.is_some_and(|levels| levels >= old.levels()) {
            setup.config.set("head.levels", 0)?;
        }
        setup.init = Some(old.with_nesting(setup.nesting)?);
    }
    Ok(setup)
}

/// `train`, in each of whose files the types and levels are open that it does not mark, as `unmarked`
/// has it.
pub(super) fn with_open_types<'a>(
    setup: &Setup,
    unmarked: Unmarked,
    train: &'a Corpus,
) -> Cow<'a, Corpus> {
    let of_teacher = setup.teacher.as_ref().map_or(&[][..], Model::types);
    if unmarked == Unmarked::Outside || of_teacher.is_empty() && train.parts().len() == 1 {
        return Cow::Borrowed(train);
    }
    let by_part = train.unmarked_types(of_teacher, unmarked == Unmarked::Auto);
    let of_part = |part: usize| by_part[part].iter().cloned().map(OpenType::unknown).collect();
    Cow::Owned(train.clone().opening(of_part).opening_inner_spans(unmarked == Unmarked::Auto))
}

pub(super) fn unless_interrupted<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::Interrupted) => Ok(None),
        other => other.map(Some),
    }
}
