//! The layout of a batch, on the GPU.

use super::memory::{Address, Slice};
use super::stream::Queue;
use crate::error::{Error, Result};
use crate::math;

/// The kernels' `Packing`: token `t` of the sentence of rank `r` is row `offsets[t] + r`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Packing<'a> {
    offsets: Address<'a, u32>,
    lengths: Address<'a, u32>,
    sentences: u32,
    steps: u32,
}

impl<'a> Packing<'a> {
    /// `offsets` has one more value than there are steps.
    pub(super) fn new(offsets: Slice<'a, u32>, lengths: Slice<'a, u32>) -> Self {
        Self {
            offsets: offsets.address(),
            lengths: lengths.address(),
            sentences: lengths.len() as u32,
            steps: offsets.len().saturating_sub(1) as u32,
        }
    }

    pub(super) fn send(queue: &mut Queue<'a>, packing: &math::Packing) -> Result<Self> {
        check_rows(packing.rows().max(packing.sentences()))?;
        let narrow = |values: &[usize]| values.iter().map(|&x| x as u32).collect::<Vec<_>>();
        let offsets = queue.send(&narrow(packing.offsets()))?;
        let lengths = queue.send(&narrow(packing.lengths()))?;
        Ok(Self::new(offsets, lengths))
    }

    pub(super) fn sentences(self) -> usize {
        self.sentences as usize
    }
}

/// cuBLAS counts rows in an `i32`.
pub(super) fn check_rows(rows: usize) -> Result<()> {
    if rows > i32::MAX as usize {
        return Err(Error::input(format!("a batch on the GPU holds at most {} tokens", i32::MAX)));
    }
    Ok(())
}
