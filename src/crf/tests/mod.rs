//! The recurrences on each instruction set. `tests/it/crf` has the same for the public layer.

mod distillation;
mod enumeration;
#[path = "../../../tests/it/crf/oracle.rs"]
mod oracle;
mod reference;
mod stability;

use ndarray::{Array2, Axis};

use super::{CrfGradients, CrfParams};
use crate::math::{Float, Packing};
use oracle::Case;

/// A case as a packed batch, in the precision `F`.
struct Batch<F> {
    params: CrfParams<F>,
    packing: Packing,
    emissions: Array2<F>,
    allowed: Array2<bool>,
    /// The rows of each sentence.
    rows: Vec<Vec<usize>>,
}

/// A summed loss with its gradients, in `f64` and with a matrix for each sentence.
#[derive(Debug, PartialEq)]
struct Differentiated {
    loss: f64,
    emissions: Vec<Array2<f64>>,
    scores: CrfGradients<f64>,
}

fn params_of<F: Float>(case: &Case) -> CrfParams<F> {
    CrfParams::new(case.transitions.view(), case.start.view(), case.end.view()).map(F::of)
}

impl<F: Float> Batch<F> {
    fn new(case: &Case) -> Self {
        let packing = Packing::new(case.emissions.iter().map(Array2::nrows));
        let shape = (packing.rows(), case.start.len());
        let rows = packing.unpack(&Vec::from_iter(0..packing.rows()));
        let mut emissions = Array2::zeros(shape);
        let mut allowed = Array2::default(shape);
        for (sentence, rows) in rows.iter().enumerate() {
            for (t, &row) in rows.iter().enumerate() {
                emissions.row_mut(row).assign(&case.emissions[sentence].row(t).mapv(F::of));
                allowed.row_mut(row).assign(&case.allowed[sentence].row(t));
            }
        }
        Self { params: params_of(case), packing, emissions, allowed, rows }
    }

    fn unpack(&self, packed: &Array2<F>) -> Vec<Array2<f64>> {
        self.rows.iter().map(|rows| packed.select(Axis(0), rows).mapv(F::wide)).collect()
    }

    /// A matrix for the gradient of the emissions, full of what must be overwritten.
    fn stale_gradient(&self) -> Array2<F> {
        Array2::from_elem(self.emissions.dim(), F::of(7.0))
    }

    fn result(&self, loss: f64, d: &Array2<F>, scores: CrfGradients<F>) -> Differentiated {
        let scores = CrfGradients {
            transitions: scores.transitions.mapv(F::wide),
            start: scores.start.mapv(F::wide),
            end: scores.end.mapv(F::wide),
        };
        Differentiated { loss, emissions: self.unpack(d), scores }
    }

    /// The loss of the gold labels.
    fn differentiate(&self) -> Differentiated {
        let emissions = self.emissions.view();
        let allowed = self.allowed.view();
        let mut d = self.stale_gradient();
        let (loss, scores) = self.params.loss_and_gradients(
            &self.packing,
            emissions,
            allowed,
            F::one(),
            d.view_mut(),
        );
        assert!(loss.is_nan() || self.params.loss(&self.packing, emissions, allowed) == loss);
        self.result(loss, &d, scores)
    }
}

impl Differentiated {
    fn zeros(tags: usize) -> Self {
        let scores = CrfGradients::from_rows(Array2::zeros((tags + 2, tags)));
        Self { loss: 0.0, emissions: Vec::new(), scores }
    }

    /// Adds a sentence.
    fn add(&mut self, loss: f64, d_emissions: Array2<f64>, d_transitions: &Array2<f64>) {
        self.loss += loss;
        self.scores.transitions += d_transitions;
        if let Some(last) = d_emissions.nrows().checked_sub(1) {
            self.scores.start += &d_emissions.row(0);
            self.scores.end += &d_emissions.row(last);
        }
        self.emissions.push(d_emissions);
    }

    #[track_caller]
    fn assert_gradients_near(&self, expected: &Self, epsilon: f64) {
        use approx::assert_abs_diff_eq;

        assert_eq!(self.emissions.len(), expected.emissions.len());
        for (found, expected) in self.emissions.iter().zip(&expected.emissions) {
            assert_abs_diff_eq!(found, expected, epsilon = epsilon);
        }
        assert_abs_diff_eq!(
            self.scores.transitions,
            expected.scores.transitions,
            epsilon = epsilon
        );
        assert_abs_diff_eq!(self.scores.start, expected.scores.start, epsilon = epsilon);
        assert_abs_diff_eq!(self.scores.end, expected.scores.end, epsilon = epsilon);
    }

    /// Compares each gradient with the central finite difference of `loss` around `case`.
    fn assert_equals_finite_differences(&self, case: &Case, loss: impl Fn(&Case) -> f64) {
        const STEP: f64 = 1e-5;
        let check = |derived: f64, score: &dyn Fn(&mut Case) -> &mut f64| {
            let loss_with = |shift: f64| {
                let mut shifted = case.clone();
                *score(&mut shifted) += shift;
                loss(&shifted)
            };
            let measured = (loss_with(STEP) - loss_with(-STEP)) / (2.0 * STEP);
            approx::assert_relative_eq!(derived, measured, epsilon = 1e-8, max_relative = 1e-6);
        };
        for (sentence, d_emissions) in self.emissions.iter().enumerate() {
            for (index, &derived) in d_emissions.indexed_iter() {
                check(derived, &|case| &mut case.emissions[sentence][index]);
            }
        }
        for (index, &derived) in self.scores.transitions.indexed_iter() {
            check(derived, &|case| &mut case.transitions[index]);
        }
        for tag in 0..case.start.len() {
            check(self.scores.start[tag], &|case| &mut case.start[tag]);
            check(self.scores.end[tag], &|case| &mut case.end[tag]);
        }
    }
}

/// The rounding error that scores of up to ± `size` may leave in a result.
fn tolerance<F: Float>(size: f64) -> f64 {
    8.0 * F::epsilon().wide() * (size + 10.0)
}
