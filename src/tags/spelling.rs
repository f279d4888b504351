//! How tags are written: `B-PER`, `B_PER`, `PER-B`, `b-per`, `B` or `PER`.

use serde::{Deserialize, Serialize};

use super::scheme::Scheme;
use super::scheme::{Role, Tag};
use crate::error::{Error, Result};

/// How a role and a type are put together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum TagShape {
    Prefix(char),
    Suffix(char),
    RoleOnly,
    TypeOnly,
}

/// The way that one corpus writes its tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Spelling {
    pub scheme: Scheme,
    pub shape: TagShape,
    /// The letter for each of `Role::IN_SPAN`.
    pub letters: [char; 4],
    pub lower_case: bool,
}

impl Spelling {
    /// The usual spelling of a scheme.
    pub fn new(scheme: Scheme, shape: TagShape) -> Self {
        let letters = match scheme {
            Scheme::Bmes => ['B', 'M', 'E', 'S'],
            Scheme::Bilou => ['B', 'I', 'L', 'U'],
            _ => ['B', 'I', 'E', 'S'],
        };
        Self { scheme, shape, letters, lower_case: false }
    }

    /// The usual spelling of another scheme for the same spans.
    pub fn in_scheme(&self, scheme: Scheme) -> Self {
        let untyped = self.shape == TagShape::RoleOnly;
        Self::new(scheme, if untyped { TagShape::RoleOnly } else { TagShape::Prefix('-') })
    }

    pub fn write(&self, role: Role, kind: &str) -> String {
        let tag = match (self.letters.get(role as usize), self.shape) {
            (None, _) => "O".to_owned(),
            (Some(letter), TagShape::Prefix(mark)) => format!("{letter}{mark}{kind}"),
            (Some(letter), TagShape::Suffix(mark)) => format!("{kind}{mark}{letter}"),
            (Some(letter), TagShape::RoleOnly) => letter.to_string(),
            (Some(_), TagShape::TypeOnly) => kind.to_owned(),
        };
        if self.lower_case { tag.to_lowercase() } else { tag }
    }
}

/// One written tag, taken apart.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TagParts<'a> {
    pub role: Role,
    pub letter: char,
    pub kind: &'a str,
    pub shape: TagShape,
}

impl<'a> TagParts<'a> {
    pub fn parse(tag: &'a str) -> Self {
        let affixed = |letter: u8, kind: &'a str, shape| {
            Some(Self { role: role_of(letter)?, letter: letter.into(), kind, shape })
        };
        let parsed = match *tag.as_bytes() {
            [letter @ (b'O' | b'o')] => Some(Self {
                role: Role::Outside,
                letter: letter.into(),
                kind: "",
                shape: TagShape::RoleOnly,
            }),
            [letter] => affixed(letter, "", TagShape::RoleOnly),
            [letter, mark @ (b'-' | b'_'), _, ..] if role_of(letter).is_some() => {
                affixed(letter, &tag[2..], TagShape::Prefix(mark.into()))
            }
            [_, .., mark @ (b'-' | b'_'), letter] => {
                affixed(letter, &tag[..tag.len() - 2], TagShape::Suffix(mark.into()))
            }
            _ => None,
        };
        parsed.unwrap_or(Self::bare(tag))
    }

    /// A type with no role written, so that each run of it is a span.
    pub fn bare(kind: &'a str) -> Self {
        Self { role: Role::Inside, letter: 'I', kind, shape: TagShape::TypeOnly }
    }

    pub fn is_outside(&self) -> bool {
        self.role == Role::Outside
    }

    /// Whether it has both a role and a type.
    pub fn is_typed(&self) -> bool {
        matches!(self.shape, TagShape::Prefix(_) | TagShape::Suffix(_))
    }
}

/// Whether it is `O`, or has a role and a type.
pub(crate) fn is_span_tag(text: &str) -> bool {
    let tag = TagParts::parse(text);
    tag.is_outside() || tag.is_typed()
}

/// Whether all are such tags, and not all are `O`.
pub(crate) fn are_span_tags<'a>(values: impl Iterator<Item = &'a str>) -> bool {
    let mut within = values.map(TagParts::parse).filter(|tag| !tag.is_outside()).peekable();
    within.peek().is_some() && within.all(|tag| tag.is_typed())
}

impl Scheme {
    /// Whether one of these tags may follow another, by their indices. `None` is the edge of the
    /// sentence. It is an error if one is neither `O` nor a tag of this scheme.
    pub(crate) fn rule<T: AsRef<str>>(
        self,
        tags: &[T],
    ) -> Result<impl Fn(Option<usize>, Option<usize>) -> bool + use<T>> {
        let written: Vec<_> = tags.iter().map(|tag| TagParts::parse(tag.as_ref())).collect();
        let mut known = Vec::with_capacity(tags.len());
        for (tag, name) in written.iter().zip(tags) {
            if tag.is_outside() {
                known.push(Tag::OUTSIDE);
                continue;
            }
            if tag.shape == TagShape::TypeOnly || !self.roles().contains(&tag.role) {
                let message = format!("{:?} is not a tag of the scheme {self}", name.as_ref());
                return Err(Error::input(message));
            }
            let label = written.iter().position(|other| other.kind == tag.kind).unwrap_or(0);
            known.push(Tag { role: tag.role, label });
        }
        let tag = move |index: Option<usize>| index.map_or(Tag::OUTSIDE, |i| known[i]);
        Ok(move |from, to| self.allows(tag(from), tag(to)))
    }
}

fn role_of(letter: u8) -> Option<Role> {
    match letter.to_ascii_uppercase() {
        b'B' => Some(Role::Begin),
        b'I' | b'M' => Some(Role::Inside),
        b'E' | b'L' => Some(Role::End),
        b'S' | b'U' | b'W' => Some(Role::Single),
        _ => None,
    }
}
