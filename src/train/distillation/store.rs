//! A file of sentences with a teacher's emissions, in blocks that survive a stopped run.
//!
//! ```text
//! block:     key (u32)  checksum of the rest (u32)  its length (u64)  sentence…
//! sentence:  for each token, its length (u32) and UTF-8; then the emissions (f16, tokens × tags)
//! ```
//!
//! The key is a checksum of the teacher and the block's text. A later run takes over the blocks that
//! have its own keys, and adds the others at the end, so a run on the wrong text destroys nothing.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use half::f16;
use ndarray::Array2;
use rustc_hash::FxHashMap;

use crate::corpus::Sentence;
use crate::error::{Error, Result};

const HEADER_BYTES: u64 = 16;

pub(in crate::train) struct StoredSentence {
    pub sentence: Sentence,
    pub emissions: Array2<f32>,
}

pub(super) struct Store {
    file: Mutex<File>,
    name: PathBuf,
    tags: usize,
    extents: Vec<Extent>,
    /// Where each block of earlier runs starts, by its key.
    earlier: FxHashMap<u32, u64>,
    /// Where the last whole block ends.
    end: u64,
    /// Of the keys so far.
    checksum: crc32fast::Hasher,
}

#[derive(Clone, Copy)]
struct Extent {
    offset: u64,
    bytes: u32,
    tokens: u32,
}

impl Store {
    /// With no path, the file is a temporary one.
    pub fn open(path: Option<&Path>, tags: usize) -> Result<Self> {
        let name = path.map_or_else(std::env::temp_dir, Path::to_owned);
        let file = match path {
            Some(path) => {
                File::options().read(true).write(true).create(true).truncate(false).open(path)
            }
            None => tempfile::tempfile(),
        };
        let mut file = file.map_err(Error::io(&name))?;
        let (earlier, end) = match path.is_some_and(is_store) {
            true => find_blocks(&mut file).map_err(Error::io(&name))?,
            false => Default::default(),
        };
        let file = Mutex::new(file);
        let checksum = crc32fast::Hasher::new();
        Ok(Self { file, name, tags, extents: Vec::new(), earlier, end, checksum })
    }

    pub fn len(&self) -> usize {
        self.extents.len()
    }

    pub fn tokens(&self, number: usize) -> usize {
        self.extents[number].tokens as usize
    }

    pub fn checksum(&self) -> u32 {
        self.checksum.clone().finalize()
    }

    /// Takes over an earlier run's block with this key, if there is one and it is undamaged.
    pub fn reuse(&mut self, key: u32, sentences: &[Sentence]) -> bool {
        let Some(&start) = self.earlier.get(&key) else { return false };
        let length: usize = sentences.iter().map(|sentence| self.bytes_of(sentence)).sum();
        let Ok(block) = self.read_at(start, HEADER_BYTES as usize + length) else {
            return false;
        };
        let (found, content) = block.split_at(HEADER_BYTES as usize);
        let is_same = found == header(key, content);
        if is_same {
            self.register(key, start, sentences);
        }
        is_same
    }

    pub fn append(
        &mut self,
        key: u32,
        sentences: &[Sentence],
        emissions: &[Array2<f32>],
    ) -> Result<()> {
        let mut content = Vec::new();
        for (sentence, emissions) in sentences.iter().zip(emissions) {
            encode(sentence, emissions, &mut content);
        }
        let file = self.file.get_mut().expect("nothing panics with the lock");
        let mut write = || {
            file.set_len(self.end)?;
            file.seek(SeekFrom::Start(self.end))?;
            file.write_all(&[&header(key, &content)[..], &content].concat())
        };
        write().map_err(Error::io(&self.name))?;
        self.register(key, self.end, sentences);
        self.end += HEADER_BYTES + content.len() as u64;
        Ok(())
    }

    pub fn read(&self, number: usize) -> Result<StoredSentence> {
        let extent = self.extents[number];
        let bytes = self.read_at(extent.offset, extent.bytes as usize);
        let changed = || io::Error::other("it was changed while training ran");
        let stored = bytes.and_then(|bytes| decode(&bytes, extent, self.tags).ok_or_else(changed));
        stored.map_err(Error::io(&self.name))
    }

    fn register(&mut self, key: u32, start: u64, sentences: &[Sentence]) {
        self.checksum.update(&key.to_le_bytes());
        let mut offset = start + HEADER_BYTES;
        for sentence in sentences {
            let bytes = self.bytes_of(sentence) as u32;
            self.extents.push(Extent { offset, bytes, tokens: sentence.len() as u32 });
            offset += u64::from(bytes);
        }
    }

    fn bytes_of(&self, sentence: &Sentence) -> usize {
        sentence.tokens().map(|token| 4 + token.len() + 2 * self.tags).sum()
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let mut file = self.file.lock().expect("nothing panics with the lock");
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

/// Whether the file starts with a whole block, as none but ours would.
pub(in crate::train) fn is_store(path: &Path) -> bool {
    let starts_with_a_block = || {
        let mut file = File::open(path)?;
        let mut found = [0; HEADER_BYTES as usize];
        file.read_exact(&mut found)?;
        let ((key, length), mut content) = (key_and_length(found), Vec::new());
        if (1..file.metadata()?.len()).contains(&length) {
            file.take(length).read_to_end(&mut content)?;
        }
        io::Result::Ok(length > 0 && header(key, &content) == found)
    };
    path.is_file() && starts_with_a_block().unwrap_or(false)
}

/// The start of each whole block by its key, and the end of the last.
fn find_blocks(file: &mut File) -> io::Result<(FxHashMap<u32, u64>, u64)> {
    let size = file.metadata()?.len();
    let mut starts = FxHashMap::default();
    let mut start = 0;
    while size - start >= HEADER_BYTES {
        let mut header = [0; HEADER_BYTES as usize];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut header)?;
        let (key, length) = key_and_length(header);
        if length == 0 || length > size - start - HEADER_BYTES {
            break;
        }
        starts.insert(key, start);
        start += HEADER_BYTES + length;
    }
    Ok((starts, start))
}

fn header(key: u32, content: &[u8]) -> Vec<u8> {
    let length = (content.len() as u64).to_le_bytes();
    [&key.to_le_bytes()[..], &crc32fast::hash(content).to_le_bytes(), &length].concat()
}

fn key_and_length(header: [u8; HEADER_BYTES as usize]) -> (u32, u64) {
    let [k0, k1, k2, k3, _, _, _, _, length @ ..] = header;
    (u32::from_le_bytes([k0, k1, k2, k3]), u64::from_le_bytes(length))
}

fn encode(sentence: &Sentence, emissions: &Array2<f32>, out: &mut Vec<u8>) {
    for token in sentence.tokens() {
        out.extend((token.len() as u32).to_le_bytes());
        out.extend(token.as_bytes());
    }
    for row in emissions.rows() {
        // A constant in a row changes no probability, and 16 bits are most exact near 0.
        let greatest = row.fold(f32::MIN, |greatest, &score| greatest.max(score));
        for score in row {
            let shifted = (score - greatest).max(f16::MIN.to_f32());
            out.extend(f16::from_f32(shifted).to_le_bytes());
        }
    }
}

fn decode(mut bytes: &[u8], extent: Extent, tags: usize) -> Option<StoredSentence> {
    let mut tokens = Vec::with_capacity(extent.tokens as usize);
    for _ in 0..extent.tokens {
        let (length, rest) = bytes.split_first_chunk()?;
        let (token, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        tokens.push(str::from_utf8(token).ok()?);
        bytes = rest;
    }
    let (scores, _) = bytes.as_chunks();
    let scores = scores.iter().map(|&score| f16::from_le_bytes(score).to_f32());
    let emissions = Array2::from_shape_vec((tokens.len(), tags), scores.collect()).ok()?;
    Some(StoredSentence { sentence: Sentence::from_tokens(tokens), emissions })
}
