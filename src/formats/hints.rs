//! A refusal offers only the hints that have been tried, and have read the file.

use super::builder::Builder;
use super::faults::Remedy;
use super::options::ReadOptions;
use crate::error::{Error, Result};

/// Each is one more reading of the file.
const MAX_TRIED: usize = 8;
const NOT_READ: &str = r#"
this layout is not read; the simplest to convert it to is JSON lines, with a text a line:
  {"text": "Ada left Oslo", "label": [[0, 3, "PER"], [9, 13, "LOC"]]}"#;

/// Reads the file called `name`, or refuses it with what helps.
pub(super) fn read_with_hints<T>(
    name: &str,
    options: &ReadOptions,
    read: impl Fn(&mut Builder) -> Result<T>,
) -> Result<T> {
    let mut builder = Builder::new(name, options);
    let (file, line, mut message) = match read(&mut builder) {
        Err(Error::Data { file, line, message }) => (file, line, message),
        outcome => return outcome,
    };
    let has_unknown_layout = builder.has_unknown_layout;
    let attempt = |remedy: &Remedy| {
        let options = remedy.advice.iter().fold(options.clone(), ReadOptions::following);
        let mut builder = Builder::new(name, &options);
        read(&mut builder).map(|_| builder.has_labels).map_err(|_| builder.remedies)
    };
    let remedies = working(builder.remedies, attempt);
    if remedies.is_empty() && has_unknown_layout {
        message += NOT_READ;
    }
    for (i, remedy) in remedies.into_iter().enumerate() {
        message = message + if i == 0 { "\ngive " } else { ",\nor " } + remedy.wording();
    }
    Err(Error::Data { file, line, message })
}

/// The remedies that work alone, or failing those the pairs. An attempt says whether it has found
/// labels, or else what may help next.
fn working(
    remedies: Vec<Remedy>,
    attempt: impl Fn(&Remedy) -> std::result::Result<bool, Vec<Remedy>>,
) -> Vec<Remedy> {
    let mut alone = Vec::new();
    let mut pairs: Vec<Remedy> = Vec::new();
    for remedy in remedies.into_iter().take(MAX_TRIED) {
        match attempt(&remedy) {
            Ok(has_labels) => alone.extend(has_labels.then_some(remedy)),
            Err(next) => {
                for pair in next.into_iter().map(|next| remedy.clone().and(next)) {
                    let repeats = |old: &Remedy| pair.advice.iter().all(|a| old.advice.contains(a));
                    if !pairs.iter().any(repeats) {
                        pairs.push(pair);
                    }
                }
            }
        }
    }
    if !alone.is_empty() {
        return alone;
    }
    pairs.into_iter().take(MAX_TRIED).filter(|pair| matches!(attempt(pair), Ok(true))).collect()
}
