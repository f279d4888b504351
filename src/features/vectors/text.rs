//! GloVe, word2vec text and fastText `.vec`: a key and its numbers on each line. The last two
//! begin with the line `COUNT SIZE`.

use std::io::{BufRead, Read};
use std::path::Path;

use super::{MAX_LINE, Selection, Unplaced, check_size, fault};
use crate::{Error, Result};

/// If `head` begins with `COUNT SIZE`: the size, and what follows that line.
///
/// The count is not held against the file, since people shorten these with `head`.
pub(super) fn header(head: &[u8]) -> Option<(usize, &[u8])> {
    let head = head.trim_ascii_start();
    let line = head.split_inclusive(|&byte| byte == b'\n').next()?;
    let (count, size) = str::from_utf8(line).ok()?.trim().split_once([' ', '\t'])?;
    count.parse::<u64>().ok()?;
    Some((size.trim().parse().ok()?, &head[line.len()..]))
}

/// Whether what follows the header is text, be it sound or faulty, and not binary floats.
pub(super) fn looks_like_rows(body: &[u8], size: usize) -> bool {
    let first = body.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default();
    let printable = |text: &str| !text.contains(|c: char| c.is_control() && !c.is_whitespace());
    let sample = String::from_utf8_lossy(body);
    // The sample may end inside a character.
    let sample = sample.strip_suffix('\u{fffd}').unwrap_or(&sample);
    trailing_numbers(first) >= size || (printable(sample) && !sample.contains('\u{fffd}'))
}

/// Reads every line, and gives the size of the vectors: the header's, or else the first row's.
pub(super) fn read(
    path: &Path,
    mut reader: impl BufRead,
    mut size: Option<usize>,
    selection: &mut Selection<'_>,
) -> Result<usize> {
    let mut at_header = size.is_some();
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        let mut limited = reader.by_ref().take(MAX_LINE as u64);
        if limited.read_until(b'\n', &mut line).map_err(Error::io(path))? == 0 {
            break;
        }
        if line.trim_ascii().is_empty() || std::mem::take(&mut at_header) {
            continue;
        }
        let size = *size.get_or_insert_with(|| trailing_numbers(&line));
        read_row(&line, size, selection).map_err(|message| fault(path, Some(number), message))?;
    }
    Ok(size.unwrap_or_default())
}

fn read_row(line: &[u8], size: usize, selection: &mut Selection<'_>) -> Unplaced<()> {
    if line.len() == MAX_LINE {
        return Err(format!("the line is longer than {MAX_LINE} bytes"));
    }
    if size == 0 {
        return Err("expected a key and then numbers such as 0.25, with spaces between".to_owned());
    }
    check_size(size)?;
    let (key, values) = split_row(line, size).ok_or_else(|| {
        format!("expected a key and {size} numbers, found {}", trailing_numbers(line))
    })?;
    selection.offer(key, fields(values).map(|field| number(field).unwrap_or(f32::NAN)))
}

/// Parts a line before its last `size` fields, since a key may hold spaces, or be one.
fn split_row(line: &[u8], size: usize) -> Option<(&[u8], &[u8])> {
    let mut rest = line;
    for _ in 0..size {
        rest = rest.trim_ascii_end();
        rest = &rest[..rest.iter().rposition(u8::is_ascii_whitespace)?];
    }
    let (key, values) = (rest.trim_ascii(), &line[rest.len()..]);
    if key.is_empty() {
        return Some((b" ", values));
    }
    // `route 66 0.5 0.1` has a key with a number in it; `tea 0.2 0.5 0.1` has a number too many.
    let is_whole = |field: &[u8]| field.iter().all(u8::is_ascii_digit);
    let surplus = fields(key).skip(1).last().is_some_and(|last| {
        number(last).is_some() && (!is_whole(last) || fields(values).all(is_whole))
    });
    (!surplus).then_some((key, values))
}

/// How many numbers end a line, after a key that may be one too.
fn trailing_numbers(line: &[u8]) -> usize {
    let numbers = fields(line).rev().take_while(|field| number(field).is_some()).count();
    numbers.min(fields(line).count().saturating_sub(1))
}

fn fields(line: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty())
}

fn number(field: &[u8]) -> Option<f32> {
    str::from_utf8(field).ok()?.parse().ok()
}
