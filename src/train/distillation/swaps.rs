//! More text from little: copies of sentences with other entities, and with a few random tokens.
//!
//! The student meets new names in new contexts, and so cannot learn sentences by heart. The teacher
//! labels the result, so a change that makes no sense teaches nothing false.

use rand::Rng;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashSet;
use unicode_normalization::UnicodeNormalization;

use crate::corpus::Sentence;
use crate::tags::Span;

/// The most entities of a type that are remembered.
const MAX_ENTITIES: usize = 100_000;
/// Random tokens are drawn from so much of the text.
const MAX_TOKENS: usize = 200_000;
/// How often a new entity is the start of one and the end of another. Swaps alone add no new name.
const SPLICE_RATE: f64 = 0.5;
/// How often a token is replaced by a random one.
const NOISE_RATE: f64 = 0.1;

type Entity = Vec<Box<str>>;

/// What copies are made from.
pub(super) struct SwapPool {
    /// The distinct entities of each type, so that a rare name is drawn as often as a common one.
    by_type: Vec<Vec<Entity>>,
    /// With composed accents, so that a name counts once however its file stores it.
    seen: FxHashSet<(usize, Entity)>,
    tokens: Vec<Box<str>>,
}

impl SwapPool {
    pub fn new(types: usize) -> Self {
        Self { by_type: vec![Vec::new(); types], seen: FxHashSet::default(), tokens: Vec::new() }
    }

    pub fn add(&mut self, sentence: &Sentence, spans: &[Span]) {
        for span in spans {
            let entities = &mut self.by_type[span.label];
            if entities.len() >= MAX_ENTITIES {
                continue;
            }
            let entity: Entity = (span.start..span.end).map(|i| sentence.token(i).into()).collect();
            let composed = entity.iter().map(|token| token.nfc().collect()).collect();
            if self.seen.insert((span.label, composed)) {
                entities.push(entity);
            }
        }
        if self.tokens.len() < MAX_TOKENS {
            self.tokens.extend(sentence.tokens().map(Box::from));
        }
    }

    /// A changed copy of `sentence`, which was added with these `spans`.
    pub fn copy(&self, sentence: &Sentence, spans: &[Span], rng: &mut impl Rng) -> Sentence {
        let mut tokens = self.swap_entities(sentence, spans, rng);
        for token in &mut tokens {
            if rng.random_bool(NOISE_RATE) {
                *token = self.tokens.choose(rng).expect("the pool has the sentence");
            }
        }
        Sentence::from_tokens(tokens)
    }

    fn swap_entities<'a>(
        &'a self,
        sentence: &'a Sentence,
        spans: &[Span],
        rng: &mut impl Rng,
    ) -> Vec<&'a str> {
        let mut tokens = Vec::new();
        let mut done = 0;
        for span in spans {
            tokens.extend((done..span.start).map(|i| sentence.token(i)));
            tokens.extend(self.draw_entity(span.label, rng));
            done = span.end;
        }
        tokens.extend((done..sentence.len()).map(|i| sentence.token(i)));
        tokens
    }

    fn draw_entity(&self, label: usize, rng: &mut impl Rng) -> Vec<&str> {
        let entities = &self.by_type[label];
        let mut head = &entities.choose(rng).expect("the pool has the type")[..];
        let mut tail: &[Box<str>] = &[];
        if rng.random_bool(SPLICE_RATE) {
            let other = entities.choose(rng).expect("the pool has the type");
            head = &head[..head.len().div_ceil(2)];
            tail = &other[other.len().div_ceil(2)..];
        }
        head.iter().chain(tail).map(|token| &**token).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn span(start: usize, end: usize, label: usize) -> Span {
        Span { start, end, label }
    }

    #[test]
    fn entities_are_swapped_and_spliced_within_their_type_and_the_rest_stays() {
        let first = Sentence::from_tokens(["Ada", "King", "left", "New", "York"]);
        let spans = [span(0, 2, 0), span(3, 5, 1)];
        let mut pool = SwapPool::new(2);
        pool.add(&first, &spans);
        pool.add(&Sentence::from_tokens(["Bo", "Chen", "sings"]), &[span(0, 2, 0)]);

        let rng = &mut ChaCha8Rng::seed_from_u64(1);
        let draw = |_| pool.swap_entities(&first, &spans, rng).join(" ");
        let found = BTreeSet::from_iter((0..100).map(draw));
        let names = ["Ada Chen", "Ada King", "Bo Chen", "Bo King"];
        assert_eq!(Vec::from_iter(found), names.map(|name| format!("{name} left New York")));
    }

    #[test]
    fn a_name_counts_once_however_its_accents_are_stored() {
        let mut pool = SwapPool::new(1);
        for name in ["Z\u{fc}rich", "Zu\u{308}rich", "Zurich"] {
            pool.add(&Sentence::from_tokens([name]), &[span(0, 1, 0)]);
        }
        assert_eq!(pool.by_type[0].concat(), ["Z\u{fc}rich", "Zurich"].map(Box::from));
    }

    #[test]
    fn a_few_tokens_of_a_copy_are_others_from_the_text() {
        let sentence = Sentence::from_tokens((0..5000).map(|i| i.to_string()));
        let spans = [span(0, 1, 0)];
        let mut pool = SwapPool::new(1);
        pool.add(&sentence, &spans);

        let copy = pool.copy(&sentence, &spans, &mut ChaCha8Rng::seed_from_u64(1));
        let changed = copy.tokens().zip(sentence.tokens()).filter(|(a, b)| a != b).count();
        assert!((changed as f64 / 5000.0 - NOISE_RATE).abs() < 0.02, "{changed}");
        let known = BTreeSet::from_iter(sentence.tokens());
        assert!(copy.tokens().all(|token| known.contains(token)));
    }
}
