//! A table with a token a row, gathered into sentences.

use std::collections::BTreeSet;
use std::iter::repeat_n;

use rustc_hash::FxHashSet;

use super::cells::{DOCUMENT_START, Row, Syntax};
use crate::corpus::Sentence;
use crate::corpus::inventory::UNKNOWN;
use crate::corpus::sentence::Strings;
use crate::formats::affix::Affix;
use crate::io::text::MAX_LINE_BYTES;
use crate::tags::{MAX_DEPTH, TagParts, TagShape, is_span_tag};
use crate::wording::counted;

/// What Label Studio writes in the second column of every row.
const PLACEHOLDER: &str = "-X-";

/// Which column holds what, and what ends a sentence.
#[derive(Clone, Default)]
pub(in crate::formats) struct TokenRows {
    pub syntax: Syntax,
    /// It comes again where files were joined.
    pub header: Option<Strings>,
    /// The lines above this one hold titles.
    pub first_line: usize,
    /// The number of cells in a row, and a line that has so many.
    pub width: usize,
    pub example_line: usize,
    pub token: usize,
    pub tag: usize,
    /// The columns of the further levels of nested entities.
    pub levels: Vec<usize>,
    pub further_tags: FurtherTags,
    pub extra: Vec<usize>,
    /// A sentence ends where one of these changes, or where the row's number starts again.
    pub sentence_ids: Vec<usize>,
    pub row_number: Option<usize>,
    pub ignores_blank_rows: bool,
    /// Whether each row starts with a number, so that none starts with `#`.
    pub is_numbered: bool,
    pub is_tabbed: bool,
    pub has_span_tags: bool,
    /// The types that end a row as one word.
    pub one_word_types: BTreeSet<String>,
}

/// What becomes of the tags that only some rows have after their last, as in `Oslo I-ORG B-LOC`.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::formats) enum FurtherTags {
    Levels,
    #[default]
    LeftOut,
    /// They could not be told from the predictions after them.
    Faulty,
}

/// The rows of one sentence.
#[derive(Clone, Default)]
pub(crate) struct Rows {
    pub(super) lines: Vec<usize>,
    pub(super) tokens: Strings,
    /// The tags of each level.
    pub(super) levels: Vec<Strings>,
    pub(super) extra: Strings,
    written: Strings,
    skipped: Vec<String>,
    pub(in crate::formats) affix: Option<Affix>,
    /// Each with its line.
    pub(in crate::formats) faults: Vec<(usize, String)>,
    pub(super) notes: Vec<(usize, &'static str)>,
}

impl Rows {
    /// Whether there are no rows, as where a file ends with skipped lines.
    pub fn is_empty(&self) -> bool {
        self.written.len() == 0
    }

    /// Row `i` as it was written, less trailing white space.
    pub fn row(&self, i: usize) -> &str {
        self.written.get(i)
    }

    /// The lines before these rows that hold no token: a header, comments and `-DOCSTART-`, each
    /// with the empty line after it if it had one.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    pub fn starts_document(&self) -> bool {
        let is_mark = |line: &str| line.starts_with(DOCUMENT_START) || line.starts_with("# newdoc");
        self.skipped.iter().any(|line| is_mark(line.trim_start()))
    }

    /// The values of each extra column.
    pub(super) fn extra_columns(&self) -> Vec<Strings> {
        let count = self.extra.len() / self.tokens.len().max(1);
        (0..count).map(|c| self.extra.iter().skip(c).step_by(count).collect()).collect()
    }

    /// The tokens, with up to so many of their extra columns.
    pub fn sentence(&self, columns: usize) -> Sentence {
        let all = self.extra.len() / self.tokens.len().max(1);
        let extra = self.extra.iter().enumerate().filter(|(i, _)| i % all < columns);
        let sentence = Sentence::from_tokens(self.tokens.iter())
            .with_columns(extra.map(|(_, value)| value))
            .at_lines(self.lines.iter().copied());
        self.affix.map_or(sentence.clone(), |affix| affix.remove(&sentence))
    }
}

/// Takes rows one by one, and gives each sentence once it has ended.
#[derive(Default)]
pub(in crate::formats) struct Gatherer {
    rows: Rows,
    has_met_row: bool,
    ids: Vec<String>,
    earlier_ids: FxHashSet<Vec<String>>,
    row_number: Option<u32>,
}

impl Gatherer {
    /// The sentence that this row ends, if it ends one.
    pub fn push(&mut self, row: &Row, layout: &TokenRows) -> Option<Rows> {
        let is_delimited = layout.syntax.delimiter.is_some();
        let is_remark = is_delimited && row.cells.len() == 1 && row.cell(0).starts_with("# ");
        if row.line < layout.first_line || is_remark {
            return None;
        }
        if row.is_blank() {
            let follows_skipped = self.rows.skipped.last().is_some_and(|last| !last.is_empty());
            if self.rows.is_empty() && follows_skipped {
                self.rows.skipped.push(String::new());
            }
            return self.end_sentence_if(!layout.ignores_blank_rows);
        }
        let may_be_comment = self.rows.is_empty() || layout.is_numbered;
        if layout.header.as_ref() == Some(&row.cells)
            || row.starts_document()
            || (may_be_comment && layout.is_comment(row, self.has_met_row))
        {
            let ended = self.end_sentence_if(true);
            self.rows.skipped.push(row.written.to_owned());
            return ended;
        }
        let is_first =
            (is_delimited || row.cells.len() == layout.width) && self.is_first(row, layout);
        let ended = self.end_sentence_if(is_first);
        if is_first && is_delimited && !self.earlier_ids.insert(self.ids.clone()) {
            self.rows
                .notes
                .push((row.line, "the sentence's id came before, and is read as a new one"));
        }
        self.has_met_row = true;
        self.rows.written.push(row.written);
        if let Err(fault) = self.add(row, layout) {
            self.rows.faults.push((row.line, fault));
        }
        ended
    }

    /// What is left at the end of the file.
    pub fn finish(&mut self) -> Option<Rows> {
        Some(std::mem::take(&mut self.rows)).filter(|r| !r.is_empty() || !r.skipped.is_empty())
    }

    pub fn check_length(&self) -> Result<(), &'static str> {
        let Rows { written, tokens, .. } = &self.rows;
        if written.bytes().max(tokens.bytes() + written.len()) <= MAX_LINE_BYTES {
            return Ok(());
        }
        Err("the sentence is longer than the limit of 64 MiB; are the empty lines between \
             sentences missing?")
    }

    fn end_sentence_if(&mut self, is_end: bool) -> Option<Rows> {
        (is_end && !self.rows.is_empty()).then(|| std::mem::take(&mut self.rows))
    }

    /// Whether its ids open a sentence. An empty id is that of the row above, as in merged cells.
    fn is_first(&mut self, row: &Row, layout: &TokenRows) -> bool {
        if let Some(c) = layout.row_number {
            let before = std::mem::replace(&mut self.row_number, row.cell(c).parse().ok());
            return matches!((self.row_number, before), (Some(now @ 0..=1), Some(b)) if now <= b);
        }
        self.ids.resize(layout.sentence_ids.len(), String::new());
        let mut has_changed = false;
        for (id, &c) in self.ids.iter_mut().zip(&layout.sentence_ids) {
            let new = row.cell(c).trim();
            if !new.is_empty() && new != id {
                new.clone_into(id);
                has_changed = true;
            }
        }
        has_changed
    }

    fn add(&mut self, row: &Row, layout: &TokenRows) -> Result<(), String> {
        let rows = &mut self.rows;
        let spaced_tag = layout.spaced_tag(row).filter(|_| !row.is_tabbed());
        let mut further = 0..0;
        if spaced_tag.is_some() && row.cell(1) != PLACEHOLDER {
            rows.notes.push((row.line, "the words after the tag are read as part of its type"));
        } else if layout.has_nested_tags(row) {
            if layout.further_tags == FurtherTags::Levels {
                further = layout.width..row.cells.len();
            } else {
                rows.notes.push((row.line, "the further tags, of nested entities, are left out"));
            }
        } else if spaced_tag.is_none() && !layout.fits(row) {
            let (expected, found) = (counted(layout.width, "column"), row.cells.len());
            let line = layout.example_line;
            return Err(format!("expected {expected}, as on line {line}, but found {found}"));
        }
        let token = row.cell(layout.token);
        if layout.syntax.delimiter.is_some() && token.trim_end().contains('\n') {
            return Err("a token runs over several lines; is a quote not closed?".to_owned());
        }
        rows.lines.push(row.line);
        rows.tokens.push(token);
        let first = spaced_tag.as_deref().unwrap_or(row.cell(layout.tag));
        let others = layout.levels.iter().copied().chain(further).map(|c| row.cell(c));
        // One level past the limit is enough to have the sentence refused.
        let mut tags = [first].into_iter().chain(others.take(MAX_DEPTH));
        rows.levels.iter_mut().for_each(|level| level.push(tags.next().unwrap_or("O")));
        for tag in tags {
            rows.levels.push(repeat_n("O", rows.lines.len() - 1).chain([tag]).collect());
        }
        layout.extra.iter().for_each(|&c| rows.extra.push(row.cell(c)));
        Ok(())
    }
}

impl TokenRows {
    fn fits(&self, row: &Row) -> bool {
        let mut surplus = row.cells.iter().skip(self.width);
        if row.cells.len() == self.width {
            true
        } else if self.syntax.delimiter.is_some() {
            let needed =
                self.extra.iter().chain(&self.sentence_ids).chain([&self.token, &self.tag]);
            needed.max() < Some(&row.cells.len()) && surplus.all(|cell| cell.trim().is_empty())
        } else {
            // Numbered rows may have remarks on an entity, such as MultiNERD's links.
            self.is_numbered
                && self.is_tabbed
                && self.is_wide_entity(row)
                && !surplus.any(is_span_tag)
        }
    }

    fn is_wide_entity(&self, row: &Row) -> bool {
        let is_wide = row.cells.len() > self.width && self.syntax.delimiter.is_none();
        is_wide && self.has_span_tags && TagParts::parse(row.cell(self.tag)).is_typed()
    }

    /// As in `Oslo I-ORG B-LOC`, where other rows have one tag.
    fn has_nested_tags(&self, row: &Row) -> bool {
        self.further_tags != FurtherTags::Faulty
            && self.is_wide_entity(row)
            && row.cells.iter().skip(self.tag).all(is_span_tag)
    }

    /// The tag of a row that is too wide because its type has several words.
    fn spaced_tag(&self, row: &Row) -> Option<String> {
        let tag = spaced_tag(row, self.width).filter(|_| self.tag + 1 == self.width)?;
        // After a type that stands alone elsewhere, more words are rather a slip.
        let is_slip = self.one_word_types.contains(TagParts::parse(row.cell(self.tag)).kind);
        (!is_slip || row.cell(1) == PLACEHOLDER).then_some(tag)
    }

    /// `#` and `#hashtag` can be tokens too, so a comment is a line that would not do for a row.
    fn is_comment(&self, row: &Row, is_below_rows: bool) -> bool {
        let Some(text) = row.written.strip_prefix('#') else { return false };
        let text = text.trim_start_matches('#');
        let is_set_off = text.is_empty() || text.starts_with([' ', '\t']);
        if self.is_numbered || is_attribute(row.written) {
            true
        } else if row.cells.len() != self.width {
            self.spaced_tag(row).is_none() && (is_set_off || !is_below_rows || text.contains('='))
        } else if self.has_span_tags {
            is_set_off && row.cell(self.tag) != UNKNOWN && !is_span_tag(row.cell(self.tag))
        } else {
            let is_lone_hash = row.is_tabbed() && !row.cell(0).contains(' ');
            self.is_tabbed && text.starts_with(' ') && !is_lone_hash
        }
    }
}

/// The last cells of a row that is wider than `width`, if they may be one tag: `B-Work of art`.
pub(in crate::formats) fn spaced_tag(row: &Row, width: usize) -> Option<String> {
    if width < 2 || row.cells.len() <= width || row.written.is_empty() {
        return None;
    }
    let words: Vec<&str> = row.cells.iter().skip(width - 1).collect();
    let opens_with_tag = matches!(TagParts::parse(words[0]).shape, TagShape::Prefix(_));
    (opens_with_tag && !words[1..].iter().any(|word| is_span_tag(word))).then(|| words.join(" "))
}

/// Whether it is a comment such as `# sent_id = 1`.
pub(in crate::formats) fn is_attribute(line: &str) -> bool {
    line.starts_with("# ") && line.contains('=')
}
