//! Copies between the host and the GPU, through a ring of page-locked slots.
//!
//! A copy from ordinary memory makes the driver spin until the stream has caught up. From a slot
//! it is only queued, so the host prepares the next batches while the GPU works, and sleeps once
//! it is a whole ring ahead.

use std::collections::VecDeque;
use std::time::{Duration, Instant};
use std::{mem, slice, thread};

use cudarc::driver::sys::CUevent_flags;
use cudarc::driver::{CudaEvent, CudaStream, result};

use super::card::Card;
use super::memory::Slice;
use crate::error::Result;

const SLOTS: usize = 16;
pub(super) const SLOT_BYTES: usize = 512 << 10;

/// Waking from sleep takes about as long as a small job, so a result is first polled for this long.
const POLLING: Duration = Duration::from_micros(300);

pub(super) struct Staging {
    card: &'static Card,
    slots: Vec<Slot>,
    last_used: usize,
}

struct Slot {
    /// It is never freed: that would wait for the whole card.
    memory: &'static mut [u8],
    /// The end of the last copy that used it.
    copied: CudaEvent,
}

impl Staging {
    pub(super) fn new(card: &'static Card) -> Result<Self> {
        let slots = card.call("get page-locked memory", || {
            let len = SLOTS * SLOT_BYTES;
            // SAFETY: the bytes are zeroed before a slice is made of them, and never freed.
            let memory = unsafe {
                let mut pinned = card.context.alloc_pinned_with_flags::<u8>(len, 0)?;
                let start = pinned.as_mut_ptr()?;
                mem::forget(pinned);
                start.write_bytes(0, len);
                slice::from_raw_parts_mut(start, len)
            };
            let mut slots = Vec::new();
            for memory in memory.chunks_mut(SLOT_BYTES) {
                let copied = card.context.new_event(Some(CUevent_flags::CU_EVENT_BLOCKING_SYNC))?;
                slots.push(Slot { memory, copied });
            }
            Ok(slots)
        })?;
        Ok(Self { card, slots, last_used: 0 })
    }

    /// Queues a copy to the GPU.
    pub(super) fn upload(
        &mut self,
        stream: &CudaStream,
        to: Slice<u8>,
        bytes: &[u8],
    ) -> Result<()> {
        assert_eq!(to.len(), bytes.len());
        for (index, chunk) in bytes.chunks(SLOT_BYTES).enumerate() {
            let start = index * SLOT_BYTES;
            let to = to.part(start..start + chunk.len()).address().raw();
            let next = self.advance();
            let slot = &mut self.slots[next];
            self.card.call("copy to the GPU", || {
                slot.copied.synchronize()?;
                let staged = &mut slot.memory[..chunk.len()];
                staged.copy_from_slice(chunk);
                // SAFETY: the slot is not touched again before the event, and `to` is as long.
                unsafe { result::memcpy_htod_async(to, staged, stream.cu_stream()) }?;
                slot.copied.record(stream)
            })?;
        }
        Ok(())
    }

    /// Hands `receive` the bytes of `from`, piece by piece, once the work before is done.
    pub(super) fn download(
        &mut self,
        stream: &CudaStream,
        from: Slice<u8>,
        mut receive: impl FnMut(&[u8]),
    ) -> Result<()> {
        let mut starts = (0..from.len()).step_by(SLOT_BYTES);
        let mut on_the_way = VecDeque::new();
        loop {
            for start in starts.by_ref().take(SLOTS - on_the_way.len()) {
                let piece = from.part(start..from.len().min(start + SLOT_BYTES));
                let next = self.advance();
                let slot = &mut self.slots[next];
                self.card.call("copy from the GPU", || {
                    let staged = &mut slot.memory[..piece.len()];
                    let from = piece.address().raw();
                    // SAFETY: the stream orders this after the slot's last copy, and the slot is
                    // not read before the event.
                    unsafe { result::memcpy_dtoh_async(staged, from, stream.cu_stream()) }?;
                    slot.copied.record(stream)
                })?;
                on_the_way.push_back((next, piece.len()));
            }
            let Some((index, len)) = on_the_way.pop_front() else { return Ok(()) };
            self.wait_for(index)?;
            receive(&self.slots[index].memory[..len]);
        }
    }

    /// Waits for all the work that the stream holds.
    pub(super) fn finish(&mut self, stream: &CudaStream) -> Result<()> {
        let next = self.advance();
        self.card.call("queue an event", || self.slots[next].copied.record(stream))?;
        self.wait_for(next)
    }

    fn advance(&mut self) -> usize {
        self.last_used = (self.last_used + 1) % SLOTS;
        self.last_used
    }

    fn wait_for(&self, index: usize) -> Result<()> {
        let event = &self.slots[index].copied;
        let start = Instant::now();
        self.card.call("finish its work", || {
            while start.elapsed() < POLLING {
                if event.try_is_complete()? {
                    return Ok(());
                }
                thread::yield_now();
            }
            event.synchronize()
        })
    }
}
