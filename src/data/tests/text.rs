//! From raw text to sentences of tokens.

use crate::data::{Lines, Paragraphs, Tokenizer};
use crate::text::TextRules;

fn cut(tokenizer: Tokenizer, line: &str) -> String {
    let sentences =
        TextRules::new(tokenizer).cut(line, true).into_iter().map(|(offset, sentence)| {
            assert!(line[offset..].starts_with(sentence.text()));
            Vec::from_iter(sentence.tokens()).join(" ")
        });
    Vec::from_iter(sentences).join(" | ")
}

#[test]
fn english_is_cut_as_conll_has_it() {
    let cases = [
        ("Ada’s U.S. trip didn't cost $1,000.50.", "Ada ’s U.S. trip did n't cost $ 1,000.50 ."),
        ("“Go!” said Dr. King. He left (twice).", "“ Go ! ” said Dr. King . | He left ( twice ) ."),
        ("An Oslo-based firm—really... won 3-1", "An Oslo-based firm — really ... won 3-1"),
    ];
    for (line, expected) in cases {
        assert_eq!(cut(Tokenizer::Word, line), expected);
    }
}

#[test]
fn chinese_is_cut_by_character_and_after_closing_quotes() {
    assert_eq!(cut(Tokenizer::Char, "“好！”他说。 3.5元"), "“ 好 ！ ” | 他 说 。 | 3 . 5 元");
}

#[test]
fn wrapped_lines_are_joined_as_their_script_would_be() {
    let lines = Lines::new("New\r\n York\n\n\n北\n京\n\u{3000}苏州".as_bytes(), "a", None).unwrap();
    assert_eq!(Vec::from_iter(Paragraphs::new(lines).flatten()), ["New York", "北京", "苏州"]);
}

#[test]
fn an_endless_line_is_refused() {
    let error = Lines::new(std::io::repeat(b'a'), "a", None).unwrap().next_line().unwrap_err();
    assert_eq!(error.to_string(), "a:1: the line is longer than the limit of 64 MiB");
}

#[test]
fn an_accent_is_looked_up_alike_however_it_is_stored() {
    assert_eq!(crate::text::fold("Jose\u{301}’s"), "José's");
}
