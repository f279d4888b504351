//! [`Crf`], the conditional random field as a layer for anybody's network.

use std::fmt;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2};

use super::backend::{Batch, check_device};
use crate::crf::{CrfGradients, CrfParams, Gold, MAX_NBEST, Path, inputs};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::math::Float;
use crate::tags::Scheme;

/// A linear-chain conditional random field, for emissions from any source.
///
/// A path `y` through a sentence with emissions `E`, a row a token and a column a tag, scores
///
/// ```text
/// start[y₀] + Σₜ E[t, yₜ] + Σₜ transitions[yₜ₋₁, yₜ] + end[y_last]
/// ```
///
/// and its probability is the exponential of that, over the sum Z of the same for all paths. Minus
/// infinity forbids. Results are exact for any other finite scores, however large.
///
/// Each method takes a batch, in which sentences may have any length, 0 included.
///
/// # Example
///
/// ```
/// use bilstm_crf::ndarray::array;
/// use bilstm_crf::{Crf, Gold, Scheme};
///
/// let crf = Crf::<f32>::zeros(3)?.with_scheme(Scheme::Bio, &["O", "B-X", "I-X"])?;
/// let emissions = array![[2.0, 1.0, 0.0], [0.0, 0.0, 5.0]];
/// assert_eq!(crf.decode(&[emissions.view()])?[0].tags, [1, 2]);
///
/// let gradients = crf.gradients(&[emissions.view()], &[Gold::Tags(&[0, 0])])?;
/// assert!(gradients.losses[0] > 4.0 && gradients.emissions[0][[1, 2]] > 0.9);
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
pub struct Crf<F = f32> {
    params: CrfParams<F>,
    device: Device,
}

/// The losses of a batch, and the gradients of their sum.
///
/// # Example
///
/// A step of gradient descent on the CRF's own scores:
///
/// ```
/// use bilstm_crf::ndarray::Array2;
/// use bilstm_crf::{Crf, Gold};
///
/// let crf = Crf::<f32>::zeros(2)?;
/// let emissions = Array2::zeros((3, 2));
/// let gradients = crf.gradients(&[emissions.view()], &[Gold::Tags(&[0, 1, 0])])?;
///
/// let transitions = &crf.transitions() - 0.5 * gradients.transitions;
/// let start = &crf.start() - 0.5 * gradients.start;
/// let end = &crf.end() - 0.5 * gradients.end;
/// let crf = Crf::new(transitions.view(), start.view(), end.view())?;
/// assert_eq!(crf.decode(&[emissions.view()])?[0].tags, [0, 1, 0]);
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Gradients<F = f32> {
    /// As [`Crf::losses`] gives them. An infinite one adds nothing to the gradients.
    pub losses: Vec<f64>,
    /// For each sentence, shaped like its emissions.
    pub emissions: Vec<Array2<F>>,
    /// As `[from, to]`.
    pub transitions: Array2<F>,
    /// By tag.
    pub start: Array1<F>,
    /// By tag.
    pub end: Array1<F>,
}

impl<F> Gradients<F> {
    pub(super) fn new(losses: Vec<f64>, emissions: Vec<Array2<F>>, own: CrfGradients<F>) -> Self {
        Self { losses, emissions, transitions: own.transitions, start: own.start, end: own.end }
    }
}

impl<F: Float> Crf<F> {
    /// The most tags that it may have.
    pub const MAX_TAGS: usize = 4096;

    /// A CRF with these scores. `transitions` is `[from, to]`.
    ///
    /// # Errors
    ///
    /// If the shapes disagree, there are no tags or too many, or a score is NaN or plus infinity.
    pub fn new(
        transitions: ArrayView2<F>,
        start: ArrayView1<F>,
        end: ArrayView1<F>,
    ) -> Result<Self> {
        let tags = start.len();
        Self::check_tags(tags)?;
        if transitions.dim() != (tags, tags) || end.len() != tags {
            return Err(Error::input(format!(
                "for {tags} start scores, expected {tags} end scores and transitions of shape \
                 [{tags}, {tags}], but found {} and {:?}",
                end.len(),
                transitions.shape()
            )));
        }
        let params = CrfParams::new(transitions, start, end);
        if !params.valid {
            return Err(Error::input("a transition, start or end score is NaN or plus infinity"));
        }
        Ok(Self { params, device: Device::Cpu })
    }

    /// A CRF whose scores are all 0.
    ///
    /// # Errors
    ///
    /// If there are no tags or too many.
    pub fn zeros(tags: usize) -> Result<Self> {
        Self::check_tags(tags)?;
        let zeros = Array2::zeros((tags, tags));
        Self::new(zeros.view(), zeros.row(0), zeros.row(0))
    }

    fn check_tags(tags: usize) -> Result<()> {
        if !(1..=Self::MAX_TAGS).contains(&tags) {
            let message = format!("expected from 1 to {} tags, but found {tags}", Self::MAX_TAGS);
            return Err(Error::input(message));
        }
        Ok(())
    }

    /// Forbids each step `(from, to)` that `allows` does not. `None` is the edge of the sentence.
    /// For a tag scheme, use [`with_scheme`](Self::with_scheme).
    #[must_use]
    pub fn constrained(self, allows: impl Fn(Option<usize>, Option<usize>) -> bool) -> Self {
        let CrfParams { mut transitions, mut start, mut end, .. } = self.params;
        for tag in 0..start.len() {
            if !allows(None, Some(tag)) {
                start[tag] = F::neg_infinity();
            }
            if !allows(Some(tag), None) {
                end[tag] = F::neg_infinity();
            }
        }
        for ((from, to), score) in transitions.indexed_iter_mut() {
            if !allows(Some(from), Some(to)) {
                *score = F::neg_infinity();
            }
        }
        let params = CrfParams::new(transitions.view(), start.view(), end.view());
        Self { params, device: self.device }
    }

    /// Forbids each step that `scheme` does not allow between tags with these names.
    ///
    /// # Errors
    ///
    /// If there is not a name for each tag, or one is neither `O` nor a tag of the scheme.
    pub fn with_scheme<T: AsRef<str>>(self, scheme: Scheme, names: &[T]) -> Result<Self> {
        inputs::check_count("names of tags", self.tags(), names.len())?;
        Ok(self.constrained(scheme.rule(names)?))
    }

    /// Moves it to a device. A method says so if it always runs on the CPU.
    ///
    /// # Errors
    ///
    /// If the device is missing, or is a GPU and there are more than 1,024 tags or `F` is not `f32`.
    pub fn on(self, device: Device) -> Result<Self> {
        check_device::<F>(device, self.tags())?;
        Ok(Self { device, ..self })
    }

    /// The number of tags.
    pub fn tags(&self) -> usize {
        self.params.tags()
    }

    /// The transition scores, as `[from, to]`. A forbidden step has minus infinity.
    pub fn transitions(&self) -> ArrayView2<'_, F> {
        self.params.transitions.view()
    }

    /// The score of each tag at the first token.
    pub fn start(&self) -> ArrayView1<'_, F> {
        self.params.start.view()
    }

    /// The score of each tag at the last token.
    pub fn end(&self) -> ArrayView1<'_, F> {
        self.params.end.view()
    }

    /// Where it computes.
    pub fn device(&self) -> Device {
        self.device
    }

    pub(crate) fn params(&self) -> &CrfParams<F> {
        &self.params
    }

    /// log Z of each sentence; minus infinity if it has no path.
    ///
    /// # Errors
    ///
    /// If a sentence has not a column for each tag, a score is NaN or plus infinity, or the device
    /// fails.
    pub fn log_partitions(&self, emissions: &[ArrayView2<F>]) -> Result<Vec<f64>> {
        let batch = Batch::new(&self.params, emissions)?;
        batch.on(self.device)?.log_partitions()
    }

    /// Minus the log probability of each sentence's gold; infinity if no legal path meets it.
    ///
    /// # Errors
    ///
    /// As for [`log_partitions`](Self::log_partitions), or if the gold does not fit the sentences.
    pub fn losses(&self, emissions: &[ArrayView2<F>], gold: &[Gold]) -> Result<Vec<f64>> {
        let batch = Batch::new(&self.params, emissions)?;
        let allowed = inputs::pack_gold(&batch.packing, gold, self.tags())?;
        batch.on(self.device)?.losses(allowed.view())
    }

    /// The losses, and the gradients of their sum.
    ///
    /// # Errors
    ///
    /// As for [`losses`](Self::losses).
    pub fn gradients(&self, emissions: &[ArrayView2<F>], gold: &[Gold]) -> Result<Gradients<F>> {
        let batch = Batch::new(&self.params, emissions)?;
        let allowed = inputs::pack_gold(&batch.packing, gold, self.tags())?;
        let mut d_emissions = Array2::zeros(batch.emissions.dim());
        let (losses, d_scores) =
            batch.on(self.device)?.gradients(allowed.view(), d_emissions.view_mut())?;
        Ok(Gradients::new(losses, inputs::unpack(&batch.packing, &d_emissions), d_scores))
    }

    /// The losses, and the gradients of their sum with a weight on each. It runs on the CPU.
    ///
    /// # Errors
    ///
    /// As for [`losses`](Self::losses), or if there is not a weight for each sentence.
    pub fn weighted_gradients(
        &self,
        emissions: &[ArrayView2<F>],
        gold: &[Gold],
        weights: &[F],
    ) -> Result<Gradients<F>> {
        inputs::check_count("weights", emissions.len(), weights.len())?;
        let batch = Batch::new(&self.params, emissions)?;
        let allowed = inputs::pack_gold(&batch.packing, gold, self.tags())?;
        let mut d_emissions = Array2::zeros(batch.emissions.dim());
        let (losses, d_scores) = self.params.weighted_gradients(
            &batch.packing,
            batch.emissions.view(),
            allowed.view(),
            weights,
            d_emissions.view_mut(),
        );
        Ok(Gradients::new(losses, inputs::unpack(&batch.packing, &d_emissions), d_scores))
    }

    /// The best path of each sentence, by Viterbi. Where tags tie, the lower wins.
    ///
    /// # Errors
    ///
    /// As for [`log_partitions`](Self::log_partitions), or if a sentence has no path.
    pub fn decode(&self, emissions: &[ArrayView2<F>]) -> Result<Vec<Path>> {
        let batch = Batch::new(&self.params, emissions)?;
        inputs::with_paths(batch.on(self.device)?.decode()?)
    }

    /// For each sentence, the probability of each tag at each token.
    ///
    /// # Errors
    ///
    /// As for [`decode`](Self::decode).
    pub fn marginals(&self, emissions: &[ArrayView2<F>]) -> Result<Vec<Array2<F>>> {
        let batch = Batch::new(&self.params, emissions)?;
        inputs::with_paths(batch.on(self.device)?.marginals()?)
    }

    /// The `count` best paths of each sentence, or all if they are fewer, each with its probability
    /// among all paths. It runs on the CPU.
    ///
    /// # Errors
    ///
    /// As for [`decode`](Self::decode), or if `count` is 0 or above 1,000.
    pub fn nbest(
        &self,
        emissions: &[ArrayView2<F>],
        count: usize,
    ) -> Result<Vec<Vec<(Path, f64)>>> {
        if !(1..=MAX_NBEST).contains(&count) {
            return Err(Error::input(format!(
                "n-best is {count}, but must be from 1 to {MAX_NBEST}"
            )));
        }
        let batch = Batch::new(&self.params, emissions)?;
        inputs::with_paths(batch.map_sentences(|emissions, workspace| {
            let paths = self.params.nbest(emissions, count, workspace);
            if paths.is_empty() {
                return None;
            }
            let posterior = self.params.posterior(emissions, workspace);
            let probabilities: Vec<_> =
                paths.iter().map(|path| posterior.probability(path)).collect();
            Some(paths.into_iter().zip(probabilities).collect())
        }))
    }

    /// The entropy of each sentence's distribution over paths, in nats. It runs on the CPU.
    ///
    /// # Errors
    ///
    /// As for [`decode`](Self::decode).
    pub fn entropies(&self, emissions: &[ArrayView2<F>]) -> Result<Vec<f64>> {
        let batch = Batch::new(&self.params, emissions)?;
        inputs::with_paths(batch.map_sentences(|emissions, workspace| {
            let posterior = self.params.posterior(emissions, workspace);
            posterior.log_z().is_finite().then(|| posterior.entropy())
        }))
    }
}

impl<F: Float> Clone for Crf<F> {
    fn clone(&self) -> Self {
        Self { params: self.params.clone(), device: self.device }
    }
}

impl<F: Float> fmt::Debug for Crf<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Crf")
            .field("tags", &self.tags())
            .field("device", &self.device)
            .finish_non_exhaustive()
    }
}
