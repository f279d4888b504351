//! The loss of a batch, and its gradients.
//!
//! ```text
//! loss         = log Z - log Z'      Z' sums over the paths that the gold tags allow
//! ∂loss/∂Eₜ    = γₜ - γ'ₜ
//! ∂loss/∂A     = Σₜ ξₜ - ξ'ₜ
//! ∂loss/∂start = γ₀ - γ'₀            and the same for the end, at the last token
//! ```
//!
//! With one allowed tag a token, log Z' is that path's score, and γ' and ξ' are 0 or 1.

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Zip, s};
use rayon::prelude::*;

use super::rows::Rows;
use super::{CrfParams, Emissions, Posterior, Workspace};
use crate::math::{Float, Matrix, Packed, Packing, add_to, row};

/// Sentences are shared out among threads until a share has no more tokens than this.
const TASK_TOKENS: usize = 192;

/// The gradients of a chain's own scores.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CrfGradients<F> {
    pub(crate) transitions: Array2<F>,
    pub(crate) start: Array1<F>,
    pub(crate) end: Array1<F>,
}

impl<F: Float> CrfGradients<F> {
    /// From the rows of the transitions, then that of the start and that of the end scores.
    pub(crate) fn from_rows(rows: Array2<F>) -> Self {
        let tags = rows.ncols();
        let (start, end) = (rows.row(tags).to_owned(), rows.row(tags + 1).to_owned());
        Self { transitions: rows.slice(s![..tags, ..]).to_owned(), start, end }
    }
}

/// One sentence of a batch, and where its results go.
struct Example<'a, F> {
    emissions: Emissions<'a, F>,
    allowed: Rows<'a, bool>,
    weight: F,
    d_emissions: Vec<&'a mut [F]>,
    loss: f64,
}

/// The memory that one task reuses from sentence to sentence.
#[derive(Default)]
struct Scratch<F> {
    all: Workspace<F>,
    gold: Workspace<F>,
    path: Vec<u32>,
    masked: Matrix<F>,
    product: (Packed<F>, Matrix<F>),
}

/// The paths that the gold tags allow.
enum Gold<'a, F> {
    Path(&'a [u32]),
    Many(Posterior<'a, F>),
}

impl<F: Float> CrfParams<F> {
    /// The sum of [`CrfParams::losses`].
    pub(crate) fn loss(
        &self,
        packing: &Packing,
        emissions: ArrayView2<'_, F>,
        allowed: ArrayView2<'_, bool>,
    ) -> f64 {
        self.losses(packing, emissions, allowed).iter().sum()
    }

    /// The loss of each sentence, in the caller's order. It is infinite if no allowed path is
    /// legal, and NaN if a score is NaN or plus infinity.
    pub(crate) fn losses(
        &self,
        packing: &Packing,
        emissions: ArrayView2<'_, F>,
        allowed: ArrayView2<'_, bool>,
    ) -> Vec<f64> {
        let loss = |scratch: &mut Scratch<F>, rank| {
            let Scratch { all, gold, path, masked, .. } = scratch;
            let emissions = Emissions::packed(emissions, packing, rank);
            let allowed = Rows::packed(allowed, packing, rank);
            let (_, gold_log_z) = self.gold(emissions, allowed, path, masked, gold);
            difference(self.log_z(emissions, all), gold_log_z)
        };
        let ranks = (0..packing.sentences()).into_par_iter();
        packing.in_order(ranks.map_init(Scratch::default, loss).collect::<Vec<_>>())
    }

    /// The summed loss, and the gradients of `scale` times it. It overwrites `d_emissions`.
    pub(crate) fn loss_and_gradients(
        &self,
        packing: &Packing,
        emissions: ArrayView2<'_, F>,
        allowed: ArrayView2<'_, bool>,
        scale: F,
        d_emissions: ArrayViewMut2<'_, F>,
    ) -> (f64, CrfGradients<F>) {
        let weights = vec![scale; packing.sentences()];
        let (losses, gradients) =
            self.weighted_gradients(packing, emissions, allowed, &weights, d_emissions);
        (losses.iter().sum(), gradients)
    }

    /// [`CrfParams::losses`], and the gradients of Σ weight · loss, with `weights` in the caller's order.
    /// An infinite loss has no gradient, and a NaN has NaN.
    pub(crate) fn weighted_gradients(
        &self,
        packing: &Packing,
        emissions: ArrayView2<'_, F>,
        allowed: ArrayView2<'_, bool>,
        weights: &[F],
        mut d_emissions: ArrayViewMut2<'_, F>,
    ) -> (Vec<f64>, CrfGradients<F>) {
        let mut examples: Vec<_> = (0..packing.sentences())
            .map(|rank| Example {
                emissions: Emissions::packed(emissions.view(), packing, rank),
                allowed: Rows::packed(allowed.view(), packing, rank),
                weight: weights[packing.order()[rank]],
                d_emissions: Vec::with_capacity(packing.lengths()[rank]),
                loss: 0.0,
            })
            .collect();
        let ranks = (0..packing.steps()).flat_map(|t| 0..packing.step(t).len());
        for (rank, row) in ranks.zip(d_emissions.outer_iter_mut()) {
            examples[rank].d_emissions.push(row.into_slice().expect("rows are contiguous"));
        }

        let (tags, counts) = (self.tags(), self.counts(&mut examples));
        let counts = Array2::from_shape_fn((tags + 2, tags), |(i, j)| F::of(counts[i * tags + j]));
        (
            packing.in_order(examples.iter().map(|example| example.loss)),
            CrfGradients::from_rows(counts),
        )
    }

    /// The gradients of the transitions, then of the start and of the end scores.
    ///
    /// The halves depend on the lengths alone, so the sum has one order on any number of threads.
    fn counts(&self, examples: &mut [Example<'_, F>]) -> Vec<f64> {
        let tokens: usize = examples.iter().map(|example| example.emissions.len()).sum();
        if tokens > TASK_TOKENS && examples.len() > 1 {
            let (first, second) = examples.split_at_mut(examples.len() / 2);
            let (mut sum, term) = rayon::join(|| self.counts(first), || self.counts(second));
            add_to(&mut sum, &term);
            return sum;
        }
        let mut counts = vec![0.0; (self.tags() + 2) * self.tags()];
        let mut scratch = Scratch::default();
        for example in examples {
            self.differentiate(example, &mut counts, &mut scratch);
        }
        counts
    }

    /// Gives `example` its loss and emission gradients, and adds the rest to `counts`.
    fn differentiate(
        &self,
        example: &mut Example<'_, F>,
        counts: &mut [f64],
        scratch: &mut Scratch<F>,
    ) {
        let Example { emissions, allowed, weight, ref mut d_emissions, ref mut loss } = *example;
        let Scratch { all, gold, path, masked, product } = scratch;
        let all = self.forward_backward(emissions, all, true);
        let (gold, gold_log_z) = self.gold(emissions, allowed, path, masked, gold);
        *loss = difference(all.log_z(), gold_log_z);
        if loss.is_nan() {
            counts.fill(f64::NAN);
        }
        if !loss.is_finite() {
            let gradient = if loss.is_nan() { F::nan() } else { F::zero() };
            return d_emissions.iter_mut().for_each(|row| row.fill(gradient));
        }

        let (tags, marginals) = (self.tags(), all.marginals());
        let (transitions, edges) = counts.split_at_mut(tags * tags);
        all.add_transition_counts(weight.wide(), transitions, product);
        match gold {
            Gold::Path(path) => {
                for (t, (d, &tag)) in d_emissions.iter_mut().zip(path).enumerate() {
                    let gamma = row(&marginals, t);
                    d.iter_mut().zip(gamma).for_each(|(d, &gamma)| *d = weight * gamma);
                    d[tag as usize] = weight * (gamma[tag as usize] - F::one());
                }
                for pair in path.windows(2) {
                    transitions[pair[0] as usize * tags + pair[1] as usize] -= weight.wide();
                }
            }
            Gold::Many(gold) => {
                let gold_marginals = gold.marginals();
                for (t, d) in d_emissions.iter_mut().enumerate() {
                    Zip::from(&mut **d)
                        .and(marginals.row(t))
                        .and(gold_marginals.row(t))
                        .for_each(|d, &gamma, &gold_gamma| *d = weight * (gamma - gold_gamma));
                }
                gold.add_transition_counts(-weight.wide(), transitions, product);
            }
        }
        // A start score is used exactly when its tag's first emission is, and so for the end.
        if let (Some(first), Some(last)) = (d_emissions.first(), d_emissions.last()) {
            for (count, d) in edges.iter_mut().zip(first.iter().chain(last.iter())) {
                *count += d.wide();
            }
        }
    }

    /// The allowed paths, and log Z'.
    fn gold<'a>(
        &'a self,
        emissions: Emissions<'_, F>,
        allowed: Rows<'_, bool>,
        path: &'a mut Vec<u32>,
        masked: &mut Matrix<F>,
        workspace: &'a mut Workspace<F>,
    ) -> (Gold<'a, F>, f64) {
        path.clear();
        path.extend(allowed.iter().map_while(only_tag));
        if path.len() == emissions.len() {
            return (Gold::Path(path), self.path_score(emissions, path));
        }
        masked.resize(emissions.len(), self.tags());
        for (t, masked) in masked.values_mut().chunks_exact_mut(self.tags()).enumerate() {
            for ((out, &score), &is) in masked.iter_mut().zip(emissions.row(t)).zip(allowed.row(t))
            {
                *out = if is { score } else { F::neg_infinity() };
            }
        }
        let posterior = self.forward_backward(Emissions::new(masked.view()), workspace, true);
        let log_z = posterior.log_z();
        (Gold::Many(posterior), log_z)
    }
}

/// The allowed tag, if there is exactly one.
fn only_tag(allowed: &[bool]) -> Option<u32> {
    let first = allowed.iter().position(|&is| is)?;
    (!allowed[first + 1..].iter().fold(false, |any, is| any | is)).then_some(first as u32)
}

/// log Z - log Z', which only rounding could make negative.
fn difference(log_z: f64, gold_log_z: f64) -> f64 {
    if log_z == f64::NEG_INFINITY {
        return f64::INFINITY;
    }
    (log_z - gold_log_z).clamp(0.0, f64::INFINITY)
}
