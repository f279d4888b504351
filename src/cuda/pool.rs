//! The streams of a card, shared by all threads, with a bound on their scratch memory.

use std::sync::{Condvar, Mutex, PoisonError};

use super::cache::{Cache, lock};
use super::card::Card;
use super::stream::{Queue, Stream};
use crate::error::Result;

/// Enough passes at once to keep the card busy during copies. Further threads wait their turn.
pub(super) const PASSES_AT_ONCE: usize = 4;

/// The idle streams together keep an eighth of the card's memory as scratch, and at most this.
const MOST_KEPT_BYTES: u64 = 2 << 30;

/// Streams are reused and never destroyed: freeing their parts would wait for the whole card.
pub(super) struct Pool {
    card: &'static Card,
    kept_bytes: usize,
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<Stream>,
    /// How many leases of [`Pool::lease`] are out.
    passes: usize,
}

/// A stream that goes back to its pool when dropped.
pub(super) struct Lease {
    pool: &'static Pool,
    /// Present until the drop.
    stream: Option<Stream>,
    takes_a_turn: bool,
}

impl Pool {
    pub(super) fn of(card: &'static Card) -> Result<&'static Self> {
        static POOLS: Cache<u32, Pool> = Cache::new();
        let kept_bytes = (card.memory_bytes as u64 / 8).min(MOST_KEPT_BYTES) as usize;
        POOLS.get(card.index, || Ok(Self::new(card, kept_bytes)))
    }

    pub(super) fn new(card: &'static Card, kept_bytes: usize) -> Self {
        Self { card, kept_bytes, state: Mutex::default(), returned: Condvar::new() }
    }

    /// A stream for one pass, once it is this thread's turn. Its holder must not ask for another.
    pub(super) fn lease(&'static self) -> Result<Lease> {
        let is_full = |state: &mut State| state.passes == PASSES_AT_ONCE;
        let waited = self.returned.wait_while(lock(&self.state), is_full);
        waited.unwrap_or_else(PoisonError::into_inner).passes += 1;
        self.lend(true)
    }

    /// A stream to keep, as training does. It neither waits nor makes others wait.
    pub(super) fn lease_for_long(&'static self) -> Result<Lease> {
        self.lend(false)
    }

    fn lend(&'static self, takes_a_turn: bool) -> Result<Lease> {
        let stream = lock(&self.state).idle.pop();
        let mut lease = Lease { pool: self, stream, takes_a_turn };
        if lease.stream.is_none() {
            lease.stream = Some(Stream::new(self.card)?);
        }
        Ok(lease)
    }

    #[cfg(test)]
    pub(super) fn idle_bytes(&self) -> Vec<usize> {
        lock(&self.state).idle.iter().map(|stream| stream.scratch.held_bytes()).collect()
    }
}

impl Lease {
    pub(super) fn stream(&mut self) -> &mut Stream {
        self.stream.as_mut().expect("only the drop takes the stream")
    }

    /// Starts a pass.
    pub(super) fn begin(&mut self) -> Queue<'_> {
        self.stream().begin()
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = lock(&self.pool.state);
        if let Some(mut stream) = self.stream.take() {
            let kept: usize = state.idle.iter().map(|idle| idle.scratch.held_bytes()).sum();
            if kept + stream.scratch.held_bytes() > self.pool.kept_bytes {
                stream.scratch.release();
            }
            state.idle.push(stream);
        }
        if self.takes_a_turn {
            state.passes -= 1;
            self.pool.returned.notify_one();
        }
    }
}
