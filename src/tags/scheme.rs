//! Tags as roles in spans: from tags to spans and back, in every scheme.

use serde::{Deserialize, Serialize};

use crate::named::named;

named! {
    /// A way to write spans as one tag a token.
    Scheme, "scheme" {
        /// `B-` opens every span and `I-` continues it.
        Bio = "bio" | "iob2",
        /// `I-` everywhere, but for `B-` where a span directly follows one of its type.
        Iob1 = "iob1",
        /// As BIO, with `E-` on the last token and `S-` on a span of one token.
        Bioes = "bioes" | "iobes",
        /// BIOES with `M-` for `I-`.
        Bmes = "bmes" | "bmeso",
        /// BIOES with `L-` for `E-` and `U-` for `S-`.
        Bilou = "bilou" | "biluo",
    }
}

/// Where a token stands in a span. A label of one token, such as a part of speech, is `Single`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    Begin,
    Inside,
    End,
    Single,
    Outside,
}

impl Role {
    /// The roles within a span.
    pub const IN_SPAN: [Self; 4] = [Self::Begin, Self::Inside, Self::End, Self::Single];

    /// The role in BIOES of a token that is or is not the first, and the last, of its span.
    pub fn at(first: bool, last: bool) -> Self {
        match (first, last) {
            (true, true) => Self::Single,
            (true, false) => Self::Begin,
            (false, true) => Self::End,
            (false, false) => Self::Inside,
        }
    }

    /// Whether it can carry on a span from the token before.
    pub fn joins_left(self) -> bool {
        matches!(self, Self::Inside | Self::End)
    }

    /// Whether the token after can carry on its span.
    pub fn joins_right(self) -> bool {
        matches!(self, Self::Begin | Self::Inside)
    }
}

/// A tag, free of its spelling. `label` indexes a list of types, and is 0 outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Tag {
    pub role: Role,
    pub label: usize,
}

impl Tag {
    pub const OUTSIDE: Self = Self { role: Role::Outside, label: 0 };

    /// Whether `next`, on the next token, belongs to the same span as this tag.
    pub fn is_continued_by(self, next: Self) -> bool {
        self.role.joins_right() && next.role.joins_left() && self.label == next.label
    }

    /// Whether both are within spans, and of one type.
    pub fn shares_type(self, other: Self) -> bool {
        self.role != Role::Outside && other.role != Role::Outside && self.label == other.label
    }
}

/// The tokens `start..end`, and the index of their type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
    pub label: usize,
}

/// The spans of any tag sequence, as `conlleval` reads it: a tag that does not continue the span
/// before it opens one.
pub(crate) fn spans_of(tags: impl IntoIterator<Item = Tag>) -> Vec<Span> {
    let mut spans: Vec<Span> = Vec::new();
    let mut before = Tag::OUTSIDE;
    for (i, tag) in tags.into_iter().enumerate() {
        match spans.last_mut() {
            Some(span) if before.is_continued_by(tag) => span.end = i + 1,
            _ if tag.role == Role::Outside => {}
            _ => spans.push(Span { start: i, end: i + 1, label: tag.label }),
        }
        before = tag;
    }
    spans
}

impl Scheme {
    /// How much of a whole span's score a tag with this role carries. The tags at its edges share it, so
    /// that its length does not matter; IOB1 has no such tags.
    pub(crate) fn share_of_span(self, role: Role) -> f32 {
        match (self, role) {
            (Self::Bio, Role::Begin) | (Self::Iob1, _) | (_, Role::Single) => 1.0,
            (_, Role::Begin | Role::End) => 0.5,
            _ => 0.0,
        }
    }

    /// Whether the last token of a span has a tag of its own.
    pub(crate) fn marks_ends(self) -> bool {
        !matches!(self, Self::Bio | Self::Iob1)
    }

    /// The roles that it gives to tokens within spans.
    pub(crate) fn roles(self) -> &'static [Role] {
        &Role::IN_SPAN[..if self.marks_ends() { 4 } else { 2 }]
    }

    /// What it makes of a role of BIOES, where the token before has the same type or has not.
    pub(crate) fn role(self, role: Role, after_same_type: bool) -> Role {
        match role {
            _ if self.marks_ends() => role,
            Role::Outside => role,
            Role::Begin | Role::Single if self == Self::Bio || after_same_type => Role::Begin,
            _ => Role::Inside,
        }
    }

    /// Whether `next` may follow `tag`. The edges of a sentence count as outside.
    pub(crate) fn allows(self, tag: Tag, next: Tag) -> bool {
        match self {
            Self::Bio => next.role != Role::Inside || tag.is_continued_by(next),
            Self::Iob1 => next.role != Role::Begin || tag.shares_type(next),
            _ => tag.is_continued_by(next) || !(tag.role.joins_right() || next.role.joins_left()),
        }
    }

    /// Those of the spans of `tags` that are written just as this scheme would write them.
    pub(crate) fn strict_spans(self, tags: &[Tag]) -> Vec<Span> {
        let mut spans = spans_of(tags.iter().copied());
        let proper = self.encode(&spans, tags.len());
        spans.retain(|span| tags[span.start..span.end] == proper[span.start..span.end]);
        spans
    }

    /// The tags of a sentence of `length` tokens with these spans, which are in order.
    pub(crate) fn encode(self, spans: &[Span], length: usize) -> Vec<Tag> {
        let mut tags = vec![Tag::OUTSIDE; length];
        for &Span { start, end, label } in spans {
            for i in start..end {
                let tag = Tag { role: Role::at(i == start, i + 1 == end), label };
                let after_same_type = i > 0 && tags[i - 1].shares_type(tag);
                tags[i] = Tag { role: self.role(tag.role, after_same_type), label };
            }
        }
        tags
    }
}
