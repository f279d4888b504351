//! The rows that are kept from a file of vectors, and the limits that every format shares.

use std::fmt::Display;
use std::path::Path;

use rustc_hash::FxHashSet;

use crate::error::Error;

/// The widest vectors that are read.
const MAX_SIZE: usize = 4096;
/// The largest magnitude of a value. Sums of squares of such values stay far from overflow.
const MAX_VALUE: f32 = 1e9;
/// The longest line of text, or key of a binary file, in bytes.
pub(super) const MAX_LINE: usize = 1 << 20;

/// A result whose fault still lacks its file and line.
pub(super) type Unplaced<T> = Result<T, String>;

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

/// Decides, key by key, which rows to keep.
pub(super) struct Selection<'a> {
    wanted: &'a dyn Fn(&str) -> bool,
    /// How many more keys may be kept that are not wanted.
    extra: usize,
    seen: FxHashSet<String>,
    matched: bool,
    undecodable: usize,
    table: VectorTable,
}

impl<'a> Selection<'a> {
    pub(super) fn new(wanted: &'a dyn Fn(&str) -> bool, extra: usize) -> Self {
        let table = VectorTable::default();
        Self { wanted, extra, seen: FxHashSet::default(), matched: false, undecodable: 0, table }
    }

    /// Counts a row, and runs through its `values` only if it is kept.
    pub(super) fn offer(&mut self, key: &[u8], values: impl Iterator<Item = f32>) -> Unplaced<()> {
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

    pub(super) fn offered(&self) -> usize {
        self.table.total
    }

    pub(super) fn finish(self, size: usize) -> Unplaced<VectorTable> {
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
            Ok(VectorTable { size, ..self.table })
        }
    }
}

pub(super) fn check_size(size: usize) -> Unplaced<()> {
    if (1..=MAX_SIZE).contains(&size) {
        Ok(())
    } else {
        Err(format!("expected vectors of 1 to {MAX_SIZE} numbers, found {size}"))
    }
}

pub(super) fn fault(path: &Path, line: Option<usize>, message: impl Display) -> Error {
    Error::data(path.display().to_string(), line, message.to_string())
}
