//! Between a caller's matrix for each sentence and the rows of a packed batch.

use ndarray::{Array2, ArrayView2};

use crate::math::{Float, Packing, row, row_mut};
use crate::{Error, Result};

/// What is known of the tags of one sentence.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Gold<'a> {
    /// The tag of each token.
    Tags(&'a [u32]),
    /// Partial labels: whether each token may have each tag, shaped like the emissions.
    Allowed(ArrayView2<'a, bool>),
}

pub(crate) fn check_count(what: &str, expected: usize, found: usize) -> Result<()> {
    let message = || format!("expected {expected} {what}, but found {found}");
    if expected == found { Ok(()) } else { Err(Error::Input(message())) }
}

pub(crate) fn pack<F: Float>(
    packing: &Packing,
    emissions: &[ArrayView2<F>],
    tags: usize,
) -> Result<Array2<F>> {
    let mut packed = Array2::zeros((packing.rows(), tags));
    for (rank, &i) in packing.order().iter().enumerate() {
        if emissions[i].ncols() != tags {
            check_count(&format!("emissions a token in sentence {i}"), tags, emissions[i].ncols())?;
        }
        for (row, scores) in packing.rows_of(rank).zip(emissions[i].rows()) {
            match scores.to_slice() {
                Some(scores) => row_mut(&mut packed, row).copy_from_slice(scores),
                None => packed.row_mut(row).assign(&scores),
            }
        }
    }
    Ok(packed)
}

pub(crate) fn pack_gold(packing: &Packing, gold: &[Gold], tags: usize) -> Result<Array2<bool>> {
    check_count("sentences of gold tags", packing.sentences(), gold.len())?;
    let mut allowed = Array2::default((packing.rows(), tags));
    for (rank, &i) in packing.order().iter().enumerate() {
        let (rows, length) = (packing.rows_of(rank), packing.lengths()[rank]);
        let refuse = |fault: String| Err(Error::Input(format!("the gold of sentence {i} {fault}")));
        match gold[i] {
            Gold::Tags(path) if path.len() != length => {
                return refuse(format!("should have {length} tags, but has {}", path.len()));
            }
            Gold::Allowed(mask) if mask.dim() != (length, tags) => {
                return refuse(format!(
                    "should have the shape [{length}, {tags}], but has {:?}",
                    mask.shape()
                ));
            }
            Gold::Allowed(mask) => {
                rows.zip(mask.rows()).for_each(|(row, mask)| allowed.row_mut(row).assign(&mask))
            }
            Gold::Tags(path) => {
                for (t, (row, &tag)) in rows.zip(path).enumerate() {
                    match allowed.get_mut((row, tag as usize)) {
                        Some(cell) => *cell = true,
                        None => {
                            return refuse(format!(
                                "has tag {tag} at token {t}, but the last is {}",
                                tags - 1
                            ));
                        }
                    }
                }
            }
        }
    }
    Ok(allowed)
}

pub(crate) fn unpack<F: Float>(packing: &Packing, packed: &Array2<F>) -> Vec<Array2<F>> {
    packing.in_order((0..packing.sentences()).map(|rank| {
        let shape = (packing.lengths()[rank], packed.ncols());
        let mut values = Vec::with_capacity(shape.0 * shape.1);
        packing.rows_of(rank).for_each(|i| values.extend_from_slice(row(packed, i)));
        Array2::from_shape_vec(shape, values).expect("a row for each token")
    }))
}

/// The results of sentences that each have a path.
pub(crate) fn with_paths<R>(results: Vec<Option<R>>) -> Result<Vec<R>> {
    let refuse = |i| Error::NoPath(format!("no legal path exists through sentence {i}"));
    results.into_iter().enumerate().map(|(i, result)| result.ok_or_else(|| refuse(i))).collect()
}
