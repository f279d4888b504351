//! What one record comes to, and what the records of a file have shown so far.

use serde_json::Value;

use super::object::{fields, is_named};
use crate::corpus::Sentence;
use crate::formats::options::ReadOptions;
use crate::formats::standoff::{Mark, Place};

pub(super) enum Content<'a> {
    /// A text with spans, and its tokens if it has them.
    Spans { text: &'a str, marks: Vec<Mark>, tokens: Option<Vec<&'a str>> },
    /// Tokens with spans that count them, and no text.
    TokenSpans(Sentence, Vec<Mark>),
    /// Tokens, each with its tag.
    Tags(Sentence, Vec<String>),
    /// The words of a segmented text.
    Words(Vec<&'a str>),
    /// Nothing to learn from, and why.
    LeftOut(&'static str),
}

pub(super) struct Record<'a> {
    pub content: Content<'a>,
    /// The fields that the content came from.
    pub used: Vec<&'a str>,
}

impl Record<'_> {
    pub fn left_out(reason: &'static str) -> Self {
        Self { content: Content::LeftOut(reason), used: Vec::new() }
    }
}

pub(super) struct Reading<'a> {
    pub options: &'a ReadOptions,
    /// The field that the file's spans quote from, for records whose text has no usual name.
    pub text_key: Option<String>,
    /// The record that is being read.
    pub place: Place,
    /// What was assumed about some records: the first of them, and how many.
    pub notes: Vec<(String, Place, usize)>,
    /// The fields that look like annotations but were not read: each name, why, and where first.
    pub unread: Vec<(String, String, Place)>,
}

/// The most notes and unread fields that are kept, since their names may differ in every record.
const MAX_NOTES: usize = 8;

impl Reading<'_> {
    /// Warns of something once, however many records it is true of.
    pub fn note(&mut self, message: &str) {
        if let Some((.., count)) = self.notes.iter_mut().find(|(known, ..)| known == message) {
            *count += 1;
        } else if self.notes.len() < MAX_NOTES {
            self.notes.push((message.to_owned(), self.place.clone(), 1));
        }
    }

    pub fn note_unread(&mut self, key: &str, reason: impl FnOnce() -> String) {
        if self.unread.len() < MAX_NOTES && self.unread.iter().all(|(known, ..)| known != key) {
            self.unread.push((key.to_owned(), reason(), self.place.clone()));
        }
    }
}

/// The one field of an object that is a string, ids aside.
pub(super) fn only_string(object: &Value) -> Option<&str> {
    let is_text = |&(key, value): &(&str, &Value)| value.is_string() && !is_named(key, "id");
    match fields(object).filter(is_text).collect::<Vec<_>>()[..] {
        [(key, _)] => Some(key),
        _ => None,
    }
}
