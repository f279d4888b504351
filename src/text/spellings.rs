//! One text has many spellings. These rules say which are looked up alike.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::decompose_compatible;

use super::characters::{fold, fold_char};
use super::unicode::{Class, VOWEL_MARK, is_invisible, is_plain};
use super::word_set::WordSet;

/// Compatibility characters that are the usual way to write something, so that a transformer knows
/// them as they are: full-width ASCII, Korean letters on their own, and the Thai and Lao vowel am.
static USUAL_FORM: Class = Class::new(r"[！-～ㄱ-ㆎ\u0e33\u0eb3]");

/// Unicode's Equivalent_Unified_Ideograph of the radicals from U+2E80 on. Unlike the Kangxi radicals,
/// they have no compatibility forms.
const SUPPLEMENTARY_RADICALS: &str = "\
    ⺀厂乛乚乙亻冂𠘨刀刂卜㔾小小兀尣尢𡯂巳幺彑彐忄心扌攵⺚旡日月歺母民氵氺灬爫爫丬牛\
    犭王𤴔目示礻𥫗糹纟罓罒㓁冗𦉫羊𦍌𦍋耂肀聿肉𦥑艹艹艹虎衤覀西见角𧢲讠贝𧾷车辶辶辶邑\
    钅長镸长门𨸏阝雨青韦页风飞食𩙿飠饣𩠐马骨鬼鱼鸟卤麦黄黾斉齐歯齿竜龙龜亀龟";

/// ASCII punctuation, with the Chinese or Japanese mark that it may stand for.
pub(crate) const HALF_WIDTH_MARKS: [(char, char); 6] =
    [('.', '。'), (',', '、'), ('<', '《'), ('>', '》'), ('[', '【'), (']', '】')];

/// By default, each spelling stands for itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Spellings {
    /// Whether what Unicode calls equivalent is looked up alike, with no invisible characters.
    pub equivalents: bool,
    /// Whether Hebrew and Arabic are looked up with no vowel marks and no stretching.
    pub drops_vowel_marks: bool,
    /// Whether all is looked up in lower case, as the training data has only one case.
    pub ignores_case: bool,
    /// Those of [`HALF_WIDTH_MARKS`] that the training data seldom has in ASCII.
    pub marks: BTreeMap<char, char>,
    /// Whether the training data has `、` between the items of a list.
    pub list_commas: bool,
    /// The tokens that the training data tells apart from their equivalents, folded.
    pub distinct: WordSet,
}

impl Spellings {
    /// The usual spelling of a token. A dot is left as it is, since only its place says what it is.
    pub fn apply<'a>(&self, token: &'a str) -> Cow<'a, str> {
        let mut usual = Cow::Borrowed(token);
        if self.equivalents && !token.chars().all(is_plain) {
            let equivalent = self.equivalent(token);
            if !(equivalent == token || equivalent.is_empty() || self.is_distinct(token)) {
                usual = equivalent.into();
            }
        }
        if self.ignores_case && usual.contains(char::is_uppercase) {
            usual = usual.to_lowercase().into();
        }
        match usual.parse().map(fold_char) {
            Ok(c) if c != '.' => self.marks.get(&c).map_or(usual, |mark| mark.to_string().into()),
            _ => usual,
        }
    }

    fn is_distinct(&self, token: &str) -> bool {
        !self.distinct.is_empty() && self.distinct.contains(&fold(token))
    }

    /// NFKC, but for the usual forms. Hamza composes with its letter before the other marks go.
    fn equivalent(&self, token: &str) -> String {
        let mut decomposed = String::with_capacity(token.len());
        for c in token.chars().filter(|&c| !is_invisible(c)) {
            match c {
                '⺀'..='⻳' => {
                    decomposed.extend(SUPPLEMENTARY_RADICALS.chars().nth(c as usize - 0x2e80));
                }
                _ if USUAL_FORM.has(c) => decomposed.push(c),
                _ => decompose_compatible(c, |part| decomposed.push(part)),
            }
        }
        decomposed.nfc().filter(|&c| !(self.drops_vowel_marks && VOWEL_MARK.has(c))).collect()
    }
}

/// Whether it has a Hebrew or Arabic vowel mark, or is stretched.
pub(crate) fn has_vowel_mark(token: &str) -> bool {
    token.contains(|c| VOWEL_MARK.has(c))
}
