//! Products on both sides of the size at which cuBLAS takes over, against `ndarray`.

use ndarray::{Array2, Axis, s};

use super::lease;
use crate::cuda::memory::{Factor, Matrix};
use crate::cuda::product::{Product, multiply};
use crate::cuda::stream::Queue;

/// Small whole numbers, whose sums are exact in any order.
fn values(rows: usize, columns: usize) -> Array2<f32> {
    Array2::from_shape_fn((rows, columns), |(i, j)| ((i * i + 3 * j + i * j) % 7) as f32 - 3.0)
}

/// A matrix whose rows do not adjoin, and its values.
fn send<'s>(queue: &mut Queue<'s>, rows: usize, columns: usize) -> (Matrix<'s>, Array2<f32>) {
    let wider = values(rows, columns + 3);
    let sent = queue.send_matrix(wider.view()).unwrap();
    (sent.slice_columns(1..columns + 1), wider.slice_move(s![.., 1..columns + 1]))
}

fn factor<'s>(
    queue: &mut Queue<'s>,
    rows: usize,
    columns: usize,
    transposed: bool,
) -> (Factor<'s>, Array2<f32>) {
    if transposed {
        let (matrix, values) = send(queue, columns, rows);
        (matrix.t(), values.reversed_axes())
    } else {
        let (matrix, values) = send(queue, rows, columns);
        (matrix.into(), values)
    }
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn every_shape_and_transpose_equals_ndarray() {
    let shapes = [(1, 1, 1), (0, 4, 3), (3, 0, 2), (17, 256, 16), (5, 600, 33), (300, 401, 290)];
    let mut lease = lease();
    for (rows, terms, columns) in shapes {
        for transposed in [[false, false], [false, true], [true, false]] {
            let queue = &mut lease.begin();
            let (left, a) = factor(queue, rows, terms, transposed[0]);
            let (right, b) = factor(queue, terms, columns, transposed[1]);
            let (summed, c) = send(queue, terms, columns);
            let bias = values(1, columns);
            let sent_bias = queue.send_matrix(bias.view()).unwrap().values();
            let result = queue.matrix(rows, columns).unwrap();
            let sum = queue.scratch(columns).unwrap();
            let product = Product::new(left, right, result).plus(sent_bias);
            multiply(queue, &[product, Product::sum_of_rows(summed, sum)]).unwrap();

            let found = queue.download_matrix(result).unwrap();
            assert!(found == a.dot(&b) + bias, "{rows} x {terms} x {columns}");
            assert_eq!(queue.download(sum).unwrap(), c.sum_axis(Axis(0)).to_vec());
        }
    }
}
