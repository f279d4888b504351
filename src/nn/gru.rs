//! The gated recurrent unit, as PyTorch has it. With ′ for the step before:
//!
//! ```text
//! r = σ(inputᵣ + recurrentᵣ)    z = σ(input_z + recurrent_z)    n = tanh(inputₙ + r recurrentₙ)
//! h = (1 - z) n + z h′
//! ```

use super::cell::{Cell, Gates, Gradients, State};
use crate::math::Lanes;

pub(crate) struct Gru;

impl Cell for Gru {
    const GATES: usize = 3;
    const SAVED: usize = 4;
    const MEMORY: bool = false;
    const SUMS: bool = false;

    #[inline(always)]
    fn forward<F, V: Lanes<F>>(
        input: Gates<V>,
        recurrent: Gates<V>,
        previous: State<V>,
    ) -> (State<V>, Gates<V>) {
        let r = (input[0] + recurrent[0]).sigmoid();
        let z = (input[1] + recurrent[1]).sigmoid();
        let n = (input[2] + r * recurrent[2]).tanh();
        let h = n + z * (previous.h - n);
        (State { h, ..previous }, [r, z, n, recurrent[2]])
    }

    #[inline(always)]
    fn backward<F, V: Lanes<F>>(saved: Gates<V>, previous: State<V>, d: State<V>) -> Gradients<V> {
        let [r, z, n, recurrent_n] = saved;
        let zero = V::of(0.0);
        let one = V::of(1.0);
        let dn = d.h * (one - z) * (one - n * n);
        let dz = d.h * (previous.h - n) * z * (one - z);
        let dr = dn * recurrent_n * r * (one - r);
        Gradients {
            input: [dr, dz, dn, zero],
            recurrent: [dr, dz, dn * r, zero],
            previous: State { h: d.h * z, c: zero },
        }
    }
}
