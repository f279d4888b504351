//! Clipping, Adam and SGD on the CPU. [`Optimizer`] has the equations.

use ndarray::Array2;
use rayon::prelude::*;

use super::engine::{Optimizer, Rule, Step};
use crate::math::{Float, Lanes, for_each_vector, simd};
use crate::nn::Parameter;

/// The values that one thread takes at a time.
const CHUNK: usize = 1 << 14;

/// A tensor that is not frozen, with its rate and the optimizer's memory of it.
pub(super) struct Slot<'a> {
    pub parameter: &'a mut Parameter<f32>,
    pub rate: f32,
    pub m: &'a mut Array2<f32>,
    pub v: Option<&'a mut Array2<f32>>,
}

/// The numbers that are the same for each value of a tensor.
#[derive(Clone, Copy)]
struct Update {
    optimizer: Optimizer,
    /// What clipping multiplies the gradient by.
    shrink: f32,
    rate: f32,
    corrections: [f32; 2],
}

impl Optimizer {
    pub(super) fn update(self, slots: Vec<Slot<'_>>, step: Step) {
        let shrink =
            if self.clip > 0.0 { (self.clip / (norm(&slots) + 1e-6)).min(1.0) } else { 1.0 };
        let corrections = self.rule.corrections(step.number);
        slots.into_par_iter().with_max_len(1).for_each(|Slot { parameter, rate, m, v }| {
            let update = Update { optimizer: self, shrink, rate, corrections };
            let Parameter { value, gradient, rows } = parameter;
            let (size, g) = (value.ncols(), gradient.values());
            let (w, m, v) = (flat(value), flat(m), v.map(flat).unwrap_or_default());
            if let Some(rows) = rows {
                return simd!(update_rows::<f32>(update, size, rows, g, w, m, v));
            }
            let mut v = v.chunks_mut(CHUNK);
            let chunks = g.chunks(CHUNK).zip(w.chunks_mut(CHUNK)).zip(m.chunks_mut(CHUNK));
            let chunks = chunks.map(|((g, w), m)| (g, w, m, v.next().unwrap_or_default()));
            Vec::from_iter(chunks).into_par_iter().for_each(|(g, w, m, v)| {
                simd!(update_rows::<f32>(update, g.len(), &[0], g, w, m, v))
            });
        });
    }
}

fn flat(matrix: &mut Array2<f32>) -> &mut [f32] {
    matrix.as_slice_mut().expect("weights are in row order")
}

/// ‖g‖, summed in an order that the number of threads cannot change.
fn norm(slots: &[Slot<'_>]) -> f32 {
    #[inline(always)]
    fn squares<F: Float, V: Lanes<F>>(values: &[F]) -> f64 {
        let mut sum = V::of(0.0);
        for values in values.chunks(V::N) {
            let g = V::load(values).flush(1e-15);
            sum = g.mul_add(g, sum);
        }
        sum.reduce_sum().wide()
    }
    let chunks = slots.iter().flat_map(|slot| slot.parameter.gradient.values().chunks(CHUNK));
    let sums = Vec::from_iter(chunks).into_par_iter().map(|chunk| simd!(squares::<f32>(chunk)));
    sums.collect::<Vec<_>>().iter().sum::<f64>().sqrt() as f32
}

/// Updates these rows of `w`, `m` and `v`, from one row of `g` each. What is too small to matter
/// becomes 0, before it becomes subnormal and slow.
#[inline(always)]
fn update_rows<F: Float, V: Lanes<F>>(
    Update { optimizer, shrink, rate, corrections }: Update,
    size: usize,
    rows: &[u32],
    g: &[F],
    w: &mut [F],
    m: &mut [F],
    v: &mut [F],
) {
    let (rate, one) = (V::of(rate.into()), V::of(1.0));
    let (shrink, decay) = (V::of(shrink.into()), V::of(optimizer.decay.into()));
    let (correct_m, correct_v) = (V::of(corrections[0].into()), V::of(corrections[1].into()));
    for (&row, g) in rows.iter().zip(g.chunks_exact(size)) {
        let first = row as usize * size;
        for_each_vector(
            size,
            V::N,
            #[inline(always)]
            |range| {
                let at = first + range.start..first + range.end;
                let (w, m) = (&mut w[at.clone()], &mut m[at.clone()]);
                let g = (V::load(&g[range]) * shrink + decay * V::load(w)).flush(1e-15);
                let (mean, change);
                match optimizer.rule {
                    Rule::Adam { beta1, beta2, epsilon } => {
                        let (beta1, beta2) = (V::of(beta1.into()), V::of(beta2.into()));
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
                (V::load(w) - rate * change).store(w);
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use ndarray::array;

    use super::*;
    use crate::math::Isa;

    /// Two steps, with the gradients (3, -4) and then (0, 1), on the last row of a table.
    fn two_steps(optimizer: Optimizer) -> Array2<f32> {
        let mut parameter = Parameter::new(array![[7.0, 7.0], [1.0, 1.0]]);
        let (mut m, mut v) = (Array2::zeros((2, 2)), Array2::zeros((2, 2)));
        parameter.rows = Some(vec![1]);
        for (number, gradient) in [(1, array![[3.0, -4.0]]), (2, array![[0.0, 1.0]])] {
            parameter.gradient.resize(1, 2).assign(&gradient);
            let step =
                Step { number, key: 0, scale: 1.0, rate: 0.0, table_rate: 0.0, sparse_rate: 0.0 };
            let slot = Slot { parameter: &mut parameter, rate: 0.1, m: &mut m, v: Some(&mut v) };
            optimizer.update(vec![slot], step);
        }
        parameter.value
    }

    #[test]
    fn each_rule_gives_the_values_worked_out_by_hand() {
        let sgd = |momentum, clip, decay| Optimizer { rule: Rule::Sgd { momentum }, clip, decay };
        let adam = Optimizer { rule: Rule::ADAM, clip: 0.0, decay: 0.0 };
        let cases = [
            (sgd(0.0, 0.0, 0.0), [0.7, 1.3]),
            (sgd(0.5, 0.0, 0.0), [0.55, 1.5]),
            (sgd(0.0, 2.5, 0.0), [0.85, 1.1]),
            (sgd(0.0, 0.0, 1.0), [0.54, 1.07]),
            // The second changes are (0.27 / 0.19) / √(0.008991 / 0.001999) and its like.
            (adam, [0.9 - 0.067_006, 1.1 + 0.046_947]),
        ];
        for (optimizer, expected) in cases {
            let expected = array![[7.0, 7.0], expected];
            Isa::on_each(|_| assert_abs_diff_eq!(two_steps(optimizer), expected, epsilon = 1e-5));
        }
    }
}
