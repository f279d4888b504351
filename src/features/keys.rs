//! The inputs of a network, as the keys that each gives a token.

use std::borrow::Cow;

use super::inputs::Features;
use super::source::Source;
use super::spelling;
use super::vocabulary::{Key, key, pair};
use crate::corpus::Sentence;
use crate::text::{Tokenizer, fold};

/// What stands before and after a sentence.
const EDGE: Key = 0;
/// Of a longer token, the character encoder reads this many from the start and from the end.
const END_CHARACTERS: usize = 32;

/// The sparse context features: the places, from the token's own, whose tokens are taken together.
const CONTEXT: [&[isize]; 10] =
    [&[-2], &[-1], &[0], &[1], &[2], &[-2, -1], &[-1, 0], &[0, 1], &[1, 2], &[-1, 1]];
/// The same for each extra column, and for shapes.
const RUNS: [&[isize]; 12] = [
    &[-2],
    &[-1],
    &[0],
    &[1],
    &[2],
    &[-2, -1],
    &[-1, 0],
    &[0, 1],
    &[1, 2],
    &[-2, -1, 0],
    &[-1, 0, 1],
    &[0, 1, 2],
];
const ITSELF: &[&[isize]] = &[&[0]];
const SHAPES: [&[isize]; 1] = [&[-1, 0, 1]];

impl Features {
    /// The sentence as every input reads it: spelled as the training data would spell it.
    pub(super) fn respelled<'a>(&self, sentence: &'a Sentence) -> Cow<'a, Sentence> {
        let ranges = (0..sentence.len()).map(|t| sentence.range(t));
        let tokens = || self.rules.respelled_in(sentence.text(), ranges.clone());
        if !self.settings.text.fold || tokens().eq(sentence.tokens()) {
            return Cow::Borrowed(sentence);
        }
        Cow::Owned(sentence.with_tokens(tokens()))
    }

    fn folded<'a>(&self, token: &'a str) -> Cow<'a, str> {
        if self.settings.text.fold { fold(token) } else { token.into() }
    }

    /// The form under which a token is looked up.
    pub(super) fn normal_form<'a>(&self, token: &'a str) -> Cow<'a, str> {
        let settings = &self.settings.tokens;
        let mut token = self.folded(token);
        if settings.lowercase && token.chars().any(char::is_uppercase) {
            token = token.to_lowercase().into();
        }
        if settings.zero_digits && token.contains(|c| matches!(c, '1'..='9')) {
            token = token.replace(|c: char| c.is_ascii_digit(), "0").into();
        }
        token
    }

    pub(super) fn token_keys(&self, sentence: &Sentence) -> Vec<Key> {
        sentence.tokens().map(|token| key(&self.normal_form(token))).collect()
    }

    /// The keys of a token's characters; at least one.
    pub(super) fn character_keys(&self, token: &str) -> Vec<Key> {
        let mut keys: Vec<_> = self.folded(token).chars().map(Key::from).collect();
        if keys.len() > 2 * END_CHARACTERS {
            keys.drain(END_CHARACTERS..keys.len() - END_CHARACTERS);
        }
        if keys.is_empty() { vec![EDGE] } else { keys }
    }

    /// How many keys each token gets.
    pub(crate) fn slots(&self, source: Source) -> usize {
        let sparse = &self.settings.sparse;
        match source {
            Source::Bigrams => 2,
            Source::Sparse => {
                let spelling = SHAPES.len() + if self.by_word() { spelling::FEATURES } else { 1 };
                usize::from(sparse.context) * CONTEXT.len()
                    + usize::from(sparse.spelling) * spelling
                    + usize::from(sparse.columns) * self.columns * RUNS.len()
                    + self.gazetteers.len()
            }
            _ => 1,
        }
    }

    fn by_word(&self) -> bool {
        self.rules.tokenizer() == Tokenizer::Word
    }

    /// Appends the keys of each token in turn, given the sentence's `token_keys`.
    pub(super) fn keys(
        &self,
        source: Source,
        sentence: &Sentence,
        tokens: &[Key],
        keys: &mut Vec<Key>,
    ) {
        match source {
            Source::Tokens => keys.extend(tokens),
            Source::Bigrams => keys.extend((0..tokens.len()).flat_map(|t| {
                [pair(near(tokens, t, -1), tokens[t]), pair(tokens[t], near(tokens, t, 1))]
            })),
            Source::Capitals => keys.extend(sentence.tokens().map(spelling::capitalisation)),
            Source::Gazetteer(i) => keys.extend(
                self.gazetteers[i].roles(sentence.tokens()).iter().map(|&role| role as Key),
            ),
            Source::Column(c) => {
                keys.extend((0..sentence.len()).map(|t| key(sentence.column(c, t))))
            }
            Source::Characters => {
                keys.extend(sentence.tokens().flat_map(|t| self.character_keys(t)))
            }
            Source::Sparse => self.sparse_keys(sentence, tokens, keys),
        }
    }

    fn sparse_keys(&self, sentence: &Sentence, tokens: &[Key], keys: &mut Vec<Key>) {
        let sparse = &self.settings.sparse;
        let keys_of = |source| {
            let mut keys = Vec::new();
            self.keys(source, sentence, tokens, &mut keys);
            keys
        };
        // Sequences of values, each with the places that are read around a token.
        let mut windows: Vec<(Vec<Key>, &[&[isize]])> = Vec::new();
        if sparse.context {
            windows.push((tokens.to_vec(), &CONTEXT));
        }
        if sparse.spelling {
            let shapes = sentence.tokens().map(|token| spelling::short_shape(&self.folded(token)));
            let shapes: Vec<_> = shapes.collect();
            if !self.by_word() {
                windows.push((shapes.clone(), ITSELF));
            }
            windows.push((shapes, &SHAPES));
        }
        if sparse.columns {
            windows.extend((0..self.columns).map(|c| (keys_of(Source::Column(c)), &RUNS[..])));
        }
        windows.extend((0..self.gazetteers.len()).map(|i| (keys_of(Source::Gazetteer(i)), ITSELF)));

        for t in 0..sentence.len() {
            let first = keys.len();
            for (values, templates) in &windows {
                keys.extend(templates.iter().map(|places| {
                    places.iter().fold(0, |key, &place| pair(key, near(values, t, place)))
                }));
            }
            if sparse.spelling && self.by_word() {
                keys.extend(spelling::features(&self.folded(sentence.token(t))));
            }
            // The same value in another slot is another feature.
            for (slot, key) in (0..).zip(&mut keys[first..]) {
                *key = pair(*key, slot);
            }
        }
    }
}

fn near(values: &[Key], t: usize, distance: isize) -> Key {
    values.get(t.wrapping_add_signed(distance)).copied().unwrap_or(EDGE)
}
