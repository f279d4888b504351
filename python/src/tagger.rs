//! Tagging and evaluation.

use std::path::PathBuf;

use bilstm_crf::{Device, Entity, Entry, Input, Lines, Model, Sentence, TagOptions, Tagged};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::data::Source;
use crate::{parse, pool, raise};

#[pyclass(frozen)]
pub struct Tagger(bilstm_crf::Tagger);

/// Raw text; or tokens, and then the values of their extra columns, token by token.
#[derive(FromPyObject)]
enum Text {
    Raw(PyBackedStr),
    Tokens(Vec<PyBackedStr>, Vec<PyBackedStr>),
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    split: bool,
    nbest: usize,
    min_score: f64,
    tokens: bool,
    marginals: bool,
    entropy: bool,
    threads: usize,
    /// The place of the first text among all that the user gave, if there were several.
    first: Option<usize>,
}

/// A start, an end and a label: in code points of raw text, or else in tokens.
type Pin = (usize, usize, String);
/// A start and an end in code points, a label, a score, and a start and an end in tokens.
type Span<'a> = (usize, usize, &'a str, f64, usize, usize);
/// A start, an end, a tag and marginals.
type Token = (usize, usize, String, Vec<f32>);
/// The text if it was made of tokens, the spans, the readings, the tokens and the entropy.
type Outcome<'a> =
    (Option<&'a str>, Vec<Span<'a>>, Vec<(f64, Vec<Span<'a>>)>, Vec<Token>, Option<f64>);

impl Tagger {
    pub fn of(py: Python, model: Model, device: Device) -> PyResult<Self> {
        py.detach(|| bilstm_crf::Tagger::on(model, device)).map(Self).map_err(raise)
    }

    pub fn model(&self) -> &Model {
        self.0.model()
    }
}

#[pymethods]
impl Tagger {
    #[staticmethod]
    fn load(py: Python, path: PathBuf, device: &str) -> PyResult<Self> {
        Self::of(py, py.detach(|| Model::load(path)).map_err(raise)?, parse(device)?)
    }

    #[staticmethod]
    fn from_bytes(py: Python, bytes: &[u8], device: &str) -> PyResult<Self> {
        Self::of(py, py.detach(|| Model::from_bytes(bytes)).map_err(raise)?, parse(device)?)
    }

    fn to_bytes(&self, py: Python) -> Vec<u8> {
        py.detach(|| self.model().to_bytes())
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.model().save(path)).map_err(raise)
    }

    /// The task, the types, the tags, the settings and an outline.
    fn describe(&self) -> (String, &[String], &[String], String, String) {
        let model = self.model();
        (
            model.task().to_string(),
            model.types(),
            model.labels(),
            model.config().to_toml(),
            model.to_string(),
        )
    }

    fn with_entries(
        &self,
        py: Python,
        entries: Vec<(String, String, Option<f32>)>,
    ) -> PyResult<Self> {
        let entry = |(phrase, label, weight): (_, String, Option<f32>)| {
            weight.into_iter().fold(Entry::new(phrase).label(label), Entry::weight)
        };
        py.detach(|| self.0.clone().with_dictionary(entries.into_iter().map(entry)))
            .map(Self)
            .map_err(raise)
    }

    fn with_file(
        &self,
        py: Python,
        name: &str,
        bytes: &[u8],
        encoding: Option<&str>,
    ) -> PyResult<Self> {
        py.detach(|| self.0.clone().with_dictionary_file(Lines::new(bytes, name, encoding)?))
            .map(Self)
            .map_err(raise)
    }

    /// A list of an `Outcome` for each text. `pinned` may be empty.
    fn tag<'py>(
        &self,
        py: Python<'py>,
        texts: Vec<Text>,
        pinned: Vec<Vec<Pin>>,
        options: Options,
    ) -> PyResult<Bound<'py, PyAny>> {
        let sentences: Vec<_> = texts.iter().map(Text::sentence).collect();
        let mut inputs = Vec::with_capacity(texts.len());
        for (i, (text, sentence)) in texts.iter().zip(&sentences).enumerate() {
            inputs.push(input(text, sentence, pinned.get(i).map_or(&[], Vec::as_slice))?);
        }
        let Options { split, nbest, min_score, tokens, marginals, entropy, threads, first } =
            options;
        let options = TagOptions::default().split(split).nbest(nbest).min_score(min_score);
        let options = options.tokens(tokens).marginals(marginals).entropy(entropy);
        let results = pool::run(py, threads, || self.0.tag_many(inputs, &options))?;

        let outcomes =
            results.into_iter().zip(&texts).enumerate().map(|(i, (result, text))| {
                match (result, first) {
                    (Ok(tagged), _) => Ok(outcome(tagged, text)),
                    (Err(error), None) => Err(raise(error)),
                    (Err(error), Some(first)) => {
                        let message = format!("text {}: {error}", first + i);
                        Err(PyErr::from_type(raise(error).get_type(py), message))
                    }
                }
            });
        outcomes.collect::<PyResult<Vec<_>>>()?.into_pyobject(py)
    }

    /// The scores as JSON, the calibration error, the loss and any warnings.
    fn evaluate(
        &self,
        py: Python,
        data: &Source,
        threads: usize,
    ) -> PyResult<(String, f64, f64, Vec<String>)> {
        let evaluate = || {
            let corpus = data.read(|options| self.model().test_options(options))?;
            let found = self.0.evaluate(&corpus)?;
            let scores = serde_json::to_string(&found.scores).expect("it is plain data");
            Ok((
                scores,
                found.calibration.error(),
                found.loss,
                [corpus.warnings(), &found.warnings].concat(),
            ))
        };
        pool::run(py, threads, evaluate)?.map_err(raise)
    }
}

impl Text {
    fn sentence(&self) -> Option<Sentence> {
        let Self::Tokens(tokens, columns) = self else { return None };
        Some(Sentence::from_tokens(tokens).with_columns(columns))
    }
}

fn input<'a>(text: &'a Text, sentence: &'a Option<Sentence>, pins: &[Pin]) -> PyResult<Input<'a>> {
    match (text, sentence) {
        (_, Some(sentence)) => {
            pins.iter().try_fold(sentence.into(), |input: Input, &(start, end, ref label)| {
                if start >= end || end > sentence.len() {
                    let message = format!(
                        "the pinned span {start}..{end} is not within {} tokens",
                        sentence.len()
                    );
                    return Err(PyValueError::new_err(message));
                }
                Ok(input.pin(sentence.range(start).start..sentence.range(end - 1).end, label))
            })
        }
        (Text::Raw(text), _) => {
            Ok(pins.iter().fold((&**text).into(), |input: Input, (start, end, label)| {
                input.pin_chars(*start..*end, label)
            }))
        }
        (Text::Tokens(..), None) => unreachable!("tokens make a sentence"),
    }
}

fn outcome<'a>(tagged: Tagged<'a>, text: &Text) -> Outcome<'a> {
    let spans = |entities: Vec<Entity<'a>>| {
        let span = |e: Entity<'a>| {
            (e.chars.start, e.chars.end, e.label, e.score, e.tokens.start, e.tokens.end)
        };
        entities.into_iter().map(span).collect()
    };
    (
        matches!(text, Text::Tokens(..)).then_some(tagged.text),
        spans(tagged.entities),
        tagged
            .nbest
            .into_iter()
            .map(|reading| (reading.probability, spans(reading.entities)))
            .collect(),
        tagged
            .tokens
            .into_iter()
            .map(|t| (t.chars.start, t.chars.end, t.tag, t.marginals))
            .collect(),
        tagged.entropy,
    )
}
