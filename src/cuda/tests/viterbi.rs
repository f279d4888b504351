//! Viterbi searches in `float`, and must still find the path that `f64` finds.

use ndarray::{Array1, Array2};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::crf_layer::Crf;
use crate::device::Device;
use crate::reference;

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn a_lead_too_small_for_a_float_still_decides() {
    const TAGS: usize = 6;
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    // Sums of these are exact in `f64`. In `f32` the large ones swallow the small.
    let mut score = || match rng.random_range(0..8) {
        0..3 => rng.random_range(-2..=2) as f32 * 16_777_216.0,
        _ => rng.random_range(-4096..4096) as f32 / 4096.0,
    };
    for _ in 0..20 {
        let transitions = Array2::from_shape_simple_fn((TAGS, TAGS), &mut score);
        let [start, end] = [(); 2].map(|()| Array1::from_shape_simple_fn(TAGS, &mut score));
        let emissions = Array2::from_shape_simple_fn((40, TAGS), &mut score);
        let oracle = reference::Crf {
            transitions: transitions.mapv(f64::from),
            start: start.mapv(f64::from),
            end: end.mapv(f64::from),
        };
        let wide = emissions.mapv(f64::from);
        let best_score = oracle.score(&wide, &oracle.viterbi(&wide));

        let crf = Crf::new(transitions.view(), start.view(), end.view()).unwrap();
        let path = crf.on(Device::Cuda).unwrap().decode(&[emissions.view()]).unwrap().remove(0);
        let tags = Vec::from_iter(path.tags.iter().map(|&tag| tag as usize));
        assert_eq!(oracle.score(&wide, &tags), best_score);
        assert_eq!(path.score, best_score);
    }
}
