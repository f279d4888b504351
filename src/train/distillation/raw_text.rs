//! Unlabelled text, read a document at a time and cut as the teacher cuts it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::corpus::Sentence;
use crate::formats::{Format, TextRecord};
use crate::io::output::{OutputKind, is_stream};
use crate::io::text::{Lines, files_under};
use crate::text::TextRules;
use crate::{Error, Result};

/// Text with no full stops is cut into sentences of this many tokens.
const MAX_SENTENCE_TOKENS: usize = 2048;

/// Files that can be read more than once.
pub(super) struct RawText<'a> {
    files: Vec<TextFile>,
    encoding: Option<&'a str>,
    rules: &'a TextRules,
}

struct TextFile {
    path: PathBuf,
    /// What came through a pipe.
    copy: Option<NamedTempFile>,
}

impl<'a> RawText<'a> {
    /// A folder stands for all the files under it.
    pub fn open(
        paths: &[PathBuf],
        encoding: Option<&'a str>,
        rules: &'a TextRules,
    ) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            add_files(path, &mut files)?;
        }
        Ok(Self { files, encoding, rules })
    }

    /// One for each file that seems to have labels or columns, which would be learnt as text.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.files.iter().filter_map(|TextFile { path, .. }| {
            let format = Format::named_by(path).filter(|_| !is_named_as_json(path))?;
            let name = path.display();
            Some(format!("{name}: its name says {format}, but each line is read as raw text"))
        })
    }

    /// Calls `visit` with the sentences of each line, or of each record of a file of JSON lines.
    pub fn for_each_document(
        &self,
        mut visit: impl FnMut(Vec<Sentence>) -> Result<()>,
    ) -> Result<()> {
        for TextFile { path, copy } in &self.files {
            let name = path.to_string_lossy();
            let readable = copy.as_ref().map_or(path.as_path(), NamedTempFile::path);
            let file = File::open(readable).map_err(Error::io(path))?;
            let mut lines = Lines::new(file, &name, self.encoding)?;
            // Unless the name tells, the first line does.
            let mut has_records = is_named_as_json(path).then_some(true);
            while let Some(line) = lines.next_line()? {
                if line.trim().is_empty() {
                    continue;
                }
                if !*has_records.get_or_insert_with(|| text_of_record(line).is_some()) {
                    visit(self.cut(line))?;
                } else if let Some(text) = text_of_record(line) {
                    visit(self.cut(&text))?;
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

fn add_files(path: &Path, files: &mut Vec<TextFile>) -> Result<()> {
    if !path.is_dir() {
        let is_pipe = path == Path::new("-") || is_stream(path);
        let copy = if is_pipe { Some(copy_of(path).map_err(Error::io(path))?) } else { None };
        files.push(TextFile { path: path.to_owned(), copy });
        return Ok(());
    }
    let texts = files_under(path)?.into_iter().filter(|path| !is_written_by_training(path));
    files.extend(texts.map(|path| TextFile { path, copy: None }));
    Ok(())
}

/// A run may keep its own files in the folder that it reads.
fn is_written_by_training(file: &Path) -> bool {
    file.extension().is_some_and(|extension| extension == "teacher")
        || OutputKind::of(file).is_some()
}

fn copy_of(pipe: &Path) -> io::Result<NamedTempFile> {
    let mut copy = NamedTempFile::new()?;
    if pipe == Path::new("-") {
        io::copy(&mut io::stdin(), &mut copy)?;
    } else {
        io::copy(&mut File::open(pipe)?, &mut copy)?;
    }
    Ok(copy)
}
