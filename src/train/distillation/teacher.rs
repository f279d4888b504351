//! What a student takes from its teacher, beside the targets.

use crate::config::Config;
use crate::corpus::{Corpus, Sentence};
use crate::crf::Workspace;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::tagger::{Crfs, Tagger};

/// Refuses a teacher that cannot teach what `corpus` shows.
pub(in crate::train) fn check_teacher(teacher: &Model, corpus: &Corpus) -> Result<()> {
    let refuse = |message: String| Err(Error::data(corpus.name(), None, message));
    if corpus.given_task() != teacher.task() {
        let (found, expected) = (corpus.given_task(), teacher.task());
        return refuse(format!("its task is {found}, but the teacher's is {expected}"));
    }
    let known = teacher.tag_set().labels_of(corpus);
    let mut unknown = Vec::new();
    for (name, label) in corpus.types().iter().zip(known) {
        if label.is_none() {
            unknown.push(name.escape_debug().to_string());
        }
    }
    if !unknown.is_empty() {
        return refuse(format!(
            "it has {}, but the teacher knows only {}; train the teacher on this file first",
            unknown.join(", "),
            teacher.types().join(", ").escape_debug()
        ));
    }
    if teacher.columns() > 0 {
        return refuse("the teacher needs extra columns, so it cannot label raw text".into());
    }
    Ok(())
}

/// `given`, with the settings that a student takes from its teacher.
pub(in crate::train) fn student_config(given: &Config, teacher: &Model) -> Result<Config> {
    let tokenizer = teacher.text_rules().tokenizer();
    if let Some(other) = given.tokenizer().filter(|&other| other != tokenizer) {
        return Err(Error::config(format!(
            "the tokenizer is set to {other}, but a student takes its teacher's, which is {tokenizer}"
        )));
    }
    let levels = given.settings().head.levels;
    if ![0, teacher.levels()].contains(&levels) {
        return Err(Error::config(format!(
            "head.levels is set to {levels}, but a student takes its teacher's, which is {}",
            teacher.levels()
        )));
    }
    let mut config = given.clone();
    if let Some(scheme) = teacher.config().get("head.scheme") {
        config.set("head.scheme", scheme)?;
    }
    Ok(config)
}

/// A corpus like `origin`, of these sentences in the teacher's own tokens, with its best paths for tags.
pub(crate) fn labelled_by(
    teacher: &Model,
    device: Device,
    origin: &Corpus,
    sentences: Vec<Sentence>,
) -> Result<Corpus> {
    let emissions = Tagger::on(teacher.clone(), device)?.sentence_emissions(&sentences)?;
    let (crfs, workspace) = (Crfs::new(teacher), &mut Workspace::default());
    let labelled = sentences.into_iter().zip(emissions).filter_map(|(sentence, mut emissions)| {
        let spans = crfs.spans(&sentence, emissions.view_mut(), workspace)?;
        Some((sentence, spans))
    });
    Ok(origin.relabelled(teacher.types(), labelled))
}
