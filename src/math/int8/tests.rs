//! Each int8 kernel that this processor has, against sums in plain `ndarray`.

use approx::assert_abs_diff_eq;
use ndarray::{Array2, ArrayView2, array, s};

use super::quantize::{is_within_bounds, largest_magnitude, round_row, scale_of};
use super::*;
use crate::math::portable::Portable;
use crate::math::tests::{SHAPES, random};
use crate::math::{Isa, Start, row, row_mut};

/// `x Wᵀ`, from integer sums in 64 bits.
fn exact_product(x: ArrayView2<f32>, weights: &PackedInt8) -> Array2<f32> {
    let mut values = Array2::zeros(x.dim());
    let mut scales = Vec::new();
    for i in 0..x.nrows() {
        scales.push(quantize_row(row(&x, i), row_mut(&mut values, i)));
    }
    let sums = values.mapv(i64::from).dot(&weights.values().mapv(i64::from).t());
    Array2::from_shape_fn(sums.dim(), |(i, j)| {
        sums[[i, j]] as f32 * (scales[i] * weights.scales()[j])
    })
}

fn product(kernel: Int8Kernel, x: ArrayView2<f32>, weights: &PackedInt8) -> Array2<f32> {
    let mut rows = QuantizedRows::for_kernel(kernel);
    rows.quantize(x);
    let mut y = Array2::from_elem((x.nrows(), weights.dim().0), f32::NAN);
    weights.multiply(&rows, y.view_mut(), Start::Zero);
    y
}

#[test]
fn every_kernel_gives_the_exact_sums() {
    for kernel in Int8Kernel::available() {
        println!("int8 kernel: {}", kernel.name());
        // One buffer for all shapes, so that its padding holds stale values.
        let mut rows = QuantizedRows::for_kernel(kernel);
        for (m, k, n) in SHAPES.into_iter().chain([(3, 0, 2), (13, 197, 150), (90, 3072, 3)]) {
            let x = random(m, k, 1);
            let weights = PackedInt8::quantize(random(n, k, 2).view());
            let old = random(m, n + 3, 3);
            let bias = random(1, n, 4);
            let exact = exact_product(x.view(), &weights);
            rows.quantize(x.view());
            let starts = [
                (Start::Zero, exact.clone()),
                (Start::Bias(row(&bias, 0)), &exact + &bias),
                (Start::Keep, &exact + &old.slice(s![.., ..n])),
            ];
            for (start, sums) in starts {
                let mut expected = old.clone();
                expected.slice_mut(s![.., ..n]).assign(&sums);
                for multiply in [PackedInt8::multiply, PackedInt8::par_multiply] {
                    let mut y = old.clone();
                    multiply(&weights, &rows, y.slice_mut(s![.., ..n]), start);
                    assert_eq!(y, expected, "{kernel:?}, {m} by {k} by {n}");
                }
            }
        }
    }
}

/// Rows of `count` equal magnitudes, with several patterns of signs. A row times itself, or times
/// its negative, makes Cauchy-Schwarz an equality, and every value rounds the same way.
fn worst_rows() -> Array2<f32> {
    let signs = [[1.0, 1.0], [-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0]];
    Array2::from_shape_fn((4 * 70, 70), |(i, k)| {
        let count = i / 4 + 1;
        if k < count { signs[i % 4][k % 2] } else { 0.0 }
    })
}

#[test]
fn no_sum_overflows_on_the_worst_rows() {
    let x = worst_rows();
    let weights = PackedInt8::quantize(x.view());
    let exact = exact_product(x.view(), &weights);
    for kernel in Int8Kernel::available() {
        assert_eq!(product(kernel, x.view(), &weights), exact, "{kernel:?}");
    }
}

#[test]
fn products_are_close_to_those_in_f32() {
    let x = random(20, 300, 1);
    let weights = random(40, 300, 2);
    let expected = x.dot(&weights.t());
    let y = product(Int8Kernel::current(), x.view(), &PackedInt8::quantize(weights.view()));
    let relative_error = ((&y - &expected).pow2().sum() / expected.pow2().sum()).sqrt();
    assert!(relative_error < 0.02, "{relative_error}");
}

#[test]
fn an_outlier_gets_all_eight_bits_at_any_magnitude() {
    for magnitude in [1e-28, 1.0, 1e36] {
        let mut values = [0; 5];
        let x = [-127.0, 1.2, 0.0, 60.7, -3.6].map(|x: f32| x * magnitude);
        let scale = quantize_row(&x, &mut values);
        assert_eq!(values, [-127, 1, 0, 61, -4]);
        assert_abs_diff_eq!(scale / magnitude, 1.0, epsilon = 1e-6);
    }
}

#[test]
fn a_row_that_is_zero_or_not_finite_spoils_no_other() {
    let x = array![[0.0, 0.0], [f32::NAN, 1.0], [f32::INFINITY, 1.0], [127.0, 2.0]];
    let weights = PackedInt8::quantize(array![[127.0, -1.0]].view());
    for kernel in Int8Kernel::available() {
        let y = product(kernel, x.view(), &weights);
        assert_eq!(y[[0, 0]], 0.0);
        assert!(y[[1, 0]].is_nan() && y[[2, 0]].is_nan());
        assert_eq!(y[[3, 0]], 127.0 * 127.0 - 2.0);
    }
}

#[test]
fn weights_are_stored_and_rebuilt_alike_on_every_instruction_set() {
    let weights = random(37, 131, 1);
    let (values, scales) = quantize_weights(weights.view());
    Isa::on_each(|_| {
        assert_eq!(quantize_weights(weights.view()), (values.clone(), scales.clone()));
        let packed = PackedInt8::new(values.view(), &scales).unwrap();
        assert_eq!(packed.values(), values);
        assert_eq!(packed.scales(), scales);
    });
}

#[test]
fn weights_that_could_overflow_are_refused() {
    assert!(is_within_bounds(&[127, 1, 127, -127]));
    assert!(!is_within_bounds(&[127, 2]), "a pair");
    assert!(!is_within_bounds(&[127, -127, 0, 0, 23]), "a group");
    assert!(PackedInt8::new(array![[127, 2]].view(), &[1.0]).is_none());
    assert!(PackedInt8::new(array![[1, 2]].view(), &[1.0, 1.0]).is_none());
}

fn quantize_row(x: &[f32], values: &mut [i8]) -> f32 {
    let scale = scale_of::<Portable<f32, 4>>(x, largest_magnitude(x), 0.0);
    round_row(x, scale, 0, values);
    scale
}
