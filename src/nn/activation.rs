//! Functions of each value alone.

use ndarray::{ArrayView2, ArrayViewMut2, Zip};

use super::layer::{Layer, Module, Pass, matching_rows};
use crate::math::{Float, Lanes, row, row_mut, simd};

#[derive(Clone, Copy)]
pub(crate) enum Activation {
    /// `y = tanh x`, and `dx = dy (1 - y²)`.
    Tanh,
    /// `y = max(x, 0)`, and `dx = dy` where `y > 0`.
    Relu,
}

#[inline(always)]
fn activate<F: Float, V: Lanes<F>>(kind: Activation, x: ArrayView2<F>, mut y: ArrayViewMut2<F>) {
    for i in 0..x.nrows() {
        for (x, y) in row(&x, i).chunks(V::N).zip(row_mut(&mut y, i).chunks_mut(V::N)) {
            match kind {
                Activation::Tanh => V::load(x).tanh().store(y),
                Activation::Relu => V::of(0.0).max(V::load(x)).store(y),
            }
        }
    }
}

impl<F: Float> Module<F> for Activation {}

impl<F: Float> Layer<F> for Activation {
    type Saved = ();

    fn forward(&self, pass: Pass, x: ArrayView2<F>, y: ArrayViewMut2<F>, _: &mut ()) {
        pass.for_blocks(y, |first, y| simd!(activate::<F>(*self, matching_rows(x, first, &y), y)));
    }

    fn backward(
        &mut self,
        pass: Pass,
        _: ArrayView2<F>,
        y: ArrayView2<F>,
        dy: ArrayView2<F>,
        dx: ArrayViewMut2<F>,
        _: &mut (),
    ) {
        pass.for_blocks(dx, |first, dx| {
            let y = matching_rows(y, first, &dx);
            let dy = matching_rows(dy, first, &dx);
            let all = Zip::from(y).and(dy).and(dx);
            match self {
                Self::Tanh => all.for_each(|&y, &dy, dx| *dx = dy * (F::one() - y * y)),
                Self::Relu => {
                    all.for_each(|&y, &dy, dx| *dx = if y > F::zero() { dy } else { F::zero() })
                }
            }
        });
    }
}
