//! The choices that can be made about reading a file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::corpus::Origin;
use crate::corpus::inventory::TypeFilter;
use crate::message::Advice;
use crate::named::named;
use crate::tags::{Scheme, Task};
use crate::text::TextRules;
use crate::text::tokenizer::Tokenizer;

named! {
    /// The layout of a labelled file.
    Format, "format" {
        /// A token a line, in columns with its tag, and an empty line after each sentence.
        Conll = "conll" | "columns" | "tsv",
        /// CoNLL-U, as Universal Dependencies has it.
        Conllu = "conllu",
        /// A paragraph a line, of `word/pos` pairs, as People's Daily has it.
        WordPos = "word-pos" | "word/pos" | "wordpos" | "pku",
        /// The same, where the names within the brackets of another are nested entities. It is only read.
        NestedWordPos = "word-pos-nested",
        /// Text with spaces between its words.
        Segmented = "segmented" | "seg",
        /// A table with a header, a token a row, and a column that tells the sentences apart.
        Csv = "csv",
        /// A JSON object a line: a text with character spans, or `tokens` and `tags`.
        Jsonl = "jsonl" | "spacy",
        /// JSON lines too, but written with the `label` list that doccano imports.
        Doccano = "doccano",
        /// A JSON list of tasks, as Label Studio exports it.
        LabelStudio = "label-studio" | "labelstudio" | "json",
        /// A folder of brat's pairs: a text in `X.txt`, and its spans in `X.ann`. It is only read.
        Brat = "brat",
        /// A sentence a line in `X.in`, and its tags on the same line of `X.out`. It is only read.
        Parallel = "parallel",
    }
}

named! {
    /// What to do with spans that overlap.
    #[derive(Default)]
    Overlaps, "rule for overlaps" {
        /// Keep them all, as nested entities.
        #[default]
        Keep = "keep",
        /// Keep them all, and widen a span that cuts a token or has gaps.
        Widen = "widen",
        /// Widen spans so too, and keep only the longest of those that overlap.
        Longest = "longest",
        /// Refuse the file, and list them.
        Error = "error",
    }
}

named! {
    /// Whether a span's end is the offset of its last unit, or of the one after.
    Ends, "kind of ends" {
        /// `[0, 3]` is `Ada`, as in Python's slices.
        Excluded = "excluded" | "exclusive",
        /// `[0, 2]` is `Ada`.
        Included = "included" | "inclusive",
    }
}

named! {
    /// What the offsets of character spans count.
    Offsets, "unit of offsets" {
        /// Code points, as Python does.
        CodePoints = "code-points" | "chars",
        /// UTF-16 units, as JavaScript does: an emoji or a rare Han character is two.
        Utf16 = "utf-16" | "utf16",
        /// Grapheme clusters, as a reader sees characters: a letter with its accents is one.
        Graphemes = "graphemes",
        /// Bytes of UTF-8.
        Bytes = "bytes" | "utf-8",
        /// The record's tokens, or if it has none, the words between its white space.
        Tokens = "tokens",
    }
}

impl Overlaps {
    pub(super) fn widens(self) -> bool {
        matches!(self, Self::Widen | Self::Longest)
    }

    /// The rule that widens spans, and otherwise differs the least from this one.
    pub(super) fn widening(self) -> Self {
        if matches!(self, Self::Keep | Self::Widen) { Self::Widen } else { Self::Longest }
    }
}

impl Format {
    pub(super) fn is_json(self) -> bool {
        matches!(self, Self::Jsonl | Self::Doccano | Self::LabelStudio)
    }

    /// The format that a file's extension stands for, under any `.gz`; columns if it names none.
    pub fn of(path: impl AsRef<Path>) -> Self {
        Self::named_by(path).unwrap_or(Self::Conll)
    }

    /// The format that a file's extension stands for, under any `.gz`, if it stands for one.
    pub fn named_by(path: impl AsRef<Path>) -> Option<Self> {
        let name = path.as_ref().to_string_lossy().to_lowercase();
        let (_, extension) = name.trim_end_matches(".gz").rsplit_once('.')?;
        match extension {
            "conll" | "bio" | "iob" | "iob2" | "bioes" | "bmes" => Some(Self::Conll),
            "conllu" => Some(Self::Conllu),
            "csv" => Some(Self::Csv),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "json" => Some(Self::LabelStudio),
            "seg" => Some(Self::Segmented),
            _ => None,
        }
    }
}

/// How to write a labelled file.
///
/// # Example
///
/// ```
/// use bilstm_crf::{Corpus, Format, ReadOptions, WriteOptions};
///
/// let corpus = Corpus::from_spans([("Ada left", [(0..3, "PER")])], &ReadOptions::default())?;
/// let mut options = WriteOptions::default();
/// options.as_predictions = true;
/// let mut tasks = Vec::new();
/// corpus.write_with(&mut tasks, Format::LabelStudio, &options)?;
/// assert!(String::from_utf8_lossy(&tasks).contains("\"predictions\""));
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WriteOptions {
    /// The scheme of the tags, if it is not to be the corpus's own.
    pub scheme: Option<Scheme>,
    /// For Label Studio and doccano: whether the spans are guesses to review, and not finished
    /// annotations. Those of a corpus that was read from a tagger's output always are.
    pub as_predictions: bool,
}

/// How to read a labelled file. What is not set is told from the file's name and content.
///
/// # Example
///
/// ```
/// use bilstm_crf::{Format, ReadOptions};
///
/// let options = ReadOptions::default().format(Format::WordPos).encoding("gb18030");
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The layout of the file.
    pub format: Option<Format>,
    /// The name of its encoding, if that is neither UTF-8 nor given by a byte-order mark.
    pub encoding: Option<String>,
    /// What its tags stand for.
    pub task: Option<Task>,
    /// The column of the tags: a number from 1, a name in a header, a record's field, or in
    /// CoNLL-U `xpos`, `misc` or the name of an attribute there. Several, as in `3,4`, are the levels
    /// of nested entities.
    pub tag_column: Option<String>,
    /// What the offsets of character spans count.
    pub offsets: Option<Offsets>,
    /// Whether a span includes its end.
    pub ends: Option<Ends>,
    /// How to cut texts that come with character spans.
    pub tokenizer: Option<Tokenizer>,
    /// What to do with spans that overlap.
    pub overlaps: Overlaps,
    /// The span types to keep; all of them if this is empty.
    pub labels: Vec<String>,
    /// Whether `NN|SYM` means one of two labels. In span tags, `|` always means that.
    pub alternatives: bool,
    /// The column of the tokens: a number from 1, a name in a header, or a record's field.
    pub token_column: Option<String>,
    /// The names of tags or types that the file gives as numbers, from 0.
    pub tag_names: Vec<String>,
    /// Pairs of an old and a new name, for types or whole tags. A type renamed to `O` is dropped.
    pub rename: Vec<(String, String)>,
    /// Whether to leave out faulty records and sentences, with a warning, and not refuse the file.
    pub skip_bad: bool,
    /// Whether to keep the long runs of records in doccano's export that nobody seems to have touched.
    pub keep_untouched: bool,
    /// For parallel files, the one with the tags, if it is not `X.out` beside `X.in`.
    pub tags_file: Option<PathBuf>,
    /// Whether a record is one sentence, which is written again with its text and other fields.
    pub whole_records: bool,
    /// Whether each sentence keeps the other fields of its record, such as its id.
    pub keep_fields: bool,
    /// The rules of the model that the file is for.
    pub(crate) rules: Option<TextRules>,
    /// Whether it is for a new model that has `text.robust` off.
    pub(crate) literal_text: bool,
    pub(crate) purpose: Purpose,
}

/// What a file is read for.
#[derive(Clone, Debug, Default)]
pub(crate) enum Purpose {
    #[default]
    Training,
    /// To test a model. No span has a say in where a text is cut.
    Testing,
    /// To score a file of predictions against.
    Gold,
    /// To be scored against the gold of this origin.
    Predictions(Arc<Origin>),
    Converting(Guesses),
}

/// Which guesses of a tagger are read in place of people's labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Guesses {
    None,
    /// Any, where the file has no labels.
    LastResort,
    /// Those, and always the ones that `tag` and `rank` write.
    OfTag,
    Any,
}

impl Purpose {
    /// Whether it goes to an annotation tool, for which text with no labels is usual.
    pub(crate) fn is_for_annotators(&self) -> bool {
        matches!(self, Self::Converting(guesses) if *guesses != Guesses::None)
    }

    pub(super) fn guesses(&self) -> Guesses {
        match self {
            Self::Predictions(_) => Guesses::Any,
            Self::Converting(guesses) => *guesses,
            _ => Guesses::None,
        }
    }

    pub(super) fn wants_guesses(&self) -> bool {
        self.guesses() == Guesses::Any
    }

    pub(super) fn is_converting(&self) -> bool {
        matches!(self, Self::Converting(_))
    }
}

impl ReadOptions {
    /// Sets the layout of the file.
    #[must_use]
    pub fn format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Sets the encoding, by a name such as `gb18030` or `latin1`.
    #[must_use]
    pub fn encoding(self, name: impl Into<String>) -> Self {
        Self { encoding: Some(name.into()), ..self }
    }

    /// Sets what the tags stand for.
    #[must_use]
    pub fn task(self, task: Task) -> Self {
        Self { task: Some(task), ..self }
    }

    pub(super) fn type_filter(&self) -> TypeFilter {
        let is_made = |name: &String| self.rename.iter().any(|(_, new)| new == name);
        let dropped = self.rename.iter().filter(|(old, new)| new == "O" && !is_made(old));
        TypeFilter {
            kept: self.labels.clone(),
            dropped: dropped.map(|(old, _)| old.clone()).collect(),
        }
    }

    pub(crate) fn for_model(self, task: Task, rules: &TextRules, testing: bool) -> Self {
        let purpose = if testing { Purpose::Testing } else { Purpose::Training };
        Self { task: Some(task), rules: Some(rules.clone()), purpose, ..self }
    }

    /// The options of a user who takes a reader's advice.
    pub(super) fn following(mut self, advice: &Advice) -> Self {
        match advice {
            Advice::Value("from", value) => self.format = value.parse().ok(),
            Advice::Value("token-column", value) => self.token_column = Some(value.clone()),
            Advice::Value("tag-column", value) => self.tag_column = Some(value.clone()),
            Advice::Value("offsets", value) => self.offsets = value.parse().ok(),
            Advice::Value("ends", value) => self.ends = value.parse().ok(),
            Advice::Value("overlaps", value) => self.overlaps = value.parse().unwrap_or_default(),
            Advice::Value("tokenizer", value) => self.tokenizer = value.parse().ok(),
            Advice::Value("task", value) => self.task = value.parse().ok(),
            Advice::Pair("rename", old, new) => self.rename.push((old.clone(), new.clone())),
            Advice::Switch("skip-bad") => self.skip_bad = true,
            Advice::Switch("keep-untouched") => self.keep_untouched = true,
            _ => {}
        }
        self
    }
}
