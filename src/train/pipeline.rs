//! The steps from corpora to a model, in their order.

use std::fs;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use super::batches::Examples;
use super::calibration::fit_temperature;
use super::checkpoint::{self, CheckpointWriter, DataChecksums, FinishedTrial, Origin};
use super::checkpoint::{SavedRun, Snapshot};
use super::distillation::{self, Lessons};
use super::notes;
use super::prepared::{Prepared, Split};
use super::run::{Job, Outcome, Run};
use super::setup::Setup;
use super::training::{Ending, Training, Trial};
use crate::config::DataProfile;
use crate::config::settings::Keep;
use crate::control::Control;
use crate::control::Event;
use crate::corpus::Corpus;
use crate::cuda::transformer::GpuEncoder;
use crate::features::{Fitted, TokenVectors};
use crate::model::Student;
use crate::text::TextRules;
use crate::threads::Threads;
use crate::transformer::{LayerRunner, download_missing, locate};
use crate::{Config, Device, Error, Model, Result};

pub(super) struct Pipeline<'a> {
    setup: &'a Setup,
    pub threads: Threads,
    pub control: Control<'a>,
    /// The user's settings, or those of the run that is resumed.
    pub config: Config,
    saved: Option<SavedRun>,
    /// Where this run is saved, and the checksums of its data as it was given.
    checkpoint: Option<(PathBuf, DataChecksums)>,
}

/// What every model of a run is made from.
struct Plan {
    /// It has a value for every setting.
    config: Config,
    rules: TextRules,
    lessons: Option<Lessons>,
}

impl<'a> Pipeline<'a> {
    pub fn new(setup: &'a Setup, control: Control<'a>) -> Result<Self> {
        let threads = match setup.threads {
            Some(count) => Threads::new(count)?,
            None => Threads::default(),
        };
        let mut config = setup.config.clone();
        if let Some(teacher) = &setup.teacher {
            config = distillation::student_config(&config, teacher)?;
        }
        Ok(Self { setup, threads, control, config, saved: None, checkpoint: None })
    }

    /// Chooses the file that the run is saved in, and reads it if the run is resumed.
    pub fn open_checkpoint(&mut self, train: &Corpus, dev: Option<&Corpus>) -> Result<()> {
        let Some(path) = &self.setup.checkpoint else { return Ok(()) };
        let given = DataChecksums::new(train, dev);
        if self.setup.resume {
            self.saved = SavedRun::find(path, &self.config, given)?;
        }
        let own = match &self.saved {
            Some(saved) => saved.path.clone(),
            None => checkpoint::free_name(path),
        };
        self.setup.check_checkpoint(&own, train, dev)?;
        let is_beside_another = own != *path;
        self.checkpoint = Some((own, given));

        let name = path.display();
        if let Some(saved) = &self.saved {
            self.config = saved.config.clone();
        } else if is_beside_another {
            self.control.warn(format!(
                "starting afresh, though --resume would go on from {name}; that file stays until \
                 this run has ended"
            ))?;
        } else if self.setup.resume {
            let note = format!("there is no {name} yet, so training starts from the beginning");
            self.control.note(note)?;
        }
        Ok(())
    }

    /// The checkpoint of this run, if one has been written.
    pub fn written_checkpoint(&self) -> Option<PathBuf> {
        let (path, _) = self.checkpoint.as_ref()?;
        checkpoint::holds_a_run(path).then(|| path.clone())
    }

    /// `train`, cut into the tokens that the model will see.
    pub fn prepare<'c>(&self, train: &'c Corpus) -> Prepared<'c> {
        if self.resumes_version_1() {
            return Prepared::as_given(train);
        }
        Prepared::new(train, &self.config, self.setup.predecessor())
    }

    fn resumes_version_1(&self) -> bool {
        self.saved.as_ref().is_some_and(SavedRun::is_version_1)
    }

    /// Trains on these `sentences` of `data`. If the model is `only_scored`, and so needs no
    /// temperature, a trial that could not change its weights is left out.
    pub fn fit(
        &mut self,
        data: &mut Prepared,
        sentences: &[usize],
        dev: Option<&Corpus>,
        only_scored: bool,
    ) -> Result<Training> {
        let (plan, mut split) = self.plan(data, sentences, dev)?;
        let settings = plan.config.settings().training;
        let mut refits = settings.refit && !split.held_out.is_empty() && plan.lessons.is_none();
        if refits && only_scored && settings.keep == Keep::Last {
            split = Split { kept: sentences.to_vec(), held_out: Vec::new() };
            refits = false;
        }

        let (first, fitted) = self.first_model(&plan, &data.select(&split.kept))?;
        let given_dev = dev.map(|dev| dev.split_like(&plan.rules));
        if let Some(dev) = &given_dev {
            first.check_corpus(dev)?;
        }
        for event in notes::on_model(&first, &fitted, &data.train, given_dev.as_deref()) {
            self.control.report(event)?;
        }
        if data.vectors.is_none() {
            data.vectors = Some(self.encode(&first, &data.train)?);
        }
        let vectors = data.vectors.as_ref().expect("it was just set");

        let spec = Arc::clone(&first.spec);
        let train = data.select(&split.kept);
        let held_out = data.train.select(split.held_out.iter().copied());
        let dev = match &given_dev {
            Some(dev) => Some(Examples::new(&spec, dev, self.encode(&first, dev)?, None)),
            None if split.held_out.is_empty() => None,
            None => Some(Examples::new(&spec, &held_out, vectors.select(&split.held_out), None)),
        };
        let origin = self.origin(&first, &train, dev.as_ref().map(|dev| dev.corpus), &plan);
        let mut trial = None;
        if let Some(saved) = &mut self.saved {
            saved.check_origin(&origin, &first)?;
            self.control.note(saved.note())?;
            trial = saved.take_trial(&first)?;
        }

        let mut training = match trial {
            Some(FinishedTrial { epochs, model }) => {
                Training::new(Some(model), epochs, Ending::Finished)
            }
            None => {
                let job = Job {
                    spec: &spec,
                    device: self.setup.device,
                    train: Examples::new(
                        &spec,
                        &train,
                        vectors.select(&split.kept),
                        plan.lessons.as_ref(),
                    ),
                    word_dropout: fitted.word_dropout,
                    dev: dev.as_ref(),
                    checkpoint: writer(&self.checkpoint, &origin, &first, None),
                    last_epoch: settings.epochs,
                };
                let start = snapshot(self.saved.take(), first)?;
                let run = self.threads.run(|| Run::new(job, start))?;
                let outcome = run.complete(&self.threads, |event| (self.control.0)(&event))?;
                let Outcome { ending, epochs, weights } = outcome;
                Training::new(
                    weights.map(|weights| Model::new(Arc::clone(&spec), weights)),
                    epochs,
                    ending,
                )
            }
        };
        if let (None, Ending::Diverged(advice)) = (&training.model, &training.ending) {
            Err(Error::Diverged(advice.clone()))?;
        }
        if let (Some(model), Some(dev)) = (&mut training.model, &dev) {
            let is_student = plan.lessons.is_some();
            model.temperature = self.threads.run(|| fit_temperature(model, dev, is_student))?;
        }
        if !split.held_out.is_empty() {
            training.held_out = Some(data.given.select(split.held_out.iter().copied()));
        }

        if matches!(training.ending, Ending::Finished | Ending::Stalled) {
            // The note on the held-out sentences has said so, if they have nothing to score.
            let can_score = given_dev.is_some() || notes::has_entities(&held_out);
            if can_score
                && let Some(advice) = notes::on_a_score_of_zero(&training.epochs, &settings)
            {
                // The work is done, so there is nothing left to interrupt.
                let _ = self.control.warn(advice);
            }
            if refits {
                let all = data.select(sentences);
                self.refit(&mut training, &plan, &all, vectors.select(sentences), &origin)?;
            }
        }
        self.close_checkpoint(&mut training);
        Ok(training)
    }

    /// All that comes before the first model: the split, the teacher's work, and the settings.
    fn plan(
        &mut self,
        data: &Prepared,
        sentences: &[usize],
        dev: Option<&Corpus>,
    ) -> Result<(Plan, Split)> {
        let setup = self.setup;
        let all = data.select(sentences);
        let mut rules = match (&setup.init, &setup.teacher) {
            (Some(model), _) => model.text_rules().grown(&all),
            (_, Some(teacher)) => teacher.text_rules().clone(),
            _ => TextRules::fit(&all, self.config.tokenizer()),
        };
        if self.resumes_version_1() {
            rules = rules.tokenizer_alone();
        }
        let mut config = self.config.clone();
        let mut profile = DataProfile::new(&all, rules.tokenizer(), dev.is_some());
        if let Some(model) = &setup.init {
            config = config.resolve_from(model.config(), &profile)?;
        }
        if let Some(teacher) = &setup.teacher {
            distillation::check_teacher(teacher, &all)?;
        }

        let settings = config.settings();
        let share = if dev.is_some() { 0.0 } else { settings.training.hold_out };
        let split = Split::new(&all, sentences, share, settings.training.seed);
        let train = data.select(&split.kept);
        let held_out = data.train.select(split.held_out.iter().copied());
        let inherited = setup.predecessor().is_some();
        for event in notes::on_data(data.given, &train, &held_out, dev, &rules, inherited) {
            self.control.report(event)?;
        }

        if setup.init.is_some() {
            return Ok((Plan { config, rules, lessons: None }, split));
        }
        download_missing(&settings, &mut self.control)?;
        let mut lessons = None;
        if let Some(teacher) = &setup.teacher {
            // A mistyped path is not to wait for the teacher's work.
            if settings.has_vectors() {
                locate(&settings.vectors.path)?;
            }
            for path in &settings.gazetteers.paths {
                fs::metadata(path).map_err(Error::io(path.as_ref()))?;
            }
            let Self { threads, control, .. } = self;
            let found = distillation::label(teacher, setup, &mut config, &train, threads, control)?;
            rules.simplified_forms.extend(&found.characters);
            profile.has_teacher = true;
            profile.sentences += found.unlabelled_lengths().len();
            profile.tokens += found.unlabelled_lengths().sum::<usize>();
            self.control.note(notes::on_lessons(&found))?;
            lessons = Some(found);
        }
        Ok((Plan { config: config.resolve(&profile), rules, lessons }, split))
    }

    fn first_model(&self, plan: &Plan, train: &Corpus) -> Result<(Model, Fitted)> {
        let config = plan.config.clone();
        let rules = plan.rules.clone();
        let init = self.setup.init.as_ref();
        let (first, fitted) = self.threads.run(|| match (init, &plan.lessons) {
            (Some(model), _) => model.grow(config, rules, train),
            (_, Some(lessons)) => {
                let unlabelled = &mut lessons.unlabelled_sentences();
                let student = Student { teacher: &lessons.teacher, unlabelled };
                Model::student(config, rules, train, student)
            }
            _ => Model::untrained(config, rules, train),
        })?;
        first.check_corpus(train)?;
        Ok((first, fitted))
    }

    fn encode(&mut self, model: &Model, corpus: &Corpus) -> Result<TokenVectors> {
        let features = &model.spec.features;
        let on_gpu = match &features.transformer {
            Some(transformer) if self.setup.device != Device::Cpu => {
                Some(GpuEncoder::on(self.setup.device, &transformer.encoder)?)
            }
            _ => None,
        };
        let runner = on_gpu.as_ref().map(|encoder| encoder as &dyn LayerRunner);
        features.encode_corpus(corpus, runner, &self.threads, &mut self.control)
    }

    fn origin(&self, first: &Model, train: &Corpus, dev: Option<&Corpus>, plan: &Plan) -> Origin {
        let config = first.config().to_toml();
        let given = self.checkpoint.as_ref().map(|&(_, given)| given);
        Origin {
            data: DataChecksums::new(train, dev),
            first_model: if given.is_some() {
                first.start_checksum(&config)
            } else {
                String::new()
            },
            config,
            given,
            teacher: plan.lessons.as_ref().map(Lessons::checksum),
        }
    }

    /// Trains again on `all` sentences, as far as the epoch that `training` kept. That run becomes
    /// the trial, and its temperature carries over.
    fn refit(
        &mut self,
        training: &mut Training,
        plan: &Plan,
        all: &Corpus,
        vectors: TokenVectors,
        origin: &Origin,
    ) -> Result<()> {
        let model = training.model.clone().expect("a run that ended well has a model");
        let trial = FinishedTrial { epochs: training.epochs.clone(), model };
        let (first, fitted) = self.first_model(plan, all)?;
        let spec = Arc::clone(&first.spec);
        let job = Job {
            spec: &spec,
            device: self.setup.device,
            train: Examples::new(&spec, all, vectors, None),
            word_dropout: fitted.word_dropout,
            dev: None,
            checkpoint: writer(&self.checkpoint, origin, &first, Some(&trial)),
            last_epoch: trial
                .epochs
                .iter()
                .rfind(|epoch| epoch.best)
                .map_or(1, |epoch| epoch.number),
        };
        let start = snapshot(self.saved.take(), first)?;
        let run = self.threads.run(|| Run::new(job, start))?;
        let mut note = Some(notes::on_refit(all));
        let outcome = run.complete(&self.threads, |event| {
            if let Some(note) = note.take() {
                (self.control.0)(&Event::Note(note.into()))?;
            }
            match event {
                Event::Progress(progress) => {
                    let description = "training on all sentences".into();
                    (self.control.0)(&Event::Work(crate::Work {
                        description,
                        fraction: progress.fraction,
                    }))
                }
                _ => ControlFlow::Continue(()),
            }
        })?;

        match (outcome.ending, outcome.weights, training.held_out.take()) {
            (Ending::Finished, Some(weights), Some(held_out)) => {
                let mut model = Model::new(Arc::clone(&spec), weights);
                model.temperature = trial.model.temperature;
                training.model = Some(model);
                training.trial = Some(Trial { model: trial.model, held_out });
            }
            (ending, _, held_out) => {
                training.ending = ending;
                training.held_out = held_out;
            }
        }
        Ok(())
    }

    fn close_checkpoint(&self, training: &mut Training) {
        if training.ending == Ending::Interrupted {
            training.checkpoint = self.written_checkpoint();
        } else if let (Some(path), Some((own, _))) = (&self.setup.checkpoint, &self.checkpoint) {
            checkpoint::supersede_others(path, own);
        }
    }
}

fn writer<'a>(
    checkpoint: &'a Option<(PathBuf, DataChecksums)>,
    origin: &'a Origin,
    first: &Model,
    trial: Option<&'a FinishedTrial>,
) -> Option<CheckpointWriter<'a>> {
    let (path, _) = checkpoint.as_ref()?;
    Some(CheckpointWriter { path, origin, tensors: first.spec.architecture.tensors(), trial })
}

fn snapshot(saved: Option<SavedRun>, first: Model) -> Result<Snapshot> {
    match saved {
        Some(saved) => saved.into_snapshot(&first),
        None => Ok(Snapshot::start(first.weights)),
    }
}
