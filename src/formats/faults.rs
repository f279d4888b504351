//! What is wrong with the records of a file, and what may help.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::error::Error;
use crate::message::{Advice, Message, message};
use crate::wording::counted;

/// How many faults of a kind a message lists.
const LISTED: usize = 3;

/// Where in a file something stands.
#[derive(Clone)]
pub(super) enum Location {
    Anywhere,
    Line(usize),
    /// A line, and a record's number in a list, which may be all on that line.
    Item(usize, usize),
    /// The number and the name of a file in a folder.
    File(usize, Arc<str>),
}

impl From<usize> for Location {
    fn from(line: usize) -> Self {
        Self::Line(line)
    }
}

impl Location {
    /// The line, or in a folder the number of the file.
    pub fn number(&self) -> usize {
        match *self {
            Self::Anywhere => 0,
            Self::Line(number) | Self::Item(number, _) | Self::File(number, _) => number,
        }
    }

    /// The line to show, and `message` after whatever else locates it.
    fn locate(&self, message: Message) -> (Option<usize>, Message) {
        match self {
            Self::Anywhere => (None, message),
            Self::Line(line) => (Some(*line), message),
            Self::Item(line, item) => (Some(*line), message![format!("record {item}: "), message]),
            Self::File(_, name) => (None, message![&**name, ": ", message]),
        }
    }

    pub fn error(&self, file: &str, message: impl Into<Message>) -> Error {
        let (line, message) = self.locate(message.into());
        Error::data(file, line, message)
    }
}

/// A message lists a few faults of each kind, so that a common one does not hide a rare one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FaultKind {
    Record,
    Offsets,
    OtherText,
    /// Spans overlap, and may not or are too many.
    Overlap,
    /// A span is in pieces, or covers no token.
    Extent,
}

#[derive(Default)]
pub(super) struct Faults {
    listed: Vec<(Location, Message)>,
    counts: BTreeMap<FaultKind, usize>,
    /// How many sentences or records have them.
    pub records: usize,
}

impl Faults {
    /// Adds a record with one fault.
    pub fn add(&mut self, location: impl Into<Location>, message: impl Into<Message>) {
        self.add_all([(FaultKind::Record, location.into(), message)]);
    }

    /// Adds a record with these faults.
    pub fn add_all(
        &mut self,
        faults: impl IntoIterator<Item = (FaultKind, Location, impl Into<Message>)>,
    ) {
        self.records += 1;
        for (kind, location, message) in faults {
            let count = self.counts.entry(kind).or_default();
            *count += 1;
            if *count <= LISTED {
                self.listed.push((location, message.into()));
                self.listed.sort_by_key(|(location, _)| location.number());
            }
        }
    }

    pub fn has(&self, kind: FaultKind) -> bool {
        self.counts.contains_key(&kind)
    }

    pub fn first(&self) -> Option<&(Location, Message)> {
        self.listed.first()
    }

    /// The error that lists them, with a last line if it is not empty.
    pub fn refusal(&self, file: &str, last_line: &str) -> Option<Error> {
        let (location, mut message) = self.first()?.clone();
        for (location, other) in &self.listed[1..] {
            let (line, other) = location.locate(other.clone());
            message +=
                message!["\n  ", line.map_or(String::new(), |n| format!("line {n}: ")), other];
        }
        let unlisted = self.counts.values().sum::<usize>() - self.listed.len();
        if unlisted > 0 {
            message += format!("\n  and {}", counted(unlisted, "more fault"));
        }
        if !last_line.is_empty() {
            message += format!("\n{last_line}");
        }
        Some(location.error(file, message))
    }
}

/// Options that may get a refused file read. It is offered only once that has been tried.
#[derive(Clone)]
pub(super) struct Remedy {
    pub advice: Vec<Advice>,
    /// As in "give --skip-bad *to leave out 3 faulty records*".
    pub effect: String,
}

impl Remedy {
    pub fn new(advice: Advice, effect: impl Into<String>) -> Self {
        Self { advice: vec![advice], effect: effect.into() }
    }

    pub fn and(mut self, other: Self) -> Self {
        self.advice.extend(other.advice);
        Self { effect: format!("{} and {}", self.effect, other.effect), ..self }
    }

    pub fn wording(self) -> Message {
        let options = self.advice.into_iter().fold(Message::default(), |all, one| all + one + " ");
        options + self.effect
    }
}
