//! What sets one kind of recurrent layer apart: its equations for one unit at one step.

use crate::math::Lanes;

/// A value for each gate, in PyTorch's order. A cell with fewer than four ignores the rest.
pub(crate) type Gates<V> = [V; 4];

/// What one step hands to the next, or its gradient.
#[derive(Clone, Copy)]
pub(crate) struct State<V> {
    /// The output.
    pub h: V,
    /// The memory, if the cell has one.
    pub c: V,
}

/// The gradients of the arguments of [`Cell::forward`].
pub(crate) struct Gradients<V> {
    pub input: Gates<V>,
    pub recurrent: Gates<V>,
    /// Of `h`, only what does not pass through `recurrent`.
    pub previous: State<V>,
}

/// The matrix products are the layer's; a cell is given their results:
///
/// ```text
/// input = x W_ihᵀ + b_ih        recurrent = previous.h W_hhᵀ + b_hh
/// ```
pub(crate) trait Cell: Send + Sync + 'static {
    const GATES: usize;
    /// How many values `forward` saves for `backward`; at least `GATES`.
    const SAVED: usize;
    /// Whether it uses [`State::c`].
    const MEMORY: bool;
    /// Whether it reads only the sum of `input` and `recurrent`, so that they share one gradient.
    const SUMS: bool;

    /// The next state, and what to save.
    fn forward<F, V: Lanes<F>>(
        input: Gates<V>,
        recurrent: Gates<V>,
        previous: State<V>,
    ) -> (State<V>, Gates<V>);

    /// `d` is the gradient of the next state.
    fn backward<F, V: Lanes<F>>(saved: Gates<V>, previous: State<V>, d: State<V>) -> Gradients<V>;
}
