//! A queue of work for the GPU, with the scratch memory that the work needs.

use std::ptr;
use std::sync::{Arc, Mutex, PoisonError};

use bytemuck::{NoUninit, Pod};
use cudarc::driver::sys::{self, CUstream_flags};

use super::card::{Card, Handle, check};
use super::kernels::Packing;
use super::product::{Multiplier, Product};
use super::staging::{SLOT_BYTES, Staging};
use super::{Buffer, Matrix, Ptr};
use crate::{Error, Result, math};

/// The most scratch memory that an idle stream keeps. Tests keep none, so that each meets fresh
/// memory of the exact size.
const KEPT_BYTES: usize = if cfg!(test) { 0 } else { 256 << 20 };

/// Streams are reused and never destroyed: freeing their parts would wait for the whole card.
static IDLE: Mutex<Vec<Parts>> = Mutex::new(Vec::new());

struct Parts {
    raw: Handle<sys::CUstream_st>,
    staging: Staging,
    multiplier: Option<Arc<Multiplier>>,
    /// The nth request of a pass gets the nth buffer, so passes that are alike allocate nothing.
    scratch: Vec<Buffer<u8>>,
}

/// Work is done in the order in which it is queued, and in passes: [`Stream::begin`] starts one,
/// and what [`Stream::scratch`] and [`Stream::send`] return is good until the next.
pub(crate) struct Stream {
    /// Present until the drop.
    parts: Option<Parts>,
    scratch_taken: usize,
    /// Small arrays gather here, and go to `inbox` in one copy before the next launch.
    outbox: Vec<u8>,
    inbox: Option<Ptr<u8>>,
    delivered: usize,
}

impl Stream {
    /// A stream of the caller's own, with a pass begun.
    pub(crate) fn new() -> Result<Self> {
        Card::get()?;
        let idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let parts = Some(idle.map_or_else(Parts::new, Ok)?);
        Ok(Self { parts, scratch_taken: 0, outbox: Vec::new(), inbox: None, delivered: 0 })
    }

    /// Starts a pass, on whichever thread this is.
    pub(crate) fn begin(&mut self) -> Result<()> {
        self.outbox.clear();
        (self.scratch_taken, self.inbox, self.delivered) = (0, None, 0);
        Card::get().map(drop)
    }

    fn parts(&mut self) -> &mut Parts {
        self.parts.as_mut().expect("only the drop takes the parts")
    }

    /// The driver's stream, with all that was sent queued on it.
    pub(super) fn ready(&mut self) -> Result<sys::CUstream> {
        let parts = self.parts.as_mut().expect("only the drop takes the parts");
        if let Some(inbox) = self.inbox {
            parts.staging.upload(inbox.skip(self.delivered), &self.outbox[self.delivered..])?;
            self.delivered = self.outbox.len();
        }
        Ok(parts.raw.0)
    }

    /// Zeroed memory that outlasts the pass.
    pub(crate) fn allocate<T: Pod>(&mut self, len: usize) -> Result<Buffer<T>> {
        let buffer = Buffer::allocate(self.parts().raw.0, len)?;
        self.clear(buffer.ptr(), len)?;
        Ok(buffer)
    }

    /// Room for `len` values, which start as anything.
    pub(crate) fn scratch<T>(&mut self, len: usize) -> Result<Ptr<T>> {
        let (index, bytes) = (self.scratch_taken, len.saturating_mul(size_of::<T>()));
        let Parts { raw, scratch, .. } = self.parts();
        if index == scratch.len() {
            scratch.push(Buffer::allocate(raw.0, bytes)?);
        } else if scratch[index].len() < bytes {
            // Freed first, and with headroom, so that slowly growing batches seldom allocate.
            drop(scratch.remove(index));
            let roomy = bytes.saturating_add((bytes / 4).min(64 << 20) / 16 * 16);
            scratch.insert(index, Buffer::allocate(raw.0, roomy)?);
        }
        let start = scratch[index].ptr().cast();
        self.scratch_taken += 1;
        Ok(start)
    }

    /// A scratch matrix.
    pub(crate) fn matrix(&mut self, rows: usize, columns: usize) -> Result<Matrix> {
        Ok(Matrix::new(self.scratch(rows * columns)?, rows, columns))
    }

    /// A scratch matrix of zeros.
    pub(crate) fn zeros(&mut self, rows: usize, columns: usize) -> Result<Matrix> {
        let matrix = self.matrix(rows, columns)?;
        self.clear(matrix.data, matrix.len())?;
        Ok(matrix)
    }

    pub(crate) fn clear<T>(&mut self, start: Ptr<T>, len: usize) -> Result<()> {
        if len == 0 {
            return Ok(());
        }
        let stream = self.ready()?;
        // SAFETY: it touches no memory of the host.
        let status = unsafe { sys::cuMemsetD8Async(start.0, 0, len * size_of::<T>(), stream) };
        check(status, "clear GPU memory")
    }

    /// A scratch copy of `values`.
    pub(crate) fn send<T: NoUninit>(&mut self, values: &[T]) -> Result<Ptr<T>> {
        let (bytes, start) = (bytemuck::cast_slice(values), self.outbox.len().next_multiple_of(16));
        if start + bytes.len() > SLOT_BYTES {
            let copy = self.scratch(values.len())?;
            self.upload(Ptr::cast(copy), bytes)?;
            return Ok(copy);
        }
        let inbox = match self.inbox {
            Some(inbox) => inbox,
            None => self.scratch(SLOT_BYTES)?,
        };
        self.inbox = Some(inbox);
        self.outbox.resize(start, 0);
        self.outbox.extend_from_slice(bytes);
        Ok(inbox.skip(start).cast())
    }

    /// A scratch copy of a batch's layout.
    pub(crate) fn send_packing(&mut self, packing: &math::Packing) -> Result<Packing> {
        // cuBLAS counts rows in an `i32`.
        if packing.rows().max(packing.sentences()) > i32::MAX as usize {
            return Err(Error::Input(format!(
                "a batch on the GPU holds at most {} tokens",
                i32::MAX
            )));
        }
        let narrow = |values: &[usize]| values.iter().map(|&x| x as u32).collect::<Vec<_>>();
        Ok(Packing {
            offsets: self.send(&narrow(packing.offsets()))?,
            lengths: self.send(&narrow(packing.lengths()))?,
            sentences: packing.sentences() as u32,
            steps: packing.steps() as u32,
        })
    }

    pub(crate) fn upload<T: NoUninit>(&mut self, to: Ptr<T>, values: &[T]) -> Result<()> {
        self.parts().staging.upload(to.cast(), bytemuck::cast_slice(values))
    }

    /// The `len` values at `from`, once the work queued so far is done.
    pub(crate) fn download<T: Pod>(&mut self, from: Ptr<T>, len: usize) -> Result<Vec<T>> {
        self.ready()?;
        let mut values = Vec::with_capacity(len);
        let receive = |bytes: &[u8]| values.extend_from_slice(bytemuck::cast_slice(bytes));
        self.parts().staging.download(from.cast(), len * size_of::<T>(), receive)?;
        Ok(values)
    }

    /// Waits for the work queued so far, so that other streams may read its results.
    pub(crate) fn finish(&mut self) -> Result<()> {
        self.parts().staging.finish()
    }

    /// Fails now, and not in the middle of a pass, if there is no cuBLAS.
    pub(crate) fn load_blas(&mut self) -> Result<()> {
        self.multiplier().map(drop)
    }

    fn multiplier(&mut self) -> Result<Arc<Multiplier>> {
        if let Some(multiplier) = &self.parts().multiplier {
            return Ok(Arc::clone(multiplier));
        }
        let multiplier = Arc::new(Multiplier::new(self)?);
        Ok(Arc::clone(self.parts().multiplier.insert(multiplier)))
    }

    /// Does products of which none needs the result of another.
    pub(crate) fn multiply(&mut self, products: &[Product]) -> Result<()> {
        self.multiplier()?.multiply(self, products)
    }
}

impl Parts {
    fn new() -> Result<Self> {
        let mut raw = ptr::null_mut();
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: it only writes to `raw`.
        check(unsafe { sys::cuStreamCreate(&mut raw, flags) }, "create a stream")?;
        Ok(Self {
            raw: Handle(raw),
            staging: Staging::new(raw)?,
            multiplier: None,
            scratch: Vec::new(),
        })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        let Some(mut parts) = self.parts.take() else { return };
        if parts.scratch.iter().map(Buffer::len).sum::<usize>() > KEPT_BYTES {
            parts.scratch.clear();
        }
        IDLE.lock().unwrap_or_else(PoisonError::into_inner).push(parts);
    }
}
