//! Gradients against central finite differences.

use approx::relative_eq;
use ndarray::Array2;
use ndarray_rand::RandomExt;
use ndarray_rand::rand_distr::Uniform;
use rand::Rng;

use super::Parameter;
use crate::math::Float;

const STEP: f64 = 1e-5;

pub(crate) fn random(rows: usize, columns: usize, rng: &mut impl Rng) -> Array2<f64> {
    Array2::random_using((rows, columns), Uniform::new(-1.0, 1.0).unwrap(), rng)
}

/// Compares each value of `gradient` with (loss(x + ε) - loss(x - ε)) / 2ε. `loss_with(index, δ)`
/// gives the loss with δ added to that value of x.
pub(crate) fn compare(
    gradient: &Array2<f64>,
    mut loss_with: impl FnMut([usize; 2], f64) -> f64,
) -> Result<(), String> {
    gradient.indexed_iter().try_for_each(|((i, j), &derived)| {
        let measured = (loss_with([i, j], STEP) - loss_with([i, j], -STEP)) / (2.0 * STEP);
        relative_eq!(derived, measured, epsilon = 1e-8, max_relative = 1e-6)
            .then_some(())
            .ok_or_else(|| format!("at [{i}, {j}]: derived {derived}, measured {measured}"))
    })
}

/// A parameter's gradient, with a row for every row of its value.
pub(crate) fn whole_gradient<F: Float>(parameter: &Parameter<F>) -> Array2<f64> {
    let gradient = parameter.gradient.view().mapv(F::wide);
    let Some(rows) = &parameter.rows else {
        assert_eq!(gradient.dim(), parameter.value.dim());
        return gradient;
    };
    let mut whole = Array2::zeros(parameter.value.dim());
    for (&id, values) in rows.iter().zip(gradient.rows()) {
        whole.row_mut(id as usize).assign(&values);
    }
    whole
}

#[test]
fn the_checker_rejects_a_wrong_gradient_and_a_nan() {
    let square = |_, shift: f64| (3.0 + shift).powi(2);
    let check = |gradient: f64| compare(&ndarray::array![[gradient]], square);
    assert_eq!(check(6.0), Ok(()));
    assert!(check(6.0001).is_err() && check(-6.0).is_err() && check(f64::NAN).is_err());
    assert!(compare(&ndarray::array![[6.0]], |_, _| f64::NAN).is_err());
}
