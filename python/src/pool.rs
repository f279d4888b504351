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

/// It is called with the GIL, so no fork can find the lock taken.
fn pool(threads: usize) -> PyResult<&'static ThreadPool> {
    static POOLS: Mutex<BTreeMap<(u32, usize), &ThreadPool>> = Mutex::new(BTreeMap::new());

    let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
    let key = (std::process::id(), threads);
    if let Some(pool) = pools.get(&key) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    let pool =
        pool.map_err(|cause| PyRuntimeError::new_err(format!("cannot start threads: {cause}")))?;
    Ok(pools.entry(key).or_insert(Box::leak(Box::new(pool))))
}
