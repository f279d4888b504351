//! The layers of an architecture, wired together on the CPU.

use ndarray::{ArrayView2, ArrayViewMut2, Axis, s};

use super::architecture::{self, Cell, Head, Table};
use super::{Architecture, Weights};
use crate::features::Batch;
use crate::math::Float;
use crate::nn::{
    Activation, Activations, Convolution, Dropout, Embedding, Gru, Layer, Linear, Lstm, Mode,
    Parameter, Pass, Pooling, Recurrent, Rnn, Stack,
};

/// From ids to emissions, and from the gradient of the loss back to every parameter.
pub(crate) struct Network<F> {
    mode: Mode,
    tables: Vec<Embedding<F>>,
    characters: Option<Characters<F>>,
    /// The width of the joined input.
    inputs: usize,
    layers: Stack<F>,
    sparse: Option<Embedding<F>>,
    head: Head,
    /// Transition, start and end scores.
    scores: [Parameter<F>; 3],
}

struct Characters<F> {
    table: Embedding<F>,
    layers: Stack<F>,
    pooling: Pooling,
}

/// The memory of one pass, kept for the next.
#[derive(Default)]
pub(crate) struct Workspace<F> {
    tokens: Activations<F>,
    characters: Activations<F>,
}

impl<F: Float> Network<F> {
    pub(crate) fn new(architecture: &Architecture, weights: &Weights<F>, mode: Mode) -> Self {
        let builder = Builder { weights, mode };
        let mut network = Self {
            mode,
            tables: architecture.tables.iter().map(|table| builder.table(table)).collect(),
            characters: architecture.characters.as_ref().map(|encoder| Characters {
                table: builder.table(&encoder.table),
                layers: builder.stack(&encoder.layers),
                pooling: encoder.pooling,
            }),
            inputs: architecture.inputs(),
            layers: builder.stack(&architecture.layers),
            sparse: architecture.sparse.as_ref().map(|table| builder.table(table)),
            head: architecture.head.clone(),
            scores: Head::TENSOR_NAMES.map(|name| builder.parameter(name)),
        };
        network.prepare();
        if mode == Mode::Tagging && architecture.tables.first().is_some_and(|t| t.slots == 1) {
            let table = network.tables[0].table.value.view();
            network.layers.layers[0].tabulate(table);
        }
        network
    }

    /// In the order of [`Architecture::tensors`]. After a change to them, call `prepare`.
    pub(crate) fn parameters(&mut self) -> Vec<&mut Parameter<F>> {
        let (table, layers) =
            self.characters.as_mut().map(|c| (&mut c.table, &mut c.layers)).unzip();
        let tables = self.tables.iter_mut().chain(table).chain(&mut self.sparse);
        let layers = layers.into_iter().chain([&mut self.layers]).flat_map(Stack::parameters);
        tables.map(|table| &mut table.table).chain(layers).chain(&mut self.scores).collect()
    }

    pub(crate) fn prepare(&mut self) {
        self.characters.iter_mut().for_each(|characters| characters.layers.prepare(self.mode));
        self.layers.prepare(self.mode);
    }

    pub(crate) fn chain(&self) -> crate::crf::CrfParams<F> {
        self.head.chain(self.scores.each_ref().map(|scores| &scores.value), 1.0)
    }

    fn pass<'a>(&self, batch: &'a Batch, key: Option<u64>) -> Pass<'a> {
        Pass { packing: &batch.packing, mode: self.mode, key, tokens: &batch.lookups[0].ids }
    }

    /// The emissions, a row for each token. Dropout is on if there is a `key` to draw it from.
    pub(crate) fn forward<'a>(
        &self,
        batch: &Batch,
        key: Option<u64>,
        workspace: &'a mut Workspace<F>,
    ) -> ArrayViewMut2<'a, F> {
        let (pass, rows) = (self.pass(batch, key), batch.packing.rows());
        if self.layers.layers.is_empty() {
            workspace.tokens.input(rows, self.head.tags).fill(F::zero());
        } else {
            let mut rest = workspace.tokens.input(rows, self.inputs);
            for (table, lookup) in self.tables.iter().zip(&batch.lookups) {
                let part;
                (part, rest) = rest.split_at(Axis(1), table.outputs());
                table.join(pass, lookup, part);
            }
            if let (Some(encoder), Some(words)) = (&self.characters, &batch.words) {
                let pass = Pass { packing: &words.packing, ..pass };
                let x = workspace.characters.input(words.packing.rows(), encoder.table.outputs());
                encoder.table.join(pass, &batch.lookups[self.tables.len()], x);
                let y = encoder.layers.forward(pass, &mut workspace.characters);
                encoder.pooling.forward(&words.packing, &words.of_tokens, y.view(), rest);
            }
        }
        let mut emissions = self.layers.forward(pass, &mut workspace.tokens);
        if let (Some(table), Some(lookup)) = (&self.sparse, batch.lookups.last()) {
            table.sum(pass, lookup, emissions.view_mut());
        }
        emissions
    }

    /// The batch's summed loss. Each parameter gets the gradient of `scale` times that.
    pub(crate) fn learn(
        &mut self,
        batch: &Batch,
        key: Option<u64>,
        scale: F,
        workspace: &mut Workspace<F>,
    ) -> f64 {
        self.forward(batch, key, workspace);
        let pass = self.pass(batch, key);
        let (emissions, mut d_emissions) = workspace.tokens.output();
        let (loss, d) = self.chain().loss_and_gradients(
            &batch.packing,
            emissions,
            batch.allowed.view(),
            scale,
            d_emissions.view_mut(),
        );
        let [transitions, start, end] = self.scores.each_mut().map(|p| p.new_gradient().view_mut());
        d.transitions.assign_to(transitions);
        d.start.insert_axis(Axis(0)).assign_to(start);
        d.end.insert_axis(Axis(0)).assign_to(end);

        // A confident model has probabilities so small that their products would be subnormal.
        d_emissions.mapv_inplace(|d| if d.abs() < F::of(1e-15) { F::zero() } else { d });
        if let (Some(table), Some(lookup)) = (&mut self.sparse, batch.lookups.last()) {
            table.backward(pass, lookup, d_emissions.view());
        }
        let dx = self.layers.backward(pass, &mut workspace.tokens);
        self.backward_inputs(pass, batch, dx, &mut workspace.characters);
        loss
    }

    fn backward_inputs(
        &mut self,
        pass: Pass,
        batch: &Batch,
        mut dx: ArrayView2<F>,
        characters: &mut Activations<F>,
    ) {
        for (table, lookup) in self.tables.iter_mut().zip(&batch.lookups) {
            table.backward(pass, lookup, dx.slice(s![.., ..table.outputs()]));
            dx = dx.slice_move(s![.., table.outputs()..]);
        }
        if let (Some(encoder), Some(words)) = (&mut self.characters, &batch.words) {
            let pass = Pass { packing: &words.packing, ..pass };
            let (y, dy) = characters.output();
            encoder.pooling.backward(&words.packing, &words.of_tokens, y, dx, dy);
            let dx = encoder.layers.backward(pass, characters);
            encoder.table.backward(pass, &batch.lookups[self.tables.len()], dx);
        }
    }
}

/// Makes layers from their descriptions and their weights.
struct Builder<'a, F> {
    weights: &'a Weights<F>,
    mode: Mode,
}

impl<F: Float> Builder<'_, F> {
    fn parameter(&self, name: &str) -> Parameter<F> {
        Parameter::new(self.weights.get(name).clone())
    }

    fn table(&self, table: &Table) -> Embedding<F> {
        Embedding::new(self.parameter(&table.tensor_name()), table.slots)
    }

    fn linear(&self, name: &str) -> Linear<F> {
        let [weight, bias] = ["weight", "bias"].map(|kind| format!("{name}.{kind}"));
        Linear::new(self.parameter(&weight), self.parameter(&bias))
    }

    fn stack(&self, layers: &[architecture::Layer]) -> Stack<F> {
        Stack { layers: layers.iter().filter_map(|layer| self.layer(layer)).collect() }
    }

    fn layer(&self, layer: &architecture::Layer) -> Option<Box<dyn Layer<F>>> {
        use architecture::Layer as Kind;
        Some(match layer {
            Kind::Dropout { .. } if self.mode == Mode::Tagging => return None,
            &Kind::Dropout { rate, salt } => Box::new(Dropout { rate, salt }),
            Kind::Linear { name, .. } => Box::new(self.linear(name)),
            Kind::Convolution { name, width, .. } => {
                Box::new(Convolution::new(self.linear(name), *width))
            }
            Kind::Tanh => Box::new(Activation::Tanh),
            Kind::Relu => Box::new(Activation::Relu),
            Kind::Recurrent(layer) => {
                let directions = (0..layer.directions).map(|direction| {
                    layer.tensor_names(direction).map(|name| self.parameter(&name))
                });
                match layer.cell {
                    Cell::Lstm => Box::new(Recurrent::<F, Lstm>::new(directions)),
                    Cell::Gru => Box::new(Recurrent::<F, Gru>::new(directions)),
                    Cell::Rnn => Box::new(Recurrent::<F, Rnn>::new(directions)),
                }
            }
        })
    }
}
