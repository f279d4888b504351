//! Whole jobs, each from a plain request to a plain report. The command and the Python package only
//! translate their arguments into these requests, and show the reports.

mod data;

pub use data::{Content, Data};
