//! The emissions of each way to run a network, against the plain version.

use std::sync::Arc;

use approx::assert_abs_diff_eq;
use ndarray::{Array2, Axis};

use super::plain::Plain;
use super::{all_networks, weights};
use crate::features::Batch;
use crate::math::{Isa, Packing};
use crate::model::quantize::{is_quantizable, quantize_tensor};
use crate::model::samples::batch;
use crate::model::{Architecture, Network, Weights, Workspace};
use crate::nn::{Lookup, Mode, QuantizedWeights};

const LENGTHS: [usize; 5] = [60, 0, 9, 31, 60];

fn emissions(network: &Network<f32>, batch: &Batch) -> Array2<f64> {
    network.forward(batch, None, &mut Workspace::default()).mapv(f64::from)
}

#[test]
fn each_instruction_set_gives_the_plain_emissions_in_training_and_in_tagging() {
    for architecture in &all_networks() {
        let weights = weights(architecture);
        let batch = batch(architecture, &LENGTHS, false, 2);
        let expected = Plain(&weights.cast()).emissions(architecture, &batch);
        Isa::on_each(|_| {
            let in_training =
                emissions(&Network::new(architecture, &weights, Mode::Training), &batch);
            let in_tagging =
                emissions(&Network::new(architecture, &weights, Mode::Tagging), &batch);
            assert_abs_diff_eq!(in_training, expected, epsilon = 1e-5);
            assert_eq!(in_tagging, in_training);
        });
    }
}

#[test]
fn one_workspace_serves_any_networks_in_turn() {
    let workspace = &mut Workspace::default();
    for architecture in &all_networks() {
        let network = Network::new(architecture, &weights(architecture), Mode::Tagging);
        let batch = batch(architecture, &LENGTHS, false, 2);
        let found = network.forward(&batch, None, workspace).mapv(f64::from);
        assert_eq!(found, emissions(&network, &batch));
    }
}

/// The network in int8, and its weights as that has them.
fn quantized(architecture: &Architecture) -> (Network<f32>, Weights) {
    let mut weights = weights(architecture);
    let mut quantized = QuantizedWeights::new();
    for spec in architecture.tensors().into_iter().filter(is_quantizable) {
        let values = weights.get_mut(&spec.name);
        if spec.table {
            // As large as trained ones, so that the tokens count for more than the biases.
            *values *= 8.0;
        }
        let matrix = quantize_tensor(architecture, &spec, values.view());
        *values = matrix.dequantize();
        quantized.insert(spec.name, Arc::new(matrix));
    }
    (Network::quantized(architecture, &weights, &quantized), weights)
}

#[test]
fn int8_emissions_are_near_the_plain_ones_on_each_instruction_set() {
    for architecture in &all_networks() {
        let batch = batch(architecture, &LENGTHS, false, 2);
        Isa::on_each(|_| {
            let (network, weights) = quantized(architecture);
            let expected = Plain(&weights.cast()).emissions(architecture, &batch);
            let error = emissions(&network, &batch) - &expected;
            // The spread, not the size, since a bias alone is exact.
            let spread = expected.var_axis(Axis(0), 0.0).mean().unwrap().sqrt();
            let relative = error.pow2().mean().unwrap().sqrt() / spread;
            assert!(relative < 0.05, "{relative} in {:?}", architecture.layers);
        });
    }
}

#[test]
fn int8_emissions_of_a_sentence_do_not_depend_on_its_batch() {
    for architecture in all_networks().iter().filter(|one| one.characters.is_none()) {
        let (network, _) = quantized(architecture);
        let whole = batch(architecture, &LENGTHS, false, 2);
        let rows: Vec<usize> = whole.packing.rows_of(2).collect();
        let lookups = architecture.all_tables().zip(&whole.lookups).map(|(table, lookup)| {
            let ids = rows.iter().flat_map(|row| &lookup.ids[row * table.slots..][..table.slots]);
            Lookup::new(ids.copied().collect())
        });
        let alone = Batch {
            packing: Packing::new([rows.len()]),
            lookups: lookups.collect(),
            dense: whole.dense.select(Axis(0), &rows),
            ..Batch::default()
        };
        let expected = emissions(&network, &whole).select(Axis(0), &rows);
        assert_eq!(emissions(&network, &alone), expected);
    }
}
