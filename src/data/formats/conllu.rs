//! CoNLL-U, the format of Universal Dependencies.

use std::ops::Range;

use super::output::Output;
use super::words;
use crate::Result;
use crate::data::builder::Builder;
use crate::data::legend::UNKNOWN;
use crate::data::lines::MAX_LINE_BYTES;
use crate::data::sentence::Strings;
use crate::data::{Lines, Sentence, Task, excerpt};

const COLUMNS: [&str; 10] =
    ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"];
const FORM: usize = 1;
const UPOS: usize = 3;
const XPOS: usize = 4;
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
}

/// A row such as `1-2 don't`.
struct Contraction {
    last: usize,
    /// What is left of its form after the words that have come.
    rest: String,
    space_after: bool,
}

pub(super) fn read(mut lines: Lines, builder: &mut Builder) -> Result<()> {
    let asked = builder.options.tag_column.as_deref();
    let mut column = asked.map(|name| column_named(name, builder)).transpose()?;
    let mut pending = Pending::default();
    for number in 1.. {
        let Some(line) = lines.next_line()?.map(str::trim) else { break };
        if line.is_empty() {
            pending.flush(builder)?;
        }
        if line.starts_with("# newdoc") {
            pending.flush(builder)?;
            builder.start_document();
        }
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let fields: Vec<_> = match line.contains('\t') {
            true => line.split('\t').map(|field| field.trim_matches(' ')).collect(),
            false => line.split_ascii_whitespace().collect(),
        };
        if fields.len() != COLUMNS.len() {
            let message = format!("expected the 10 columns of CoNLL-U, but found {}", fields.len());
            return Err(builder.error(number, message));
        }
        let space_after = !fields[MISC].split('|').any(|note| note == "SpaceAfter=No");
        let (first, last) = fields[0].split_once(['-', '.']).unwrap_or((fields[0], fields[0]));
        let (Ok(first), Ok(last)) = (first.parse::<usize>(), last.parse::<usize>()) else {
            let message =
                format!("expected an id such as 1 or 1-2, but found {}", excerpt(fields[0]));
            return Err(builder.error(number, message));
        };
        if fields[0].contains('.') {
            continue;
        }
        // The ids start again even where an empty line was lost.
        if first == 1 && !pending.ranges.is_empty() {
            pending.flush(builder)?;
        }
        if fields[0].contains('-') {
            let rest = fields[FORM].to_owned();
            pending.contraction = Some(Contraction { last, rest, space_after });
            continue;
        }
        column = column.or_else(|| [UPOS, XPOS].into_iter().find(|&c| fields[c] != "_"));
        pending.tags.push(column.map(|c| fields[c]).filter(|&tag| tag != "_").unwrap_or(UNKNOWN));
        pending.lines.push(number);
        pending.push(first, fields[FORM], space_after);
        if pending.text.len() > MAX_LINE_BYTES {
            return Err(builder.error(number, "the sentence is longer than the limit of 64 MiB"));
        }
    }
    pending.flush(builder)
}

fn column_named(name: &str, builder: &Builder) -> Result<usize> {
    let named = COLUMNS.iter().position(|column| column.eq_ignore_ascii_case(name));
    let found = named.or_else(|| name.parse::<usize>().ok()?.checked_sub(1));
    found.filter(|c| (FORM + 1..=MISC).contains(c)).ok_or_else(|| {
        builder.error(None, format!("--tag-column must be one of {}", COLUMNS[2..].join(", ")))
    })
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
        let Self { text, ranges, tags, lines, .. } = std::mem::take(self);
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
            if is_unfit(token) || is_unfit(tag) || tag == "_" {
                return Err(output.cannot_hold(
                    sentence,
                    i,
                    if is_unfit(token) { token } else { tag },
                ));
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
