//! Reading, working and writing at once, in order, in bounded memory.
//!
//! One thread reads, and adds each item to the newest batch until that is full or a worker takes
//! it. So a lone item is worked on at once, and a file goes in full batches. The calling thread
//! writes the results in the order of the batches.

use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::{panic, thread};

use anyhow::Result;

/// Items that wait for a worker, with their size in bytes. `None` once a worker has taken them.
type Waiting<T> = Arc<Mutex<Option<(Vec<T>, usize)>>>;

/// A place in the queue to the writer, and the result to wait for there, if any.
type Slot<R> = Option<Receiver<R>>;

/// Passes `items`, each with its size, through `work` on the rayon pool and then through `write`.
///
/// A failure to read is returned once all that came before it is written. A failure to write is
/// returned at once, and leaves the reader behind, as it may wait for input that never comes.
pub fn run<T: Send + 'static, R: Send + 'static>(
    items: impl Iterator<Item = Result<(T, usize)>> + Send + 'static,
    batch_bytes: usize,
    work: impl Fn(Vec<T>) -> R + Send + Sync + 'static,
    mut write: impl FnMut(R) -> Result<()>,
) -> Result<()> {
    let places = 2 * rayon::current_num_threads();
    let (queue, queued) = mpsc::sync_channel(places);
    let reader = thread::Builder::new()
        .spawn(move || read(items, batch_bytes, Arc::new(work), &queue, places))?;
    for result in queued.iter().flatten() {
        write(result.recv()?)?;
    }
    reader.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}

fn read<T: Send + 'static, R: Send + 'static>(
    items: impl Iterator<Item = Result<(T, usize)>>,
    batch_bytes: usize,
    work: Arc<impl Fn(Vec<T>) -> R + Send + Sync + 'static>,
    queue: &SyncSender<Slot<R>>,
    places: usize,
) -> Result<()> {
    let mut newest = Waiting::<T>::default();
    for item in items {
        let (item, size) = item?;
        if let Some((batch, bytes)) = &mut *newest.lock().unwrap_or_else(PoisonError::into_inner)
            && *bytes + size <= batch_bytes
        {
            batch.push(item);
            *bytes += size;
            continue;
        }
        newest = Arc::new(Mutex::new(Some((vec![item], size))));
        let (sender, result) = mpsc::channel();
        let waiting = Arc::clone(&newest);
        let work = Arc::clone(&work);
        rayon::spawn_fifo(move || {
            let taken = waiting.lock().unwrap_or_else(PoisonError::into_inner).take();
            // This fails only when the writer has given up.
            let _ = sender.send(work(taken.unwrap_or_default().0));
        });
        // An item as large as several batches takes as many places, so that a file of huge lines
        // needs no more memory than one of them.
        let more = (size / batch_bytes).min(places + 1);
        let mut taken = vec![Some(result)];
        taken.resize_with(1 + more, || None);
        if taken.into_iter().any(|place| queue.send(place).is_err()) {
            break;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use anyhow::anyhow;

    use super::*;

    #[test]
    fn all_that_came_before_a_failure_is_written_in_order() {
        let items = (0..5000).map(|item| Ok((item, item % 130))).chain([Err(anyhow!("cut"))]);
        let mut written = Vec::new();
        let write = |batch| {
            written.extend(batch);
            Ok(())
        };
        assert_eq!(run(items, 100, |batch| batch, write).unwrap_err().to_string(), "cut");
        assert_eq!(written, Vec::from_iter(0..5000));
    }

    #[test]
    fn a_huge_item_is_written_before_the_next_is_read() {
        static READ: AtomicUsize = AtomicUsize::new(0);
        let items = (0..50).map(|_| Ok((READ.fetch_add(1, SeqCst) + 1, usize::MAX / 2)));
        let write = |batch: Vec<usize>| {
            assert_eq!(batch, [READ.load(SeqCst)]);
            Ok(())
        };
        run(items, 100, |batch| batch, write).unwrap();
    }
}
