//! The exponentials of a CRF's scores, and the range that forward-backward keeps its values in.

use ndarray::{Array1, Array2, ArrayRef, Dimension};

use super::padded::{PaddedMatrix, padded};
use crate::math::Float;

/// How 1 is stored in α, β, p and w: as 2⁵⁶ in `f32`. A float has as much room above 1 as below it,
/// and probabilities would use only the lower half.
#[inline(always)]
pub(super) fn unit<F>() -> f64 {
    const { power_of_two(unit_bits::<F>()) }
}

/// The least value of α, p and w other than 0, as a share of 1: e⁻⁵⁸ in `f32`.
#[inline(always)]
pub(super) fn floor<F>() -> f64 {
    const { power_of_two(-unit_bits::<F>() * 3 / 2) }
}

/// The logarithm of [`floor`].
#[inline(always)]
pub(super) fn log_floor<F>() -> f64 {
    -1.5 * unit_bits::<F>() as f64 * std::f64::consts::LN_2
}

/// α M p lies between unit⁻² and unit², and sums of the latter must not overflow.
const fn unit_bits<F>() -> i64 {
    if size_of::<F>() == 4 { 56 } else { 384 }
}

const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

/// The exponentials of the transition, start and end scores, each with its maximum taken out.
pub(super) struct ExpTransitions<F> {
    /// M = exp(A - max A)
    pub(super) transitions: Array2<F>,
    /// M, laid out for `α M`.
    pub(super) forward: PaddedMatrix<F>,
    /// Mᵀ, laid out for `M w`.
    pub(super) backward: PaddedMatrix<F>,
    /// In units, and padded with 0.
    pub(super) start: Vec<F>,
    pub(super) end: Vec<F>,
    /// 0 for each tag, and minus infinity in the lanes after the last.
    pub(super) padding: Vec<F>,
    pub(super) max_transition: f64,
    pub(super) max_start_and_end: f64,
    /// The least `oₜ min(cₜ, 1)` at which the floors add no more than a rounding error.
    pub(super) least_overlap: f64,
}

impl<F: Float> ExpTransitions<F> {
    pub(super) fn new(scores: &Array2<F>, start: &Array1<F>, end: &Array1<F>) -> Self {
        let tags = start.len();
        let max_transition = max_of(scores);
        let transition_floor = unit::<F>().recip();
        let transitions = scores.mapv(|a| F::of(exp_above(a, max_transition, transition_floor)));

        // The most that the floors can add to one step.
        let mut added = tags as f64 * floor::<F>();
        if transitions.iter().any(|m| m.wide() == transition_floor) {
            added += transition_floor;
        }

        let mut padding = vec![F::zero(); tags];
        padding.resize(padded(tags), F::neg_infinity());
        Self {
            forward: PaddedMatrix::new(transitions.view(), F::zero()),
            backward: PaddedMatrix::new(transitions.t(), F::zero()),
            transitions,
            start: exp_in_units(start),
            end: exp_in_units(end),
            padding,
            max_transition,
            max_start_and_end: max_of(start) + max_of(end),
            least_overlap: added / F::epsilon().wide(),
        }
    }

    pub(super) fn tags(&self) -> usize {
        self.transitions.nrows()
    }
}

/// exp(score - max), no less than `floor` unless the score forbids.
fn exp_above<F: Float>(score: F, max: f64, floor: f64) -> f64 {
    if score == F::neg_infinity() { 0.0 } else { (score.wide() - max).exp().max(floor) }
}

/// exp(scores - their maximum), in units, as a padded row.
fn exp_in_units<F: Float>(scores: &Array1<F>) -> Vec<F> {
    let max = max_of(scores);
    let mut row = vec![F::zero(); padded(scores.len())];
    for (out, &score) in row.iter_mut().zip(scores) {
        *out = F::of(exp_above(score, max, floor::<F>()) * unit::<F>());
    }
    row
}

/// The greatest score, or a finite stand-in if all are forbidden.
fn max_of<F: Float, D: Dimension>(scores: &ArrayRef<F, D>) -> f64 {
    scores.fold(F::min_value(), |max, &score| max.max(score)).wide()
}
