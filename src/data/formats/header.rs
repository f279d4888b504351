//! The names that people give to columns.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Column {
    Sentence,
    Token,
    Tag,
    Other,
}

impl Column {
    pub fn named(name: &str) -> Self {
        let letters = name.chars().filter(|c| c.is_alphabetic()).flat_map(char::to_lowercase);
        match letters.collect::<String>().as_str() {
            "sentence" | "sentenceid" | "sentenceno" | "sentencenumber" | "sentenceidx"
            | "sent" | "sentid" | "sid" | "句子" | "句号" | "句子编号" => Self::Sentence,
            "token" | "tokens" | "word" | "words" | "form" | "text" | "char" | "character"
            | "词" | "字" => Self::Token,
            "tag" | "tags" | "label" | "labels" | "ner" | "nertag" | "nertags" | "entity"
            | "bio" | "iob" | "gold" | "pred" | "predicted" | "prediction" | "标签" => Self::Tag,
            _ => Self::Other,
        }
    }
}
