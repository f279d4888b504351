//! Each primitive against plain `ndarray` and the standard library, on each instruction set.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use ndarray::{Array2, Axis, s};
use ndarray_rand::RandomExt;
use ndarray_rand::rand_distr::StandardNormal;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::*;

pub(super) fn random(rows: usize, columns: usize, seed: u64) -> Array2<f32> {
    Array2::random_using((rows, columns), StandardNormal, &mut ChaCha8Rng::seed_from_u64(seed))
}

pub(super) const SHAPES: [(usize, usize, usize); 12] = [
    (0, 3, 5),
    (1, 1, 1),
    (1, 128, 512),
    (2, 1, 40),
    (3, 7, 17),
    (4, 25, 100),
    (5, 9, 1),
    (6, 33, 64),
    (7, 16, 65),
    (32, 128, 48),
    (101, 53, 9),
    (300, 60, 130),
];

#[test]
fn packed_products_match_ndarray() {
    Isa::on_each(|_| {
        for (m, k, n) in SHAPES {
            let (a, b, old, bias) =
                (random(m, k, 1), random(k, n, 2), random(m, n + 3, 3), random(1, n, 4));
            let by_columns = b.t().as_standard_layout().into_owned();
            for b in [b.view(), by_columns.t()] {
                let mut packed = Packed::default();
                packed.pack(b);
                let starts = [
                    (Start::Zero, a.dot(&b)),
                    (Start::Bias(row(&bias, 0)), a.dot(&b) + &bias),
                    (Start::Keep, a.dot(&b) + old.slice(s![.., ..n])),
                ];
                for (start, expected) in starts {
                    let mut c = old.clone();
                    packed.par_multiply(a.view(), c.slice_mut(s![.., ..n]), start);
                    assert_abs_diff_eq!(c.slice(s![.., ..n]), expected, epsilon = 1e-4);
                    assert_eq!(
                        c.slice(s![.., n..]),
                        old.slice(s![.., n..]),
                        "wrote past the last column"
                    );
                }
            }
        }
    });
}

#[test]
fn gradient_products_match_ndarray() {
    Isa::on_each(|_| {
        for (rows, m, n) in SHAPES {
            let (a, b) = (random(rows, m, 1), random(rows, n, 2));
            let mut c = Array2::from_elem((m, n), f32::NAN);
            let mut sums = vec![f32::NAN; m];
            transposed_product(a.view(), b.view(), c.view_mut(), &mut sums);
            assert_abs_diff_eq!(c, a.t().dot(&b), epsilon = 2e-4);

            assert_abs_diff_eq!(ndarray::aview1(&sums), a.sum_axis(Axis(0)), epsilon = 1e-4);
        }
    });
}

#[test]
fn a_row_of_a_product_does_not_depend_on_the_others() {
    Isa::on_each(|_| {
        let (a, mut packed) = (random(29, 50, 1), Packed::default());
        packed.pack(random(50, 70, 2).view());
        let (mut together, mut alone) = (Array2::zeros((29, 70)), Array2::zeros((29, 70)));
        packed.multiply(a.view(), together.view_mut(), Start::Zero);
        for i in 0..29 {
            packed.multiply(a.slice(s![i..=i, ..]), alone.slice_mut(s![i..=i, ..]), Start::Zero);
        }
        assert_eq!(together, alone);
    });
}

/// exp, sigmoid and tanh of each value.
#[inline(always)]
fn functions<F: Float, V: Lanes<F>>(x: &[F]) -> [Vec<F>; 3] {
    let mut out = [x.to_vec(), x.to_vec(), x.to_vec()];
    for i in (0..x.len()).step_by(V::N) {
        let x = V::load(&x[i..]);
        x.exp().store(&mut out[0][i..]);
        x.sigmoid().store(&mut out[1][i..]);
        x.tanh().store(&mut out[2][i..]);
    }
    out
}

#[test]
fn exp_sigmoid_and_tanh_match_the_standard_library() {
    Isa::on_each(|_| {
        let x: Vec<f32> = (-8600..=8800).map(|i| i as f32 / 100.0).collect();
        let [exp, sigmoid, tanh] = simd!(functions::<f32>(&x));
        for (i, x) in x.iter().map(|&x| f64::from(x)).enumerate() {
            assert_relative_eq!(exp[i].wide(), x.exp(), epsilon = 0.0, max_relative = 3e-7);
            assert_abs_diff_eq!(sigmoid[i].wide(), 1.0 / (1.0 + (-x).exp()), epsilon = 2e-7);
            assert_abs_diff_eq!(tanh[i].wide(), x.tanh(), epsilon = 3e-7);
        }
    });
}

#[test]
fn extremes_saturate_and_nan_passes_through() {
    Isa::on_each(|_| {
        let [exp, sigmoid, tanh] =
            simd!(functions::<f32>(&[f32::NEG_INFINITY, -1e4, 0.0, 1e4, f32::NAN]));
        assert_eq!(exp[..3], [0.0, 0.0, 1.0]);
        assert_abs_diff_eq!(sigmoid[..4], [0.0, 0.0, 0.5, 1.0], epsilon = 1e-37);
        assert_eq!(tanh[..4], [-1.0, -1.0, 0.0, 1.0]);
        assert!(exp[4].is_nan() && sigmoid[4].is_nan() && tanh[4].is_nan());
    });
}

#[test]
fn packing_groups_rows_by_step() {
    let packing = Packing::new([2, 0, 3]);
    assert_eq!(packing.order(), [2, 0, 1]);
    assert_eq!(packing.offsets(), [0, 2, 4, 5]);
    assert_eq!(
        packing.unpack(&["b0", "a0", "b1", "a1", "b2"]),
        [vec!["a0", "a1"], vec![], vec!["b0", "b1", "b2"]]
    );
    assert_eq!(Packing::new([]).rows(), 0);
}
