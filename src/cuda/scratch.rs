//! The memory for a pass's intermediate results.

use std::sync::Arc;

use cudarc::driver::CudaStream;

use super::card::Card;
use super::memory::{Buffer, Slice};
use crate::error::Result;

/// cuBLAS is fastest on matrices that start at a multiple of this.
const ALIGNMENT: usize = 256;

/// One block that a pass takes its pieces from. What does not fit is allocated apart, and the
/// block grows before the next pass, so passes that are alike allocate nothing.
pub(super) struct Scratch {
    card: &'static Card,
    stream: Arc<CudaStream>,
    block: Option<Buffer<u8>>,
    overflow: Vec<Buffer<u8>>,
    /// The bytes that this pass has asked for.
    wanted: usize,
    /// Unit tests have no block, so that each piece is fresh and has nothing behind its end.
    pub grows: bool,
}

impl Scratch {
    pub(super) fn new(card: &'static Card, stream: Arc<CudaStream>) -> Self {
        Self { card, stream, block: None, overflow: Vec::new(), wanted: 0, grows: !cfg!(test) }
    }

    /// Ends the last pass, whose pieces must no longer be in use.
    pub(super) fn reset(&mut self) {
        let has_overflowed = !self.overflow.is_empty();
        self.overflow.clear();
        if has_overflowed && self.grows {
            // Freed first, and with headroom, so that slowly growing batches seldom allocate.
            self.block = None;
            let size = self.wanted + (self.wanted / 4).min(256 << 20);
            // On a GPU too full for that, the pieces go on being allocated apart.
            self.block = Buffer::new(self.card, &self.stream, size).ok();
        }
        self.wanted = 0;
    }

    /// Frees everything.
    pub(super) fn release(&mut self) {
        self.block = None;
        self.overflow.clear();
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.block.iter().chain(&self.overflow).map(|buffer| buffer.slice().len()).sum()
    }

    /// Whether [`Scratch::take`] needs no allocation.
    pub(super) fn has_room(&self, bytes: usize) -> bool {
        let end = self.wanted.saturating_add(bytes);
        self.block.as_ref().is_some_and(|block| end <= block.slice().len())
    }

    /// A piece that stays allocated until the next reset or release.
    pub(super) fn take(&mut self, bytes: usize) -> Result<Slice<'_, u8>> {
        let start = self.wanted;
        let has_room = self.has_room(bytes);
        if !has_room {
            self.overflow.push(Buffer::new(self.card, &self.stream, bytes)?);
        }
        self.wanted += bytes.next_multiple_of(ALIGNMENT);
        match &self.block {
            Some(block) if has_room => Ok(block.slice().part(start..start + bytes)),
            _ => Ok(self.overflow.last().expect("it was just pushed").slice()),
        }
    }
}
