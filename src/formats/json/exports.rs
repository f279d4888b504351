//! What annotation tools export beside people's final labels: several records for one text, and
//! records that nobody has looked at.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::record::{Record, Status};
use super::spans;
use crate::formats::builder::Builder;
use crate::formats::standoff::{Annotation, Document};
use crate::message::{Advice, message};
use crate::wording::counted;

pub(super) const SEVERAL: &str = "the task has several annotations, and the newest is read";

/// A shorter run of untouched records is always kept, and so is one within a file that is less than
/// this share of it, since texts with no entity come in clumps.
const MIN_RUN: usize = 8;
const MIN_INNER_SHARE: f64 = 0.1;
/// A run is left out if reviewed records would give one so long with less than this probability.
const MAX_CHANCE: f64 = 0.01;

/// A document, and the index of its record.
pub(super) type Numbered = (usize, Document);

/// Makes one document of the records of one text: in Label Studio's JSON-MIN the newest annotation,
/// and in Prodigy the spans of all.
pub(super) fn merge(
    documents: Vec<Numbered>,
    records: &[Record],
    builder: &mut Builder,
) -> Vec<Numbered> {
    let mut merged: Vec<Numbered> = Vec::with_capacity(documents.len());
    let mut first_with_id = FxHashMap::default();
    for (i, mut document) in documents {
        let value = |i: usize, name: &str| records[i].get(name).map(|value| value.0);
        // A yes to Prodigy's question vouches for its span, and says nothing of the rest.
        document.is_partial = value(i, "_view_id") == Some("\"ner\"");
        let is_annotation = matches!(records[i].status, Status::Annotated { .. });
        let id = value(i, if is_annotation { "id" } else { "_input_hash" });
        let index = id.map_or(merged.len(), |id| *first_with_id.entry(id).or_insert(merged.len()));
        match merged.get_mut(index).filter(|(_, earlier)| earlier.text == document.text) {
            Some((_, earlier)) if !is_annotation => {
                earlier.annotations.append(&mut document.annotations);
                earlier.is_partial &= document.is_partial;
            }
            Some(earlier) if value(earlier.0, "annotation_id") != value(i, "annotation_id") => {
                builder.note(document.location.clone(), "record", SEVERAL, String::new);
                if value(i, "created_at") >= value(earlier.0, "created_at") {
                    *earlier = (i, document);
                }
            }
            _ => merged.push((i, document)),
        }
    }
    merged
}

/// Takes out the runs of records that have come back as they went to doccano, with no span or with
/// just our guesses, and are too long to have been reviewed. Gives the indices of their records.
pub(super) fn remove_untouched(
    documents: &mut Vec<Numbered>,
    records: &[Record],
    builder: &mut Builder,
) -> Vec<usize> {
    let identities = |spans: &[Annotation]| {
        BTreeSet::from_iter(spans.iter().map(|s| (s.start, s.end, s.label.clone())))
    };
    let is_untouched = |(i, document): &Numbered| {
        let guesses = records[*i].get("guesses").and_then(|guesses| guesses.parse().ok());
        let guesses =
            guesses.and_then(|list| spans::read(&list, &document.text, Default::default()).ok());
        identities(&document.annotations) == identities(&guesses.unwrap_or_default())
    };
    let untouched = Vec::from_iter(documents.iter().map(is_untouched));
    let has_spans = documents.iter().any(|(_, document)| !document.annotations.is_empty());
    let mut runs = if untouched.contains(&false) {
        unlikely_runs(&untouched)
    } else {
        Vec::from_iter(has_spans.then_some(0..untouched.len()))
    };
    runs.sort_by_key(|run| run.start);
    let mut removed = Vec::new();
    for run in runs {
        let what = format!(
            "{} in a row, from here on, have no span or just",
            counted(run.len(), "record")
        );
        let outcome = " the guesses that they were given, and are left out as unreviewed; if a person \
                       has looked at them, give ";
        builder.warn(
            documents[run.start].1.location.clone(),
            message![what, outcome, Advice::Switch("keep-untouched")],
        );
        removed.extend(documents[run].iter().map(|(i, _)| i));
    }
    removed.sort_unstable();
    documents.retain(|(i, _)| removed.binary_search(i).is_err());
    removed
}

/// The runs that are too long for the rest of the file.
fn unlikely_runs(untouched: &[bool]) -> Vec<Range<usize>> {
    let mut runs = Vec::new();
    let mut start = 0;
    for alike in untouched.chunk_by(|a, b| a == b) {
        runs.extend(alike[0].then_some(start..start + alike.len()));
        start += alike.len();
    }
    let changed = untouched.len() - runs.iter().map(Range::len).sum::<usize>();
    let is_unlikely = |run: &Range<usize>, unchanged: usize| {
        // Laplace's rule of succession: after k of n, the next is unchanged with (k + 1) / (n + 2).
        let k = unchanged - run.len();
        let next = |j: usize| (k + j + 1) as f64 / (changed + k + j + 2) as f64;
        let chance: f64 = (0..run.len()).map(next).product();
        // Work stops before the end. Elsewhere a run could start after any changed record, and as
        // neighbouring texts are alike, two of them count as one.
        let is_last = run.end == untouched.len();
        let chance = if is_last { chance } else { changed as f64 * chance.sqrt() };
        let is_long = is_last || run.len() as f64 >= MIN_INNER_SHARE * untouched.len() as f64;
        run.len() >= MIN_RUN && is_long && chance < MAX_CHANCE
    };
    // One such run makes another look likelier, until it is taken out.
    let mut unlikely = Vec::new();
    let mut unchanged = untouched.len() - changed;
    while let Some(i) = runs.iter().position(|run| is_unlikely(run, unchanged)) {
        unchanged -= runs[i].len();
        unlikely.push(runs.remove(i));
    }
    unlikely
}
