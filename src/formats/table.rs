//! CSV: a header, a token a row, and a column that tells the sentences apart.

use std::borrow::Cow;

use csv::{Position, Reader, ReaderBuilder, StringRecord};
use rustc_hash::FxHashSet;

use super::builder::Builder;
use super::fields::{quoted, unquoted};
use super::header::{Column, find_column, is_document, is_prediction};
use super::lines::Lines;
use super::options::ReadOptions;
use super::output::Output;
use super::prose;
use crate::corpus::Sentence;
use crate::corpus::sentence::Strings;
use crate::error::Result;
use crate::tags::is_span_tag;
use crate::wording::{counted, excerpt};

pub(super) const DELIMITERS: &[u8] = b",;\t";
/// How far down the header may be, under titles and notes.
const MAX_HEADER_LINE: usize = 20;
/// How many rows show whether a table has a token a row.
const SAMPLE_ROWS: usize = 1000;

struct Header {
    delimiter: u8,
    names: Vec<String>,
    kinds: Vec<Column>,
    token: usize,
}

/// Which columns hold what.
struct Layout {
    sentence: Vec<usize>,
    token: usize,
    extra: Vec<usize>,
    tag: usize,
}

/// The rows of the sentence that is being read.
#[derive(Default)]
struct Pending {
    tokens: Strings,
    extra: Strings,
    tags: Strings,
    lines: Vec<usize>,
    /// The first of its rows that is at fault: its line, and a message.
    fault: Option<(usize, String)>,
}

impl Header {
    /// The header that this line is, if its names are known or are those that the user gave.
    fn parse(line: &str, delimiter: u8, options: &ReadOptions) -> Option<Self> {
        let names = fields_of(line, delimiter)?;
        let mut kinds: Vec<_> = names.iter().map(|name| Column::named(name)).collect();
        let by_name = |asked: &Option<String>| find_column(asked.as_ref()?, &names, 0);
        let first = |kind| kinds.iter().position(|&other| other == kind);
        let named_token =
            by_name(&options.token_column).or(first(Column::Token)).or(first(Column::Text));
        let has_tag =
            by_name(&options.tag_column).is_some() || kinds.iter().any(|kind| kind.is_tag());
        let has_sentence = kinds.contains(&Column::Sentence);
        let is_known = match named_token {
            Some(_) => has_tag || has_sentence || by_name(&options.token_column).is_some(),
            None => has_tag && (has_sentence || by_name(&options.tag_column).is_some()),
        };
        if !is_known || names.len() < 2 || names.iter().any(|name| name == "O") {
            return None;
        }
        let token = match &options.token_column {
            Some(asked) => find_column(asked, &names, names.len())?,
            None => named_token?,
        };
        kinds[token] = Column::Token;
        Some(Self { delimiter, names, kinds, token })
    }

    /// For a file with no header, whose columns the user gave by number. Those before both may be ids.
    /// A token and a tag such as `B-PER` need no numbers.
    fn by_numbers(first_row: &str, options: &ReadOptions) -> Option<Self> {
        let rows = DELIMITERS.iter().filter_map(|&d| Some((fields_of(first_row, d)?, d)));
        let (fields, delimiter) = rows.max_by_key(|(fields, d)| (fields.len(), *d))?;
        let width = fields.len();
        let is_plain = width == 2 && is_span_tag(&fields[1]);
        let names: Vec<String> = (1..=width).map(|number| number.to_string()).collect();
        let column = |asked: &Option<String>, plain: usize| match asked {
            Some(asked) => find_column(asked, &names, width),
            None => is_plain.then_some(plain),
        };
        let token = column(&options.token_column, 0)?;
        let tag = column(&options.tag_column, 1)?;
        let kind = |c: usize| match c {
            _ if c == token => Column::Token,
            _ if c < token.min(tag) => Column::Id,
            _ => Column::Other,
        };
        Some(Self { delimiter, names, kinds: (0..width).map(kind).collect(), token })
    }

    fn all(&self, kind: Column) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(move |&c| self.kinds[c] == kind)
    }

    /// The tag column: the one asked for, or the last that is named as one, or the last of all.
    fn tag(&self, asked: Option<&str>) -> Option<usize> {
        let tag = match asked {
            Some(asked) => find_column(asked, &self.names, self.names.len()),
            None => {
                let kinds = [Column::Tag, Column::SpareTag, Column::Other];
                kinds.into_iter().find_map(|kind| self.all(kind).last())
            }
        };
        tag.filter(|&tag| tag != self.token)
    }

    /// The values of a column, but for blank ones.
    fn values(&self, body: &str, c: usize) -> impl Iterator<Item = String> {
        let rows = reader(body, self.delimiter).into_records().flatten();
        rows.filter_map(move |row| row.get(c).filter(|value| !is_blank(value)).map(String::from))
    }

    /// The column that numbers the sentences, though it is not named so. It mostly stays the same
    /// from row to row. One of an unknown name must hold numbers, and be all that parts the rows.
    fn sentence_ids(&self, tag: usize, body: &str) -> Option<usize> {
        let stays = |&c: &usize| {
            let ids: Vec<String> = self.values(body, c).collect();
            2 * ids.windows(2).filter(|pair| pair[0] == pair[1]).count() >= ids.len().max(1)
        };
        let is_gap = |line: &str| line.trim_matches([',', ';', '\t', ' ']).is_empty();
        let is_numbered = |&c: &usize| {
            c < self.token.min(tag)
                && !body.trim().lines().any(is_gap)
                && self.values(body, c).all(|id| id.contains(|c: char| c.is_ascii_digit()))
        };
        self.all(Column::Id).chain(self.all(Column::Other).filter(is_numbered)).find(stays)
    }

    /// Why its rows are not tokens with their tags, if they hold whole sentences.
    fn prose(&self, tag: usize, body: &str) -> Option<String> {
        let column = |c: usize| Strings::from_iter(self.values(body, c).take(SAMPLE_ROWS));
        let (tokens, tags) = (column(self.token), column(tag));
        prose::refusal((self.token, tokens.iter()), (tag, tags.iter()))
    }

    fn layout(&self, tag: usize, body: &str) -> Layout {
        let mut sentence: Vec<_> = self.all(Column::Sentence).filter(|&c| c != tag).collect();
        if sentence.is_empty() {
            sentence.extend(self.sentence_ids(tag, body));
        }
        let is_extra = |&c: &usize| {
            let is_input = matches!(self.kinds[c], Column::Tag | Column::SpareTag | Column::Other);
            is_input && c != tag && !sentence.contains(&c)
        };
        let extra = (0..self.kinds.len()).filter(is_extra).collect();
        Layout { sentence, token: self.token, extra, tag }
    }
}

pub(super) fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    let mut settings = ReaderBuilder::new();
    // With tabs, a quote that is a token often stands bare.
    settings.has_headers(false).flexible(true).delimiter(delimiter).quoting(delimiter != b'\t');
    settings.from_reader(text.as_bytes())
}

fn fields_of(line: &str, delimiter: u8) -> Option<Vec<String>> {
    let record = reader(line, delimiter).into_records().next()?.ok()?;
    Some(record.iter().map(|name| name.trim().to_owned()).collect())
}

/// Whether a file starts with the header of tab-parted columns that do not simply go from the token
/// to the tag.
pub(super) fn needs_its_header(start: &str, options: &ReadOptions) -> bool {
    let header_on = |line: &str| Header::parse(line.trim_end(), b'\t', options);
    let has_sentences = |header: &Header| header.kinds.contains(&Column::Sentence);
    if let Some(header) = start.lines().next().and_then(header_on) {
        let is_tag_last = header.tag(None) == Some(header.names.len() - 1);
        return header.token != 0 || has_sentences(&header) || !is_tag_last;
    }
    // Under a title or notes, only a sentence column is reason enough.
    let is_note = |line: &&str| line.starts_with('#') || !line.trim().contains('\t');
    let first_row = start.lines().take(MAX_HEADER_LINE).find(|line| !is_note(line));
    first_row.and_then(header_on).is_some_and(|header| has_sentences(&header))
}

/// Whether a file starts as CSV that is read with no options, with commas or semicolons.
pub(super) fn is_csv(start: &str) -> bool {
    let options = ReadOptions::default();
    let found =
        find_header(start, &options, b",;").or_else(|| without_known_header(start, &options));
    found.is_some_and(|(header, ..)| header.delimiter != b'\t')
}

pub(super) fn read(lines: Lines, builder: &mut Builder) -> Result<()> {
    let text = lines.into_text()?;
    let options = builder.options;
    let found =
        find_header(&text, options, DELIMITERS).or_else(|| without_known_header(&text, options));
    let Some((header, header_line, body)) = found else {
        let message = "expected a header that names the columns, such as sentence,token,tag, with \
                       commas, semicolons or tabs between the names; or choose the columns, by name \
                       or number (--token-column, --tag-column)";
        return Err(builder.error(1, message));
    };
    let guesses = header.names.iter().rposition(|name| is_prediction(name));
    let guesses = guesses.filter(|_| options.predictions);
    let Some(tag) = guesses.or(header.tag(options.tag_column.as_deref())) else {
        let names = excerpt(&header.names.join(", "));
        let message = format!("which column has the tags? Choose among {names} with --tag-column");
        return Err(builder.error(header_line.max(1), message));
    };
    if let Some(fault) = header.prose(tag, body) {
        return Err(builder.error(header_line + 1, fault));
    }
    let layout = header.layout(tag, body);

    let mut pending = Pending::default();
    let mut ids = SentenceIds {
        current: vec![String::new(); layout.sentence.len()],
        ..SentenceIds::default()
    };
    let mut is_parted = !layout.sentence.is_empty();
    let are_gaps_ends = layout.sentence.iter().all(|&c| is_document(&header.names[c]));
    for_each_row(body, header_line, header.delimiter, |line, after_gap, row| {
        if row.iter().map(str::trim).eq(header.names.iter().map(String::as_str)) {
            return pending.flush(builder);
        }
        let is_empty = row.iter().all(is_blank);
        if (is_empty || after_gap) && are_gaps_ends {
            is_parted = true;
            pending.flush(builder)?;
        }
        let is_comment = row.len() == 1 && row[0].starts_with("# ");
        if is_empty || is_comment {
            return Ok(());
        }
        if ids.change(row, line, &layout) {
            pending.flush(builder)?;
        }
        if let Err(fault) = pending.push(row, line, &layout, &header) {
            pending.fault.get_or_insert((line, fault));
        }
        Ok(())
    })?;
    if !is_parted && !pending.lines.is_empty() {
        let message = "no column tells the sentences apart; add one named sentence, or an empty row \
                       after each sentence";
        return Err(builder.error(header_line.max(1), message));
    }
    if let Some((line, id)) = ids.first_return {
        let id = excerpt(&id);
        builder.warn(line, format!("sentence {id} came before, and is read again as a new one"));
    }
    pending.flush(builder)
}

fn is_blank(field: &str) -> bool {
    field.trim().is_empty()
}

/// The values of the columns that tell sentences apart.
#[derive(Default)]
struct SentenceIds {
    current: Vec<String>,
    seen: FxHashSet<Vec<String>>,
    /// The first id that came again after another, and its line.
    first_return: Option<(usize, String)>,
}

impl SentenceIds {
    /// Whether this row opens a sentence. An empty id is that of the row above, as in merged cells.
    fn change(&mut self, row: &StringRecord, line: usize, layout: &Layout) -> bool {
        let mut has_changed = false;
        for (id, &c) in self.current.iter_mut().zip(&layout.sentence) {
            let new = row.get(c).unwrap_or_default().trim();
            if !new.is_empty() && new != id {
                new.clone_into(id);
                has_changed = true;
            }
        }
        if has_changed && !self.seen.insert(self.current.clone()) {
            self.first_return.get_or_insert((line, self.current.join(" ")));
        }
        has_changed
    }
}

/// The header, its line, and the text after it.
fn find_header<'a>(
    text: &'a str,
    options: &ReadOptions,
    delimiters: &[u8],
) -> Option<(Header, usize, &'a str)> {
    let mut end = 0;
    for (line, number) in text.split_inclusive('\n').zip(1..=MAX_HEADER_LINE) {
        end += line.len();
        for &delimiter in delimiters {
            if let Some(header) = Header::parse(line, delimiter, options) {
                return Some((header, number, &text[end..]));
            }
        }
    }
    None
}

/// The same for columns that are given by number. The first row is a header of unknown names if
/// what it has for a tag is no span tag, and comes nowhere else.
fn without_known_header<'a>(
    text: &'a str,
    options: &ReadOptions,
) -> Option<(Header, usize, &'a str)> {
    let (first_row, rest) = text.split_once('\n')?;
    let header = Header::by_numbers(first_row, options)?;
    let column = header.tag(options.tag_column.as_deref())?;
    let first_tag = fields_of(first_row, header.delimiter)?.swap_remove(column);
    let mut later_rows = reader(rest, header.delimiter).into_records().flatten();
    let is_row = is_span_tag(&first_tag)
        || later_rows.any(|row| row.get(column).is_some_and(|tag| tag.trim() == first_tag));
    Some(if is_row { (header, 0, text) } else { (header, 1, rest) })
}

/// Calls `visit` with the line of each row, whether an empty line came before it, and its fields.
pub(super) fn for_each_row(
    body: &str,
    header_line: usize,
    delimiter: u8,
    mut visit: impl FnMut(usize, bool, &StringRecord) -> Result<()>,
) -> Result<()> {
    let mut rows = reader(body, delimiter);
    let mut row = StringRecord::new();
    // Text in memory, with rows of any length, gives the reader no way to fail.
    while rows.read_record(&mut row).unwrap_or(false) {
        let byte = row.position().map_or(0, Position::byte);
        let line = row.position().map_or(1, Position::line);
        // A row's position is that of the empty lines before it.
        let gap = body[byte as usize..].bytes().take_while(|&byte| byte == b'\n').count();
        visit(header_line + line as usize + gap, gap > 0, &row)?;
    }
    Ok(())
}

impl Pending {
    fn push(
        &mut self,
        row: &StringRecord,
        line: usize,
        layout: &Layout,
        header: &Header,
    ) -> std::result::Result<(), String> {
        let mut needed =
            layout.extra.iter().chain(&layout.sentence).chain([&layout.token, &layout.tag]);
        if needed.any(|&c| c >= row.len()) || !row.iter().skip(header.names.len()).all(is_blank) {
            let expected = counted(header.names.len(), "column");
            return Err(format!("expected {expected}, as in the header, but found {}", row.len()));
        }
        let cell = |c: usize| {
            let trimmed = row[c].trim_matches(' ');
            // A space may be a token.
            let field = if trimmed.is_empty() { &row[c][..row[c].len().min(1)] } else { trimmed };
            let field = field.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(field);
            if header.delimiter == b'\t' { unquoted(field) } else { field.into() }
        };
        let token = cell(layout.token);
        if token.trim_end().contains('\n') {
            return Err("a token runs over several lines; is a quote not closed?".to_owned());
        }
        if token.is_empty() && row[layout.tag].is_empty() {
            return Err("the row has neither a token nor a tag".to_owned());
        }
        self.tokens.push(&token);
        for &c in &layout.extra {
            self.extra.push(&cell(c));
        }
        self.tags.push(&cell(layout.tag));
        self.lines.push(line);
        Ok(())
    }

    fn flush(&mut self, builder: &mut Builder) -> Result<()> {
        let Self { tokens, extra, tags, lines, fault } = std::mem::take(self);
        if let Some((line, message)) = fault {
            builder.faults.add(line, message);
            return Ok(());
        }
        let sentence = Sentence::from_tokens(tokens.iter()).with_columns(extra.iter());
        builder.push(sentence.at_lines(lines.into_iter()), tags.iter())
    }
}

/// Whether a spreadsheet would evaluate it, or it is such a field behind apostrophes.
fn is_formula(field: &str) -> bool {
    let rest = field.trim_start_matches('\'');
    rest.starts_with(['=', '+', '-', '@', '\t']) && rest.len() > 1
}

pub(super) fn write(output: &mut Output) -> Result<()> {
    let sentences = output.corpus.sentences();
    let width = sentences.first().map_or(0, Sentence::columns);
    let extra: String = (0..width).map(|c| format!("column{},", c + 2)).collect();
    output.line(&format!("sentence,token,{extra}tag"))?;
    for (sentence, number) in sentences.iter().zip(1..) {
        for (i, tag) in output.tags(sentence).iter().enumerate() {
            let mut row = format!("{number}");
            let columns = (0..width).map(|c| sentence.column_as_written(c, i));
            for field in [sentence.token(i)].into_iter().chain(columns).chain([&**tag]) {
                let padded = field != " " && field.trim_matches(' ') != field;
                if padded || field.contains(['\r', '\n', '\0']) {
                    return Err(output.cannot_hold(sentence, i, field));
                }
                row.push(',');
                row += &written(field);
            }
            output.line(&row)?;
        }
    }
    Ok(())
}

/// A field that any spreadsheet shows as text, whichever delimiter it expects. The `csv` crate
/// would quote for its own delimiter only.
fn written(field: &str) -> Cow<'_, str> {
    let field: Cow<str> = if is_formula(field) { format!("'{field}").into() } else { field.into() };
    if field.contains([',', ';', '"', '\t', ' ']) { quoted(&field).into() } else { field }
}
