//! Pretrained vectors, cut to the size that a model wants.

use std::path::Path;
use std::sync::OnceLock;

use ndarray::Array2;

use super::vectors::VectorTable;
use super::vocabulary::Key;
use crate::corpus::Corpus;
use crate::error::{Error, Result};
use crate::math::principal_components;

/// The size that a transformer's embeddings are cut to, unless another is asked for.
const TRANSFORMER_SIZE: usize = 96;

/// Vectors in the order of their file.
#[derive(Debug)]
pub(crate) struct Pretrained {
    pub(crate) keys: Vec<String>,
    /// For each of those that is empty, in turn, the hash that a teacher knows it by.
    pub(crate) hashes: Vec<Key>,
    /// A row for each key.
    pub(crate) rows: Array2<f32>,
    /// How many vectors the file has, kept or not.
    pub(crate) total: usize,
}

impl Pretrained {
    /// Reads the vectors of the keys that are `wanted`, and of the first `extra` others.
    ///
    /// Vectors wider than `size` are cut to their principal components. A `size` of 0 leaves those
    /// of a file as they are, and cuts those of a Hugging Face folder to [`TRANSFORMER_SIZE`].
    pub(crate) fn read(
        path: &Path,
        size: usize,
        wanted: impl Fn(&str) -> bool,
        extra: usize,
    ) -> Result<Self> {
        Self::cut(VectorTable::read(path, &wanted, extra)?, path, size)
    }

    pub(super) fn cut(table: VectorTable, path: &Path, size: usize) -> Result<Self> {
        let VectorTable { keys, values, size: own, total } = table;
        let size = match size {
            0 if path.is_dir() => own.min(TRANSFORMER_SIZE),
            0 => own,
            _ => size,
        };
        if size > own {
            return Err(Error::config(format!(
                "{} has vectors of size {own}, but the settings ask for {size}; ask for {own} or less",
                path.display()
            )));
        }
        let rows = Array2::from_shape_vec((keys.len(), own), values).expect("a row for each key");
        let rows = if size < own { principal_components(rows, size) } else { rows };
        Ok(Self { keys, hashes: Vec::new(), rows, total })
    }
}

/// A file of vectors that is read once, for several models of parts of one corpus.
pub(crate) struct VectorCache<'a> {
    corpus: &'a Corpus,
    table: OnceLock<VectorTable>,
}

impl<'a> VectorCache<'a> {
    pub fn for_all_of(corpus: &'a Corpus) -> Self {
        Self { corpus, table: OnceLock::new() }
    }

    pub(super) fn table(
        &self,
        read: impl FnOnce(&Corpus) -> Result<VectorTable>,
    ) -> Result<&VectorTable> {
        match self.table.get() {
            Some(table) => Ok(table),
            None => read(self.corpus).map(|table| self.table.get_or_init(|| table)),
        }
    }
}

/// What reading the file again would give, for fewer keys that are `wanted`.
pub(super) fn select(
    table: &VectorTable,
    wanted: impl Fn(&str) -> bool,
    extra: usize,
) -> VectorTable {
    let mut selected = VectorTable { size: table.size, total: table.total, ..Default::default() };
    let mut others = 0..extra;
    for (key, row) in table.keys.iter().zip(table.values.chunks(table.size)) {
        if wanted(key) || others.next().is_some() {
            selected.keys.push(key.clone());
            selected.values.extend(row);
        }
    }
    selected
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use ndarray::array;

    use super::*;

    #[test]
    fn vectors_are_kept_or_cut_but_never_widened() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "tea 4 5\njam -2 -3\n").unwrap();
        let read = |size| Pretrained::read(file.path(), size, |_| true, 0);
        for size in [0, 2] {
            assert_eq!(read(size).unwrap().rows, array![[4., 5.], [-2., -3.]]);
        }
        assert_abs_diff_eq!(read(1).unwrap().rows.abs(), array![[5.], [5.]], epsilon = 1e-5);
        assert!(read(3).unwrap_err().to_string().contains("size 2, but the settings ask for 3"));
    }
}
