//! The names that people give to columns and fields.

/// What a name says of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Heading {
    Sentence,
    /// Tells documents apart, each of which may have several sentences.
    Document,
    /// May number the sentences, or only the rows.
    Id,
    Token,
    /// The token, unless another column is.
    Text,
    Tag,
    /// The tags of one level of nested entities.
    Level,
    PartOfSpeech,
    Chunk,
    Guess,
    Unknown,
}

impl Heading {
    pub fn of(name: &str) -> Self {
        match plain(name).as_str() {
            "sentence" | "sentenceid" | "sentenceno" | "sentencenum" | "sentencenumber"
            | "sentenceidx" | "sentenceindex" | "sent" | "sentid" | "sentno" | "sentidx"
            | "sid" | "句子" | "句号" | "句子编号" => Self::Sentence,
            "doc" | "docid" | "dockey" | "document" | "documentid" => Self::Document,
            "" | "id" | "index" | "idx" | "no" | "unnamed0" | "tokenid" | "wordid" | "编号"
            | "序号" => Self::Id,
            "token" | "tokens" | "word" | "words" | "form" | "char" | "character" | "词" | "字" => {
                Self::Token
            }
            "text" => Self::Text,
            "tag" | "tags" | "label" | "labels" | "ner" | "nertag" | "nertags" | "entity"
            | "bio" | "iob" | "gold" | "标签" => Self::Tag,
            "pos" | "postag" | "upos" | "词性" => Self::PartOfSpeech,
            "pred" | "predicted" | "prediction" => Self::Guess,
            "chunk" | "chunks" | "chunktag" | "chunktags" => Self::Chunk,
            name if is_level(name) => Self::Level,
            _ => Self::Unknown,
        }
    }

    pub fn is_token(self) -> bool {
        matches!(self, Self::Token | Self::Text)
    }

    pub fn is_tag(self) -> bool {
        matches!(self, Self::Tag | Self::Level | Self::PartOfSpeech | Self::Guess)
    }

    /// Whether it names no part that a layout looks for.
    pub fn is_other(self) -> bool {
        matches!(self, Self::Chunk | Self::Unknown)
    }

    pub fn parts_sentences(self) -> bool {
        matches!(self, Self::Sentence | Self::Document)
    }
}

/// As `level2`, `inner` and `nested_ner_tags` are, when [`plain`].
fn is_level(name: &str) -> bool {
    let numbered = ["level", "layer"].into_iter().find_map(|word| name.strip_prefix(word));
    let rest = ["outer", "inner", "nested"].into_iter().find_map(|word| name.strip_prefix(word));
    numbered.is_some_and(|number| number.parse::<usize>().is_ok())
        || rest
            .is_some_and(|rest| matches!(rest, "" | "tag" | "tags" | "ner" | "nertags" | "label"))
}

/// The fields of a JSON record that hold its text, the likeliest first.
#[rustfmt::skip]
pub(crate) const TEXT_FIELDS: &[&str] = &[
    "text", "data", "content", "sentence", "raw_text", "original_text", "full_text", "source_text",
    "utterance", "text_content",
];
pub(super) const TOKEN_FIELDS: &[&str] =
    &["tokens", "words", "token", "chars", "characters", "tokenized_text", "text", "sentence"];
/// The fields of spans, and then those of tags.
#[rustfmt::skip]
pub(super) const LABEL_FIELDS: &[&str] = &[
    "label", "labels", "spans", "annotations", "entities", "ents", "tags", "ner_tags", "ner", "bio",
    "iob",
];
/// These have offsets or types too, but are never the labels.
#[rustfmt::skip]
pub(super) const OTHER_FIELDS: &[&str] = &[
    "tokens", "words", "pinned", "nbest", "marginals", "relations", "comments", "guesses",
];

/// Whether people would give this name to a field of labels.
pub(super) fn sounds_like_labels(field: &str) -> bool {
    let field = field.to_lowercase();
    let parts = ["label", "entit", "span", "annot", "mention", "slot", "tag", "实体"];
    parts.iter().any(|part| field.contains(part))
        || has_word(&field, &["ner", "ents", "gold", "upos", "bio", "iob"])
}

/// Whether a field of this name holds what a tagger has guessed, as Argilla's `prediction` does.
pub(super) fn sounds_like_guesses(field: &str) -> bool {
    has_word(
        field,
        &["pred", "preds", "predict", "predicted", "prediction", "predictions", "suggestions"],
    )
}

fn has_word(name: &str, words: &[&str]) -> bool {
    name.split(['_', '-']).any(|own| words.iter().any(|word| own.eq_ignore_ascii_case(word)))
}

/// `Sentence #` and `sentence_id` as `sentence` and `sentenceid`.
fn plain(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The column that a user means by a name in the header, or by a number from 1.
pub(super) fn find_column<'a>(
    asked: &str,
    mut names: impl Iterator<Item = &'a str>,
    width: usize,
) -> Option<usize> {
    match asked.trim().parse::<usize>() {
        Ok(number) if (1..=width).contains(&number) => Some(number - 1),
        _ => names.position(|name| plain(name) == plain(asked)),
    }
}

/// The name that the user has given for a column or a field, unless it is a number.
pub(super) fn asked(column: &Option<String>) -> Option<&str> {
    column.as_deref().filter(|name| name.parse::<usize>().is_err())
}
