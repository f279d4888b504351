//! Matrix products: large ones by cuBLAS, and small ones together in a launch of our own.

use super::kernels::{Lines, ProductJob, ProductKernels, Several};
use super::launch::Grid;
use super::memory::{Address, Factor, Matrix, Slice};
use super::stream::Queue;
use crate::error::Result;

/// From this many multiplications on, a product goes to cuBLAS.
const LARGE: usize = 1 << 25;

/// The side of a block's square of the result, and the floats of shared memory that it takes.
const TILE: usize = 16;
const SHARED_FLOATS: usize = 2 * TILE * TILE * (TILE + 4);

/// `result = left right + bias`
#[derive(Clone, Copy)]
pub(super) struct Product<'a> {
    /// None is a row of ones.
    left: Option<Factor<'a>>,
    right: Factor<'a>,
    bias: Option<Slice<'a, f32>>,
    result: Matrix<'a>,
}

impl<'a> Product<'a> {
    pub(super) fn new(
        left: impl Into<Factor<'a>>,
        right: impl Into<Factor<'a>>,
        result: Matrix<'a>,
    ) -> Self {
        let left = left.into();
        let right = right.into();
        assert_eq!(left.columns(), right.rows());
        assert_eq!((left.rows(), right.columns()), (result.rows(), result.columns()));
        Self { left: Some(left), right, bias: None, result }
    }

    /// The sum of the rows of `matrix`, as the product of a row of ones with it.
    pub(super) fn sum_of_rows(matrix: Matrix<'a>, sum: Slice<'a, f32>) -> Self {
        let result = Matrix::new(sum, 1, matrix.columns());
        Self { left: None, right: matrix.into(), bias: None, result }
    }

    pub(super) fn plus(self, bias: Slice<'a, f32>) -> Self {
        assert_eq!(bias.len(), self.result.columns());
        Self { bias: Some(bias), ..self }
    }

    pub(super) fn job(self) -> ProductJob<'a> {
        let ones = Lines { data: Address::NULL, across: 0, along: 1 };
        ProductJob {
            left: self.left.map_or(ones, |left| lines(left.matrix, left.transposed)),
            right: lines(self.right.matrix, !self.right.transposed),
            bias: self.bias.into(),
            result: self.result,
            terms: self.right.rows() as u32,
        }
    }
}

/// The rows of a matrix, or its columns.
fn lines(matrix: Matrix, by_column: bool) -> Lines {
    let data = matrix.address();
    if by_column {
        Lines { data, across: 1, along: matrix.stride() }
    } else {
        Lines { data, across: matrix.stride(), along: 1 }
    }
}

/// Does products of which none needs the result of another.
pub(super) fn multiply(queue: &mut Queue, products: &[Product]) -> Result<()> {
    let kernels = ProductKernels::load(queue.card(), "")?;
    let mut small = Vec::new();
    for &product in products {
        let Product { left, right, bias, result } = product;
        match left {
            Some(left) if result.len() * right.rows() >= LARGE => {
                queue.blas()?.multiply(left, right, result)?;
                if let Some(bias) = bias {
                    kernels.add_bias(queue, Grid::over(result.len()), bias, result)?;
                }
            }
            _ => small.push(product.job()),
        }
    }
    multiply_small(kernels, queue, &small)
}

pub(super) fn multiply_small(
    kernels: &ProductKernels,
    queue: &mut Queue,
    jobs: &[ProductJob],
) -> Result<()> {
    let tiles =
        |job: &ProductJob| job.result.rows().div_ceil(TILE) * job.result.columns().div_ceil(TILE);
    for (several, jobs) in Several::split(jobs) {
        let most_tiles = jobs.iter().map(tiles).max().unwrap_or(0);
        let grid = Grid::new(most_tiles, TILE * TILE).times(jobs.len());
        kernels.multiply(queue, grid.sharing::<f32>(SHARED_FLOATS), several)?;
    }
    Ok(())
}
