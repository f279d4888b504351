//! The first term of `c = start + a · b`, in `f32` and in int8.

/// What a product is added to.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a, F> {
    Zero,
    /// The same row, for every row.
    Bias(&'a [F]),
    /// What the result's matrix holds already.
    Keep,
}

impl<F: Copy> Start<'_, F> {
    #[inline(always)]
    #[expect(clippy::wrong_self_convention, reason = "it reads as `start.from_column(4)`")]
    pub(super) fn from_column(self, column: usize) -> Self {
        match self {
            Self::Bias(bias) => Self::Bias(&bias[column..]),
            other => other,
        }
    }
}
