//! Tensors by name: the form in which layers, devices, the model file and checkpoints trade them.

use ndarray::Array2;
use ndarray_rand::RandomExt;
use ndarray_rand::rand_distr::{Normal, Uniform};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::math::Float;

/// The name, shape and initial values of a tensor.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TensorSpec {
    pub name: String,
    /// As PyTorch has it: one number for a vector, two for a matrix.
    pub shape: Vec<usize>,
    /// Whether it is an embedding table, of which a step updates only some rows.
    pub table: bool,
    pub frozen: bool,
    pub initial: Initial,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Initial {
    Constant(f32),
    /// With this standard deviation.
    Normal(f32),
    /// Between minus and plus this.
    Uniform(f32),
}

impl Initial {
    /// PyTorch's default: uniform within ±1/√n.
    pub(super) fn for_fan_in(n: usize) -> Self {
        Self::Uniform((n as f64).sqrt().recip() as f32)
    }
}

impl TensorSpec {
    /// A tensor of which each step updates every value.
    pub(crate) fn new(name: impl Into<String>, shape: &[usize], initial: Initial) -> Self {
        Self { name: name.into(), shape: shape.to_vec(), table: false, frozen: false, initial }
    }

    /// Rows and columns in memory.
    pub(crate) fn dim(&self) -> (usize, usize) {
        match self.shape[..] {
            [rows, columns] => (rows, columns),
            _ => (1, self.shape[0]),
        }
    }

    /// The number of values.
    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    fn draw(&self, rng: &mut impl Rng) -> Array2<f32> {
        match self.initial {
            Initial::Constant(value) => Array2::from_elem(self.dim(), value),
            Initial::Normal(deviation) => {
                let normal = Normal::new(0.0, deviation).expect("it is finite");
                Array2::random_using(self.dim(), normal, rng)
            }
            Initial::Uniform(bound) => {
                let uniform = Uniform::new(-bound, bound).expect("it is positive");
                Array2::random_using(self.dim(), uniform, rng)
            }
        }
    }
}

/// Each tensor with its name. A vector is held as one row.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Weights<F = f32>(pub Vec<(String, Array2<F>)>);

impl Weights {
    /// The initial values of these tensors, drawn in their order.
    pub(crate) fn initial(specs: &[TensorSpec], seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        Self(specs.iter().map(|spec| (spec.name.clone(), spec.draw(&mut rng))).collect())
    }

    pub(crate) fn zeros(specs: &[TensorSpec]) -> Self {
        Self(specs.iter().map(|spec| (spec.name.clone(), Array2::zeros(spec.dim()))).collect())
    }
}

impl<F: Float> Weights<F> {
    /// The tensor called `name`, which must exist.
    pub(crate) fn get(&self, name: &str) -> &Array2<F> {
        &self.0[self.position(name)].1
    }

    pub(crate) fn get_mut(&mut self, name: &str) -> &mut Array2<F> {
        let position = self.position(name);
        &mut self.0[position].1
    }

    fn position(&self, name: &str) -> usize {
        let found = self.0.iter().position(|(other, _)| other == name);
        found.expect("weights match their architecture")
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.0.iter().all(|(_, values)| values.fold(true, |all, x| all & x.is_finite()))
    }

    /// The same weights in another precision.
    #[cfg(test)]
    pub(crate) fn cast<G: Float>(&self) -> Weights<G> {
        let cast = |values: &Array2<F>| values.mapv(|x| G::of(x.wide()));
        Weights(self.0.iter().map(|(name, values)| (name.clone(), cast(values))).collect())
    }
}
