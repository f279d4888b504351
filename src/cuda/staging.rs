//! Copies between the host and the GPU, through a ring of page-locked slots.
//!
//! A copy from ordinary memory makes the driver spin until the stream has caught up. From a slot
//! it is only queued, so the host prepares the next batches while the GPU works, and sleeps once
//! it is a whole ring ahead.

use std::collections::VecDeque;
use std::time::{Duration, Instant};
use std::{ptr, slice, thread};

use cudarc::driver::sys::{self, CUevent_flags, CUresult};

use super::Ptr;
use super::card::{Handle, check};
use crate::Result;

const SLOTS: usize = 8;
pub(super) const SLOT_BYTES: usize = 512 << 10;

/// Waking from sleep takes about as long as a small job, so a result is first polled for this long.
const POLLING: Duration = Duration::from_micros(300);

/// It is never freed: that would wait for the whole card.
pub(super) struct Staging {
    stream: Handle<sys::CUstream_st>,
    memory: Handle<u8>,
    /// For each slot, the end of the last copy that used it.
    events: Vec<Handle<sys::CUevent_st>>,
    next: usize,
}

impl Staging {
    pub(super) fn new(stream: sys::CUstream) -> Result<Self> {
        let mut memory = ptr::null_mut();
        // SAFETY: it only writes to `memory`.
        let status = unsafe { sys::cuMemHostAlloc(&mut memory, SLOTS * SLOT_BYTES, 0) };
        check(status, "get page-locked memory")?;
        let flags = CUevent_flags::CU_EVENT_BLOCKING_SYNC as u32
            | CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        let event = |_| {
            let mut event = ptr::null_mut();
            // SAFETY: it only writes to `event`.
            check(unsafe { sys::cuEventCreate(&mut event, flags) }, "create an event")?;
            Ok(Handle(event))
        };
        let events = (0..SLOTS).map(event).collect::<Result<_>>()?;
        Ok(Self { stream: Handle(stream), memory: Handle(memory.cast()), events, next: 0 })
    }

    /// Queues a copy to the GPU.
    pub(super) fn upload(&mut self, to: Ptr<u8>, bytes: &[u8]) -> Result<()> {
        for (index, chunk) in bytes.chunks(SLOT_BYTES).enumerate() {
            let slot = self.advance();
            self.sleep_on(slot)?;
            let (to, staged) = (to.skip(index * SLOT_BYTES), self.address(slot));
            // SAFETY: the chunk fits the slot, and the slot's last copy has ended.
            let status = unsafe {
                ptr::copy_nonoverlapping(chunk.as_ptr(), staged, chunk.len());
                sys::cuMemcpyHtoDAsync_v2(to.0, staged.cast(), chunk.len(), self.stream.0)
            };
            check(status, "copy to the GPU")?;
            self.mark(slot)?;
        }
        Ok(())
    }

    /// Hands `receive` the `len` bytes at `from`, piece by piece, once the work before is done.
    pub(super) fn download(
        &mut self,
        from: Ptr<u8>,
        len: usize,
        mut receive: impl FnMut(&[u8]),
    ) -> Result<()> {
        let mut starts = (0..len).step_by(SLOT_BYTES);
        let mut on_the_way = VecDeque::new();
        loop {
            for start in starts.by_ref().take(SLOTS - on_the_way.len()) {
                let (slot, count) = (self.advance(), SLOT_BYTES.min(len - start));
                let (from, staged) = (from.skip(start), self.address(slot).cast());
                // SAFETY: `count` fits the slot, and the stream orders this after its last copy.
                let status =
                    unsafe { sys::cuMemcpyDtoHAsync_v2(staged, from.0, count, self.stream.0) };
                check(status, "copy from the GPU")?;
                self.mark(slot)?;
                on_the_way.push_back((slot, count));
            }
            let Some((slot, count)) = on_the_way.pop_front() else { return Ok(()) };
            self.wait_for(slot)?;
            // SAFETY: the copy that filled these bytes has ended, and no other is queued for them.
            receive(unsafe { slice::from_raw_parts(self.address(slot), count) });
        }
    }

    /// Waits for all the work that the stream holds.
    pub(super) fn finish(&mut self) -> Result<()> {
        let slot = self.advance();
        self.mark(slot)?;
        self.wait_for(slot)
    }

    fn advance(&mut self) -> usize {
        self.next = (self.next + 1) % SLOTS;
        self.next
    }

    fn address(&self, slot: usize) -> *mut u8 {
        self.memory.0.wrapping_add(slot * SLOT_BYTES)
    }

    fn mark(&self, slot: usize) -> Result<()> {
        // SAFETY: events and streams are never destroyed.
        check(unsafe { sys::cuEventRecord(self.events[slot].0, self.stream.0) }, "queue an event")
    }

    fn wait_for(&self, slot: usize) -> Result<()> {
        let start = Instant::now();
        while start.elapsed() < POLLING {
            // SAFETY: events are never destroyed.
            match unsafe { sys::cuEventQuery(self.events[slot].0) } {
                CUresult::CUDA_ERROR_NOT_READY => thread::yield_now(),
                status => return check(status, "finish its work"),
            }
        }
        self.sleep_on(slot)
    }

    fn sleep_on(&self, slot: usize) -> Result<()> {
        // SAFETY: events are never destroyed.
        check(unsafe { sys::cuEventSynchronize(self.events[slot].0) }, "finish its work")
    }
}
