//! Large matrix products by cuBLAS: in full single precision, or exactly in integers.

use std::ffi::{c_int, c_void};
use std::ptr;

use cudarc::driver::CudaStream;

use super::cache::Cache;
use super::card::{Card, MEMORY_ADVICE};
use super::libraries::{Toolkit, functions};
use super::memory::{Factor, Matrix, Slice};
use crate::error::{Error, Result};

// The values of cuBLAS's enums.
const SUCCESS: c_int = 0;
const ALLOC_FAILED: c_int = 3;
const AS_IT_IS: c_int = 0;
const TRANSPOSED: c_int = 1;
const DATA_I8: c_int = 3;
const DATA_I32: c_int = 10;
const COMPUTE_I32: c_int = 72;
const DEFAULT_ALGORITHM: c_int = -1;

type Handle = *mut c_void;

functions! {
    struct Functions -> c_int;
    fn cublasCreate_v2(*mut Handle);
    fn cublasSetStream_v2(Handle, *mut c_void);
    fn cublasSgemm_v2(
        Handle, c_int, c_int, c_int, c_int, c_int, *const f32, u64, c_int, u64, c_int, *const f32,
        u64, c_int,
    );
    fn cublasGemmEx(
        Handle, c_int, c_int, c_int, c_int, c_int, *const i32, u64, c_int, c_int, u64, c_int, c_int,
        *const i32, u64, c_int, c_int, c_int, c_int,
    );
}

/// The library.
pub(super) struct Cublas(Functions);

impl Cublas {
    pub(super) fn for_card(card: &Card) -> Result<&'static Self> {
        static LOADED: Cache<u32, Cublas> = Cache::new();
        let load = || Toolkit::Cublas.load(card.driver_major, card.capability, Functions::bind);
        LOADED.get(card.index, || load().map(Self))
    }
}

/// A handle of cuBLAS. Each stream has its own, which is what makes cuBLAS repeat its results.
pub(super) struct Blas {
    card: &'static Card,
    functions: &'static Functions,
    handle: Handle,
}

// SAFETY: cuBLAS takes a handle from any thread, one at a time.
unsafe impl Send for Blas {}

impl Blas {
    /// The stream must outlive it.
    pub(super) fn new(card: &'static Card, stream: &CudaStream) -> Result<Self> {
        let functions = &Cublas::for_card(card)?.0;
        let _current = card.enter()?;
        let mut handle = ptr::null_mut();
        // SAFETY: the first call writes the handle for the second.
        unsafe {
            check((functions.cublasCreate_v2)(&mut handle), "start")?;
            let stream = stream.cu_stream().cast();
            check((functions.cublasSetStream_v2)(handle, stream), "take a stream")?;
        }
        Ok(Self { card, functions, handle })
    }

    /// `result = left right`, none of them empty.
    pub(super) fn multiply(&self, left: Factor, right: Factor, result: Matrix) -> Result<()> {
        // To cuBLAS a row-major matrix is its own transpose, so it computes rightᵀ leftᵀ.
        let operation = |factor: Factor| if factor.transposed { TRANSPOSED } else { AS_IT_IS };
        let _current = self.card.enter()?;
        // SAFETY: of the host's memory it reads only the two numbers, 1 and 0.
        let status = unsafe {
            (self.functions.cublasSgemm_v2)(
                self.handle,
                operation(right),
                operation(left),
                result.columns() as c_int,
                result.rows() as c_int,
                left.columns() as c_int,
                &1.0,
                right.matrix.address().raw(),
                right.matrix.stride() as c_int,
                left.matrix.address().raw(),
                left.matrix.stride() as c_int,
                &0.0,
                result.address().raw(),
                result.stride() as c_int,
            )
        };
        check(status, "multiply")
    }

    /// `sums = x weightᵀ`, where the rows of both have `inputs` values. That number, and the number
    /// of rows of `weight`, are multiples of 4.
    pub(super) fn multiply_integers(
        &self,
        x: Slice<i8>,
        weight: Slice<i8>,
        inputs: usize,
        sums: Slice<i32>,
    ) -> Result<()> {
        let rows = x.len() / inputs;
        let outputs = weight.len() / inputs;
        assert_eq!(sums.len(), rows * outputs);
        let _current = self.card.enter()?;
        // SAFETY: of the host's memory it reads only the two numbers, 1 and 0.
        let status = unsafe {
            (self.functions.cublasGemmEx)(
                self.handle,
                TRANSPOSED,
                AS_IT_IS,
                outputs as c_int,
                rows as c_int,
                inputs as c_int,
                &1,
                weight.address().raw(),
                DATA_I8,
                inputs as c_int,
                x.address().raw(),
                DATA_I8,
                inputs as c_int,
                &0,
                sums.address().raw(),
                DATA_I32,
                outputs as c_int,
                COMPUTE_I32,
                DEFAULT_ALGORITHM,
            )
        };
        check(status, "multiply integers")
    }
}

fn check(status: c_int, action: &str) -> Result<()> {
    let advice = match status {
        SUCCESS => return Ok(()),
        ALLOC_FAILED => MEMORY_ADVICE,
        _ => "check that the GPU has memory free, and that cuBLAS is new enough to know it",
    };
    Err(Error::Device(format!("cuBLAS could not {action} (status {status}): {advice}")))
}
