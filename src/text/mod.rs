//! The one way from raw text to sentences of tokens. It knows nothing of corpora or tags.

mod alignment;
mod characters;
mod graphemes;
mod half_width;
mod layout;
mod markup;
mod masks;
mod rules;
mod simplified;
mod spellings;
mod split;
mod stored;
#[cfg(test)]
mod tests;
pub(crate) mod tokenizer;
mod tokens;
mod unicode;
mod word_exceptions;
mod word_set;
mod words;

pub(crate) use alignment::Alignment;
pub(crate) use characters::{fold, fold_char, is_gap, is_latin, is_line_break, is_unspaced};
pub(crate) use layout::Layout;
pub(crate) use markup::find_markup;
pub(crate) use masks::{Mask, Masks};
pub(crate) use rules::{ReadyTokens, TextRules};
pub(crate) use simplified::Simplified;
pub(crate) use spellings::{HALF_WIDTH_MARKS, Spellings, has_vowel_mark};
pub(crate) use split::{is_chinese_closer, is_chinese_stop};
pub use tokenizer::Tokenizer;
pub(crate) use tokens::TokenRules;
pub(crate) use unicode::is_invisible;
pub(crate) use word_exceptions::{
    MAX_WHOLE_TOKEN_BYTES, WordExceptions, address_length, is_elision, is_marked_name,
};
pub(crate) use word_set::{WordSet, hash_of_chars};
pub(crate) use words::{WordRules, capitalised, is_clitic, is_item_number, stem_before_clitic};
