//! Copies, scratch memory, the pool of streams, and the bounds of views.

use std::panic::catch_unwind;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use super::{card, lease};
use crate::cuda::kernels::ProductKernels;
use crate::cuda::launch::Grid;
use crate::cuda::memory::{Matrix, Slice};
use crate::cuda::pool::{PASSES_AT_ONCE, Pool};
use crate::cuda::staging::SLOT_BYTES;
use crate::cuda::stream::Stream;

#[test]
fn a_view_cannot_reach_past_its_memory() {
    // SAFETY: no work is queued on it.
    let values: Slice<f32> = unsafe { Slice::from_raw(256, 12) };
    let matrix = Matrix::new(values, 3, 4);
    assert_eq!(values.part(2..12).address().raw(), 264);
    assert_eq!(matrix.slice_columns(1..4).first_rows(3).len(), 9);

    assert!(catch_unwind(|| values.part(2..13)).is_err());
    assert!(catch_unwind(|| Matrix::new(values, 4, 4)).is_err());
    assert!(catch_unwind(|| matrix.slice_columns(1..5)).is_err());
    assert!(catch_unwind(|| matrix.first_rows(4)).is_err());
    assert!(catch_unwind(|| matrix.slice_columns(1..4).values()).is_err());
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn arrays_of_any_size_come_back_as_they_were_sent() {
    let slot = SLOT_BYTES / 4;
    let lens = [0, 1, 7, slot - 20, 30, slot, slot + 1, 20 * slot + 3, 5];
    let mut arrays = lens.map(|len| Vec::from_iter((0..len).map(|i| (i * 31 + len) as u32)));
    let mut lease = lease();
    for _ in 0..2 {
        let mut queue = lease.begin();
        let copies = arrays.each_ref().map(|array| queue.send(array).unwrap());
        for (copy, array) in copies.into_iter().zip(&arrays) {
            assert!(queue.download(copy).unwrap() == *array, "{}", array.len());
        }
        arrays.reverse();
    }
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn a_full_gpu_is_an_error_and_leaves_the_stream_usable() {
    let mut lease = lease();
    let message = lease.begin().scratch::<u8>(2_000_000_000_000).err().unwrap().to_string();
    assert!(message.starts_with("CUDA could not get 2000000 MB of GPU memory"), "{message}");
    assert!(message.contains("smaller batches"), "{message}");

    let mut queue = lease.begin();
    let matrix = queue.zeros(2, 2).unwrap();
    let bias = queue.send(&[1.0, 2.0]).unwrap();
    let kernels = ProductKernels::load(card(), "").unwrap();
    kernels.add_bias(&mut queue, Grid::over(4), bias, matrix).unwrap();
    assert_eq!(queue.download(matrix.values()).unwrap(), [1.0, 2.0, 1.0, 2.0]);
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn passes_that_are_alike_allocate_nothing() {
    let mut stream = Stream::new(card()).unwrap();
    stream.scratch.grows = true;
    // Where the pieces start, and what the stream holds afterwards.
    let mut pass = |sizes: [usize; 2]| {
        let mut queue = stream.begin();
        let starts = sizes.map(|size| queue.scratch::<u8>(size).unwrap().address().raw());
        drop(queue);
        (starts, stream.scratch.held_bytes())
    };
    pass([1000, 1 << 20]);
    let (starts, held) = pass([1000, 1 << 20]);
    assert_eq!(starts[1] - starts[0], 1024);
    assert_eq!(pass([1024, (1 << 20) + 5000]), (starts, held));
    assert!(pass([1000, 2 << 20]).1 > held);
    assert!(pass([1000, 2 << 20]).1 < 3 << 20);
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn many_threads_share_a_bounded_pool() {
    const PASS_BYTES: usize = 1 << 20;
    let pool: &Pool = Box::leak(Box::new(Pool::new(card(), 2 * PASS_BYTES)));
    let running = AtomicUsize::new(0);
    let pass = || {
        let mut lease = pool.lease().unwrap();
        assert!(running.fetch_add(1, SeqCst) < PASSES_AT_ONCE);
        lease.begin().scratch::<u8>(PASS_BYTES).unwrap();
        thread::sleep(Duration::from_millis(20));
        running.fetch_sub(1, SeqCst);
    };
    thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(pass);
        }
    });
    let kept = pool.idle_bytes();
    assert!(kept.len() <= PASSES_AT_ONCE, "{kept:?}");
    assert!((PASS_BYTES..=2 * PASS_BYTES).contains(&kept.iter().sum()), "{kept:?}");
}
