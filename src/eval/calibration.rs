//! Calibration: how far the scores of predictions can be read as probabilities.

use serde::Serialize;

const BINS: usize = 10;

/// Predictions in ten bins of equal width by their score, and how many in each were right.
///
/// # Example
///
/// ```
/// let mut calibration = bilstm_crf::Calibration::default();
/// let surest = &mut calibration.bins[9];
/// (surest.count, surest.correct, surest.expected) = (100, 90, 95.0);
/// assert_eq!((surest.mean_score(), surest.accuracy()), (0.95, 0.9));
/// assert_eq!(calibration.error(), 0.05);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Calibration {
    /// The bins, from the lowest scores up.
    pub bins: [Bin; BINS],
}

/// The predictions whose scores lie in one tenth of the range. [`Calibration`] has an example.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Bin {
    /// How many there are.
    pub count: usize,
    /// How many of them are right.
    pub correct: usize,
    /// The sum of their scores: how many the model expects to be right.
    pub expected: f64,
}

impl Bin {
    /// The mean of their scores; 0 if there are none.
    pub fn mean_score(&self) -> f64 {
        self.expected / self.count.max(1) as f64
    }

    /// The share of them that is right; 0 if there are none.
    pub fn accuracy(&self) -> f64 {
        self.correct as f64 / self.count.max(1) as f64
    }
}

impl Calibration {
    /// The expected calibration error: the gap between mean score and share right, averaged over
    /// the bins by their counts. It is 0 if nothing was predicted.
    pub fn error(&self) -> f64 {
        let gaps = self.bins.iter().map(|bin| (bin.expected - bin.correct as f64).abs());
        let predictions: usize = self.bins.iter().map(|bin| bin.count).sum();
        gaps.sum::<f64>() / predictions.max(1) as f64
    }

    pub(super) fn add(&mut self, score: f64, is_correct: bool) {
        let bin = &mut self.bins[((score * BINS as f64) as usize).min(BINS - 1)];
        bin.count += 1;
        bin.correct += usize::from(is_correct);
        bin.expected += score;
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::Calibration;

    #[test]
    fn the_error_weighs_each_bin_by_its_count() {
        let mut calibration = Calibration::default();
        assert_eq!(calibration.error(), 0.0);
        for (score, is_correct) in [(1.0, true), (0.9, true), (0.95, false), (0.25, true)] {
            calibration.add(score, is_correct);
        }
        let expected = 0.75 * (0.95 - 2.0 / 3.0) + 0.25 * (1.0 - 0.25);
        assert_abs_diff_eq!(calibration.error(), expected, epsilon = 1e-12);
    }
}
