//! The encoder that suits the language of a text, for `transformer.path = "auto"`.

use crate::text::is_unspaced;

/// Common in English, and rare in the other languages of its script.
const ENGLISH_WORDS: [&str; 14] = [
    "the", "and", "with", "that", "from", "this", "what", "you", "are", "of", "to", "for", "by",
    "is",
];
/// English prose has more than twice these shares of `the`, and of all those words.
const LEAST_SHARES: [f64; 2] = [0.008, 0.04];

/// An encoder's name on Hugging Face, and what it is for.
pub(crate) fn encoder_for<'a>(
    texts: impl Iterator<Item = &'a str>,
) -> (&'static str, &'static str) {
    let (mut han, mut other_unspaced, mut words, mut the, mut english) = (0, 0, 0, 0, 0);
    for text in texts {
        for c in text.chars().filter(|&c| c.is_alphabetic() && is_unspaced(c)) {
            *(if ('\u{3400}'..='\u{9fff}').contains(&c) {
                &mut han
            } else {
                &mut other_unspaced
            }) += 1;
        }
        let parts = text.split(|c: char| is_unspaced(c) || !c.is_alphabetic());
        for word in parts.filter(|part| !part.is_empty()) {
            words += 1;
            the += usize::from(word.eq_ignore_ascii_case("the"));
            english += usize::from(ENGLISH_WORDS.iter().any(|own| own.eq_ignore_ascii_case(word)));
        }
    }
    let share = |count: usize| count as f64 / words.max(1) as f64;
    let is_spaced = 10 * (han + other_unspaced) < words;
    if han > words && han > 20 * other_unspaced {
        ("google-bert/bert-base-chinese", "Chinese")
    } else if is_spaced && share(the) >= LEAST_SHARES[0] && share(english) >= LEAST_SHARES[1] {
        ("FacebookAI/roberta-base", "English")
    } else {
        ("FacebookAI/xlm-roberta-base", "a hundred languages")
    }
}

#[cfg(test)]
mod tests {
    use super::encoder_for;

    #[test]
    fn chinese_and_english_have_their_own_encoders_and_other_languages_share_one() {
        let samples = [
            ("患者昨天做了CT检查，没有发现异常。", "Chinese"),
            ("臺灣的高鐵很快。", "Chinese"),
            ("Ada left the bank in Oslo.", "English"),
            ("show me the cheapest flights", "English"),
            ("東京で新しい会社を作りました。", "a hundred languages"),
            ("Het is een van de oudste steden, of niet?", "a hundred languages"),
            ("Det er for sent at tage til Aarhus.", "a hundred languages"),
            ("Она уехала в Москву.", "a hundred languages"),
            ("서울에서 회의가 열렸다.", "a hundred languages"),
            ("The bank 昨天 opened 了 in the 北京 office.", "a hundred languages"),
        ];
        for (text, language) in samples {
            assert_eq!(encoder_for([text].into_iter()).1, language, "{text}");
        }
    }
}
