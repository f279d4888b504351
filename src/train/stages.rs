//! The stages of a run, from corpora to a model.
//!
//! | Run | Stages |
//! |---|---|
//! | With a dev set, or much data | `Training` |
//! | With little data | `Trial`, `AllSentences` |
//! | With a teacher | `Labelling`, `Student` |
//! | From a model whose types are to be kept | `Labelling`, and then as one of the first two |

use std::borrow::Cow;

use super::batches::Examples;
use super::calibration::{calibrate, measure_entropies};
use super::checkpoint::{Checkpoint, FinishedTrial};
use super::data::TrainingData;
use super::dev_set::DevSet;
use super::distillation::{Labelling, TeacherTargets, check_teacher, labelled_by};
use super::epochs::{Job, Outcome, train_epochs};
use super::first_model::{FirstModel, ModelBuilder};
use super::notes;
use super::plan::{Plan, others};
use super::pretrained::{self, Pretrained};
use super::quick_student::quick_student;
use super::raw_files::RawFiles;
use super::setup::Setup;
use super::training::{Ending, Training, Validation};
use crate::config::settings::Keep;
use crate::config::{Config, DataProfile};
use crate::control::{Control, Event, Stage};
use crate::corpus::Corpus;
use crate::error::{Error, Result};
use crate::features::{TokenVectors, VectorCache};
use crate::model::Model;
use crate::threads::Threads;

/// What all stages work with, and all folds of a cross-validation.
pub(super) struct Context<'a, 'c> {
    pub setup: &'a Setup,
    pub data: &'a TrainingData<'a>,
    pub raw: &'a RawFiles,
    pub threads: &'a Threads,
    pub pretrained: Pretrained<'a>,
    pub control: Control<'c>,
}

impl<'a, 'c> Context<'a, 'c> {
    pub fn new(
        setup: &'a Setup,
        data: &'a TrainingData,
        raw: &'a RawFiles,
        threads: &'a Threads,
        control: Control<'c>,
    ) -> Self {
        Self {
            setup,
            data,
            raw,
            threads,
            pretrained: Pretrained::new(setup.device, threads),
            control,
        }
    }
}

pub(super) struct Run<'r, 'a, 'c> {
    context: &'r mut Context<'a, 'c>,
    checkpoint: &'r mut Checkpoint,
    plan: Plan,
    /// It has a value for every setting; a student's only once its teacher has labelled.
    config: Config,
    profile: DataProfile,
    /// The numbers of the labelled sentences that are not held out.
    kept: Vec<usize>,
    dev: Option<Cow<'r, Corpus>>,
    targets: Option<TeacherTargets>,
    /// A transformer's, for all labelled sentences and then the others of `targets`.
    vectors: TokenVectors,
    training: Training,
}

impl<'r, 'a, 'c> Run<'r, 'a, 'c> {
    /// A run on these `sentences` of the data.
    pub fn new(
        context: &'r mut Context<'a, 'c>,
        checkpoint: &'r mut Checkpoint,
        plan: Plan,
        config: &Config,
        sentences: &[usize],
        dev: Option<&'r Corpus>,
    ) -> Result<Self> {
        let Context { setup, data, .. } = *context;
        let (all, scored_dev) = (data.select(sentences), plan.scored_part(dev));
        let has_dev = scored_dev.is_some() && !setup.dev_is_held_out;
        let mut profile = DataProfile::new(&all, plan.rules.tokenizer(), has_dev);
        profile.has_case |= data.raw_sample.as_ref().is_some_and(Corpus::has_case);
        profile.rehearses = setup.init.is_some() && plan.has_labelling(setup);
        let config = match (&setup.init, &setup.teacher) {
            (Some(old), _) => config.resolve_from(old.config(), &profile)?,
            (_, Some(teacher)) => check_teacher(teacher, &all).map(|()| config.clone())?,
            _ => config.resolve(&profile),
        };
        let kept = others(sentences.iter().copied(), &plan.held_out);
        for event in notes::on_data(setup, &plan, data, &kept, dev) {
            context.control.report(event)?;
        }
        let (targets, vectors, training) = Default::default();
        let dev = scored_dev;
        Ok(Self {
            context,
            checkpoint,
            plan,
            config,
            profile,
            kept,
            dev,
            targets,
            vectors,
            training,
        })
    }

    /// For a model that needs no calibration: leaves out a trial that could not change its weights.
    pub fn skip_needless_trial(&mut self) {
        if self.has_trial() && self.config.settings().training.keep == Keep::Last {
            self.kept.append(&mut self.plan.held_out);
            self.kept.sort_unstable();
        }
    }

    fn has_trial(&self) -> bool {
        let is_student = self.context.setup.teacher.is_some();
        self.config.settings().training.refit && !self.plan.held_out.is_empty() && !is_student
    }

    fn stages(&self) -> Vec<Stage> {
        let setup = self.context.setup;
        let labelling = self.plan.has_labelling(setup).then_some(Stage::Labelling);
        let training: &[Stage] = match setup.teacher {
            Some(_) => &[Stage::Student],
            None if self.has_trial() => &[Stage::Trial, Stage::AllSentences],
            None => &[Stage::Training],
        };
        labelling.into_iter().chain(training.iter().copied()).collect()
    }

    /// Goes through the stages, until one is interrupted or diverges.
    pub fn complete(mut self) -> Result<Training> {
        if self.context.setup.init.is_none() {
            pretrained::fetch(&self.config.settings(), &mut self.context.control)?;
        }
        if self.has_trial() {
            let own = &self.context.data.own;
            self.context.pretrained.vectors.get_or_insert_with(|| VectorCache::for_all_of(own));
        }
        if !self.plan.has_labelling(self.context.setup) {
            self.checkpoint.check_labels(None)?;
        }
        for stage in self.stages() {
            let ending =
                self.context.control.report(Event::Stage(stage)).and_then(|()| match stage {
                    Stage::Labelling => self.label(),
                    Stage::AllSentences => self.train_on_all(),
                    _ => self.train_and_score(stage),
                });
            self.training.ending = match ending {
                Err(Error::Interrupted) => Ending::Interrupted,
                other => other?,
            };
            if !matches!(self.training.ending, Ending::Finished | Ending::Stalled) {
                break;
            }
        }
        Ok(self.training)
    }

    /// The teacher, or the model to start from, reads all that the next stages train on.
    fn label(&mut self) -> Result<Ending> {
        let Context { setup, data, raw, threads, .. } = *self.context;
        let dev = self.dev.as_deref().map(|dev| dev.split_like(&self.plan.rules));
        let labelling = Labelling {
            setup,
            plan: &self.plan,
            raw,
            kept: &data.select(&self.kept),
            held_out: &data.select(&self.plan.held_out),
            dev: dev.as_deref(),
            threads,
        };
        let for_student = |config: &Config, targets: &TeacherTargets| {
            let lengths = || targets.unlabelled_lengths();
            config.resolve(&self.profile.with_teacher(lengths().len(), lengths().sum()))
        };
        let quick = |config: &Config, targets: &TeacherTargets, control: &mut Control| {
            quick_student(&labelling, for_student(config, targets), targets, control)
        };
        let (targets, unseen) =
            labelling.run(&mut self.config, quick, &mut self.context.control)?;
        self.checkpoint.check_labels(Some(targets.checksum()))?;
        if setup.teacher.is_some() {
            self.config = for_student(&self.config, &targets);
        }
        if !unseen.is_empty() {
            let label = || labelled_by(&targets.teacher, setup.device, &data.own, unseen);
            self.training.teachers_labels = Some(threads.run(label)?);
        }
        self.targets = Some(targets);
        Ok(Ending::Finished)
    }

    /// Trains on all but the held-out sentences, keeps an epoch, and calibrates it.
    fn train_and_score(&mut self, stage: Stage) -> Result<Ending> {
        let Context { setup, data, threads, .. } = *self.context;
        let train = data.select(&self.kept);
        let trial = self.with_builder(&train, Checkpoint::take_trial)?;
        let (first, start) = match &trial {
            Some(trial) => {
                (FirstModel { model: trial.model.clone(), fitted: Default::default() }, None)
            }
            None => self.with_builder(&train, Checkpoint::take_start).map(|(a, b)| (a, Some(b)))?,
        };

        let scored = self.scored_sentences();
        let own_scored = scored.as_ref().map(|corpus| corpus.split_like(&self.plan.rules));
        let given_dev = own_scored.as_deref().filter(|_| self.dev.is_some());
        given_dev.map_or(Ok(()), |dev| first.model.check_corpus(dev))?;
        for event in notes::on_model(setup, &first, &train, given_dev) {
            self.context.control.report(event)?;
        }
        self.checkpoint.note().map_or(Ok(()), |note| self.context.control.note(note))?;
        self.encode_training(&first.model)?;
        let dev =
            own_scored.as_deref().map(|corpus| self.dev_set(&first.model, corpus)).transpose()?;

        let Outcome { ending, epochs, mut model } = match (trial, start) {
            (Some(FinishedTrial { epochs, model }), _) => {
                Outcome { ending: Ending::Finished, epochs, model: Some(model) }
            }
            (None, start) => {
                let job = Job {
                    train: examples(&first, &train, &self.kept, &self.vectors, data, &self.targets),
                    first: &first,
                    device: setup.device,
                    dev: dev.as_ref(),
                    checkpoint: self.checkpoint.writer(&self.plan, &first, None),
                    last_epoch: self.config.settings().training.epochs,
                    saves_last_epoch: stage == Stage::Trial || setup.is_followed,
                };
                train_epochs(job, start.unwrap_or_default(), threads, &mut self.context.control)?
            }
        };
        match (&mut model, &ending) {
            (None, Ending::Diverged(advice)) => return Err(Error::Diverged(advice.clone())),
            (Some(model), _) => {
                model.rules = setup.predecessor().map(|old| old.rules.clone()).unwrap_or_default();
                threads.run(|| calibrate(model, dev.as_ref(), setup, &self.plan))?;
                let unseen = self.training.teachers_labels.as_ref().or(own_scored.as_deref());
                let unseen = unseen.map_or(&[][..], Corpus::sentences);
                threads.run(|| measure_entropies(model, unseen, setup))?
            }
            (None, _) => {}
        }
        let can_score =
            given_dev.is_some() || own_scored.as_deref().is_some_and(notes::has_entities);
        let zero = notes::on_a_score_of_zero(&epochs, &self.config.settings().training);
        if let Some(advice) = zero.filter(|_| can_score && ending != Ending::Interrupted) {
            // The work is done, so there is nothing left to interrupt.
            let _ = self.context.control.warn(advice);
        }

        let is_held_out = self.dev.is_none() || setup.dev_is_held_out;
        let has_gold = !self.scores_agreement();
        self.training.validation = (scored.clone().filter(|_| has_gold).zip(model.clone()))
            .map(|(corpus, model)| Validation { model, corpus, is_held_out, is_trial: false });
        (self.training.model, self.training.epochs) = (model, epochs);
        Ok(ending)
    }

    /// Trains again, on all sentences, as far as the epoch that the trial kept. The trial's
    /// calibration carries over.
    fn train_on_all(&mut self) -> Result<Ending> {
        let Context { setup, data, threads, .. } = *self.context;
        let model = self.training.model.clone().expect("a trial that ended well has a model");
        let trial = FinishedTrial { epochs: self.training.epochs.clone(), model };
        // A teacher's labels are stored in this order. Without them, it is that of a run with no trial.
        let mut all = [&self.kept[..], &self.plan.held_out].concat();
        if self.targets.is_none() {
            all.sort_unstable();
        }
        let train = data.select(&all);
        let (first, start) = self.with_builder(&train, Checkpoint::take_start)?;
        self.context.control.note(notes::on_refit(&train))?;
        let job = Job {
            train: examples(&first, &train, &all, &self.vectors, data, &self.targets),
            first: &first,
            device: setup.device,
            dev: None,
            checkpoint: self.checkpoint.writer(&self.plan, &first, Some(&trial)),
            last_epoch: trial.epochs.iter().rfind(|epoch| epoch.kept).map_or(1, |last| last.number),
            saves_last_epoch: false,
        };
        // Its epochs have no score, and would pass for more of the trial's.
        let train = |control: &mut Control| train_epochs(job, start, threads, control);
        match self.context.control.as_work("training on all sentences", train)? {
            Outcome { ending: Ending::Finished, model: Some(mut model), .. } => {
                model.temperature = trial.model.temperature;
                model.leak_scores =
                    trial.model.leak_scores.as_ref().map(|own| own.as_estimate().into());
                model.entropies = trial.model.entropies.clone();
                model.rules = trial.model.rules.clone();
                self.training.model = Some(model);
                self.training.validation.iter_mut().for_each(|scored| scored.is_trial = true);
                Ok(self.training.ending.clone())
            }
            Outcome { ending, .. } => Ok(ending),
        }
    }

    /// A teacher may have learnt every labelled sentence. So with no dev set, its student has no
    /// score but how far the two agree.
    fn scores_agreement(&self) -> bool {
        self.context.setup.teacher.is_some() && self.dev.is_none()
    }

    /// What gives each epoch its score.
    fn scored_sentences(&self) -> Option<Corpus> {
        let corpus = match &self.dev {
            Some(dev) => Corpus::clone(dev),
            None if self.scores_agreement() => return self.training.teachers_labels.clone(),
            None if self.plan.held_out.is_empty() => return None,
            None => self.context.data.given.select(self.plan.held_out.iter().copied()),
        };
        let mut unmarked = self.plan.unmarked.clone();
        if self.dev.is_some() && !self.context.setup.dev_is_held_out {
            // A dev set may mark only the types of one training file.
            let open = self.context.data.given.parts().into_iter().flat_map(|part| part.open);
            unmarked.extend(open.map(|open| open.name));
        }
        Some(corpus.leaving_out_unless_marked(&unmarked))
    }

    fn dev_set<'d>(&mut self, model: &'d Model, corpus: &'d Corpus) -> Result<DevSet<'d>> {
        let is_agreement = self.scores_agreement();
        let Context { setup, pretrained, control, .. } = &mut *self.context;
        let vectors = match self.dev.is_some() || is_agreement {
            true => pretrained.encode(model, corpus.sentences(), control)?,
            false => self.vectors.select(&self.plan.held_out),
        };
        let examples = Examples::new(&model.spec, corpus, vectors, None);
        Ok(DevSet { examples, device: setup.device, is_agreement })
    }

    fn encode_training(&mut self, model: &Model) -> Result<()> {
        let targets = self.targets.iter().filter(|_| model.spec.features.transformer.is_some());
        let more = targets
            .flat_map(|targets| targets.unlabelled_sentences(true))
            .collect::<Result<_>>()?;
        let Context { data, pretrained, control, .. } = &mut *self.context;
        self.vectors = pretrained.encode_training(model, &data.own, more, control)?;
        Ok(())
    }

    /// What `take` finds in the checkpoint, or else builds for training on `corpus`.
    fn with_builder<T: Send>(
        &mut self,
        corpus: &Corpus,
        take: fn(&mut Checkpoint, &mut ModelBuilder) -> Result<T>,
    ) -> Result<T> {
        let Context { setup, threads, pretrained, .. } = &mut *self.context;
        let (config, rules, targets) = (&self.config, &self.plan.rules, self.targets.as_ref());
        let tokenizer_reading = self.plan.tokenizer_reading;
        let mut builder =
            ModelBuilder { setup, config, rules, tokenizer_reading, corpus, targets, pretrained };
        threads.run(|| take(self.checkpoint, &mut builder))
    }
}

/// The sentences of `corpus`, which have these `numbers` in `data`, and then a teacher's others.
fn examples<'a>(
    first: &'a FirstModel,
    corpus: &'a Corpus,
    numbers: &[usize],
    vectors: &TokenVectors,
    data: &TrainingData,
    targets: &'a Option<TeacherTargets>,
) -> Examples<'a> {
    let unlabelled = targets.as_ref().map_or(0, |targets| targets.unlabelled_lengths().len());
    let others = (data.own.sentences().len()..).take(unlabelled);
    let vectors = vectors.select(&Vec::from_iter(numbers.iter().copied().chain(others)));
    Examples::new(&first.model.spec, corpus, vectors, targets.as_ref())
}
