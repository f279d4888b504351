//! Files of pretrained vectors, streamed: only the rows that are asked for are decoded and held.

mod binary;
mod hugging_face;
#[cfg(test)]
mod tests;
mod text;

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use rustc_hash::FxHashSet;

use crate::{Error, Result};

/// The widest vectors that are read.
const MAX_SIZE: usize = 4096;
/// The largest magnitude of a value. Sums of squares of such values stay far from overflow.
const MAX_VALUE: f32 = 1e9;
/// The longest line of text, or key of a binary file, in bytes.
const MAX_LINE: usize = 1 << 20;

/// A result whose fault still lacks its file and line.
type Unplaced<T> = std::result::Result<T, String>;

/// The rows kept from a file of vectors, in its order.
#[derive(Debug, Default)]
pub(crate) struct VectorTable {
    pub(crate) keys: Vec<String>,
    /// `keys.len()` rows of `size` values.
    pub(crate) values: Vec<f32>,
    pub(crate) size: usize,
    /// How many vectors the file has, kept or not.
    pub(crate) total: usize,
}

impl VectorTable {
    /// Keeps the keys that are `wanted` and the first `extra` others. Of equal keys the first wins.
    pub(crate) fn read(path: &Path, wanted: &dyn Fn(&str) -> bool, extra: usize) -> Result<Self> {
        let mut selection = Selection {
            wanted,
            extra,
            seen: FxHashSet::default(),
            matched: false,
            undecodable: 0,
            table: Self::default(),
        };
        selection.table.size = if path.is_dir() {
            hugging_face::read(path, &mut selection)
                .map_err(|message| fault(path, None, message))?
        } else {
            read_file(path, &mut selection)?
        };
        selection.finish().map_err(|message| fault(path, None, message))
    }
}

/// Decides, key by key, which rows to keep.
struct Selection<'a> {
    wanted: &'a dyn Fn(&str) -> bool,
    /// How many more keys may be kept that are not wanted.
    extra: usize,
    seen: FxHashSet<String>,
    matched: bool,
    undecodable: usize,
    table: VectorTable,
}

impl Selection<'_> {
    /// Counts a row, and runs through its `values` only if it is kept.
    fn offer(&mut self, key: &[u8], values: impl Iterator<Item = f32>) -> Unplaced<()> {
        self.table.total += 1;
        let Ok(key) = str::from_utf8(key) else {
            self.undecodable += 1;
            return Ok(());
        };
        let wanted = (self.wanted)(key);
        if (!wanted && self.extra == 0) || !self.seen.insert(key.to_owned()) {
            return Ok(());
        }
        self.matched |= wanted;
        self.extra -= usize::from(!wanted);
        self.table.keys.push(key.to_owned());
        for (position, value) in (1..).zip(values) {
            if !(-MAX_VALUE..=MAX_VALUE).contains(&value) {
                return Err(format!(
                    "value {position} of {key:?} is not a number from -{MAX_VALUE:e} to {MAX_VALUE:e}"
                ));
            }
            self.table.values.push(value);
        }
        Ok(())
    }

    fn finish(self) -> Unplaced<VectorTable> {
        let total = self.table.total;
        if total == 0 {
            Err("there are no vectors in it".to_owned())
        } else if self.undecodable * 100 > total {
            // A few are to be expected: word2vec cuts long keys short, even inside a character.
            Err(format!("{} of its {total} keys are not UTF-8; save it as UTF-8", self.undecodable))
        } else if !self.matched {
            Err(format!(
                "none of its {total} vectors is for a token of the training data; \
                 are they for another language, or for words where the tokens are characters?"
            ))
        } else {
            Ok(self.table)
        }
    }
}

/// Reads a file of any of the formats, and gives the size of its vectors.
fn read_file(path: &Path, selection: &mut Selection<'_>) -> Result<usize> {
    let mut reader = open(path).map_err(Error::io(path))?;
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

/// The bytes of a file, unzipped, with no byte-order mark.
fn open(path: &Path) -> std::io::Result<impl BufRead> {
    let mut file = BufReader::new(File::open(path)?);
    let bytes: Box<dyn Read> = if file.fill_buf()?.starts_with(b"\x1f\x8b") {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok(BufReader::with_capacity(1 << 16, text))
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

fn check_size(size: usize) -> Unplaced<()> {
    if (1..=MAX_SIZE).contains(&size) {
        Ok(())
    } else {
        Err(format!("expected vectors of 1 to {MAX_SIZE} numbers, found {size}"))
    }
}

fn fault(path: &Path, line: Option<usize>, message: impl Display) -> Error {
    Error::data(path.display().to_string(), line, message.to_string())
}
