//! The library through its public surface, and the binary as a user runs it.

mod commands;
mod crf;
mod released;
mod support;
mod tagging;
mod training;
