//! What tagging gives.

use std::ops::Range;

/// The result for one input. It borrows from the input and from the tagger.
///
/// Its tokens are the ready ones of the input, or else those that the model cut the text into. For
/// a model that segments and labels, those are the words that it found.
///
/// # Example
///
/// ```
/// # use bilstm_crf::{Config, Corpus, ReadOptions, Tagger, Trainer};
/// # let pairs = vec![(["Ada", "left", "Oslo"], ["B-PER", "O", "B-LOC"]); 80];
/// # let corpus = Corpus::from_pairs(pairs, &ReadOptions::default())?;
/// # let mut config = Config::default();
/// # config.set("training.epochs", 8)?;
/// # let tagger = Tagger::new(Trainer::new(config).train(&corpus, None)?)?;
/// use bilstm_crf::TagOptions;
///
/// let options = TagOptions::default().tokens(true).nbest(2);
/// let tagged = tagger.tag_with("Ada left Oslo", &options)?;
/// assert_eq!(tagged.masked(), "[PER] left [LOC]");
///
/// let entity: &bilstm_crf::Entity = &tagged.entities[1];
/// assert_eq!((entity.text, entity.label, &entity.chars), ("Oslo", "LOC", &(9..13)));
/// let token: &bilstm_crf::Token = &tagged.tokens[2];
/// assert_eq!((token.text, token.tag.as_str()), ("Oslo", "B-LOC"));
/// let best: &bilstm_crf::Reading = &tagged.nbest[0];
/// assert!(best.probability > tagged.nbest[1].probability);
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tagged<'a> {
    /// The text of the input, which all offsets refer to.
    pub text: &'a str,
    /// The spans of the best path, in order: entities, words or labelled tokens, by the task. Those of
    /// a nested model may overlap, and of two with one start the longer comes first.
    pub entities: Vec<Entity<'a>>,
    /// What [`masked`](Self::masked) hides, in order. It is empty unless the task is spans.
    pub hidden: Vec<Hidden<'a>>,
    /// The most probable readings, best first, if [`TagOptions::nbest`](crate::TagOptions::nbest) asked for them.
    pub nbest: Vec<Reading<'a>>,
    /// Every token, if [`TagOptions::tokens`](crate::TagOptions::tokens) or [`TagOptions::marginals`](crate::TagOptions::marginals) asked for them.
    pub tokens: Vec<Token<'a>>,
    /// The entropy over all tag sequences, in nats, if [`TagOptions::entropy`](crate::TagOptions::entropy) asked for it.
    pub entropy: Option<f64>,
    /// The number of tokens in the input.
    pub token_count: usize,
    /// How many of them went to the [fallback](crate::Tagger::with_fallback).
    pub fallback_tokens: usize,
}

impl Tagged<'_> {
    /// The text with a type in brackets in place of all that may be an entity, as in
    /// `[PER] left [LOC]`: the tokens that are likely enough to be in one, the other places of each
    /// name, e-mail addresses, phone numbers and long numbers.
    ///
    /// # Example
    ///
    /// ```
    /// let tagger = bilstm_crf::Tagger::load("tests/models/v1-words.model")?;
    /// let tagger = tagger.with_leak_rate(0.01)?.with_labels(["EMAIL", "PHONE"])?;
    /// if let Some(warning) = tagger.leak_warning() {
    ///     eprintln!("{warning}");
    /// }
    /// assert_eq!(tagger.tag("Call 555-0123")?.masked(), "Call [PHONE]");
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    pub fn masked(&self) -> String {
        // The caller may have added to the entities.
        let mut spans = Vec::from_iter(self.hidden.iter().map(|own| (&own.range, own.label)));
        spans.extend(self.entities.iter().map(|own| (&own.range, own.label)));
        spans.sort_by_key(|(range, _)| range.start);
        let mut masked = String::with_capacity(self.text.len());
        let mut done = 0;
        for (range, label) in spans {
            if range.start >= done {
                masked.extend([&self.text[done..range.start], "[", label, "]"]);
            }
            done = done.max(range.end);
        }
        masked + &self.text[done..]
    }
}

/// A part of the text that [`Tagged::masked`] hides.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hidden<'a> {
    /// The type that stands for it.
    pub label: &'a str,
    /// Its place in the input, in bytes.
    pub range: Range<usize>,
    /// Its place in code points.
    pub chars: Range<usize>,
}

/// A span of the text with a label: an entity, a word, or a token with its part of speech.
///
/// [`Tagged`] has an example.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Entity<'a> {
    /// Its slice of the input, with any white space within it.
    pub text: &'a str,
    /// Its type.
    pub label: &'a str,
    /// The probability of just this span with this type, summed over all paths, at the model's
    /// temperature and given any constraints. In a nested model, it is the highest of the levels
    /// that find the span.
    pub score: f64,
    /// Its place in the input, in bytes.
    pub range: Range<usize>,
    /// Its place in code points.
    pub chars: Range<usize>,
    /// Its place in tokens.
    pub tokens: Range<usize>,
}

impl Entity<'_> {
    /// Keeps only these bytes of the input, which lie within it. Its tokens stay the same.
    pub(super) fn narrow_to(&mut self, bytes: Range<usize>) {
        let (before, rest) = self.text.split_at(bytes.start - self.range.start);
        let start = self.chars.start + before.chars().count();
        self.text = &rest[..bytes.len()];
        self.chars = start..start + self.text.chars().count();
        self.range = bytes;
    }
}

/// One tag sequence for a whole input.
///
/// [`Tagged`] has an example.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reading<'a> {
    /// Its probability among all sequences, and not only among those listed.
    pub probability: f64,
    /// Its spans.
    pub entities: Vec<Entity<'a>>,
}

/// A token, with its tag on the best path.
///
/// [`Tagged`] has an example.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Token<'a> {
    /// Its slice of the input.
    pub text: &'a str,
    /// Its tag, spelled as the training data spelled its tags. Where the minimum score dropped a
    /// span it is `O`, or `?` if the task leaves no token outside. Of nested entities, it is that of
    /// the outermost.
    pub tag: String,
    /// Its place in the input, in bytes.
    pub range: Range<usize>,
    /// Its place in code points.
    pub chars: Range<usize>,
    /// Which sentence of the input it is in, from 0.
    pub sentence: usize,
    /// The probability of each of [`Model::labels`](crate::Model::labels) here, if
    /// [`TagOptions::marginals`](crate::TagOptions::marginals) asked for them. For a word that the model read by character, they
    /// are those of its first character.
    pub marginals: Vec<f32>,
}
