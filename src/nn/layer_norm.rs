//! Layer normalisation, as PyTorch has it.

use ndarray::{ArrayView2, ArrayViewMut2, Zip, s};

use super::layer::{Layer, Module, Pass};
use super::parameter::{Parameter, StoredWeights};
use super::weights::{Initial, TensorSpec};
use crate::math::{Float, Lanes, Matrix, for_each_vector, simd};

const EPSILON: f64 = 1e-5;

/// For each row, with means taken over its columns:
///
/// ```text
/// σ = √(mean((x - mean(x))²) + ε)        x̂ = (x - mean(x)) / σ        y = w x̂ + b
///
/// dx̂ = dy w        dx = (dx̂ - mean(dx̂) - x̂ mean(dx̂ x̂)) / σ
/// dw = Σ rows of dy x̂        db = Σ rows of dy
/// ```
pub(crate) struct LayerNorm<F> {
    pub weight: Parameter<F>,
    pub bias: Parameter<F>,
    pub epsilon: F,
}

impl LayerNorm<()> {
    /// w and b.
    pub(crate) fn tensors(name: &str, size: usize) -> [TensorSpec; 2] {
        [
            TensorSpec::new(format!("{name}.weight"), &[size], Initial::Constant(1.0)),
            TensorSpec::new(format!("{name}.bias"), &[size], Initial::Constant(0.0)),
        ]
    }
}

impl<F: Float> LayerNorm<F> {
    pub(crate) fn new([weight, bias]: [TensorSpec; 2], stored: StoredWeights<F>) -> Self {
        Self {
            weight: stored.parameter(weight),
            bias: stored.parameter(bias),
            epsilon: F::of(EPSILON),
        }
    }

    /// `x = LayerNorm(x + term)`, for each row of the two, in place and with nothing saved.
    pub(crate) fn add_and_normalize(&self, x: &mut [F], term: &[F]) {
        assert_eq!(x.len(), term.len());
        let (weight, bias) = (self.weight.values(), self.bias.values());
        for (x, term) in x.chunks_exact_mut(weight.len()).zip(term.chunks_exact(weight.len())) {
            simd!(add_and_normalize::<F>(x, term, weight, bias, self.epsilon));
        }
    }
}

impl<F: Float> Module<F> for LayerNorm<F> {
    fn parameters(&mut self) -> Vec<&mut Parameter<F>> {
        vec![&mut self.weight, &mut self.bias]
    }
}

impl<F: Float> Layer<F> for LayerNorm<F> {
    /// `x̂ ‖ 1/σ` for each row.
    type Saved = Matrix<F>;

    fn forward(&self, pass: Pass, x: ArrayView2<F>, y: ArrayViewMut2<F>, saved: &mut Matrix<F>) {
        let size = x.ncols();
        let n = F::of(size as f64);
        pass.for_blocks(saved.resize(x.nrows(), size + 1), |first, mut saved| {
            for (i, mut saved) in (first..).zip(saved.rows_mut()) {
                let mean = x.row(i).sum() / n;
                let mut x_hat = saved.slice_mut(s![..size]);
                x_hat.zip_mut_with(&x.row(i), |centred, &x| *centred = x - mean);
                let variance = x_hat.dot(&x_hat) / n;
                let inverse_sigma = (variance + self.epsilon).sqrt().recip();
                x_hat *= inverse_sigma;
                saved[size] = inverse_sigma;
            }
        });

        let x_hat = saved.view().slice_move(s![.., ..size]);
        pass.for_blocks(y, |first, mut y| {
            for (i, y) in (first..).zip(y.rows_mut()) {
                Zip::from(y)
                    .and(x_hat.row(i))
                    .and(self.weight.values())
                    .and(self.bias.values())
                    .for_each(|y, &x_hat, &w, &b| *y = w * x_hat + b);
            }
        });
    }

    fn backward(
        &mut self,
        pass: Pass,
        x: ArrayView2<F>,
        _: ArrayView2<F>,
        dy: ArrayView2<F>,
        dx: ArrayViewMut2<F>,
        saved: &mut Matrix<F>,
    ) {
        let size = x.ncols();
        let n = F::of(size as f64);
        let x_hat = saved.view().slice_move(s![.., ..size]);
        let inverse_sigma = saved.view().slice_move(s![.., size]);

        pass.for_blocks(dx, |first, mut dx| {
            for (i, mut dx) in (first..).zip(dx.rows_mut()) {
                // `dx` holds dx̂ first.
                Zip::from(&mut dx)
                    .and(dy.row(i))
                    .and(self.weight.values())
                    .for_each(|dx_hat, &dy, &w| *dx_hat = dy * w);
                let mean = dx.sum() / n;
                let mean_with_x_hat = dx.dot(&x_hat.row(i)) / n;
                let inverse_sigma = inverse_sigma[i];
                dx.zip_mut_with(&x_hat.row(i), |dx, &x_hat| {
                    *dx = (*dx - mean - x_hat * mean_with_x_hat) * inverse_sigma
                });
            }
        });

        let mut d_weight = self.weight.gradient.zeros(1, size);
        let mut d_bias = self.bias.gradient.zeros(1, size);
        for (dy, x_hat) in dy.rows().into_iter().zip(x_hat.rows()) {
            let sums = Zip::from(d_weight.row_mut(0)).and(d_bias.row_mut(0));
            sums.and(dy).and(x_hat).for_each(|d_weight, d_bias, &dy, &x_hat| {
                *d_weight += dy * x_hat;
                *d_bias += dy;
            });
        }
    }
}

/// x ← (x − mean) / √(variance + ε) · weight + bias, after x ← x + term.
#[inline(always)]
fn add_and_normalize<F: Float, V: Lanes<F>>(
    x: &mut [F],
    term: &[F],
    weight: &[F],
    bias: &[F],
    epsilon: F,
) {
    let size = F::from(x.len()).expect("a float holds any count");
    let mut sum = V::of(0.0);
    for_each_vector(
        x.len(),
        V::N,
        #[inline(always)]
        |at| {
            let total = V::load(&x[at.clone()]) + V::load(&term[at.clone()]);
            total.store(&mut x[at]);
            sum = sum + total;
        },
    );
    let mean = V::splat(sum.reduce_sum() / size);

    let mut squares = V::of(0.0);
    for_each_vector(
        x.len(),
        V::N,
        #[inline(always)]
        |at| {
            (V::load(&x[at.clone()]) - mean).store(&mut x[at.clone()]);
            // Loaded again, so that the lanes past the end of the row are 0.
            let centred = V::load(&x[at]);
            squares = centred.mul_add(centred, squares);
        },
    );
    let scale = V::splat((squares.reduce_sum() / size + epsilon).sqrt().recip());

    for_each_vector(
        x.len(),
        V::N,
        #[inline(always)]
        |at| {
            let normal = V::load(&x[at.clone()]) * scale;
            let y = normal.mul_add(V::load(&weight[at.clone()]), V::load(&bias[at.clone()]));
            y.store(&mut x[at]);
        },
    );
}
