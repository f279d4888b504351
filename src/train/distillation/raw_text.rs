//! Unlabelled text, read a document at a time and cut as the teacher cuts it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tempfile::NamedTempFile;

use crate::data::{Format, Lines, Sentence};
use crate::output::{OutputKind, is_stream};
use crate::text::TextRules;
use crate::train::observer::Halt;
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

#[derive(Deserialize)]
struct Record {
    text: String,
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

    /// Calls `visit` with the sentences of each line, or of each record of a `.jsonl` file.
    pub fn for_each_document(
        &self,
        mut visit: impl FnMut(Vec<Sentence>) -> std::result::Result<(), Halt>,
    ) -> std::result::Result<(), Halt> {
        for TextFile { path, copy } in &self.files {
            let name = path.to_string_lossy();
            let readable = copy.as_ref().map_or(path.as_path(), NamedTempFile::path);
            let file = File::open(readable).map_err(Error::io(path))?;
            let mut lines = Lines::new(file, &*name, self.encoding)?;
            let has_records = Format::of(name.trim_end_matches(".gz")) == Format::Jsonl;
            while let Some(line) = lines.next_line()? {
                if !has_records {
                    visit(self.cut(line))?;
                } else if !line.trim().is_empty() {
                    match serde_json::from_str::<Record>(line) {
                        Ok(record) => visit(self.cut(&record.text))?,
                        Err(_) => Err(lines.error("this is not a JSON object with a \"text\""))?,
                    }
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

fn add_files(path: &Path, files: &mut Vec<TextFile>) -> Result<()> {
    if !path.is_dir() {
        let is_pipe = path == Path::new("-") || is_stream(path);
        let copy = if is_pipe { Some(copy_of(path).map_err(Error::io(path))?) } else { None };
        files.push(TextFile { path: path.to_owned(), copy });
        return Ok(());
    }
    let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut entries = entries.map_err(Error::io(path))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        // A run may keep its own files in the folder that it reads.
        let is_ours = name.ends_with(".teacher")
            || OutputKind::Model.is_kind_of(&entry.path())
            || OutputKind::Checkpoint.is_kind_of(&entry.path());
        if name.starts_with('.') || is_ours {
            continue;
        }
        // A link to a folder could lead in a circle.
        let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_folder || entry.path().is_file() {
            add_files(&entry.path(), files)?;
        }
    }
    Ok(())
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
