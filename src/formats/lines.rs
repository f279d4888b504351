//! The one way from bytes to lines of text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};
use flate2::bufread::MultiGzDecoder;

use crate::error::{Error, Result};

/// The longest line that is read, in bytes of UTF-8.
pub(super) const MAX_LINE_BYTES: usize = 64 << 20;
/// The most that is read of a format that is parsed as a whole.
const MAX_TEXT_BYTES: usize = 1 << 30;
const CHUNK_BYTES: usize = 1 << 18;
/// How much of a file is looked at to tell its layout.
const SAMPLE_BYTES: usize = 1 << 17;
/// How much of a file is looked at to tell why it is not text.
const HEAD_BYTES: usize = 1024;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const ZIP_MAGIC: [u8; 4] = *b"PK\x03\x04";

/// The lines of a text, gzipped or not, decoded as they arrive and without their line ends.
///
/// The text is UTF-8 unless a byte-order mark or the caller names another encoding. As an iterator
/// it yields owned lines; [`next_line`](Self::next_line) lends them.
///
/// # Example
///
/// ```
/// let bytes: &[u8] = b"\xB1\xB1\xBE\xA9\r\n";
/// let mut lines = bilstm_crf::Lines::new(bytes, "cities", Some("gb18030"))?;
/// assert_eq!(lines.next_line()?, Some("北京"));
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[doc(hidden)]
pub struct Lines<'a> {
    name: String,
    source: Box<dyn BufRead + Send + 'a>,
    decoder: Decoder,
    state: State,
    /// The first bytes of the text, before they are decoded.
    head: Vec<u8>,
    /// Decoded text, of which all from `start` on is still to be given out.
    buffer: String,
    start: usize,
    number: usize,
    limit: usize,
    /// Whether this is a data file, where a lone carriage return always ends a line.
    data: bool,
    /// Raw text that has line feeds keeps a stray carriage return, and so its count of lines.
    has_line_feed: bool,
    /// Whether the text goes on after a line that cannot be read.
    skips_bad_lines: bool,
    /// Whether the rest of such a line is still to be passed over.
    is_in_bad_line: bool,
}

#[derive(PartialEq)]
enum State {
    Reading,
    Malformed,
    Ended,
}

impl Lines<'static> {
    /// Opens a file, or standard input if the path is `-`.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or the encoding is unknown.
    pub fn open(path: impl AsRef<Path>, encoding: Option<&str>) -> Result<Self> {
        let path = path.as_ref();
        if path == Path::new("-") {
            return Self::new(io::stdin(), "standard input", encoding);
        }
        let file = File::open(path).map_err(Error::io(path))?;
        Self::new(file, path.display().to_string(), encoding)
    }
}

impl<'a> Lines<'a> {
    /// Reads from anything else, which messages will call `name`. Waits for its first bytes.
    ///
    /// # Errors
    ///
    /// If the reader fails, or the encoding is unknown.
    pub fn new(
        reader: impl Read + Send + 'a,
        name: impl Into<String>,
        encoding: Option<&str>,
    ) -> Result<Self> {
        let name = name.into();
        let decoder = encoding.map_or(Ok(UTF_8), find_encoding)?.new_decoder();
        let mut reader = BufReader::with_capacity(CHUNK_BYTES, reader);
        let head = reader.fill_buf().map_err(Error::io(name.as_ref()))?;
        if head.starts_with(&ZIP_MAGIC) {
            let message = "this is a zip archive or a workbook; unpack it, or save it as CSV";
            return Err(Error::data(name, None, message));
        }
        let state = if head.is_empty() { State::Ended } else { State::Reading };
        let source: Box<dyn BufRead + Send> = if head.starts_with(&GZIP_MAGIC) {
            Box::new(BufReader::with_capacity(CHUNK_BYTES, MultiGzDecoder::new(reader)))
        } else {
            Box::new(reader)
        };
        Ok(Self {
            name,
            source,
            decoder,
            state,
            head: Vec::new(),
            buffer: String::new(),
            start: 0,
            number: 0,
            limit: MAX_LINE_BYTES,
            data: false,
            has_line_feed: false,
            skips_bad_lines: false,
            is_in_bad_line: false,
        })
    }

    /// Treats the text as a data file: old Mac line ends count, and so does the byte-order mark of
    /// a file that was appended to another.
    pub(crate) fn of_data(self) -> Self {
        Self { data: true, ..self }
    }

    /// Goes on after a line that is too long or not of the encoding. It still gives its error, and
    /// counts as a line.
    #[must_use]
    pub fn skipping_bad_lines(self) -> Self {
        Self { skips_bad_lines: true, ..self }
    }

    /// The name of the file, as messages give it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of the last line that was read, from 1.
    pub fn number(&self) -> usize {
        self.number
    }

    /// An error about the last line that was read.
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.error_at(self.number, message)
    }

    pub(crate) fn error_at(&self, line: usize, message: impl Into<String>) -> Error {
        Error::data(&self.name, line, message.into())
    }

    /// Whether the next line, or the end, can be had without waiting for input.
    pub fn is_ready(&self) -> bool {
        self.state != State::Reading || self.line_end(0).is_some()
    }

    /// The next line, or `None` at the end.
    ///
    /// # Errors
    ///
    /// If reading fails, the bytes are not of the encoding, or the line is longer than 64 MiB.
    pub fn next_line(&mut self) -> Result<Option<&str>> {
        self.leave_bad_line()?;
        let mut searched = 0;
        let (length, ending) = loop {
            let waiting = self.buffer.len() - self.start;
            let end = self.line_end(searched);
            if end.map_or(waiting, |(length, _)| length) > self.limit {
                let limit = self.limit >> 20;
                return Err(self.stop(format!("the line is longer than the limit of {limit} MiB")));
            }
            match (end, &self.state) {
                (Some(end), _) => break end,
                (None, State::Ended) if waiting == 0 => return Ok(None),
                (None, State::Ended) => break (waiting, 0),
                (None, State::Reading) => self.decode_more()?,
                (None, State::Malformed) => {
                    return Err(self.malformed());
                }
            }
            searched = waiting.saturating_sub(1);
        };
        let line = self.start..self.start + length;
        self.start = line.end + ending;
        self.number += 1;
        let line = &self.buffer[line];
        let line = line.strip_suffix('\r').unwrap_or(line);
        if self.data && line.contains('\0') {
            let cause = other_content(&self.head);
            return Err(self.error(cause.unwrap_or("the line holds a NUL, so this is not text")));
        }
        Ok(Some(if self.data { line.trim_start_matches('\u{feff}') } else { line }))
    }

    /// The start of a data file, which stays to be read, with a line feed for every line end. It
    /// waits for more input until it has a fair sample, or what it has `is_enough`.
    pub(super) fn sample(&mut self, is_enough: impl Fn(&str) -> bool) -> Result<String> {
        while self.state == State::Reading {
            let rest = &self.buffer[self.start..];
            if rest.len() > SAMPLE_BYTES || is_enough(rest) {
                break;
            }
            self.decode_more()?;
        }
        let mut sample = &self.buffer[self.start..];
        if (sample.contains('\0') || self.state == State::Malformed)
            && let Some(cause) = other_content(&self.head)
        {
            return Err(self.stop(cause.to_owned()));
        }
        if sample.len() > SAMPLE_BYTES || self.state != State::Ended {
            let most = sample.len().min(SAMPLE_BYTES);
            let end = (0..=most).rfind(|&at| sample.is_char_boundary(at)).unwrap_or(0);
            let line_end = sample[..end].rfind(['\r', '\n']);
            sample = &sample[..line_end.unwrap_or(end)];
        }
        Ok(sample.replace("\r\n", "\n").replace('\r', "\n").replace("\n\u{feff}", "\n"))
    }

    /// Reports bytes that are known not to be of the encoding, before their text is judged.
    pub(super) fn refuse_if_malformed(&mut self) -> Result<()> {
        while self.state == State::Malformed {
            self.next_line()?;
        }
        Ok(())
    }

    /// All of the text, with its line ends as they are, for offsets to count in.
    pub(super) fn into_exact_text(mut self) -> Result<String> {
        while self.state == State::Reading {
            if self.buffer.len() > MAX_LINE_BYTES {
                return Err(self.stop("the text is longer than the limit of 64 MiB".to_owned()));
            }
            self.decode_more()?;
        }
        if self.state == State::Malformed {
            self.number = self.buffer.matches('\n').count();
            return Err(self.malformed());
        }
        Ok(self.buffer)
    }

    /// All the lines that are left, each ended by a line feed. One line may be the whole file.
    pub(super) fn into_text(mut self) -> Result<String> {
        self.limit = MAX_TEXT_BYTES;
        let mut text = String::new();
        while let Some(line) = self.next_line()? {
            if text.len() + line.len() > MAX_TEXT_BYTES {
                return Err(self.error("the file is larger than the limit of 1 GiB"));
            }
            text.push_str(line);
            text.push('\n');
        }
        Ok(text)
    }

    /// The length of the next line and of its ending, if that has arrived. It is not within the
    /// first `searched` bytes.
    fn line_end(&self, searched: usize) -> Option<(usize, usize)> {
        let rest = &self.buffer.as_bytes()[self.start..];
        let return_ends = self.data || !self.has_line_feed;
        let ends = |&byte: &u8| byte == b'\n' || (byte == b'\r' && return_ends);
        let at = searched + rest[searched..].iter().position(ends)?;
        match rest[at..] {
            [b'\r'] if self.state == State::Reading => None,
            [b'\r', b'\n', ..] => Some((at, 2)),
            _ => Some((at, 1)),
        }
    }

    fn leave_bad_line(&mut self) -> Result<()> {
        while self.is_in_bad_line {
            if let Some((length, ending)) = self.line_end(0) {
                self.start += length + ending;
                self.is_in_bad_line = false;
            } else if self.state == State::Ended {
                self.start = self.buffer.len();
                self.is_in_bad_line = false;
            } else {
                // A carriage return at the end may be the line's end, or half of it.
                self.start = self.start.max(self.buffer.trim_end_matches('\r').len());
                self.state = State::Reading;
                self.decode_more()?;
            }
        }
        Ok(())
    }

    fn decode_more(&mut self) -> Result<()> {
        self.buffer.drain(..self.start);
        self.start = 0;
        let bytes = match self.source.fill_buf() {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => return Ok(()),
            other => other.map_err(Error::io(self.name.as_ref()))?,
        };
        let last = bytes.is_empty();
        if self.head.is_empty() {
            self.head = bytes[..bytes.len().min(HEAD_BYTES)].to_vec();
        }
        self.buffer.reserve(3 * bytes.len() + 16);
        let before = self.buffer.len();
        let (result, read) =
            self.decoder.decode_to_string_without_replacement(bytes, &mut self.buffer, last);
        self.source.consume(read);
        self.has_line_feed = self.has_line_feed || self.buffer[before..].contains('\n');
        match result {
            DecoderResult::Malformed(..) => self.state = State::Malformed,
            DecoderResult::InputEmpty if last => self.state = State::Ended,
            _ => {}
        }
        Ok(())
    }

    fn malformed(&mut self) -> Error {
        let message = match other_content(&self.head) {
            Some(cause) => cause.to_owned(),
            None => format!(
                "the text is not valid {}; name its encoding, as in --encoding gb18030 or \
                 --encoding windows-1252",
                self.decoder.encoding().name()
            ),
        };
        self.stop(message)
    }

    /// Gives up the line that was being read, and as a rule the rest of the text.
    fn stop(&mut self, message: String) -> Error {
        if self.skips_bad_lines {
            self.is_in_bad_line = true;
            self.number += 1;
            return self.error(message);
        }
        self.state = State::Ended;
        self.start = self.buffer.len();
        self.error_at(self.number + 1, message)
    }
}

impl Iterator for Lines<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_line().map(|line| line.map(str::to_owned)).transpose()
    }
}

/// For bytes that could not be read: what they are, if no encoding of single bytes would help.
fn other_content(head: &[u8]) -> Option<&'static str> {
    let is_unprintable = |c: char| c.is_ascii_control() && !c.is_whitespace() && c != '\u{1b}';
    let unprintable = head.iter().filter(|&&byte| is_unprintable(byte.into())).count();
    // A model starts with the length of its header in eight bytes, and goes on as JSON.
    let has_padding = head.windows(4).any(|bytes| bytes == [0; 4]);
    let is_binary = has_padding || (unprintable >= 2 && 100 * unprintable >= head.len());
    if Encoding::for_bom(head).is_some() || !is_binary {
        return None;
    }
    let is_text_in = |encoding: &'static Encoding| {
        let (text, _) = encoding.decode_without_bom_handling(head);
        // The last character may be cut.
        let text = text.trim_end_matches('\u{fffd}');
        text.contains([' ', '\t', '\n']) && !text.contains(|c| is_unprintable(c) || c == '\u{fffd}')
    };
    if is_text_in(UTF_16LE) {
        Some("this is UTF-16 with no byte-order mark; give --encoding utf-16le")
    } else if is_text_in(UTF_16BE) {
        Some("this is UTF-16 with no byte-order mark; give --encoding utf-16be")
    } else {
        Some("this is not text, but a binary file such as a model or spaCy's .spacy")
    }
}

fn find_encoding(name: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
        Error::config(format!(
            "unknown encoding {name:?}; some names are utf-8, utf-16le, gb18030, big5, shift_jis, \
             euc-kr and windows-1252"
        ))
    })
}
