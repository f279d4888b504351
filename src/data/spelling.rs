//! How tags are written: `B-PER`, `B_PER`, `PER-B`, `b-per`, `B` or `PER`.

use serde::{Deserialize, Serialize};

use super::{Role, Scheme, Tag};
use crate::{Error, Result};

/// How a role and a type are put together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Shape {
    Prefix(char),
    Suffix(char),
    RoleOnly,
    TypeOnly,
}

/// The way that one corpus writes its tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Spelling {
    pub scheme: Scheme,
    pub shape: Shape,
    /// The letter for each of `Role::IN_SPAN`.
    pub letters: [char; 4],
    pub lower_case: bool,
}

impl Spelling {
    /// The usual spelling of a scheme.
    pub fn new(scheme: Scheme, shape: Shape) -> Self {
        let letters = match scheme {
            Scheme::Bmes => ['B', 'M', 'E', 'S'],
            Scheme::Bilou => ['B', 'I', 'L', 'U'],
            _ => ['B', 'I', 'E', 'S'],
        };
        Self { scheme, shape, letters, lower_case: false }
    }

    /// The usual spelling of another scheme for the same spans.
    pub fn in_scheme(&self, scheme: Scheme) -> Self {
        let untyped = self.shape == Shape::RoleOnly;
        Self::new(scheme, if untyped { Shape::RoleOnly } else { Shape::Prefix('-') })
    }

    pub fn write(&self, role: Role, kind: &str) -> String {
        let tag = match (self.letters.get(role as usize), self.shape) {
            (None, _) => "O".to_owned(),
            (Some(letter), Shape::Prefix(mark)) => format!("{letter}{mark}{kind}"),
            (Some(letter), Shape::Suffix(mark)) => format!("{kind}{mark}{letter}"),
            (Some(letter), Shape::RoleOnly) => letter.to_string(),
            (Some(_), Shape::TypeOnly) => kind.to_owned(),
        };
        if self.lower_case { tag.to_lowercase() } else { tag }
    }
}

/// One written tag, taken apart.
#[derive(Clone, Copy, Debug)]
pub(super) struct Written<'a> {
    pub role: Role,
    pub letter: char,
    pub kind: &'a str,
    pub shape: Shape,
}

impl<'a> Written<'a> {
    pub fn parse(tag: &'a str) -> Self {
        let affixed = |letter: u8, kind: &'a str, shape| {
            Some(Self { role: role_of(letter)?, letter: letter.into(), kind, shape })
        };
        let parsed = match *tag.as_bytes() {
            [letter @ (b'O' | b'o')] => {
                let (role, shape) = (Role::Outside, Shape::RoleOnly);
                Some(Self { role, letter: letter.into(), kind: "", shape })
            }
            [letter] => affixed(letter, "", Shape::RoleOnly),
            [letter, mark @ (b'-' | b'_'), _, ..] if role_of(letter).is_some() => {
                affixed(letter, &tag[2..], Shape::Prefix(mark.into()))
            }
            [_, .., mark @ (b'-' | b'_'), letter] => {
                affixed(letter, &tag[..tag.len() - 2], Shape::Suffix(mark.into()))
            }
            _ => None,
        };
        parsed.unwrap_or(Self::bare(tag))
    }

    /// A type with no role written, so that each run of it is a span.
    pub fn bare(kind: &'a str) -> Self {
        Self { role: Role::Inside, letter: 'I', kind, shape: Shape::TypeOnly }
    }

    pub fn is_outside(&self) -> bool {
        self.role == Role::Outside
    }

    /// Whether it has both a role and a type.
    pub fn is_typed(&self) -> bool {
        matches!(self.shape, Shape::Prefix(_) | Shape::Suffix(_))
    }
}

impl Scheme {
    /// Whether one of these tags may follow another, by their indices, for
    /// [`Crf::constrained`](crate::Crf::constrained). `None` is the edge of the sentence.
    ///
    /// # Errors
    ///
    /// If one is neither `O` nor a tag of this scheme.
    pub fn rule<T: AsRef<str>>(
        self,
        tags: &[T],
    ) -> Result<impl Fn(Option<usize>, Option<usize>) -> bool + use<T>> {
        let written: Vec<_> = tags.iter().map(|tag| Written::parse(tag.as_ref())).collect();
        let read = |(tag, name): (&Written, &T)| match tag.role {
            Role::Outside => Ok(Tag::OUTSIDE),
            role if tag.shape != Shape::TypeOnly && self.roles().contains(&role) => {
                let label = written.iter().position(|other| other.kind == tag.kind).unwrap_or(0);
                Ok(Tag { role, label })
            }
            _ => {
                Err(Error::Input(format!("{:?} is not a tag of the scheme {self}", name.as_ref())))
            }
        };
        let tags = written.iter().zip(tags).map(read).collect::<Result<Vec<_>>>()?;
        let tag =
            move |i: Option<usize>| i.and_then(|i| tags.get(i).copied()).unwrap_or(Tag::OUTSIDE);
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
