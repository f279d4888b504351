//! A student that is trained only to show which text a teacher should label next.

use super::batches::Examples;
use super::distillation::{Labelling, TeacherTargets};
use super::epochs::{Job, train_epochs};
use super::first_model::ModelBuilder;
use super::pretrained::Pretrained;
use crate::config::Config;
use crate::control::Control;
use crate::error::Result;
use crate::model::Model;

/// What its progress is called.
pub(super) const QUICK_TRAINING: &str = "training a first student";
pub(super) const QUICK_EPOCHS: usize = 2;

/// `config` has a value for every setting.
pub(super) fn quick_student(
    labelling: &Labelling,
    mut config: Config,
    targets: &TeacherTargets,
    control: &mut Control,
) -> Result<Model> {
    let Labelling { setup, plan, kept, threads, .. } = *labelling;
    config.set("training.epochs", QUICK_EPOCHS)?;
    let mut builder = ModelBuilder {
        setup,
        config: &config,
        rules: &plan.rules,
        tokenizer_reading: plan.tokenizer_reading,
        corpus: kept,
        targets: Some(targets),
        pretrained: &mut Pretrained::new(setup.device, threads),
    };
    let first = threads.run(|| builder.build())?;
    let job = Job {
        train: Examples::new(&first.model.spec, kept, Default::default(), Some(targets)),
        first: &first,
        device: setup.device,
        dev: None,
        checkpoint: None,
        last_epoch: QUICK_EPOCHS,
        saves_last_epoch: false,
    };
    let train = |control: &mut Control| train_epochs(job, Default::default(), threads, control);
    let outcome = control.as_work(QUICK_TRAINING, train)?;
    outcome.ending.finished(outcome.model)
}
