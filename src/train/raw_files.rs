//! The files of unlabelled text, which can be read more than once.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use super::distillation::store::is_store;
use crate::control::Control;
use crate::error::{Error, Result};
use crate::formats::{Format, TextRecord};
use crate::io::output::{OutputKind, is_stream};
use crate::io::text::{self, Lines, files_under};

/// A sample has about so much text: 200,000 English words, or 400,000 Chinese characters.
const SAMPLE_BYTES: usize = 1_200_000;
/// A longer text, such as a book on one line, is sampled in pieces.
const PIECE_BYTES: usize = 20_000;

#[derive(Default)]
pub(super) struct RawFiles {
    files: Vec<TextFile>,
    encoding: Option<String>,
}

struct TextFile {
    path: PathBuf,
    /// What came through a pipe. It has no name, so it is gone however the process ends.
    copy: Option<File>,
}

/// Texts from all over the files.
#[derive(Default)]
pub(super) struct Sample {
    pub texts: Vec<String>,
    /// How many times as long the whole is.
    pub scale: f64,
}

impl RawFiles {
    /// A folder stands for all the files under it.
    pub fn open(
        paths: &[PathBuf],
        encoding: Option<String>,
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
        Ok(Self { files, encoding })
    }

    /// All of the text, or an even sample if there is much.
    pub fn sample(&self) -> Result<Sample> {
        let mut all = 0;
        self.for_each_text(|text| {
            all += text.len();
            Ok(())
        })?;
        let share = (SAMPLE_BYTES as f64 / all as f64).min(1.0);
        let (mut texts, mut seen, mut taken) = (Vec::new(), 0, 0);
        self.for_each_text(|mut text| {
            while !text.is_empty() {
                let end = (PIECE_BYTES..text.len()).find(|&at| text.is_char_boundary(at));
                let piece;
                (piece, text) = text.split_at(end.filter(|_| share < 1.0).unwrap_or(text.len()));
                if taken as f64 <= share * seen as f64 {
                    texts.push(piece.to_owned());
                    taken += piece.len();
                }
                seen += piece.len();
            }
            Ok(())
        })?;
        Ok(Sample { texts, scale: all as f64 / taken.max(1) as f64 })
    }

    /// A text is a line, or a record of a file of JSON lines.
    pub fn for_each_text(&self, mut visit: impl FnMut(&str) -> Result<()>) -> Result<()> {
        for TextFile { path, copy } in &self.files {
            let name = path.to_string_lossy();
            let file = match copy {
                Some(copy) => copy.try_clone().and_then(|mut copy| copy.rewind().map(|()| copy)),
                None => File::open(path),
            };
            let file = file.map_err(Error::io(path))?;
            let mut lines = Lines::new(file, &name, self.encoding.as_deref())?;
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
}

fn is_named_as_json(path: &Path) -> bool {
    matches!(Format::named_by(path), Some(Format::Jsonl | Format::LabelStudio))
}

fn text_of_record(line: &str) -> Option<String> {
    Some(TextRecord::parse(line).ok()?.text(None).ok()?.1)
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
