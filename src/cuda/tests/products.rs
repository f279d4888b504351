//! Products on both sides of the size at which cuBLAS takes over, against `ndarray`.

use ndarray::{Array2, Axis, s};

use super::is_available;
use crate::cuda::product::Factor;
use crate::cuda::{Matrix, Product, Stream};

/// Small whole numbers, whose sums are exact in any order.
fn values(rows: usize, columns: usize) -> Array2<f32> {
    Array2::from_shape_fn((rows, columns), |(i, j)| ((i * i + 3 * j + i * j) % 7) as f32 - 3.0)
}

/// A matrix whose rows do not adjoin, and its values.
fn send(stream: &mut Stream, rows: usize, columns: usize) -> (Matrix, Array2<f32>) {
    let wider = values(rows, columns + 3);
    let sent = Matrix::new(stream.send(wider.as_slice().unwrap()).unwrap(), rows, columns + 3);
    (sent.slice_columns(1..columns + 1), wider.slice_move(s![.., 1..columns + 1]))
}

fn factor(stream: &mut Stream, dim: (usize, usize), transposed: bool) -> (Factor, Array2<f32>) {
    let (rows, columns) = if transposed { (dim.1, dim.0) } else { dim };
    let (matrix, values) = send(stream, rows, columns);
    if transposed { (matrix.t(), values.reversed_axes()) } else { (matrix.into(), values) }
}

#[test]
fn every_shape_and_transpose_equals_ndarray() {
    if !is_available() {
        return;
    }
    let shapes = [(1, 1, 1), (0, 4, 3), (3, 0, 2), (17, 256, 16), (5, 600, 33), (300, 401, 290)];
    for (rows, terms, columns) in shapes {
        for transposed in [[false, false], [false, true], [true, false]] {
            let stream = &mut Stream::new().unwrap();
            let (left, a) = factor(stream, (rows, terms), transposed[0]);
            let (right, b) = factor(stream, (terms, columns), transposed[1]);
            let ((bias, c), (summed, d)) = (send(stream, 1, columns), send(stream, terms, columns));
            let result = stream.matrix(rows, columns).unwrap();
            let sum = stream.scratch(columns).unwrap();
            let product = Product::new(left, right, result).plus(bias.data);
            stream.multiply(&[product, Product::sum_of_rows(summed, sum)]).unwrap();

            let found = stream.download(result.data, result.len()).unwrap();
            assert!(found.iter().eq(&(a.dot(&b) + c)), "{rows} x {terms} x {columns}");
            assert_eq!(stream.download(sum, columns).unwrap(), d.sum_axis(Axis(0)).to_vec());
        }
    }
}
