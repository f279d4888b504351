//! The input embeddings of a BERT-like model, from its folder. No other tensor is read.

use std::path::Path;

use super::selection::{Selection, Unplaced, check_size};
use crate::transformer::{SubwordTokenizer, TokenizerReading, VOCABULARY, open_weights, read_text};

/// How the name of the input embeddings ends, in different families of models.
const TENSOR_NAMES: [&str; 3] =
    ["word_embeddings.weight", "tok_embeddings.weight", "embed_tokens.weight"];

/// Reads the vector of each whole token, and gives the size of the vectors.
pub(super) fn read(folder: &Path, selection: &mut Selection<'_>) -> Unplaced<usize> {
    let files = open_weights(folder)?;
    let name = TENSOR_NAMES.iter().find_map(|ending| files.name_ending_in(ending));
    let name = name.unwrap_or(TENSOR_NAMES[0]);
    let Some(&[rows, size]) = files.shape(name) else {
        return Err(format!("it has no matrix named `{name}`"));
    };
    check_size(size)?;
    let mut reader = files.reader(name)?;
    let mut row = vec![0.0; size];
    for token in whole_tokens(folder, rows)? {
        reader.read(&mut row)?;
        if let Some(token) = token {
            selection.offer(token.as_bytes(), row.iter().copied())?;
        }
    }
    Ok(size)
}

/// For the first rows of the table, the token that each is the whole of. Rows beyond the
/// vocabulary are padding, or tokens that were added later.
fn whole_tokens(folder: &Path, rows: usize) -> Unplaced<Vec<Option<String>>> {
    if !folder.join(VOCABULARY).exists() {
        let tokenizer = SubwordTokenizer::read(folder, rows, TokenizerReading::Literal)?;
        return Ok((0..rows as u32).map(|id| tokenizer.whole_token(id)).collect());
    }
    let text = read_text(folder, VOCABULARY)?;
    let pieces = text.trim_end_matches(['\r', '\n']).lines();
    let tokens: Vec<_> = pieces.map(|piece| is_whole_token(piece).then(|| piece.into())).collect();
    if tokens.len() > rows {
        return Err(format!("it has {rows} vectors for {} lines of `{VOCABULARY}`", tokens.len()));
    }
    Ok(tokens)
}

/// False for `##ing`, which goes on a word, and for `[CLS]`, `[unused1]` or `<S>`.
fn is_whole_token(piece: &str) -> bool {
    !matches!(
        piece.as_bytes(),
        [] | [b'#', b'#', _, ..] | [b'[', _, .., b']'] | [b'<', _, .., b'>']
    )
}
