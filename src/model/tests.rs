//! Whole networks: gradients against finite differences, and each way to run them against the others.

use approx::assert_abs_diff_eq;

use super::architecture::{Cell, Layer, Pooling};
use super::samples::{architecture, batch, characters, everything, one_layer, table, tokens};
use super::{Architecture, Network, Weights, Workspace};
use crate::math::Isa;
use crate::nn::Mode;
use crate::nn::check::{compare, whole_gradient};

const LENGTHS: [usize; 5] = [3, 0, 5, 1, 3];

/// Between them, every kind of input and layer.
fn family() -> [Architecture; 4] {
    let tables = vec![table("tokens", 6, 3, 1), table("bigrams", 9, 2, 2)];
    let by_cnn = characters(Pooling::Max, |x| x.dropout().convolution(3, 3));
    let by_lstm = characters(Pooling::Ends, |x| x.recurrent(Cell::Lstm, 2, 2));
    let deep = architecture(tables, by_cnn, 4, |x| {
        x.dropout()
            .recurrent(Cell::Lstm, 3, 2)
            .dropout()
            .recurrent(Cell::Gru, 2, 2)
            .linear(3)
            .with(Layer::Tanh)
    });
    let sparse = Some(table("sparse", 7, 4, 3));
    let classic = Architecture {
        tables: Vec::new(),
        characters: None,
        layers: Vec::new(),
        sparse: sparse.clone(),
        ..deep.clone()
    };
    [
        Architecture { sparse, ..deep },
        architecture(Vec::new(), by_lstm, 3, |x| x.recurrent(Cell::Rnn, 3, 1)),
        architecture(tokens(), None, 3, |x| x.convolution(4, 3).with(Layer::Relu).dropout()),
        classic,
    ]
}

#[test]
fn every_gradient_of_every_model_equals_finite_differences() {
    for (architecture, partial) in family().iter().flat_map(|one| [(one, false), (one, true)]) {
        let (weights, batch) =
            (Weights::random(architecture, 1), batch(architecture, &LENGTHS, partial, 2));
        let mut network = Network::<f64>::new(architecture, &weights.cast(), Mode::Training);
        let (workspace, key, scale) = (&mut Workspace::default(), Some(5), 0.25);
        network.learn(&batch, key, scale, workspace);
        let gradients: Vec<_> =
            network.parameters().into_iter().map(|p| whole_gradient(p)).collect();
        for (p, (spec, gradient)) in architecture.tensors().iter().zip(&gradients).enumerate() {
            assert!(gradient.iter().any(|&d| d != 0.0), "{} has no gradient", spec.name);
            let value = network.parameters()[p].value.clone();
            let checked = compare(gradient, |index, shift| {
                network.parameters()[p].value.assign(&value);
                network.parameters()[p].value[index] += shift;
                network.prepare();
                let emissions = network.forward(&batch, key, workspace);
                scale * network.chain().loss(&batch.packing, emissions.view(), batch.allowed.view())
            });
            checked.unwrap_or_else(|error| panic!("{} {error}", spec.name));
            network.parameters()[p].value = value;
        }
    }
}

#[test]
fn each_instruction_set_agrees_with_f64_and_tagging_with_training() {
    // Too many tokens for all of them to be tabulated.
    let words = vec![table("tokens", 30_000, 6, 1)];
    let wordy = architecture(words, None, 5, |x| x.dropout().recurrent(Cell::Lstm, 70, 2));
    let wide = [everything(), wordy, one_layer(Cell::Gru, 33, 1)];
    for architecture in family().iter().chain(&wide) {
        let (weights, batch) =
            (Weights::random(architecture, 1), batch(architecture, &[60, 0, 9, 31, 60], false, 2));
        let mut exact = Network::<f64>::new(architecture, &weights.cast(), Mode::Training);
        let loss = exact.learn(&batch, Some(5), 0.01, &mut Workspace::default());
        let gradients: Vec<_> = exact.parameters().into_iter().map(|p| whole_gradient(p)).collect();
        Isa::on_each(|_| {
            let (mut network, workspace) =
                (Network::new(architecture, &weights, Mode::Training), &mut Workspace::default());
            assert_abs_diff_eq!(
                network.learn(&batch, Some(5), 0.01, workspace),
                loss,
                epsilon = 1e-4
            );
            for (parameter, expected) in network.parameters().into_iter().zip(&gradients) {
                assert_abs_diff_eq!(whole_gradient(parameter), expected, epsilon = 1e-6);
            }
            let trained = network.forward(&batch, None, workspace).to_owned();
            assert_eq!(
                Network::new(architecture, &weights, Mode::Tagging)
                    .forward(&batch, None, workspace),
                trained
            );
        });
    }
}
