//! What a classifier's files do not say, found from a sample of its vocabulary.

use ndarray::{Array1, Array2};

use crate::corpus::Sentence;
use crate::error::Result;
use crate::tags::{Role, Tag};
use crate::text::{Tokenizer, is_unspaced};
use crate::threads::Threads;
use crate::transformer::Transformer;

const SAMPLED_PIECES: usize = 400;
const WORDS_A_SENTENCE: usize = 8;
/// A model of IOB1 all but never begins a span with `B` after `O`.
const MOST_B_FOR_EACH_I: f32 = 0.1;

/// Words from all over the vocabulary.
pub(super) fn sample_words(transformer: &Transformer) -> Vec<String> {
    let pieces = transformer.encoder.shape.vocabulary;
    let ids = (0..pieces as u32).step_by(pieces.div_ceil(SAMPLED_PIECES));
    let tokens = ids.filter_map(|id| transformer.tokenizer.whole_token(id));
    tokens.filter(|token| token.chars().all(char::is_alphabetic)).collect()
}

/// By character if most of the words are of a script with no spaces.
pub(super) fn tokenizer_for(words: &[String]) -> Tokenizer {
    let unspaced = words.iter().filter(|word| word.starts_with(is_unspaced)).count();
    if 2 * unspaced > words.len() { Tokenizer::Char } else { Tokenizer::Word }
}

/// Whether the model begins its spans with `I`, so that BIO's rules would forbid what it has learnt.
/// It is shown lists of words, in which each word can only begin a span, as it follows a comma.
pub(super) fn begins_with_inside(
    transformer: &Transformer,
    words: &[String],
    (weight, bias): (&Array2<f32>, &Array1<f32>),
    tags: &[Tag],
) -> Result<bool> {
    let list = |words: &[String]| Sentence::from_tokens(words.iter().flat_map(|word| [word, ","]));
    let sentences = Vec::from_iter(words.chunks(WORDS_A_SENTENCE).map(list));
    let documents = Vec::from_iter(0..sentences.len());
    let mut sums = Array1::zeros(tags.len());
    let mut is_word = true;
    let add_probabilities = |vectors: Array2<f32>| {
        for scores in (vectors.dot(&weight.t()) + bias).rows() {
            if is_word {
                let odds = (&scores - scores.fold(f32::MIN, |max, &score| max.max(score))).exp();
                sums += &(&odds / odds.sum());
            }
            is_word = !is_word;
        }
        Ok(())
    };
    let sentences = Vec::from_iter(&sentences);
    transformer.encode(&sentences, &documents, None, &Threads::default(), add_probabilities)?;
    let total = |role| -> f32 {
        tags.iter().zip(&sums).filter(|(tag, _)| tag.role == role).map(|(_, sum)| sum).sum()
    };
    Ok(total(Role::Begin) < MOST_B_FOR_EACH_I * total(Role::Inside))
}
