//! Whether a model could find the gold spans of a corpus in raw text.
//!
//! The labelled sentences are turned back into running text, and that is cut as in tagging. A span
//! whose edges are then not those of tokens, or that a sentence's end or a mask breaks, is out of
//! the model's reach, however well it scores on ready tokens.

use std::ops::Range;

use super::by_character::MAX_WORD_LABELS;
use super::corpus::Corpus;
use super::sentence::Sentence;
use super::text_rules::TokenStats;
use crate::message::{Advice, Message, message};
use crate::tags::Task;
use crate::text::tokenizer::Tokenizer;
use crate::text::{Mask, TextRules, is_clitic, is_gap, is_unspaced};
use crate::wording::{counted, excerpt};

/// The share of the spans that may be out of reach without a warning.
const MAX_UNREACHABLE: f64 = 0.01;
/// The share of the tokens that raw text may give otherwise without a warning.
const MAX_CUT_OTHERWISE: f64 = 0.2;
const ACROSS_SENTENCES: &str = "reaches across the end of a sentence";
/// Korean writes these with the word before them. Corpora in morphemes have them as tokens.
const PARTICLES: [&str; 11] =
    ["은", "는", "가", "을", "를", "의", "에", "에서", "에게", "으로", "로"];

/// How many of the gold spans of a corpus a model could find in raw text.
///
/// # Example
///
/// ```
/// use bilstm_crf::{Corpus, ReadOptions, Tokenizer};
///
/// let pairs = [(["林岚", "在", "青溪"], ["B-PER", "O", "B-LOC"])];
/// let corpus = Corpus::from_pairs(pairs, &ReadOptions::default())?;
/// assert_eq!(corpus.reachability(None).tokenizer, Tokenizer::Char);
/// assert_eq!(corpus.reachability(None).unreachable, 0);
/// assert_eq!(corpus.reachability(Some(Tokenizer::Word)).unreachable, 2);
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reachability {
    /// Whether the model reads text by character or by word.
    pub tokenizer: Tokenizer,
    /// The number of gold spans: entities, words or labelled tokens.
    pub spans: usize,
    /// How many of them no model could find in running text.
    pub unreachable: usize,
    warning: Option<Message>,
}

impl Reachability {
    /// A message with the share, an example and the remedy, if more than 1% of the spans are out of
    /// reach, or raw text gives more than 20% of the tokens otherwise.
    pub fn warning(&self) -> Option<&Message> {
        self.warning.as_ref()
    }
}

impl Corpus {
    /// Checks the corpus for a model that is trained on it with this tokenizer, or else with the
    /// default one.
    pub fn reachability(&self, tokenizer: Option<Tokenizer>) -> Reachability {
        if tokenizer != Some(Tokenizer::Word) && self.is_learnt_by_character() {
            let characters = self.by_character();
            return characters.reachability_with(&TextRules::fit(&characters, None));
        }
        self.reachability_with(&TextRules::fit(self, tokenizer))
    }

    /// The same, for a model with these rules that is trained on just these tokens.
    pub(crate) fn reachability_with(&self, rules: &TextRules) -> Reachability {
        let Comparison { spans, tokens } = Comparison::new(self, rules);
        let (faults, what) = if spans.share() > MAX_UNREACHABLE {
            let noun = if self.given_task() == Task::Spans { "span" } else { "word" };
            (&spans, format!("of its {} cannot be found in raw text", counted(spans.all, noun)))
        } else {
            let what =
                format!("of its {} are cut otherwise in raw text", counted(tokens.all, "token"));
            (&tokens, what)
        };
        let mut warning = None;
        if spans.share() > MAX_UNREACHABLE || tokens.share() > MAX_CUT_OTHERWISE {
            warning = faults.first.as_ref().map(|(line, example)| {
                Message::from(format!(
                    "{}:{line}: {:.1}% {what}, so tagging raw text will score lower than eval \
                     shows: {example}; ",
                    self.name(),
                    100.0 * faults.share(),
                )) + self.remedy(rules, example)
            });
        }
        let tokenizer = rules.tokenizer();
        Reachability { tokenizer, spans: spans.all, unreachable: spans.count, warning }
    }

    fn remedy(&self, rules: &TextRules, example: &str) -> Message {
        let tokenizer = |tokenizer: Tokenizer| Advice::value("tokenizer", tokenizer);
        let suited = if self.has_unspaced_words() {
            Tokenizer::Char
        } else {
            TokenStats::of(self).tokenizer()
        };
        let remedy = if self.has_unspaced_words() && self.types().len() > MAX_WORD_LABELS {
            format!("merge its labels to at most {MAX_WORD_LABELS}").into()
        } else if self.has_unspaced_words() || suited != rules.tokenizer() {
            message!["train a new model with ", tokenizer(suited)]
        } else if example.ends_with(ACROSS_SENTENCES) {
            message!["give tag a sentence a line, with ", Advice::OneSentence]
        } else if example.contains(is_hangul) {
            message!["train on the original texts with ", tokenizer(Tokenizer::Char)]
        } else {
            "train on the original texts with character spans".into()
        };
        remedy + ", or tag text that is already cut like this file, with " + Advice::ReadyTokens
    }

    /// A warning if a model with these rules would cut this test data's text otherwise.
    pub(crate) fn cut_warning(&self, rules: &TextRules) -> Option<String> {
        let corpus = self.split_like(rules);
        let stats = TokenStats::of(&corpus);
        let Comparison { tokens, .. } = Comparison::new(&corpus, rules);
        if tokens.share() > MAX_CUT_OTHERWISE {
            let (line, example) = tokens.first.as_ref()?;
            return Some(format!(
                "{}:{line}: the model cuts raw text into other tokens than this file has ({:.1}% \
                 of them), so these scores will not hold for raw text: {example}",
                self.name(),
                100.0 * tokens.share()
            ));
        }
        // Single letters come back as they are from any tokenizer. A few prove nothing.
        let is_by_character = stats.tokenizer() == Tokenizer::Char && tokens.all >= 100;
        (is_by_character && rules.tokenizer() == Tokenizer::Word).then(|| {
            format!(
                "{}: its tokens are characters, but the model was trained on words",
                self.name()
            )
        })
    }
}

/// How many spans or tokens raw text does not give.
#[derive(Default)]
struct Tally {
    all: usize,
    count: usize,
    /// The line of the first, and what becomes of it.
    first: Option<(usize, String)>,
}

impl Tally {
    fn share(&self) -> f64 {
        self.count as f64 / self.all.max(1) as f64
    }

    fn add(&mut self, line: usize, describe: impl FnOnce() -> String) {
        self.count += 1;
        self.first.get_or_insert_with(|| (line, describe()));
    }
}

/// A corpus beside its own running text.
struct Comparison {
    spans: Tally,
    tokens: Tally,
}

impl Comparison {
    fn new(corpus: &Corpus, rules: &TextRules) -> Self {
        let mut spans = Tally::default();
        let mut tokens = Tally::default();
        for sentence in corpus.sentences() {
            let raw = RawSentence::new(sentence, corpus.rules.is_some(), rules);
            for t in 0..sentence.len() {
                let bytes = raw.bytes(t..t + 1);
                tokens.all += 1;
                if !bytes.is_empty() && raw.tokens_of(&bytes).is_none_or(|own| own.len() > 1) {
                    tokens.add(sentence.line_of(t), || raw.describe_cut(&bytes));
                }
            }
            for span in corpus.all_spans(sentence) {
                let bytes = raw.bytes(span.start..span.end);
                let line = sentence.line_of(span.start);
                spans.all += 1;
                match raw.tokens_of(&bytes) {
                    _ if bytes.is_empty() => {}
                    None => spans.add(line, || raw.describe_cut(&bytes)),
                    Some(own) if corpus.task() == Task::Labels && own.len() > 1 => {
                        spans.add(line, || raw.describe_cut(&bytes));
                    }
                    Some(own) => {
                        if let Some(fault) = raw.obstacle(&own, corpus.given_task()) {
                            spans.add(line, || format!("{} {fault}", excerpt(&raw.text[bytes])));
                        }
                    }
                }
            }
        }
        Self { spans, tokens }
    }
}

/// A labelled sentence as running text, cut as in tagging.
struct RawSentence {
    text: String,
    gold_tokens: Vec<Range<usize>>,
    tokens: Vec<Range<usize>>,
    sentence_ends: Vec<usize>,
    masks: Vec<(usize, Mask)>,
}

impl RawSentence {
    fn new(sentence: &Sentence, was_cut_from_text: bool, rules: &TextRules) -> Self {
        let has_own_text =
            was_cut_from_text || sentence.text() != Sentence::from_tokens(sentence.tokens()).text();
        let mut text = String::with_capacity(sentence.text().len());
        let mut gold_tokens = Vec::with_capacity(sentence.len());
        for (t, token) in sentence.tokens().enumerate() {
            if t > 0 {
                let gap = &sentence.text()[sentence.range(t - 1).end..sentence.range(t).start];
                if has_own_text || !are_written_together(sentence.token(t - 1), token) {
                    text.push_str(gap);
                }
            }
            gold_tokens.push(text.len()..text.len() + token.len());
            text.push_str(token);
        }
        let tokens = rules.tokens(&text);
        let sentence_ends = rules.sentence_ends(&text, &tokens);
        let masks = rules.masks.find(&text, tokens.iter().cloned());
        Self { text, gold_tokens, tokens, sentence_ends, masks }
    }

    /// The bytes of these gold tokens, less any white space at their ends.
    fn bytes(&self, gold: Range<usize>) -> Range<usize> {
        let end = self.gold_tokens[gold.end - 1].end;
        let rest = self.text[self.gold_tokens[gold.start].start..end].trim_start_matches(is_gap);
        let start = end - rest.len();
        start..start + rest.trim_end_matches(is_gap).len()
    }

    fn touching(&self, bytes: &Range<usize>) -> Range<usize> {
        let first = self.tokens.partition_point(|token| token.end <= bytes.start);
        first..self.tokens.partition_point(|token| token.start < bytes.end)
    }

    /// The tokens that make up just these bytes, if there are such.
    fn tokens_of(&self, bytes: &Range<usize>) -> Option<Range<usize>> {
        let touching = self.touching(bytes);
        let fits = !touching.is_empty()
            && self.tokens[touching.start].start == bytes.start
            && self.tokens[touching.end - 1].end == bytes.end;
        fits.then_some(touching)
    }

    fn describe_cut(&self, bytes: &Range<usize>) -> String {
        let tokens = self.tokens[self.touching(bytes)].iter().take(6);
        let shown: Vec<String> = tokens.map(|token| excerpt(&self.text[token.clone()])).collect();
        format!("for {} it gives {}", excerpt(&self.text[bytes.clone()]), shown.join(" "))
    }

    /// What keeps a model from making one span of these tokens.
    fn obstacle(&self, tokens: &Range<usize>, task: Task) -> Option<&'static str> {
        let next_end = self.sentence_ends.partition_point(|&end| end <= tokens.start);
        if self.sentence_ends[next_end] < tokens.end {
            return Some(ACROSS_SENTENCES);
        }
        let first = self.masks.partition_point(|&(t, _)| t < tokens.start);
        for &(t, mask) in self.masks[first..].iter().take_while(|&&(t, _)| t <= tokens.end) {
            let is_at_edge = t == tokens.start || t == tokens.end;
            match mask {
                Mask::Join if is_at_edge => return Some("cuts a word, a number or a grapheme"),
                Mask::Break if !is_at_edge => return Some("holds an emoji or a line break"),
                Mask::Outside if t < tokens.end && task == Task::Spans => {
                    return Some("holds an emoji or a line break");
                }
                _ => {}
            }
        }
        None
    }
}

/// Whether running text has no space between these two tokens.
fn are_written_together(before: &str, token: &str) -> bool {
    let is_closing = matches!(token, "." | "," | ";" | ":" | "!" | "?" | ")" | "]" | "%");
    let after_word = before.ends_with(char::is_alphanumeric);
    before.ends_with(is_unspaced)
        || token.starts_with(is_unspaced)
        || matches!(before, "(" | "[")
        || (after_word && (is_closing || is_clitic(token) || PARTICLES.contains(&token)))
}

fn is_hangul(c: char) -> bool {
    ('가'..='힣').contains(&c)
}
