//! The native half of the Python package. It deals in plain tuples and arrays, which the Python
//! half turns into the documented classes; `_native.pyi` has the types.

mod crf;
mod data;
mod pool;
mod tagger;
mod train;

use bilstm_crf::Error;
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::crf::{Batch, legal_steps};
    #[pymodule_export]
    use super::data::Source;
    #[pymodule_export]
    use super::tagger::Tagger;
    #[pymodule_export]
    use super::train::train;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// The library's errors as Python's own exceptions.
fn raise(error: Error) -> PyErr {
    match &error {
        // With its number, it becomes `FileNotFoundError` or the like.
        Error::Io { path, cause, .. } => match cause.raw_os_error().filter(|_| cfg!(unix)) {
            Some(number) => {
                let cause = cause.to_string().replace(&format!(" (os error {number})"), "");
                PyOSError::new_err((number, cause, path.as_os_str().to_owned()))
            }
            None => std::io::Error::new(cause.kind(), error.to_string()).into(),
        },
        Error::Device(_) | Error::Diverged(_) => PyRuntimeError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

fn parse<T: std::str::FromStr<Err = Error>>(name: &str) -> PyResult<T> {
    name.parse().map_err(raise)
}
