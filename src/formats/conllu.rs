//! CoNLL-U, the format of Universal Dependencies.

use std::ops::Range;

use super::builder::Builder;
use super::words;
use crate::corpus::Sentence;
use crate::corpus::inventory::UNKNOWN;
use crate::corpus::sentence::Strings;
use crate::error::Result;
use crate::io::text::MAX_LINE_BYTES;
use crate::tags::Task;
use crate::wording::excerpt;

pub(super) const COLUMNS: [&str; 10] =
    ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"];
pub(super) const FORM: usize = 1;
const FEATS: usize = 5;
pub(super) const MISC: usize = 9;
/// The words of the sentence that is being read.
#[derive(Default)]
struct Pending {
    text: String,
    ranges: Vec<Range<usize>>,
    tags: Strings,
    lines: Vec<usize>,
    contraction: Option<Contraction>,
    /// The first of its rows that is at fault: its line, and a message.
    fault: Option<(usize, String)>,
}

/// A row such as `1-2 don't`.
struct Contraction {
    last: usize,
    /// What is left of its form after the words that have come.
    rest: String,
    space_after: bool,
}

/// Where the tags stand.
pub(super) enum TagSource {
    Column(usize),
    /// An attribute in MISC or FEATS, such as `name=B-PER`, and the tag of a word that lacks it.
    Attribute {
        name: String,
        absent: &'static str,
    },
}

/// Reads the tokens of a column, with the tags of a source.
pub(super) fn read(
    text: &str,
    (token, source): &(usize, TagSource),
    builder: &mut Builder,
) -> Result<()> {
    let mut pending = Pending::default();
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        let starts_document = line.starts_with("# newdoc");
        if line.is_empty() || starts_document {
            pending.flush(builder)?;
        }
        if starts_document {
            builder.start_document();
        }
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let fields = cells(line);
        let (first, last) = match ids_of(&fields) {
            Ok(ids) => ids,
            Err(fault) => {
                pending.fault.get_or_insert((number, fault));
                continue;
            }
        };
        if fields[0].contains('.') {
            continue;
        }
        // The ids start again even where an empty line was lost.
        if first == 1 && !pending.ranges.is_empty() {
            pending.flush(builder)?;
        }
        let space_after = !fields[MISC].split('|').any(|note| note == "SpaceAfter=No");
        if fields[0].contains('-') {
            let rest = fields[FORM].to_owned();
            pending.contraction = Some(Contraction { last, rest, space_after });
            continue;
        }
        pending.tags.push(source.tag(&fields));
        pending.lines.push(number);
        pending.push(first, fields[*token], space_after);
        if pending.text.len() > MAX_LINE_BYTES {
            return Err(builder.error(number, "the sentence is longer than the limit of 64 MiB"));
        }
    }
    pending.flush(builder)
}

pub(super) fn cells(line: &str) -> Vec<&str> {
    if line.contains('\t') {
        line.split('\t').map(|field| field.trim_matches(' ')).collect()
    } else {
        line.split_ascii_whitespace().collect()
    }
}

/// The first and the last word that a row stands for.
fn ids_of(fields: &[&str]) -> std::result::Result<(usize, usize), String> {
    if fields.len() != COLUMNS.len() {
        return Err(format!("expected the 10 columns of CoNLL-U, but found {}", fields.len()));
    }
    let id = fields[0];
    let (first, last) = id.split_once(['-', '.']).unwrap_or((id, id));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) => Ok((first, last)),
        _ => Err(format!("expected an id such as 1 or 1-2, but found {}", excerpt(id))),
    }
}

/// The names and values in MISC and FEATS, such as `SpaceAfter=No|name=B-LOC`.
pub(super) fn attributes<'a>(
    row: &[&'a str],
) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
    row[MISC]
        .split('|')
        .chain(row[FEATS].split('|'))
        .filter_map(|attribute| attribute.split_once('='))
}

impl TagSource {
    fn tag<'a>(&self, row: &[&'a str]) -> &'a str {
        match self {
            Self::Column(column) if row[*column] == "_" => UNKNOWN,
            Self::Column(column) => row[*column],
            Self::Attribute { name, absent } => {
                let found = attributes(row).find(|(other, _)| other.eq_ignore_ascii_case(name));
                found.map_or(absent, |(_, value)| value)
            }
        }
    }
}

impl Pending {
    fn push(&mut self, id: usize, form: &str, mut space_after: bool) {
        self.ranges.push(self.text.len()..self.text.len() + form.len());
        self.text.push_str(form);
        if let Some(whole) = self.contraction.take().filter(|whole| id <= whole.last) {
            // `don't` is `do` and `n't` put together, but `au` is not `à` and `le`.
            let rest = whole.rest.strip_prefix(form).map(str::to_owned);
            space_after = if id == whole.last { whole.space_after } else { rest.is_none() };
            self.contraction = Some(Contraction { rest: rest.unwrap_or_default(), ..whole });
        }
        if space_after {
            self.text.push(' ');
        }
    }

    fn flush(&mut self, builder: &mut Builder) -> Result<()> {
        let Self { text, ranges, tags, lines, fault, .. } = std::mem::take(self);
        if let Some((line, message)) = fault {
            builder.faults.add(line, message);
            return Ok(());
        }
        let sentence = Sentence::from_ranges(&text, &ranges).at_lines(lines.into_iter());
        let by_character = |tag: &str| matches!(tag, "B" | "I" | "M" | "E" | "L" | "S" | "U");
        if builder.task == Some(Task::Segmentation) && !tags.iter().all(by_character) {
            return words::push_words(sentence.tokens(), sentence.line(), builder);
        }
        builder.push(sentence, tags.iter())
    }
}
