//! The Viterbi algorithm, which finds the best path.
//!
//! ```text
//! forward    δₜ[j] = maxᵢ (δₜ₋₁[i] + A[i, j]) + E[t, j]
//! back       yₜ    = argmaxᵢ δₜ[i] + A[i, yₜ₊₁]
//! ```
//!
//! The forward pass keeps δ and no back pointers: the way back needs only one argmax a token.
//! `reference/crf.rs` has the version with back pointers.

use ndarray::ArrayView2;
use rayon::prelude::*;

use super::padded::padded;
use super::params::CrfParams;
use super::rows::Emissions;
use super::transposed::TransposedTransitions;
use super::workspace::Workspace;
use crate::math::{Float, Lanes, Packing, simd};

/// A step of this size or more would round away the differences between paths in `f32`.
const LARGE_STEP: f64 = 1024.0;

/// A way through a sentence.
///
/// # Example
///
/// ```
/// use bilstm_crf::Crf;
/// use bilstm_crf::ndarray::array;
///
/// let emissions = array![[2.0, 0.0], [0.0, 1.0]];
/// let path = Crf::<f32>::zeros(2)?.decode(&[emissions.view()])?.remove(0);
/// assert_eq!((path.tags, path.score), (vec![0, 1], 3.0));
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Path {
    /// The tag of each token.
    pub tags: Vec<u32>,
    /// The sum of its start, emission, transition and end scores.
    pub score: f64,
}

/// δ for every token, each row less its maximum.
pub(super) struct Trellis<'a, F> {
    transitions: &'a TransposedTransitions<F>,
    delta: &'a [F],
}

impl<F: Float> CrfParams<F> {
    /// The best path, unless there is none or a score is NaN or plus infinity.
    pub(crate) fn viterbi(
        &self,
        emissions: Emissions<'_, F>,
        workspace: &mut Workspace<F>,
    ) -> Option<Path> {
        if let Some(trellis) = self.trellis(emissions, workspace) {
            return Some(self.best_path(&trellis, emissions));
        }
        // The scores may be too large for `F`.
        let params = self.in_f64();
        let emissions = emissions.to_f64();
        let emissions = Emissions::new(emissions.view());
        let mut workspace = Workspace::default();
        let trellis = params.trellis(emissions, &mut workspace)?;
        Some(params.best_path(&trellis, emissions))
    }

    /// The forward pass. `None` if there is no path, a score is invalid, or `F` is too narrow.
    #[inline(never)]
    pub(super) fn trellis<'a>(
        &'a self,
        emissions: Emissions<'_, F>,
        workspace: &'a mut Workspace<F>,
    ) -> Option<Trellis<'a, F>> {
        let transitions = self.transposed();
        workspace.delta.resize(emissions.len(), self.tags());
        workspace.step.resize(2, padded(self.tags()));
        let delta = workspace.delta.values_mut();
        let step = workspace.step.values_mut();
        let is_exact = self.valid && simd!(forward::<F>(transitions, emissions, delta, step));
        is_exact.then_some(Trellis { transitions, delta })
    }

    /// The way back, from the last token to the first.
    pub(super) fn best_path(&self, trellis: &Trellis<'_, F>, emissions: Emissions<'_, F>) -> Path {
        let mut tags = vec![0; emissions.len()];
        trellis.trace_back(&mut tags, emissions.len());
        let score = self.path_score(emissions, &tags);
        Path { tags, score }
    }

    /// The best tag of each row of a batch, on all threads. A sentence with no path gets tag 0.
    pub(crate) fn decode(&self, packing: &Packing, emissions: ArrayView2<'_, F>) -> Vec<u32> {
        let viterbi = |workspace: &mut _, rank| {
            self.viterbi(Emissions::packed(emissions, packing, rank), workspace)
        };
        let ranks = (0..packing.sentences()).into_par_iter();
        let paths: Vec<_> = ranks.map_init(Workspace::default, viterbi).collect();

        let mut by_row = vec![0; packing.rows()];
        for (rank, path) in paths.iter().enumerate() {
            let Some(path) = path else { continue };
            for (row, &tag) in packing.rows_of(rank).zip(&path.tags) {
                by_row[row] = tag;
            }
        }
        by_row
    }
}

/// Fills `kept_delta` with δ, and returns whether that is exact and has a path.
#[inline(always)]
fn forward<F: Float, V: Lanes<F>>(
    transitions: &TransposedTransitions<F>,
    emissions: Emissions<'_, F>,
    kept_delta: &mut [F],
    step: &mut [F],
) -> bool {
    let tags = transitions.tags();
    let limit = if size_of::<F>() < size_of::<f64>() { LARGE_STEP } else { f64::INFINITY };
    let (best_arrival, delta) = step.split_at_mut(padded(tags));
    // 0 times each score: it stays 0, until a score is NaN or plus infinity.
    let mut invalid = V::of(0.0);

    best_arrival.copy_from_slice(&transitions.start);
    for (t, kept) in kept_delta.chunks_exact_mut(tags).enumerate() {
        // maxᵢ δₜ₋₁[i] + A[i, j]
        if t > 0 {
            transitions.padded.max_of_sums::<V>(delta, best_arrival);
        }

        // δₜ[j] = maxᵢ (δₜ₋₁[i] + A[i, j]) + E[t, j]
        let scores = emissions.row(t);
        let mut max = V::of(f64::NEG_INFINITY);
        for j in (0..tags).step_by(V::N) {
            let score = V::load(&scores[j..]);
            invalid = V::splat(F::min_value()).max(score).mul_add(V::of(0.0), invalid);
            let sum = V::load(&best_arrival[j..]) + score;
            sum.store(&mut delta[j..]);
            max = max.max(sum);
        }

        // With its maximum taken out, δ is as precise at the millionth token as at the first.
        let max = max.reduce_max();
        if max.wide().abs() >= limit {
            return false;
        }
        for j in (0..tags).step_by(V::N) {
            let shifted = V::load(&delta[j..]) - V::splat(max);
            shifted.store(&mut delta[j..]);
            shifted.store(&mut kept[j..]);
        }
    }
    if kept_delta.is_empty() {
        return true;
    }

    // maxⱼ δ_last[j] + end[j]
    let endings = delta.iter().zip(transitions.end()).map(|(&delta, &end)| delta + end);
    let last_step = endings.fold(F::neg_infinity(), F::max);
    invalid.reduce_sum() == F::zero() && last_step.wide().abs() < limit
}

impl<F: Float> Trellis<'_, F> {
    /// `δₜ[i] + A[i, yₜ₊₁]` for each tag `i`. The differences between them are those between the
    /// best paths that have tag `i` at `t` and then follow `path`.
    pub(super) fn choices(&self, path: &[u32], t: usize) -> impl Iterator<Item = F> {
        let tags = self.transitions.tags();
        let delta = &self.delta[t * tags..][..tags];
        let onward = match path.get(t + 1) {
            Some(&next) => self.transitions.arriving_at(next as usize),
            None => self.transitions.end(),
        };
        delta.iter().zip(onward).map(|(&delta, &a)| delta + a)
    }

    /// Gives the tokens before `end` their best tags. Of equal tags the first wins.
    pub(super) fn trace_back(&self, path: &mut [u32], end: usize) {
        for t in (0..end).rev() {
            // yₜ = argmaxᵢ δₜ[i] + A[i, yₜ₊₁]
            let mut best_tag = 0;
            let mut best_score = F::neg_infinity();
            for (tag, score) in (0..).zip(self.choices(path, t)) {
                if score > best_score {
                    best_tag = tag;
                    best_score = score;
                }
            }
            path[t] = best_tag;
        }
    }
}
