//! The best path.
//!
//! ```text
//! δₜ[j] = maxᵢ (δₜ₋₁[i] + A[i, j]) + E[t, j]
//! yₜ    = argmaxᵢ δₜ[i] + A[i, yₜ₊₁]
//! ```
//!
//! The forward pass keeps δ and no back pointers: the way back needs only one argmax a token.

use ndarray::{Array2, Axis, concatenate};
use rayon::prelude::*;

use super::table::{Table, padded};
use super::{CrfParams, Emissions, Workspace};
use crate::math::{Float, Lanes, Packing, row, simd};

/// A step of this size or more would round away the differences between paths in `f32`.
const LARGE_STEP: f64 = 1024.0;

/// A way through a sentence.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Path {
    /// The tag of each token.
    pub tags: Vec<u32>,
    /// The sum of its start, emission, transition and end scores.
    pub score: f64,
}

/// A chain's scores, by the tag that they lead to.
pub(super) struct Arrivals<F> {
    table: Table<F>,
    /// Aᵀ, and then the end scores: the end is one more tag to arrive at.
    columns: Array2<F>,
    /// Padded with minus infinity.
    start: Vec<F>,
}

impl<F: Float> Arrivals<F> {
    pub(super) fn new(chain: &CrfParams<F>) -> Self {
        let columns =
            concatenate![Axis(0), chain.transitions.t(), chain.end().insert_axis(Axis(0))];
        let mut start = chain.start.to_vec();
        start.resize(padded(chain.tags()), F::neg_infinity());
        Self {
            table: Table::new(chain.transitions(), F::neg_infinity()),
            columns: columns.as_standard_layout().into_owned(),
            start,
        }
    }

    /// `A[·, j]`
    pub(super) fn at(&self, j: usize) -> &[F] {
        row(&self.columns, j)
    }
}

/// δ for every token, each row less its maximum.
pub(super) struct Trellis<'a, F> {
    arrivals: &'a Arrivals<F>,
    delta: &'a [F],
    tags: usize,
}

impl<F: Float> Trellis<'_, F> {
    /// For each tag at `t`, the score of the best way through it to the rest of `path`, but for
    /// a constant.
    pub(super) fn choices(&self, path: &[u32], t: usize) -> impl Iterator<Item = F> {
        let next = path.get(t + 1).map_or(self.tags, |&tag| tag as usize);
        let delta = &self.delta[t * self.tags..][..self.tags];
        delta.iter().zip(self.arrivals.at(next)).map(|(&delta, &a)| delta + a)
    }

    /// Gives the tokens before `end` their best tags. Of equal tags the first wins.
    pub(super) fn trace_back(&self, path: &mut [u32], end: usize) {
        for t in (0..end).rev() {
            let first_best =
                |best: (u32, F), next: (u32, F)| if next.1 > best.1 { next } else { best };
            path[t] = (0..).zip(self.choices(path, t)).fold((0, F::neg_infinity()), first_best).0;
        }
    }
}

impl<F: Float> CrfParams<F> {
    /// The best path, unless there is none or a score is NaN or plus infinity.
    pub(crate) fn viterbi(
        &self,
        emissions: Emissions<'_, F>,
        workspace: &mut Workspace<F>,
    ) -> Option<Path> {
        self.nbest(emissions, 1, workspace).pop()
    }

    /// The best tag of each row of a batch, on all threads. A sentence with no path gets tag 0.
    pub(crate) fn decode(
        &self,
        packing: &Packing,
        emissions: ndarray::ArrayView2<'_, F>,
    ) -> Vec<u32> {
        let best = |workspace: &mut _, rank| {
            self.viterbi(Emissions::packed(emissions, packing, rank), workspace)
        };
        let ranks = (0..packing.sentences()).into_par_iter();
        let paths: Vec<_> = ranks.map_init(Workspace::default, best).collect();
        let mut by_row = vec![0; packing.rows()];
        for (rank, path) in paths.iter().enumerate() {
            for (row, &tag) in packing.rows_of(rank).zip(path.iter().flat_map(|path| &path.tags)) {
                by_row[row] = tag;
            }
        }
        by_row
    }

    /// The forward pass. `None` if there is no path, a score is invalid, or `F` is too narrow.
    #[inline(never)]
    pub(super) fn trellis<'a>(
        &'a self,
        emissions: Emissions<'_, F>,
        workspace: &'a mut Workspace<F>,
    ) -> Option<Trellis<'a, F>> {
        let (arrivals, tags) = (self.arrivals(), self.tags());
        workspace.left.resize(emissions.len(), tags);
        workspace.step.resize(2, padded(tags));
        let (delta, step) = (workspace.left.values_mut(), workspace.step.values_mut());
        let exact = self.valid && simd!(forward::<F>(arrivals, emissions, delta, step));
        exact.then_some(Trellis { arrivals, delta, tags })
    }
}

#[inline(always)]
fn forward<F: Float, V: Lanes<F>>(
    arrivals: &Arrivals<F>,
    emissions: Emissions<'_, F>,
    kept: &mut [F],
    step: &mut [F],
) -> bool {
    let tags = arrivals.columns.ncols();
    let limit = if size_of::<F>() < size_of::<f64>() { LARGE_STEP } else { f64::INFINITY };
    let (best, delta) = step.split_at_mut(padded(tags));
    // 0, until a score is NaN or plus infinity.
    let mut invalid = V::of(0.0);

    best.copy_from_slice(&arrivals.start);
    for (t, kept) in kept.chunks_exact_mut(tags).enumerate() {
        // δₜ[j] = maxᵢ (δₜ₋₁[i] + A[i, j]) + E[t, j]
        if t > 0 {
            arrivals.table.max_of_sums::<V>(delta, best);
        }
        let (scores, mut max) = (emissions.row(t), V::of(f64::NEG_INFINITY));
        for j in (0..tags).step_by(V::N) {
            let score = V::load(&scores[j..]);
            invalid = V::splat(F::min_value()).max(score).mul_add(V::of(0.0), invalid);
            let sum = V::load(&best[j..]) + score;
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
    let ends = delta.iter().zip(arrivals.at(tags)).map(|(&delta, &end)| delta + end);
    let last_step = if kept.is_empty() { F::zero() } else { ends.fold(F::neg_infinity(), F::max) };
    invalid.reduce_sum() == F::zero() && last_step.wide().abs() < limit
}
