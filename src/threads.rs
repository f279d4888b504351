//! Where parallel work runs.

use std::sync::Arc;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};

const MAX_THREADS: usize = 1024;

/// A pool of its own, or else the one that the caller is in, or else the global one.
#[derive(Clone, Default)]
pub(crate) struct Threads(Option<Arc<ThreadPool>>);

impl Threads {
    pub fn new(count: usize) -> Result<Self> {
        let refuse = |cause| Error::config(format!("cannot start {count} threads: {cause}"));
        if !(1..=MAX_THREADS).contains(&count) {
            return Err(refuse(format!("the count must be from 1 to {MAX_THREADS}")));
        }
        let pool = ThreadPoolBuilder::new().num_threads(count).build();
        Ok(Self(Some(Arc::new(pool.map_err(|cause| refuse(cause.to_string()))?))))
    }

    /// Runs `job` on a thread of the pool, from where sharing out work is cheap.
    pub fn run<R: Send>(&self, job: impl FnOnce() -> R + Send) -> R {
        match &self.0 {
            Some(pool) => pool.install(job),
            None => rayon::scope(|_| job()),
        }
    }

    /// The results of `work`, in order. A lone item is not worth waking another thread for.
    pub fn map<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        if items.len() <= 1 {
            return items.iter().map(work).collect();
        }
        self.run(|| items.par_iter().with_max_len(1).map(&work).collect())
    }
}
