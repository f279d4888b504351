//! Tokens, sentences and masks, under rules that are set by hand.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::tokenizer::Tokenizer;
use super::{
    Alignment, Layout, Mask, Masks, Simplified, Spellings, TextRules, WordExceptions, fold,
    is_invisible,
};

const ALL_MASKS: Masks =
    Masks { graphemes: true, runs: true, emoji: true, line_breaks: true, markup: true };

/// The tokens with spaces between them, and `|` between sentences.
fn cut(rules: &TextRules, text: &str) -> String {
    let tokens = rules.tokens(text);
    let mut sentences = Vec::new();
    let mut start = 0;
    for end in rules.sentence_ends(text, &tokens) {
        let own: Vec<_> = tokens[start..end].iter().map(|token| &text[token.clone()]).collect();
        sentences.push(own.join(" "));
        start = end;
    }
    sentences.join(" | ")
}

fn with_every_exception() -> TextRules {
    let mut rules = TextRules::new(Tokenizer::Word);
    rules.tokens.whole_graphemes = true;
    rules.sentences.at_line_breaks = true;
    rules.tokens.exceptions = WordExceptions {
        tokens: [":)", ":-)", "f.eks.", "l'", "!!", "Node.Red"]
            .map(String::from)
            .into_iter()
            .collect(),
        mentions: true,
        hashtags: true,
        addresses: true,
        clitics: true,
        glued_stops: true,
    };
    rules
}

#[test]
fn english_is_cut_as_conll_has_it() {
    let cases = [
        ("Ada’s U.S. trip didn't cost $1,000.50.", "Ada ’s U.S. trip did n't cost $ 1,000.50 ."),
        ("“Go!” said Dr. King. He left (twice).", "“ Go ! ” said Dr. King . | He left ( twice ) ."),
        ("An Oslo-based firm—really... won 3-1", "An Oslo-based firm — really ... won 3-1"),
        ("To Berlin.Then\nhome", "To Berlin.Then home"),
    ];
    for (text, expected) in cases {
        assert_eq!(cut(&TextRules::new(Tokenizer::Word), text), expected);
    }
}

#[test]
fn chinese_is_cut_by_character_and_after_closing_quotes() {
    let rules = TextRules::new(Tokenizer::Char);
    assert_eq!(cut(&rules, "“好！”他说。 3.5元"), "“ 好 ！ ” | 他 说 。 | 3 . 5 元");
}

#[test]
fn exceptions_join_and_split_words() {
    let cases = [
        ("They flew to Berlin.Then they left.", "They flew to Berlin . | Then they left ."),
        (
            "example.com, Amazon.Com, U.S. and St.Paul",
            "example.com , Amazon.Com , U.S. and St.Paul",
        ),
        ("J.Smith uses Node.Red", "J.Smith uses Node.Red"),
        ("(@ada_l) #SundayRun:-) #1 a#b", "( @ada_l ) #SundayRun :-) # 1 a # b"),
        ("f.eks. Oslo!! Don't", "f.eks. Oslo !! | Don't"),
        ("l’homme, d'or", "l’ homme , d'or"),
        ("ada+news@example.com, example.com/a?b=1.", "ada+news@example.com , example.com/a?b=1 ."),
        ("#\u{fe0f}\u{20e3} 1\u{fe0f}\u{20e3}", "#\u{fe0f}\u{20e3} 1\u{fe0f}\u{20e3}"),
        ("Nora Lund\rOlaf Berg\u{2028}Ada", "Nora Lund | Olaf Berg | Ada"),
    ];
    for (text, expected) in cases {
        assert_eq!(cut(&with_every_exception(), text), expected);
    }
}

fn robust(tokenizer: Tokenizer) -> TextRules {
    let mut rules = TextRules::new(tokenizer);
    rules.tokens.unicode = true;
    rules.tokens.skips_markup = true;
    rules.sentences.at_line_breaks = true;
    rules.sentences.layout = Layout { unwraps: true, spaces: true, cells: true };
    rules
}

#[test]
fn words_and_stops_are_told_by_unicode_and_in_any_case() {
    let cases = [
        ("वह गया। राम आया॥", "वह गया । | राम आया ॥"),
        ("ሰላም፣ መጣች። አበበ፧", "ሰላም ፣ መጣች ። | አበበ ፧"),
        ("Ինչո՞ւ։ צה״ל col·lecció", "Ինչո՞ւ ։ | צה״ל col·lecció"),
        ("Er sagte: „Geh.“ Dann", "Er sagte : „ Geh . “ | Dann"),
        ("dr. king met j. smith. a u.s.-led trip", "dr. king met j. smith . | a u.s.-led trip"),
        ("DR. KING LEFT. HE", "DR. KING LEFT . | HE"),
        ("Ask the dr. King came", "Ask the dr . | King came"),
        ("snake__case 2*3*4 _Ada_'s @_ada_ a_", "snake__case 2 * 3 * 4 Ada 's @ _ada_ a _"),
        ("[Ada](https://a.no/b_(c)/d),Bo", "Ada ( https://a.no/b_(c)/d ) , Bo"),
        ("https://a.no/@1.5,2.5,x/y,z", "https://a.no/@1.5,2.5,x/y , z"),
        ("#\u{fe0f}\u{20e3} می\u{200c}رود", "#\u{fe0f}\u{20e3} می\u{200c}رود"),
    ];
    for (text, expected) in cases {
        assert_eq!(cut(&robust(Tokenizer::Word), text), expected);
    }
}

#[test]
fn lists_and_fields_are_parted_but_mechanical_spaces_are_not() {
    let sentences =
        |tokenizer, text: &str| cut(&robust(tokenizer), text).matches(" | ").count() + 1;
    let chinese = [
        ("姓名：王明 电话：13800138000 地址：苏州", 2),
        ("北京大学第一附属医院\n北京大学第三附属医院\n北京大学人民医院", 3),
        ("王 明 电话", 2),
        ("我在 Google 工作 3 年", 1),
        ("中国 银行 行长 来 了 。", 1),
    ];
    for (text, expected) in chinese {
        assert_eq!(sentences(Tokenizer::Char, text), expected, "{text}");
    }
    let firms = "The Northern Shipping Company of Oslo\n".repeat(3);
    let items = "- Nora Lund called the office. No reply\n".repeat(3);
    assert_eq!([firms, items].map(|text| sentences(Tokenizer::Word, &text)), [3, 6]);
}

#[test]
fn equivalent_spellings_are_looked_up_alike() {
    let rules = Spellings { equivalents: true, drops_vowel_marks: true, ..Spellings::default() };
    let cases = [
        ("⽇⺠⻰\u{f9dc}", "日民龙隆"),
        ("ﾊﾟ", "パ"),
        ("\u{1112}\u{1161}\u{11ab}", "한"),
        ("𝐍𝐨𝐫𝐚", "Nora"),
        ("שָׁלוֹם", "שלום"),
        ("ا\u{64e}\u{654}ﻣﺲ", "أمس"),
        ("葛\u{e0100}", "葛"),
        ("，ㅋน้ำ", "，ㅋน้ำ"),
        ("\u{ad}", "\u{ad}"),
    ];
    for (token, usual) in cases {
        assert_eq!(rules.apply(token), usual);
    }
}

/// The characters of `text` after `+` for a join and `|` for a break, and `_` for one outside.
fn masked(text: &str) -> String {
    let tokens = TextRules::new(Tokenizer::Char).tokens(text);
    let masks = ALL_MASKS.find(text, tokens.iter().cloned());
    let mut shown = String::new();
    for (t, token) in tokens.into_iter().enumerate() {
        let has = |mask| masks.contains(&(t, mask));
        shown += if has(Mask::Join) { "+" } else { "" };
        shown += if has(Mask::Break) { "|" } else { "" };
        shown += if has(Mask::Outside) { "_" } else { &text[token] };
    }
    shown
}

#[test]
fn masks_are_at_runs_numbers_graphemes_emoji_and_line_breaks() {
    let cases = [
        ("型号N95和ｉＰ a é", "型号N+9+5和ｉ+Ｐaé"),
        ("45,210人3.5,20年1998,1999", "4+5+,+2+1+0人3+.+5,2+0年1+9+9+8,1+9+9+9"),
        ("1.好.5", "1.好.5"),
        ("家👨‍👩‍👧来😀😀", "家|_+_+_+_+_|来|_|_"),
        ("🇳🇴🇸🇪", "_+_|_+_"),
        ("น้ำ☆", "น+\u{e49}+\u{e33}☆"),
        ("王\r\n明 华", "王|明华"),
    ];
    for (text, expected) in cases {
        assert_eq!(masked(text), expected);
    }
}

#[test]
fn only_unknown_characters_are_simplified_and_only_to_known_ones() {
    let simplified = Simplified::fit(&"苏州里干乾发“”".chars().collect());
    assert_eq!(simplified.apply("「蘇州」裡裏乾幹髮國"), "“苏州”里里乾干发國");
    assert_eq!(Simplified::from(String::from(simplified.clone())), simplified);
    assert_eq!(Simplified::all().apply("國戶户温"), "国户户温");
    assert!(Simplified::fit(&"é“".chars().collect()).is_empty());
}

#[test]
fn an_accent_is_looked_up_alike_however_it_is_stored() {
    assert_eq!(fold("Jose\u{301}’s"), "José's");
}

#[test]
fn rules_without_additions_are_stored_as_in_version_1() {
    let stored = r#"{"tokenizer":"word","spaces":false,"runs":false,"characters":false,"hyphens":false,"abbreviations":[]}"#;
    let rules = with_every_exception();
    assert_eq!(serde_json::to_string(&rules.tokenizer_alone()).unwrap(), stored);
    assert_eq!(serde_json::from_str::<TextRules>(stored).unwrap(), TextRules::new(Tokenizer::Word));
    let json = serde_json::to_string(&rules).unwrap();
    assert_eq!(serde_json::from_str::<TextRules>(&json).unwrap(), rules);
}

#[test]
fn an_alignment_maps_tokens_both_ways() {
    let same = Alignment::default();
    assert_eq!((same.to_model(1..3), same.to_caller(1..3), same.is_edge(2)), (1..3, 1..3, true));
    let words = Alignment::of_words([2, 3, 6].into_iter());
    assert_eq!((words.to_model(1..3), words.to_caller(1..4)), (2..6, 0..3));
    assert_eq!(Vec::from_iter((0..7).filter(|&t| words.is_edge(t))), [0, 2, 3, 6]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn tokens_are_in_order_and_leave_out_only_gaps(
        text in "(l|Then|com|[.'’@#:)/+, \n1é王👨\u{200d}\u{301}\u{fe0f}-]){0,24}|.{0,24}"
    ) {
        let tokens = with_every_exception().tokens(&text);
        let mut end = 0;
        for token in &tokens {
            prop_assert!(token.start < token.end && text[end..token.start].chars().all(super::is_gap));
            end = token.end;
        }
        prop_assert!(text[end..].chars().all(super::is_gap));
        for (t, mask) in ALL_MASKS.find(&text, tokens.iter().cloned()) {
            prop_assert!(t < tokens.len() && (t > 0 || mask == Mask::Outside));
        }
    }

    #[test]
    fn by_unicode_only_gaps_and_invisible_characters_are_left_out(
        text in "(l|Then|www.|<b>|\\]\\(|[\\[_*|.'@#,。 \t\n1王ﾎﾞك\u{64e}\u{ad}\u{200d}\u{301}-]){0,24}|.{0,24}",
        by_word: bool,
    ) {
        let mut rules = robust(if by_word { Tokenizer::Word } else { Tokenizer::Char });
        rules.tokens.exceptions = with_every_exception().tokens.exceptions;
        let tokens = rules.tokens(&text);
        let ends = rules.sentence_ends(&text, &tokens);
        prop_assert!(ends.is_sorted_by(|a, b| a < b) && ends.last().unwrap_or(&0) == &tokens.len());

        rules.tokens.skips_markup = false;
        let mut end = 0;
        for token in rules.tokens(&text).into_iter().chain(std::iter::once(text.len()..usize::MAX)) {
            let gap = &text[end..token.start];
            prop_assert!(token.start < token.end && gap.chars().all(|c| super::is_gap(c) || is_invisible(c)));
            end = token.end;
        }
    }
}
