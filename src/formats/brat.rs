//! brat's standoff files: a text in `X.txt`, and its spans in `X.ann`.

use std::ops::Range;
use std::path::Path;

use rustc_hash::FxHashSet;

use super::builder::Builder;
use super::decoding::labelled_text;
use super::faults::Location;
use super::standoff::{Annotation, Document};
use crate::error::Result;
use crate::io::text;
use crate::wording::excerpt;

const MAX_TEXT_MIB: usize = 64;

/// The texts of a folder with its subfolders, or the one that a file belongs to.
pub(super) fn read(path: &Path, builder: &mut Builder) -> Result<Vec<Document>> {
    let options = builder.options;
    let files =
        if path.is_dir() { text::files_under(path)? } else { vec![path.with_extension("ann")] };
    let with_extension =
        |wanted| files.iter().filter(move |file| file.extension().is_some_and(|e| e == wanted));
    if with_extension("ann").next().is_none() {
        let message = "it is a folder, but has none of brat's .ann files; name a file in it";
        return Err(builder.error(Location::Anywhere, message));
    }
    builder.describe("brat's texts and spans".to_owned());
    for text in with_extension("txt").filter(|text| !text.with_extension("ann").exists()) {
        builder.note(Location::Anywhere, "text", " has no .ann, and is left out", || {
            text.display().to_string()
        });
    }
    let mut documents = Vec::new();
    for (file, number) in with_extension("ann").zip(1..) {
        let name = file.strip_prefix(path).ok().filter(|_| path.is_dir()).unwrap_or(file);
        let location = Location::File(number, name.display().to_string().into());
        let (spans, name) = text::open(file)?;
        let spans = labelled_text(spans, &name, options)?;
        let (text, name) = text::open(&file.with_extension("txt"))?;
        let text = text::read(text, &name, options.encoding.as_deref(), MAX_TEXT_MIB)?;
        match entities(&spans) {
            Ok(spans) => {
                documents.push(Document::new(location, with_any_mark(text, &spans), spans))
            }
            Err(fault) => builder.faults.add(location, fault),
        }
    }
    Ok(documents)
}

/// brat counts a byte-order mark as a character, and other tools do not. The first span shows which.
fn with_any_mark(text: String, spans: &[Annotation]) -> String {
    let first = spans.iter().filter(|span| !span.is_in_pieces).min_by_key(|span| span.start);
    let Some(Annotation { start: start @ 1.., quote: Some(quote), .. }) = first else {
        return text;
    };
    let stands_at = |at: usize| text.chars().skip(at).take(quote.chars().count()).eq(quote.chars());
    // Something before the span that other units count otherwise would explain it too.
    let is_plain = text.chars().take(*start).all(|c| c.len_utf16() == 1);
    if is_plain && !stands_at(*start) && stands_at(start - 1) {
        format!("\u{feff}{text}")
    } else {
        text
    }
}

/// The spans of text, whose ids start with `T`, but for the triggers of events. Relations, events and
/// notes have other letters.
fn entities(file: &str) -> std::result::Result<Vec<Annotation>, String> {
    // As in `E1⇥Transport:T2 Origin:T3`.
    let events = file.lines().filter(|line| line.starts_with('E'));
    let triggers =
        events.filter_map(|line| Some(line.split_whitespace().nth(1)?.rsplit_once(':')?.1));
    let triggers = FxHashSet::from_iter(triggers);
    let mut spans = Vec::new();
    for (line, number) in file.lines().zip(1..) {
        let id = line.split_whitespace().next().unwrap_or_default();
        if !id.starts_with('T')
            || !id.contains(|c: char| c.is_ascii_digit())
            || triggers.contains(id)
        {
            continue;
        }
        spans.push(span_of(line.trim_start()[id.len()..].trim_start()).ok_or_else(|| {
            let found = excerpt(line);
            format!(
                "expected a span such as \"T1\\tPER 0 3\\tAda\" on line {number}, but found {found}"
            )
        })?);
    }
    Ok(spans)
}

/// From `PER 0 3⇥Ada`, or from `PER 0 3;4 8⇥Ada Lund` for a span in several pieces. Some editors
/// leave spaces in place of the tab, or tabs in place of the spaces.
fn span_of(line: &str) -> Option<Annotation> {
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
    let quote = Some(rest.trim().to_owned()).filter(|quote| !quote.is_empty());
    Some(Annotation { quote, ..Annotation::over(&pieces, label.to_owned()) })
}

fn take_number(rest: &mut &str) -> Option<usize> {
    let text = rest.trim_start();
    *rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    text[..text.len() - rest.len()].parse().ok()
}
