//! Which column holds what, and which lines are comments, as told from the start of a file.

use std::collections::{BTreeMap, BTreeSet};

use crate::corpus::legend::UNKNOWN;
use crate::corpus::sentence::Strings;
use crate::formats::affix::Affix;
use crate::formats::fields::split;
use crate::formats::header::{Column, find_column, other_tags_warning};
use crate::formats::options::ReadOptions;
use crate::tags::{Shape, Written, is_span_tag};
use crate::wording::counted;

pub(super) const DOCUMENT_START: &str = "-DOCSTART-";
/// What Label Studio writes in the second column of every row.
const PLACEHOLDER: &str = "-X-";

#[derive(Clone, Debug, Default)]
pub(super) struct Layout {
    /// The number of fields in a row, and a line that has so many. Unknown if there is no row yet.
    pub width: Option<(usize, usize)>,
    pub token: usize,
    pub tag: usize,
    /// Why the columns of the token and of the tag cannot be told.
    pub fault: Option<String>,
    /// What was assumed where the file allows another reading.
    pub warnings: Vec<String>,
    pub affix: Option<Affix>,
    /// The header, which comes again where files were joined.
    pub header: Option<String>,
    pub is_numbered: bool,
    ids: Ids,
    is_tabbed: bool,
    has_span_tags: bool,
    /// The types that end a row as one word.
    one_word_types: BTreeSet<String>,
}

/// The columns before the token that only say where a row stands: ids of its document and sentence,
/// its number, or both.
#[derive(Clone, Copy, Debug, Default)]
struct Ids {
    columns: usize,
    /// Whether the last of them numbers the rows.
    has_row_number: bool,
}

/// The rows at the start of a file.
pub(super) struct Sample {
    pub rows: Vec<Row>,
    header: Option<String>,
}

pub(super) struct Row {
    pub fields: Strings,
    line: usize,
    is_tabbed: bool,
    /// The number of its sentence.
    sentence: usize,
}

impl Sample {
    /// It leaves out every line that may be a comment, if that leaves any.
    pub fn of(text: &str, options: &ReadOptions) -> Self {
        let sample = Self::without(text, options, |line| line.starts_with('#'));
        if sample.rows.is_empty() { Self::without(text, options, is_attribute) } else { sample }
    }

    fn without(text: &str, options: &ReadOptions, is_left_out: fn(&str) -> bool) -> Self {
        let mut sample = Self { rows: Vec::new(), header: None };
        let mut sentence = 0;
        for (line, number) in text.split('\n').zip(1..) {
            let line = line.trim_end_matches([' ', '\t']);
            if line.trim().is_empty() || starts_document(line) {
                sentence += 1;
                continue;
            }
            if is_left_out(line) {
                continue;
            }
            let mut fields = Strings::default();
            split(line, None, &mut fields);
            if sample.rows.is_empty() && is_header(&fields, text, options) {
                sample.header = Some(line.to_owned());
            }
            if sample.header.as_deref() == Some(line) {
                sentence += 1;
                continue;
            }
            sample.rows.push(Row {
                fields,
                line: number,
                is_tabbed: line.contains('\t'),
                sentence,
            });
        }
        sample
    }

    pub fn column(&self, c: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().filter(move |row| c < row.fields.len()).map(move |row| row.fields.get(c))
    }

    /// The share of the values of a column that pass a test.
    pub fn share(&self, c: usize, test: impl Fn(&str) -> bool) -> f64 {
        let passed = self.column(c).filter(|value| test(value)).count();
        passed as f64 / self.column(c).count().max(1) as f64
    }

    /// Whether nearly all of a column is `O` or such tags as `B-PER`.
    fn holds_tags(&self, c: usize) -> bool {
        self.share(c, |value| value == UNKNOWN || is_span_tag(value)) >= 0.9
    }

    /// The same, and not only `O`.
    fn holds_spans(&self, c: usize) -> bool {
        self.holds_tags(c) && self.column(c).any(|value| Written::parse(value).is_typed())
    }

    /// Whether this column and the next are where each token starts and ends in its text.
    fn holds_offsets(&self, c: usize) -> bool {
        let mut pairs = self.column(c).zip(self.column(c + 1));
        self.rows.len() > 1
            && self.neighbours(c, |a, b| a.parse::<u64>().ok() < b.parse::<u64>().ok()) >= 0.9
            && pairs.all(|(start, end)| {
                matches!((start.parse::<u64>(), end.parse::<u64>()), (Ok(a), Ok(b)) if a < b)
            })
    }

    fn holds_chunks(&self, c: usize) -> bool {
        self.column(c).any(|tag| Written::parse(tag).kind == "NP")
    }

    fn distinct(&self, c: usize) -> usize {
        self.column(c).collect::<BTreeSet<_>>().len()
    }

    /// The share of the pairs of neighbouring rows, with no empty line between, that pass a test.
    fn neighbours(&self, c: usize, test: impl Fn(&str, &str) -> bool) -> f64 {
        let mut count = 0;
        let mut passed = 0;
        for pair in self.rows.windows(2).filter(|pair| pair[0].sentence == pair[1].sentence) {
            if pair.iter().all(|row| c < row.fields.len()) {
                count += 1;
                passed += usize::from(test(pair[0].fields.get(c), pair[1].fields.get(c)));
            }
        }
        passed as f64 / f64::from(count.max(1))
    }

    /// Where no empty lines part the sentences, an id changes and a row's number starts again.
    fn leading_ids(&self, width: usize) -> Ids {
        let number = |value: &str| value.parse::<u32>().ok().map(u64::from);
        let rises = |a: &str, b: &str| number(a).is_some_and(|a| number(b) == Some(a + 1));
        let counts = |a: &str, b: &str| rises(a, b) || matches!(b, "0" | "1");
        let are_all_first = self.rows.len() > 1 && self.column(0).all(|value| value == "1");
        let mut columns = usize::from(width > 2 && are_all_first);
        for c in 0..width.saturating_sub(2) {
            if self.neighbours(c, rises) > 0.5 && self.neighbours(c, counts) >= 0.9 {
                return Ids { columns: c + 1, has_row_number: true };
            }
            if self.neighbours(c, |a, b| a == b) <= 0.5 {
                break;
            }
            if self.share(c, |id| id.contains(|c: char| c.is_ascii_digit())) == 1.0 {
                columns = c + 1;
            }
        }
        Ids { columns, has_row_number: false }
    }

    /// The commonest number of fields among some rows, the first line with it, and how many have it.
    fn commonest_width(&self, is_counted: impl Fn(&Row) -> bool) -> Option<(usize, usize, usize)> {
        let mut widths: BTreeMap<usize, (usize, usize)> = BTreeMap::new();
        for row in self.rows.iter().filter(|row| is_counted(row)) {
            widths.entry(row.fields.len()).or_insert((row.line, 0)).1 += 1;
        }
        let widths = widths.into_iter().map(|(width, (line, count))| (width, line, count));
        widths.max_by_key(|&(_, line, count)| (count, usize::MAX - line))
    }

    /// The number of fields in a row, and a line with so many. Labels of several words may make
    /// most rows look wider than they are.
    fn width(&self) -> Option<(usize, usize)> {
        let (commonest, line, count) = self.commonest_width(|_| true)?;
        let ends_in_tag = |row: &Row| is_span_tag(row.fields.get(row.fields.len() - 1));
        if let Some((width, line, _)) = self.commonest_width(ends_in_tag) {
            let fits = |row: &&Row| {
                row.fields.len() == width
                    || (!row.is_tabbed && spaced_label(&row.fields, 0, width).is_some())
            };
            if self.rows.iter().filter(fits).count() > count {
                return Some((width, line));
            }
        }
        Some((commonest, line))
    }

    /// Whether all rows of some sentence have this many fields.
    pub fn has_sentence_of_width(&self, width: usize) -> bool {
        let mut sentences = self.rows.chunk_by(|a, b| a.sentence == b.sentence);
        sentences.any(|rows| rows.iter().all(|row| row.fields.len() == width))
    }
}

impl Layout {
    pub fn of(sample: &Sample, options: &ReadOptions) -> Self {
        let mut layout =
            Self { width: sample.width(), header: sample.header.clone(), ..Self::default() };
        let Some((width, _)) = layout.width else { return layout };
        layout.ids = sample.leading_ids(width);
        let leading = layout.ids.columns;
        layout.is_numbered = leading > 0 && sample.share(0, |id| id.parse::<u32>().is_ok()) == 1.0;
        layout.is_tabbed = sample.rows.iter().all(|row| row.is_tabbed);
        layout.token = leading;
        layout.tag = width - 1;
        if width > 1 {
            layout.fault = layout.choose_columns(sample, width, options).err();
        }
        if layout.token.min(layout.tag) < leading {
            layout.ids = Ids::default();
        }
        layout.has_span_tags = sample.holds_spans(layout.tag);
        layout.affix = Affix::of(sample.column(layout.token));
        for row in sample.rows.iter().filter(|row| row.fields.len() == width) {
            layout.one_word_types.insert(Written::parse(row.fields.get(width - 1)).kind.to_owned());
        }
        for row in sample.rows.iter().filter(|row| !row.is_tabbed && layout.fault.is_none()) {
            if let Some(tag) = layout.spaced_label(&row.fields, 0)
                && row.fields.get(1) != PLACEHOLDER
            {
                let warning = format!("{tag:?}, on line {}, is read as one tag", row.line);
                layout.warnings.push(warning);
                break;
            }
        }
        layout
    }

    /// Each of the two is the one asked for, or named in the header, or told from the content.
    fn choose_columns(
        &mut self,
        sample: &Sample,
        width: usize,
        options: &ReadOptions,
    ) -> Result<(), String> {
        // A tagger writes the rows of the gold file again, each with its guess as one more field.
        if let Some(gold) = options.gold_rows
            && gold.width + 1 == width
            && gold.token >= self.token
        {
            self.token = gold.token;
            return Ok(());
        }
        let mut names = Strings::default();
        split(self.header.as_deref().unwrap_or(""), None, &mut names);
        let names: Vec<&str> =
            if names.len() == width { names.iter().collect() } else { Vec::new() };
        let asked = |name: &Option<String>, flag: &str| match name {
            None => Ok(None),
            Some(name) => find_column(name, &names, width).map(Some).ok_or_else(|| {
                let columns = counted(width, "column");
                format!("it has {columns}, numbered from 1, and none is the {name:?} of {flag}")
            }),
        };
        let asked_token = asked(&options.token_column, "--token-column")?;
        let asked_tag = asked(&options.tag_column, "--tag-column")?;
        let named = |kind: Column| names.iter().rposition(|name| Column::named(name) == kind);
        let named_token = names.iter().position(|name| Column::named(name).is_token());

        let first = self.token;
        let is_tag_first = sample.rows.len() > 1
            && (sample.holds_tags(first) || sample.share(first, |value| value == "O") > 0.5)
            && !(first + 1..width).any(|c| sample.holds_tags(c));
        let tag = asked_tag
            .or(named(Column::Tag))
            .or(named(Column::SpareTag))
            .or((is_tag_first && asked_token != Some(first)).then_some(first));
        let mut after_tag = if tag == Some(first) { first + 1 } else { first };
        if width - first > 3 && sample.holds_offsets(after_tag) {
            after_tag += 2;
        }
        self.token = asked_token.or(named_token).unwrap_or(after_tag).min(width - 1);
        self.tag = match tag {
            Some(tag) => tag,
            None if self.token + 1 == width => self.token - 1,
            None if first > 0 => self.tag_of_numbered_rows(sample, width)?,
            None => self.last_column(sample, width),
        };
        if asked_token.or(named_token).is_none() {
            self.doubt_token(sample, width);
        }
        if self.tag == self.token {
            return Err(format!("column {} cannot hold both the token and the tag", self.tag + 1));
        }
        Ok(())
    }

    /// The last column, with a warning if an earlier one has entities too.
    fn last_column(&mut self, sample: &Sample, width: usize) -> usize {
        let last = width - 1;
        let has_entities = |&c: &usize| sample.holds_spans(c) && !sample.holds_chunks(c);
        if let Some(other) = (self.token + 1..last).find(has_entities)
            && sample.holds_tags(last)
        {
            self.warnings.push(other_tags_warning(last, other));
        }
        last
    }

    /// Warns if the tokens are as few as parts of speech are, and another column has words.
    fn doubt_token(&mut self, sample: &Sample, width: usize) {
        let tokens = sample.distinct(self.token);
        let has_words = |&c: &usize| {
            c != self.tag
                && sample.distinct(c) > 5 * tokens.max(10)
                && sample.share(c, |value| value.chars().all(char::is_alphabetic)) > 0.5
        };
        if tokens <= 60
            && let Some(other) = (self.token + 1..width).find(has_words)
        {
            self.warnings.push(format!(
                "the tokens are read from column {}, which has only {}; if they are in column {2}, \
                 give --token-column {2}",
                self.token + 1,
                counted(tokens, "different value"),
                other + 1
            ));
        }
    }

    /// Files that number their rows often go on after the tags, with nested spans or remarks.
    fn tag_of_numbered_rows(&mut self, sample: &Sample, width: usize) -> Result<usize, String> {
        let after_token = self.token + 1..width;
        let mut found: Vec<usize> =
            after_token.clone().filter(|&c| sample.holds_spans(c)).collect();
        // Entities come before chunks, whose commonest type is NP.
        found.sort_by_key(|&c| sample.holds_chunks(c));
        if let [chosen, other, ..] = found[..] {
            self.warnings.push(other_tags_warning(chosen, other));
        }
        if let Some(chosen) =
            found.first().copied().or(after_token.clone().find(|&c| sample.holds_tags(c)))
        {
            return Ok(chosen);
        }
        let is_filled = |&c: &usize| sample.column(c).any(|value| !matches!(value, "-" | "_"));
        match after_token.filter(is_filled).collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            _ if width == 10 => Err("the rows are numbered, and which column has the tags cannot \
                                     be told; if this is CoNLL-U, give --from conllu"
                .to_owned()),
            _ => Err(format!(
                "the rows are numbered, and which column has the tags cannot be told; choose one, \
                 as in --tag-column {width}"
            )),
        }
    }

    /// Whether the ids of a row show that it is not of the same sentence as the row before.
    pub fn starts_sentence(&self, row: &str, row_before: &str) -> bool {
        let Ids { columns: count @ 1.., has_row_number } = self.ids else { return false };
        let Some((width, _)) = self.width else { return false };
        let [now, before] = [row, row_before].map(|line| {
            let mut fields = Strings::default();
            split(line, Some(width), &mut fields);
            fields
        });
        if now.len() != width || before.len() != width {
            return false;
        }
        if has_row_number {
            let number = |fields: &Strings| fields.get(count - 1).parse::<u32>().ok();
            return matches!((number(&now), number(&before)), (Some(a @ 0..=1), Some(b)) if a <= b);
        }
        (0..count).any(|c| now.get(c) != before.get(c))
    }

    /// Whether a line where a sentence could start is a comment. `#` and `#tag` can be tokens too.
    pub fn is_comment(&self, line: &str, is_before_all_rows: bool) -> bool {
        if !line.starts_with('#') {
            return false;
        }
        if self.is_numbered || is_attribute(line) {
            return true;
        }
        let Some((width, _)) = self.width else { return false };
        let text = line.trim_start_matches('#');
        let is_set_off = text.is_empty() || text.starts_with([' ', '\t']);
        let mut fields = Strings::default();
        split(line, Some(width), &mut fields);
        if self.spaced_label(&fields, 0).is_some() {
            return false;
        }
        if fields.len() != width {
            return is_set_off || is_before_all_rows || text.contains('=');
        }
        let tag = fields.get(self.tag);
        if self.has_span_tags {
            return is_set_off && tag != UNKNOWN && !is_span_tag(tag);
        }
        self.is_tabbed
            && text.starts_with(' ')
            && fields.get(0).contains(' ') == line.contains('\t')
    }

    /// Whether a numbered row, from field `start` on, is too wide only for remarks on its entity, such
    /// as MultiNERD's links.
    pub fn has_remarks(&self, fields: &Strings, start: usize) -> bool {
        let Some((width, _)) = self.width else { return false };
        self.is_numbered
            && self.is_tabbed
            && self.has_span_tags
            && fields.len() > start + width
            && Written::parse(fields.get(start + self.tag)).is_typed()
            && !(start + width..fields.len()).any(|i| is_span_tag(fields.get(i)))
    }

    /// The tag of a row, from field `start` on, that is too wide because its type has several words.
    pub fn spaced_label(&self, fields: &Strings, start: usize) -> Option<String> {
        let (width, _) = self.width?;
        let tag = spaced_label(fields, start, width).filter(|_| self.tag + 1 == width)?;
        // After a type that stands alone elsewhere, more words are rather a slip.
        let first_word = Written::parse(fields.get(start + width - 1)).kind;
        let is_slip =
            self.one_word_types.contains(first_word) && fields.get(start + 1) != PLACEHOLDER;
        (!is_slip).then_some(tag)
    }
}

fn spaced_label(fields: &Strings, start: usize, width: usize) -> Option<String> {
    if width < 2 || fields.len() <= start + width {
        return None;
    }
    let words: Vec<&str> = (start + width - 1..fields.len()).map(|i| fields.get(i)).collect();
    let opens_with_tag = matches!(Written::parse(words[0]).shape, Shape::Prefix(_));
    let has_other_tag = words[1..].iter().any(|word| is_span_tag(word));
    (opens_with_tag && !has_other_tag).then(|| words.join(" "))
}

/// Whether it is a comment such as `# sent_id = 1`.
fn is_attribute(line: &str) -> bool {
    line.starts_with("# ") && line.contains('=')
}

pub(super) fn starts_document(line: &str) -> bool {
    line.trim_start().starts_with(DOCUMENT_START)
}

/// Whether the first row of `text` names its columns. Above rows with tags such as `B-PER`, the
/// name of the token is enough.
fn is_header(fields: &Strings, text: &str, options: &ReadOptions) -> bool {
    let has = |asked: &Option<String>, is_kind: fn(Column) -> bool| {
        let is_asked = |name: &str| {
            name.parse::<usize>().is_err()
                && asked.as_ref().is_some_and(|asked| asked.eq_ignore_ascii_case(name))
        };
        fields.iter().any(|name| is_kind(Column::named(name)) || is_asked(name))
    };
    let is_above_tags = || {
        let rows = text.lines().filter(|row| !row.trim().is_empty() && !row.starts_with('#'));
        let has_tag = |row: &str| row.split_whitespace().skip(1).any(is_span_tag);
        let has_type = text.split_whitespace().any(|field| Written::parse(field).is_typed());
        fields.len() > 1 && has_type && rows.skip(1).take(20).all(has_tag)
    };
    has(&options.token_column, Column::is_token)
        && (has(&options.tag_column, Column::is_tag) || is_above_tags())
        && !fields.iter().any(|field| field == UNKNOWN || is_span_tag(field))
}
