//! The text of a labelled file.

use std::io::Read;

use super::options::ReadOptions;
use crate::error::Result;
use crate::io::text;

/// A labelled file is held in memory, as its corpus is.
const MAX_FILE_MIB: usize = 1024;

/// All of it, with a line feed for each line end, and without the byte-order marks of joined files.
pub(super) fn labelled_text(
    reader: impl Read + Send,
    name: &str,
    options: &ReadOptions,
) -> Result<String> {
    let mut text = text::read(reader, name, options.encoding.as_deref(), MAX_FILE_MIB)?;
    for (written, plain) in [("\r\n", "\n"), ("\r", "\n"), ("\n\u{feff}", "\n")] {
        if text.contains(written) {
            text = text.replace(written, plain);
        }
    }
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}
