//! Each primitive against plain `ndarray` and the standard library, on each instruction set.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use ndarray::{Array2, ArrayView1, Axis, s};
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
            let a = random(m, k, 1);
            let b = random(k, n, 2);
            let old = random(m, n + 3, 3);
            let bias = random(1, n, 4);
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
            let a = random(rows, m, 1);
            let b = random(rows, n, 2);
            let mut c = Array2::from_elem((m, n), f32::NAN);
            let mut sums = vec![f32::NAN; m];
            GradientProduct::default().multiply(a.view(), b.view(), c.view_mut(), &mut sums);
            assert_abs_diff_eq!(c, a.t().dot(&b), epsilon = 2e-4);

            assert_abs_diff_eq!(ndarray::aview1(&sums), a.sum_axis(Axis(0)), epsilon = 1e-4);
        }
    });
}

/// Trained weights keep their bits only while this holds.
#[test]
fn a_gradient_product_adds_the_rows_in_their_order() {
    Isa::on_each(|isa| {
        let fused = !matches!(isa, Isa::Portable) || cfg!(target_arch = "aarch64");
        let a = random(300, 100, 1);
        let b = random(300, 20, 2);
        let mut expected = Array2::zeros((100, 20));
        for ((i, j), sum) in expected.indexed_iter_mut() {
            for (&a, &b) in a.column(i).iter().zip(b.column(j)) {
                *sum = if fused { f32::mul_add(a, b, *sum) } else { a * b + *sum };
            }
        }
        let mut c = Array2::zeros((100, 20));
        let mut sums = vec![0.0; 100];
        GradientProduct::default().multiply(a.view(), b.view(), c.view_mut(), &mut sums);
        assert_eq!(c, expected);
        assert_eq!(sums, a.fold_axis(Axis(0), 0.0, |sum, term| sum + term).to_vec());
    });
}

/// The sum that `vdpbf16ps` gives by Intel's description, on the pairs that our products make.
fn in_bf16(start: f32, a: ArrayView1<f32>, b: ArrayView1<f32>) -> f32 {
    let round = |x: Option<&f32>| x.map_or(0.0, |&x| half::bf16::from_f32(x).to_f32());
    let (term, half) = (|k: usize| round(a.get(k)) * round(b.get(k)), a.len().div_ceil(2));
    (0..half).fold(start, |sum, k| sum + term(k + half) + term(k))
}

#[test]
fn products_in_bf16_have_the_bits_of_the_instruction_on_each_instruction_set() {
    Isa::on_each(|_| {
        for (m, k, n) in SHAPES {
            // Some factors lie halfway between two values, where the even one is taken.
            let at_tie = |x: f32| f32::from_bits(x.to_bits() & 0xffff_0000 | 0x8000);
            let a = random(m, k, 1).mapv(|x| if x.to_bits() % 4 == 0 { at_tie(x) } else { x });
            let (b, old) = (random(k, n, 2), random(m, n, 3));
            let expected =
                Array2::from_shape_fn((m, n), |(i, j)| in_bf16(old[[i, j]], a.row(i), b.column(j)));
            let by_columns = b.t().as_standard_layout().into_owned();
            for b in [b.view(), by_columns.t()] {
                let (mut packed, mut c) = (Packed::default(), old.clone());
                packed.pack_as(Factors::Bf16, b);
                packed.par_multiply(a.view(), c.view_mut(), Start::Keep);
                assert_eq!(c, expected);
            }

            let (dy, mut product) = (random(m, n, 4), GradientProduct::default());
            let (mut c, mut sums) = (Array2::from_elem((n, k), f32::NAN), vec![f32::NAN; n]);
            product.factors = Factors::Bf16;
            product.multiply(dy.view(), a.view(), c.view_mut(), &mut sums);
            let blocks = || dy.axis_chunks_iter(Axis(0), 128).zip(a.axis_chunks_iter(Axis(0), 128));
            let sum =
                |(i, j)| blocks().fold(0.0, |sum, (dy, a)| in_bf16(sum, dy.column(i), a.column(j)));
            assert_eq!(c, Array2::from_shape_fn((n, k), sum));
            assert_eq!(sums, dy.fold_axis(Axis(0), 0.0, |sum, term| sum + term).to_vec());
        }
    });
}

#[test]
fn a_row_of_a_product_does_not_depend_on_the_others() {
    Isa::on_each(|_| {
        let a = random(29, 50, 1);
        let mut packed = Packed::default();
        packed.pack(random(50, 70, 2).view());
        let mut together = Array2::zeros((29, 70));
        let mut alone = together.clone();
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

#[inline(always)]
fn check_loads_and_reductions<V: Lanes<f32>>() {
    let bytes: [i8; 32] = std::array::from_fn(|i| [-128, 127, -3][i % 3] / (1 + i as i8 / 3));
    for length in 0..=V::N {
        let mut expected = vec![0.0; V::N];
        for i in 0..length {
            expected[i] = f32::from(bytes[i]);
        }
        let mut stored = vec![f32::NAN; V::N];
        V::load_i8(&bytes[..length]).store(&mut stored);
        assert_eq!(stored, expected);

        let lanes = V::load(&expected[..length]);
        assert_eq!(lanes.reduce_sum(), expected.iter().sum::<f32>());
        assert_eq!(lanes.reduce_max(), expected.iter().copied().fold(f32::MIN, f32::max));

        stored.fill(-1.0);
        lanes.abs().store(&mut stored[..length]);
        for i in 0..V::N {
            assert_eq!(stored[i], if i < length { expected[i].abs() } else { -1.0 });
        }
    }
}

#[test]
fn short_slices_load_as_zeros_and_store_no_more_than_they_hold() {
    #[inline(always)]
    fn check<V: Lanes<f32>>() {
        check_loads_and_reductions::<V>();
        check_loads_and_reductions::<Twice<V>>();
    }
    Isa::on_each(|_| simd!(check()));
}

#[inline(always)]
fn max_and_min<V: Lanes<f32>>(a: f32, b: f32) -> [f32; 2] {
    [V::splat(a).max(V::splat(b)).reduce_sum(), V::splat(a).min(V::splat(b)).reduce_sum()]
}

#[test]
fn max_and_min_give_the_second_value_if_either_is_nan() {
    Isa::on_each(|_| {
        assert_eq!(simd!(max_and_min(f32::NAN, 0.0)), [0.0, 0.0]);
        assert!(simd!(max_and_min(0.0, f32::NAN)).iter().all(|x| x.is_nan()));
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
