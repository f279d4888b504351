//! The gradients of whole networks: in `f64` against finite differences, and in `f32` against those.

use approx::assert_abs_diff_eq;
use ndarray::Array2;

use super::{all_networks, small_networks, weights};
use crate::crf::Emissions;
use crate::features::Batch;
use crate::math::{Float, Isa};
use crate::model::samples::{batch, nested, penalised, teacher};
use crate::model::{Architecture, Network, Workspace};
use crate::nn::Mode;
use crate::nn::check::{compare, whole_gradient};

const DROPOUT_SEED: Option<u64> = Some(5);

/// With whole labels, with partial ones, and with a teacher.
fn batches(architecture: &Architecture) -> [Batch; 3] {
    let lengths = [3, 0, 5, 1, 3];
    let partial = batch(architecture, &lengths, true, 2);
    let teacher = teacher(architecture, &partial);
    let taught = Batch { teacher, allowed: Array2::default((0, 0)), ..partial.clone() };
    [batch(architecture, &lengths, false, 2), partial, taught]
}

/// Those of the tensors that are not frozen.
fn gradients<F: Float>(network: &mut Network<F>) -> Vec<Array2<f64>> {
    let trained = network.parameters().into_iter().filter(|parameter| !parameter.spec.frozen);
    trained.map(|parameter| whole_gradient(parameter)).collect()
}

#[test]
fn every_gradient_of_every_network_equals_finite_differences() {
    let scale = 0.25;
    let workspace = &mut Workspace::default();
    for architecture in &small_networks() {
        let weights = weights(architecture).cast::<f64>();
        for batch in &batches(architecture) {
            let mut network = Network::new(architecture, &weights, Mode::Training);
            network.forward_backward(batch, DROPOUT_SEED, scale, workspace);
            let gradients = gradients(&mut network);
            assert_eq!(gradients.len(), weights.0.len());
            for (p, gradient) in gradients.iter().enumerate() {
                let name = network.parameters()[p].spec.name.clone();
                assert!(gradient.iter().any(|&d| d != 0.0), "{name} has no gradient");
                let checked = compare(gradient, |index, shift| {
                    network.parameters()[p].value[index] += shift;
                    network.pack_weights();
                    let emissions = network.forward(batch, DROPOUT_SEED, workspace);
                    let loss = network.head.loss(batch, emissions.view());
                    network.parameters()[p].value.assign(weights.get(&name));
                    scale * loss
                });
                checked.unwrap_or_else(|error| panic!("{name} {error}"));
            }
        }
    }
}

#[test]
fn penalties_give_the_gradient_of_the_likelihood_in_which_they_weigh_the_allowed_paths() {
    let (architecture, workspace) = (&nested(), &mut Workspace::default());
    let (head, batch) = (&architecture.head, &penalised(architecture, &[3, 5, 1]));
    let weights = weights(architecture).cast::<f64>();
    let mut network = Network::new(architecture, &weights, Mode::Training);
    network.forward_backward(batch, None, 1.0, workspace);
    for (p, gradient) in gradients(&mut network).iter().enumerate() {
        let name = network.parameters()[p].spec.name.clone();
        let checked = compare(gradient, |index, shift| {
            network.parameters()[p].value[index] += shift;
            network.pack_weights();
            let emissions = network.forward(batch, None, workspace).to_owned();
            let less = &emissions - &batch.penalties.as_ref().unwrap().mapv(f64::from);
            let mut allowed = less.clone();
            allowed
                .zip_mut_with(&batch.allowed, |x, &is| *x = if is { *x } else { -f64::INFINITY });
            let log_z = |scores: &Array2<f64>, level, rank| {
                let own = head.of_level(scores.view(), level);
                let sentence = Emissions::packed(own, &batch.packing, rank);
                network.head.chain(level).log_z(sentence, &mut Default::default())
            };
            let of_sentence = |(l, rank)| log_z(&emissions, l, rank) - log_z(&allowed, l, rank);
            let loss = ndarray::indices((head.levels, 3)).into_iter().map(of_sentence).sum();
            network.parameters()[p].value.assign(weights.get(&name));
            loss
        });
        checked.unwrap_or_else(|error| panic!("{name} {error}"));
    }
}

#[test]
fn each_instruction_set_has_the_gradients_of_f64() {
    for architecture in &all_networks() {
        let weights = weights(architecture);
        let batch = batch(architecture, &[60, 0, 9, 31, 60], false, 2);
        let mut exact = Network::<f64>::new(architecture, &weights.cast(), Mode::Training);
        let loss = exact.forward_backward(&batch, DROPOUT_SEED, 0.01, &mut Workspace::default());
        let expected = gradients(&mut exact);
        Isa::on_each(|_| {
            let mut network = Network::new(architecture, &weights, Mode::Training);
            let workspace = &mut Workspace::default();
            let found = network.forward_backward(&batch, DROPOUT_SEED, 0.01, workspace);
            assert_abs_diff_eq!(found, loss, epsilon = 1e-4);
            for (found, expected) in gradients(&mut network).iter().zip(&expected) {
                assert_abs_diff_eq!(found, expected, epsilon = 1e-6);
            }
        });
    }
}
