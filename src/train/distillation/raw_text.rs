//! Unlabelled text, read a document at a time and cut as the teacher cuts it.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::store::is_store;
use crate::control::Control;
use crate::corpus::{KnownText, Sentence};
use crate::error::{Error, Result};
use crate::formats::{Format, TextRecord};
use crate::io::output::{OutputKind, is_stream};
use crate::io::text::{self, Lines, files_under};
use crate::text::TextRules;

/// Text with no full stops is cut into sentences of this many tokens.
const MAX_SENTENCE_TOKENS: usize = 2048;
/// The text that is held out comes from so many places, and has about this many tokens at most.
const HELD_OUT_RUNS: usize = 4;
const MAX_HELD_OUT_TOKENS: usize = 20_000;
/// A longer document than this, in sentences, may be held out in part.
const LONG_DOCUMENT: usize = 64;

/// Files that can be read more than once.
pub(super) struct RawText<'a> {
    files: Vec<TextFile>,
    encoding: Option<&'a str>,
    rules: &'a TextRules,
    /// Sentences of this text are passed over.
    pub left_out: KnownText,
    /// The share of the rest that is read.
    share: f64,
}

struct TextFile {
    path: PathBuf,
    /// What came through a pipe. It has no name, so it is gone however the process ends.
    copy: Option<File>,
}

impl<'a> RawText<'a> {
    /// A folder stands for all the files under it.
    pub fn open(
        paths: &[PathBuf],
        encoding: Option<&'a str>,
        rules: &'a TextRules,
        control: &mut Control,
    ) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            if path.is_dir() {
                // A run may keep its own files in the folder that it reads.
                let is_text = |path: &PathBuf| OutputKind::of(path).is_none() && !is_store(path);
                let texts = files_under(path)?.into_iter().filter(is_text);
                files.extend(texts.map(|path| TextFile { path, copy: None }));
            } else {
                let is_pipe = path == Path::new("-") || is_stream(path);
                let copy = is_pipe.then(|| copy_of(path, control)).transpose()?;
                files.push(TextFile { path: path.clone(), copy });
            }
        }
        // Their labels or columns would be learnt as text.
        for TextFile { path, .. } in &files {
            if let Some(format) = Format::named_by(path).filter(|_| !is_named_as_json(path)) {
                let name = path.display();
                control.warn(format!(
                    "{name}: its name says {format}, but each line is read as raw text"
                ))?;
            }
        }
        Ok(Self { files, encoding, rules, left_out: KnownText::default(), share: 1.0 })
    }

    pub fn token_count(&self) -> Result<usize> {
        self.for_each_document(|_| Ok(()))
    }

    /// Takes runs of documents out of the text, with about this `share` of its `tokens`, and with no
    /// sentence that is `trained_on` anyway. It takes none if there are too few such, or if the text is
    /// so full of repeats that too little would be left.
    pub fn hold_out(
        &mut self,
        share: f64,
        tokens: usize,
        trained_on: &KnownText,
    ) -> Result<Vec<Sentence>> {
        let wanted = ((share * tokens as f64).ceil() as usize).min(MAX_HELD_OUT_TOKENS);
        let (mut held_out, mut held_tokens, mut seen) = (Vec::new(), 0, 0);
        self.for_each_document(|sentences| {
            for part in sentences.chunks(LONG_DOCUMENT) {
                // A run begins in the middle of each equal stretch of the text.
                let runs_begun = (HELD_OUT_RUNS * seen + tokens / 2) / tokens.max(1);
                let length = token_count(part);
                if HELD_OUT_RUNS * held_tokens < runs_begun * wanted {
                    let document = held_out.len();
                    let new = part.iter().filter(|sentence| !trained_on.contains(sentence));
                    held_out.extend(new.map(|sentence| sentence.clone().in_document(document)));
                    held_tokens += token_count(&held_out[document..]);
                }
                seen += length;
            }
            Ok(())
        })?;
        let before = self.left_out.clone();
        self.left_out.add(&held_out);
        if held_tokens < wanted / 2 || self.token_count()? < (tokens - wanted) * 2 / 3 {
            self.left_out = before;
            held_out.clear();
        }
        Ok(held_out)
    }

    /// From now on, reads an even sample of about so many `wanted` of its `tokens`.
    pub fn thin_out(&mut self, tokens: usize, wanted: usize) {
        self.share = (wanted as f64 / tokens as f64).min(1.0);
    }

    /// Calls `visit` with the sentences of each document, and gives the number of their tokens.
    pub fn for_each_document(
        &self,
        mut visit: impl FnMut(Vec<Sentence>) -> Result<()>,
    ) -> Result<usize> {
        let (mut seen, mut taken) = (0, 0);
        self.for_each_text(|text| {
            let mut sentences = self.cut(text);
            sentences.retain(|sentence| {
                if self.left_out.contains(sentence) {
                    return false;
                }
                let is_due = taken as f64 <= self.share * seen as f64;
                seen += sentence.len();
                taken += if is_due { sentence.len() } else { 0 };
                is_due
            });
            visit(sentences)
        })?;
        Ok(taken)
    }

    /// A text is a line, or a record of a file of JSON lines.
    fn for_each_text(&self, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        for TextFile { path, copy } in &self.files {
            let name = path.to_string_lossy();
            let file = match copy {
                Some(copy) => copy.try_clone().and_then(|mut copy| copy.rewind().map(|()| copy)),
                None => File::open(path),
            };
            let file = file.map_err(Error::io(path))?;
            let mut lines = Lines::new(file, &name, self.encoding)?;
            // Unless the name tells, the first line does.
            let mut has_records = is_named_as_json(path).then_some(true);
            while let Some(line) = lines.next_line()? {
                if line.trim().is_empty() {
                    continue;
                }
                if !*has_records.get_or_insert_with(|| text_of_record(line).is_some()) {
                    visit(line)?;
                } else if let Some(text) = text_of_record(line) {
                    visit(&text)?;
                } else {
                    Err(lines.error("each line of JSON must be one object with a \"text\""))?;
                }
            }
        }
        Ok(())
    }

    fn cut(&self, text: &str) -> Vec<Sentence> {
        let mut sentences = Vec::new();
        for (_, sentence) in self.rules.cut(text, true) {
            let tokens: Vec<&str> = sentence.tokens().collect();
            sentences.extend(tokens.chunks(MAX_SENTENCE_TOKENS).map(Sentence::from_tokens));
        }
        sentences
    }
}

fn is_named_as_json(path: &Path) -> bool {
    matches!(Format::named_by(path), Some(Format::Jsonl | Format::LabelStudio))
}

fn text_of_record(line: &str) -> Option<String> {
    Some(TextRecord::parse(line).ok()?.text(None).ok()?.1)
}

fn token_count(sentences: &[Sentence]) -> usize {
    sentences.iter().map(Sentence::len).sum()
}

/// Another thread waits for the pipe, so that this one can be interrupted while it is idle.
fn copy_of(pipe: &Path, control: &mut Control) -> Result<File> {
    let (sender, receiver) = mpsc::channel();
    let path = pipe.to_owned();
    thread::spawn(move || {
        let copy = text::open(&path).and_then(|(mut reader, _)| {
            let mut copy = tempfile::tempfile().map_err(Error::io(&std::env::temp_dir()))?;
            io::copy(&mut reader, &mut copy).map_err(Error::io(&path))?;
            Ok(copy)
        });
        sender.send(copy).ok()
    });
    loop {
        match receiver.recv_timeout(Duration::from_millis(200)) {
            Err(RecvTimeoutError::Timeout) => control.work("reading the raw text", 0, 0)?,
            copy => return copy.expect("the thread sends before it ends"),
        }
    }
}
