//! The cross-entropy between a teacher's and a student's distributions over whole paths.
//!
//! A path's score is a sum of the scores that it uses, so the teacher enters only by how often it
//! expects each score to be used: γ' for the emissions, and Σₜ ξ'ₜ for the transitions.
//!
//! ```text
//! loss      = -Σ_y P'(y) log P(y) = log Z - Σ_y P'(y) score(y) = log Z - ⟨counts', scores⟩
//! ∂loss/∂Eₜ = γₜ - γ'ₜ
//! ∂loss/∂A  = Σₜ ξₜ - ξ'ₜ
//! ```

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut2, Zip};
use rayon::prelude::*;

use super::batch::{CrfGradients, ScoreSums, sum_over_sentences};
use super::loss::{LossWorkspace, differentiate, loss_from};
use super::params::{CrfParams, is_score};
use super::posterior::ProductWorkspace;
use super::rows::{Emissions, SentenceRows};
use super::target::{Target, TargetWorkspace};
use super::workspace::Workspace;
use crate::error::{Error, Result};
use crate::math::{Float, Packing};

/// How often a distribution over the paths of a packed batch expects each score to be used.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ExpectedCounts<F = f32> {
    /// γ, as `[row, tag]`. Each row sums to 1.
    pub(crate) marginals: Array2<F>,
    /// Σₜ ξₜ as `[from, to]`, summed over the sentences.
    pub(crate) transitions: Array2<F>,
    /// γ at the first token, summed over the sentences.
    pub(crate) start: Array1<F>,
    /// γ at the last token, summed over the sentences.
    pub(crate) end: Array1<F>,
}

/// A teacher's distribution over the paths of a packed batch: P'(y) ∝ exp(score(y) / temperature)
/// among the paths that the gold labels allow.
pub(crate) struct PackedTeacher<'a, F> {
    /// Both already divided by the temperature.
    params: CrfParams<F>,
    emissions: Array2<F>,
    allowed: Option<ArrayView2<'a, bool>>,
}

impl<'a, F: Float> PackedTeacher<'a, F> {
    pub(crate) fn new(
        params: &CrfParams<F>,
        emissions: ArrayView2<'_, F>,
        allowed: Option<ArrayView2<'a, bool>>,
        temperature: f64,
    ) -> Self {
        let soften = |score: F| F::of(score.wide() / temperature);
        let emissions = emissions.as_standard_layout().mapv(soften);
        Self { params: params.map(soften), emissions, allowed }
    }

    /// False if dividing by the temperature has made a score overflow.
    pub(crate) fn is_valid(&self) -> bool {
        self.params.valid && self.emissions.iter().all(|&score| is_score(score))
    }

    fn sentence<'s>(
        &'s self,
        packing: &Packing,
        rank: usize,
        memory: &'s mut TargetWorkspace<F>,
    ) -> Target<'s, F> {
        let emissions = SentenceRows::packed(self.emissions.view(), packing, rank);
        let allowed =
            self.allowed.as_ref().map(|mask| SentenceRows::packed(mask.view(), packing, rank));
        self.params.target(emissions, allowed, memory)
    }
}

impl<F: Float> CrfParams<F> {
    /// What this CRF, as a teacher, expects of a batch once its scores are divided by `temperature`.
    /// Gold labels win: only `allowed` paths count, and a fully labelled sentence counts its path.
    ///
    /// It is an error if a sentence has no legal path, or a score is NaN or plus infinity.
    pub(crate) fn expected_counts(
        &self,
        packing: &Packing,
        emissions: ArrayView2<'_, F>,
        allowed: Option<ArrayView2<'_, bool>>,
        temperature: f64,
    ) -> Result<ExpectedCounts<F>> {
        let teacher = PackedTeacher::new(self, emissions, allowed, temperature);
        let mut marginals = Array2::zeros(emissions.dim());
        let (values, sums) = sum_over_sentences(
            packing,
            marginals.view_mut(),
            |out, sums, memory: &mut LossWorkspace<F>| {
                let target = teacher.sentence(packing, out.rank, &mut memory.target);
                if target.exists() {
                    add_counts(&target, &mut out.rows, sums, &mut memory.product);
                } else {
                    out.value = f64::NAN;
                }
            },
        );
        check_teacher_has_paths(&values)?;
        let CrfGradients { transitions, start, end } = sums.to_gradients();
        Ok(ExpectedCounts { marginals, transitions, start, end })
    }

    /// Σ log Z - ⟨counts, scores⟩ over a batch. It is infinite if the teacher expects what this CRF
    /// forbids.
    pub(crate) fn distillation_loss<C: Float>(
        &self,
        packing: &Packing,
        emissions: ArrayView2<'_, F>,
        teacher: &ExpectedCounts<C>,
    ) -> f64 {
        let log_z = |workspace: &mut Workspace<F>, rank| {
            self.log_z(SentenceRows::packed(emissions, packing, rank), workspace)
        };
        let ranks = (0..packing.sentences()).into_par_iter();
        let by_rank: Vec<_> = ranks.map_init(Workspace::default, log_z).collect();
        let log_z = packing.in_order(by_rank).iter().sum();
        loss_from(log_z, self.expected_score(emissions, teacher))
    }

    /// [`CrfParams::distillation_loss`], and the gradients of `scale` times it. It overwrites
    /// `d_emissions`. An infinite loss has no gradient, and a NaN has NaN.
    pub(crate) fn distillation_loss_and_gradients<C: Float>(
        &self,
        packing: &Packing,
        emissions: ArrayView2<'_, F>,
        teacher: &ExpectedCounts<C>,
        scale: F,
        mut d_emissions: ArrayViewMut2<'_, F>,
    ) -> (f64, CrfGradients<F>) {
        // The student's own expected counts. Its marginals go where their gradients will be.
        let (log_z, mut sums) = sum_over_sentences(
            packing,
            d_emissions.view_mut(),
            |out, sums, memory: &mut LossWorkspace<F>| {
                let emissions = SentenceRows::packed(emissions, packing, out.rank);
                let student = self.forward_backward(emissions, &mut memory.model, true);
                out.value = student.log_z();
                if out.value.is_finite() {
                    let student = Target::Distribution(student);
                    add_counts(&student, &mut out.rows, sums, &mut memory.product);
                }
            },
        );
        let loss = loss_from(log_z.iter().sum(), self.expected_score(emissions, teacher));
        if !loss.is_finite() {
            let gradient = if loss.is_nan() { f64::NAN } else { 0.0 };
            d_emissions.fill(F::of(gradient));
            sums.fill(gradient);
            return (loss, sums.to_gradients());
        }

        // Each gradient is the student's count less the teacher's.
        Zip::from(d_emissions).and(&teacher.marginals).for_each(|gamma, &teacher_gamma| {
            *gamma = scale * (*gamma - F::of(teacher_gamma.wide()));
        });
        subtract_and_scale(&mut sums.transitions, &teacher.transitions, scale.wide());
        subtract_and_scale(&mut sums.start, &teacher.start, scale.wide());
        subtract_and_scale(&mut sums.end, &teacher.end, scale.wide());
        (loss, sums.to_gradients())
    }

    /// The loss of each sentence on its own, and the gradients of Σ weight · loss, all in the
    /// caller's order. It is an error if the teacher has no path through a sentence.
    pub(crate) fn weighted_distillation_gradients(
        &self,
        packing: &Packing,
        emissions: ArrayView2<'_, F>,
        teacher: &PackedTeacher<'_, F>,
        weights: &[F],
        d_emissions: ArrayViewMut2<'_, F>,
    ) -> Result<(Vec<f64>, CrfGradients<F>)> {
        let (losses, sums) =
            sum_over_sentences(packing, d_emissions, |out, sums, memory: &mut LossWorkspace<F>| {
                let emissions = SentenceRows::packed(emissions, packing, out.rank);
                let weight = weights[packing.order()[out.rank]];
                let target = teacher.sentence(packing, out.rank, &mut memory.target);
                if !target.exists() {
                    out.value = f64::NAN;
                    return;
                }
                let mut counts = ScoreSums::zeros(self.tags());
                add_counts(&target, &mut out.rows, &mut counts, &mut memory.product);
                let expected_score = self.expected_sentence_score(emissions, &out.rows, &counts);

                let student = self.forward_backward(emissions, &mut memory.model, true);
                out.value = loss_from(student.log_z(), expected_score);
                differentiate(&student, &target, weight, out, sums, &mut memory.product);
            });
        check_teacher_has_paths(&losses)?;
        Ok((losses, sums.to_gradients()))
    }

    /// ⟨counts, scores⟩ of a batch
    fn expected_score<C: Float>(
        &self,
        emissions: ArrayView2<'_, F>,
        counts: &ExpectedCounts<C>,
    ) -> f64 {
        assert_eq!(counts.marginals.dim(), emissions.dim(), "the counts are of another batch");
        dot(&counts.marginals, emissions)
            + dot(&counts.transitions, &self.transitions)
            + dot(&counts.start, &self.start)
            + dot(&counts.end, &self.end)
    }

    /// ⟨counts, scores⟩ of one sentence
    fn expected_sentence_score(
        &self,
        emissions: Emissions<'_, F>,
        marginals: &[&mut [F]],
        counts: &ScoreSums,
    ) -> f64 {
        let by_token = marginals.iter().zip(emissions.iter());
        by_token.map(|(gamma, scores)| dot(&**gamma, scores)).sum::<f64>()
            + dot(&counts.transitions, &self.transitions)
            + dot(&counts.start, &self.start)
            + dot(&counts.end, &self.end)
    }
}

/// Writes a sentence's marginals, and adds its other expected counts to `sums`.
fn add_counts<F: Float>(
    paths: &Target<'_, F>,
    marginals: &mut [&mut [F]],
    sums: &mut ScoreSums,
    product: &mut ProductWorkspace<F>,
) {
    for (t, row) in marginals.iter_mut().enumerate() {
        paths.write_marginals(t, row);
    }
    paths.add_transition_counts(1.0, &mut sums.transitions, product);
    sums.add_edges(marginals);
}

/// Σ count · score. What is never used adds nothing, even if it is forbidden.
fn dot<'c, 's, C: Float, F: Float>(
    counts: impl IntoIterator<Item = &'c C>,
    scores: impl IntoIterator<Item = &'s F>,
) -> f64 {
    let mut sum = 0.0;
    for (&count, &score) in counts.into_iter().zip(scores) {
        if count != C::zero() {
            sum += count.wide() * score.wide();
        }
    }
    sum
}

/// `sums = scale · (sums - counts)`
fn subtract_and_scale<'a, C: Float>(
    sums: &mut [f64],
    counts: impl IntoIterator<Item = &'a C>,
    scale: f64,
) {
    for (sum, count) in sums.iter_mut().zip(counts) {
        *sum = scale * (*sum - count.wide());
    }
}

/// A sentence through which the teacher has no path is marked by a NaN.
fn check_teacher_has_paths(values: &[f64]) -> Result<()> {
    match values.iter().position(|value| value.is_nan()) {
        Some(i) => Err(Error::NoPath(format!(
            "the teacher has no legal path through sentence {i} that its gold labels allow"
        ))),
        None => Ok(()),
    }
}
