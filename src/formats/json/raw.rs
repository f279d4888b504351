//! JSON that is looked into only as far as it is needed, so that an unused field costs no memory.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};

/// What is wrong with a record.
pub(in crate::formats) type Parsed<T> = Result<T, String>;

/// The largest list of tokens or labels that is read. Parsed, it may take 40 times as much.
const MAX_VALUE_BYTES: usize = 32 << 20;
/// The largest value that a preview has whole, and how many parts it has of a larger one.
const PREVIEW_BYTES: usize = 1 << 14;
const PREVIEW_PARTS: usize = 8;

/// The text of one valid value.
#[derive(Clone, Copy)]
pub(in crate::formats) struct Json<'a>(pub &'a str);

impl<'a> Json<'a> {
    pub fn is_list(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    pub fn is_null(self) -> bool {
        self.0 == "null"
    }

    /// Whether it is a list or an object with something in it.
    pub fn has_parts(self) -> bool {
        (self.is_list() || self.is_object()) && self.0[1..].trim_start().len() > 1
    }

    pub fn as_str(self) -> Option<Cow<'a, str>> {
        let inner = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if inner.contains('\\') {
            serde_json::from_str(self.0).ok().map(Cow::Owned)
        } else {
            Some(inner.into())
        }
    }

    /// The items of a list; none for anything else.
    pub fn items(self) -> impl Iterator<Item = Self> + Clone {
        Self::parts(self.0.strip_prefix('['))
    }

    /// The fields of an object; none for anything else.
    pub fn fields(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let mut parts = Self::parts(self.0.strip_prefix('{'));
        std::iter::from_fn(move || {
            Some((parts.next()?.as_str().unwrap_or_default(), parts.next()?))
        })
    }

    pub fn get(self, name: &str) -> Option<Self> {
        self.fields().find_map(|(own, value)| (own == name).then_some(value))
    }

    fn parts(inside: Option<&'a str>) -> impl Iterator<Item = Self> + Clone {
        let mut rest = inside.unwrap_or("]");
        std::iter::from_fn(move || {
            rest = rest.trim_start_matches([',', ':', ' ', '\n', '\t', '\r']);
            if rest.starts_with([']', '}']) {
                return None;
            }
            let part = <&RawValue>::deserialize(&mut Deserializer::from_str(rest)).ok()?.get();
            rest = &rest[part.len()..];
            Some(Self(part))
        })
    }

    pub fn within_limit(self) -> Parsed<Self> {
        let is_small = self.0.len() <= MAX_VALUE_BYTES;
        is_small
            .then_some(self)
            .ok_or("its tokens or labels are over the limit of 32 MiB".to_owned())
    }

    pub fn parse(self) -> Parsed<Value> {
        serde_json::from_str(self.within_limit()?.0).map_err(|cause| not_json(&cause))
    }

    /// Enough of it to tell what it holds.
    pub fn preview(self) -> Value {
        self.preview_to(3)
    }

    fn preview_to(self, depth: usize) -> Value {
        let part = |part: Self| part.preview_to(depth - 1);
        match self {
            _ if self.0.len() <= PREVIEW_BYTES => self.parse().unwrap_or_default(),
            _ if depth == 0 => Value::Null,
            _ if self.is_list() => self.items().take(PREVIEW_PARTS).map(part).collect(),
            _ => {
                self.fields().take(PREVIEW_PARTS).map(|(name, value)| (name, part(value))).collect()
            }
        }
    }
}

pub(super) fn not_json(cause: &serde_json::Error) -> String {
    let cause = cause.to_string();
    format!("this is not valid JSON: {}", cause.split(" at line ").next().unwrap_or(&cause))
}
