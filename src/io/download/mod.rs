//! Pretrained models by name: the cache that the Hugging Face libraries share, and downloading to it.
//!
//! It asks as their Python client does, with `HEAD` and then `GET`, since some mirrors answer nothing
//! else. The crate `hf-hub` asks otherwise, and checks no hash.

#[cfg(feature = "download")]
mod client;
mod environment;
#[cfg(feature = "download")]
mod listing;
mod name;
#[cfg(feature = "download")]
mod proxy;
#[cfg(feature = "download")]
mod retry;
#[cfg(feature = "download")]
mod snapshot;

pub(crate) use environment::offline_switch;
pub(crate) use name::HubName;
#[cfg(feature = "download")]
pub(crate) use snapshot::Download;
