//! Principal components, by a full eigendecomposition of the scatter matrix.
//!
//! Nothing is random and every sum has a fixed order, so the result is the same on any number of
//! threads. The decomposition is the symmetric QR algorithm of Golub and Van Loan, section 8.3.

use ndarray::{Array1, Array2, ArrayView1, Axis, Zip, s};

use super::{GradientProduct, Packed, Start};

/// The coordinates of the centred `rows` along their `count` axes of most variance, greatest first.
pub(crate) fn principal_components(mut rows: Array2<f32>, count: usize) -> Array2<f32> {
    let (n, size) = rows.dim();
    let sum = rows.fold_axis(Axis(0), 0.0, |sum, &x| sum + f64::from(x));
    rows -= &sum.mapv(|sum| (sum / n as f64) as f32);

    let mut scatter = Array2::zeros((size, size));
    GradientProduct::default().multiply(
        rows.view(),
        rows.view(),
        scatter.view_mut(),
        &mut vec![0.0; rows.ncols()],
    );
    let (variances, axes) = eigendecomposition(scatter.mapv(f64::from));
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&i, &j| variances[j].total_cmp(&variances[i]));

    let chosen = Array2::from_shape_fn((size, count), |(i, k)| axes[[order[k], i]] as f32);
    let mut projection = Packed::default();
    projection.pack(chosen.view());
    let mut components = Array2::zeros((n, count));
    projection.par_multiply(rows.view(), components.view_mut(), Start::Zero);
    components
}

/// The eigenvalues of a symmetric matrix, and its eigenvectors as rows.
fn eigendecomposition(matrix: Array2<f64>) -> (Array1<f64>, Array2<f64>) {
    let mut t = Tridiagonal::of(matrix);
    let norm = t.diagonal.iter().chain(&t.off_diagonal).fold(0.0, |norm, x| x.abs().max(norm));
    let coupled = |x: f64| x.abs() > f64::EPSILON * norm;
    for last in (1..t.diagonal.len()).rev() {
        while coupled(t.off_diagonal[last - 1]) {
            let first = (0..last).rfind(|&i| !coupled(t.off_diagonal[i])).map_or(0, |i| i + 1);
            t.qr_step(first, last);
        }
    }
    (t.diagonal, t.basis)
}

/// A symmetric matrix as `basisᵀ · T · basis`, with `T` tridiagonal and `basis` orthogonal.
struct Tridiagonal {
    diagonal: Array1<f64>,
    /// `T[i, i + 1]`
    off_diagonal: Array1<f64>,
    basis: Array2<f64>,
}

impl Tridiagonal {
    /// Clears one row and column after another, each with a reflection `H = I − 2vvᵀ`.
    fn of(mut a: Array2<f64>) -> Self {
        let n = a.nrows();
        let mut off_diagonal = Array1::zeros(n - 1);
        let mut basis = Array2::<f64>::eye(n);
        for k in 0..n - 1 {
            let mut v = a.slice(s![k, k + 1..]).to_owned();
            off_diagonal[k] = -length(v.view()).copysign(v[0]);
            if off_diagonal[k] == 0.0 {
                continue;
            }
            v[0] -= off_diagonal[k];
            v /= length(v.view());

            // HAH = A − 2vwᵀ − 2wvᵀ, with w = Av − (vᵀAv)v
            let mut block = a.slice_mut(s![k + 1.., k + 1..]);
            let mut w = block.dot(&v);
            let curvature = v.dot(&w);
            w.scaled_add(-curvature, &v);
            Zip::from(block.rows_mut()).and(&v).and(&w).for_each(|mut row, &v_i, &w_i| {
                row.scaled_add(-2.0 * v_i, &w);
                row.scaled_add(-2.0 * w_i, &v);
            });

            // HB = B − 2v(vᵀB)
            let mut lower = basis.slice_mut(s![k + 1.., ..]);
            let mut along = Array1::zeros(n);
            Zip::from(lower.rows()).and(&v).for_each(|row, &v_i| along.scaled_add(v_i, &row));
            Zip::from(lower.rows_mut())
                .and(&v)
                .for_each(|mut row, &v_i| row.scaled_add(-2.0 * v_i, &along));
        }
        Self { diagonal: a.diag().to_owned(), off_diagonal, basis }
    }

    /// One implicit QR step on rows `first..=last`. Wilkinson's shift makes it always converge.
    fn qr_step(&mut self, first: usize, last: usize) {
        let Self { diagonal: d, off_diagonal: e, basis } = self;
        let gap = (d[last - 1] - d[last]) / 2.0;
        let shift = d[last] - e[last - 1].powi(2) / (gap + gap.hypot(e[last - 1]).copysign(gap));
        // Each rotation clears `bulge`, which the one before it left outside the three diagonals.
        let mut x = d[first] - shift;
        let mut bulge = e[first];
        for k in first..last {
            let radius = x.hypot(bulge);
            let (cos, sin) = if radius == 0.0 { (1.0, 0.0) } else { (x / radius, bulge / radius) };
            if k > first {
                e[k - 1] = radius;
            }
            let mixed = sin * (d[k + 1] - d[k]) + 2.0 * cos * e[k];
            d[k] += sin * mixed;
            d[k + 1] -= sin * mixed;
            e[k] = cos * mixed - e[k];
            if k + 1 < last {
                x = e[k];
                bulge = sin * e[k + 1];
                e[k + 1] *= cos;
            }
            let (upper, lower) = basis.multi_slice_mut((s![k, ..], s![k + 1, ..]));
            Zip::from(upper)
                .and(lower)
                .for_each(|p, q| (*p, *q) = (cos * *p + sin * *q, cos * *q - sin * *p));
        }
    }
}

fn length(v: ArrayView1<'_, f64>) -> f64 {
    v.dot(&v).sqrt()
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use ndarray::array;
    use ndarray_rand::RandomExt;
    use ndarray_rand::rand_distr::StandardNormal;
    use rand::SeedableRng;
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn eigenvectors_are_orthonormal_and_rebuild_the_matrix() {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        for (rank, n) in [(1, 1), (5, 2), (0, 3), (1, 7), (3, 40), (90, 60)] {
            let x = Array2::<f64>::random_using((rank, n), StandardNormal, &mut rng);
            for matrix in [x.t().dot(&x), x.t().dot(&x) + Array2::<f64>::eye(n)] {
                let (values, vectors) = eigendecomposition(matrix.clone());
                assert_abs_diff_eq!(vectors.dot(&vectors.t()), Array2::eye(n), epsilon = 1e-12);
                let rebuilt = vectors.t().dot(&Array2::from_diag(&values)).dot(&vectors);
                assert_abs_diff_eq!(rebuilt, matrix, epsilon = 1e-10);
            }
        }
    }

    #[test]
    fn components_are_centred_and_come_by_falling_variance() {
        // About (10, 10, 10): ±5 along (0.6, 0.8, 0), and ±1 along the third axis.
        let rows = array![[13., 14., 10.], [7., 6., 10.], [10., 10., 11.], [10., 10., 9.]];
        let components = principal_components(rows, 2);
        let expected = array![[5., 0.], [5., 0.], [0., 1.], [0., 1.]];
        assert_abs_diff_eq!(components.abs(), expected, epsilon = 1e-5);
        assert_abs_diff_eq!(components.sum_axis(Axis(0)), array![0., 0.], epsilon = 1e-5);
    }

    #[test]
    fn components_are_the_same_on_any_number_of_threads() {
        let mut rng = ChaCha8Rng::seed_from_u64(2);
        let rows = Array2::<f32>::random_using((300, 130), StandardNormal, &mut rng);
        let [one, five] = [1, 5].map(|threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| principal_components(rows.clone(), 8))
        });
        assert_eq!(one, five);
    }
}
