//! brat's standoff files: a text in `X.txt`, and its spans in `X.ann`.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::builder::Builder;
use super::lines::Lines;
use super::standoff::{self, Document, Mark, Place};
use crate::error::{Error, Result};
use crate::wording::{counted, excerpt};

/// Reads a folder with its subfolders, or the one pair that a file belongs to.
pub(in crate::formats) fn read(path: &Path, builder: &mut Builder) -> Result<()> {
    let mut files = Vec::new();
    if path.is_dir() {
        list_files(path, &mut files)?;
    } else {
        files.push(path.with_extension("ann"));
    }
    let with_extension =
        |wanted| files.iter().filter(move |file| file.extension().is_some_and(|e| e == wanted));
    if with_extension("ann").next().is_none() {
        let message = "it is a folder, but has none of brat's .ann files; name a file in it";
        return Err(builder.error(None, message));
    }
    let lacks_spans = |text: &&PathBuf| !text.with_extension("ann").exists();
    let bare_texts: Vec<_> = with_extension("txt").filter(lacks_spans).collect();
    if let Some(first) = bare_texts.first() {
        let count = counted(bare_texts.len(), "text");
        builder.warn(
            None,
            format!("{} has no .ann, and is left out ({count} like this)", first.display()),
        );
    }

    let encoding = builder.options.encoding.as_deref();
    let mut documents = Vec::new();
    for (file, number) in with_extension("ann").zip(1..) {
        let name = file.strip_prefix(path).ok().filter(|_| path.is_dir()).unwrap_or(file);
        let place = Place::in_file(name.display().to_string(), number);
        let spans = Lines::open(file, encoding)?.of_data().into_text()?;
        let text = Lines::open(file.with_extension("txt"), encoding)?.into_exact_text()?;
        match marks_of(&spans) {
            Ok(marks) => documents.push(Document::new(place, text, marks)),
            Err(fault) => builder.faults.add(None, place.about(fault)),
        }
    }
    builder.check_faults(documents.len())?;
    if documents.iter().all(|document| document.marks.is_empty()) {
        builder.warn(None, "no .ann file has a span of text");
    }
    standoff::push(documents, None, builder)
}

/// Adds the files under a folder in the order of their names, but for hidden ones.
fn list_files(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
    let mut entries = entries.map_err(Error::io(folder))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        // A link to a folder is not followed, as it could lead in a circle.
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            list_files(&entry.path(), files)?;
        } else {
            files.push(entry.path());
        }
    }
    Ok(())
}

/// The spans of text, whose ids start with `T`. Relations, events and notes have other letters.
fn marks_of(file: &str) -> std::result::Result<Vec<Mark>, String> {
    let mut marks = Vec::new();
    for (line, number) in file.lines().zip(1..) {
        let id = line.split_whitespace().next().unwrap_or_default();
        if !id.starts_with('T') || !id.contains(|c: char| c.is_ascii_digit()) {
            continue;
        }
        marks.push(mark_of(line.trim_start()[id.len()..].trim_start()).ok_or_else(|| {
            let found = excerpt(line);
            format!(
                "expected a span such as \"T1\\tPER 0 3\\tAda\" on line {number}, but found {found}"
            )
        })?);
    }
    Ok(marks)
}

/// From `PER 0 3⇥Ada`, or from `PER 0 3;4 8⇥Ada Lund` for a span in several pieces. Some editors
/// leave spaces in place of the tab, or tabs in place of the spaces.
fn mark_of(line: &str) -> Option<Mark> {
    let (label, mut rest) = line.split_once(char::is_whitespace)?;
    let mut pieces: Vec<Range<usize>> = Vec::new();
    loop {
        let start = take_number(&mut rest)?;
        let end = take_number(&mut rest)?;
        pieces.push(start..end);
        match rest.strip_prefix(';') {
            Some(more) => rest = more,
            None => break,
        }
    }
    let mut mark = Mark::over(&pieces, label.to_owned());
    mark.quote = Some(rest.trim().to_owned()).filter(|quote| !quote.is_empty());
    Some(mark)
}

fn take_number(rest: &mut &str) -> Option<usize> {
    let text = rest.trim_start();
    *rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    text[..text.len() - rest.len()].parse().ok()
}
