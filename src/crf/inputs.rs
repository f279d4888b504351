//! Between a caller's matrix for each sentence and the rows of a packed batch.

use ndarray::{Array2, ArrayView2};

use super::params::is_score;
use crate::error::{Error, Result};
use crate::math::{Float, Packing, row, row_mut};

/// What is known of the tags of one sentence.
///
/// # Example
///
/// ```
/// use bilstm_crf::ndarray::{Array2, array};
/// use bilstm_crf::{Crf, Gold};
///
/// let emissions = Array2::zeros((2, 2));
/// let first_is_known = array![[true, false], [true, true]];
/// let gold = [Gold::Tags(&[0, 1]), Gold::Allowed(first_is_known.view()), Gold::Unknown];
/// let losses = Crf::<f32>::zeros(2)?.losses(&[emissions.view(); 3], &gold)?;
/// assert!(losses[0] > losses[1] && losses[1] > 0.0 && losses[2] == 0.0);
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Gold<'a> {
    /// The tag of each token.
    Tags(&'a [u32]),
    /// Partial labels: whether each token may have each tag, shaped like the emissions.
    Allowed(ArrayView2<'a, bool>),
    /// The sentence has no labels: each token may have any tag.
    Unknown,
}

pub(crate) fn check_count(what: &str, expected: usize, found: usize) -> Result<()> {
    if expected != found {
        return Err(Error::input(format!("expected {expected} {what}, but found {found}")));
    }
    Ok(())
}

/// The rows of the sentences, whose lengths must be those of `packing`.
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
    // A fold with no early exit is vectorised. Only a bad batch is searched for the place.
    if !packed.fold(true, |all, &score| all & is_score(score)) {
        check_scores(emissions)?;
    }
    Ok(packed)
}

fn check_scores<F: Float>(emissions: &[ArrayView2<F>]) -> Result<()> {
    for (sentence, rows) in emissions.iter().enumerate() {
        for ((token, _), &score) in rows.indexed_iter() {
            if !is_score(score) {
                return Err(Error::input(format!(
                    "an emission of token {token} of sentence {sentence} is NaN or plus infinity"
                )));
            }
        }
    }
    Ok(())
}

/// `[row, tag]`: whether the gold allows the tag.
pub(crate) fn pack_gold(packing: &Packing, gold: &[Gold], tags: usize) -> Result<Array2<bool>> {
    check_count("sentences of gold tags", packing.sentences(), gold.len())?;
    let mut allowed = Array2::default((packing.rows(), tags));
    for (rank, &i) in packing.order().iter().enumerate() {
        if let Err(fault) = gold[i].check(packing.lengths()[rank], tags) {
            return Err(Error::input(format!("the gold of sentence {i} {fault}")));
        }
        for (t, row) in packing.rows_of(rank).enumerate() {
            match gold[i] {
                Gold::Tags(path) => allowed[[row, path[t] as usize]] = true,
                Gold::Allowed(mask) => allowed.row_mut(row).assign(&mask.row(t)),
                Gold::Unknown => allowed.row_mut(row).fill(true),
            }
        }
    }
    Ok(allowed)
}

impl Gold<'_> {
    /// Says how it does not fit a sentence, if it does not.
    fn check(self, length: usize, tags: usize) -> std::result::Result<(), String> {
        match self {
            Self::Tags(path) if path.len() != length => {
                Err(format!("should have {length} tags, but has {}", path.len()))
            }
            Self::Tags(path) => match path.iter().position(|&tag| tag as usize >= tags) {
                Some(t) => {
                    Err(format!("has tag {} at token {t}, but the last is {}", path[t], tags - 1))
                }
                None => Ok(()),
            },
            Self::Allowed(mask) if mask.dim() != (length, tags) => {
                Err(format!("should have the shape [{length}, {tags}], but has {:?}", mask.shape()))
            }
            Self::Allowed(_) | Self::Unknown => Ok(()),
        }
    }
}

/// A matrix for each sentence, in the caller's order.
pub(crate) fn unpack<F: Float>(packing: &Packing, packed: &Array2<F>) -> Vec<Array2<F>> {
    packing.in_order((0..packing.sentences()).map(|rank| {
        let shape = (packing.lengths()[rank], packed.ncols());
        let mut values = Vec::with_capacity(shape.0 * shape.1);
        for i in packing.rows_of(rank) {
            values.extend_from_slice(row(packed, i));
        }
        Array2::from_shape_vec(shape, values).expect("a row for each token")
    }))
}

/// The results of sentences that each have a path.
pub(crate) fn with_paths<R>(results: Vec<Option<R>>) -> Result<Vec<R>> {
    let refuse = |i| Error::NoPath(format!("no legal path exists through sentence {i}"));
    results.into_iter().enumerate().map(|(i, result)| result.ok_or_else(|| refuse(i))).collect()
}
