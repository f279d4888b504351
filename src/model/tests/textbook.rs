//! The layers of `plain` against [`reference`], on each instruction set.

use approx::assert_abs_diff_eq;
use ndarray::{Array1, Array2};

use super::weights;
use crate::features::Batch;
use crate::math::Isa;
use crate::model::architecture::Cell;
use crate::model::cpu_engine::CpuEngine;
use crate::model::engine::{Engine, Optimizer, Rule, State, Step};
use crate::model::samples::{architecture, batch, table};
use crate::model::{Architecture, Network, Weights, Workspace};
use crate::nn::Mode;
use crate::nn::check::whole_gradient;
use crate::reference::BiLstmCrf;

const TOKENS: usize = 12;
const SIZE: usize = 19;
const HIDDEN: usize = 21;
const TAGS: usize = 5;
const LENGTHS: [usize; 6] = [7, 1, 30, 12, 30, 2];

/// Its tensors are in the order of [`BiLstmCrf::parameters`].
fn plain() -> Architecture {
    let tables = vec![table("tokens", TOKENS, SIZE, 1)];
    let mut plain = architecture(tables, None, TAGS, |x| x.recurrent(Cell::Lstm, HIDDEN, 2));
    plain.head.can_follow.fill(true);
    plain.head.can_start.fill(true);
    plain.head.can_end.fill(true);
    plain
}

fn textbook(weights: &Weights) -> BiLstmCrf {
    let mut model = BiLstmCrf::zeros(TOKENS, SIZE, HIDDEN, TAGS);
    assert_eq!(model.parameters().len(), weights.0.len());
    for ((_, mut parameter), (_, values)) in model.parameters().into_iter().zip(&weights.0) {
        let values = values.mapv(f64::from).into_shape_clone(parameter.raw_dim()).unwrap();
        parameter.assign(&values);
    }
    model
}

/// The tokens and the gold tags of each sentence.
fn sentences(batch: &Batch) -> Vec<(Vec<usize>, Vec<usize>)> {
    let tokens: Vec<usize> = batch.lookups[0].ids.iter().map(|&id| id as usize).collect();
    let gold = batch.allowed.rows().into_iter().map(|row| row.iter().position(|&is| is).unwrap());
    let gold: Vec<usize> = gold.collect();
    batch.packing.unpack(&tokens).into_iter().zip(batch.packing.unpack(&gold)).collect()
}

/// The loss and the gradients, summed over the sentences.
fn loss_and_gradients(model: &BiLstmCrf, batch: &Batch) -> (f64, BiLstmCrf) {
    let mut loss = 0.0;
    let mut sum = BiLstmCrf::zeros(TOKENS, SIZE, HIDDEN, TAGS);
    for (tokens, gold) in sentences(batch) {
        loss += model.loss(&tokens, &gold);
        sum.sgd_step(model.gradients(&tokens, &gold), -1.0);
    }
    (loss, sum)
}

#[track_caller]
fn assert_close(found: Vec<Array2<f64>>, mut expected: BiLstmCrf, epsilon: f64) {
    assert_eq!(found.len(), expected.parameters().len());
    for (found, (_, expected)) in found.into_iter().zip(expected.parameters()) {
        let expected = Array1::from_iter(expected.iter().copied());
        assert_abs_diff_eq!(Array1::from_iter(found), expected, epsilon = epsilon);
    }
}

#[test]
fn the_loss_and_gradients_are_the_textbooks() {
    let weights = weights(&plain());
    let batch = batch(&plain(), &LENGTHS, false, 1);
    let (loss, gradients) = loss_and_gradients(&textbook(&weights), &batch);
    Isa::on_each(|_| {
        let mut network = Network::new(&plain(), &weights, Mode::Training);
        let found = network.forward_backward(&batch, None, 1.0, &mut Workspace::default());
        assert_abs_diff_eq!(found, loss, epsilon = 1e-4);
        let found = network.parameters().into_iter().map(|parameter| whole_gradient(parameter));
        assert_close(found.collect(), gradients.clone(), 2e-5);
    });
}

#[test]
fn training_steps_and_best_paths_are_the_textbooks() {
    let weights = weights(&plain());
    let batches: Vec<_> = (0..8).map(|seed| batch(&plain(), &LENGTHS, false, seed)).collect();
    let mut model = textbook(&weights);
    for batch in &batches {
        let (_, gradients) = loss_and_gradients(&model, batch);
        model.sgd_step(gradients, 0.5 * 0.04);
    }

    Isa::on_each(|_| {
        let sgd = Optimizer { rule: Rule::Sgd { momentum: 0.0 }, clip: 0.0, decay: 0.0 };
        let state = State { weights: weights.clone(), moments: Vec::new() };
        let mut engine = CpuEngine::new(&plain(), sgd, state);
        for (number, batch) in (1..).zip(&batches) {
            let rate = 0.5;
            let step =
                Step { number, key: 0, scale: 0.04, rate, table_rate: rate, sparse_rate: 0.0 };
            engine.train(batch, step).unwrap();
        }
        let trained = engine.weights().unwrap().cast::<f64>().0;
        assert_close(trained.into_iter().map(|(_, values)| values).collect(), model.clone(), 1e-5);

        let paths = batches[0].packing.unpack(&engine.decode(&batches[0]).unwrap());
        for (path, (tokens, _)) in paths.into_iter().zip(sentences(&batches[0])) {
            assert_eq!(
                Vec::from_iter(path.into_iter().map(|tag| tag as usize)),
                model.decode(&tokens)
            );
        }
    });
}
