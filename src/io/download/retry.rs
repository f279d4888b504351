//! Waiting for the network in a way that can be interrupted, and trying again.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use crate::control::Control;
use crate::error::Error;

const REPORT_EVERY: Duration = Duration::from_millis(100);
const RETRIES: u32 = 4;
/// It doubles with each retry.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// If a server asks for more, the user is told instead.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

pub(super) enum Failure {
    /// Another try may succeed, after the pause that the server asks for, if it asks.
    Transient {
        cause: String,
        pause: Option<Duration>,
    },
    /// The cause and the cure.
    Permanent(String),
    Interrupted,
}

impl Failure {
    pub fn transient(cause: impl Into<String>) -> Self {
        Self::Transient { cause: cause.into(), pause: None }
    }

    /// For a fault of the network or of the server, after which no more tries are made.
    pub fn given_up(cause: &str) -> Self {
        Self::Permanent(format!("{cause}; try again, or set HF_ENDPOINT to a mirror"))
    }
}

/// What the user is shown of a download.
pub(super) struct Meter<'a, 'c> {
    pub control: &'a mut Control<'c>,
    pub description: String,
    /// The most of the file that there has been.
    pub bytes: u64,
    /// The file's size, or 0 while that is unknown.
    pub total: u64,
}

impl Meter<'_, '_> {
    pub fn report(&mut self) -> Result<(), Failure> {
        let report = self.control.work(&self.description, self.bytes, self.total);
        report.map_err(|_: Error| Failure::Interrupted)
    }

    /// Runs a blocking `job` on a thread of its own. If the user stops it, the thread is left to its
    /// time-out, so it must hold no file and no lock.
    pub fn wait_for<T: Send + 'static>(
        &mut self,
        job: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || sender.send(job()).is_ok());
        loop {
            self.report()?;
            match receiver.recv_timeout(REPORT_EVERY) {
                Ok(outcome) => return Ok(outcome),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Failure::given_up("the server's answer cannot be understood"));
                }
            }
        }
    }

    pub fn pause(&mut self, pause: Duration) -> Result<(), Failure> {
        self.wait_for(move || thread::sleep(pause))
    }

    /// Repeats `attempt` while its failures are transient. One that brought new bytes does not count.
    pub fn retry<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut retries = 0;
        loop {
            let before = self.bytes;
            match attempt(self) {
                Err(Failure::Transient { .. }) if self.bytes > before => retries = 0,
                Err(Failure::Transient { cause, pause }) => {
                    let pause = pause.unwrap_or(FIRST_PAUSE * (1 << retries));
                    if retries == RETRIES || pause > LONGEST_PAUSE {
                        return Err(Failure::given_up(&cause));
                    }
                    self.pause(pause)?;
                    retries += 1;
                }
                outcome => return outcome,
            }
        }
    }
}
