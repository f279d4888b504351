//! A tiny random transformer on the GPU, against the same on the CPU.

use ndarray::{Array2, s};
use ndarray_rand::RandomExt;
use ndarray_rand::rand_distr::StandardNormal;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::config::settings::Precision;
use crate::cuda::transformer::GpuEncoder;
use crate::device::Device;
use crate::transformer::samples::tiny;
use crate::transformer::{Activation, LayerRunner, TransformerEncoder};

/// On both sides of the number of keys, and of queries, that a block takes at a time.
const LENGTHS: [usize; 6] = [3, 16, 1, 70, 17, 64];

fn run(runner: &dyn LayerRunner) -> Array2<f32> {
    let shape = (LENGTHS.iter().sum(), 36);
    let embedded = Array2::random_using(shape, StandardNormal, &mut ChaCha8Rng::seed_from_u64(1));
    runner.mean_of_layers(embedded, &LENGTHS).unwrap()
}

fn on_gpu(encoder: &TransformerEncoder) -> GpuEncoder {
    GpuEncoder::on(Device::Cuda, encoder).unwrap()
}

/// The norm of each row of the difference, sorted.
fn distances(left: &Array2<f32>, right: &Array2<f32>) -> Vec<f32> {
    let mut norms = Vec::from_iter((left - right).outer_iter().map(|row| row.dot(&row).sqrt()));
    assert!(norms.iter().all(|norm| norm.is_finite()));
    norms.sort_by(f32::total_cmp);
    norms
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn f32_equals_the_cpu_for_each_activation_and_size_of_head() {
    let mut encoder = tiny(Precision::F32).encoder;
    for (activation, heads) in
        [(Activation::Gelu, 3), (Activation::GeluTanh, 4), (Activation::Relu, 1)]
    {
        encoder.shape.activation = activation;
        encoder.shape.heads = heads;
        let largest = distances(&run(&on_gpu(&encoder)), &run(&encoder)).pop().unwrap();
        assert!(largest < 2e-5, "{activation:?}: {largest}");
    }
}

/// A value on the edge between two integers may round either way, which moves its whole window.
#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn int8_rounds_as_the_cpu_does() {
    let encoder = tiny(Precision::Int8).encoder;
    let on_cpu = run(&encoder);
    let from_gpu = distances(&run(&on_gpu(&encoder)), &on_cpu);
    let from_f32 = distances(&run(&tiny(Precision::F32).encoder), &on_cpu);
    let tenth = from_gpu.len() / 10;
    assert!(from_gpu[tenth] < 2e-5 && from_f32[0] > 1e-2, "{from_gpu:?} {from_f32:?}");
    assert!(from_gpu.last() < from_f32.last(), "{from_gpu:?} {from_f32:?}");
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn an_int8_window_does_not_depend_on_the_others() {
    let encoder = on_gpu(&tiny(Precision::Int8).encoder);
    let embedded = run(&encoder);
    let together = encoder.mean_of_layers(embedded.clone(), &LENGTHS).unwrap();
    let alone = encoder.mean_of_layers(embedded.slice(s![3..19, ..]).to_owned(), &[16]).unwrap();
    assert_eq!(alone, together.slice(s![3..19, ..]));
    assert_eq!(encoder.mean_of_layers(Array2::zeros((0, 36)), &[]).unwrap().dim(), (0, 36));
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn a_card_with_no_integer_product_runs_int8_weights_in_f32() {
    let encoder = tiny(Precision::Int8).encoder;
    let exact = run(&tiny(Precision::F32).encoder);
    let old_card =
        distances(&run(&GpuEncoder::upload(super::card(), &encoder, false).unwrap()), &exact);
    // Only its weights are rounded, and on the CPU the activations too.
    let on_cpu = distances(&run(&encoder), &exact);
    let middle = on_cpu.len() / 2;
    assert!(old_card[middle] < on_cpu[middle], "{old_card:?} {on_cpu:?}");
}
