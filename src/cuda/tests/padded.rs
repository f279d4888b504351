//! The CRF on padded tensors and another's stream, against the textbook version.

use approx::assert_abs_diff_eq;
use bytemuck::{NoUninit, Pod};
use cudarc::driver::sys::{self, CUstream};
use ndarray::{Array, Array2, Array3, ArrayView, Axis, Dimension, array, concatenate, s};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{card, lease};
use crate::cuda::exported::{CudaBatch, CudaGold};
use crate::cuda::libraries::function;
use crate::cuda::memory::Slice;
use crate::cuda::stream::Queue;
use crate::reference;

const TAGS: usize = 3;
const WEIGHTS: [f32; 4] = [0.5, -1.0, 3.0, 2.0];

/// Sentences come first in all of these.
#[derive(Clone)]
struct Case {
    emissions: Array3<f32>,
    mask: Array2<bool>,
    gold: Array2<i64>,
    scores: Array2<f32>,
}

struct Results {
    losses: Vec<f64>,
    partial_losses: Vec<f64>,
    d_emissions: Array3<f32>,
    d_scores: Array2<f32>,
    marginals: Array3<f32>,
    log_z: Vec<f64>,
    paths: Array2<i64>,
    path_scores: Vec<f64>,
}

/// With holes, padding on both sides, and an empty sentence. What is masked is not even valid.
fn case() -> Case {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let mask = array![[1, 1, 0, 0, 0], [0, 1, 1, 0, 1], [0, 0, 0, 0, 0], [1, 1, 1, 1, 1]];
    let mask = mask.mapv(|on| on == 1);
    let emissions = Array3::from_shape_fn((4, 5, TAGS), |(i, t, _)| match mask[[i, t]] {
        true => rng.random_range(-2.0..2.0),
        false => f32::NAN,
    });
    let gold = mask.mapv(|on| if on { rng.random_range(0..TAGS as i64) } else { -100 });
    let scores = Array2::from_shape_simple_fn((TAGS + 2, TAGS), || rng.random_range(-2.0..2.0));
    Case { emissions, mask, gold, scores }
}

/// Tensors as a caller has them: on the GPU, on its own stream, in one of the two layouts.
struct Caller<'s> {
    queue: Queue<'s>,
    batch_first: bool,
}

impl<'s> Caller<'s> {
    fn send<T: NoUninit, D: Dimension>(&mut self, mut tensor: ArrayView<T, D>) -> u64 {
        if !self.batch_first {
            tensor.swap_axes(0, 1);
        }
        self.queue.send(&Vec::from_iter(tensor.iter().copied())).unwrap().address().raw()
    }

    fn output<T: Copy>(&mut self, len: usize) -> Slice<'s, T> {
        self.queue.scratch(len).unwrap()
    }

    fn receive<T: Pod, D: Dimension>(&mut self, tensor: Slice<T>, mut shape: D) -> Array<T, D> {
        let values = self.queue.download(tensor).unwrap();
        if self.batch_first {
            return Array::from_shape_vec(shape, values).unwrap();
        }
        shape.as_array_view_mut().swap(0, 1);
        let mut tensor = Array::from_shape_vec(shape, values).unwrap();
        tensor.swap_axes(0, 1);
        tensor
    }

    fn batch(&mut self, case: &Case) -> CudaBatch {
        let (sentences, positions, tags) = case.emissions.dim();
        CudaBatch {
            card: 0,
            sentences,
            positions,
            tags,
            batch_first: self.batch_first,
            emissions: self.send(case.emissions.view()),
            mask: self.send(case.mask.view()),
            scores: self.queue.send_matrix(case.scores.view()).unwrap().address().raw(),
            stream: self.queue.ready().unwrap().cu_stream() as usize,
        }
    }
}

fn run(case: &Case, batch_first: bool) -> Results {
    let mut lease = lease();
    let mut caller = Caller { queue: lease.begin(), batch_first };
    let shape = case.emissions.raw_dim();
    let one_hot = Array3::from_shape_fn(shape, |(i, t, tag)| case.gold[[i, t]] == tag as i64);
    let tags = CudaGold::Tags(caller.send(case.gold.view()));
    let allowed = CudaGold::Allowed(caller.send(one_hot.view()));
    let weights = caller.queue.send(&WEIGHTS).unwrap().address().raw();
    let batch = caller.batch(case);

    let [losses, partial_losses, log_z, path_scores] = [(); 4].map(|()| caller.output(shape[0]));
    let [d_emissions, marginals] = [(); 2].map(|()| caller.output(shape.size()));
    let d_scores = caller.queue.matrix(TAGS + 2, TAGS).unwrap();
    let paths = caller.output(case.mask.len());
    // SAFETY: all are tensors of the stated shapes, which live until they are downloaded.
    unsafe {
        let [d, by_scores] = [d_emissions, d_scores.values()].map(|slice| slice.address().raw());
        batch.gradients(tags, weights, losses.address().raw(), d, by_scores).unwrap();
        batch.losses(allowed, partial_losses.address().raw()).unwrap();
        batch.marginals(marginals.address().raw(), log_z.address().raw()).unwrap();
        batch.decode(paths.address().raw(), path_scores.address().raw()).unwrap();
    }
    Results {
        losses: caller.queue.download(losses).unwrap(),
        partial_losses: caller.queue.download(partial_losses).unwrap(),
        d_emissions: caller.receive(d_emissions, shape),
        d_scores: caller.queue.download_matrix(d_scores).unwrap(),
        marginals: caller.receive(marginals, shape),
        log_z: caller.queue.download(log_z).unwrap(),
        paths: caller.receive(paths, case.mask.raw_dim()),
        path_scores: caller.queue.download(path_scores).unwrap(),
    }
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn any_mask_in_either_layout_equals_the_reference() {
    let case = case();
    let scores = case.scores.mapv(f64::from);
    let crf = reference::Crf {
        transitions: scores.slice(s![..TAGS, ..]).to_owned(),
        start: scores.row(TAGS).to_owned(),
        end: scores.row(TAGS + 1).to_owned(),
    };
    for batch_first in [true, false] {
        let found = run(&case, batch_first);
        let mut d_scores = Array2::<f64>::zeros(scores.dim());
        for (i, weight) in WEIGHTS.map(f64::from).into_iter().enumerate() {
            let (on, off): (Vec<_>, Vec<_>) = (0..5).partition(|&t| case.mask[[i, t]]);
            let rows = |all: &Array3<f32>, positions: &[usize]| {
                all.index_axis(Axis(0), i).select(Axis(0), positions).mapv(f64::from)
            };
            assert!(rows(&found.d_emissions, &off).iter().all(|&x| x == 0.0));
            assert!(rows(&found.marginals, &off).iter().all(|&x| x == 0.0));
            assert!(off.iter().all(|&t| found.paths[[i, t]] == -100));
            if on.is_empty() {
                assert_eq!([found.losses[i], found.log_z[i], found.path_scores[i]], [0.0; 3]);
                continue;
            }

            let emissions = rows(&case.emissions, &on);
            let tags_of =
                |all: &Array2<i64>| Vec::from_iter(on.iter().map(|&t| all[[i, t]] as usize));
            let gold = tags_of(&case.gold);
            let best = crf.viterbi(&emissions);
            assert_eq!(tags_of(&found.paths), best);
            assert_abs_diff_eq!(found.path_scores[i], crf.score(&emissions, &best), epsilon = 1e-9);
            assert_abs_diff_eq!(found.losses[i], crf.loss(&emissions, &gold), epsilon = 1e-5);
            assert_abs_diff_eq!(found.partial_losses[i], found.losses[i], epsilon = 1e-5);
            assert_abs_diff_eq!(found.log_z[i], crf.log_partition(&emissions), epsilon = 1e-5);
            assert_abs_diff_eq!(
                rows(&found.marginals, &on),
                crf.marginals(&emissions),
                epsilon = 1e-6
            );

            let (d_emissions, d) = crf.gradients(&emissions, &gold);
            assert_abs_diff_eq!(
                rows(&found.d_emissions, &on),
                d_emissions * weight,
                epsilon = 1e-5
            );
            let [start, end] = [d.start, d.end].map(|edge| edge.insert_axis(Axis(0)));
            d_scores.scaled_add(weight, &concatenate![Axis(0), d.transitions, start, end]);
        }
        assert_abs_diff_eq!(found.d_scores.mapv(f64::from), d_scores, epsilon = 1e-5);
    }
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn bad_input_gives_nan_to_its_own_sentence() {
    let spoilt_losses = |spoil: fn(&mut Case)| {
        let mut case = case();
        spoil(&mut case);
        let found = run(&case, false);
        assert!(found.d_emissions[[1, 1, 0]].is_nan() && found.d_scores[[0, 0]].is_nan());
        Vec::from_iter(found.losses.iter().map(|loss| loss.is_nan()))
    };
    let second_alone = [false, true, false, false];
    assert_eq!(spoilt_losses(|case| case.emissions[[1, 2, 0]] = f32::NAN), second_alone);
    assert_eq!(spoilt_losses(|case| case.emissions[[1, 4, 2]] = f32::INFINITY), second_alone);
    assert_eq!(spoilt_losses(|case| case.gold[[1, 1]] = TAGS as i64), second_alone);
    assert_eq!(spoilt_losses(|case| case.gold[[1, 1]] = -1), second_alone);
    assert_eq!(spoilt_losses(|case| case.scores[[TAGS + 1, 2]] = f32::NAN), [true; 4]);
}

#[test]
#[ignore = "needs .ci/cuda"]
fn the_stand_in_sees_the_kernels_on_the_callers_stream() {
    card();
    // SAFETY: that is its type in `tests/cuda/driver.cpp`.
    let launches: extern "C" fn(CUstream) -> u32 =
        unsafe { function(sys::culib(), "stand_in_launches") }.unwrap();
    let mut lease = lease();
    let mut caller = Caller { queue: lease.begin(), batch_first: true };
    let batch = caller.batch(&case());
    let paths = caller.output::<i64>(20).address().raw();
    let scores = caller.output::<f64>(4).address().raw();
    let before = launches(batch.stream as _);
    // SAFETY: all are tensors of the stated shapes, and the stand-in does the work at once.
    unsafe { batch.decode(paths, scores) }.unwrap();
    assert_eq!(launches(batch.stream as _) - before, 6);
}
