//! The GPU's memory, and addresses in it.

use std::marker::PhantomData;
use std::ops::Range;

use cudarc::driver::sys;

use super::card::{Card, Handle, check};
use crate::Result;

/// The address of values on the GPU: a kernel's `T*`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Ptr<T>(pub(super) u64, PhantomData<T>);

impl<T> Ptr<T> {
    pub(crate) const NULL: Self = Self(0, PhantomData);

    /// The address `count` values further on.
    pub(crate) fn skip(self, count: usize) -> Self {
        Self(self.0 + (count * size_of::<T>()) as u64, PhantomData)
    }

    pub(super) fn is_null(&self) -> bool {
        self.0 == 0
    }

    pub(super) fn cast<U>(self) -> Ptr<U> {
        Ptr(self.0, PhantomData)
    }
}

/// Memory on the GPU. It is freed after the work that its stream holds by then.
pub(crate) struct Buffer<T> {
    start: Ptr<T>,
    len: usize,
    stream: Handle<sys::CUstream_st>,
}

impl<T: Copy> Buffer<T> {
    pub(super) fn allocate(stream: sys::CUstream, len: usize) -> Result<Self> {
        let (mut address, bytes) = (0, len.max(1).saturating_mul(size_of::<T>()));
        // SAFETY: it only writes to `address`, and streams are never destroyed.
        let status = unsafe { sys::cuMemAllocAsync(&mut address, bytes, stream) };
        check(status, format_args!("get {} MB of GPU memory", bytes.div_ceil(1_000_000)))?;
        Ok(Self { start: Ptr(address, PhantomData), len, stream: Handle(stream) })
    }

    pub(crate) fn ptr(&self) -> Ptr<T> {
        self.start
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if Card::get().is_ok() {
            // SAFETY: the memory is ours, and this is its only release.
            unsafe { sys::cuMemFreeAsync(self.start.0, self.stream.0) };
        }
    }
}

/// A row-major matrix on the GPU, or a range of the columns of one.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Matrix {
    pub data: Ptr<f32>,
    pub(super) stride: u64,
    rows: u32,
    columns: u32,
}

impl Matrix {
    /// A matrix with no gap between its rows.
    pub(crate) fn new(data: Ptr<f32>, rows: usize, columns: usize) -> Self {
        Self { data, stride: columns as u64, rows: rows as u32, columns: columns as u32 }
    }

    pub(crate) fn rows(self) -> usize {
        self.rows as usize
    }

    pub(crate) fn columns(self) -> usize {
        self.columns as usize
    }

    /// The number of elements.
    pub(crate) fn len(self) -> usize {
        self.rows() * self.columns()
    }

    pub(crate) fn first_rows(self, rows: usize) -> Self {
        Self { rows: rows as u32, ..self }
    }

    pub(crate) fn slice_columns(self, range: Range<usize>) -> Self {
        Self { data: self.data.skip(range.start), columns: range.len() as u32, ..self }
    }
}
