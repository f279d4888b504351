//! The fields of a JSON object, however their names are spelled.

use serde_json::Value;

/// The first of these fields that an object has and that `take` accepts, with its name as written.
/// A name is known in any case, and with or without its underscores.
pub(in crate::formats) fn find<'a, T>(
    object: &'a Value,
    names: &[&str],
    take: impl Fn(&'a Value) -> Option<T>,
) -> Option<(&'a str, T)> {
    let fields = object.as_object()?;
    for name in names {
        for (key, value) in fields {
            if is_named(key, name)
                && let Some(taken) = take(value)
            {
                return Some((key, taken));
            }
        }
    }
    None
}

/// Whether `key` is `name`, as `startOffset` is `start_offset`.
pub(in crate::formats) fn is_named(key: &str, name: &str) -> bool {
    let letters =
        |byte: u8| (!matches!(byte, b'_' | b'-' | b' ')).then(|| byte.to_ascii_lowercase());
    key.bytes().filter_map(letters).eq(name.bytes().filter_map(letters))
}

pub(in crate::formats) fn is_among(key: &str, names: &[&str]) -> bool {
    names.iter().any(|name| is_named(key, name))
}

/// The items of a list; none for anything else.
pub(in crate::formats) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The fields of an object; none for anything else.
pub(in crate::formats) fn fields(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
}
