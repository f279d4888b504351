//! What a user should know about the way that the tags of a file were understood.

use super::options::ReadOptions;
use super::renaming::is_number;
use crate::corpus::legend::looks_like_outside;
use crate::corpus::{Corpus, Sentence};
use crate::tags::{Scheme, Shape, Task, are_span_tags, find_type};
use crate::wording::counted;

pub(super) fn about_tags(corpus: &Corpus, options: &ReadOptions) -> Vec<String> {
    let mut messages = Vec::new();
    if corpus.task() == Task::Spans {
        messages.extend(about_spans(corpus, options));
    } else if !options.labels.is_empty() {
        messages.push("it has no typed spans to choose among with --labels".to_owned());
    }
    if corpus.task() == Task::Labels && options.task.is_none() {
        if corpus.types().len() > 1 && corpus.types().iter().all(|label| is_number(label)) {
            messages.push(
                "the tags are numbers, and are read as a label for each token; if they stand for \
                 tags such as B-PER, name them in order, as in --tag-names O,B-PER,I-PER"
                    .to_owned(),
            );
        } else if options.tag_column.is_none() && has_overlooked_column(corpus) {
            messages.push(
                "the last column is read as a label for each token, though an earlier one has \
                 tags such as B-PER; choose another with --tag-column"
                    .to_owned(),
            );
        } else if has_outside_among_few_labels(corpus) {
            messages.push(
                "O is read as a label like the others; if it marks no entity, give --task spans"
                    .to_owned(),
            );
        } else {
            messages.extend(about_a_name_for_outside(corpus));
        }
    }
    let named = messages.into_iter().map(|message| format!("{}: {message}", corpus.name()));
    about_repairs(corpus).into_iter().chain(named).collect()
}

fn about_spans(corpus: &Corpus, options: &ReadOptions) -> Vec<String> {
    let types = corpus.types();
    let mut messages = Vec::new();
    if types.is_empty() && corpus.unreachable().is_empty() {
        messages.push("it has no entity at all".to_owned());
    } else if corpus.spelling().shape == Shape::TypeOnly && options.task.is_none() {
        messages.push(
            "the tags have no B- or I-, so each run of one tag is read as a span; give --task \
             labels if each token has a label of its own"
                .to_owned(),
        );
    }
    if corpus.spelling().shape == Shape::TypeOnly {
        messages.extend(about_a_name_for_outside(corpus));
    }
    for (i, kind) in types.iter().enumerate() {
        if let Some(twin) = find_type(&types[..i], kind) {
            messages.push(format!("{:?} and {kind:?} are read as two types", types[twin]));
        }
    }
    for label in &options.labels {
        if find_type(types, label).is_none() {
            messages.push(format!("no span has the type {label:?} of --labels"));
        }
    }
    messages
}

/// For a file of entities that calls the rest something else than `O`.
fn about_a_name_for_outside(corpus: &Corpus) -> Option<String> {
    let commonest = corpus.legend.cells.iter().max_by_key(|cell| cell.count)?;
    let name = commonest.text.as_str();
    let tokens = corpus.token_count();
    // No part of speech comes near such a share.
    let is_dominant = tokens >= 200 && 3 * commonest.count > 2 * tokens;
    let is_label = corpus.types().len() > 1 && corpus.types().contains(&commonest.text);
    if !is_label || name.contains([' ', ',', '=']) || !(is_dominant || looks_like_outside(name)) {
        return None;
    }
    Some(format!(
        "{name:?} is on {}% of the tokens and looks like O, the tag for no entity, but is read as \
         a label; if it marks no entity, give --rename {name}=O",
        100 * commonest.count / tokens
    ))
}

/// For entities with no `B-` that cover most tokens. Larger sets of parts of speech may have an `O`.
fn has_outside_among_few_labels(corpus: &Corpus) -> bool {
    corpus.types().len() <= 16 && corpus.types().iter().any(|label| label == "O")
}

/// For a spreadsheet with remarks after its tags.
fn has_overlooked_column(corpus: &Corpus) -> bool {
    let sentences = corpus.sentences();
    let columns = sentences.iter().map(Sentence::columns).min().unwrap_or(0);
    (0..columns).any(|c| {
        are_span_tags(sentences.iter().flat_map(|s| (0..s.len()).map(move |i| s.column(c, i))))
    })
}

fn about_repairs(corpus: &Corpus) -> Option<String> {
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
    ))
}
