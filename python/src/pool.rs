//! Threads that a fork cannot break. A child has none of its parent's threads, so rayon's global
//! pool is never used, and each process starts pools of its own.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Runs `job` without the GIL, on a pool of so many threads.
pub fn run<R: Send>(py: Python, threads: usize, job: impl FnOnce() -> R + Send) -> PyResult<R> {
    let pool = pool(threads)?;
    Ok(py.detach(|| pool.install(job)))
}

/// It is called with the GIL, so no fork can find the lock taken.
fn pool(threads: usize) -> PyResult<&'static ThreadPool> {
    static POOLS: Mutex<BTreeMap<(u32, usize), &ThreadPool>> = Mutex::new(BTreeMap::new());

    if !(1..=1024).contains(&threads) {
        return Err(PyValueError::new_err(format!(
            "threads must be from 1 to 1024, not {threads}"
        )));
    }
    let (mut pools, key) =
        (POOLS.lock().unwrap_or_else(PoisonError::into_inner), (std::process::id(), threads));
    if let Some(pool) = pools.get(&key) {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new().num_threads(threads).build();
    let pool =
        pool.map_err(|cause| PyRuntimeError::new_err(format!("cannot start threads: {cause}")))?;
    Ok(pools.entry(key).or_insert(Box::leak(Box::new(pool))))
}
