//! The command line as a library, so that the Python package has the command too.

#[allow(dead_code, reason = "`main` is the binary's alone")]
#[path = "../../src/bin/bilstm-crf/main.rs"]
mod binary;

// The binary's modules name each other from the root of the crate.
pub use binary::*;
