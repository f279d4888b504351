//! The transformer's vectors of some sentences: computed once, and kept in 16 bits.
//!
//! Tagging rounds them in the same way as training, so the network sees the same values in both.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use half::f16;
use half::slice::HalfFloatSliceExt;
use ndarray::Array2;

use super::batch::Batch;
use super::recasing::Case;
use crate::error::{Error, Result};
use crate::math::row_mut;

/// More than this goes to a temporary file.
pub(super) const MAX_BYTES_IN_MEMORY: usize = 256 << 20;

/// Cloning it is cheap. The default has no vectors, for a model with no transformer.
#[derive(Clone, Default)]
pub(crate) struct TokenVectors {
    store: Option<Arc<VectorStore>>,
    /// For each sentence, its rows in the store.
    sentences: Arc<[Range<usize>]>,
    /// For each sentence, the case of its recased copy and that copy's first row, if it has one.
    copies: Arc<[Option<(Case, usize)>]>,
}

impl TokenVectors {
    /// The rows of `store` are the tokens of sentences of these `lengths`.
    pub(super) fn new(store: VectorStore, lengths: impl Iterator<Item = usize>) -> Self {
        let mut sentences = Vec::new();
        let mut start = 0;
        for length in lengths {
            sentences.push(start..start + length);
            start += length;
        }
        Self { store: Some(Arc::new(store)), sentences: sentences.into(), copies: Arc::default() }
    }

    /// Takes the last of the sentences for copies of those with these numbers, in these cases.
    pub fn with_copies(self, cases: Vec<(usize, Case)>) -> Self {
        let (sentences, last) = self.sentences.split_at(self.sentences.len() - cases.len());
        let mut copies = vec![None; sentences.len()];
        for ((number, case), rows) in cases.into_iter().zip(last) {
            copies[number] = Some((case, rows.start));
        }
        Self { sentences: sentences.into(), copies: copies.into(), store: self.store }
    }

    /// The case in which a sentence can be recased: that of its copy, or with no vectors `any`.
    pub fn other_case(&self, sentence: usize, any: impl FnOnce() -> Case) -> Option<Case> {
        if self.store.is_none() {
            Some(any())
        } else {
            self.copy_of(sentence).map(|(case, _)| case)
        }
    }

    fn copy_of(&self, sentence: usize) -> Option<(Case, usize)> {
        self.copies.get(sentence).copied().flatten()
    }

    /// Those of the chosen sentences, which are numbered anew. Nothing is copied.
    pub fn select(&self, chosen: &[usize]) -> Self {
        if self.store.is_none() {
            return Self::default();
        }
        let sentences = chosen.iter().map(|&i| self.sentences[i].clone()).collect();
        let copies = chosen.iter().map(|&i| self.copy_of(i)).collect();
        Self { store: self.store.clone(), sentences, copies }
    }

    /// Sets `batch.dense`, for a batch that was made of the `chosen` sentences in this order. At the
    /// places that are `recased`, it has their copies.
    pub fn fill(&self, batch: &mut Batch, chosen: &[usize], recased: &[bool]) -> Result<()> {
        self.fill_from(batch, |place| match self.copy_of(chosen[place]) {
            Some((_, first_row)) if recased[place] => first_row,
            _ => self.sentences[chosen[place]].start,
        })
    }

    /// The same for a batch of parts: each is a sentence's number, and some of its tokens.
    pub fn fill_parts(&self, batch: &mut Batch, parts: &[(usize, Range<usize>)]) -> Result<()> {
        self.fill_from(batch, |place| {
            let (sentence, tokens) = &parts[place];
            self.sentences[*sentence].start + tokens.start
        })
    }

    fn fill_from(&self, batch: &mut Batch, first_row: impl Fn(usize) -> usize) -> Result<()> {
        let Some(store) = &self.store else { return Ok(()) };
        let packing = &batch.packing;
        batch.dense = Array2::zeros((packing.rows(), store.size));
        let mut halves = Vec::new();
        for (rank, &place) in packing.order().iter().enumerate() {
            halves.resize(packing.lengths()[rank] * store.size, f16::ZERO);
            store.read(first_row(place), &mut halves)?;
            for (row, vector) in packing.rows_of(rank).zip(halves.chunks_exact(store.size)) {
                vector.convert_to_f32_slice(row_mut(&mut batch.dense, row));
            }
        }
        Ok(())
    }
}

/// Rows of one size. All are appended before any is read.
pub(super) struct VectorStore {
    size: usize,
    storage: Storage,
}

enum Storage {
    Memory(Vec<f16>),
    /// It has no name, so the system removes it however the program ends.
    File(Mutex<File>),
}

impl VectorStore {
    pub fn new(rows: usize, size: usize, max_bytes_in_memory: usize) -> Result<Self> {
        let storage = if rows * size * size_of::<f16>() <= max_bytes_in_memory {
            Storage::Memory(Vec::with_capacity(rows * size))
        } else {
            Storage::File(Mutex::new(tempfile::tempfile().map_err(temporary_file_error)?))
        };
        Ok(Self { size, storage })
    }

    pub fn append(&mut self, rows: &Array2<f32>) -> Result<()> {
        let mut halves = vec![f16::ZERO; rows.len()];
        halves.convert_from_f32_slice(rows.as_standard_layout().as_slice().expect("in row order"));
        if !halves.iter().all(|half| half.is_finite()) {
            let message = "the transformer gives values that 16 bits cannot hold; is it damaged?";
            return Err(Error::config(message));
        }
        match &mut self.storage {
            Storage::Memory(values) => values.extend(halves),
            Storage::File(file) => {
                let file = file.get_mut().unwrap_or_else(PoisonError::into_inner);
                file.write_all(bytemuck::cast_slice(&halves)).map_err(temporary_file_error)?;
            }
        }
        Ok(())
    }

    fn read(&self, first_row: usize, halves: &mut [f16]) -> Result<()> {
        let start = first_row * self.size;
        match &self.storage {
            Storage::Memory(values) => halves.copy_from_slice(&values[start..][..halves.len()]),
            Storage::File(file) => {
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                let offset = (start * size_of::<f16>()) as u64;
                file.seek(SeekFrom::Start(offset)).map_err(temporary_file_error)?;
                file.read_exact(bytemuck::cast_slice_mut(halves)).map_err(temporary_file_error)?;
            }
        }
        Ok(())
    }
}

fn temporary_file_error(cause: io::Error) -> Error {
    let message = format!(
        "cannot keep the transformer's vectors here ({cause}); set TMPDIR to a folder with room"
    );
    Error::io(&std::env::temp_dir())(io::Error::new(cause.kind(), message))
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::math::Packing;

    #[test]
    fn memory_and_file_give_each_token_its_own_row() {
        for max_bytes_in_memory in [0, MAX_BYTES_IN_MEMORY] {
            let mut store = VectorStore::new(5, 2, max_bytes_in_memory).unwrap();
            assert_eq!(matches!(store.storage, Storage::File(_)), max_bytes_in_memory == 0);
            store.append(&array![[0.0, 0.5], [1.0, 1.5], [2.0, 2.5]]).unwrap();
            store.append(&array![[3.0, 3.5], [4.0, 4.5]]).unwrap();
            assert!(store.append(&array![[1e6, 0.0]]).is_err());
            let vectors = TokenVectors::new(store, [2, 0, 3].into_iter()).select(&[2, 0]);

            let mut batch = Batch { packing: Packing::new([2, 3]), ..Batch::default() };
            vectors.fill(&mut batch, &[1, 0], &[false; 2]).unwrap();
            assert_eq!(batch.dense.column(0), array![2.0, 0.0, 3.0, 1.0, 4.0]);

            batch.packing = Packing::new([2]);
            vectors.fill_parts(&mut batch, &[(0, 1..3)]).unwrap();
            assert_eq!(batch.dense, array![[3.0, 3.5], [4.0, 4.5]]);
        }
    }

    #[test]
    fn a_recased_sentence_gets_the_rows_of_its_copy() {
        let mut store = VectorStore::new(4, 1, MAX_BYTES_IN_MEMORY).unwrap();
        store.append(&array![[0.0], [1.0], [2.0], [3.0]]).unwrap();
        let vectors = TokenVectors::new(store, [1; 4].into_iter());
        let vectors = vectors.with_copies(vec![(0, Case::Lower), (1, Case::Upper)]).select(&[1, 0]);
        assert_eq!(vectors.other_case(0, || Case::Title), Some(Case::Upper));
        let mut batch = Batch { packing: Packing::new([1, 1]), ..Batch::default() };
        vectors.fill(&mut batch, &[0, 1], &[true, false]).unwrap();
        assert_eq!(batch.dense.column(0), array![3.0, 0.0]);
    }
}
