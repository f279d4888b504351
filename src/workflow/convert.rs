//! Labelled data in another format or tag scheme.

use super::data::Data;
use crate::corpus::Corpus;
use crate::error::Result;
use crate::formats::{Format, Guesses, Purpose, ReadOptions, WriteOptions};
use crate::message::Message;
use crate::text::Tokenizer;

/// What [`convert`] is to write.
#[derive(Clone, Debug)]
pub struct ConvertRequest {
    /// The data. If its tokenizer is by character, words are cut into characters.
    pub data: Data,
    /// The format to write.
    pub to: Format,
    /// How to write it. With `as_predictions`, any guesses are read in place of people's labels.
    pub writing: WriteOptions,
}

/// A converted file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConvertReport {
    /// All of it: a format may refuse the last sentence, and then there is none.
    pub text: String,
    /// What was repaired or assumed in reading.
    pub warnings: Vec<Message>,
}

/// Writes labelled data in another format. Each sentence keeps the other fields of its record, and a
/// tagger's guesses go to an annotation tool as guesses.
///
/// # Errors
///
/// If the data cannot be read, or the format cannot hold it.
pub fn convert(request: &ConvertRequest) -> Result<ConvertReport> {
    let ConvertRequest { data, to, writing } = request;
    let guesses = match to {
        _ if writing.as_predictions => Guesses::Any,
        Format::LabelStudio => Guesses::OfTag,
        // It has one field for spans, and people's are not to be lost.
        Format::Doccano => Guesses::LastResort,
        _ => Guesses::None,
    };
    let mut corpus = data.read(|options| ReadOptions {
        keep_fields: true,
        purpose: Purpose::Converting(guesses),
        ..options
    })?;
    if data.options.tokenizer == Some(Tokenizer::Char) {
        corpus = by_character(&corpus);
    }
    if corpus.origin.are_guesses
        && !matches!(to, Format::Jsonl | Format::Doccano | Format::LabelStudio)
    {
        let name = corpus.name();
        let warning =
            format!("{name}: its labels are a tagger's guesses, which {to} cannot tell from gold");
        corpus.warnings.push(warning.into());
    }
    let mut bytes = Vec::new();
    corpus.write_with(&mut bytes, *to, writing)?;
    Ok(ConvertReport {
        text: String::from_utf8_lossy(&bytes).into_owned(),
        warnings: corpus.warnings,
    })
}

/// With each sentence's fields.
fn by_character(words: &Corpus) -> Corpus {
    let mut characters = words.by_character();
    for (sentence, origin) in characters.sentences.iter_mut().zip(words.sentences()) {
        sentence.keep_fields_of(origin);
    }
    characters
}
