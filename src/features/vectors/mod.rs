//! Files of pretrained vectors, streamed: only the rows that are asked for are decoded and held.

mod binary;
mod hugging_face;
mod selection;
#[cfg(test)]
mod tests;
mod text;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};
use crate::io::text::decode;
pub(crate) use selection::VectorTable;
use selection::{MAX_LINE, Selection, check_size, fault};

impl VectorTable {
    /// Keeps the keys that are `wanted` and the first `extra` others. Of equal keys the first wins.
    pub(crate) fn read(path: &Path, wanted: &dyn Fn(&str) -> bool, extra: usize) -> Result<Self> {
        let mut selection = Selection::new(wanted, extra);
        let size = if path.is_dir() {
            hugging_face::read(path, &mut selection)
                .map_err(|message| fault(path, None, message))?
        } else {
            read_file(path, &mut selection)?
        };
        selection.finish(size).map_err(|message| fault(path, None, message))
    }
}

/// Reads a file of any of the formats, and gives the size of its vectors.
fn read_file(path: &Path, selection: &mut Selection<'_>) -> Result<usize> {
    let file = File::open(path).map_err(Error::io(path))?;
    let mut reader = decode(file, &path.display().to_string(), None)?;
    let mut head = Vec::new();
    reader.by_ref().take(MAX_LINE as u64).read_to_end(&mut head).map_err(Error::io(path))?;
    if let Some(advice) = unsupported(&head) {
        return Err(fault(path, None, advice));
    }
    let Some((size, body)) = text::header(&head) else {
        return text::read(path, head.chain(reader), text::usual_size(&head), false, selection);
    };
    check_size(size).map_err(|message| fault(path, None, message))?;
    if text::looks_like_rows(body, size) {
        text::read(path, head.chain(reader), size, true, selection)
    } else {
        binary::read(path, body.chain(reader), size, selection)
    }
}

/// What to do with the files that come in the same downloads as vectors, but are not read here.
fn unsupported(head: &[u8]) -> Option<&'static str> {
    // zip, bzip2, xz, zstd and 7z; then tar
    let archives: [&[u8]; 5] =
        [b"PK\x03\x04", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf"];
    if archives.iter().any(|magic| head.starts_with(magic))
        || head.get(256..262) == Some(b"\0ustar")
    {
        return Some("this is an archive; unpack it, and name a file of vectors in it");
    }
    match head {
        [0x80, 2..=5, ..] => {
            Some("this is a Python pickle; from gensim, export it with `save_word2vec_format`")
        }
        [0xba, 0x16, 0x4f, 0x2f, ..] => Some("this is a fastText model; use its `.vec` file"),
        [_, _, _, _, 0, 0, 0, 0, b'{', b'"', ..] => {
            Some("these are a model's weights; name the folder that holds them")
        }
        _ => None,
    }
}
