//! GloVe, word2vec text and fastText `.vec`: a key and its numbers on each line. The last two
//! begin with the line `COUNT SIZE`.

use std::io::{BufRead, Read};
use std::path::Path;

use super::selection::{MAX_LINE, Selection, Unplaced, check_size, fault};
use crate::error::{Error, Result};

const SAMPLED_ROWS: usize = 9;
/// How many numbers may end a key, after its first word.
const MAX_NUMBERS_IN_KEY: usize = 3;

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

/// The size of the vectors in a file with no header: the commonest among its first rows, since a
/// key can end in a number.
pub(super) fn usual_size(head: &[u8]) -> usize {
    let rows = head.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let sizes: Vec<usize> = rows.take(SAMPLED_ROWS).map(trailing_numbers).collect();
    let frequency = |size: &usize| sizes.iter().filter(|&other| other == size).count();
    // Of equally common sizes, the first.
    sizes.iter().copied().rev().max_by_key(frequency).unwrap_or(0)
}

/// Reads every line, and gives `size` back.
pub(super) fn read(
    path: &Path,
    mut reader: impl BufRead,
    size: usize,
    has_header: bool,
    selection: &mut Selection<'_>,
) -> Result<usize> {
    let mut at_header = has_header;
    // `web 2.0 0.5 0.1` may have a key that ends in a number, or a number too many. A few such
    // rows are the first; most of a file's rows are the second.
    let mut doubtful_rows = 0;
    let mut first_doubt = None;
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
        let at_line = |message| fault(path, Some(number), message);
        let (key, values) = split_row(&line, size).map_err(at_line)?;
        if trailing_numbers(key) > 0 {
            doubtful_rows += 1;
            first_doubt.get_or_insert_with(|| at_line(wrong_count(&line, size)));
        }
        let values = fields(values).map(|field| parse_number(field).unwrap_or(f32::NAN));
        selection.offer(key, values).map_err(at_line)?;
    }
    match first_doubt {
        Some(error) if 2 * doubtful_rows > selection.offered() => Err(error),
        _ => Ok(size),
    }
}

/// Parts a line before its last `size` fields, since a key may hold spaces, or be one.
fn split_row(line: &[u8], size: usize) -> Unplaced<(&[u8], &[u8])> {
    if line.len() == MAX_LINE {
        return Err(format!("the line is longer than {MAX_LINE} bytes"));
    }
    if size == 0 {
        return Err("expected a key and then numbers such as 0.25, with spaces between".to_owned());
    }
    check_size(size)?;
    let mut rest = line;
    for _ in 0..size {
        rest = rest.trim_ascii_end();
        let space = rest.iter().rposition(u8::is_ascii_whitespace);
        rest = &rest[..space.ok_or_else(|| wrong_count(line, size))?];
    }
    let key = rest.trim_ascii();
    let values = &line[rest.len()..];
    if key.is_empty() {
        return Ok((b" ", values));
    }
    if trailing_numbers(key) > MAX_NUMBERS_IN_KEY {
        return Err(wrong_count(line, size));
    }
    Ok((key, values))
}

fn wrong_count(line: &[u8], size: usize) -> String {
    format!("expected a key and {size} numbers, found {}", trailing_numbers(line))
}

/// How many numbers end a line, after a key that may be one too.
fn trailing_numbers(line: &[u8]) -> usize {
    let numbers = fields(line).rev().take_while(|field| parse_number(field).is_some()).count();
    numbers.min(fields(line).count().saturating_sub(1))
}

fn fields(line: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    line.split(u8::is_ascii_whitespace).filter(|field| !field.is_empty())
}

fn parse_number(field: &[u8]) -> Option<f32> {
    str::from_utf8(field).ok()?.parse().ok()
}
