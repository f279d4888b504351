//! The counts that every rate is made of.

use std::iter::Sum;
use std::ops::AddAssign;

use super::scores::TypeScores;

/// Those of a sentence, of a type, or of a whole corpus.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Counts {
    pub gold: usize,
    pub predicted: usize,
    pub correct: usize,
    pub tokens: usize,
    pub correct_tokens: usize,
}

impl Counts {
    /// 2 P R / (P + R), unless there is no span at all.
    pub fn f1(&self) -> Option<f64> {
        share(2 * self.correct, self.gold + self.predicted)
    }

    /// The share of tokens with the right tag, unless there is no token.
    pub fn accuracy(&self) -> Option<f64> {
        share(self.correct_tokens, self.tokens)
    }

    pub fn rates(&self) -> TypeScores {
        TypeScores {
            precision: share(self.correct, self.predicted).unwrap_or(0.0),
            recall: share(self.correct, self.gold).unwrap_or(0.0),
            f1: self.f1().unwrap_or(0.0),
            accuracy: self.accuracy().unwrap_or(0.0),
            gold: self.gold,
            predicted: self.predicted,
            correct: self.correct,
        }
    }
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl AddAssign for Counts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.gold += other.gold;
        self.predicted += other.predicted;
        self.correct += other.correct;
        self.tokens += other.tokens;
        self.correct_tokens += other.correct_tokens;
    }
}

impl<'a> Sum<&'a Counts> for Counts {
    fn sum<I: Iterator<Item = &'a Counts>>(terms: I) -> Self {
        let mut sum = Self::default();
        for &term in terms {
            sum += term;
        }
        sum
    }
}
