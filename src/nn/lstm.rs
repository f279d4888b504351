//! The long short-term memory cell. With `a = input + recurrent`, and ′ for the step before:
//!
//! ```text
//! i = σ(aᵢ)    f = σ(a_f)    g = tanh(a_g)    o = σ(aₒ)
//! c = f c′ + i g
//! h = o tanh(c)
//! ```

use super::cell::{Cell, Gates, Gradients, State};
use crate::math::Lanes;

pub(crate) struct Lstm;

impl Cell for Lstm {
    const GATES: usize = 4;
    const SAVED: usize = 4;
    const MEMORY: bool = true;
    const SUMS: bool = true;

    #[inline(always)]
    fn forward<F, V: Lanes<F>>(
        input: Gates<V>,
        recurrent: Gates<V>,
        previous: State<V>,
    ) -> (State<V>, Gates<V>) {
        let i = (input[0] + recurrent[0]).sigmoid();
        let f = (input[1] + recurrent[1]).sigmoid();
        let g = (input[2] + recurrent[2]).tanh();
        let o = (input[3] + recurrent[3]).sigmoid();
        let c = f * previous.c + i * g;
        let h = o * c.tanh();
        (State { h, c }, [i, f, g, o])
    }

    /// By the chain rule, with the slopes σ (1 - σ) and 1 - tanh².
    #[inline(always)]
    fn backward<F, V: Lanes<F>>(saved: Gates<V>, previous: State<V>, d: State<V>) -> Gradients<V> {
        let [i, f, g, o] = saved;
        let one = V::of(1.0);
        let tanh_c = (f * previous.c + i * g).tanh();
        let dc = d.c + d.h * o * (one - tanh_c * tanh_c);
        let da = [
            dc * g * i * (one - i),
            dc * previous.c * f * (one - f),
            dc * i * (one - g * g),
            d.h * tanh_c * o * (one - o),
        ];
        Gradients { input: da, recurrent: da, previous: State { h: V::of(0.0), c: dc * f } }
    }
}
