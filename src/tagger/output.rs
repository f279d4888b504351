//! What tagging gives, and how the decoded pieces of an input are put together into it.

use std::ops::Range;

use super::decode::{Decoded, Scored};
use super::input::TagOptions;
use super::nbest::best_choices;
use super::sentences::ConstrainedSentence;
use crate::corpus::Sentence;
use crate::tags::{Span, TagSet, Task};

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
    /// The spans of the best path, in order: entities, words or labelled tokens, by the task.
    pub entities: Vec<Entity<'a>>,
    /// The most probable readings, best first, if [`TagOptions::nbest`] asked for them.
    pub nbest: Vec<Reading<'a>>,
    /// Every token, if [`TagOptions::tokens`] or [`TagOptions::marginals`] asked for them.
    pub tokens: Vec<Token<'a>>,
    /// The entropy over all tag sequences, in nats, if [`TagOptions::entropy`] asked for it.
    pub entropy: Option<f64>,
    /// The number of tokens in the input.
    pub token_count: usize,
}

impl Tagged<'_> {
    /// The text with each entity replaced by its type in brackets, as in `[PER] left [LOC]`.
    pub fn masked(&self) -> String {
        let mut masked = String::with_capacity(self.text.len());
        let mut done = 0;
        for entity in &self.entities {
            masked.extend([&self.text[done..entity.range.start], "[", entity.label, "]"]);
            done = entity.range.end;
        }
        masked + &self.text[done..]
    }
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
    /// temperature and given any constraints.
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
    /// span it is `O`, or `?` if the task leaves no token outside.
    pub tag: String,
    /// Its place in the input, in bytes.
    pub range: Range<usize>,
    /// Its place in code points.
    pub chars: Range<usize>,
    /// Which sentence of the input it is in, from 0.
    pub sentence: usize,
    /// The probability of each of [`Model::labels`](crate::Model::labels) here, if
    /// [`TagOptions::marginals`] asked for them. For a word that the model read by character, they
    /// are those of its first character.
    pub marginals: Vec<f32>,
}

/// Turns bytes of a text into code points. It is quick if they are asked for in order.
struct CodePoints<'a> {
    text: &'a str,
    bytes: usize,
    count: usize,
}

impl<'a> CodePoints<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, bytes: 0, count: 0 }
    }

    fn range(&mut self, bytes: &Range<usize>) -> Range<usize> {
        self.before(bytes.start)..self.before(bytes.end)
    }

    fn before(&mut self, byte: usize) -> usize {
        if byte >= self.bytes {
            self.count += self.text[self.bytes..byte].chars().count();
        } else {
            self.count -= self.text[byte..self.bytes].chars().count();
        }
        self.bytes = byte;
        self.count
    }
}

/// The entities for these spans of the tokens of `sentence`.
pub(super) fn entities_in<'a>(
    sentence: &'a Sentence,
    spans: &[Scored],
    types: &'a [String],
) -> Vec<Entity<'a>> {
    let mut code_points = CodePoints::new(sentence.text());
    let entity = |&(Span { start, end, label }, score): &Scored| {
        let range = sentence.range(start).start..sentence.range(end - 1).end;
        let chars = code_points.range(&range);
        let text = &sentence.text()[range.clone()];
        Entity { text, label: &types[label], score, range, chars, tokens: start..end }
    };
    spans.iter().map(entity).collect()
}

/// Puts the decoded pieces of the sentences of one input together.
pub(super) struct Assembly<'a, 'b> {
    pub text: &'a str,
    pub set: &'a TagSet,
    pub sentences: &'b [ConstrainedSentence],
    /// The pieces of each sentence.
    pub decoded: &'b [Vec<Decoded>],
    pub options: &'b TagOptions,
}

impl<'a, 'b> Assembly<'a, 'b> {
    pub fn finish(&self) -> Tagged<'a> {
        let best = self.pieces().map(|(sentence, piece)| (sentence, piece.spans.as_slice()));
        let mut entities = self.entities(best);
        let token_count = if self.set.labels_words() {
            entities.len()
        } else {
            self.sentences.iter().map(ConstrainedSentence::input_token_count).sum()
        };
        let mut tagged = Tagged {
            text: self.text,
            entities: Vec::new(),
            nbest: self.nbest(),
            tokens: Vec::new(),
            entropy: None,
            token_count,
        };
        if self.options.tokens || self.options.marginals {
            tagged.tokens = self.tokens();
        }
        if self.options.entropy {
            // Sentences are independent, so their entropies add up.
            tagged.entropy = Some(self.pieces().fold(0.0, |sum, (_, piece)| sum + piece.entropy));
        }
        entities.retain(|entity| entity.score >= self.options.min_score);
        Tagged { entities, ..tagged }
    }

    fn pieces(&self) -> impl Iterator<Item = (&'b ConstrainedSentence, &'b Decoded)> + use<'b> {
        let by_sentence = self.sentences.iter().zip(self.decoded);
        by_sentence.flat_map(|(sentence, own)| own.iter().map(move |piece| (sentence, piece)))
    }

    /// The entities of one reading, from its spans in each piece.
    fn entities(
        &self,
        pieces: impl Iterator<Item = (&'b ConstrainedSentence, &'b [Scored])>,
    ) -> Vec<Entity<'a>> {
        let mut code_points = CodePoints::new(self.text);
        let mut entities: Vec<Entity> = Vec::new();
        for (sentence, spans) in pieces {
            entities.reserve(spans.len());
            for &(Span { start, end, label }, score) in spans {
                let mut range = sentence.bytes(start..end);
                let mut tokens = sentence.first_token + start..sentence.first_token + end;
                if let Some(words) = &sentence.words {
                    // Only where masks cannot keep words whole does this widen or drop a span.
                    tokens = words.words_of(start..end);
                    range = sentence.bytes(words.characters_of(tokens.clone()));
                    if entities.last().is_some_and(|last| tokens.start < last.tokens.end) {
                        continue;
                    }
                } else if self.set.labels_words() {
                    tokens = entities.len()..entities.len() + 1;
                }
                let chars = code_points.range(&range);
                let text = &self.text[range.clone()];
                let label = &self.set.types()[label];
                entities.push(Entity { text, label, score, range, chars, tokens });
            }
        }
        entities
    }

    fn nbest(&self) -> Vec<Reading<'a>> {
        if self.options.nbest == 0 {
            return Vec::new();
        }
        let of_piece = |piece: &Decoded| piece.nbest.iter().map(|path| path.0).collect();
        let log_probabilities: Vec<_> = self.pieces().map(|(_, piece)| of_piece(piece)).collect();
        let mut readings = Vec::new();
        for choice in best_choices(&log_probabilities, self.options.nbest) {
            let chosen = self.pieces().zip(choice.ranks);
            let spans =
                chosen.map(|((sentence, piece), rank)| (sentence, &piece.nbest[rank].1[..]));
            let probability = choice.log_probability.exp();
            readings.push(Reading { probability, entities: self.entities(spans) });
        }
        readings
    }

    fn tokens(&self) -> Vec<Token<'a>> {
        let mut code_points = CodePoints::new(self.text);
        let mut tokens = Vec::new();
        for (index, (sentence, pieces)) in self.sentences.iter().zip(self.decoded).enumerate() {
            let marginals = pieces.iter().flat_map(|piece| piece.marginals.chunks(self.set.len()));
            let marginals: Vec<&[f32]> = marginals.collect();
            for (own, tag) in self.tagged_tokens(sentence, pieces) {
                let range = sentence.bytes(own.clone());
                tokens.push(Token {
                    text: &self.text[range.clone()],
                    tag,
                    chars: code_points.range(&range),
                    range,
                    sentence: index,
                    marginals: marginals.get(own.start).copied().unwrap_or_default().to_vec(),
                });
            }
        }
        tokens
    }

    /// Each token of the output, as some of the model's tokens, with its tag.
    fn tagged_tokens(
        &self,
        sentence: &ConstrainedSentence,
        pieces: &[Decoded],
    ) -> Vec<(Range<usize>, String)> {
        let mut spans: Vec<Scored> =
            pieces.iter().flat_map(|piece| &piece.spans).copied().collect();
        let mut tokens: Vec<Range<usize>> = Vec::new();
        if let Some(words) = &sentence.words {
            tokens.extend(words.starts.windows(2).map(|edges| edges[0]..edges[1]));
            for (span, _) in &mut spans {
                let Range { start, end } = words.words_of(span.start..span.end);
                *span = Span { start, end, ..*span };
            }
            spans.dedup_by(|(span, _), (before, _)| span.start < before.end);
        } else if self.set.labels_words() {
            for (w, (span, _)) in spans.iter_mut().enumerate() {
                tokens.push(span.start..span.end);
                *span = Span { start: w, end: w + 1, ..*span };
            }
        } else {
            tokens.extend((0..sentence.tokens.len()).map(|t| t..t + 1));
            if let [whole] = pieces
                && spans.iter().all(|&(_, score)| score >= self.options.min_score)
            {
                return tokens.into_iter().zip(self.set.spell(&whole.path)).collect();
            }
        }
        let tags = self.spell(&spans, tokens.len());
        tokens.into_iter().zip(tags).collect()
    }

    /// The tags of `length` tokens with these spans, less those that score too low.
    fn spell(&self, spans: &[Scored], length: usize) -> Vec<String> {
        let is_kept = |scored: &&Scored| scored.1 >= self.options.min_score;
        let kept: Vec<Span> = spans.iter().filter(is_kept).map(|&(span, _)| span).collect();
        let mut tags = self.set.spell_spans(&kept, length);
        if self.set.task() != Task::Spans {
            for (span, _) in spans.iter().filter(|scored| !is_kept(scored)) {
                tags[span.start..span.end].fill("?".to_owned());
            }
        }
        tags
    }
}
