//! Texts in, and spans out.

use bilstm_crf::{Entity, Input, Recall, Sentence, TagOptions, Tagged, Tagger};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyString;

use crate::errors::{raise, with_keywords};
use crate::pool;

pub enum Text {
    Raw(PyBackedStr),
    Tokens(Sentence),
}

/// From a string; or from tokens, and the values of their extra columns, token by token.
impl FromPyObject<'_, '_> for Text {
    type Error = PyErr;

    fn extract(text: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if text.is_instance_of::<PyString>() {
            return Ok(Self::Raw(text.extract()?));
        }
        let (tokens, columns): (Vec<PyBackedStr>, Vec<PyBackedStr>) = text.extract()?;
        Ok(Self::Tokens(Sentence::from_tokens(&tokens).with_columns(&columns)))
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Options {
    nbest: usize,
    decoding: Decoding,
    split: bool,
    same_document: bool,
    tokens: bool,
    marginals: bool,
    entropy: bool,
    threads: usize,
}

/// The options that change what a model finds, which tagging and evaluation share.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Decoding {
    min_score: f64,
    /// A type, or `None` for all of them, and the bonus on its tokens.
    recall: Vec<(Option<String>, f32)>,
    labels: Option<Vec<String>>,
    leak_rate: Option<f64>,
}

/// A start, an end and a label: in code points of raw text, or else in tokens.
pub type Pin = (usize, usize, String);
/// A start and an end in code points, a label, a score, and a start and an end in tokens. Spans and
/// tokens are many, and tuples are the cheapest to make.
pub type Span<'a> = (usize, usize, &'a str, f64, usize, usize);
/// A start, an end, a tag and marginals.
type Token = (usize, usize, String, Vec<f32>);

#[derive(IntoPyObject)]
struct Outcome<'a> {
    /// The text that ready tokens were joined into. Python has any other text already.
    joined: &'a str,
    spans: Vec<Span<'a>>,
    /// A start and an end in code points, and a label.
    hidden: Vec<(usize, usize, &'a str)>,
    nbest: Vec<(f64, Vec<Span<'a>>)>,
    tokens: Vec<Token>,
    entropy: Option<f64>,
    fallback_share: f64,
}

pub fn tag<'py>(
    py: Python<'py>,
    tagger: &Tagger,
    texts: &[Text],
    pinned: &[Vec<Pin>],
    places: Option<&[usize]>,
    options: &Options,
) -> PyResult<Bound<'py, PyAny>> {
    let in_text = |error: PyErr, index: usize| match places {
        Some(places) => {
            let message = format!("text {}: {}", places[index], error.value(py));
            PyErr::from_type(error.get_type(py), message)
        }
        None => error,
    };

    let mut inputs = Vec::with_capacity(texts.len());
    for (index, text) in texts.iter().enumerate() {
        let pins = pinned.get(index).map_or(&[][..], Vec::as_slice);
        let input = text.pinned_input(pins).map_err(|error| in_text(error, index))?;
        inputs.push(if options.same_document && index > 0 { input.continuing() } else { input });
    }

    let tag_options = TagOptions::default()
        .nbest(options.nbest)
        .split(options.split)
        .tokens(options.tokens)
        .marginals(options.marginals)
        .entropy(options.entropy);
    let interrupt = pool::Interrupt::default();
    let tagger = options.decoding.apply(tagger)?.with_interrupt(interrupt.clone());
    let results = pool::run_interruptibly(py, options.threads, &interrupt, || {
        tagger.tag_many(inputs, &tag_options)
    })?;

    let mut outcomes = Vec::with_capacity(texts.len());
    for (index, result) in results.into_iter().enumerate() {
        let tagged = result.map_err(|error| in_text(raise(error), index))?;
        outcomes.push(outcome(tagged, &texts[index]));
    }
    let leak_warning = tagger.leak_warning().map(|warning| with_keywords(&warning));
    (outcomes, leak_warning).into_bound_py_any(py)
}

impl Decoding {
    pub fn apply(&self, tagger: &Tagger) -> PyResult<Tagger> {
        let mut tagger = tagger.clone().with_min_score(self.min_score).map_err(raise)?;
        if !self.recall.is_empty() {
            let recall = self.recall.iter().fold(Recall::default(), |recall, (name, bonus)| {
                name.as_ref().map_or(Recall::all(*bonus), |name| recall.of(name, *bonus))
            });
            tagger = tagger.with_recall(&recall).map_err(raise)?;
        }
        if let Some(labels) = &self.labels {
            tagger = tagger.with_labels(labels).map_err(raise)?;
        }
        if let Some(leak_rate) = self.leak_rate {
            tagger = tagger.with_leak_rate(leak_rate).map_err(raise)?;
        }
        Ok(tagger)
    }
}

impl Text {
    pub fn input(&self) -> Input<'_> {
        match self {
            Self::Raw(text) => Input::from(&**text),
            Self::Tokens(sentence) => Input::from(sentence),
        }
    }

    fn pinned_input(&self, pins: &[Pin]) -> PyResult<Input<'_>> {
        let mut input = self.input();
        for &(start, end, ref label) in pins {
            input = match self {
                Self::Raw(_) => input.pin_chars(start..end, label),
                Self::Tokens(sentence) if start < end && end <= sentence.len() => {
                    input.pin(sentence.range(start).start..sentence.range(end - 1).end, label)
                }
                Self::Tokens(sentence) => {
                    let tokens = sentence.len();
                    return Err(PyValueError::new_err(format!(
                        "the pinned span {start}..{end} is not within {tokens} tokens"
                    )));
                }
            };
        }
        Ok(input)
    }
}

pub fn spans(entities: Vec<Entity<'_>>) -> Vec<Span<'_>> {
    let mut spans = Vec::with_capacity(entities.len());
    for Entity { chars, label, score, tokens, .. } in entities {
        spans.push((chars.start, chars.end, label, score, tokens.start, tokens.end));
    }
    spans
}

fn outcome<'a>(tagged: Tagged<'a>, text: &Text) -> Outcome<'a> {
    let nbest = tagged.nbest.into_iter();
    let tokens = tagged.tokens.into_iter();
    Outcome {
        joined: if matches!(text, Text::Tokens(_)) { tagged.text } else { "" },
        spans: spans(tagged.entities),
        hidden: tagged.hidden.iter().map(|h| (h.chars.start, h.chars.end, h.label)).collect(),
        nbest: nbest.map(|reading| (reading.probability, spans(reading.entities))).collect(),
        tokens: tokens.map(|t| (t.chars.start, t.chars.end, t.tag, t.marginals)).collect(),
        entropy: tagged.entropy,
        fallback_share: tagged.fallback_tokens as f64 / tagged.token_count.max(1) as f64,
    }
}
