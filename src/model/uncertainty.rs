//! How unsure a model is on text that it has not seen, so that a share of a text can become a threshold.

use serde::{Deserialize, Serialize};

/// There is a value for each hundredth of the text.
const STEPS: usize = 100;

/// The entropy a token of the least sure sentence, and then of those that end each hundredth of the tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<f32>")]
pub(crate) struct EntropyQuantiles(Vec<f32>);

impl EntropyQuantiles {
    /// From the entropy a token and the length of each sentence. `None` if there are none.
    pub fn new(mut sentences: Vec<(f32, usize)>) -> Option<Self> {
        sentences.sort_by(|a, b| b.0.total_cmp(&a.0));
        let all: usize = sentences.iter().map(|&(_, tokens)| tokens).sum();
        let (mut quantiles, mut seen) = (Vec::new(), 0);
        for (entropy, tokens) in sentences {
            seen += tokens;
            quantiles.resize(1 + STEPS * seen / all, entropy);
        }
        Self::try_from(quantiles).ok()
    }

    /// About this `share` of the tokens are in sentences with a higher entropy a token.
    pub fn threshold(&self, share: f64) -> f32 {
        let place = share * STEPS as f64;
        match place as usize {
            _ if share == 0.0 => f32::INFINITY,
            STEPS.. => f32::NEG_INFINITY,
            step => self.0[step] + (self.0[step + 1] - self.0[step]) * place.fract() as f32,
        }
    }
}

impl TryFrom<Vec<f32>> for EntropyQuantiles {
    type Error = &'static str;

    fn try_from(values: Vec<f32>) -> Result<Self, Self::Error> {
        let is_valid = values.len() == STEPS + 1
            && values.iter().all(|value| value.is_finite())
            && values.is_sorted_by(|a, b| a >= b);
        if is_valid { Ok(Self(values)) } else { Err("they are not 101 falling values") }
    }
}

#[cfg(test)]
mod tests {
    use super::EntropyQuantiles;

    #[test]
    fn a_threshold_leaves_its_share_of_the_tokens_above_it() {
        // The longer a sentence, the less sure the model is of it.
        let sentences = Vec::from_iter((1..=1000).map(|i| (i as f32, i)));
        let quantiles = EntropyQuantiles::new(sentences.clone()).unwrap();
        for share in [0.0, 0.005, 0.1, 0.5, 1.0] {
            let above = sentences.iter().filter(|own| own.0 > quantiles.threshold(share));
            let found = above.map(|own| own.1).sum::<usize>() as f64 / 500_500.0;
            assert!((found - share).abs() < 0.003, "{found} for {share}");
        }
        assert_eq!(EntropyQuantiles::new(Vec::new()), None);
    }
}
