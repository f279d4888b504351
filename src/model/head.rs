//! The CRF on top of the emissions: its tensors, and the loss.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};

use crate::crf::CrfParams;
use crate::features::Batch;
use crate::math::Float;
use crate::nn::{Initial, Parameter, StoredWeights, TensorSpec};

/// Gradients below this become 0. A confident model has some whose products would be subnormal.
const NEGLIGIBLE: f64 = 1e-15;

/// The description of the CRF. A softmax is the same with its scores frozen at 0.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Head {
    pub tags: usize,
    pub frozen: bool,
    /// `[from * tags + to]`. What is not allowed scores minus infinity, whatever its weight.
    pub can_follow: Vec<bool>,
    pub can_start: Vec<bool>,
    pub can_end: Vec<bool>,
}

impl Head {
    pub(crate) const TENSOR_NAMES: [&str; 3] =
        ["crf.transitions", "crf.start_transitions", "crf.end_transitions"];

    pub(crate) fn tensors(&self) -> [TensorSpec; 3] {
        let initial = if self.frozen { Initial::Constant(0.0) } else { Initial::Uniform(0.1) };
        let tensor = |name, shape: &[usize]| TensorSpec {
            frozen: self.frozen,
            ..TensorSpec::new(name, shape, initial)
        };
        let [transitions, start, end] = Self::TENSOR_NAMES;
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
}

/// A [`Head`] with its weights. Its target is a batch's teacher, or else the allowed tags.
pub(crate) struct CrfHead<F> {
    pub spec: Head,
    /// Transition, start and end scores.
    pub scores: [Parameter<F>; 3],
}

impl<F: Float> CrfHead<F> {
    pub(super) fn new(spec: &Head, stored: StoredWeights<F>) -> Self {
        Self { spec: spec.clone(), scores: spec.tensors().map(|tensor| stored.parameter(tensor)) }
    }

    pub(crate) fn chain(&self) -> CrfParams<F> {
        self.spec.chain(self.scores.each_ref().map(|scores| &scores.value), 1.0)
    }

    /// The batch's summed loss.
    pub(crate) fn loss(&self, batch: &Batch, emissions: ArrayView2<F>) -> f64 {
        match &batch.teacher {
            Some(teacher) => self.chain().distillation_loss(&batch.packing, emissions, teacher),
            None => self.chain().loss(&batch.packing, emissions, batch.allowed.view()),
        }
    }

    /// The batch's summed loss. The emissions and the scores get the gradient of `scale` times that.
    pub(super) fn loss_and_gradients(
        &mut self,
        batch: &Batch,
        emissions: ArrayView2<F>,
        scale: F,
        mut d_emissions: ArrayViewMut2<F>,
    ) -> f64 {
        let crf = self.chain();
        let packing = &batch.packing;
        let out = d_emissions.view_mut();
        let (loss, d) = match &batch.teacher {
            Some(teacher) => {
                crf.distillation_loss_and_gradients(packing, emissions, teacher, scale, out)
            }
            None => crf.loss_and_gradients(packing, emissions, batch.allowed.view(), scale, out),
        };
        d_emissions.mapv_inplace(|d| if d.abs() < F::of(NEGLIGIBLE) { F::zero() } else { d });

        let [transitions, start, end] = self.scores.each_mut().map(|p| p.new_gradient().view_mut());
        d.transitions.assign_to(transitions);
        d.start.insert_axis(Axis(0)).assign_to(start);
        d.end.insert_axis(Axis(0)).assign_to(end);
        loss
    }
}
