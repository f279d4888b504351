//! The CRFs on top of the emissions, one for each level: their tensors, and the loss.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

use crate::crf::{CrfGradients, CrfParams, ExpectedCounts};
use crate::features::Batch;
use crate::math::Float;
use crate::nn::{Initial, Parameter, StoredWeights, TensorSpec};

/// Gradients below this become 0. A confident model has some whose products would be subnormal.
const NEGLIGIBLE: f64 = 1e-15;

/// The description of the CRFs. A softmax is the same with its scores frozen at 0.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Head {
    /// Those of one level.
    pub tags: usize,
    /// Each has its own scores, and its own columns of the emissions.
    pub levels: usize,
    pub frozen: bool,
    /// `[from * tags + to]`. What is not allowed scores minus infinity, whatever its weight.
    pub can_follow: Vec<bool>,
    pub can_start: Vec<bool>,
    pub can_end: Vec<bool>,
}

impl Head {
    /// What the name of each of its tensors starts with.
    pub(crate) const PREFIX: &str = "crf.";

    /// Those of the transition, start and end scores of a level, counted from 0.
    pub(crate) fn tensor_names(level: usize) -> [String; 3] {
        let number = if level == 0 { String::new() } else { format!("{}.", level + 1) };
        ["transitions", "start_transitions", "end_transitions"]
            .map(|name| format!("{}{number}{name}", Self::PREFIX))
    }

    /// The width of the emissions.
    pub(crate) fn outputs(&self) -> usize {
        self.levels * self.tags
    }

    pub(crate) fn columns(&self, level: usize) -> Range<usize> {
        level * self.tags..(level + 1) * self.tags
    }

    /// One level's part of values that have a column for each output.
    pub(crate) fn of_level<'a, T>(
        &self,
        values: ArrayView2<'a, T>,
        level: usize,
    ) -> ArrayView2<'a, T> {
        values.slice_move(s![.., self.columns(level)])
    }

    pub(crate) fn tensors(&self, level: usize) -> [TensorSpec; 3] {
        let initial = if self.frozen { Initial::Constant(0.0) } else { Initial::Uniform(0.1) };
        let tensor = |name, shape: &[usize]| TensorSpec {
            frozen: self.frozen,
            ..TensorSpec::new(name, shape, initial)
        };
        let [transitions, start, end] = Self::tensor_names(level);
        [
            tensor(transitions, &[self.tags, self.tags]),
            tensor(start, &[self.tags]),
            tensor(end, &[self.tags]),
        ]
    }

    /// The CRF with these tensors, divided by `temperature`.
    pub(crate) fn chain<F: Float>(
        &self,
        tensors: [&Array2<F>; 3],
        temperature: f64,
    ) -> CrfParams<F> {
        let scores = |weights: &Array2<F>, allowed: &[bool]| {
            Array2::from_shape_fn(weights.dim(), |(i, j)| match allowed[i * self.tags + j] {
                true => weights[[i, j]] / F::of(temperature),
                false => F::neg_infinity(),
            })
        };
        let [transitions, start, end] = tensors;
        let transitions = scores(transitions, &self.can_follow);
        let start = scores(start, &self.can_start);
        let end = scores(end, &self.can_end);
        CrfParams::new(transitions.view(), start.row(0), end.row(0))
    }

    /// The target of a batch with penalties: the level's own distribution over the allowed paths,
    /// once those are taken from its `emissions`. Held fixed, it gives the gradient of
    ///
    /// ```text
    /// log Z(E) - log Z'(E - penalties)
    /// ```
    ///
    /// `None` if the batch has none, or the scores have blown up, which the plain loss then shows.
    pub(crate) fn penalised_target<F: Float>(
        &self,
        batch: &Batch,
        level: usize,
        crf: &CrfParams<F>,
        emissions: ArrayView2<F>,
    ) -> Option<ExpectedCounts<F>> {
        let penalties = self.of_level(batch.penalties.as_ref()?.view(), level);
        let scores = &emissions - &penalties.mapv(|penalty| F::of(penalty.into()));
        let allowed = self.of_level(batch.allowed.view(), level);
        crf.expected_counts(&batch.packing, scores.view(), Some(allowed), 1.0).ok()
    }
}

/// A [`Head`] with its weights. Its target is a batch's teacher, or else the allowed tags.
pub(crate) struct CrfHead<F> {
    pub spec: Head,
    /// For each level, the transition, start and end scores.
    pub scores: Vec<[Parameter<F>; 3]>,
}

impl<F: Float> CrfHead<F> {
    pub(super) fn new(spec: &Head, stored: StoredWeights<F>) -> Self {
        let of_level = |level| spec.tensors(level).map(|tensor| stored.parameter(tensor));
        Self { spec: spec.clone(), scores: (0..spec.levels).map(of_level).collect() }
    }

    pub(crate) fn chain(&self, level: usize) -> CrfParams<F> {
        self.spec.chain(self.scores[level].each_ref().map(|scores| &scores.value), 1.0)
    }

    /// The batch's loss, summed over its sentences and the levels.
    pub(crate) fn loss(&self, batch: &Batch, emissions: ArrayView2<F>) -> f64 {
        let of_level = |level| {
            let (crf, own) = (self.chain(level), self.spec.of_level(emissions, level));
            let packing = &batch.packing;
            match (batch.teacher.get(level), self.spec.penalised_target(batch, level, &crf, own)) {
                (Some(teacher), _) => crf.distillation_loss(packing, own, teacher),
                (_, Some(target)) => crf.distillation_loss(packing, own, &target),
                _ => crf.loss(packing, own, self.spec.of_level(batch.allowed.view(), level)),
            }
        };
        (0..self.spec.levels).map(of_level).sum()
    }

    /// The same. The emissions and the scores get the gradient of `scale` times that.
    pub(super) fn loss_and_gradients(
        &mut self,
        batch: &Batch,
        emissions: ArrayView2<F>,
        scale: F,
        mut d_emissions: ArrayViewMut2<F>,
    ) -> f64 {
        let mut total = 0.0;
        for level in 0..self.spec.levels {
            let out = d_emissions.slice_mut(s![.., self.spec.columns(level)]);
            let own = self.spec.of_level(emissions, level);
            let (loss, d) = self.level_gradients(batch, level, own, scale, out);
            let scores = self.scores[level].each_mut();
            let [transitions, start, end] = scores.map(|own| own.new_gradient().view_mut());
            d.transitions.assign_to(transitions);
            d.start.insert_axis(Axis(0)).assign_to(start);
            d.end.insert_axis(Axis(0)).assign_to(end);
            total += loss;
        }
        d_emissions.mapv_inplace(|d| if d.abs() < F::of(NEGLIGIBLE) { F::zero() } else { d });
        total
    }

    fn level_gradients(
        &self,
        batch: &Batch,
        level: usize,
        emissions: ArrayView2<F>,
        scale: F,
        out: ArrayViewMut2<F>,
    ) -> (f64, CrfGradients<F>) {
        let (crf, packing) = (self.chain(level), &batch.packing);
        if let Some(teacher) = batch.teacher.get(level) {
            return crf.distillation_loss_and_gradients(packing, emissions, teacher, scale, out);
        }
        if let Some(target) = self.spec.penalised_target(batch, level, &crf, emissions) {
            return crf.distillation_loss_and_gradients(packing, emissions, &target, scale, out);
        }
        let allowed = self.spec.of_level(batch.allowed.view(), level);
        crf.loss_and_gradients(packing, emissions, allowed, scale, out)
    }
}
