//! Dropout.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::layer::{Layer, Module, Pass};
use crate::math::{Float, Lanes, row, row_mut, simd};

/// ```text
/// y = x · keep / (1 - rate)        dx = dy · keep / (1 - rate)
/// ```
///
/// `keep` is 0 or 1 by a hash of the step and the position. So no mask is stored, and every device
/// and number of threads draws the same one.
pub(crate) struct Dropout {
    pub rate: f64,
    /// It differs from one such layer to the next.
    pub salt: u64,
}

impl Dropout {
    fn apply<F: Float>(&self, pass: Pass, from: ArrayView2<F>, mut to: ArrayViewMut2<F>) {
        let Some(seed) = pass.dropout_seed else {
            return to.assign(&from);
        };
        let key = dropout_key(seed, self.salt);
        pass.for_blocks(to, |first, to| simd!(apply_dropout::<F>(key, self.rate, first, from, to)));
    }
}

impl<F: Float> Module<F> for Dropout {}

impl<F: Float> Layer<F> for Dropout {
    type Saved = ();

    fn forward(&self, pass: Pass, x: ArrayView2<F>, y: ArrayViewMut2<F>, _: &mut ()) {
        self.apply(pass, x, y);
    }

    fn backward(
        &mut self,
        pass: Pass,
        _: ArrayView2<F>,
        _: ArrayView2<F>,
        dy: ArrayView2<F>,
        dx: ArrayViewMut2<F>,
        _: &mut (),
    ) {
        self.apply(pass, dy, dx);
    }
}

/// Fills `to` from the rows of `from` that start at `first`.
#[inline(always)]
fn apply_dropout<F: Float, V: Lanes<F>>(
    key: u64,
    rate: f64,
    first: usize,
    from: ArrayView2<F>,
    mut to: ArrayViewMut2<F>,
) {
    let threshold = (rate * 4_294_967_296.0) as u32;
    let gain = F::of(1.0 / (1.0 - rate));
    for i in 0..to.nrows() {
        let start = (first + i) * from.ncols();
        let values = row_mut(&mut to, i).iter_mut().zip(row(&from, first + i));
        for (j, (to, &from)) in values.enumerate() {
            let keep = hash(key, (start as u32).wrapping_add(j as u32)) >= threshold;
            *to = from * if keep { gain } else { F::zero() };
        }
    }
}

#[inline(always)]
fn hash(key: u64, position: u32) -> u32 {
    let x = position.wrapping_add(key as u32);
    let x = (x ^ x >> 16).wrapping_mul(0x7feb_352d) ^ (key >> 32) as u32;
    let x = (x ^ x >> 15).wrapping_mul(0x846c_a68b);
    x ^ x >> 16
}

/// The key of one dropout layer at one training step, from the step's key and the layer's salt.
pub(crate) fn dropout_key(step_key: u64, salt: u64) -> u64 {
    // SplitMix64.
    let x = step_key.wrapping_add(salt.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}
