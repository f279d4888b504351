//! A network's weights by name: the form in which devices, the model file and checkpoints trade them.

use ndarray::Array2;
use ndarray_rand::RandomExt;
use ndarray_rand::rand_distr::{Normal, Uniform};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::architecture::{Architecture, Head, Layer};
use crate::math::Float;

/// One tensor for each [`Architecture::tensors`], in that order. A vector is held as one row.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Weights<F = f32>(pub Vec<(String, Array2<F>)>);

/// The name, shape and first values of a tensor.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TensorSpec {
    pub name: String,
    /// As PyTorch has it: one number for a vector, two for a matrix.
    pub shape: Vec<usize>,
    /// Whether it is an embedding table, of which a step updates only some rows.
    pub table: bool,
    pub frozen: bool,
    initial: Initial,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Initial {
    Zero,
    /// With this standard deviation.
    Normal(f64),
    /// Between minus and plus this.
    Uniform(f64),
}

impl TensorSpec {
    fn dense(name: impl Into<String>, shape: &[usize], bound: f64) -> Self {
        Self {
            name: name.into(),
            shape: shape.to_vec(),
            table: false,
            frozen: false,
            initial: Initial::Uniform(bound),
        }
    }

    /// Rows and columns in memory.
    pub(crate) fn dim(&self) -> (usize, usize) {
        match self.shape[..] {
            [rows, columns] => (rows, columns),
            _ => (1, self.shape[0]),
        }
    }
}

impl Architecture {
    /// Every tensor: the tables in the order of [`Architecture::all_tables`], the character
    /// encoder's layers, the other layers, and the head.
    pub(crate) fn tensors(&self) -> Vec<TensorSpec> {
        let tables = self.all_tables().map(|table| TensorSpec {
            name: table.tensor_name(),
            shape: vec![table.rows, table.size],
            table: true,
            frozen: table.frozen,
            initial: if Some(table) == self.sparse.as_ref() {
                Initial::Zero
            } else {
                Initial::Normal(0.1)
            },
        });
        let layers = self.characters.iter().flat_map(|encoder| &encoder.layers).chain(&self.layers);
        let Head { tags, frozen, .. } = self.head;
        let head = Head::TENSOR_NAMES
            .into_iter()
            .zip([vec![tags, tags], vec![tags], vec![tags]])
            .map(|(name, shape)| {
                let initial = if frozen { Initial::Zero } else { Initial::Uniform(0.1) };
                TensorSpec { name: name.into(), shape, table: false, frozen, initial }
            });
        tables.chain(layers.flat_map(layer_tensors)).chain(head).collect()
    }
}

/// Bounds are PyTorch's: one over the root of the fan-in, or of the hidden size.
fn layer_tensors(layer: &Layer) -> Vec<TensorSpec> {
    let affine = |name: &str, inputs: usize, outputs: usize| {
        let bound = (inputs as f64).sqrt().recip();
        vec![
            TensorSpec::dense(format!("{name}.weight"), &[outputs, inputs], bound),
            TensorSpec::dense(format!("{name}.bias"), &[outputs], bound),
        ]
    };
    match layer {
        Layer::Linear { name, inputs, outputs } => affine(name, *inputs, *outputs),
        Layer::Convolution { name, inputs, outputs, width } => {
            affine(name, width * inputs, *outputs)
        }
        Layer::Recurrent(layer) => {
            let (gates, bound) =
                (layer.cell.gates() * layer.hidden, (layer.hidden as f64).sqrt().recip());
            let shapes =
                [vec![gates, layer.inputs], vec![gates, layer.hidden], vec![gates], vec![gates]];
            let names = (0..layer.directions).flat_map(|direction| layer.tensor_names(direction));
            names
                .zip(shapes.iter().cycle())
                .map(|(name, shape)| TensorSpec::dense(name, shape, bound))
                .collect()
        }
        Layer::Dropout { .. } | Layer::Tanh | Layer::Relu => Vec::new(),
    }
}

impl Weights {
    /// The weights that training starts from.
    pub(crate) fn random(architecture: &Architecture, seed: u64) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let draw = |spec: TensorSpec| {
            let values = match spec.initial {
                Initial::Zero => Array2::zeros(spec.dim()),
                Initial::Normal(deviation) => Array2::random_using(
                    spec.dim(),
                    Normal::new(0.0, deviation as f32).expect("it is finite"),
                    &mut rng,
                ),
                Initial::Uniform(bound) => Array2::random_using(
                    spec.dim(),
                    Uniform::new(-bound as f32, bound as f32).expect("it is positive"),
                    &mut rng,
                ),
            };
            (spec.name, values)
        };
        Self(architecture.tensors().into_iter().map(draw).collect())
    }
}

impl<F: Float> Weights<F> {
    /// The tensor called `name`, which the architecture must have.
    pub(crate) fn get(&self, name: &str) -> &Array2<F> {
        &self.0[self.position(name)].1
    }

    pub(crate) fn get_mut(&mut self, name: &str) -> &mut Array2<F> {
        let position = self.position(name);
        &mut self.0[position].1
    }

    fn position(&self, name: &str) -> usize {
        self.0
            .iter()
            .position(|(other, _)| other == name)
            .expect("weights match their architecture")
    }

    pub(crate) fn is_finite(&self) -> bool {
        self.0.iter().all(|(_, values)| values.fold(true, |all, x| all & x.is_finite()))
    }

    /// The same weights in another precision.
    #[cfg(test)]
    pub(crate) fn cast<G: Float>(&self) -> Weights<G> {
        Weights(
            self.0
                .iter()
                .map(|(name, values)| (name.clone(), values.mapv(|x| G::of(x.wide()))))
                .collect(),
        )
    }
}
