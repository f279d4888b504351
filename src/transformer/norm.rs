//! Layer normalization, forward only.

use super::tensors::{Fault, Tensor, TensorSource};
use crate::math::{Float, Lanes, for_each_vector, simd};

pub(crate) struct Norm {
    pub weight: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Norm {
    pub(super) fn read(
        source: &mut dyn TensorSource,
        name: &str,
        size: usize,
    ) -> Result<Self, Fault> {
        let weight = source.finite_floats(&format!("{name}.weight"), &[size])?;
        let bias = source.finite_floats(&format!("{name}.bias"), &[size])?;
        Ok(Self { weight, bias })
    }

    pub(super) fn list<'a>(&'a self, name: &str, tensors: &mut Vec<Tensor<'a>>) {
        tensors.push(Tensor::vector(format!("{name}.weight"), &self.weight));
        tensors.push(Tensor::vector(format!("{name}.bias"), &self.bias));
    }

    /// `x = LayerNorm(x + term)`, for each row of the two.
    pub(super) fn add_and_normalize(&self, x: &mut [f32], term: &[f32], epsilon: f32) {
        assert_eq!(x.len(), term.len());
        let size = self.weight.len();
        for (x, term) in x.chunks_exact_mut(size).zip(term.chunks_exact(size)) {
            simd!(add_and_normalize::<f32>(x, term, &self.weight, &self.bias, epsilon));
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
