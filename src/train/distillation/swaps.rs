//! More text from little: each entity of a sentence is replaced by another of its type.
//!
//! The student meets names in new contexts, and so cannot learn sentences by heart. The teacher
//! labels the result, so a swap that makes no sense teaches nothing false.

use rand::Rng;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashSet;

use crate::data::{Sentence, Span};

/// The most entities of a type that are remembered.
const MAX_ENTITIES: usize = 100_000;

type Entity = Vec<Box<str>>;

/// The distinct entities of each type, so that a rare name is drawn as often as a common one.
pub(super) struct EntityPool {
    by_type: Vec<Vec<Entity>>,
    seen: FxHashSet<(usize, Entity)>,
}

impl EntityPool {
    pub fn new(types: usize) -> Self {
        Self { by_type: vec![Vec::new(); types], seen: FxHashSet::default() }
    }

    pub fn add(&mut self, sentence: &Sentence, spans: &[Span]) {
        for span in spans {
            let entities = &mut self.by_type[span.label];
            let entity: Entity = (span.start..span.end).map(|i| sentence.token(i).into()).collect();
            if entities.len() < MAX_ENTITIES && self.seen.insert((span.label, entity.clone())) {
                entities.push(entity);
            }
        }
    }

    /// `sentence` with another entity in the place of each of `spans`, which the pool has seen.
    pub fn swapped(&self, sentence: &Sentence, spans: &[Span], rng: &mut impl Rng) -> Sentence {
        let mut tokens: Vec<&str> = Vec::new();
        let mut done = 0;
        for span in spans {
            tokens.extend((done..span.start).map(|i| sentence.token(i)));
            let entity = self.by_type[span.label].choose(rng).expect("the pool has the type");
            tokens.extend(entity.iter().map(|token| &**token));
            done = span.end;
        }
        tokens.extend((done..sentence.len()).map(|i| sentence.token(i)));
        Sentence::from_tokens(tokens)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn entities_change_places_within_their_type_and_the_rest_stays() {
        let span = |start, end, label| Span { start, end, label };
        let first = Sentence::from_tokens(["Ada", "left", "New", "York", "."]);
        let spans = [span(0, 1, 0), span(2, 4, 1)];
        let mut pool = EntityPool::new(2);
        pool.add(&first, &spans);
        pool.add(&Sentence::from_tokens(["Bo", "Chen", "sings"]), &[span(0, 2, 0)]);

        let rng = &mut ChaCha8Rng::seed_from_u64(1);
        let draw = |_| Vec::from_iter(pool.swapped(&first, &spans, rng).tokens()).join(" ");
        let found = BTreeSet::from_iter((0..20).map(draw));
        assert_eq!(Vec::from_iter(found), ["Ada left New York .", "Bo Chen left New York ."]);
    }
}
