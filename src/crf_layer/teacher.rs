//! Knowledge distillation: one CRF learns another's distribution over whole paths.

use ndarray::{Array2, ArrayView2};

use super::backend::Batch;
use super::layer::{Crf, Gradients};
use crate::crf::{Gold, PackedTeacher, inputs};
use crate::error::{Error, Result};
use crate::math::Float;

/// What a student learns from in distillation: another CRF with the same tags, and its emissions
/// for the same sentences.
///
/// It gives each path `y` the probability `P'(y) ∝ exp(score(y) / temperature)`, among the paths
/// that the gold labels allow. So gold labels win where they exist, and the teacher fills in the
/// rest. For a fully labelled sentence the loss is that of [`Crf::losses`].
///
/// # Example
///
/// ```
/// use bilstm_crf::ndarray::array;
/// use bilstm_crf::{Crf, Teacher};
///
/// let crf = Crf::<f32>::zeros(2)?;
/// let student = array![[0.0, 0.0]];
/// let taught = array![[9f32.ln(), 0.0]];
/// let taught = [taught.view()];
/// let teacher = Teacher::new(&crf, &taught).temperature(2.0);
///
/// // The student gives the first tag 1/2, and the teacher, at this temperature, 3/4.
/// let gradients = crf.distillation_gradients(&[student.view()], &teacher)?;
/// assert!((gradients.emissions[0][[0, 0]] + 0.25).abs() < 1e-6);
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Teacher<'a, F: Float = f32> {
    crf: &'a Crf<F>,
    emissions: Vec<ArrayView2<'a, F>>,
    temperature: f64,
    gold: Option<Vec<Gold<'a>>>,
}

impl<'a, F: Float> Teacher<'a, F> {
    /// A teacher with a temperature of 1 and no gold labels.
    pub fn new(crf: &'a Crf<F>, emissions: &'a [ArrayView2<'_, F>]) -> Self {
        let emissions = emissions.iter().map(|sentence| sentence.view()).collect();
        Self { crf, emissions, temperature: 1.0, gold: None }
    }

    /// Divides the teacher's scores, and not the student's, by a number above 0. Above 1, its
    /// second choices weigh more; toward 0, only its best path is left.
    #[must_use]
    pub fn temperature(self, temperature: f64) -> Self {
        Self { temperature, ..self }
    }

    /// The gold labels of each sentence: [`Gold::Unknown`] for one that has none.
    #[must_use]
    pub fn gold(self, gold: &'a [Gold<'_>]) -> Self {
        let borrow = |gold: &'a Gold<'_>| match gold {
            Gold::Tags(tags) => Gold::Tags(tags),
            Gold::Allowed(mask) => Gold::Allowed(mask.view()),
            Gold::Unknown => Gold::Unknown,
        };
        Self { gold: Some(gold.iter().map(borrow).collect()), ..self }
    }

    /// Refuses a teacher that does not fit the student's tags and sentences.
    fn check(&self, tags: usize, student: &[ArrayView2<F>]) -> Result<()> {
        if !(self.temperature > 0.0 && self.temperature.is_finite()) {
            return Err(Error::input(format!(
                "the temperature is {}, but must be a finite number above 0",
                self.temperature
            )));
        }
        inputs::check_count("tags in the teacher", tags, self.crf.tags())?;
        inputs::check_count("sentences from the teacher", student.len(), self.emissions.len())?;
        for (i, (student, teacher)) in student.iter().zip(&self.emissions).enumerate() {
            if student.dim() != teacher.dim() {
                return Err(Error::input(format!(
                    "the teacher's emissions of sentence {i} should have the shape {:?}, but have \
                     {:?}",
                    student.shape(),
                    teacher.shape()
                )));
            }
        }
        Ok(())
    }
}

impl<F: Float> Crf<F> {
    /// For each sentence, the cross-entropy `-Σ_y P'(y) log P(y)` between the teacher's
    /// distribution over whole paths and this CRF's. It is exact, and infinite if the teacher
    /// expects a path that this CRF forbids. It runs on the CPU.
    ///
    /// # Errors
    ///
    /// As for [`losses`](Self::losses); or if the teacher has other tags or sentences, a temperature
    /// that is not above 0, or no legal path that a sentence's partial labels allow.
    pub fn distillation_losses(
        &self,
        emissions: &[ArrayView2<F>],
        teacher: &Teacher<F>,
    ) -> Result<Vec<f64>> {
        Ok(self.distillation_gradients(emissions, teacher)?.losses)
    }

    /// The distillation losses, and the gradients of their sum by this CRF's emissions and scores:
    /// its own marginals and expected transitions, less the teacher's. It runs on the CPU.
    ///
    /// # Errors
    ///
    /// As for [`distillation_losses`](Self::distillation_losses).
    pub fn distillation_gradients(
        &self,
        emissions: &[ArrayView2<F>],
        teacher: &Teacher<F>,
    ) -> Result<Gradients<F>> {
        self.weighted_distillation_gradients(emissions, teacher, &vec![F::one(); emissions.len()])
    }

    /// The distillation losses, and the gradients of their sum with a weight on each. It runs on
    /// the CPU.
    ///
    /// # Errors
    ///
    /// As for [`distillation_losses`](Self::distillation_losses), or if there is not a weight for
    /// each sentence.
    pub fn weighted_distillation_gradients(
        &self,
        emissions: &[ArrayView2<F>],
        teacher: &Teacher<F>,
        weights: &[F],
    ) -> Result<Gradients<F>> {
        inputs::check_count("weights", emissions.len(), weights.len())?;
        let Batch { params, packing, emissions: student } = Batch::new(self.params(), emissions)?;
        teacher.check(self.tags(), emissions)?;
        let taught = inputs::pack(&packing, &teacher.emissions, self.tags())
            .map_err(|error| Error::input(format!("in the teacher, {error}")))?;
        let allowed = match &teacher.gold {
            Some(gold) => Some(inputs::pack_gold(&packing, gold, self.tags())?),
            None => None,
        };

        let temperature = teacher.temperature;
        let allowed = allowed.as_ref().map(|mask| mask.view());
        let teacher = PackedTeacher::new(teacher.crf.params(), taught.view(), allowed, temperature);
        if !teacher.is_valid() {
            return Err(Error::input(format!(
                "the temperature {temperature:e} is so low that the teacher's scores overflow"
            )));
        }

        let mut d_emissions = Array2::zeros(student.dim());
        let (losses, d_scores) = params.weighted_distillation_gradients(
            &packing,
            student.view(),
            &teacher,
            weights,
            d_emissions.view_mut(),
        )?;
        Ok(Gradients::new(losses, inputs::unpack(&packing, &d_emissions), d_scores))
    }
}
