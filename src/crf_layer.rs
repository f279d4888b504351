//! The public face of the CRF: checked arguments, a matrix for each sentence, and either device.

use std::fmt;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis};
use rayon::prelude::*;

use crate::crf::inputs::{self, Gold};
use crate::crf::is_score;
use crate::crf::{CrfParams, Emissions, MAX_NBEST, Path, Posterior, Workspace};
use crate::cuda::crf::GpuCrf;
use crate::cuda::crf::transfer::OnGpu;
use crate::math::{Float, Packing};
use crate::{Device, Error, Result};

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
/// let crf = Crf::<f32>::zeros(3)?.constrained(Scheme::Bio.rule(&["O", "B-X", "I-X"])?);
/// let emissions = array![[2.0, 1.0, 0.0], [0.0, 0.0, 5.0]];
/// assert_eq!(crf.decode(&[emissions.view()])?[0].tags, [1, 2]);
///
/// let gradients = crf.gradients(&[emissions.view()], &[Gold::Tags(&[0, 0])])?;
/// assert!(gradients.losses[0] > 4.0 && gradients.emissions[0][[1, 2]] > 0.9);
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
pub struct Crf<F = f32> {
    chain: CrfParams<F>,
    device: Device,
}

/// The losses of a batch, and the gradients of their sum.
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
        let tags = Self::check_tags(start.len())?;
        if transitions.dim() != (tags, tags) || end.len() != tags {
            return Err(Error::Input(format!(
                "for {tags} start scores, expected {tags} end scores and transitions of shape \
                 [{tags}, {tags}], but found {} and {:?}",
                end.len(),
                transitions.shape()
            )));
        }
        let chain = CrfParams::new(transitions, start, end);
        if !chain.valid {
            return Err(Error::Input(
                "a transition, start or end score is NaN or plus infinity".into(),
            ));
        }
        Ok(Self { chain, device: Device::Cpu })
    }

    /// A CRF whose scores are all 0.
    ///
    /// # Errors
    ///
    /// If there are no tags or too many.
    pub fn zeros(tags: usize) -> Result<Self> {
        let zeros = Array2::zeros((Self::check_tags(tags)?, tags));
        Self::new(zeros.view(), zeros.row(0), zeros.row(0))
    }

    fn check_tags(tags: usize) -> Result<usize> {
        let message = || format!("expected from 1 to {} tags, but found {tags}", Self::MAX_TAGS);
        (1..=Self::MAX_TAGS).contains(&tags).then_some(tags).ok_or_else(|| Error::Input(message()))
    }

    /// Forbids each step `(from, to)` that `allows` does not. `None` is the edge of the sentence.
    /// [`Scheme::rule`](crate::Scheme::rule) gives such a function.
    #[must_use]
    pub fn constrained(self, allows: impl Fn(Option<usize>, Option<usize>) -> bool) -> Self {
        let score = |score: F, from, to| if allows(from, to) { score } else { F::neg_infinity() };
        let (chain, tags) = (&self.chain, self.tags());
        let steps = |(i, j)| score(chain.transitions[[i, j]], Some(i), Some(j));
        let start = Array1::from_shape_fn(tags, |j| score(chain.start[j], None, Some(j)));
        let end = Array1::from_shape_fn(tags, |i| score(chain.end[i], Some(i), None));
        let chain = CrfParams::new(
            Array2::from_shape_fn((tags, tags), steps).view(),
            start.view(),
            end.view(),
        );
        Self { chain, ..self }
    }

    /// Moves it to a device. A method says so if it always runs on the CPU.
    ///
    /// # Errors
    ///
    /// If the device is missing, or is a GPU and there are more than 1,024 tags or `F` is not `f32`.
    pub fn on(self, device: Device) -> Result<Self> {
        if device == Device::Cuda {
            if size_of::<F>() != size_of::<f32>() {
                return Err(Error::Device("the cuda device computes in f32, not in f64".into()));
            }
            GpuCrf::load(self.tags())?;
        }
        Ok(Self { device, ..self })
    }

    /// The number of tags.
    pub fn tags(&self) -> usize {
        self.chain.tags()
    }

    /// log Z of each sentence; minus infinity if it has no path.
    ///
    /// # Errors
    ///
    /// If a sentence has not a column for each tag, a score is NaN or plus infinity, or the device
    /// fails.
    pub fn log_partitions(&self, emissions: &[ArrayView2<F>]) -> Result<Vec<f64>> {
        let (packing, scores) = self.pack(emissions)?;
        match self.device {
            Device::Cpu => Ok(self.each_posterior(&packing, &scores, false, |p| p.log_z())),
            Device::Cuda => OnGpu::new(&self.chain, &packing, &scores)?.log_partitions(),
        }
    }

    /// Minus the log probability of each sentence's gold; infinity if no legal path meets it.
    ///
    /// # Errors
    ///
    /// As for [`log_partitions`](Self::log_partitions), or if the gold does not fit the sentences.
    pub fn losses(&self, emissions: &[ArrayView2<F>], gold: &[Gold]) -> Result<Vec<f64>> {
        let (packing, scores) = self.pack(emissions)?;
        let allowed = inputs::pack_gold(&packing, gold, self.tags())?;
        match self.device {
            Device::Cpu => Ok(self.chain.losses(&packing, scores.view(), allowed.view())),
            Device::Cuda => OnGpu::new(&self.chain, &packing, &scores)?.losses(allowed.view()),
        }
    }

    /// The losses, and the gradients of their sum.
    ///
    /// # Errors
    ///
    /// As for [`losses`](Self::losses).
    pub fn gradients(&self, emissions: &[ArrayView2<F>], gold: &[Gold]) -> Result<Gradients<F>> {
        self.differentiate(emissions, gold, None)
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
        self.differentiate(emissions, gold, Some(weights))
    }

    fn differentiate(
        &self,
        emissions: &[ArrayView2<F>],
        gold: &[Gold],
        weights: Option<&[F]>,
    ) -> Result<Gradients<F>> {
        let (packing, scores) = self.pack(emissions)?;
        let allowed = inputs::pack_gold(&packing, gold, self.tags())?;
        let (mut d, ones) = (Array2::zeros(scores.dim()), vec![F::one(); emissions.len()]);
        let (losses, own) = if self.device == Device::Cuda && weights.is_none() {
            OnGpu::new(&self.chain, &packing, &scores)?.gradients(allowed.view(), d.view_mut())?
        } else {
            let weights = weights.unwrap_or(&ones);
            self.chain.weighted_gradients(
                &packing,
                scores.view(),
                allowed.view(),
                weights,
                d.view_mut(),
            )
        };
        let emissions = inputs::unpack(&packing, &d);
        Ok(Gradients {
            losses,
            emissions,
            transitions: own.transitions,
            start: own.start,
            end: own.end,
        })
    }

    /// The best path of each sentence, by Viterbi. Where tags tie, the lower wins.
    ///
    /// # Errors
    ///
    /// As for [`log_partitions`](Self::log_partitions), or if a sentence has no path.
    pub fn decode(&self, emissions: &[ArrayView2<F>]) -> Result<Vec<Path>> {
        let (packing, scores) = self.pack(emissions)?;
        inputs::with_paths(match self.device {
            Device::Cpu => {
                each(&packing, &scores, |rows, workspace| self.chain.viterbi(rows, workspace))
            }
            Device::Cuda => OnGpu::new(&self.chain, &packing, &scores)?.decode()?,
        })
    }

    /// For each sentence, the probability of each tag at each token.
    ///
    /// # Errors
    ///
    /// As for [`decode`](Self::decode).
    pub fn marginals(&self, emissions: &[ArrayView2<F>]) -> Result<Vec<Array2<F>>> {
        let (packing, scores) = self.pack(emissions)?;
        let own = |p: Posterior<F>| p.log_z().is_finite().then(|| p.marginals().to_owned());
        inputs::with_paths(match self.device {
            Device::Cpu => self.each_posterior(&packing, &scores, true, own),
            Device::Cuda => OnGpu::new(&self.chain, &packing, &scores)?.marginals()?,
        })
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
            return Err(Error::Input(format!(
                "n-best is {count}, but must be from 1 to {MAX_NBEST}"
            )));
        }
        let (packing, scores) = self.pack(emissions)?;
        inputs::with_paths(each(&packing, &scores, |rows, workspace| {
            let paths = self.chain.nbest(rows, count, workspace);
            let posterior = self.chain.posterior(rows, workspace);
            let probabilities: Vec<_> =
                paths.iter().map(|path| posterior.probability(path)).collect();
            (!paths.is_empty()).then(|| paths.into_iter().zip(probabilities).collect())
        }))
    }

    /// The entropy of each sentence's distribution over paths, in nats. It runs on the CPU.
    ///
    /// # Errors
    ///
    /// As for [`decode`](Self::decode).
    pub fn entropies(&self, emissions: &[ArrayView2<F>]) -> Result<Vec<f64>> {
        let (packing, scores) = self.pack(emissions)?;
        let entropy = |p: Posterior<F>| p.log_z().is_finite().then(|| p.entropy());
        inputs::with_paths(self.each_posterior(&packing, &scores, false, entropy))
    }

    fn pack(&self, emissions: &[ArrayView2<F>]) -> Result<(Packing, Array2<F>)> {
        let packing = Packing::new(emissions.iter().map(|sentence| sentence.len_of(Axis(0))));
        let scores = inputs::pack(&packing, emissions, self.tags())?;
        if !scores.fold(true, |all, &score| all & is_score(score)) {
            let at = |(i, rows): (usize, &ArrayView2<F>)| {
                Some((i, rows.indexed_iter().find(|&(_, &score)| !is_score(score))?.0.0))
            };
            let (sentence, token) = emissions.iter().enumerate().find_map(at).unwrap_or_default();
            let message = format!(
                "an emission of token {token} of sentence {sentence} is NaN or plus infinity"
            );
            return Err(Error::Input(message));
        }
        Ok((packing, scores))
    }

    fn each_posterior<R: Send>(
        &self,
        packing: &Packing,
        scores: &Array2<F>,
        with_marginals: bool,
        read: impl Fn(Posterior<F>) -> R + Sync,
    ) -> Vec<R> {
        each(packing, scores, |rows, workspace| {
            read(self.chain.forward_backward(rows, workspace, with_marginals))
        })
    }
}

/// What `job` makes of each sentence, in the caller's order, on all threads.
fn each<F: Float, R: Send>(
    packing: &Packing,
    scores: &Array2<F>,
    job: impl Fn(Emissions<F>, &mut Workspace<F>) -> R + Sync,
) -> Vec<R> {
    let job =
        |workspace: &mut _, rank| job(Emissions::packed(scores.view(), packing, rank), workspace);
    let ranks = (0..packing.sentences()).into_par_iter().with_min_len(4);
    packing.in_order(ranks.map_init(Workspace::default, job).collect::<Vec<_>>())
}

impl<F: Float> fmt::Debug for Crf<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Crf")
            .field("tags", &self.tags())
            .field("device", &self.device)
            .finish_non_exhaustive()
    }
}
