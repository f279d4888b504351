//! The one way from raw text to sentences of tokens. It knows nothing of corpora or tags.

mod alignment;
mod characters;
mod graphemes;
mod masks;
mod rules;
mod simplified;
mod split;
mod stored;
#[cfg(test)]
mod tests;
pub(crate) mod tokenizer;
mod tokens;
mod word_exceptions;
mod words;

pub(crate) use alignment::Alignment;
pub(crate) use characters::{fold, fold_char, is_gap, is_latin, is_line_break, is_unspaced};
pub(crate) use masks::{Mask, Masks};
pub(crate) use rules::{ReadyTokens, TextRules};
pub(crate) use simplified::Simplified;
pub(crate) use split::{is_chinese_closer, is_chinese_stop};
pub use tokenizer::Tokenizer;
pub(crate) use word_exceptions::{WordExceptions, address_length, is_elision, is_marked_name};
pub(crate) use words::{WordRules, is_clitic, is_item_number, stem_before_clitic};
