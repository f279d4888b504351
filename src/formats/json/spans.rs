//! Spans in JSON, under the usual names for their starts, ends and types, nested or not.

use std::ops::Range;

use serde_json::Value;

use super::object::{fields, find, is_among, items};
use super::raw::Parsed;
use crate::formats::standoff::{Annotation, is_within_word};
use crate::wording::excerpt;

/// Beside spaCy's `start_char`, `start` counts tokens.
#[rustfmt::skip]
const STARTS: &[&str] = &[
    "start_char", "char_start", "start", "start_offset", "start_idx", "start_index", "start_pos",
    "start_position", "begin", "begin_offset", "begin_idx", "from", "start_byte", "byte_start",
];
#[rustfmt::skip]
const ENDS: &[&str] = &[
    "end_char", "char_end", "end", "end_offset", "end_idx", "end_index", "end_pos", "end_position",
    "stop", "to", "end_byte", "byte_end", "limit_byte",
];
/// What holds both offsets, as a pair or as an object.
#[rustfmt::skip]
const LOCATIONS: &[&str] = &[
    "span", "spans", "offset", "offsets", "char_span", "position", "positions", "pos", "range",
    "location", "locations", "value", "points", "entity_index",
];
#[rustfmt::skip]
pub(super) const TYPES: &[&str] = &[
    "label", "labels", "type", "entity_group", "entity_type", "label_type", "entity_label", "category",
    "class", "tag", "tags", "kind", "entity", "display_name", "obj",
];
/// What holds a span's own text.
pub(super) const QUOTES: &[&str] =
    &["text", "mention", "entity_text", "span_text", "surface", "quote", "entity", "span"];
/// What may hold that, or a name that it stands for.
pub(super) const LOOSE_QUOTES: &[&str] = &["name", "entity_name", "word", "value"];
const SCORES: &[&str] = &["score", "confidence", "probability"];

/// What cannot be told from one span alone.
#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::formats) struct SpanShape {
    /// In a list such as `["T1", "PER", 0, 3]`, the places of the type and of the span's own text among
    /// the parts that are not offsets.
    pub type_at: usize,
    pub quote_at: Option<usize>,
    /// Whether each has one token, and its tag, such as `I-PER`, for a type.
    pub joins_tags: bool,
}

/// The spans in a field of a record with this text. They may stand in one list, or in groups under
/// a name, their type, or their type and their text.
pub(in crate::formats) fn read(
    field: &Value,
    text: &str,
    shape: SpanShape,
) -> Parsed<Vec<Annotation>> {
    let mut reader = Reader { text, shape, keys: Vec::new(), annotations: Vec::new() };
    reader.collect(field)?;
    Ok(if shape.joins_tags { joined(reader.annotations, text) } else { reader.annotations })
}

/// Spans of tagged tokens, as those of whole entities. The subwords of a word may each have a `B-`.
fn joined(mut tokens: Vec<Annotation>, text: &str) -> Vec<Annotation> {
    let bytes = Vec::from_iter(text.char_indices().map(|(at, _)| at));
    tokens.sort_by_key(|token| token.start);
    let mut spans: Vec<Annotation> = Vec::new();
    for token in tokens {
        let (role, kind) = token.label.split_once('-').unwrap_or(("B", &token.label));
        let continues = |span: &&mut Annotation| match (bytes.get(span.end), bytes.get(token.start))
        {
            (Some(&end), Some(&start)) if end <= start && span.label == kind => {
                role == "I" && text[end..start].trim().is_empty()
                    || end == start && is_within_word(text, end)
            }
            _ => false,
        };
        match spans.last_mut().filter(continues) {
            Some(span) => span.end = token.end,
            None => spans.push(Annotation { label: kind.to_owned(), quote: None, ..token }),
        }
    }
    spans
}

/// Whether anything in it has offsets.
pub(in crate::formats) fn has_offsets(value: &Value) -> bool {
    if pieces_of(value).is_some() || find(value, STARTS, Some).is_some() {
        return true;
    }
    let numbers = items(value).iter().filter(|item| item.is_number()).count();
    let is_triple = numbers >= 2 && items(value).iter().any(Value::is_string);
    is_triple || items(value).iter().any(has_offsets) || fields(value).any(|(_, v)| has_offsets(v))
}

/// Whether anything in it is a start and an end within this text.
pub(in crate::formats) fn has_range_within(value: &Value, text: &str) -> bool {
    let is_within = |range: Range<usize>| range.start <= range.end && range.end <= text.len();
    let is_triple = || {
        let found = from_list(items(value), SpanShape::default());
        found.types.is_some_and(Value::is_string) && found.pieces.into_iter().any(is_within)
    };
    let mut parts = items(value).iter().chain(fields(value).map(|(_, part)| part));
    pair(value).or_else(|| named_offsets(value)).is_some_and(is_within)
        || is_triple()
        || parts.any(|part| has_range_within(part, text))
}

/// Whether it is a list of objects that have a type.
pub(in crate::formats) fn has_types(value: &Value) -> bool {
    items(value).first().is_some_and(|first| find(first, TYPES, Some).is_some())
}

/// The text of the first span that has its own, anywhere in `value`.
pub(in crate::formats) fn first_quote(value: &Value) -> Option<&str> {
    if find(value, STARTS, offset).is_some()
        && let Some((_, quote)) = find(value, QUOTES, Value::as_str)
    {
        return Some(quote);
    }
    items(value).iter().chain(fields(value).map(|(_, value)| value)).find_map(first_quote)
}

struct Reader<'a> {
    text: &'a str,
    shape: SpanShape,
    /// The names of the groups that the value at hand stands in.
    keys: Vec<&'a str>,
    annotations: Vec<Annotation>,
}

impl<'a> Reader<'a> {
    fn collect(&mut self, value: &'a Value) -> Parsed<()> {
        if !self.keys.is_empty() && pair(value).is_some() || named_offsets(value).is_some() {
            return self.add(value);
        }
        if let Some(spans) = transposed(value) {
            return spans.iter().try_for_each(|span| self.add(span));
        }
        match value {
            Value::Null => Ok(()),
            Value::Array(spans) => spans.iter().try_for_each(|span| self.add(span)),
            Value::Object(groups) => {
                // SageMaker lists the types of the project beside the spans.
                let lists_types = |key: &str, group| {
                    key == "labels" && groups.contains_key("entities") && !has_offsets(group)
                };
                for (key, group) in groups.iter().filter(|(key, group)| !lists_types(key, group)) {
                    self.keys.push(key);
                    self.collect(group)?;
                    self.keys.pop();
                }
                Ok(())
            }
            _ => Err(unexpected(value)),
        }
    }

    fn add(&mut self, span: &Value) -> Parsed<()> {
        if matches!(span["answer"].as_str(), Some("reject" | "ignore")) {
            return Ok(());
        }
        let Parts { pieces, types, mut quote } = match span {
            Value::Array(parts) => from_list(parts, self.shape),
            _ => from_object(span, self.text),
        };
        let labels = match (types, &self.keys[..]) {
            _ if pieces.is_empty() => None,
            (Some(types), _) => labels_of(types),
            (None, [kind]) => Some(vec![(*kind).to_owned()]),
            (None, [.., outer, inner]) => {
                let is_swapped = self.text.contains(outer) && !self.text.contains(inner);
                quote = Some(if is_swapped { outer } else { inner });
                Some(vec![if is_swapped { inner } else { outer }.to_string()])
            }
            (None, []) => None,
        };
        let labels = labels.ok_or_else(|| unexpected(span))?;
        let is_in_bytes =
            find(span, STARTS, Some).is_some_and(|(key, _)| key.to_lowercase().contains("byte"));
        let score = find(span, SCORES, Value::as_number).map(|(_, score)| score);
        // Several pieces that are each as long as the text are its several mentions.
        let are_mentions = quote.is_some_and(|quote| pieces.iter().all(|piece| fits(quote, piece)));
        for pieces in pieces.chunks(if are_mentions { 1 } else { pieces.len() }) {
            self.annotations.extend(labels.iter().map(|label| Annotation {
                quote: quote.map(String::from),
                score: score.cloned(),
                is_in_bytes,
                ..Annotation::over(pieces, label.clone())
            }));
        }
        Ok(())
    }
}

/// The spans of an object with a list of starts, a list of ends and so on.
fn transposed(value: &Value) -> Option<Vec<Value>> {
    let (_, starts) = find(value, STARTS, Value::as_array)?;
    find(value, ENDS, Value::as_array)?;
    let span = |i: usize| fields(value).map(|(key, list)| (key, list[i].clone())).collect();
    Some((0..starts.len()).map(span).collect())
}

/// One span as it is found.
#[derive(Default)]
struct Parts<'a> {
    pieces: Vec<Range<usize>>,
    /// One type, or a list of them.
    types: Option<&'a Value>,
    quote: Option<&'a str>,
}

/// From `[0, 3, "PER"]`, `["PER", 0, 3]`, `[0, 3, "Ada", "PER"]`, `[[0, 3], "PER"]` and the like.
fn from_list(parts: &[Value], shape: SpanShape) -> Parts<'_> {
    let mut rest: Vec<&Value> = parts.iter().collect();
    let mut found = Parts::default();
    let range_at = |i: usize| Some(offset(parts.get(i)?)?..offset(parts.get(i + 1)?)?);
    // A token such as "1998" may stand before the offsets, so true numbers come first.
    let i = parts.windows(2).position(|pair| pair.iter().all(Value::is_number)).unwrap_or(0);
    if let Some(range) = range_at(i) {
        found.pieces.push(range);
        rest.drain(i..i + 2);
    } else if let Some(i) = parts.iter().position(|part| pieces_of(part).is_some()) {
        found.pieces = pieces_of(rest.remove(i)).unwrap_or_default();
    }
    found.types = rest.get(shape.type_at).or(rest.first()).copied();
    found.quote = shape.quote_at.filter(|_| rest.len() > 1).and_then(|i| rest.get(i)?.as_str());
    found
}

fn from_object<'a>(span: &'a Value, text: &str) -> Parts<'a> {
    let pieces = pieces_of(span).unwrap_or_default();
    // An inner object that has the offsets, as Label Studio's `value`, has the first say on the rest.
    let inner = find(span, LOCATIONS, |place| {
        let place = items(place).first().unwrap_or(place);
        (place.is_object() && pieces_of(place).is_some()).then_some(place)
    });
    let objects = [inner.map_or(&Value::Null, |(_, inner)| inner), span];
    let is_type = |value: &'a Value| (!value.is_null() && value != "").then_some(value);
    let types = objects.iter().find_map(|object| find(object, TYPES, is_type));

    let other_string = |names| {
        let found = objects.iter().find_map(|object| find(object, names, Value::as_str));
        found.filter(|&(key, value)| {
            types.is_none_or(|(type_key, kind)| key != type_key && kind != value)
        })
    };
    let has_label = types.is_some_and(|(key, _)| is_among(key, &["label", "labels"]));
    let is_quote = |&(key, value): &(&str, &str)| {
        let is_in_text = text.contains(value) && pieces.iter().all(|piece| fits(value, piece));
        is_in_text || (key == "name" && !has_label)
    };
    let quote = match span["text"].as_str() {
        Some(quote) => Some(quote),
        None => other_string(QUOTES)
            .or(other_string(LOOSE_QUOTES).filter(is_quote))
            .map(|(_, quote)| quote),
    };
    Parts { pieces, types: types.map(|(_, types)| types), quote }
}

/// Whether a text is as long as a range, which may include its end, in some unit.
pub(in crate::formats) fn fits(quote: &str, range: &Range<usize>) -> bool {
    let width = range.end.saturating_sub(range.start);
    let lengths = [quote.chars().count(), quote.encode_utf16().count(), quote.len()];
    !quote.is_empty() && lengths.iter().any(|&length| length == width || length - 1 == width)
}

fn labels_of(types: &Value) -> Option<Vec<String>> {
    let label = |value: &Value| match value {
        Value::String(name) if !name.trim().is_empty() => Some(name.trim().to_owned()),
        Value::Number(id) => Some(id.to_string()),
        _ => Some(find(value, &["name", "text", "value"], Value::as_str)?.1.to_owned()),
    };
    match types {
        Value::Array(several) => several.iter().map(label).collect(),
        one => Some(vec![label(one)?]),
    }
}

/// The offsets of a pair, of an object, or of a list of either.
fn pieces_of(value: &Value) -> Option<Vec<Range<usize>>> {
    if let Some(range) = pair(value).or_else(|| named_offsets(value)) {
        return Some(vec![range]);
    }
    if value.is_object() {
        return find(value, LOCATIONS, pieces_of).map(|(_, pieces)| pieces);
    }
    let pieces = items(value).iter().map(|piece| pair(piece).or_else(|| named_offsets(piece)));
    pieces.collect::<Option<Vec<_>>>().filter(|pieces| !pieces.is_empty())
}

fn pair(value: &Value) -> Option<Range<usize>> {
    let [start, end] = items(value) else { return None };
    Some(offset(start)?..offset(end)?)
}

fn named_offsets(span: &Value) -> Option<Range<usize>> {
    let (_, start) = find(span, STARTS, Some).or(find(span, &["offset"], Some))?;
    let start = offset(start)?;
    match find(span, ENDS, Some) {
        Some((_, end)) => Some(start..offset(end)?),
        None => Some(start..start.checked_add(find(span, &["length", "len"], offset)?.1)?),
    }
}

/// A whole number, though a spreadsheet may have left it as `4.0` or `"4"`.
fn offset(value: &Value) -> Option<usize> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    (number >= 0.0 && number.fract() == 0.0).then_some(number as usize)
}

fn unexpected(span: &Value) -> String {
    format!(
        "expected a span with a start, an end and a label, but found {}",
        excerpt(&span.to_string())
    )
}
