//! CoNLL-U, the format of Universal Dependencies.

use std::ops::Range;

use super::builder::Builder;
use super::header::find_column;
use super::lines::{Lines, MAX_LINE_BYTES};
use super::output::Output;
use super::words;
use crate::corpus::Sentence;
use crate::corpus::legend::UNKNOWN;
use crate::corpus::sentence::Strings;
use crate::error::Result;
use crate::tags::{Task, Written, is_span_tag};
use crate::wording::excerpt;

const COLUMNS: [&str; 10] =
    ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"];
const FORM: usize = 1;
const UPOS: usize = 3;
const XPOS: usize = 4;
const FEATS: usize = 5;
const MISC: usize = 9;
#[rustfmt::skip]
const UNIVERSAL_TAGS: [&str; 17] = [
    "ADJ", "ADP", "ADV", "AUX", "CCONJ", "DET", "INTJ", "NOUN", "NUM", "PART", "PRON", "PROPN",
    "PUNCT", "SCONJ", "SYM", "VERB", "X",
];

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
enum TagSource {
    /// UPOS or XPOS, whichever is filled in first.
    Undecided,
    Column(usize),
    /// An attribute in MISC or FEATS, such as `name=B-PER`, and the tag of a word that lacks it.
    Attribute {
        name: String,
        absent: &'static str,
    },
}

/// Whether a file starts with rows of a few columns, which end in tags such as `B-PER`.
pub(super) fn is_narrow(start: &str) -> bool {
    let rows = start.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    rows.take(20).all(|row| {
        let fields: Vec<&str> = row.split_whitespace().collect();
        fields.len() <= XPOS && fields.last().is_some_and(|tag| is_span_tag(tag))
    })
}

/// `start` is the start of the file.
pub(super) fn read(mut lines: Lines, start: &str, builder: &mut Builder) -> Result<()> {
    let mut source = TagSource::new(start, builder)?;
    let token = match builder.options.token_column.as_deref() {
        None => FORM,
        Some(asked) => find_column(asked, &COLUMNS, COLUMNS.len()).ok_or_else(|| {
            builder.error(
                None,
                format!("CoNLL-U has no column {asked:?}; it has {}", COLUMNS.join(", ")),
            )
        })?,
    };
    let mut pending = Pending::default();
    for number in 1.. {
        let Some(line) = lines.next_line()?.map(str::trim) else { break };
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
        let fields = fields_of(line);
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
        pending.push(first, fields[token], space_after);
        if pending.text.len() > MAX_LINE_BYTES {
            return Err(builder.error(number, "the sentence is longer than the limit of 64 MiB"));
        }
    }
    pending.flush(builder)
}

fn fields_of(line: &str) -> Vec<&str> {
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

/// The names and values in a field such as `SpaceAfter=No|name=B-LOC`.
fn attributes(field: &str) -> impl Iterator<Item = (&str, &str)> {
    field.split('|').filter_map(|attribute| attribute.split_once('='))
}

impl TagSource {
    fn new(start: &str, builder: &Builder) -> Result<Self> {
        let Some(asked) = builder.options.tag_column.as_deref() else { return Ok(Self::Undecided) };
        let mut seen = Vec::new();
        for fields in start.lines().map(fields_of).filter(|fields| ids_of(fields).is_ok()) {
            seen.extend(attributes(fields[MISC]).chain(attributes(fields[FEATS])));
        }
        let is_span =
            |value: &str| Written::parse(value).is_typed() && value.starts_with(char::is_uppercase);
        let name = match find_column(asked, &COLUMNS, COLUMNS.len()) {
            Some(MISC) => match seen.iter().find(|(_, value)| is_span(value)) {
                Some((name, _)) => *name,
                None => return Ok(Self::Column(MISC)),
            },
            Some(column) if column > FORM => return Ok(Self::Column(column)),
            _ => asked,
        };
        seen.retain(|(other, _)| other.eq_ignore_ascii_case(name));
        if seen.is_empty() {
            let columns = COLUMNS[FORM + 1..].join(", ");
            let message = format!(
                "it has no tags under {asked:?}; they may be in one of {columns}, or in an attribute \
                 of feats or misc"
            );
            return Err(builder.error(None, message));
        }
        let absent = if seen.iter().any(|(_, value)| is_span(value)) { "O" } else { "_" };
        Ok(Self::Attribute { name: name.to_owned(), absent })
    }

    fn tag<'a>(&mut self, fields: &[&'a str]) -> &'a str {
        if let Self::Undecided = self
            && let Some(column) = [UPOS, XPOS].into_iter().find(|&c| fields[c] != "_")
        {
            *self = Self::Column(column);
        }
        match self {
            Self::Column(column) if fields[*column] != "_" => fields[*column],
            Self::Undecided | Self::Column(_) => UNKNOWN,
            Self::Attribute { name, absent } => {
                let mut all = attributes(fields[MISC]).chain(attributes(fields[FEATS]));
                all.find(|(other, _)| other.eq_ignore_ascii_case(name))
                    .map_or(absent, |(_, value)| value)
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

/// Universal tags go in their own column, and any others in that of a language's own.
pub(super) fn write(output: &mut Output) -> Result<()> {
    let corpus = output.corpus;
    let universal = corpus.task() == Task::Labels
        && corpus.types().iter().all(|label| UNIVERSAL_TAGS.contains(&label.as_str()));
    for (sentence, number) in corpus.sentences().iter().zip(1..) {
        let text = sentence.text().replace(|c: char| c.is_control(), " ");
        let mut rows = format!("# sent_id = {number}\n# text = {text}\n");
        for (i, (token, tag)) in sentence.tokens().zip(&output.tags(sentence)).enumerate() {
            let is_unfit = |field: &str| {
                field.contains(['\t', '\r', '\n', '\0']) || field.trim_matches(' ') != field
            };
            if is_unfit(token) {
                return Err(output.cannot_hold(sentence, i, token));
            }
            if is_unfit(tag) || tag == "_" {
                return Err(output.cannot_hold(sentence, i, tag));
            }
            let tag = if tag == UNKNOWN && corpus.tag(sentence, i).is_none() { "_" } else { tag };
            let (upos, xpos) = if universal { (tag, "_") } else { ("_", tag) };
            let tight =
                i + 1 < sentence.len() && sentence.range(i).end == sentence.range(i + 1).start;
            let misc = if tight { "SpaceAfter=No" } else { "_" };
            rows += &format!("{}\t{token}\t_\t{upos}\t{xpos}\t_\t_\t_\t_\t{misc}\n", i + 1);
        }
        output.line(&rows)?;
    }
    Ok(())
}
