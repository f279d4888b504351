//! Spans in JSON, under the usual names for their starts, ends and types, nested or not.

use std::ops::Range;

use serde_json::Value;

use super::object::{Parsed, fields, find, is_among, items};
use crate::formats::standoff::Mark;
use crate::wording::excerpt;

/// Beside spaCy's `start_char`, `start` counts tokens.
#[rustfmt::skip]
const STARTS: &[&str] = &[
    "start_char", "char_start", "start", "start_offset", "start_idx", "start_index", "start_pos",
    "start_position", "begin", "begin_offset", "begin_idx", "from",
];
#[rustfmt::skip]
const ENDS: &[&str] = &[
    "end_char", "char_end", "end", "end_offset", "end_idx", "end_index", "end_pos", "end_position",
    "stop", "to",
];
/// What holds both offsets, as a pair or as an object.
#[rustfmt::skip]
const LOCATIONS: &[&str] = &[
    "span", "spans", "offset", "offsets", "char_span", "position", "positions", "pos", "range",
    "location", "locations", "value", "points", "entity_index",
];
#[rustfmt::skip]
const TYPES: &[&str] = &[
    "label", "labels", "type", "entity_group", "entity_type", "label_type", "entity_label", "category",
    "class", "tag", "tags", "kind", "entity", "display_name", "obj",
];
/// What holds a span's own text.
const QUOTES: &[&str] =
    &["text", "mention", "entity_text", "span_text", "surface", "quote", "entity", "span"];
/// What may hold that, or a name that it stands for.
const LOOSE_QUOTES: &[&str] = &["name", "entity_name", "word", "value"];
const SCORES: &[&str] = &["score", "confidence", "probability"];

/// The spans in a field of a record with this text. They may stand in one list, or in groups under
/// a name, their type, or their type and their text.
pub(super) fn read(field: &Value, text: &str) -> Parsed<Vec<Mark>> {
    let mut marks = Vec::new();
    collect(field, &mut Vec::new(), text, &mut marks)?;
    Ok(marks)
}

/// Whether anything in it has offsets.
pub(super) fn has_offsets(value: &Value) -> bool {
    if pieces_of(value).is_some() || find(value, STARTS, Some).is_some() {
        return true;
    }
    let numbers = items(value).iter().filter(|item| item.is_number()).count();
    let is_triple = numbers >= 2 && items(value).iter().any(Value::is_string);
    is_triple || items(value).iter().any(has_offsets) || fields(value).any(|(_, v)| has_offsets(v))
}

/// Whether anything in it is a start and an end within this text.
pub(super) fn has_range_within(value: &Value, text: &str) -> bool {
    let is_within = |range: Range<usize>| range.start <= range.end && range.end <= text.len();
    let is_triple = || {
        let written = from_list(items(value), text);
        written.types.is_some_and(Value::is_string) && written.pieces.into_iter().any(is_within)
    };
    let mut parts = items(value).iter().chain(fields(value).map(|(_, part)| part));
    pair(value).or_else(|| named_offsets(value)).is_some_and(is_within)
        || is_triple()
        || parts.any(|part| has_range_within(part, text))
}

/// Whether it is a list of objects that have a type.
pub(super) fn has_types(value: &Value) -> bool {
    items(value).first().is_some_and(|first| find(first, TYPES, Some).is_some())
}

/// The text of the first span that has its own, anywhere in `value`.
pub(super) fn first_quote(value: &Value) -> Option<&str> {
    if find(value, STARTS, offset).is_some()
        && let Some((_, quote)) = find(value, QUOTES, Value::as_str)
    {
        return Some(quote);
    }
    items(value).iter().chain(fields(value).map(|(_, value)| value)).find_map(first_quote)
}

/// `keys` are the names of the groups that `value` stands in.
fn collect<'a>(
    value: &'a Value,
    keys: &mut Vec<&'a str>,
    text: &str,
    marks: &mut Vec<Mark>,
) -> Parsed<()> {
    let is_one_pair = !keys.is_empty() && pair(value).is_some();
    let is_one_span = find(value, STARTS, offset).is_some() && find(value, ENDS, offset).is_some();
    if is_one_pair || is_one_span {
        return add(value, keys, text, marks);
    }
    if let Some(spans) = transposed(value) {
        return spans.iter().try_for_each(|span| add(span, keys, text, marks));
    }
    match value {
        Value::Null => Ok(()),
        Value::Array(spans) => spans.iter().try_for_each(|span| add(span, keys, text, marks)),
        Value::Object(groups) => {
            // SageMaker lists the types of the project beside the spans.
            let is_legend = |key: &str, group| {
                key == "labels" && groups.contains_key("entities") && !has_offsets(group)
            };
            for (key, group) in groups.iter().filter(|(key, group)| !is_legend(key, group)) {
                keys.push(key);
                collect(group, keys, text, marks)?;
                keys.pop();
            }
            Ok(())
        }
        _ => Err(unexpected(value)),
    }
}

/// The spans of an object with a list of starts, a list of ends and so on.
fn transposed(value: &Value) -> Option<Vec<Value>> {
    let (_, starts) = find(value, STARTS, Value::as_array)?;
    find(value, ENDS, Value::as_array)?;
    let span = |i: usize| fields(value).map(|(key, list)| (key, list[i].clone())).collect();
    Some((0..starts.len()).map(span).collect())
}

/// One span as it is written.
#[derive(Default)]
struct Written<'a> {
    pieces: Vec<Range<usize>>,
    /// One type, or a list of them.
    types: Option<&'a Value>,
    quote: Option<&'a str>,
}

fn add(span: &Value, keys: &[&str], text: &str, marks: &mut Vec<Mark>) -> Parsed<()> {
    if matches!(span["answer"].as_str(), Some("reject" | "ignore")) {
        return Ok(());
    }
    let mut written = match span {
        Value::Array(parts) => from_list(parts, text),
        _ => from_object(span, text),
    };
    if written.pieces.is_empty() {
        let has_type = span.is_object() && written.types.is_some();
        if has_type && find(span, STARTS, Some).is_none() {
            return Err(format!("the offsets are missing from {}", excerpt(&span.to_string())));
        }
        return Err(unexpected(span));
    }
    let labels = match (written.types, keys) {
        (Some(types), _) => labels_of(types).ok_or_else(|| unexpected(span))?,
        (None, [kind]) => vec![(*kind).to_owned()],
        (None, [.., outer, inner]) => {
            let is_swapped = text.contains(outer) && !text.contains(inner);
            written.quote = Some(if is_swapped { outer } else { inner });
            vec![if is_swapped { inner } else { outer }.to_string()]
        }
        (None, []) => return Err(unexpected(span)),
    };

    // Several pieces that are each as long as the text are its several mentions.
    let are_mentions =
        written.quote.is_some_and(|quote| written.pieces.iter().all(|piece| fits(quote, piece)));
    let group = if are_mentions { 1 } else { written.pieces.len() };
    for pieces in written.pieces.chunks(group) {
        for label in &labels {
            let mut mark = Mark::over(pieces, label.clone());
            mark.quote = written.quote.map(String::from);
            mark.score = find(span, SCORES, Value::as_number).map(|(_, score)| score.clone());
            marks.push(mark);
        }
    }
    Ok(())
}

/// From `[0, 3, "PER"]`, `["PER", 0, 3]`, `[0, 3, "Ada", "PER"]`, `[[0, 3], "PER"]` and the like.
fn from_list<'a>(parts: &'a [Value], text: &str) -> Written<'a> {
    let mut rest: Vec<&Value> = parts.iter().collect();
    let mut written = Written::default();
    let range_at = |i: usize| Some(offset(parts.get(i)?)?..offset(parts.get(i + 1)?)?);
    // A token such as "1998" may stand before the offsets, so true numbers come first.
    let i = parts.windows(2).position(|pair| pair.iter().all(Value::is_number)).unwrap_or(0);
    if let Some(range) = range_at(i) {
        written.pieces.push(range);
        rest.drain(i..i + 2);
    } else if let Some(i) = parts.iter().position(|part| pieces_of(part).is_some()) {
        written.pieces = pieces_of(rest.remove(i)).unwrap_or_default();
    }
    let is_quote = |part: &&Value| {
        part.as_str().is_some_and(|part| {
            text.contains(part) && written.pieces.iter().all(|piece| fits(part, piece))
        })
    };
    if rest.len() > 1
        && let Some(i) = rest.iter().rposition(is_quote)
    {
        written.quote = rest.remove(i).as_str();
    }
    written.types = rest.first().copied();
    written
}

fn from_object<'a>(span: &'a Value, text: &str) -> Written<'a> {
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
    Written { pieces, types: types.map(|(_, types)| types), quote }
}

/// Whether a text is as long as a range, which may include its end, in some unit.
fn fits(quote: &str, range: &Range<usize>) -> bool {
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
