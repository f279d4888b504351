//! The input embeddings of a BERT-like model, from a folder with `model.safetensors` and
//! `vocab.txt`. No other tensor is read.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{Selection, Unplaced, check_size, fault};
use crate::{Error, Result};

/// How the name of the input embeddings ends, in the model families that have a `vocab.txt`.
const TENSOR_NAMES: [&str; 3] =
    ["word_embeddings.weight", "tok_embeddings.weight", "embed_tokens.weight"];
/// The format's own limit on its table of contents, in bytes.
const MAX_HEADER: u64 = 100_000_000;

/// Reads the vector of each whole token, and gives the size of the vectors.
pub(super) fn read(folder: &Path, selection: &mut Selection<'_>) -> Result<usize> {
    let [weights, vocabulary] = ["model.safetensors", "vocab.txt"].map(|name| folder.join(name));
    if !weights.exists() || !vocabulary.exists() {
        let message = "a folder of vectors must hold `model.safetensors` and `vocab.txt`";
        return Err(fault(folder, None, message));
    }
    let pieces = fs::read_to_string(&vocabulary).map_err(Error::io(&vocabulary))?;
    let pieces = pieces.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
    let mut file = BufReader::new(File::open(&weights).map_err(Error::io(&weights))?);
    let in_weights = |message: String| fault(&weights, None, message);

    let tensor = find_embeddings(&mut file).map_err(in_weights)?;
    let decode = decoder(tensor.dtype).map_err(in_weights)?;
    let (rows, size) = (tensor.shape[0], tensor.shape[1]);
    check_size(size).map_err(in_weights)?;
    // Rows beyond the vocabulary are padding, or tokens that were added later.
    let count = pieces.lines().count();
    if count > rows {
        return Err(in_weights(format!("it has {rows} vectors for {count} lines of `vocab.txt`")));
    }

    let width = tensor.dtype.bitsize() / 8;
    let mut row = vec![0; size * width];
    let cut = |cause: io::Error| in_weights(format!("the file is cut short or damaged ({cause})"));
    file.seek_relative(tensor.data_offsets.0.try_into().unwrap_or(i64::MAX)).map_err(cut)?;
    for piece in pieces.lines() {
        file.read_exact(&mut row).map_err(cut)?;
        if is_whole_token(piece) {
            let values = row.chunks_exact(width).map(decode);
            selection.offer(piece.as_bytes(), values).map_err(in_weights)?;
        }
    }
    Ok(size)
}

/// Reads the table of contents, and leaves `file` where the data begins.
fn find_embeddings(file: &mut impl Read) -> Unplaced<TensorInfo> {
    let foreign = |cause: &dyn std::error::Error| {
        format!("this is not a whole safetensors file; download it again ({cause})")
    };
    let mut length = [0; 8];
    file.read_exact(&mut length).map_err(|cause| foreign(&cause))?;
    let header = file.take(u64::from_le_bytes(length).min(MAX_HEADER));
    let contents: Metadata = serde_json::from_reader(header).map_err(|cause| foreign(&cause))?;
    let names = contents.offset_keys();
    let named = names.iter().filter(|name| TENSOR_NAMES.iter().any(|end| name.ends_with(end)));
    let matrix = named.filter_map(|name| contents.info(name)).find(|info| info.shape.len() == 2);
    matrix.cloned().ok_or_else(|| format!("it has no matrix named `{}`", TENSOR_NAMES[0]))
}

fn decoder(dtype: Dtype) -> Unplaced<fn(&[u8]) -> f32> {
    match dtype {
        Dtype::F32 => Ok(|b| f32::from_le_bytes([b[0], b[1], b[2], b[3]])),
        Dtype::BF16 => Ok(|b| f32::from_le_bytes([0, 0, b[0], b[1]])),
        Dtype::F16 => Ok(|b| widen(u16::from_le_bytes([b[0], b[1]]))),
        other => Err(format!("expected embeddings in F32, F16 or BF16, found {other}")),
    }
}

/// The value of an IEEE half: a sign, 5 bits of exponent and 10 of fraction.
fn widen(half: u16) -> f32 {
    let (exponent, fraction) = (i32::from(half >> 10 & 31), f32::from(half & 1023));
    let magnitude = match exponent {
        0 => fraction * 2_f32.powi(-24),
        31 => f32::NAN,
        _ => (1024.0 + fraction) * 2_f32.powi(exponent - 25),
    };
    if half >> 15 == 0 { magnitude } else { -magnitude }
}

/// False for `##ing`, which goes on a word, and for `[CLS]`, `[unused1]` or `<S>`.
fn is_whole_token(piece: &str) -> bool {
    !matches!(
        piece.as_bytes(),
        [] | [b'#', b'#', _, ..] | [b'[', _, .., b']'] | [b'<', _, .., b'>']
    )
}
