//! The one way from bytes to text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use walkdir::WalkDir;

use crate::error::{Error, Result};
use crate::message::{Advice, Message, message};

/// The longest line that is read, in bytes of UTF-8.
pub(crate) const MAX_LINE_BYTES: usize = 64 << 20;
const BUFFER_BYTES: usize = 1 << 18;

pub(crate) type Bytes<'a> = Box<dyn Read + Send + 'a>;

/// A file, or standard input if the path is `-`, and what messages call it.
pub(crate) fn open(path: &Path) -> Result<(Bytes<'static>, String)> {
    if path == Path::new("-") {
        return Ok((Box::new(io::stdin()), "standard input".to_owned()));
    }
    Ok((Box::new(File::open(path).map_err(Error::io(path))?), path.display().to_string()))
}

/// The bytes of `reader`, unzipped, and as UTF-8 if a byte-order mark or `encoding` names another
/// encoding. They are not checked, and what is not of that encoding is not valid UTF-8 either.
pub(crate) fn decode<'a>(
    reader: impl Read + Send + 'a,
    name: &str,
    encoding: Option<&str>,
) -> Result<BufReader<Bytes<'a>>> {
    let buffered = |bytes: Bytes<'a>| BufReader::with_capacity(BUFFER_BYTES, bytes);
    let named = encoding.map_or(Ok(UTF_8), find_encoding)?;
    let mut bytes = buffered(Box::new(reader));
    if bytes.fill_buf().map_err(Error::io(name.as_ref()))?.starts_with(b"\x1f\x8b") {
        bytes = buffered(Box::new(MultiGzDecoder::new(bytes)));
    }
    let head = bytes.fill_buf().map_err(Error::io(name.as_ref()))?;
    let (encoding, mark) = Encoding::for_bom(head).unwrap_or((named, 0));
    bytes.consume(mark);
    if encoding != UTF_8 {
        let decoder = Some(encoding.new_decoder_without_bom_handling());
        bytes = buffered(Box::new(Transcoder { bytes, decoder, text: Cursor::default() }));
    }
    Ok(bytes)
}

/// All of a text, with its line ends as they are, unless it has more than `max_mib` MiB.
pub(crate) fn read(
    reader: impl Read + Send,
    name: &str,
    encoding: Option<&str>,
    max_mib: usize,
) -> Result<String> {
    let mut bytes = Vec::new();
    let mut limited = decode(reader, name, encoding)?.take((max_mib << 20) as u64 + 1);
    if limited.read_to_end(&mut bytes).map_err(Error::io(name.as_ref()))? > max_mib << 20 {
        return Err(Error::data(name, None, format!("it is over the limit of {max_mib} MiB")));
    }
    match String::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => Ok(text),
        Ok(text) => {
            let line = text.split('\n').position(|line| line.contains('\0')).map(|i| i + 1);
            Err(Error::data(name, line, not_text(text.as_bytes(), encoding)))
        }
        Err(error) => {
            let sound = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = sound.split(|&byte| byte == b'\n').count();
            Err(Error::data(name, line, not_text(error.as_bytes(), encoding)))
        }
    }
}

/// The files under a folder in the order of their names, but for hidden ones. A link to a folder
/// could lead in a circle, and is not followed.
pub(crate) fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let walk = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
    let mut files = Vec::new();
    for entry in walk.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    {
        let entry = entry.map_err(|cause| Error::io(folder)(cause.into()))?;
        files.extend(entry.path().is_file().then(|| entry.into_path()));
    }
    Ok(files)
}

/// The name that the tags of `X.in` or `X.in.gz` have.
pub(crate) fn tags_beside(path: &Path) -> Option<PathBuf> {
    let name = path.to_str()?;
    let (name, packed) = name.strip_suffix(".gz").map_or((name, ""), |name| (name, ".gz"));
    Some(format!("{}.out{packed}", name.strip_suffix(".in")?).into())
}

fn find_encoding(name: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
        Error::config(format!(
            "unknown encoding {name:?}; some names are utf-8, utf-16le, gb18030, big5, shift_jis, \
             euc-kr and windows-1252"
        ))
    })
}

fn not_text(bytes: &[u8], encoding: Option<&str>) -> Message {
    if bytes.starts_with(b"PK\x03\x04") {
        "this is a zip archive or a workbook; unpack it, or save it as CSV".into()
    } else if bytes.iter().any(|&byte| byte < b'\t') {
        "it holds control bytes such as NUL, so this is not text, or it is UTF-16 with no byte-order \
         mark, whose encoding must be named: utf-16le or utf-16be"
            .into()
    } else {
        let [chinese, western] = ["gb18030", "windows-1252"].map(|e| Advice::value("encoding", e));
        let problem = format!("the text is not valid {}", encoding.unwrap_or("UTF-8"));
        message![problem, "; name its encoding, as in ", chinese, " or ", western]
    }
}

/// Gives 0xFF, which UTF-8 never has, for malformed bytes. `encoding_rs_io` would replace them.
struct Transcoder<'a> {
    bytes: BufReader<Bytes<'a>>,
    /// None once the bytes have ended.
    decoder: Option<Decoder>,
    text: Cursor<Vec<u8>>,
}

impl Read for Transcoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let (Some(decoder), []) = (&mut self.decoder, self.text.fill_buf()?) {
            let bytes = self.bytes.fill_buf()?;
            let mut text = String::with_capacity(1 << 14);
            let is_last = bytes.is_empty();
            let (result, read) =
                decoder.decode_to_string_without_replacement(bytes, &mut text, is_last);
            self.bytes.consume(read);
            self.text = Cursor::new(text.into_bytes());
            match result {
                DecoderResult::Malformed(..) => self.text.get_mut().push(0xff),
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                _ => {}
            }
        }
        self.text.read(buffer)
    }
}

/// The lines of a text as they arrive, without their ends. In a text with no line feed, a carriage
/// return ends a line. A line that cannot be read gives an error, and the next one can still be had.
pub(crate) struct Lines<'a> {
    name: String,
    encoding: Option<String>,
    bytes: BufReader<Bytes<'a>>,
    line: Vec<u8>,
    line_end: u8,
    number: usize,
}

impl<'a> Lines<'a> {
    /// Those of a file, or of standard input if the path is `-`.
    pub fn open(path: impl AsRef<Path>, encoding: Option<&str>) -> Result<Self> {
        let (reader, name) = open(path.as_ref())?;
        Self::new(reader, &name, encoding)
    }

    /// Those of anything else, which messages will call `name`. Waits for its first bytes.
    pub fn new(reader: impl Read + Send + 'a, name: &str, encoding: Option<&str>) -> Result<Self> {
        let bytes = decode(reader, name, encoding)?;
        let (name, encoding) = (name.to_owned(), encoding.map(String::from));
        Ok(Self { name, encoding, bytes, line: Vec::new(), line_end: b'\n', number: 0 })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the next line can be had without waiting.
    pub fn has_whole_line(&self) -> bool {
        self.bytes.buffer().contains(&self.line_end)
    }

    /// The number of the last line that was read, from 1.
    pub fn number(&self) -> usize {
        self.number
    }

    /// An error about the last line that was read.
    pub fn error(&self, message: impl Into<Message>) -> Error {
        Error::data(&self.name, self.number, message)
    }

    /// The next line, or `None` at the end.
    pub fn next_line(&mut self) -> Result<Option<&str>> {
        if self.fill_line().map_err(Error::io(self.name.as_ref()))? == 0 {
            return Ok(None);
        }
        self.number += 1;
        let line = self.line.strip_suffix(b"\n").unwrap_or(&self.line);
        if line.len() > MAX_LINE_BYTES {
            return Err(self.error("the line is longer than the limit of 64 MiB"));
        }
        let text = str::from_utf8(line.strip_suffix(b"\r").unwrap_or(line));
        text.map(Some).map_err(|_| self.error(not_text(line, self.encoding.as_deref())))
    }

    fn fill_line(&mut self) -> io::Result<usize> {
        if self.line.len() > MAX_LINE_BYTES && self.line.last() != Some(&self.line_end) {
            self.bytes.skip_until(self.line_end)?;
        }
        self.line.clear();
        let mut limited = self.bytes.by_ref().take(MAX_LINE_BYTES as u64 + 1);
        let length = limited.read_until(self.line_end, &mut self.line)?;
        let is_first = self.number == 0 && self.line_end == b'\n';
        if is_first && !self.line.ends_with(b"\n") && self.line.contains(&b'\r') {
            let rest = std::mem::replace(&mut self.bytes, BufReader::new(Box::new(io::empty())));
            let all = Cursor::new(std::mem::take(&mut self.line)).chain(rest);
            self.bytes = BufReader::with_capacity(BUFFER_BYTES, Box::new(all));
            self.line_end = b'\r';
            return self.fill_line();
        }
        Ok(length)
    }
}

impl Iterator for Lines<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_line().map(|line| line.map(str::to_owned)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::Lines;

    /// With `!` for a line that cannot be read.
    fn lines(bytes: &[u8], encoding: Option<&str>) -> Vec<String> {
        Lines::new(bytes, "a", encoding).unwrap().map(|line| line.unwrap_or("!".into())).collect()
    }

    #[test]
    fn a_carriage_return_ends_a_line_unless_there_are_line_feeds() {
        assert_eq!(lines(b"a\rb\r", None), ["a", "b"]);
        assert_eq!(lines(b"a\rb\nc\r\n", None), ["a\rb", "c"]);
    }

    #[test]
    fn malformed_bytes_spoil_only_their_line() {
        assert_eq!(lines(b"a\nb\xff\xffb\r\nc\n\xe4", None), ["a", "!", "c", "!"]);
        assert_eq!(
            lines(b"\xB1\xB1\n\xB1\n\xBE\xA9\n\xB1", Some("gb18030")),
            ["北", "!", "京", "!"]
        );
    }

    #[test]
    fn an_endless_line_is_refused() {
        let error = Lines::new(std::io::repeat(b'a'), "a", None).unwrap().next_line().unwrap_err();
        assert_eq!(error.to_string(), "a:1: the line is longer than the limit of 64 MiB");
    }
}
