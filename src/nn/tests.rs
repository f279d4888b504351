//! Each layer's backward pass against finite differences, on a ragged batch.

use approx::assert_abs_diff_eq;
use ndarray::{Array2, array};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::check::{compare, random, whole_gradient};
use super::stack::AnySaved;
use super::*;
use crate::math::Packing;

const LENGTHS: [usize; 7] = [3, 1, 0, 5, 2, 5, 1];
const INPUTS: usize = 4;

fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(7)
}

fn training(packing: &Packing) -> Pass<'_> {
    Pass { packing, mode: Mode::Training, dropout_seed: Some(11), tokens: &[] }
}

fn random_weights(tensors: &[TensorSpec]) -> Weights<f64> {
    let rng = &mut rng();
    let mut weights = Weights::default();
    for spec in tensors {
        let (rows, columns) = spec.dim();
        weights.0.push((spec.name.clone(), random(rows, columns, rng)));
    }
    weights
}

fn run(
    layer: &mut dyn AnyLayer<f64>,
    pass: Pass,
    x: &Array2<f64>,
    saved: &mut AnySaved,
) -> Array2<f64> {
    for matrix in layer.matrices() {
        matrix.pack_for_training();
    }
    let mut y = Array2::from_elem((x.nrows(), layer.outputs(x.ncols())), f64::NAN);
    layer.forward_any(pass, x.view(), y.view_mut(), saved);
    y
}

fn shifted(x: &Array2<f64>, index: [usize; 2], shift: f64) -> Array2<f64> {
    let mut x = x.clone();
    x[index] += shift;
    x
}

/// Checks the gradients of Σ y · dy for a random dy.
fn check_layer(layer: &mut dyn AnyLayer<f64>) {
    let packing = Packing::new(LENGTHS);
    let pass = training(&packing);
    let rng = &mut rng();
    let saved = &mut AnySaved::default();
    let x = random(packing.rows(), INPUTS, rng);
    let y = run(layer, pass, &x, saved);
    let dy = random(y.nrows(), y.ncols(), rng);
    let mut dx = Array2::from_elem(x.dim(), f64::NAN);
    layer.backward_any(pass, x.view(), y.view(), dy.view(), dx.view_mut(), saved);

    let mut loss = |layer: &mut dyn AnyLayer<f64>, x: &_| (run(layer, pass, x, saved) * &dy).sum();
    compare(&dx, |index, shift| loss(layer, &shifted(&x, index, shift))).unwrap();
    for p in 0..layer.parameters().len() {
        let value = layer.parameters()[p].value.clone();
        let checked = compare(&whole_gradient(layer.parameters()[p]), |index, shift| {
            layer.parameters()[p].value = shifted(&value, index, shift);
            loss(layer, &x)
        });
        checked.unwrap_or_else(|error| panic!("{} {error}", layer.parameters()[p].spec.name));
        layer.parameters()[p].value = value;
    }
}

fn linear(outputs: usize) -> Linear<f64> {
    let tensors = Linear::tensors("linear", INPUTS, outputs);
    Linear::new(tensors.clone(), StoredWeights::new(&random_weights(&tensors)))
}

fn recurrent(cell: CellKind, hidden: usize, directions: usize) -> Box<dyn AnyLayer<f64>> {
    let spec =
        RecurrentSpec { name: "rnn".into(), level: 0, cell, inputs: INPUTS, hidden, directions };
    spec.build(StoredWeights::new(&random_weights(&spec.tensors())))
}

#[test]
fn linear_and_convolution_gradients() {
    check_layer(&mut linear(3));
    for width in [1, 3, 5] {
        let tensors = Convolution::tensors("cnn", INPUTS, 3, width);
        let weights = random_weights(&tensors);
        check_layer(&mut Convolution::new(tensors, width, StoredWeights::new(&weights)));
    }
}

#[test]
fn activation_and_dropout_gradients() {
    check_layer(&mut Activation::Tanh);
    check_layer(&mut Activation::Relu);
    check_layer(&mut Dropout { rate: 0.4, salt: 1 });
}

#[test]
fn recurrent_gradients() {
    for cell in [CellKind::Lstm, CellKind::Gru, CellKind::Rnn] {
        check_layer(&mut *recurrent(cell, 3, 1));
        check_layer(&mut *recurrent(cell, 3, 2));
    }
}

#[test]
fn layer_norm_gradients() {
    let tensors = LayerNorm::tensors("norm", INPUTS);
    let weights = random_weights(&tensors);
    check_layer(&mut LayerNorm::new(tensors, StoredWeights::new(&weights)));
}

#[test]
fn residual_gradients() {
    check_layer(&mut Residual(Stack { layers: vec![recurrent(CellKind::Lstm, INPUTS / 2, 2)] }));
    let layers: Vec<Box<dyn AnyLayer<f64>>> =
        vec![Box::new(linear(INPUTS)), Box::new(Activation::Tanh)];
    check_layer(&mut Residual(Stack { layers }));
}

fn grouped(ids: impl IntoIterator<Item = u32>) -> Lookup {
    let mut lookup = Lookup::new(ids.into_iter().collect());
    lookup.group();
    lookup
}

#[test]
fn embedding_gradients() {
    let packing = Packing::new(LENGTHS);
    let pass = training(&packing);
    let rng = &mut rng();
    let table = Table { name: "table".into(), rows: 9, size: 3, slots: 2, frozen: false };
    let weights = random_weights(&[table.tensor()]);
    let lookup = grouped((0..2 * packing.rows()).map(|_| rng.random_range(0..7)));
    for is_summed in [false, true] {
        let mut embedding = Embedding::new(&table, StoredWeights::new(&weights));
        let dy = random(packing.rows(), if is_summed { 3 } else { 6 }, rng);
        embedding.backward(pass, &lookup, dy.view());
        compare(&whole_gradient(&embedding.table), |index, shift| {
            embedding.table.value = shifted(weights.get("table.weight"), index, shift);
            let mut y = Array2::zeros(dy.dim());
            if is_summed {
                embedding.sum(pass, &lookup, y.view_mut());
            } else {
                embedding.concat(pass, &lookup, y.view_mut());
            }
            (y * &dy).sum()
        })
        .unwrap();
    }
}

#[test]
fn pooling_gradients() {
    let words = Packing::new([3, 1, 4]);
    let pass = training(&words);
    let rng = &mut rng();
    let tokens = grouped([2, 0, 1, 0, 2]);
    let x = random(words.rows(), 4, rng);
    let dy = random(5, 4, rng);
    for pooling in [Pooling::Max, Pooling::Ends] {
        let forward = |x: &Array2<f64>, saved: &mut Pooled<f64>| {
            let mut y = Array2::zeros(dy.dim());
            pooling.forward(pass, &tokens, x.view(), y.view_mut(), saved);
            y
        };
        let saved = &mut Pooled::default();
        forward(&x, saved);
        let mut dx = Array2::from_elem(x.dim(), f64::NAN);
        Pooling::backward(pass, &tokens, dy.view(), dx.view_mut(), saved);
        compare(&dx, |index, shift| (forward(&shifted(&x, index, shift), saved) * &dy).sum())
            .unwrap();
    }
}

#[test]
fn a_convolution_reads_its_own_sentence_only() {
    let weights = Weights(vec![
        ("cnn.weight".into(), array![[100.0, 10.0, 1.0]]),
        ("cnn.bias".into(), array![[0.0]]),
    ]);
    let tensors = Convolution::tensors("cnn", 1, 1, 3);
    let mut layer = Convolution::new(tensors, 3, StoredWeights::new(&weights));
    // The sentences are 1 2 3 and 4 5.
    let packing = Packing::new([3, 2]);
    let x = array![[1.0], [4.0], [2.0], [5.0], [3.0]];
    let y = run(&mut layer, training(&packing), &x, &mut AnySaved::default());
    assert_eq!(y, array![[12.0], [45.0], [123.0], [450.0], [230.0]]);
}

#[test]
fn dropout_keeps_its_share_and_the_mean() {
    let packing = Packing::new([500]);
    let x = Array2::ones((500, 100));
    let draw = |salt, dropout_seed| {
        let pass = Pass { dropout_seed, ..training(&packing) };
        run(&mut Dropout { rate: 0.3, salt }, pass, &x, &mut AnySaved::default())
    };
    let share = |y: Array2<f64>| y.iter().filter(|&&y| y != 0.0).count() as f64 / 50_000.0;
    assert_abs_diff_eq!(share(draw(0, Some(1))), 0.7, epsilon = 0.01);
    assert_abs_diff_eq!(draw(0, Some(1)).mean().unwrap(), 1.0, epsilon = 0.015);
    // Other steps and other layers draw independently.
    assert_abs_diff_eq!(share(draw(0, Some(1)) * draw(0, Some(2))), 0.49, epsilon = 0.01);
    assert_abs_diff_eq!(share(draw(0, Some(1)) * draw(1, Some(1))), 0.49, epsilon = 0.01);
    assert_eq!(draw(0, None), x);
}

#[test]
fn a_quantized_table_is_within_half_a_step_of_each_value() {
    let mut table = random(50, 17, &mut rng()).mapv(|x| x as f32);
    table.row_mut(0).fill(0.0);
    table.row_mut(1).mapv_inplace(|x| x * 1e-20);
    table.row_mut(2).mapv_inplace(|x| x * 1e20);
    let restored = QuantizedMatrix::of_table(table.view()).dequantize();
    for (row, restored) in table.rows().into_iter().zip(restored.rows()) {
        let largest = row.fold(0.0, |largest, x| x.abs().max(largest));
        assert_abs_diff_eq!(row, restored, epsilon = 0.505 * largest / 127.0);
    }
}

#[test]
fn quantized_weights_can_be_cut_where_that_was_asked_for() {
    use super::weight_matrix::Int8Product;

    let weights = random(40, 170, &mut rng()).mapv(|x| x as f32);
    for cut in [0, 1, 33, 96, 100, 170] {
        let packed = QuantizedMatrix::of_weights(weights.view(), cut).packed().unwrap();
        assert!(packed.split_at(cut).is_some(), "{cut}");
    }
}
