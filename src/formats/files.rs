//! The ways into a corpus, from files or from memory.

use std::io::Read;
use std::ops::Range;
use std::path::Path;

use super::decoding::labelled_text;
use super::hints::read_with_hints;
use super::options::{Ends, Format, Offsets, Purpose, ReadOptions};
use super::standoff::{Annotation, Document};
use super::{brat, layout, parallel, read};
use crate::corpus::sentence::Strings;
use crate::corpus::{Corpus, Sentence, common_tokens};
use crate::error::{Error, Result};
use crate::io::text;
use crate::message::{Advice, message};
use crate::tags::Task;
use crate::text::{TextRules, Tokenizer};

impl Corpus {
    /// Reads a file, a folder of brat's files, or standard input if the path is `-`.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, has no sentences, breaks its format, or can be read in two ways
    /// that give different labels. The error has the line.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let name = path.display().to_string();
        match layout::format_of_path(path, options)? {
            Some(Format::Brat) => read_with_hints(&name, options, |builder| {
                read::documents(brat::read(path, builder)?, &layout::Tool::Unknown, builder)?;
                builder.finish()
            }),
            Some(Format::Parallel) => {
                let files = parallel::Files::open(path, options)?;
                read_with_hints(&files.name, options, |builder| {
                    files.read(builder)?;
                    builder.finish()
                })
            }
            _ => text::open(path).and_then(|(file, name)| Self::from_reader(file, &name, options)),
        }
    }

    /// Reads several files as one corpus. The first settles the task, the scheme, and how texts
    /// are cut into tokens.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read), or if there are no paths.
    pub fn read_all<P: AsRef<Path>>(
        paths: impl IntoIterator<Item = P>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let mut options = options.clone();
        let mut parts: Vec<Self> = Vec::new();
        for path in paths {
            if !parts.is_empty() && options.tags_file.is_some() {
                let fault = "one file of tags cannot serve several files of tokens; name each pair X.in \
                             and X.out, and leave out ";
                return Err(Error::input(message![fault, Advice::Option("tags")]));
            }
            if let [first] = &parts[..]
                && options.rules.is_none()
            {
                let fitted = || options.rules_of(first);
                options.rules = Some(first.rules.clone().unwrap_or_else(fitted));
            }
            parts.push(Self::read(path, &options)?);
        }
        Self::join(parts)
    }

    /// Reads what would be the content of a file called `name`.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    pub fn from_reader(
        reader: impl Read + Send,
        name: &str,
        options: &ReadOptions,
    ) -> Result<Self> {
        let text = labelled_text(reader, name, options)?;
        read_with_hints(name, options, |builder| {
            read::text(&text, builder).and_then(|()| builder.finish())
        })
    }

    /// Reads a column file whose last two columns are the gold and the predicted tags, as a corpus
    /// of each for [`Scores::compare`](crate::Scores::compare). The options may name another column
    /// for the gold.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    pub fn read_predictions(path: impl AsRef<Path>, options: &ReadOptions) -> Result<(Self, Self)> {
        let (file, name) = text::open(path.as_ref())?;
        let text = labelled_text(file, &name, options)?;
        read_with_hints(&name, options, |builder| {
            read::predictions(&text, builder).and_then(|()| builder.finish_pairs())
        })
    }

    /// Reads a file of gold tags and one of predictions for the same text, in any two formats, for
    /// [`Scores::compare`](crate::Scores::compare). They need not cut the text alike: both are
    /// brought onto the tokens and sentences of the gold.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read), or if their texts differ in more than white space.
    pub fn read_gold_and_predicted(
        gold: impl AsRef<Path>,
        predicted: impl AsRef<Path>,
        options: &ReadOptions,
    ) -> Result<(Self, Self)> {
        let gold = Self::read(gold, &ReadOptions { purpose: Purpose::Gold, ..options.clone() })?;
        let gold_format = options.format.unwrap_or_else(|| Format::of(gold.name()));
        let mut options = options.clone().for_predictions(&gold);
        // What was said of the layout is about the gold, where the other file's name tells its own.
        if let Some(format) = Format::named_by(&predicted).filter(|&format| format != gold_format) {
            options.format = Some(format);
            options.token_column = None;
            options.tag_column = None;
            (options.offsets, options.ends) = (None, None);
            options.encoding.take_if(|_| matches!(format, Format::Jsonl | Format::LabelStudio));
        }
        common_tokens::align(gold, Self::read(predicted, &options)?)
    }

    /// Makes a corpus of pairs of tokens and tags. A sentence's line is its place, from 1.
    ///
    /// # Errors
    ///
    /// If there are no sentences, one has not a tag for each token, or the tags are at odds.
    ///
    /// # Example
    ///
    /// ```
    /// use bilstm_crf::{Corpus, ReadOptions, Task};
    ///
    /// let pairs = [(["Tea", "cools"], ["NOUN", "VERB"])];
    /// assert_eq!(Corpus::from_pairs(pairs, &ReadOptions::default())?.task(), Task::Labels);
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    pub fn from_pairs<Tokens, Tags>(
        pairs: impl IntoIterator<Item = (Tokens, Tags)>,
        options: &ReadOptions,
    ) -> Result<Self>
    where
        Tokens: IntoIterator<Item: AsRef<str>>,
        Tags: IntoIterator<Item: AsRef<str>>,
    {
        let pair = |(tokens, tags): (Tokens, Tags)| {
            (Sentence::from_tokens(tokens), Strings::from_iter(tags))
        };
        let pairs = Vec::from_iter(pairs.into_iter().map(pair));
        read_with_hints("sentences", options, |builder| {
            for ((sentence, tags), line) in pairs.iter().zip(1..) {
                builder.push(sentence.clone().at_line(line), tags.iter())?;
            }
            builder.finish()
        })
    }

    /// Makes a corpus of texts and their spans, which may overlap, and count code points unless the
    /// options name another unit. The texts are cut into sentences and tokens as in tagging. A sentence's line is
    /// the place of its text, from 1.
    ///
    /// # Errors
    ///
    /// If there is no text, or a span lies outside of its text, or many cut a word.
    ///
    /// # Example
    ///
    /// ```
    /// use bilstm_crf::{Corpus, ReadOptions};
    ///
    /// let texts = [("Ada left Oslo. It rained.", [(0..3, "PER"), (9..13, "LOC")])];
    /// let corpus = Corpus::from_spans(texts, &ReadOptions::default())?;
    /// assert!(corpus.tags(&corpus.sentences()[0]).eq(["B-PER", "O", "B-LOC", "O"]));
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    pub fn from_spans<Text, Spans, Label>(
        texts: impl IntoIterator<Item = (Text, Spans)>,
        options: &ReadOptions,
    ) -> Result<Self>
    where
        Text: Into<String>,
        Spans: IntoIterator<Item = (Range<usize>, Label)>,
        Label: Into<String>,
    {
        let mut options = options.clone();
        options.offsets.get_or_insert(Offsets::CodePoints);
        options.ends.get_or_insert(Ends::Excluded);
        let document = |((text, spans), line): ((Text, Spans), usize)| {
            let spans =
                spans.into_iter().map(|(range, label)| Annotation::over(&[range], label.into()));
            Document::new(line.into(), text.into(), spans.collect())
        };
        let documents = Vec::from_iter(texts.into_iter().zip(1..).map(document));
        read_with_hints("texts", &options, |builder| {
            read::documents(documents.clone(), &layout::Tool::Unknown, builder)?;
            builder.finish()
        })
    }
}

impl ReadOptions {
    /// The rules that a model gets which is trained on `corpus`.
    fn rules_of(&self, corpus: &Corpus) -> TextRules {
        let fit = if self.literal_text { TextRules::fit_literal } else { TextRules::fit };
        fit(corpus, self.tokenizer)
    }

    /// Reads a dev or test file with the task and the tokens of this training corpus.
    pub(crate) fn like(self, training: &Corpus) -> Self {
        let rules = self.rules_of(training);
        // A file of tags goes with one file of tokens, which was the training file.
        Self { tags_file: None, ..self }.for_model(training.task(), &rules, true)
    }

    /// Reads predictions for the texts of this corpus.
    pub(crate) fn for_predictions(mut self, gold: &Corpus) -> Self {
        // By character, a predicted span cuts no token wherever it ends. Other tags need the gold's.
        if gold.task() != Task::Labels && !gold.is_partial() {
            self.tokenizer = Some(Tokenizer::Char);
        }
        let purpose = Purpose::Predictions(gold.origin.clone());
        Self { purpose, tags_file: None, ..self }.task(gold.task())
    }
}
