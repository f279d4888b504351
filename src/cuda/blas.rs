//! Large matrix products by cuBLAS, in full single precision.

use std::ptr;

use cudarc::cublas::sys::{self, cublasOperation_t, cublasStatus_t};
use cudarc::driver::sys::CUstream;

use super::Matrix;
use super::card::{Handle, MEMORY_ADVICE, missing_library};
use super::product::Factor;
use crate::{Error, Result};

/// Each stream has its own, which is what makes cuBLAS repeat its results.
pub(super) struct Blas(Handle<sys::cublasContext>);

impl Blas {
    pub(super) fn new(stream: CUstream) -> Result<Self> {
        // SAFETY: this only loads the library. Every other call would panic without it.
        if !unsafe { sys::is_culib_present() } {
            return Err(missing_library("cuBLAS", "libcublas", "nvidia-cublas"));
        }
        let mut handle = ptr::null_mut();
        // SAFETY: the first call writes a handle, and neither it nor the stream is ever destroyed.
        unsafe {
            check(sys::cublasCreate_v2(&mut handle), "start")?;
            check(sys::cublasSetStream_v2(handle, stream.cast()), "take a stream")?;
        }
        Ok(Self(Handle(handle)))
    }

    /// `result = left right`, none of them empty.
    pub(super) fn multiply(&self, left: Factor, right: Factor, result: Matrix) -> Result<()> {
        // To cuBLAS a row-major matrix is its own transpose, so it computes rightᵀ leftᵀ.
        let [m, n, k] = [result.columns(), result.rows(), left.dim().1].map(|size| size as i32);
        let [(op_a, a, lda), (op_b, b, ldb), (_, c, ldc)] =
            [right, left, result.into()].map(describe);
        // SAFETY: of the host's memory it reads only the two numbers, 1 and 0.
        let status = unsafe {
            sys::cublasSgemm_v2(self.0.0, op_a, op_b, m, n, k, &1.0, a, lda, b, ldb, &0.0, c, ldc)
        };
        check(status, "multiply")
    }
}

/// A factor's operation, address and leading dimension.
fn describe(Factor { matrix, transposed }: Factor) -> (cublasOperation_t, *mut f32, i32) {
    use cublasOperation_t::{CUBLAS_OP_N, CUBLAS_OP_T};
    let operation = if transposed { CUBLAS_OP_T } else { CUBLAS_OP_N };
    (operation, matrix.data.0 as *mut f32, matrix.stride as i32)
}

fn check(status: cublasStatus_t, action: &str) -> Result<()> {
    let advice = match status {
        cublasStatus_t::CUBLAS_STATUS_SUCCESS => return Ok(()),
        cublasStatus_t::CUBLAS_STATUS_ALLOC_FAILED => MEMORY_ADVICE,
        _ => {
            "check that the GPU has memory free, and that cuBLAS is of the CUDA version that nvidia-smi shows"
        }
    };
    Err(Error::Device(format!("cuBLAS could not {action} ({status:?}): {advice}")))
}
