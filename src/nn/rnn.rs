//! The plain recurrent cell: `h = tanh(input + recurrent)`.

use super::cell::{Cell, Gates, Gradients, State};
use crate::math::Lanes;

pub(crate) struct Rnn;

impl Cell for Rnn {
    const GATES: usize = 1;
    const SAVED: usize = 1;
    const MEMORY: bool = false;
    const SUMS: bool = true;

    #[inline(always)]
    fn forward<F, V: Lanes<F>>(
        input: Gates<V>,
        recurrent: Gates<V>,
        previous: State<V>,
    ) -> (State<V>, Gates<V>) {
        let h = (input[0] + recurrent[0]).tanh();
        (State { h, ..previous }, [h; 4])
    }

    #[inline(always)]
    fn backward<F, V: Lanes<F>>([h, ..]: Gates<V>, _: State<V>, d: State<V>) -> Gradients<V> {
        let zero = V::of(0.0);
        let da = [d.h * (V::of(1.0) - h * h); 4];
        Gradients { input: da, recurrent: da, previous: State { h: zero, c: zero } }
    }
}
