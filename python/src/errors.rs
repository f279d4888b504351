//! The library's errors and advice, as a Python user expects them.

use std::str::FromStr;

use bilstm_crf::{Error, Hint};
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// The built-in exception that stands for `error`.
pub fn raise(error: Error) -> PyErr {
    let message = with_keywords(&error.to_string());
    match &error {
        // With its number, it becomes `FileNotFoundError` or the like.
        Error::Io { path, cause, .. } => match cause.raw_os_error().filter(|_| cfg!(unix)) {
            Some(number) => {
                let cause = cause.to_string().replace(&format!(" (os error {number})"), "");
                PyOSError::new_err((number, cause, path.as_os_str().to_owned()))
            }
            None => std::io::Error::new(cause.kind(), message).into(),
        },
        Error::Device(_) | Error::Diverged(_) | Error::Interrupted => {
            PyRuntimeError::new_err(message)
        }
        _ => PyValueError::new_err(message),
    }
}

pub fn parse<T: FromStr<Err = Error>>(name: &str) -> PyResult<T> {
    name.parse().map_err(raise)
}

/// `message`, with `format="jsonl"` where it advises `--from jsonl`, and so on.
pub fn with_keywords(message: &str) -> String {
    Hint::respell(message, keyword_argument)
}

fn keyword_argument(hint: &Hint) -> String {
    let keyword = match hint.flag {
        "from" => "format".to_owned(),
        "set" => "settings".to_owned(),
        "tags" => "tags_file".to_owned(),
        flag => flag.replace('-', "_"),
    };
    let value = match (hint.flag, hint.value.as_deref()) {
        _ if hint.is_switch => "True".to_owned(),
        (_, None) => String::new(),
        ("folds" | "recall", Some(number)) => number.to_owned(),
        ("labels" | "tag-names", Some(names)) => format!("{:?}", Vec::from_iter(names.split(','))),
        ("rename", Some(pairs)) => dict(pairs.split(',')),
        ("set", Some(pair)) => dict([pair].into_iter()),
        (_, Some(text)) => format!("{text:?}"),
    };
    format!("{keyword}={value}")
}

/// From pairs such as `OLD=NEW`.
fn dict<'a>(pairs: impl Iterator<Item = &'a str>) -> String {
    let mut items = Vec::new();
    for pair in pairs {
        items.push(match pair.split_once('=') {
            Some((key, value)) => format!("{key:?}: {value:?}"),
            None => pair.to_owned(),
        });
    }
    format!("{{{}}}", items.join(", "))
}
