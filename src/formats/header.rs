//! The names that people give to columns.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Column {
    /// Tells sentences, or the documents that they are in, apart.
    Sentence,
    /// May number the sentences, or only the rows.
    Id,
    Token,
    /// The token, unless another column is.
    Text,
    Tag,
    /// A part of speech or a prediction: the tag, unless another column is.
    SpareTag,
    Other,
}

impl Column {
    pub fn named(name: &str) -> Self {
        match plain_name(name).as_str() {
            "sentence" | "sentenceid" | "sentenceno" | "sentencenum" | "sentencenumber"
            | "sentenceidx" | "sentenceindex" | "sent" | "sentid" | "sentno" | "sentidx"
            | "sid" | "句子" | "句号" | "句子编号" => Self::Sentence,
            _ if is_document(name) => Self::Sentence,
            "" | "id" | "index" | "idx" | "no" | "unnamed0" | "tokenid" | "wordid" | "编号"
            | "序号" => Self::Id,
            "token" | "tokens" | "word" | "words" | "form" | "char" | "character" | "词" | "字" => {
                Self::Token
            }
            "text" => Self::Text,
            "tag" | "tags" | "label" | "labels" | "ner" | "nertag" | "nertags" | "entity"
            | "bio" | "iob" | "gold" | "标签" => Self::Tag,
            "pos" | "postag" | "upos" | "词性" => Self::SpareTag,
            _ if is_prediction(name) => Self::SpareTag,
            _ => Self::Other,
        }
    }

    pub fn is_token(self) -> bool {
        matches!(self, Self::Token | Self::Text)
    }

    pub fn is_tag(self) -> bool {
        matches!(self, Self::Tag | Self::SpareTag)
    }
}

/// Whether a column of this name tells documents apart, each of which may have several sentences.
pub(super) fn is_document(name: &str) -> bool {
    matches!(plain_name(name).as_str(), "doc" | "docid" | "document" | "documentid")
}

/// Whether a column of this name holds a tagger's guesses.
pub(super) fn is_prediction(name: &str) -> bool {
    matches!(plain_name(name).as_str(), "pred" | "predicted" | "prediction")
}

/// `Sentence #` and `sentence_id` as `sentence` and `sentenceid`.
pub(super) fn plain_name(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The column that a user means by a name in the header, or by a number from 1.
pub(super) fn find_column(asked: &str, names: &[impl AsRef<str>], width: usize) -> Option<usize> {
    if let Ok(number @ 1..) = asked.trim().parse::<usize>()
        && number <= width
    {
        return Some(number - 1);
    }
    names.iter().position(|name| plain_name(name.as_ref()) == plain_name(asked))
}

/// For a file in which two columns, given by their indices, could be meant for the tags.
pub(super) fn other_tags_warning(chosen: usize, other: usize) -> String {
    format!(
        "the tags are read from column {}; for those of column {1}, give --tag-column {1}",
        chosen + 1,
        other + 1
    )
}
