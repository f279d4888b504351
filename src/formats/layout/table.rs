//! The layout of a table: how its rows are cut, and which column holds what.

use super::choice::{Candidate, Holds, choose};
use super::foreign::{self, tags_in};
use super::names::Heading;
use super::sample::Sample;
use super::{levels, predicted};
use crate::corpus::ColumnOrigin;
use crate::error::Result;
use crate::formats::affix::Affix;
use crate::formats::builder::Builder;
use crate::formats::faults::{Location, Remedy};
use crate::formats::options::{Format, Purpose, ReadOptions};
use crate::formats::table::cells::{Quoting, Row, Syntax};
use crate::formats::table::sentence_rows::{self, SentenceRows};
use crate::formats::table::token_rows::{FurtherTags, TokenRows};
use crate::message::{Advice, Message, message};
use crate::tags::{TagParts, Task};
use crate::wording::counted;

const DELIMITERS: [u8; 3] = *b",;\t";

/// A column that may hold the tags.
struct TagColumn {
    column: usize,
    name: String,
    rank: (u8, Holds),
}

impl Candidate for TagColumn {
    fn rank(&self) -> impl Ord {
        self.rank
    }

    fn name(&self) -> String {
        self.name.clone()
    }

    fn remedy(&self) -> Remedy {
        Remedy::new(Advice::value("tag-column", self.column + 1), format!("for {}", self.name))
    }
}

/// Chooses among columns by their headings, and then by what they `hold`.
fn choose_tags(
    sample: &Sample,
    columns: &[usize],
    holds: impl Fn(usize) -> Holds,
    builder: &mut Builder,
) -> Result<Option<usize>> {
    let headings = sample.headings();
    let candidate = |&column: &usize| {
        let by_name = match headings[column] {
            Heading::Guess if builder.options.purpose.wants_guesses() => 3,
            Heading::Tag => 2,
            Heading::Guess => 0,
            _ => 1,
        };
        TagColumn { column, name: sample.name(column), rank: (by_name, holds(column)) }
    };
    let candidates = Vec::from_iter(columns.iter().map(candidate));
    let different = |a: &TagColumn, b: &TagColumn| sample.differ(a.column, b.column);
    let chosen = choose("its tags could be those of", &candidates, different, builder);
    let chosen = chosen
        .inspect_err(|_| builder.remedies.extend(levels::remedy_for_rivals(sample, columns)))?;
    Ok(chosen.map(|chosen| chosen.column))
}

/// The layout of a table, if most rows have several tags such as `B-PER` in one cell, and as many
/// tokens in another.
pub(in crate::formats) fn sentence_rows(
    text: &str,
    builder: &mut Builder,
) -> Result<Option<SentenceRows>> {
    let options = builder.options;
    for delimiter in DELIMITERS {
        let syntax = Syntax { delimiter: Some(delimiter), quoting: Quoting::Verbatim };
        let mut sample = Sample::new(text, syntax, options);
        let is_name =
            |cell: &str| !(Heading::of(cell).is_other() || Heading::of(cell) == Heading::Id);
        let is_header = |Row { cells, .. }: &Row| {
            cells.iter().all(|cell| tags_in(cell).is_none())
                && (cells.iter().any(is_name)
                    || cells.iter().all(|cell| !cell.trim().contains(' ')))
        };
        let first = sample.rows.first().filter(|row| row.cells.len() == sample.width);
        if sample.header.is_none() && first.is_some_and(is_header) {
            sample.header = Some(sample.rows.remove(0));
        }
        let are_most = |test: &dyn Fn(&Row) -> bool| {
            2 * sample.rows.iter().filter(|row| test(row)).count() > sample.rows.len()
        };
        let Ok(asked_token) = sample.asked(&options.token_column, "") else { continue };
        let Ok(asked_tags) = sample.asked_tags(options) else { continue };
        let has_tags = |&c: &usize| are_most(&|row| tags_in(row.cell(c)).is_some_and(|n| n > 1));
        let all_tags = Vec::from_iter((0..sample.width).filter(has_tags));
        let mut tags = all_tags.clone();
        tags.retain(|c| asked_tags.is_empty() || asked_tags.contains(c));
        let Some(&first) = tags.first() else { continue };

        let has_tokens = |&c: &usize| {
            are_most(&|row| {
                let count = sentence_rows::items(row.cell(first)).len();
                let cell = row.cell(c);
                tags_in(cell).is_none() && sentence_rows::sentence(cell, count).len() == count
            })
        };
        let headings = sample.headings();
        let by_name = [Heading::Token, Heading::Text, Heading::Sentence];
        let tokens = (0..sample.width).filter(|&c| asked_token.is_none_or(|asked| asked == c));
        let tokens = tokens.filter(|c| headings[*c].is_token() || has_tokens(c)).min_by_key(|c| {
            (!has_tokens(c), by_name.iter().take_while(|&&known| known != headings[*c]).count())
        });
        let Some(tokens) = tokens else { continue };
        let tags = match asked_tags.len() {
            0 => vec![choose_tags(&sample, &tags, |_| Holds::Entities, builder)?.unwrap_or(first)],
            _ => asked_tags,
        };
        let (texts, labels) = (sample.name(tokens), names_of(&sample, &tags));
        builder.describe(format!("a sentence a row, in {texts}, with its tags in {labels}"));
        let is_field =
            |c: &usize| *c != tokens && !all_tags.contains(c) && !headings[*c].is_token();
        let fields = (0..sample.width).filter(is_field).collect();
        let header = sample.header.map(|row| (row.line, row.cells));
        return Ok(Some(SentenceRows { syntax, header, tokens, tags, fields }));
    }
    Ok(None)
}

/// The layout of a table with a token a row.
pub(in crate::formats) fn token_rows(
    text: &str,
    format: Format,
    builder: &mut Builder,
) -> Result<TokenRows> {
    let options = builder.options;
    let sample = sample_of(text, format, options);
    if sample.rows.is_empty() {
        return Err(builder.no_sentences());
    }
    // Uneven rows are reported before any doubt about their columns.
    if sample.width < 2
        || options.tag_column.is_none() && !sample.is_even()
        || foreign::has_pairs(text)
    {
        let usual = arrange(&sample, &ReadOptions::default()).unwrap_or_default();
        foreign::refuse(text, &sample, &usual, builder)?;
    }
    let refusal = |fault: Message| builder.error(sample.example_line, fault);
    let mut layout = arrange(&sample, options).map_err(refusal)?;
    let asked = sample.asked_tags(options).map_err(refusal)?;
    let predicted = match &options.purpose {
        Purpose::Predictions(gold) => {
            predicted::in_own_file(text, &sample, layout.token, gold, builder)
        }
        _ => None,
    };
    let follows_gold = predicted.as_ref().is_some_and(|predicted| predicted.follows_gold);
    let is_asked = !asked.is_empty();
    let tags = match predicted {
        Some(predicted) => {
            layout.token = predicted.token;
            predicted.tags
        }
        None if is_asked => asked,
        None => find_tags(text, &sample, &layout, builder)?,
    };
    (layout.tag, layout.levels) = (tags[0], tags[1..].to_vec());
    if follows_gold {
        layout.further_tags = FurtherTags::Faulty;
    } else if !is_asked && tags.last() == Some(&(sample.width - 1)) {
        layout.further_tags = FurtherTags::Levels;
    }
    foreign::refuse(text, &sample, &layout, builder)?;
    if tags.contains(&layout.token) {
        let fault = format!("{} cannot hold both the token and the tag", sample.name(layout.token));
        return Err(builder.error(sample.example_line, fault));
    }
    complete(&sample, &mut layout);
    doubt_token(&sample, &layout, builder);
    if sample.syntax.delimiter.is_none() {
        let TokenRows { width, token, tag, .. } = layout;
        let is_gold = matches!(options.purpose, Purpose::Gold);
        let checksum = is_gold.then(|| levels::checksum(text, &sample, tag));
        builder.origin.columns = Some(ColumnOrigin { width, token, tag, checksum });
    }
    let (token, tag) = (sample.name(layout.token), names_of(&sample, &tags));
    builder.describe(format!("a token a row, in {token}, with its tag in {tag}"));
    Ok(layout)
}

fn names_of(sample: &Sample, columns: &[usize]) -> String {
    let names = Vec::from_iter(columns.iter().map(|&c| sample.name(c))).join(" and ");
    if columns.len() > 1 { names + ", as levels" } else { names }
}

/// The layout of columns whose last hold predictions, as the extra columns. The gold tags are in the
/// columns that were asked for, or else just before.
pub(in crate::formats) fn predictions(text: &str, builder: &mut Builder) -> Result<TokenRows> {
    let options = builder.options;
    let sample = Sample::new(text, syntax_of(text, None), options);
    let Some(last) = sample.width.checked_sub(1) else { return Err(builder.no_sentences()) };
    let refusal = |fault: Message| builder.error(sample.example_line, fault);
    let mut layout = arrange(&sample, options).map_err(refusal)?;
    let asked = sample.asked_tags(options).map_err(refusal)?;
    if asked.contains(&last) {
        return Err(refusal("the last column holds the predictions, not the gold".into()));
    }
    layout.tag = last;
    foreign::refuse(text, &sample, &layout, builder)?;
    let (gold, predicted) = predicted::beside_gold(text, &sample, layout.token, asked, builder)?;
    (layout.tag, layout.levels) = (gold[0], gold[1..].to_vec());
    if options.tag_column.is_none() {
        warn_of_others(&sample, layout.tag, layout.token + 1..layout.tag, builder);
    }
    complete(&sample, &mut layout);
    Ok(TokenRows { extra: predicted, further_tags: FurtherTags::Faulty, ..layout })
}

/// The layout of columns that need have no tags, where all after the token are extra, and what each
/// token is to lose.
pub(in crate::formats) fn untagged(
    text: &str,
    options: &ReadOptions,
) -> std::result::Result<(TokenRows, Option<Affix>), Message> {
    let sample = Sample::new(text, syntax_of(text, None), options);
    if sample.rows.is_empty() {
        let header = sample.header.map(|row| row.cells);
        return Ok((TokenRows { header, ..TokenRows::default() }, None));
    }
    let mut layout = arrange(&sample, options)?;
    if layout.token > 0 && layout.tag > layout.token {
        let mut after_token = layout.token + 1..sample.width;
        layout.tag = after_token.find(|&c| sample.holds_entities(c)).unwrap_or(layout.tag);
    }
    complete(&sample, &mut layout);
    layout.extra = (layout.token + 1..sample.width).collect();
    let affix = Affix::of(sample.column(layout.token));
    Ok((layout, affix))
}

/// A quote that stands bare between tabs shows that no spreadsheet has written the file.
fn syntax_of(text: &str, delimiter: Option<u8>) -> Syntax {
    let is_edge = |c: char| c == '\t' || c == '\n';
    let is_bare =
        |(at, _)| (at == 0 || text[..at].ends_with(is_edge)) && text[at + 1..].starts_with(is_edge);
    let has_bare_quote = text.match_indices('"').any(is_bare);
    Syntax {
        delimiter,
        quoting: if has_bare_quote { Quoting::WhereNeeded } else { Quoting::Spreadsheet },
    }
}

/// The rows, cut in the way that suits them.
fn sample_of<'a>(text: &'a str, format: Format, options: &ReadOptions) -> Sample<'a> {
    let syntax = syntax_of(text, None);
    let cut_at = |delimiter| Sample::new(text, Syntax { delimiter, ..syntax }, options);
    if format == Format::Csv {
        let samples = DELIMITERS.into_iter().rev().map(|delimiter| cut_at(Some(delimiter)));
        return samples.max_by_key(|s| (s.has_known_header, s.width)).unwrap_or_default();
    }
    // Where a header does not simply go from the token to the tag, cells may be empty.
    let tabbed = cut_at(Some(b'\t'));
    let headings = tabbed.headings();
    let last = |wanted: fn(&Heading) -> bool| headings.iter().rposition(wanted);
    let tag = last(|&h| h == Heading::Tag).or(last(|h| h.is_tag())).or(last(|h| h.is_other()));
    let is_plain = tag == Some(tabbed.width.saturating_sub(1))
        && arrange(&tabbed, options).is_ok_and(|layout| layout.token == 0);
    let header_line = tabbed.header.as_ref().map_or(1, |header| header.line);
    let mut above = text
        .lines()
        .take(header_line - 1)
        .filter(|line| !line.starts_with('#') && !line.trim().is_empty())
        .peekable();
    let has_titles = above.peek().is_some() && above.all(|line| !line.trim().contains('\t'));
    let has_sentences = headings.iter().any(|heading| heading.parts_sentences());
    let needs_header = has_sentences || has_titles || header_line == 1 && !is_plain;
    if tabbed.has_known_header && needs_header { tabbed } else { cut_at(None) }
}

/// The token's column: the one asked for, or named in the header, or the first after any ids, tags
/// and offsets. The tag's is, for now, the first if it has tags, and else the last.
fn arrange(sample: &Sample, options: &ReadOptions) -> std::result::Result<TokenRows, Message> {
    let width = sample.width;
    let headings = sample.headings();
    let named = |wanted: Heading| headings.iter().position(|&heading| heading == wanted);
    let asked = sample.asked(&options.token_column, "token-column")?;
    let (ids, has_row_number) = sample.leading_ids();
    let looks_like_tags = sample.rows.len() > 1
        && (sample.holds_tags(ids) || sample.share(ids, |value| value == "O") > 0.5)
        && !(ids + 1..width).any(|c| sample.holds_tags(c));
    let is_tag_first = match sample.asked_tags(options).as_deref() {
        Ok([tag, ..]) => *tag == ids,
        _ => named(Heading::Tag).map_or(looks_like_tags && asked != Some(ids), |tag| tag == ids),
    };
    let mut by_position = ids + usize::from(is_tag_first);
    if width > ids + 3 && sample.holds_offsets(by_position) {
        by_position += 2;
    }
    let last = width.saturating_sub(1);
    let token = asked.or(named(Heading::Token)).or(named(Heading::Text));
    let token = token.unwrap_or(by_position).min(last);
    Ok(TokenRows {
        syntax: sample.syntax,
        header: sample.header.as_ref().map(|header| header.cells.clone()),
        width,
        example_line: sample.example_line,
        token,
        tag: if is_tag_first { ids } else { last.saturating_sub(usize::from(token == last)) },
        sentence_ids: (0..ids).collect(),
        row_number: has_row_number.then(|| ids - 1),
        ..TokenRows::default()
    })
}

/// Lists the columns that could hold the tags, and chooses one unless they are levels.
fn find_tags(
    text: &str,
    sample: &Sample,
    layout: &TokenRows,
    builder: &mut Builder,
) -> Result<Vec<usize>> {
    let (options, headings) = (builder.options, sample.headings());
    let those = |test: &dyn Fn(usize) -> bool| {
        Vec::from_iter(
            (layout.sentence_ids.len()..sample.width).filter(|&c| c != layout.token && test(c)),
        )
    };
    let wants_entities = options.task.is_none_or(|task| task == Task::Spans);
    let takes_guesses = options.purpose.wants_guesses() && headings.contains(&Heading::Guess);
    if wants_entities
        && !takes_guesses
        && let Some(levels) = levels::of_labels(text, sample, layout.token)
    {
        return Ok(levels);
    }
    let entities = those(&|c| wants_entities && sample.holds_entities(c));
    let named = those(&|c| headings[c].is_tag());
    let holds = |c: usize| if entities.contains(&c) { Holds::Entities } else { Holds::Labels };
    let candidates = if !named.is_empty() {
        those(&|c| named.contains(&c) || wants_entities && sample.holds_spans(c))
    } else if layout.tag < layout.token {
        vec![layout.tag]
    } else if !entities.is_empty() && (sample.header.is_some() || !layout.sentence_ids.is_empty()) {
        entities.clone()
    } else if !layout.sentence_ids.is_empty() && sample.syntax.delimiter.is_none() {
        // Files that number their rows often go on after the tags, with remarks.
        let is_filled = |c| sample.column(c).any(|value| !matches!(value, "-" | "_"));
        let tests: [&dyn Fn(usize) -> bool; 3] =
            [&|c| sample.holds_spans(c), &|c| sample.holds_tags(c), &is_filled];
        let mut lists = tests.into_iter().map(|test| those(&|c| c > layout.token && test(c)));
        lists.find(|columns| !columns.is_empty()).unwrap_or_default()
    } else {
        // The last column is the usual one, so an earlier one with entities is no better.
        let is_clear = matches!(options.purpose, Purpose::Predictions(_));
        let wants_spans = options.task == Some(Task::Spans) || sample.distinct(layout.tag) == 1;
        let is_ruled_out = wants_spans && !sample.holds_tags(layout.tag);
        those(&|c| if c == layout.tag { !is_ruled_out } else { entities.contains(&c) && !is_clear })
    };
    foreign::refuse_notation(sample, builder)?;
    let by_content = |c| if named.is_empty() { Holds::Labels } else { holds(c) };
    let tag = choose_tags(sample, &candidates, by_content, builder)?.unwrap_or(layout.tag);
    let others = entities.iter().copied().filter(|&c| headings[c] != Heading::Guess);
    if !options.purpose.wants_guesses() {
        warn_of_others(sample, tag, others, builder);
    }
    Ok(vec![tag])
}

fn warn_of_others(
    sample: &Sample,
    tag: usize,
    mut others: impl Iterator<Item = usize>,
    builder: &mut Builder,
) {
    if let Some(other) = others.find(|&c| sample.holds_entities(c) && sample.differ(c, tag)) {
        let (chosen, name) = (sample.name(tag), sample.name(other));
        let warning = format!("the tags are read from {chosen}; for those of {name}, give ");
        builder.warn(Location::Anywhere, message![warning, Advice::value("tag-column", other + 1)]);
    }
}

/// Fills in what follows from the columns of the token and the tag.
fn complete(sample: &Sample, layout: &mut TokenRows) {
    let (token, tag) = (layout.token, layout.tag);
    layout.has_span_tags = sample.holds_spans(tag);
    if sample.syntax.delimiter.is_some() {
        return complete_spreadsheet(sample, layout);
    }
    let ids = layout.sentence_ids.len();
    layout.is_numbered = ids > 0 && sample.share(0, |id| id.parse::<u32>().is_ok()) == 1.0;
    if token.min(tag) < ids {
        (layout.sentence_ids, layout.row_number) = (Vec::new(), None);
    }
    layout.extra = (token + 1..tag).collect();
    layout.is_tabbed = sample.rows.iter().all(Row::is_tabbed);
    let even = sample.rows.iter().filter(|row| row.cells.len() == sample.width);
    let types = even.map(|row| TagParts::parse(row.cell(sample.width - 1)).kind);
    layout.one_word_types = types.map(String::from).collect();
}

fn complete_spreadsheet(sample: &Sample, layout: &mut TokenRows) {
    let mut headings = sample.headings();
    let before_both = layout.token.min(layout.tag);
    if !sample.has_known_header {
        headings[..before_both].fill(Heading::Id);
    }
    let is_other =
        |c: &usize| ![layout.token, layout.tag].contains(c) && !layout.levels.contains(c);
    let others = (0..sample.width).filter(is_other);
    let mut ids = Vec::from_iter(others.clone().filter(|&c| headings[c].parts_sentences()));
    layout.ignores_blank_rows = ids.iter().any(|&c| headings[c] == Heading::Sentence);
    if ids.is_empty() {
        // One of an unknown name must hold numbers, and be all that parts the rows.
        let is_numbered =
            |c: usize| c < before_both && !sample.has_gaps() && sample.holds_digits(c);
        let named = others.clone().filter(|&c| headings[c] == Heading::Id);
        let unnamed = others.clone().filter(|&c| headings[c].is_other() && is_numbered(c));
        ids.extend(named.chain(unnamed).find(|&c| sample.stays(c)));
        layout.ignores_blank_rows = !ids.is_empty();
    }
    let is_input = |&c: &usize| headings[c].is_tag() || headings[c].is_other();
    layout.extra = others.filter(is_input).filter(|c| !ids.contains(c)).collect();
    layout.row_number = layout.row_number.filter(|_| ids.is_empty() && !sample.has_gaps());
    layout.sentence_ids = ids;
    layout.first_line = sample.header.as_ref().map_or(0, |header| header.line);
}

/// Warns if the tokens are as few as parts of speech are, and another column has words.
fn doubt_token(sample: &Sample, layout: &TokenRows, builder: &mut Builder) {
    let tokens = sample.distinct(layout.token);
    let is_given =
        builder.options.token_column.is_some() || sample.headings()[layout.token].is_token();
    let has_words = |&c: &usize| {
        c != layout.tag
            && sample.distinct(c) > 5 * tokens.max(10)
            && sample.share(c, |value| value.chars().all(char::is_alphabetic)) > 0.5
    };
    if !is_given
        && tokens <= 60
        && let Some(other) = (layout.token + 1..sample.width).find(has_words)
    {
        let (name, count) = (sample.name(layout.token), counted(tokens, "different value"));
        let warning = format!("the tokens are read from {name}, which has only {count}; or give ");
        builder
            .warn(Location::Anywhere, message![warning, Advice::value("token-column", other + 1)]);
    }
}
