//! The library's errors and advice, as a Python user expects them.

use std::str::FromStr;

use bilstm_crf::{Advice, Error, Message};
use pyo3::exceptions::{PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// The built-in exception that stands for `error`.
pub fn raise(error: Error) -> PyErr {
    let message = with_keywords(&error.message());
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
pub fn with_keywords(message: &Message) -> String {
    message.spell(keyword_argument)
}

fn keyword_argument(advice: &Advice) -> String {
    let keyword = |flag: &str| match flag {
        "from" => "format".to_owned(),
        "set" => "settings".to_owned(),
        "tags" => "tags_file".to_owned(),
        flag => flag.replace('-', "_"),
    };
    match advice {
        Advice::Option(flag) => format!("{}=", keyword(flag)),
        Advice::Switch(flag) => format!("{}=True", keyword(flag)),
        Advice::Value(flag, number) if number.parse::<f64>().is_ok() => {
            format!("{}={number}", keyword(flag))
        }
        Advice::Value(flag, text) => format!("{}={text:?}", keyword(flag)),
        Advice::List(flag, values) => format!("{}={values:?}", keyword(flag)),
        Advice::Pair(flag, key, value) => format!("{}={{{key:?}: {value:?}}}", keyword(flag)),
        Advice::OneSentence => "split=False".to_owned(),
        Advice::ReadyTokens => "a list of tokens for each sentence".to_owned(),
    }
}
