//! Clipping, Adam and SGD on the CPU. [`Optimizer`] has the equations.

use ndarray::Array2;
use rayon::prelude::*;

use super::engine::{Optimizer, Rule};
use crate::math::{Float, Lanes, for_each_vector, prefetch, simd};
use crate::nn::Parameter;

/// The values that one thread takes at a time.
const CHUNK: usize = 1 << 14;
/// A table's rows lie far apart, so each is asked for this many rows before its turn.
const ROWS_AHEAD: usize = 8;

/// A tensor that is not frozen, with its learning rate and its optimizer state.
pub(super) struct Trained<'a> {
    pub parameter: &'a mut Parameter<f32>,
    pub learning_rate: f32,
    pub m: &'a mut Array2<f32>,
    pub v: Option<&'a mut Array2<f32>>,
}

/// The numbers that are the same for each value of a tensor.
#[derive(Clone, Copy)]
struct Update {
    optimizer: Optimizer,
    /// What clipping multiplies the gradient by.
    shrink: f32,
    learning_rate: f32,
    corrections: [f32; 2],
}

/// The same run of a tensor's weights and moments. SGD's `v` is empty.
struct Run<'a, F> {
    w: &'a mut [F],
    m: &'a mut [F],
    v: &'a mut [F],
}

impl<'a> Run<'a, f32> {
    /// Removes the first `count` values, and returns them.
    fn split_off(&mut self, count: usize) -> Self {
        let first = |values: &mut &'a mut [f32]| values.split_off_mut(..count).unwrap_or_default();
        Self { w: first(&mut self.w), m: first(&mut self.m), v: first(&mut self.v) }
    }
}

impl Optimizer {
    /// `step` is counted from 1.
    pub(super) fn update(self, tensors: Vec<Trained<'_>>, step: u64) {
        let mut shrink = 1.0;
        if self.clip > 0.0 {
            shrink = (self.clip / (gradient_norm(&tensors) + 1e-6)).min(1.0);
        }
        let corrections = self.rule.corrections(step);
        tensors.into_par_iter().with_max_len(1).for_each(|tensor| {
            let Trained { parameter, learning_rate, m, v } = tensor;
            let Parameter { value, gradient, rows, .. } = parameter;
            let update = Update { optimizer: self, shrink, learning_rate, corrections };
            let size = value.ncols();
            let all = Run { w: flat(value), m: flat(m), v: v.map(flat).unwrap_or_default() };
            match rows {
                Some(rows) => update_table(update, rows, size, gradient.values(), all),
                None => update_all(update, gradient.values(), all),
            }
        });
    }
}

fn flat(matrix: &mut Array2<f32>) -> &mut [f32] {
    matrix.as_slice_mut().expect("weights are in row order")
}

/// ‖g‖, summed in an order that the number of threads cannot change.
fn gradient_norm(tensors: &[Trained<'_>]) -> f32 {
    #[inline(always)]
    fn squares<F: Float, V: Lanes<F>>(values: &[F]) -> f64 {
        let mut sum = V::of(0.0);
        for values in values.chunks(V::N) {
            let g = V::load(values).flush(1e-15);
            sum = g.mul_add(g, sum);
        }
        sum.reduce_sum().wide()
    }

    let gradients = tensors.iter().map(|tensor| tensor.parameter.gradient.values());
    let chunks: Vec<_> = gradients.flat_map(|gradient| gradient.chunks(CHUNK)).collect();
    let sums: Vec<_> = chunks.into_par_iter().map(|chunk| simd!(squares::<f32>(chunk))).collect();
    sums.iter().sum::<f64>().sqrt() as f32
}

fn update_all(update: Update, gradient: &[f32], mut all: Run<f32>) {
    let chunks: Vec<_> = gradient.chunks(CHUNK).map(|g| (g, all.split_off(g.len()))).collect();
    chunks.into_par_iter().for_each(|(g, run)| simd!(update_rows::<f32>(update, &[(0, g)], run)));
}

/// Updates `rows` from one row of `gradient` each. Each thread takes a range of the table.
fn update_table(update: Update, rows: &[u32], size: usize, gradient: &[f32], mut all: Run<f32>) {
    // The ranges hold about equally many of a sample of the rows.
    let tasks = (gradient.len() / CHUNK).clamp(1, rayon::current_num_threads());
    let mut sample: Vec<u32> = rows.iter().copied().step_by(rows.len() / 256 + 1).collect();
    sample.sort_unstable();
    let mut ends: Vec<_> = (1..tasks).map(|i| sample[i * sample.len() / tasks] as usize).collect();
    ends.push(all.w.len() / size);

    let mut ranges = Vec::with_capacity(tasks);
    let mut start = 0;
    for end in ends {
        ranges.push((start..end, all.split_off((end - start) * size)));
        start = end;
    }
    ranges.into_par_iter().for_each(|(range, run)| {
        let mut own = Vec::with_capacity(rows.len());
        for (&row, g) in rows.iter().zip(gradient.chunks_exact(size)) {
            if range.contains(&(row as usize)) {
                own.push(((row as usize - range.start) * size, g));
            }
        }
        simd!(update_rows::<f32>(update, &own, run));
    });
}

/// Each of `rows` is where it starts in `run`, and its gradient. What is too small to matter becomes
/// 0, before it becomes subnormal and slow.
#[inline(always)]
fn update_rows<F: Float, V: Lanes<F>>(update: Update, rows: &[(usize, &[F])], run: Run<F>) {
    let Run { w, m, v } = run;
    let one = V::of(1.0);
    let learning_rate = V::of(update.learning_rate.into());
    let shrink = V::of(update.shrink.into());
    let decay = V::of(update.optimizer.decay.into());
    let correct_m = V::of(update.corrections[0].into());
    let correct_v = V::of(update.corrections[1].into());
    for (i, &(first, g)) in rows.iter().enumerate() {
        if let Some(&(ahead, g)) = rows.get(i + ROWS_AHEAD) {
            for values in [&*w, &*m, &*v] {
                prefetch(values.get(ahead..ahead + g.len()).unwrap_or_default());
            }
        }
        for_each_vector(
            g.len(),
            V::N,
            #[inline(always)]
            |range| {
                let at = first + range.start..first + range.end;
                let w = &mut w[at.clone()];
                let m = &mut m[at.clone()];
                let g = (V::load(&g[range]) * shrink + decay * V::load(w)).flush(1e-15);
                let mean;
                let change;
                match update.optimizer.rule {
                    Rule::Adam { beta1, beta2, epsilon } => {
                        let beta1 = V::of(beta1.into());
                        let beta2 = V::of(beta2.into());
                        let square = beta2 * V::load(&v[at.clone()]) + (one - beta2) * g * g;
                        mean = beta1 * V::load(m) + (one - beta1) * g;
                        change = mean * correct_m
                            / ((square * correct_v).sqrt() + V::of(epsilon.into()));
                        square.flush(1e-35).store(&mut v[at]);
                    }
                    Rule::Sgd { momentum } => {
                        mean = V::of(momentum.into()) * V::load(m) + g;
                        change = mean;
                    }
                }
                mean.flush(1e-25).store(m);
                (V::load(w) - learning_rate * change).store(w);
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use ndarray::{Array2, array};

    use super::*;
    use crate::math::Isa;
    use crate::nn::{Initial, StoredWeights, TensorSpec, Weights};

    /// A step at a learning rate of 0.1 for each gradient, on these rows of a table.
    fn steps(
        optimizer: Optimizer,
        table: Array2<f32>,
        rows: Vec<u32>,
        gradients: &[Array2<f32>],
    ) -> Array2<f32> {
        let mut m = Array2::zeros(table.dim());
        let mut v = Array2::zeros(table.dim());
        let spec = TensorSpec::new("table", table.shape(), Initial::Constant(0.0));
        let mut table = StoredWeights::new(&Weights(vec![("table".into(), table)])).parameter(spec);
        table.rows = Some(rows);
        for (step, gradient) in (1..).zip(gradients) {
            table.gradient.resize(gradient.nrows(), gradient.ncols()).assign(gradient);
            let trained =
                Trained { parameter: &mut table, learning_rate: 0.1, m: &mut m, v: Some(&mut v) };
            optimizer.update(vec![trained], step);
        }
        table.value
    }

    fn sgd(momentum: f32, clip: f32, decay: f32) -> Optimizer {
        Optimizer { rule: Rule::Sgd { momentum }, clip, decay }
    }

    #[test]
    fn each_rule_gives_the_values_worked_out_by_hand() {
        let adam = Optimizer { rule: Rule::ADAM, clip: 0.0, decay: 0.0 };
        let cases = [
            (sgd(0.0, 0.0, 0.0), [0.7, 1.3]),
            (sgd(0.5, 0.0, 0.0), [0.55, 1.5]),
            (sgd(0.0, 2.5, 0.0), [0.85, 1.1]),
            (sgd(0.0, 0.0, 1.0), [0.54, 1.07]),
            // The second changes are (0.27 / 0.19) / √(0.008991 / 0.001999) and its like.
            (adam, [0.9 - 0.067_006, 1.1 + 0.046_947]),
        ];
        let gradients = [array![[3.0, -4.0]], array![[0.0, 1.0]]];
        for (optimizer, expected) in cases {
            Isa::on_each(|_| {
                let found = steps(optimizer, array![[7.0, 7.0], [1.0, 1.0]], vec![1], &gradients);
                assert_abs_diff_eq!(found, array![[7.0, 7.0], expected], epsilon = 1e-5);
            });
        }
    }

    #[test]
    fn threads_that_share_a_table_update_each_row_once() {
        let rows: Vec<u32> = (0..5000).map(|i| i * 7919 % 9001).collect();
        let gradient = Array2::from_shape_fn((rows.len(), 17), |(i, j)| (i + j) as f32);
        let mut expected = Array2::zeros((9001, 17));
        for (&row, gradient) in rows.iter().zip(gradient.rows()) {
            expected.row_mut(row as usize).scaled_add(-0.1, &gradient);
        }
        let threads = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
        let zeros = Array2::zeros(expected.dim());
        let found = threads.install(|| steps(sgd(0.0, 0.0, 0.0), zeros, rows, &[gradient]));
        assert_eq!(found, expected);
    }
}
