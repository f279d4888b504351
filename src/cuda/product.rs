//! Matrix products: large ones by cuBLAS, and small ones together in a launch of our own.

use super::blas::Blas;
use super::kernels::{self, Lines, ProductKernels, Several};
use super::{Grid, Matrix, Ptr, Stream};
use crate::Result;

/// From this many multiplications on, cuBLAS is the faster.
const LARGE: usize = 1 << 25;

/// The side of a block's square of the result, and the floats of shared memory that it takes.
const TILE: usize = 16;
const SHARED_FLOATS: usize = 2 * TILE * TILE * (TILE + 4);

/// A matrix as it enters a product.
#[derive(Clone, Copy)]
pub(crate) struct Factor {
    pub(super) matrix: Matrix,
    pub(super) transposed: bool,
}

impl From<Matrix> for Factor {
    fn from(matrix: Matrix) -> Self {
        Self { matrix, transposed: false }
    }
}

impl Matrix {
    /// The transpose, for a product.
    pub(crate) fn t(self) -> Factor {
        Factor { matrix: self, transposed: true }
    }
}

impl Factor {
    pub(super) fn dim(self) -> (usize, usize) {
        let (rows, columns) = (self.matrix.rows(), self.matrix.columns());
        if self.transposed { (columns, rows) } else { (rows, columns) }
    }

    fn rows(self) -> Lines {
        let Matrix { data, stride, .. } = self.matrix;
        let (across, along) = if self.transposed { (1, stride) } else { (stride, 1) };
        Lines { data, across, along }
    }

    fn columns(self) -> Lines {
        Self { transposed: !self.transposed, ..self }.rows()
    }
}

/// `result = left right + bias`
#[derive(Clone, Copy)]
pub(crate) struct Product {
    left: Factor,
    right: Factor,
    bias: Ptr<f32>,
    result: Matrix,
}

impl Product {
    pub(crate) fn new(left: impl Into<Factor>, right: impl Into<Factor>, result: Matrix) -> Self {
        let (left, right) = (left.into(), right.into());
        let ((rows, terms), (inner, columns)) = (left.dim(), right.dim());
        assert_eq!((rows, terms, columns), (result.rows(), inner, result.columns()));
        Self { left, right, bias: Ptr::NULL, result }
    }

    /// The sum of the rows of `matrix`, as the product of a row of ones with it.
    pub(crate) fn sum_of_rows(matrix: Matrix, sum: Ptr<f32>) -> Self {
        let ones = Matrix::new(Ptr::NULL, 1, matrix.rows());
        Self::new(ones, matrix, Matrix::new(sum, 1, matrix.columns()))
    }

    pub(crate) fn plus(self, bias: Ptr<f32>) -> Self {
        Self { bias, ..self }
    }

    fn terms(self) -> usize {
        self.left.dim().1
    }

    fn suits_cublas(self) -> bool {
        self.result.len() * self.terms() >= LARGE && !self.left.matrix.data.is_null()
    }

    pub(super) fn job(self) -> kernels::Product {
        let Self { left, right, bias, result } = self;
        let terms = self.terms() as u64;
        kernels::Product { left: left.rows(), right: right.columns(), bias, result, terms }
    }
}

/// What one stream multiplies with.
pub(super) struct Multiplier {
    blas: Blas,
    kernels: ProductKernels,
}

impl Multiplier {
    pub(super) fn new(stream: &mut Stream) -> Result<Self> {
        Ok(Self { kernels: ProductKernels::load("")?, blas: Blas::new(stream.ready()?)? })
    }

    pub(super) fn multiply(&self, stream: &mut Stream, products: &[Product]) -> Result<()> {
        let mut small = Vec::new();
        for &product in products {
            let Product { left, right, bias, result } = product;
            if product.suits_cublas() {
                stream.ready()?;
                self.blas.multiply(left, right, result)?;
                if !bias.is_null() {
                    self.kernels.add_bias(stream, Grid::over(result.len()), bias, result)?;
                }
            } else {
                small.push(product.job());
            }
        }
        launch(&self.kernels, stream, &small)
    }
}

pub(super) fn launch(
    kernels: &ProductKernels,
    stream: &mut Stream,
    jobs: &[kernels::Product],
) -> Result<()> {
    let tiles = |job: &kernels::Product| {
        job.result.rows().div_ceil(TILE) * job.result.columns().div_ceil(TILE)
    };
    Several::split(jobs).try_for_each(|(several, jobs)| {
        let grid = Grid::new(jobs.iter().map(tiles).max().unwrap_or(0), TILE * TILE);
        kernels.multiply(stream, grid.times(jobs.len()).sharing::<f32>(SHARED_FLOATS), several)
    })
}
