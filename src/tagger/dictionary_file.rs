//! A dictionary as a file: on each line a phrase, its label and any weight.
//!
//! Tabs part the fields, and then nothing is guessed. A line with no tab is read from its end, as a
//! phrase may hold spaces and commas but a label is one of the model's: `New York LOC 2.5`,
//! `Washington, D.C.,LOC`. A header may name other columns, or another order. A model that finds
//! words also takes the lines of jieba's dictionaries.

use super::constraints::Label;
use crate::error::{Error, Result};
use crate::io::text::Lines;
use crate::model::{Entry, Rule};
use crate::tags::TagSet;
use crate::text::is_unspaced;
use crate::wording::excerpt;

/// What a header calls the columns of the phrase, of the label and of the weight.
const HEADINGS: [&[&str]; 3] = [
    &["phrase", "text", "word", "term", "entry", "name", "entity", "词", "词语", "名称", "实体"],
    &["label", "type", "tag", "category", "class", "标签", "类型", "类别"],
    &["weight", "权重"],
];

/// If it `may_add_labels`, a label that `set` lacks is taken only where it can be nothing else.
pub(crate) fn read(
    mut lines: Lines,
    name: &str,
    set: &TagSet,
    may_add_labels: bool,
) -> Result<Rule> {
    let mut entries = Vec::new();
    // Whether each line so far is a phrase with no label, whose last word could be a new one.
    let mut all_end_like_labels = may_add_labels;
    let mut header: Option<Header> = None;
    let mut is_first = true;
    while let Some(line) = lines.next_line()? {
        let line = line.trim_start_matches('\u{feff}');
        let is_comment = line.starts_with("# ") && !line.contains('\t');
        if is_comment || line.chars().all(is_separator) {
            continue;
        }
        if std::mem::take(&mut is_first)
            && let Some(found) = Header::of(line, set)
        {
            header = Some(found).filter(|header| !header.is_usual());
            continue;
        }
        let entry = header.as_ref().map_or_else(|| entry(line.trim(), set), |own| own.entry(line));
        let is_guessed = may_add_labels && header.is_none() && !line.contains('\t');
        let is_doubtful = |label: &str| {
            let is_new = is_guessed && !label.is_empty() && !is_label(label, set);
            is_new && !looks_like_label(label) && !line.contains(&format!(",{label}"))
        };
        let entry = entry.and_then(|entry| match is_doubtful(&entry.label) {
            true => Err(doubt(&entry.label)),
            false => Ok(entry),
        });
        let entry = entry.map_err(|message| lines.error(message))?;
        let last_word =
            entry.phrase.rsplit_once(' ').filter(|_| is_guessed && entry.label.is_empty());
        all_end_like_labels &= last_word.is_some_and(|(_, word)| looks_like_label(word));
        entries.push(Entry { line: u32::try_from(lines.number()).ok(), ..entry });
    }
    if let Some(first) = entries.first().filter(|_| all_end_like_labels) {
        let word = first.phrase.rsplit(' ').next().unwrap_or_default();
        return Err(Error::data(name, first.line.map(|line| line as usize), doubt(word)));
    }
    Ok(Rule::dictionary(name, entries))
}

/// As `ORDER_ID` does.
fn looks_like_label(word: &str) -> bool {
    let is_part = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || matches!(c, '_' | '-');
    word.len() > 1 && word.starts_with(char::is_uppercase) && word.chars().all(is_part)
}

fn doubt(word: &str) -> String {
    format!(
        "{} may be a new label or part of the phrase; write each phrase, a tab and its label",
        excerpt(word)
    )
}

/// A first line that names the columns.
struct Header {
    delimiter: char,
    width: usize,
    phrase: usize,
    label: Option<usize>,
    weight: Option<usize>,
}

impl Header {
    fn of(line: &str, set: &TagSet) -> Option<Self> {
        let delimiter =
            ['\t', ';', ',', '，', ' '].into_iter().find(|&c| line.trim().contains(c))?;
        let names = cells(line, delimiter);
        let [phrase, label, weight] = HEADINGS.map(|headings| {
            let is_called = |heading| names.iter().position(|name| name.to_lowercase() == heading);
            let ends_in = |heading| {
                let last_word = |name: &String| name.rsplit(' ').next().map(str::to_lowercase);
                names.iter().position(|name| last_word(name).as_deref() == Some(heading))
            };
            let headings = || headings.iter().copied();
            headings().find_map(is_called).or_else(|| headings().find_map(ends_in))
        });
        // `name<tab>TYPE` is an entry, if the model has that type.
        let is_entry = names[1..].iter().any(|name| is_label(name, set));
        label.or(weight).filter(|_| !is_entry)?;
        let width = names.iter().rposition(|name| !name.is_empty())? + 1;
        Some(Self { delimiter, width, phrase: phrase?, label, weight })
    }

    /// Whether its lines are as those of a file with no header.
    fn is_usual(&self) -> bool {
        let places = [Some(self.phrase), self.label, self.weight];
        places.into_iter().flatten().eq(0..self.width)
    }

    fn entry(&self, line: &str) -> std::result::Result<Entry, String> {
        let mut cells = cells(line, self.delimiter);
        while cells.len() > self.width && cells.pop_if(|cell| cell.is_empty()).is_some() {}
        if cells.len() > self.width {
            return Err(format!(
                "it has {} fields, and the header {}; put a field that holds {:?} in quotes",
                cells.len(),
                self.width,
                self.delimiter
            ));
        }
        let cell = |place: Option<usize>| cells.get(place?).filter(|cell| !cell.is_empty());
        let [phrase, label] = [Some(self.phrase), self.label].map(|place| cell(place).cloned());
        let entry = Entry::new(phrase.unwrap_or_default()).label(label.unwrap_or_default());
        cell(self.weight).map_or(Ok(entry.clone()), |weight| with_weight(entry, weight))
    }
}

/// The fields of a line, without their quotes. Spaces part fields as one.
fn cells(line: &str, delimiter: char) -> Vec<String> {
    let mut is_quoted = false;
    let parts = line.split(|c| {
        is_quoted ^= c == '"' && delimiter != '\t';
        c == delimiter && !is_quoted
    });
    parts.filter(|part| delimiter != ' ' || !part.is_empty()).map(unquoted).collect()
}

fn with_weight(entry: Entry, weight: &str) -> std::result::Result<Entry, String> {
    let expected = || format!("expected a weight such as 2.5, but found {}", excerpt(weight));
    Ok(entry.weight(number(weight).ok_or_else(expected)?))
}

fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | ';' | '，')
}

fn is_label(field: &str, set: &TagSet) -> bool {
    !field.is_empty() && Label::find(field, set).is_some()
}

fn entry(line: &str, set: &TagSet) -> std::result::Result<Entry, String> {
    let fields = if line.contains('\t') {
        line.split('\t').map(unquoted).filter(|field| !field.is_empty()).collect()
    } else if let Some(entry) = jieba_entry(line, set) {
        return entry;
    } else {
        fields_from_the_end(line, set)?
    };
    match fields.as_slice() {
        [phrase] => Ok(Entry::new(phrase)),
        [phrase, second] => match number(second) {
            Some(weight) if !is_label(second, set) => Ok(Entry::new(phrase).weight(weight)),
            _ => Ok(Entry::new(phrase).label(second)),
        },
        [phrase, label, weight] => with_weight(Entry::new(phrase).label(label), weight),
        _ => Err(format!(
            "expected a phrase, a label and a weight, but found {} fields",
            fields.len()
        )),
    }
}

/// The entry of a line such as `人工智能 3 n`, `人工智能 3` or `人工智能 n`, if it is one: a word,
/// its frequency and its part of speech. Without both of these, the word must be Chinese.
fn jieba_entry(line: &str, set: &TagSet) -> Option<std::result::Result<Entry, String>> {
    let (rest, tag) = split_off(line, |field| {
        field.len() <= 4 && field.bytes().all(|byte| byte.is_ascii_lowercase())
    });
    let (word, frequency) =
        split_off(rest, |field| field.bytes().all(|byte| byte.is_ascii_digit()));
    let is_jieba = match (frequency, tag) {
        (Some(_), Some(_)) => word.contains(is_unspaced) || !word.contains(' '),
        (None, None) => false,
        _ => word.contains(is_unspaced),
    };
    // `北京 LOC 2` and `Formula 1 org` are lines of our own.
    let last_field = word.rsplit(is_separator).next().filter(|field| field.len() < word.len());
    let has_own_label = last_field.is_some_and(|field| is_label(field, set));
    let label = tag.filter(|tag| is_label(tag, set));
    if !is_jieba || has_own_label || (label.is_some() && !set.labels_words()) {
        return None;
    }
    if !set.finds_words() {
        let message = "this looks like a line of jieba's, with a frequency and a part of speech, \
                       but the model does not find words; write a phrase, a tab and its label";
        return frequency.and(tag).map(|_| Err(message.to_owned()));
    }
    let entry = Entry::new(word).label(label.unwrap_or(""));
    // To jieba, a frequency of 0 means that it is no word, so that is not forced.
    let is_removed = frequency.is_some_and(|digits| digits.bytes().all(|digit| digit == b'0'));
    Some(Ok(if is_removed { entry.weight(0.0) } else { entry }))
}

/// `line` without its last field after a space, and that field, if it `fits`.
fn split_off(line: &str, fits: impl Fn(&str) -> bool) -> (&str, Option<&str>) {
    match line.rsplit_once(' ') {
        Some((rest, last)) if fits(last) => (rest.trim_end(), Some(last)),
        _ => (line, None),
    }
}

fn fields_from_the_end(line: &str, set: &TagSet) -> std::result::Result<Vec<String>, String> {
    let line = line.trim_end_matches(is_separator);
    let Some((rest, last)) = split_last(line) else { return Ok(vec![unquoted(line)]) };
    if is_label(&last, set) {
        return Ok(vec![unquoted(rest), last]);
    }
    if number(&last).is_some() {
        return match split_last(rest) {
            Some((phrase, label)) if is_label(&label, set) => {
                Ok(vec![unquoted(phrase), label, last])
            }
            _ => Err(format!(
                "{} may be a weight or part of the phrase; put a label after the phrase, and part \
                 the fields by tabs",
                excerpt(&last)
            )),
        };
    }
    let needs_no_label = set.has_one_type() && !line.contains([',', ';']);
    Ok(if needs_no_label { vec![unquoted(line)] } else { vec![unquoted(rest), last] })
}

/// What stands before the last field, and that field. Where semicolons part the fields, as in much
/// of Europe, a comma in the last is a decimal mark.
fn split_last(line: &str) -> Option<(&str, String)> {
    let (rest, last) = match line.rsplit_once(';') {
        Some((rest, last)) if number(&unquoted(last)).is_some() => (rest, last),
        _ => line.rsplit_once(is_separator)?,
    };
    Some((rest.trim_end_matches(is_separator), unquoted(last)))
}

/// A field without the quotes that a spreadsheet may put around it.
fn unquoted(field: &str) -> String {
    let field = field.trim();
    match field.strip_prefix('"').and_then(|field| field.strip_suffix('"')) {
        Some(inner) => inner.replace("\"\"", "\""),
        None => field.to_owned(),
    }
}

/// A weight, with a decimal point or comma. `1,000` could be either of two, so it is neither.
fn number(field: &str) -> Option<f32> {
    let is_grouped = field.split_once(',').is_some_and(|(_, rest)| rest.len() == 3);
    if is_grouped || !field.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    field.replace(',', ".").replace('\u{2212}', "-").parse().ok()
}
