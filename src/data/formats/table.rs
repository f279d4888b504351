//! CSV: a header, a token a row, and a column that tells the sentences apart.

use std::borrow::Cow;

use csv::{Reader, ReaderBuilder, StringRecord};
use rustc_hash::FxHashSet;

use super::columns::unquoted;
use super::header::{Column, plain_name};
use super::output::Output;
use crate::Result;
use crate::data::builder::Builder;
use crate::data::sentence::Strings;
use crate::data::{Lines, Sentence, counted, excerpt};

/// How far down the header may be, under titles and notes.
const MAX_HEADER_LINE: usize = 20;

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
}

impl Header {
    fn parse(line: &str, delimiter: u8) -> Option<Self> {
        let record = reader(line, delimiter).into_records().next()?.ok()?;
        let names: Vec<_> = record.iter().map(|name| name.trim().to_owned()).collect();
        let kinds: Vec<_> = names.iter().map(|name| Column::named(name)).collect();
        let first = |kind| kinds.iter().position(|&other| other == kind);
        let token = first(Column::Token).or(first(Column::Text))?;
        let known = kinds.iter().any(|&kind| kind.is_tag() || kind == Column::Sentence);
        known.then_some(Self { delimiter, names, kinds, token })
    }

    fn all(&self, kind: Column) -> impl Iterator<Item = usize> {
        (0..self.kinds.len()).filter(move |&c| self.kinds[c] == kind)
    }

    /// The tag column: the one asked for, or the last that is named as one, or the last of all.
    fn tag(&self, asked: Option<&str>) -> Option<usize> {
        let tag = match asked {
            Some(asked) => {
                let named =
                    self.names.iter().position(|name| plain_name(name) == plain_name(asked));
                named.or_else(|| asked.parse::<usize>().ok()?.checked_sub(1))
            }
            None => {
                let kinds = [Column::Tag, Column::SpareTag, Column::Other];
                kinds.into_iter().find_map(|kind| self.all(kind).last())
            }
        };
        tag.filter(|&tag| tag != self.token && tag < self.names.len())
    }

    fn layout(&self, tag: usize, body: &str) -> Layout {
        let mut sentence: Vec<_> = self.all(Column::Sentence).collect();
        if sentence.is_empty() {
            // An id is that of the sentence if it mostly stays the same from row to row.
            let stays = |&c: &usize| {
                let rows = reader(body, self.delimiter).into_records().flatten();
                let mut ids: Vec<_> =
                    rows.filter_map(|row| row.get(c).map(str::to_owned)).collect();
                ids.retain(|id| !id.trim().is_empty());
                2 * ids.windows(2).filter(|pair| pair[0] == pair[1]).count() >= ids.len().max(1)
            };
            sentence.extend(self.all(Column::Id).find(stays));
        }
        let is_extra = |&c: &usize| {
            c != tag && matches!(self.kinds[c], Column::Tag | Column::SpareTag | Column::Other)
        };
        let extra = (0..self.kinds.len()).filter(is_extra).collect();
        Layout { sentence, token: self.token, extra, tag }
    }
}

fn reader(text: &str, delimiter: u8) -> Reader<&[u8]> {
    let mut settings = ReaderBuilder::new();
    // With tabs, a quote that is a token often stands bare.
    settings.has_headers(false).flexible(true).delimiter(delimiter).quoting(delimiter != b'\t');
    settings.from_reader(text.as_bytes())
}

/// Whether this heads tab-parted columns that do not simply go from the token to the tag.
pub(super) fn needs_its_header(line: &str) -> bool {
    Header::parse(line.trim_end(), b'\t').is_some_and(|header| {
        header.token != 0
            || header.kinds.contains(&Column::Sentence)
            || header.tag(None) != Some(header.names.len() - 1)
    })
}

pub(super) fn read(lines: Lines, builder: &mut Builder) -> Result<()> {
    let text = lines.into_text()?;
    let (header, header_line, body) = find_header(&text).ok_or_else(|| {
        builder.error(
            1,
            "expected a header that names the columns, such as sentence,token,tag, with commas, \
             semicolons or tabs between the names",
        )
    })?;
    let tag = header.tag(builder.options.tag_column.as_deref()).ok_or_else(|| {
        let names = header.names.join(", ");
        let message = format!("which column has the tags? Give --tag-column one of {names}");
        builder.error(header_line, message)
    })?;
    let layout = header.layout(tag, body);

    let mut pending = Pending::default();
    let (mut id, mut ids) = (vec![String::new(); layout.sentence.len()], FxHashSet::default());
    let (mut parted, mut first_return) = (!layout.sentence.is_empty(), None);
    for_each_row(body, header_line, header.delimiter, |line, after_gap, row| {
        let is_blank = |field: &str| field.trim().is_empty();
        if row.iter().map(str::trim).eq(header.names.iter().map(String::as_str)) {
            return pending.flush(builder);
        }
        let empty = row.iter().all(is_blank);
        if (empty || after_gap) && layout.sentence.is_empty() {
            parted = true;
            pending.flush(builder)?;
        }
        if empty {
            return Ok(());
        }
        let needed = layout.extra.iter().chain(&layout.sentence).chain([&layout.token, &tag]).max();
        if Some(&row.len()) <= needed || !row.iter().skip(header.names.len()).all(is_blank) {
            let (expected, found) = (counted(header.names.len(), "column"), row.len());
            let message = format!("expected {expected}, as in the header, but found {found}");
            return Err(builder.error(line, message));
        }
        // An empty id is that of the row above, as in merged cells.
        let mut changed = false;
        for (id, new) in id.iter_mut().zip(layout.sentence.iter().map(|&c| row[c].trim())) {
            if !new.is_empty() && new != id {
                new.clone_into(id);
                changed = true;
            }
        }
        if changed {
            pending.flush(builder)?;
            if !ids.insert(id.clone()) {
                first_return.get_or_insert((line, id.join(" ")));
            }
        }
        pending.push(row, line, &layout, header.delimiter, builder)
    })?;
    if !parted && !pending.lines.is_empty() {
        let message = "no column tells the sentences apart; add one named sentence, or an empty row \
                       after each sentence";
        return Err(builder.error(header_line, message));
    }
    if let Some((line, id)) = first_return {
        let id = excerpt(&id);
        builder.warn(line, format!("sentence {id} came before, and is read again as a new one"));
    }
    pending.flush(builder)
}

/// The header, its line, and the text after it.
fn find_header(text: &str) -> Option<(Header, usize, &str)> {
    let mut rest = text;
    (1..=MAX_HEADER_LINE).find_map(|number| {
        let line;
        (line, rest) = rest.split_once('\n')?;
        let header = b",;\t".iter().find_map(|&delimiter| Header::parse(line, delimiter))?;
        Some((header, number, rest))
    })
}

/// Calls `visit` with the line of each row, whether an empty line came before it, and its fields.
fn for_each_row(
    body: &str,
    header_line: usize,
    delimiter: u8,
    mut visit: impl FnMut(usize, bool, &StringRecord) -> Result<()>,
) -> Result<()> {
    let (mut rows, mut row) = (reader(body, delimiter), StringRecord::new());
    // Text in memory, with rows of any length, gives the reader no way to fail.
    while rows.read_record(&mut row).unwrap_or(false) {
        let (byte, line) = row.position().map_or((0, 1), |at| (at.byte(), at.line()));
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
        delimiter: u8,
        builder: &Builder,
    ) -> Result<()> {
        let cell = |c: usize| {
            let trimmed = row[c].trim_matches(' ');
            // A space may be a token.
            let field = if trimmed.is_empty() { &row[c][..row[c].len().min(1)] } else { trimmed };
            let field = field.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(field);
            if delimiter == b'\t' { unquoted(field) } else { field.into() }
        };
        let token = cell(layout.token);
        if token.trim_end().contains('\n') || (token.is_empty() && row[layout.tag].is_empty()) {
            let message = match &*token {
                "" => "the row has neither a token nor a tag",
                _ => "a token runs over several lines; is a quote not closed?",
            };
            return Err(builder.error(line, message));
        }
        self.tokens.push(&token);
        layout.extra.iter().for_each(|&c| self.extra.push(&cell(c)));
        self.tags.push(&cell(layout.tag));
        self.lines.push(line);
        Ok(())
    }

    fn flush(&mut self, builder: &mut Builder) -> Result<()> {
        let Self { tokens, extra, tags, lines } = std::mem::take(self);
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

/// A field that any spreadsheet shows as text, whichever delimiter it expects.
fn written(field: &str) -> Cow<'_, str> {
    let field: Cow<str> = if is_formula(field) { format!("'{field}").into() } else { field.into() };
    if field.contains([',', ';', '"', '\t', ' ']) {
        format!("\"{}\"", field.replace('"', "\"\"")).into()
    } else {
        field
    }
}
