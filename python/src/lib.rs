//! The native half of the Python package. It deals in plain dicts, tuples and arrays, which the
//! Python half turns into the documented classes; `_native.pyi` has the types.

mod convert;
mod crf;
#[allow(unsafe_code, reason = "PyTorch gives its tensors on a card as addresses")]
mod cuda;
mod data;
mod errors;
mod evaluate;
mod import;
mod pool;
mod tag;
mod tagger;
mod train;
mod transformer;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::convert::convert;
    #[pymodule_export]
    use super::crf::{Batch, legal_steps};
    #[pymodule_export]
    use super::cuda::CudaBatch;
    #[pymodule_export]
    use super::data::Source;
    #[pymodule_export]
    use super::evaluate::score;
    #[pymodule_export]
    use super::import::import_model;
    #[pymodule_export]
    use super::tagger::Tagger;
    #[pymodule_export]
    use super::train::{cross_validate, shorthands, train};
    #[pymodule_export]
    use super::transformer::Transformer;
    #[pymodule_export]
    use super::{run_command, search_packages_in};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// A report as dicts, lists, strings and numbers.
fn plain<'py>(py: Python<'py>, report: &impl serde::Serialize) -> PyResult<Bound<'py, PyAny>> {
    let json = serde_json::to_string(report).expect("a report is plain data");
    py.import("json")?.call_method1("loads", (json,))
}

/// Runs a command line as the binary would, and gives its exit status.
#[pyfunction]
fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
    let status = py.detach(|| bilstm_crf::cli::run(arguments));
    // Rust does this when `main` returns, and minds no failure either.
    let _ = io::stdout().flush();
    status
}

/// Names the folders where pip may have put CUDA's libraries.
#[pyfunction]
fn search_packages_in(folders: Vec<PathBuf>) {
    bilstm_crf::gpu::search_packages_in(folders);
}
