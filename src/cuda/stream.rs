//! A stream of work for the GPU, and the queue through which one pass adds to it.

use std::sync::Arc;

use bytemuck::{NoUninit, Pod};
use cudarc::driver::sys::CUstream;
use cudarc::driver::{CudaStream, result};
use ndarray::{Array2, ArrayView2};

use super::blas::Blas;
use super::card::Card;
use super::memory::{Buffer, Matrix, Slice};
use super::scratch::Scratch;
use super::staging::{SLOT_BYTES, Staging};
use crate::error::Result;

/// Its work is done in the order in which it is queued. Another stream may read its results only
/// after [`Queue::finish`].
pub(super) struct Stream {
    card: &'static Card,
    raw: Arc<CudaStream>,
    staging: Staging,
    blas: Option<Blas>,
    pub scratch: Scratch,
}

impl Stream {
    pub(super) fn new(card: &'static Card) -> Result<Self> {
        let raw = card.call("create a stream", || card.context.new_stream())?;
        let scratch = Scratch::new(card, Arc::clone(&raw));
        Ok(Self { card, raw, staging: Staging::new(card)?, blas: None, scratch })
    }

    /// Starts a pass. It takes over the scratch memory of the one before.
    pub(super) fn begin(&mut self) -> Queue<'_> {
        self.scratch.reset();
        let target = Arc::clone(&self.raw);
        Queue { stream: self, target, outbox: Vec::new(), inbox: None, delivered: 0 }
    }

    /// Starts a pass whose work goes on another program's stream, such as PyTorch's.
    ///
    /// # Safety
    ///
    /// `other` must be a stream of the card's primary context, and outlive the queue.
    pub(super) unsafe fn begin_on(&mut self, other: CUstream) -> Result<Queue<'_>> {
        let mut queue = self.begin();
        // SAFETY: the caller vouches for it.
        queue.target = unsafe { queue.card().context.wrap_borrowed_stream(other) };
        queue.wait_for_own_stream()?;
        Ok(queue)
    }
}

/// One pass of a stream. The scratch memory that it hands out lives for `'s`.
pub(crate) struct Queue<'s> {
    stream: &'s mut Stream,
    /// The stream's own, or a borrowed one.
    target: Arc<CudaStream>,
    /// Small arrays gather here, and go to `inbox` in one copy before the next launch.
    outbox: Vec<u8>,
    inbox: Option<Slice<'s, u8>>,
    delivered: usize,
}

impl<'s> Queue<'s> {
    pub(super) fn card(&self) -> &'static Card {
        self.stream.card
    }

    /// The driver's stream, with all that was sent queued on it.
    pub(super) fn ready(&mut self) -> Result<&CudaStream> {
        if let Some(inbox) = self.inbox {
            let waiting = self.delivered..self.outbox.len();
            let to = inbox.part(waiting.clone());
            self.stream.staging.upload(&self.target, to, &self.outbox[waiting])?;
            self.delivered = self.outbox.len();
        }
        Ok(&self.target)
    }

    /// cuBLAS, with all that was sent queued before its next call.
    pub(super) fn blas(&mut self) -> Result<&Blas> {
        assert!(!self.is_borrowed(), "the handle belongs to the stream's own");
        self.ready()?;
        if self.stream.blas.is_none() {
            self.stream.blas = Some(Blas::new(self.card(), &self.target)?);
        }
        Ok(self.stream.blas.as_ref().expect("it was just made"))
    }

    /// Zeroed memory that outlasts the pass.
    pub(super) fn allocate<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        let buffer = Buffer::new(self.card(), &self.target, len)?;
        self.fill(buffer.slice(), 0)?;
        Ok(buffer)
    }

    /// A copy of `values` that outlasts the pass.
    pub(super) fn store<T: NoUninit>(&mut self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = Buffer::new(self.card(), &self.target, values.len())?;
        self.upload(buffer.slice(), values)?;
        Ok(buffer)
    }

    /// Room for `len` values, which start as anything.
    pub(super) fn scratch<T: Copy>(&mut self, len: usize) -> Result<Slice<'s, T>> {
        let bytes = len.saturating_mul(size_of::<T>());
        let allocates = !self.stream.scratch.has_room(bytes);
        let address = self.stream.scratch.take(bytes)?.address().raw();
        if allocates && self.is_borrowed() {
            self.wait_for_own_stream()?;
        }
        // SAFETY: only a reset or a release frees it, and the stream stays borrowed for `'s`.
        Ok(unsafe { Slice::from_raw(address, len) })
    }

    /// A scratch matrix.
    pub(super) fn matrix(&mut self, rows: usize, columns: usize) -> Result<Matrix<'s>> {
        Ok(Matrix::new(self.scratch(rows * columns)?, rows, columns))
    }

    /// A scratch matrix of the same shape as another.
    pub(super) fn matrix_like(&mut self, other: Matrix) -> Result<Matrix<'s>> {
        self.matrix(other.rows(), other.columns())
    }

    /// A scratch matrix of zeros.
    pub(super) fn zeros(&mut self, rows: usize, columns: usize) -> Result<Matrix<'s>> {
        let matrix = self.matrix(rows, columns)?;
        self.fill(matrix.values(), 0)?;
        Ok(matrix)
    }

    /// Sets every byte of `values`.
    pub(super) fn fill<T: Copy>(&mut self, values: Slice<T>, byte: u8) -> Result<()> {
        if values.len() == 0 {
            return Ok(());
        }
        let bytes = values.cast::<u8>();
        let stream = self.ready()?.cu_stream();
        // SAFETY: the slice has these bytes.
        let fill =
            || unsafe { result::memset_d8_async(bytes.address().raw(), byte, bytes.len(), stream) };
        self.card().call("fill GPU memory", fill)
    }

    /// A scratch copy of `values`.
    pub(super) fn send<T: NoUninit>(&mut self, values: &[T]) -> Result<Slice<'s, T>> {
        let start = self.outbox.len().next_multiple_of(16);
        let end = start + size_of_val(values);
        if end > SLOT_BYTES {
            let copy = self.scratch(values.len())?;
            self.upload(copy, values)?;
            return Ok(copy);
        }
        let inbox = match self.inbox {
            Some(inbox) => inbox,
            None => self.scratch(SLOT_BYTES)?,
        };
        self.inbox = Some(inbox);
        self.outbox.resize(start, 0);
        self.outbox.extend_from_slice(bytemuck::cast_slice(values));
        Ok(inbox.part(start..end).cast())
    }

    /// A scratch copy of a matrix.
    pub(super) fn send_matrix(&mut self, matrix: ArrayView2<f32>) -> Result<Matrix<'s>> {
        let matrix = matrix.as_standard_layout();
        let values = self.send(matrix.as_slice().expect("the layout is standard"))?;
        Ok(Matrix::new(values, matrix.nrows(), matrix.ncols()))
    }

    pub(super) fn upload<T: NoUninit>(&mut self, to: Slice<T>, values: &[T]) -> Result<()> {
        self.stream.staging.upload(&self.target, to.cast(), bytemuck::cast_slice(values))
    }

    /// The values, once the work queued so far is done.
    pub(super) fn download<T: Pod>(&mut self, from: Slice<T>) -> Result<Vec<T>> {
        self.ready()?;
        let mut values = Vec::with_capacity(from.len());
        let receive = |bytes: &[u8]| values.extend_from_slice(bytemuck::cast_slice(bytes));
        self.stream.staging.download(&self.target, from.cast(), receive)?;
        Ok(values)
    }

    pub(super) fn download_matrix(&mut self, matrix: Matrix) -> Result<Array2<f32>> {
        let values = self.download(matrix.values())?;
        let shape = (matrix.rows(), matrix.columns());
        Ok(Array2::from_shape_vec(shape, values).expect("the sizes agree"))
    }

    /// Waits for the work queued so far, so that other streams may read its results.
    pub(super) fn finish(&mut self) -> Result<()> {
        self.stream.staging.finish(&self.target)
    }

    fn is_borrowed(&self) -> bool {
        !Arc::ptr_eq(&self.target, &self.stream.raw)
    }

    /// Scratch memory is allocated, and was last used, in the order of the stream's own.
    fn wait_for_own_stream(&self) -> Result<()> {
        self.card().call("order two streams", || self.target.join(&self.stream.raw))
    }
}

impl Drop for Queue<'_> {
    /// The next pass must not take the scratch memory while a borrowed stream still uses it.
    fn drop(&mut self) {
        if self.is_borrowed() {
            self.card().call("order two streams", || self.stream.raw.join(&self.target)).ok();
        }
    }
}
