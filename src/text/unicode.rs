//! Classes of characters, by their Unicode properties.

use std::sync::OnceLock;

use regex_syntax::hir::{self, HirKind};

/// The letters, digits and marks of words. Some scripts write signs within words that Unicode counts
/// as letters only for this purpose, such as the Armenian question mark.
pub(super) static WORD_PART: Class =
    Class::new(r"[\p{L}\p{M}\p{N}\p{WB=ALetter}\p{Join_Control}\p{Private_Use}\p{Unassigned}]");
/// Punctuation that joins the letters around it, such as the Catalan middle dot.
pub(super) static WITHIN_WORD: Class =
    Class::new(r"[\p{WB=MidLetter}--\p{Terminal_Punctuation}--\p{SB=SContinue}]");
/// Full stops, question marks and exclamation marks.
pub(super) static STOP: Class = Class::new(r"\p{Sentence_Terminal}");
/// The stops that abbreviations and numbers have too.
pub(super) static DOT: Class = Class::new(r"\p{SB=ATerm}");
/// Stops, commas, colons and the like, which no sentence starts with.
pub(super) static TERMINAL: Class = Class::new(r"\p{Terminal_Punctuation}");
pub(super) static CLOSING_BRACKET: Class = Class::new(r"\p{Close_Punctuation}");
/// Whether one of these opens or closes a quotation depends on the language.
pub(super) static QUOTE: Class = Class::new(r"[\p{Initial_Punctuation}\p{Final_Punctuation}]");
/// What belongs to the character before it.
pub(super) static EXTENDER: Class = Class::new(r"[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=V}\p{GCB=T}]");
/// The marks of Hebrew and Arabic that most text leaves out, and the stroke that stretches a word.
pub(super) static VOWEL_MARK: Class = Class::new(r"[[\p{Mn}&&[\u0590-\u06ff\u0870-\u08ff]]\u0640]");

static INVISIBLE: Class = Class::new(r"\p{Default_Ignorable_Code_Point}");
static IDEOGRAPH_OR_KANA: Class =
    Class::new(r"[[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}]&&[\p{L}\p{Radical}]]");

/// Whether it shows as nothing, as a soft hyphen does.
pub(crate) fn is_invisible(c: char) -> bool {
    !is_plain(c) && INVISIBLE.has(c)
}

/// Whether it is a letter of Chinese or Japanese.
pub(super) fn is_chinese_or_japanese(c: char) -> bool {
    !c.is_ascii() && (is_plain(c) || IDEOGRAPH_OR_KANA.has(c))
}

/// Whether it is ASCII or a common Chinese character, as most text is. That saves a search.
pub(super) fn is_plain(c: char) -> bool {
    matches!(c, '\0'..='\u{7f}' | '\u{4e00}'..='\u{9fff}')
}

/// A set of characters, written as in a regular expression.
pub(super) struct Class {
    pattern: &'static str,
    ranges: OnceLock<Vec<(char, char)>>,
}

impl Class {
    pub const fn new(pattern: &'static str) -> Self {
        Self { pattern, ranges: OnceLock::new() }
    }

    pub fn has(&self, c: char) -> bool {
        let ranges = self.ranges.get_or_init(|| {
            match regex_syntax::parse(self.pattern).expect("the pattern is valid").into_kind() {
                HirKind::Class(hir::Class::Unicode(class)) => {
                    class.iter().map(|range| (range.start(), range.end())).collect()
                }
                _ => unreachable!("{} is a class", self.pattern),
            }
        });
        let after = ranges.partition_point(|&(start, _)| start <= c);
        after > 0 && c <= ranges[after - 1].1
    }

    /// Whether `token` is one of its characters.
    pub fn is(&self, token: &str) -> bool {
        token.parse().is_ok_and(|c| self.has(c))
    }
}
