//! What a user should know about the way that the tags of a file were understood.

use super::meaning::looks_like_outside;
use super::options::ReadOptions;
use super::renaming::is_number;
use crate::corpus::Corpus;
use crate::message::{Advice, Message, message};
use crate::tags::{Scheme, TagShape, Task, find_type};
use crate::wording::counted;

pub(super) fn about_tags(corpus: &Corpus, options: &ReadOptions) -> Vec<Message> {
    let mut messages = Vec::new();
    if corpus.task() == Task::Spans {
        messages.extend(about_spans(corpus, options));
    } else if !options.labels.is_empty() {
        messages.push(message![
            "it has no typed spans to choose among with ",
            Advice::Option("labels")
        ]);
    }
    if corpus.task() == Task::Labels && options.task.is_none() {
        messages.extend(about_labels(corpus));
    }
    let named = messages.into_iter().map(|message| message![corpus.name(), ": ", message]);
    about_repairs(corpus).into_iter().chain(named).collect()
}

/// For labels that may stand for entities.
fn about_labels(corpus: &Corpus) -> Option<Message> {
    let labels = corpus.types();
    if labels.len() > 1 && labels.iter().all(|label| is_number(label)) {
        let warning = "the tags are numbers, and are read as a label for each token; if they stand for \
                       tags such as B-PER, name them in order, as in ";
        Some(message![warning, example_of_tag_names()])
    } else if labels.len() <= 16 && labels.iter().any(|label| label == "O") {
        // Larger sets of parts of speech may have an `O`.
        let warning = "O is read as a label like the others; if it marks no entity, give ";
        Some(message![warning, Advice::value("task", Task::Spans)])
    } else {
        about_a_name_for_outside(corpus)
    }
}

pub(super) fn example_of_tag_names() -> Advice {
    Advice::List("tag-names", ["O", "B-PER", "I-PER"].map(String::from).into())
}

fn about_spans(corpus: &Corpus, options: &ReadOptions) -> Vec<Message> {
    let types = corpus.types();
    let is_bare = corpus.spelling().shape == TagShape::TypeOnly;
    let mut messages = Vec::new();
    if types.is_empty() && corpus.unreachable().is_empty() {
        let is_odd = !options.purpose.is_for_annotators();
        messages.extend(is_odd.then(|| "it has no entity at all".into()));
    } else if is_bare && options.task.is_none() {
        let warning = "the tags have no B- or I-, so each run of one tag is read as a span; if each \
                       token has a label of its own, give ";
        messages.push(message![warning, Advice::value("task", Task::Labels)]);
    }
    messages.extend(about_a_name_for_outside(corpus).filter(|_| is_bare));
    for (i, kind) in types.iter().enumerate() {
        if let Some(twin) = find_type(&types[..i], kind) {
            messages.push(format!("{:?} and {kind:?} are read as two types", types[twin]).into());
        }
    }
    for label in options.labels.iter().filter(|label| find_type(types, label).is_none()) {
        messages.push(message![
            format!("no span has the type {label:?} of "),
            Advice::Option("labels")
        ]);
    }
    messages
}

/// For a file of entities that calls the rest something else than `O`.
fn about_a_name_for_outside(corpus: &Corpus) -> Option<Message> {
    let commonest = corpus.inventory.cells.iter().max_by_key(|cell| cell.count)?;
    let name = commonest.text.as_str();
    let tokens = corpus.token_count();
    // No part of speech comes near such a share.
    let is_dominant = tokens >= 200 && 3 * commonest.count > 2 * tokens;
    let is_label = corpus.types().len() > 1 && corpus.types().contains(&commonest.text);
    if !is_label || name.contains([' ', ',', '=']) || !(is_dominant || looks_like_outside(name)) {
        return None;
    }
    let warning = format!(
        "{name:?} is on {}% of the tokens and looks like O, the tag for no entity, but is read as \
         a label; if it marks no entity, give ",
        100 * commonest.count / tokens
    );
    Some(message![warning, Advice::Pair("rename", name.into(), "O".into())])
}

fn about_repairs(corpus: &Corpus) -> Option<Message> {
    // In IOB1 a needless `B-` has one meaning, and needs no repair.
    if matches!(corpus.scheme(), None | Some(Scheme::Iob1)) {
        return None;
    }
    let mut illegal = corpus.illegal_sequences();
    let (line, first) = illegal.next()?;
    Some(format!(
        "{}:{line}: {first} ({} like this); a tag that continues no span is read as opening one, \
         and a span that is not continued as closed",
        corpus.name(),
        counted(1 + illegal.count(), "place")
    ).into())
}
