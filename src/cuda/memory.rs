//! The GPU's memory, and views of it. A view has a lifetime, and cutting one checks its bounds.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::{CudaSlice, CudaStream, DevicePtr};

use super::card::Card;
use crate::error::Result;

/// Memory on the GPU. It is freed after the work that its stream holds by then.
pub(crate) struct Buffer<T> {
    card: &'static Card,
    bytes: ManuallyDrop<CudaSlice<u8>>,
    address: u64,
    len: usize,
    values: PhantomData<T>,
}

impl<T: Copy> Buffer<T> {
    /// Its values start as anything.
    pub(super) fn new(card: &'static Card, stream: &Arc<CudaStream>, len: usize) -> Result<Self> {
        let size = len.max(1).saturating_mul(size_of::<T>());
        let megabytes = size.div_ceil(1_000_000);
        // SAFETY: the host only ever copies these bytes into types for which any bits are valid.
        let allocate = || unsafe { stream.alloc::<u8>(size) };
        let bytes = card.call(format_args!("get {megabytes} MB of GPU memory"), allocate)?;
        let address = bytes.device_ptr(stream).0;
        Ok(Self { card, bytes: ManuallyDrop::new(bytes), address, len, values: PhantomData })
    }

    pub(super) fn slice(&self) -> Slice<'_, T> {
        // SAFETY: the slice borrows the buffer.
        unsafe { Slice::from_raw(self.address, self.len) }
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if let Ok(_current) = self.card.enter() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.bytes) };
        }
    }
}

/// A kernel's `T*`, as it stands in the arguments of a launch.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Address<'a, T>(u64, PhantomData<&'a [T]>);

impl<T> Address<'_, T> {
    pub(super) const NULL: Self = Self(0, PhantomData);

    pub(super) fn raw(self) -> u64 {
        self.0
    }
}

impl<'a, T: Copy> From<Option<Slice<'a, T>>> for Address<'a, T> {
    fn from(slice: Option<Slice<'a, T>>) -> Self {
        slice.map_or(Self::NULL, Slice::address)
    }
}

/// Values on the GPU. Kernels may write through it.
#[derive(Clone, Copy)]
pub(crate) struct Slice<'a, T> {
    address: Address<'a, T>,
    len: usize,
}

impl<'a, T: Copy> Slice<'a, T> {
    /// # Safety
    ///
    /// `len` values at `address` must stay allocated on the GPU for all work queued during `'a`.
    pub(super) unsafe fn from_raw(address: u64, len: usize) -> Self {
        Self { address: Address(address, PhantomData), len }
    }

    pub(super) fn address(self) -> Address<'a, T> {
        self.address
    }

    pub(super) fn len(self) -> usize {
        self.len
    }

    pub(super) fn part(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len, "{range:?} of {}", self.len);
        let address = self.address.0 + (range.start * size_of::<T>()) as u64;
        Self { address: Address(address, PhantomData), len: range.len() }
    }

    /// The same bytes, as values of another type.
    pub(super) fn cast<U: Copy>(self) -> Slice<'a, U> {
        assert!(self.address.0.is_multiple_of(align_of::<U>() as u64));
        let len = self.len * size_of::<T>() / size_of::<U>();
        Slice { address: Address(self.address.0, PhantomData), len }
    }
}

/// A row-major matrix on the GPU, or a range of the columns of one: the kernels' `Matrix`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Matrix<'a> {
    address: Address<'a, f32>,
    stride: u64,
    rows: u32,
    columns: u32,
}

impl<'a> Matrix<'a> {
    /// A matrix with no gap between its rows.
    pub(super) fn new(values: Slice<'a, f32>, rows: usize, columns: usize) -> Self {
        assert_eq!(values.len, rows * columns);
        let narrow = |size: usize| u32::try_from(size).expect("a batch's rows were checked");
        let stride = columns as u64;
        Self { address: values.address, stride, rows: narrow(rows), columns: narrow(columns) }
    }

    pub(super) fn address(self) -> Address<'a, f32> {
        self.address
    }

    /// The distance from one row to the next, in values.
    pub(super) fn stride(self) -> u64 {
        self.stride
    }

    pub(super) fn rows(self) -> usize {
        self.rows as usize
    }

    pub(super) fn columns(self) -> usize {
        self.columns as usize
    }

    /// The number of elements.
    pub(super) fn len(self) -> usize {
        self.rows() * self.columns()
    }

    /// The elements of a matrix with no gap between its rows.
    pub(super) fn values(self) -> Slice<'a, f32> {
        assert_eq!(self.stride, u64::from(self.columns));
        Slice { address: self.address, len: self.len() }
    }

    pub(super) fn first_rows(self, rows: usize) -> Self {
        assert!(rows <= self.rows());
        Self { rows: rows as u32, ..self }
    }

    pub(super) fn slice_columns(self, range: Range<usize>) -> Self {
        let first_row = Slice { address: self.address, len: self.columns() };
        let part = first_row.part(range);
        Self { address: part.address, columns: part.len as u32, ..self }
    }

    /// The transpose, for a product.
    pub(super) fn t(self) -> Factor<'a> {
        Factor { matrix: self, transposed: true }
    }
}

/// A matrix as it enters a product.
#[derive(Clone, Copy)]
pub(super) struct Factor<'a> {
    pub matrix: Matrix<'a>,
    pub transposed: bool,
}

impl<'a> From<Matrix<'a>> for Factor<'a> {
    fn from(matrix: Matrix<'a>) -> Self {
        Self { matrix, transposed: false }
    }
}

impl Factor<'_> {
    pub(super) fn rows(self) -> usize {
        if self.transposed { self.matrix.columns() } else { self.matrix.rows() }
    }

    pub(super) fn columns(self) -> usize {
        if self.transposed { self.matrix.rows() } else { self.matrix.columns() }
    }
}
