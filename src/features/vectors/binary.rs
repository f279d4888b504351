//! word2vec's binary format. After the line `COUNT SIZE`, each vector is a key, a space and
//! little-endian `f32`s; some writers add a line feed.

use std::io::{BufRead, ErrorKind, Read};
use std::path::Path;

use super::selection::{MAX_LINE, Selection, fault};
use crate::error::{Error, Result};

/// Reads what follows the header, and gives `size` back.
pub(super) fn read(
    path: &Path,
    mut reader: impl BufRead,
    size: usize,
    selection: &mut Selection<'_>,
) -> Result<usize> {
    let mut key = Vec::new();
    let mut row = vec![[0; 4]; size];
    for number in 1_usize.. {
        key.clear();
        let mut limited = reader.by_ref().take(MAX_LINE as u64);
        limited.read_until(b' ', &mut key).map_err(Error::io(path))?;
        if matches!(key[..], [] | [b'\n']) {
            break;
        }
        let at_vector = |message| fault(path, None, format!("binary vector {number}: {message}"));
        match reader.read_exact(row.as_flattened_mut()) {
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                return Err(at_vector(format!("the file ends before its {size} numbers do")));
            }
            other => other.map_err(Error::io(path))?,
        }
        let values = row.iter().copied().map(f32::from_le_bytes);
        selection.offer(key.trim_ascii(), values).map_err(at_vector)?;
    }
    Ok(size)
}
