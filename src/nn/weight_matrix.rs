//! A matrix of weights, packed for the products `x Wᵀ` and `dy W`, in floats or in 8-bit integers.

use std::cell::RefCell;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

use super::parameter::Parameter;
use crate::math::{Factors, Float, GradientProduct, Packed, PackedInt8, QuantizedRows, Start};

/// Rows that are quantized at a time, so that they stay in cache.
const BLOCK_ROWS: usize = 48;
/// Weights that are too many to stay in cache are fetched once for each block, so theirs is longer.
const MAX_CACHED_WEIGHTS: usize = 1 << 18;
const LONG_BLOCK_ROWS: usize = 192;

pub(crate) struct WeightMatrix<F> {
    /// `[outputs, inputs]`
    pub parameter: Parameter<F>,
    /// Wᵀ
    pub(super) forward: Product<F>,
    pub(super) backward: InputGradient<F>,
    /// `dyᵀ x`. It knows the factors of all three products.
    pub(super) gradient: GradientProduct<F>,
}

impl<F: Float> WeightMatrix<F> {
    pub(super) fn new(parameter: Parameter<F>) -> Self {
        let (_, inputs) = parameter.spec.dim();
        let forward = Product::Float(Packed::default());
        let backward = InputGradient { weights: Packed::default(), columns: inputs };
        Self { parameter, forward, backward, gradient: GradientProduct::default() }
    }

    /// It holds from the next packing on.
    pub(crate) fn set_factors(&mut self, factors: Factors) {
        self.gradient.factors = factors;
    }

    pub(crate) fn pack_for_forward(&mut self) {
        self.forward.pack(self.gradient.factors, self.parameter.value.view());
    }

    /// For both passes, on two threads.
    pub(crate) fn pack_for_training(&mut self) {
        let (factors, weights) = (self.gradient.factors, self.parameter.value.view());
        let InputGradient { weights: packed, columns } = &mut self.backward;
        rayon::join(
            || self.forward.pack(factors, weights),
            || packed.pack_as(factors, weights.slice(s![.., ..*columns])),
        );
    }
}

/// The right-hand side of `dy W`.
pub(super) struct InputGradient<F> {
    /// The first `columns` of W.
    weights: Packed<F>,
    /// How many columns of `dx` are wanted.
    pub columns: usize,
}

impl<F: Float> InputGradient<F> {
    /// `dx = start + dy W`, on this thread. The columns that are not wanted become 0.
    pub fn multiply(&self, dy: ArrayView2<F>, dx: ArrayViewMut2<F>, start: Start<F>) {
        let (wanted, mut unwanted) = dx.split_at(Axis(1), self.columns);
        if !wanted.is_empty() {
            self.weights.multiply(dy, wanted, start);
        }
        if !unwanted.is_empty() && !matches!(start, Start::Keep) {
            unwanted.fill(F::zero());
        }
    }
}

impl WeightMatrix<f32> {
    /// Packed for the forward pass. Weights in int8 are then held only so.
    pub(super) fn frozen(parameter: Parameter<f32>) -> Option<Self> {
        let mut matrix = Self::new(parameter);
        match matrix.parameter.quantized.take() {
            Some(quantized) => matrix.forward = Product::Int8(Box::new(quantized.packed()?)),
            None => matrix.pack_for_forward(),
        }
        Some(matrix)
    }

    /// Rounds frozen weights to int8.
    pub(crate) fn quantize(&mut self) {
        let values = std::mem::replace(&mut self.parameter.value, Array2::default((0, 0)));
        self.forward = Product::Int8(Box::new(PackedInt8::quantize(values.view())));
    }

    pub(crate) fn int8(&self) -> Option<&PackedInt8> {
        match &self.forward {
            Product::Float(_) => None,
            Product::Int8(weights) => Some(weights.packed()),
        }
    }

    /// As `pack_for_forward`, for a quantized matrix.
    pub(crate) fn pack_int8(&mut self) {
        let quantized = self.parameter.quantized.as_ref().expect("the matrix is quantized");
        let packed = quantized.packed().expect("it was checked when it was read");
        self.forward = Product::Int8(Box::new(packed));
    }
}

/// The right-hand side of `x Wᵀ`.
pub(super) enum Product<F> {
    Float(Packed<F>),
    /// Behind a trait because only `f32` has it.
    Int8(Box<dyn Int8Product<F>>),
}

impl<F: Float> Product<F> {
    /// `weights` is `[outputs, inputs]`.
    pub fn float(weights: ArrayView2<F>) -> Self {
        let mut packed = Packed::default();
        packed.pack(weights.t());
        Self::Float(packed)
    }

    /// Takes other weights, unless these are in int8.
    fn pack(&mut self, factors: Factors, weights: ArrayView2<F>) {
        if let Self::Float(packed) = self {
            packed.pack_as(factors, weights.t());
        }
    }

    /// `y = start + x Wᵀ`, on this thread. A row of `y` does not depend on the other rows.
    pub fn multiply(&self, x: ArrayView2<F>, y: ArrayViewMut2<F>, start: Start<F>) {
        match self {
            Self::Float(weights) => weights.multiply(x, y, start),
            Self::Int8(weights) => weights.quantize_and_multiply(x, y, start),
        }
    }
}

pub(super) trait Int8Product<F>: Send + Sync {
    fn packed(&self) -> &PackedInt8;

    fn quantize_and_multiply(&self, x: ArrayView2<F>, y: ArrayViewMut2<F>, start: Start<F>);

    /// The products by the inputs before `input`, and by the rest, if the weights can be cut there.
    fn split_at(&self, input: usize) -> Option<[Product<F>; 2]>;
}

impl Int8Product<f32> for PackedInt8 {
    fn packed(&self) -> &PackedInt8 {
        self
    }

    fn quantize_and_multiply(
        &self,
        x: ArrayView2<f32>,
        mut y: ArrayViewMut2<f32>,
        start: Start<f32>,
    ) {
        thread_local!(static QUANTIZED: RefCell<QuantizedRows> = RefCell::default());
        let stay_in_cache = x.ncols() * y.ncols() <= MAX_CACHED_WEIGHTS;
        let rows = if stay_in_cache { BLOCK_ROWS } else { LONG_BLOCK_ROWS };
        QUANTIZED.with_borrow_mut(|quantized| {
            let x_blocks = x.axis_chunks_iter(Axis(0), rows);
            for (x, y) in x_blocks.zip(y.axis_chunks_iter_mut(Axis(0), rows)) {
                quantized.quantize(x);
                self.multiply(quantized, y, start);
            }
        });
    }

    fn split_at(&self, input: usize) -> Option<[Product<f32>; 2]> {
        let values = self.values();
        let (first, rest) = values.view().split_at(Axis(1), input);
        let first = Self::new(first, self.scales())?;
        let rest = Self::new(rest, self.scales())?;
        Some([Product::Int8(Box::new(first)), Product::Int8(Box::new(rest))])
    }
}
