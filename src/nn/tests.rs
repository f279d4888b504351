//! Each layer's backward pass against finite differences, on a ragged batch.

use approx::assert_abs_diff_eq;
use ndarray::{Array2, array};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::cell::Cell;
use super::check::{compare, random, whole_gradient};
use super::*;
use crate::math::Packing;

const LENGTHS: [usize; 7] = [3, 1, 0, 5, 2, 5, 1];
const INPUTS: usize = 4;

fn rng() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(7)
}

fn training(packing: &Packing) -> Pass<'_> {
    Pass { packing, mode: Mode::Training, key: Some(11), tokens: &[] }
}

fn run(
    layer: &mut dyn Layer<f64>,
    pass: Pass,
    x: &Array2<f64>,
    tape: &mut Tape<f64>,
) -> Array2<f64> {
    let mut y = Array2::from_elem((x.nrows(), layer.outputs(x.ncols())), f64::NAN);
    layer.prepare(pass.mode);
    layer.forward(pass, x.view(), y.view_mut(), tape);
    y
}

fn shifted(x: &Array2<f64>, index: [usize; 2], shift: f64) -> Array2<f64> {
    let mut x = x.clone();
    x[index] += shift;
    x
}

/// Checks the gradients of Σ y · dy for a random dy.
fn check_layer(mut layer: impl Layer<f64>) {
    let (packing, rng, tape) = (Packing::new(LENGTHS), &mut rng(), &mut Tape::default());
    let pass = training(&packing);
    let x = random(packing.rows(), INPUTS, rng);
    let y = run(&mut layer, pass, &x, tape);
    let dy = random(y.nrows(), y.ncols(), rng);
    let mut dx = Array2::from_elem(x.dim(), f64::NAN);
    layer.backward(pass, x.view(), y.view(), dy.view(), dx.view_mut(), tape);

    let mut loss = |layer: &mut dyn Layer<f64>, x: &_| (run(layer, pass, x, tape) * &dy).sum();
    compare(&dx, |index, shift| loss(&mut layer, &shifted(&x, index, shift))).unwrap();
    for p in 0..layer.parameters().len() {
        let value = layer.parameters()[p].value.clone();
        compare(&whole_gradient(layer.parameters()[p]), |index, shift| {
            layer.parameters()[p].value = shifted(&value, index, shift);
            loss(&mut layer, &x)
        })
        .unwrap_or_else(|error| panic!("parameter {p} {error}"));
        layer.parameters()[p].value = value;
    }
}

fn parameter(rows: usize, columns: usize, rng: &mut impl Rng) -> Parameter<f64> {
    Parameter::new(random(rows, columns, rng))
}

fn linear(inputs: usize, outputs: usize) -> Linear<f64> {
    let rng = &mut rng();
    Linear::new(parameter(outputs, inputs, rng), parameter(1, outputs, rng))
}

fn recurrent<C: Cell>(directions: usize) -> Recurrent<f64, C> {
    let (rng, hidden, gates) = (&mut rng(), 3, 3 * C::GATES);
    let shapes = [(gates, INPUTS), (gates, hidden), (1, gates), (1, gates)];
    Recurrent::new((0..directions).map(|_| shapes.map(|(m, n)| parameter(m, n, rng))))
}

#[test]
fn linear_and_convolution_gradients() {
    check_layer(linear(INPUTS, 3));
    for width in [1, 3, 5] {
        check_layer(Convolution::new(linear(width * INPUTS, 3), width));
    }
}

#[test]
fn activation_and_dropout_gradients() {
    check_layer(Activation::Tanh);
    check_layer(Activation::Relu);
    check_layer(Dropout { rate: 0.4, salt: 1 });
}

#[test]
fn recurrent_gradients() {
    for directions in [1, 2] {
        check_layer(recurrent::<Lstm>(directions));
        check_layer(recurrent::<Gru>(directions));
        check_layer(recurrent::<Rnn>(directions));
    }
}

fn grouped(ids: impl Iterator<Item = u32>) -> Lookup {
    let mut lookup = Lookup::new(ids.collect());
    lookup.group();
    lookup
}

#[test]
fn embedding_gradients() {
    let (packing, rng) = (Packing::new(LENGTHS), &mut rng());
    let (pass, table) = (training(&packing), random(9, 3, rng));
    let lookup = grouped((0..2 * packing.rows()).map(|_| rng.random_range(0..7)));
    for (width, forward) in
        [(6, Embedding::join as fn(&_, Pass, &_, ndarray::ArrayViewMut2<_>)), (3, Embedding::sum)]
    {
        let dy = random(packing.rows(), width, rng);
        let mut embedding = Embedding::new(Parameter::new(table.clone()), 2);
        embedding.backward(pass, &lookup, dy.view());
        compare(&whole_gradient(&embedding.table), |index, shift| {
            let mut y = Array2::zeros(dy.dim());
            embedding.table.value = shifted(&table, index, shift);
            forward(&embedding, pass, &lookup, y.view_mut());
            (y * &dy).sum()
        })
        .unwrap();
    }
}

#[test]
fn pooling_gradients() {
    let (words, rng) = (Packing::new([3, 1, 4]), &mut rng());
    let tokens = grouped([2, 0, 1, 0, 2].into_iter());
    let (x, dy) = (random(words.rows(), 4, rng), random(5, 4, rng));
    for pooling in [Pooling::Max, Pooling::Ends] {
        let mut dx = Array2::from_elem(x.dim(), f64::NAN);
        pooling.backward(&words, &tokens, x.view(), dy.view(), dx.view_mut());
        compare(&dx, |index, shift| {
            let mut y = Array2::zeros(dy.dim());
            pooling.forward(&words, &tokens, shifted(&x, index, shift).view(), y.view_mut());
            (y * &dy).sum()
        })
        .unwrap();
    }
}

#[test]
fn a_convolution_reads_its_own_sentence_only() {
    let sum =
        Linear::new(Parameter::new(array![[100.0, 10.0, 1.0]]), Parameter::new(array![[0.0]]));
    // The sentences are 1 2 3 and 4 5.
    let (packing, x) = (Packing::new([3, 2]), array![[1.0], [4.0], [2.0], [5.0], [3.0]]);
    let y = run(&mut Convolution::new(sum, 3), training(&packing), &x, &mut Tape::default());
    assert_eq!(y, array![[12.0], [45.0], [123.0], [450.0], [230.0]]);
}

#[test]
fn dropout_keeps_its_share_and_the_mean() {
    let (packing, x) = (Packing::new([500]), Array2::ones((500, 100)));
    let draw = |salt, key| {
        let pass = Pass { key, ..training(&packing) };
        run(&mut Dropout { rate: 0.3, salt }, pass, &x, &mut Tape::default())
    };
    let share = |y: Array2<f64>| y.iter().filter(|&&y| y != 0.0).count() as f64 / 50_000.0;
    assert_abs_diff_eq!(share(draw(0, Some(1))), 0.7, epsilon = 0.01);
    assert_abs_diff_eq!(draw(0, Some(1)).mean().unwrap(), 1.0, epsilon = 0.015);
    // Other steps and other layers draw independently.
    assert_abs_diff_eq!(share(draw(0, Some(1)) * draw(0, Some(2))), 0.49, epsilon = 0.01);
    assert_abs_diff_eq!(share(draw(0, Some(1)) * draw(1, Some(1))), 0.49, epsilon = 0.01);
    assert_eq!(draw(0, None), x);
}
