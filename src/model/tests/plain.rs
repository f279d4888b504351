//! The forward pass of any architecture in plain `ndarray`, a sentence at a time and with no
//! dropout. It shares no code with `nn`, and spells out the tensors' names.

use ndarray::{Array1, Array2, Axis, concatenate, s};

use crate::features::Batch;
use crate::model::architecture::{Cell, Layer, Pooling, Recurrent, Table};
use crate::model::{Architecture, Weights};
use crate::reference;

pub(super) struct Plain<'a>(pub &'a Weights<f64>);

impl Plain<'_> {
    /// A row for each row of the batch.
    pub fn emissions(&self, architecture: &Architecture, batch: &Batch) -> Array2<f64> {
        let mut emissions = Array2::zeros((batch.packing.rows(), architecture.head.outputs()));
        for rank in 0..batch.packing.sentences() {
            let rows: Vec<usize> = batch.packing.rows_of(rank).collect();
            if rows.is_empty() || architecture.layers.is_empty() {
                continue;
            }
            let x = stack_rows(rows.iter().map(|&row| self.input(architecture, batch, row)));
            for (&row, y) in rows.iter().zip(self.layers(&architecture.layers, x).rows()) {
                emissions.row_mut(row).assign(&y);
            }
        }
        if let Some(table) = &architecture.sparse {
            let ids = batch.lookups.last().unwrap().ids.chunks(table.slots);
            for (mut emissions, ids) in emissions.rows_mut().into_iter().zip(ids) {
                emissions += &self.look_up(table, ids).sum_axis(Axis(0));
            }
        }
        emissions
    }

    fn input(&self, architecture: &Architecture, batch: &Batch, row: usize) -> Array1<f64> {
        let mut input = Vec::new();
        for (table, lookup) in architecture.tables.iter().zip(&batch.lookups) {
            input.extend(self.look_up(table, &lookup.ids[row * table.slots..][..table.slots]));
        }
        if let (Some(encoder), Some(words)) = (&architecture.characters, &batch.words) {
            let all_ids = &batch.lookups[architecture.tables.len()].ids;
            let characters = words.packing.rows_of(words.of_tokens.ids[row] as usize);
            let ids: Vec<u32> = characters.map(|character| all_ids[character]).collect();
            let encoded = self.layers(&encoder.layers, self.look_up(&encoder.table, &ids));
            input.extend(pool(encoder.pooling, &encoded));
        }
        input.extend(batch.dense.row(row).mapv(f64::from));
        input.into()
    }

    fn look_up(&self, table: &Table, ids: &[u32]) -> Array2<f64> {
        let table = self.0.get(&format!("{}.weight", table.name));
        stack_rows(ids.iter().map(|&id| table.row(id as usize).to_owned()))
    }

    fn layers(&self, layers: &[Layer], x: Array2<f64>) -> Array2<f64> {
        layers.iter().fold(x, |x, layer| self.layer(layer, x))
    }

    fn layer(&self, layer: &Layer, x: Array2<f64>) -> Array2<f64> {
        let weight = |name| self.0.get(&format!("{name}.weight"));
        let bias = |name| self.0.get(&format!("{name}.bias")).row(0).to_owned();
        match layer {
            Layer::Dropout { .. } => x,
            Layer::Tanh => x.mapv(f64::tanh),
            Layer::Relu => x.mapv(|x| x.max(0.0)),
            Layer::Linear { name, .. } => {
                reference::Linear { weight: weight(name).clone(), bias: bias(name) }.forward(&x)
            }
            Layer::Convolution { name, width, .. } => {
                convolve(&x, weight(name), *width) + bias(name)
            }
            Layer::LayerNorm { name, .. } => {
                let mean = x.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
                let variance = x.var_axis(Axis(1), 0.0).insert_axis(Axis(1));
                (x - mean) / (variance + 1e-5).sqrt() * weight(name) + bias(name)
            }
            Layer::Residual(layers) => self.layers(layers, x.clone()) + x,
            Layer::Recurrent(layer) if layer.directions == 1 => self.recurrent(layer, "", &x),
            Layer::Recurrent(layer) => {
                let reversed =
                    self.recurrent(layer, "_reverse", &x.slice(s![..;-1, ..]).to_owned());
                concatenate![Axis(1), self.recurrent(layer, "", &x), reversed.slice(s![..;-1, ..])]
            }
        }
    }

    fn recurrent(&self, layer: &Recurrent, suffix: &str, x: &Array2<f64>) -> Array2<f64> {
        let tensor = |kind| self.0.get(&format!("{}.{kind}_l{}{suffix}", layer.name, layer.level));
        let weight_ih = tensor("weight_ih").clone();
        let weight_hh = tensor("weight_hh").clone();
        let bias_ih = tensor("bias_ih").row(0).to_owned();
        let bias_hh = tensor("bias_hh").row(0).to_owned();
        if layer.cell == Cell::Lstm {
            return reference::Lstm { weight_ih, weight_hh, bias_ih, bias_hh }.forward(x).0;
        }
        let mut h = Array1::zeros(layer.hidden);
        stack_rows(x.rows().into_iter().map(|x| {
            let input = weight_ih.dot(&x) + &bias_ih;
            let recurrent = weight_hh.dot(&h) + &bias_hh;
            h = match layer.cell {
                Cell::Gru => gru_step(&input, &recurrent, &h),
                _ => (input + recurrent).mapv(f64::tanh),
            };
            h.clone()
        }))
    }
}

fn gru_step(input: &Array1<f64>, recurrent: &Array1<f64>, h: &Array1<f64>) -> Array1<f64> {
    let gate =
        |all: &Array1<f64>, k: usize| all.slice(s![k * h.len()..(k + 1) * h.len()]).to_owned();
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let r = (gate(input, 0) + gate(recurrent, 0)).mapv(sigmoid);
    let z = (gate(input, 1) + gate(recurrent, 1)).mapv(sigmoid);
    let n = (gate(input, 2) + r * gate(recurrent, 2)).mapv(f64::tanh);
    (1.0 - &z) * n + z * h
}

/// `y[t] = Σₖ Wₖ x[t + k - radius]`, over the positions that the sentence has.
fn convolve(x: &Array2<f64>, weight: &Array2<f64>, width: usize) -> Array2<f64> {
    let mut y = Array2::zeros((x.nrows(), weight.nrows()));
    for (t, mut y) in y.rows_mut().into_iter().enumerate() {
        for (k, weight) in weight.axis_chunks_iter(Axis(1), x.ncols()).enumerate() {
            if let Some(source) = (t + k).checked_sub(width / 2).filter(|&t| t < x.nrows()) {
                y += &weight.dot(&x.row(source));
            }
        }
    }
    y
}

fn pool(pooling: Pooling, x: &Array2<f64>) -> Array1<f64> {
    let half = x.ncols() / 2;
    match pooling {
        Pooling::Max => x.fold_axis(Axis(0), f64::NEG_INFINITY, |a, &b| a.max(b)),
        Pooling::Ends => concatenate![Axis(0), x.slice(s![-1, ..half]), x.slice(s![0, half..])],
    }
}

fn stack_rows(rows: impl Iterator<Item = Array1<f64>>) -> Array2<f64> {
    let rows: Vec<_> = rows.collect();
    Array2::from_shape_fn((rows.len(), rows[0].len()), |(i, j)| rows[i][j])
}
