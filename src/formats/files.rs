//! The ways into a corpus, from files or from memory, and the way out.

use std::io::{Read, Write};
use std::ops::Range;
use std::path::Path;

use super::builder::Builder;
use super::lines::Lines;
use super::options::{Format, Offsets, ReadOptions, WriteOptions};
use super::{brat, columns, dispatch, parallel, standoff};
use crate::corpus::{Corpus, Sentence, alignment};
use crate::error::{Error, Result};
use crate::tags::Scheme;
use crate::text::{TextRules, Tokenizer};

impl Corpus {
    /// Reads a file, a folder of brat's files, or standard input if the path is `-`.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, has no sentences, or breaks its format; the error has the line.
    pub fn read(path: impl AsRef<Path>, options: &ReadOptions) -> Result<Self> {
        let path = path.as_ref();
        let format = options.format.or_else(|| dispatch::of_several_files(path, options));
        let mut builder = Builder::new(&path.display().to_string(), options);
        if format.is_none()
            && let Some(tokens) = parallel::tokens_beside(path, options)
        {
            let message = format!("it holds the tags of {}; name only that file", tokens.display());
            return Err(builder.error(None, message));
        }
        match format {
            Some(Format::Brat) => brat::read(path, &mut builder)?,
            Some(Format::Parallel) => parallel::read(path, &mut builder)?,
            _ => return Self::from_lines(Lines::open(path, options.encoding.as_deref())?, options),
        }
        builder.finish()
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
                let message = "one file of tags cannot serve several files of tokens; name each \
                               pair X.in and X.out, and leave out --tags";
                return Err(Error::input(message));
            }
            if let [first] = &parts[..]
                && options.rules.is_none()
            {
                let fitted = || TextRules::fit(first, options.tokenizer);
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
        Self::from_lines(Lines::new(reader, name, options.encoding.as_deref())?, options)
    }

    fn from_lines(lines: Lines, options: &ReadOptions) -> Result<Self> {
        let format = options.format.unwrap_or_else(|| Format::of(lines.name()));
        let mut builder = Builder::new(lines.name(), options);
        dispatch::read(format, lines.of_data(), &mut builder)?;
        builder.finish()
    }

    /// Reads a column file whose last two columns are the gold and the predicted tags, as a corpus
    /// of each for [`Scores::compare`](crate::Scores::compare). The options may name another column
    /// for the gold.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    pub fn read_predictions(path: impl AsRef<Path>, options: &ReadOptions) -> Result<(Self, Self)> {
        let lines = Lines::open(path, options.encoding.as_deref())?;
        let mut builder = Builder::new(lines.name(), options);
        columns::read_predictions(lines.of_data(), &mut builder)?;
        builder.finish_pairs()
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
        let gold = Self::read(gold, options)?;
        let gold_format = options.format.unwrap_or_else(|| Format::of(gold.name()));
        let mut options = options.clone().task(gold.task());
        // By character, a predicted span cuts no token wherever it ends.
        options.tokenizer = Some(Tokenizer::Char);
        options.predictions = true;
        options.tags_file = None;
        options.gold_rows = gold.row_shape;
        // What was said of the layout is about the gold, where the other file's name tells its own.
        if let Some(format) = Format::named_by(&predicted).filter(|&format| format != gold_format) {
            options.format = Some(format);
            options.token_column = None;
            options.tag_column = None;
            options.offsets = None;
            options.encoding.take_if(|_| matches!(format, Format::Jsonl | Format::LabelStudio));
        }
        alignment::align(gold, Self::read(predicted, &options)?)
    }

    /// Writes it in a format, with tags spelled as `B-PER` is, in `scheme` or else in its own.
    ///
    /// # Errors
    ///
    /// If writing fails, or the format cannot hold this task or one of these tokens.
    pub fn write(&self, output: impl Write, format: Format, scheme: Option<Scheme>) -> Result<()> {
        self.write_with(output, format, &WriteOptions { scheme, ..WriteOptions::default() })
    }

    /// Writes it in a format, with more choices.
    ///
    /// # Errors
    ///
    /// As for [`write`](Self::write).
    pub fn write_with(
        &self,
        mut output: impl Write,
        format: Format,
        options: &WriteOptions,
    ) -> Result<()> {
        dispatch::write(format, self, options, &mut output)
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
        let mut builder = Builder::new("sentences", options);
        for (i, (tokens, tags)) in pairs.into_iter().enumerate() {
            builder.push(Sentence::from_tokens(tokens).at_line(i + 1), tags)?;
        }
        builder.finish()
    }

    /// Makes a corpus of texts and their spans, which count code points unless the options name
    /// another unit. The texts are cut into sentences and tokens as in tagging. A sentence's line is
    /// the place of its text, from 1.
    ///
    /// # Errors
    ///
    /// If there is no text, or a span lies outside of its text, overlaps another or cuts a token.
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
        let owned = texts.into_iter().map(|(text, spans)| {
            let spans = spans.into_iter().map(|(range, label)| (range, label.into()));
            (text.into(), spans.collect())
        });
        let mut builder = Builder::new("texts", &options);
        standoff::read_spans(owned, &mut builder)?;
        builder.finish()
    }
}

impl ReadOptions {
    /// Reads a dev or test file with the task and the tokens of this training corpus.
    #[must_use]
    pub fn like(self, training: &Corpus) -> Self {
        let rules = TextRules::fit(training, self.tokenizer);
        // A file of tags goes with one file of tokens, which was the training file.
        Self { tags_file: None, ..self }.for_model(training.task(), &rules, true)
    }
}
