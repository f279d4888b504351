//! From one of our tokens to the transformer's pieces. Each token is cut alone, so it has the same
//! pieces in a labelled file and in raw text.

use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use super::pretrained_tokenizer::{TokenizerReading, tokenizer_json};
use super::tokenizer_file::TokenizerFile;
use crate::tensors::Fault;
use crate::text::{fold, is_unspaced};

/// So much of a token is read. More, as in a long address, would only crowd out its neighbours.
const MAX_CHARACTERS: usize = 100;
const MAX_PIECES: usize = 16;

pub(crate) struct SubwordTokenizer {
    /// A `tokenizer.json`, as the model file holds it.
    json: String,
    file: TokenizerFile,
    /// How many pieces have a vector. A tokenizer can have more.
    vocabulary: usize,
    /// `[CLS]` and `[SEP]`, which go around each window.
    pub(super) ends: [u32; 2],
    unknown: u32,
    /// The piece that is only the space before a word, in RoBERTa and XLM-RoBERTa.
    space: Option<u32>,
    /// Whether a word must be given with the space before it, as to RoBERTa.
    needs_space: bool,
}

/// The pieces of one token: at least one.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Pieces {
    pub ids: Vec<u32>,
    /// Which of them stands for the token: the first that is not just a space.
    pub first: usize,
}

impl SubwordTokenizer {
    pub fn read(
        folder: &Path,
        vocabulary: usize,
        reading: TokenizerReading,
    ) -> Result<Self, Fault> {
        Self::new(tokenizer_json(folder, reading)?, vocabulary)
    }

    pub fn new(json: String, vocabulary: usize) -> Result<Self, Fault> {
        let file = TokenizerFile::new(&json)?;
        let special = |bert: &str, roberta: &str| {
            let id = file.id(bert).or_else(|| file.id(roberta));
            id.ok_or_else(|| format!("its tokenizer has neither {bert} nor {roberta}"))
        };
        let ends = match file.encode("", true)[..] {
            [start, end] => [start, end],
            _ => [special("[CLS]", "<s>")?, special("[SEP]", "</s>")?],
        };
        let unknown = special("[UNK]", "<unk>")?;
        if [ends[0], ends[1], unknown].iter().any(|&id| id as usize >= vocabulary) {
            return Err(format!(
                "its tokenizer is for a model of more than its {vocabulary} pieces"
            ));
        }
        let needs_space = file.encode("a", false) != file.encode(" a", false);
        let mut spaces = ["▁", "Ġ"].iter().filter_map(|piece| file.id(piece));
        let space = spaces.find(|&id| file.decode(id).trim().is_empty());
        Ok(Self { json, file, vocabulary, ends, unknown, space, needs_space })
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    /// Where a spelling has unknown pieces, plainer ones are tried: `bert-base-chinese` has no
    /// curly quotes and no capitals.
    pub(super) fn pieces(&self, token: &str) -> Pieces {
        let written: String = token.nfc().take(MAX_CHARACTERS).map(half_width).collect();
        let mut ids = self.encode(&written);
        if !self.knows(&ids) {
            let plain = fold(&written).replace('…', ".");
            let lower = plain.to_lowercase();
            let mut others = [plain, lower].into_iter().map(|spelling| self.encode(&spelling));
            ids = others.find(|ids| self.knows(ids)).unwrap_or(ids);
        }
        if ids.is_empty() {
            ids.push(self.unknown);
        }
        let mut first = usize::from(ids.len() > 1 && Some(ids[0]) == self.space);
        if first == 1 && written.starts_with(is_unspaced) {
            ids.remove(0);
            first = 0;
        }
        ids.truncate(MAX_PIECES);
        Pieces { ids, first }
    }

    /// The pieces that say something about a token: neither a space nor the unknown one.
    pub(super) fn known_pieces(&self, token: &str) -> Vec<u32> {
        let mut ids = self.pieces(token).ids;
        ids.retain(|&id| id != self.unknown && Some(id) != self.space);
        ids
    }

    /// The token whose only piece this is, if there is one.
    pub fn whole_token(&self, id: u32) -> Option<String> {
        let token = self.file.decode(id).trim().to_owned();
        (self.known_pieces(&token) == [id]).then_some(token)
    }

    fn encode(&self, spelling: &str) -> Vec<u32> {
        // Chinese and the like have no space before a token, so the bare piece is the usual one.
        let bare = if spelling.starts_with(is_unspaced) { self.file.id(spelling) } else { None };
        let mut ids = match bare {
            Some(id) => vec![id],
            None if self.needs_space => self.file.encode(&format!(" {spelling}"), false),
            None => self.file.encode(spelling, false),
        };
        for id in &mut ids {
            if *id as usize >= self.vocabulary {
                *id = self.unknown;
            }
        }
        ids
    }

    fn knows(&self, ids: &[u32]) -> bool {
        !ids.is_empty() && !ids.contains(&self.unknown)
    }
}

/// Letters and digits are best known in half width. Chinese punctuation is best known as it is.
fn half_width(c: char) -> char {
    match c {
        '０'..='９' | 'Ａ'..='Ｚ' | 'ａ'..='ｚ' => char::from((c as u32 - 0xfee0) as u8),
        _ => c,
    }
}
