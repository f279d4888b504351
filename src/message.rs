//! Words for a user, in which the advised options stay data, so that each front end can spell them.

use std::borrow::Borrow;
use std::fmt;
use std::ops::{Deref, Range};

/// An option that a [`Message`] advises. It has the name of the command's flag, without the dashes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Advice {
    /// An option whose value is the user's to choose: `--vectors`.
    Option(&'static str),
    /// An option that takes no value: `--force`.
    Switch(&'static str),
    /// An option with this value: `--from jsonl`.
    Value(&'static str, String),
    /// An option with these values: `--tag-names O,B-PER`.
    List(&'static str, Vec<String>),
    /// An option with a key and its value: `--rename MISC=O`.
    Pair(&'static str, String, String),
    /// Tagging each text as one sentence: `--split none`.
    OneSentence,
    /// Tagging tokens that are already cut: `--from conll`.
    ReadyTokens,
}

impl Advice {
    /// An option with this value.
    pub fn value(option: &'static str, value: impl ToString) -> Self {
        Self::Value(option, value.to_string())
    }
}

/// As the command line spells it.
impl fmt::Display for Advice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Option(name) | Self::Switch(name) => write!(f, "--{name}"),
            Self::Value(name, value) => write!(f, "--{name} {value}"),
            Self::List(name, values) => write!(f, "--{name} {}", values.join(",")),
            Self::Pair(name, key, value) => write!(f, "--{name} {key}={value}"),
            Self::OneSentence => f.write_str("--split none"),
            Self::ReadyTokens => f.write_str("--from conll"),
        }
    }
}

/// An error's, a warning's or a note's text. As a `str`, it spells its [`Advice`] as flags.
///
/// # Example
///
/// ```
/// use bilstm_crf::{Advice, Message};
///
/// let message = Message::from("it exists; ") + Advice::Switch("force") + " replaces it";
/// assert_eq!(message, "it exists; --force replaces it");
/// let as_keyword = |advice: &Advice| match advice {
///     Advice::Switch(name) => format!("{name}=True"),
///     other => other.to_string(),
/// };
/// assert_eq!(message.spell(as_keyword), "it exists; force=True replaces it");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    text: String,
    /// Each with the bytes that spell it in `text`.
    advice: Vec<(Range<usize>, Advice)>,
}

/// Joins strings, [`Advice`] and other messages.
macro_rules! message {
    ($($part:expr),+ $(,)?) => { $crate::message::Message::default() $(+ $part)+ };
}
pub(crate) use message;

impl Message {
    /// The options that it advises, in order.
    pub fn advice(&self) -> impl Iterator<Item = &Advice> {
        self.advice.iter().map(|(_, advice)| advice)
    }

    /// The text, with each piece of advice as `spell` writes it.
    pub fn spell(&self, mut spell: impl FnMut(&Advice) -> String) -> String {
        let mut spelt = String::new();
        let mut done = 0;
        for (bytes, advice) in &self.advice {
            spelt += &self.text[done..bytes.start];
            spelt += &spell(advice);
            done = bytes.end;
        }
        spelt + &self.text[done..]
    }
}

impl<T: Into<Message>> std::ops::AddAssign<T> for Message {
    fn add_assign(&mut self, more: T) {
        let (more, start) = (more.into(), self.text.len());
        let moved =
            |(bytes, advice): (Range<_>, _)| (start + bytes.start..start + bytes.end, advice);
        self.advice.extend(more.advice.into_iter().map(moved));
        self.text.push_str(&more.text);
    }
}

impl<T: Into<Message>> std::ops::Add<T> for Message {
    type Output = Self;

    fn add(mut self, more: T) -> Self {
        self += more;
        self
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self { text, advice: Vec::new() }
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Advice> for Message {
    fn from(advice: Advice) -> Self {
        let text = advice.to_string();
        Self { advice: vec![(0..text.len(), advice)], text }
    }
}

impl Deref for Message {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

/// For `join`.
impl Borrow<str> for Message {
    fn borrow(&self) -> &str {
        self
    }
}

impl PartialEq<&str> for Message {
    fn eq(&self, text: &&str) -> bool {
        self.text == *text
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::{Advice, Message};

    #[test]
    fn advice_survives_joining_and_a_users_text_is_never_advice() {
        let remedy: Message = message!["give ", Advice::value("from", "jsonl")];
        let whole = message!["北京 --force is odd; ", remedy, " or ", Advice::Switch("skip-bad")];
        assert_eq!(whole, "北京 --force is odd; give --from jsonl or --skip-bad");
        assert_eq!(whole.spell(|_| "_".into()), "北京 --force is odd; give _ or _");
    }
}
