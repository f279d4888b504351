//! Threads that a fork cannot break. A child has none of its parent's threads, so rayon's global
//! pool is never used, and each process starts pools of its own.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// How often a waiting caller looks for Ctrl-C.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// The most pools of one size. More calls than that at once share them.
const MAX_POOLS: usize = 32;

type Pools = Vec<Arc<ThreadPool>>;

/// A flag that asks a job to stop.
pub type Interrupt = Arc<AtomicBool>;

/// Runs `job` without the GIL, on a pool of so many threads.
pub fn run<R: Send>(py: Python, threads: usize, job: impl FnOnce() -> R + Send) -> PyResult<R> {
    let pool = pool(threads)?;
    Ok(py.detach(|| pool.install(job)))
}

/// As [`run`], but Ctrl-C sets `interrupt`, and is raised once `job` has ended.
pub fn run_interruptibly<R: Send>(
    py: Python,
    threads: usize,
    interrupt: &Interrupt,
    job: impl FnOnce() -> R + Send,
) -> PyResult<R> {
    let pool = pool(threads)?;
    py.detach(|| {
        pool.in_place_scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move |_| drop(sender.send(job())));
            loop {
                match receiver.recv_timeout(SIGNAL_INTERVAL) {
                    Ok(result) => return Ok(result),
                    // The scope passes the panic on.
                    Err(RecvTimeoutError::Disconnected) => {
                        return Err(PyRuntimeError::new_err("a thread has panicked"));
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                }
                if let Some(Err(signal)) = Python::try_attach(|py| py.check_signals()) {
                    interrupt.store(true, Ordering::Relaxed);
                    return Err(signal);
                }
            }
        })
    })
}

/// A pool that no other call is using, if there may be one more. It is called with the GIL, so no
/// fork can find the lock taken.
fn pool(threads: usize) -> PyResult<Arc<ThreadPool>> {
    static POOLS: Mutex<BTreeMap<(u32, usize), Pools>> = Mutex::new(BTreeMap::new());

    let mut all = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let pools = all.entry((std::process::id(), threads)).or_default();
    if let Some(least_used) = pools.iter().min_by_key(|pool| Arc::strong_count(pool))
        && (Arc::strong_count(least_used) == 1 || pools.len() == MAX_POOLS)
    {
        return Ok(Arc::clone(least_used));
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    let pool =
        pool.map_err(|cause| PyRuntimeError::new_err(format!("cannot start threads: {cause}")))?;
    let pool = Arc::new(pool);
    pools.push(Arc::clone(&pool));
    Ok(pool)
}
