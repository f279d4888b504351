//! From one of our tokens to the transformer's pieces. Each token is cut alone, so it has the same
//! pieces in a labelled file and in raw text.

use std::path::Path;

use serde_json::{Map, Value, json};
use unicode_normalization::UnicodeNormalization;

use super::folder::{read_json, read_text};
use super::tensors::Fault;
use super::tokenizer::Tokenizer;
use crate::text::{fold, is_unspaced};

pub(super) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const VOCABULARY: &str = "vocab.txt";
pub(super) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";

/// So much of a token is read. More, as in a long address, would only crowd out its neighbours.
const MAX_CHARACTERS: usize = 100;
const MAX_PIECES: usize = 16;

pub(crate) struct PieceCutter {
    /// A `tokenizer.json`, as the model file holds it.
    json: String,
    tokenizer: Tokenizer,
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

impl PieceCutter {
    pub fn read(folder: &Path, vocabulary: usize) -> Result<Self, Fault> {
        let json = if folder.join(TOKENIZER).exists() {
            read_text(folder, TOKENIZER)?
        } else if folder.join(VOCABULARY).exists() {
            word_piece_json(folder)?
        } else {
            return Err(format!("a model's folder must hold `{TOKENIZER}` or `{VOCABULARY}`"));
        };
        Self::new(json, vocabulary)
    }

    pub fn new(json: String, vocabulary: usize) -> Result<Self, Fault> {
        let tokenizer = Tokenizer::new(&json)?;
        let special = |bert: &str, roberta: &str| {
            let id = tokenizer.id(bert).or_else(|| tokenizer.id(roberta));
            id.ok_or_else(|| format!("its tokenizer has neither {bert} nor {roberta}"))
        };
        let ends = match tokenizer.encode("", true)[..] {
            [start, end] => [start, end],
            _ => [special("[CLS]", "<s>")?, special("[SEP]", "</s>")?],
        };
        let unknown = special("[UNK]", "<unk>")?;
        if [ends[0], ends[1], unknown].iter().any(|&id| id as usize >= vocabulary) {
            return Err(format!(
                "its tokenizer is for a model of more than its {vocabulary} pieces"
            ));
        }
        let needs_space = tokenizer.encode("a", false) != tokenizer.encode(" a", false);
        let mut spaces = ["▁", "Ġ"].iter().filter_map(|piece| tokenizer.id(piece));
        let space = spaces.find(|&id| tokenizer.decode(id).trim().is_empty());
        Ok(Self { json, tokenizer, vocabulary, ends, unknown, space, needs_space })
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    /// Where a spelling has unknown pieces, plainer ones are tried: `bert-base-chinese` has no
    /// curly quotes and no capitals.
    pub(super) fn cut(&self, token: &str) -> Pieces {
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
        let mut ids = self.cut(token).ids;
        ids.retain(|&id| id != self.unknown && Some(id) != self.space);
        ids
    }

    /// The token whose only piece this is, if there is one.
    pub fn whole_token(&self, id: u32) -> Option<String> {
        let token = self.tokenizer.decode(id).trim().to_owned();
        (self.known_pieces(&token) == [id]).then_some(token)
    }

    fn encode(&self, spelling: &str) -> Vec<u32> {
        // Chinese and the like have no space before a token, so the bare piece is the usual one.
        let bare =
            if spelling.starts_with(is_unspaced) { self.tokenizer.id(spelling) } else { None };
        let mut ids = match bare {
            Some(id) => vec![id],
            None if self.needs_space => self.tokenizer.encode(&format!(" {spelling}"), false),
            None => self.tokenizer.encode(spelling, false),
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

/// The `tokenizer.json` that `transformers` would make of a `vocab.txt`, with its defaults.
fn word_piece_json(folder: &Path) -> Result<String, Fault> {
    let mut config = Value::Null;
    if folder.join(TOKENIZER_CONFIG).exists() {
        config = read_json(folder, TOKENIZER_CONFIG)?;
    }
    let mut ids = Map::new();
    for (id, piece) in read_text(folder, VOCABULARY)?.lines().enumerate() {
        ids.insert(piece.to_owned(), id.into());
    }
    let tokenizer = json!({
        "version": "1.0",
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": true,
            "handle_chinese_chars": config["tokenize_chinese_chars"].as_bool().unwrap_or(true),
            "strip_accents": config["strip_accents"].as_bool(),
            "lowercase": config["do_lower_case"].as_bool().unwrap_or(true),
        },
        "pre_tokenizer": { "type": "BertPreTokenizer" },
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": ids,
        },
    });
    Ok(tokenizer.to_string())
}
