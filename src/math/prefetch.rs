//! A hint to the processor's cache.
#![allow(unsafe_code)]

use ndarray::ArrayRef2;

use super::matrix::{CACHE_LINE, row};

/// How far ahead a walk down a matrix asks for its rows.
const AHEAD_BYTES: usize = 4096;

/// For a walk that is at row `i`. The processor does not foresee the jump to a next row.
#[inline(always)]
pub(super) fn prefetch_ahead<T>(matrix: &ArrayRef2<T>, i: usize) {
    let ahead = i + AHEAD_BYTES.div_ceil((matrix.ncols() * size_of::<T>()).max(CACHE_LINE));
    if ahead < matrix.nrows() {
        prefetch(row(matrix, ahead));
    }
}

/// Starts to bring `values` into cache, without waiting for them.
#[inline(always)]
pub(crate) fn prefetch<T>(values: &[T]) {
    let start = values.as_ptr().cast::<i8>();
    let misalignment = start.addr() % CACHE_LINE;
    for offset in (0..misalignment + size_of_val(values)).step_by(CACHE_LINE) {
        prefetch_line(start.wrapping_sub(misalignment).wrapping_add(offset));
    }
}

/// Any address will do: a prefetch never faults.
#[inline(always)]
pub(super) fn prefetch_line(address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it changes no memory.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: every AArch64 processor has the instruction, and it changes no memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}
