//! Sentences in another case, as chat, forms and headlines have them.

use rand::Rng;

use crate::config::settings::Recasing;
use crate::corpus::Sentence;
use crate::text::capitalised;

/// Recased copies of so many sentences of a document have one case, and are each other's context.
const PASSAGE_SENTENCES: usize = 8;
/// The copies have about so many tokens at most, as each takes the transformer's time.
const COPIED_TOKENS: usize = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Case {
    /// `nora left for oslo`
    Lower,
    /// `Nora left for oslo`, as a phone writes it.
    Sentence,
    /// `NORA LEFT FOR OSLO`
    Upper,
    /// `Nora Left For Oslo`
    Title,
    /// `Nora Left for Oslo`
    Headline,
}

impl Recasing {
    fn shares(&self) -> [(Case, f64); 5] {
        [
            (Case::Lower, self.lower),
            (Case::Sentence, self.sentence),
            (Case::Upper, self.upper),
            (Case::Title, self.title / 2.0),
            (Case::Headline, self.title / 2.0),
        ]
    }

    /// The share of the sentences that training sees in another case.
    pub(crate) fn total(&self) -> f64 {
        self.shares().iter().map(|(_, share)| share).sum()
    }

    /// Whether a sentence is recased this time. With no recasing, nothing is drawn from `rng`.
    pub(crate) fn applies(&self, rng: &mut impl Rng) -> bool {
        self.total() > 0.0 && rng.random::<f64>() < self.total()
    }

    /// The case of a sentence that is recased, for a `draw` from 0 to 1.
    pub(crate) fn case(&self, draw: f64) -> Case {
        let mut rest = draw * self.total();
        let found = self.shares().into_iter().find(|(_, share)| {
            rest -= share;
            rest < 0.0
        });
        found.map_or(Case::Lower, |(case, _)| case)
    }

    /// A recased copy of each sentence, or in a large corpus of an even sample: its number and its case,
    /// and the copy. A transformer is too slow to run as sentences are drawn, so it reads these beforehand.
    pub(crate) fn copies(&self, sentences: &[&Sentence]) -> (Vec<(usize, Case)>, Vec<Sentence>) {
        let tokens: usize = sentences.iter().map(|sentence| sentence.len()).sum();
        let numbered = Vec::from_iter(sentences.iter().enumerate());
        let documents = numbered.chunk_by(|a, b| a.1.document() == b.1.document());
        let passages = documents.flat_map(|document| document.chunks(PASSAGE_SENTENCES));
        let passages = passages.step_by(tokens.div_ceil(COPIED_TOKENS).max(1));
        let next_document = sentences.last().map_or(0, |last| last.document() + 1);
        let copies = passages.enumerate().flat_map(|(i, passage)| {
            // Multiples of the golden ratio are spread evenly, so each case gets just its share.
            let case = self.case((i as f64 * 0.618_033_988_75).fract());
            let copy = move |own| case.apply(own).in_document(next_document + i);
            passage.iter().map(move |&(number, own)| ((number, case), copy(own)))
        });
        copies.unzip()
    }
}

impl Case {
    pub fn apply(self, sentence: &Sentence) -> Sentence {
        let first_word = sentence.tokens().position(|token| token.contains(char::is_alphabetic));
        sentence.with_tokens(sentence.tokens().enumerate().map(|(t, token)| match self {
            Self::Sentence if Some(t) == first_word => capitalised(&token.to_lowercase()),
            Self::Lower | Self::Sentence => token.to_lowercase(),
            Self::Upper => token.to_uppercase(),
            Self::Headline if token.chars().count() <= 3 => token.to_owned(),
            Self::Title | Self::Headline => capitalised(token),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_case_gets_its_share_of_the_copies() {
        let sentence = Sentence::from_tokens(["(", "Nora", "left", "for", "Oslo"]);
        let recasing = Recasing { lower: 0.2, sentence: 0.05, upper: 0.15, title: 0.1 };
        let (_, copies) = recasing.copies(&[&sentence; 100 * PASSAGE_SENTENCES]);
        let expected = [
            ("( nora left for oslo", 40),
            ("( Nora left for oslo", 10),
            ("( NORA LEFT FOR OSLO", 30),
            ("( Nora Left For Oslo", 10),
            ("( Nora Left for Oslo", 10),
        ];
        for (text, percent) in expected {
            let count = copies.iter().filter(|copy| copy.text() == text).count();
            assert!((count / PASSAGE_SENTENCES).abs_diff(percent) <= 1, "{text}: {count}");
        }
    }
}
