//! From bytes to an archive, with every check of the container.

use std::io::{self, ErrorKind, Read};

use safetensors::tensor::TensorInfo;

use super::Fault;
use super::archive::{Archive, Kind};
use super::header::Header;
use super::tensor::{Tensor, Values};

const ALTERED: &str = "it is damaged or was altered: its checksum does not match";
/// The values that are allocated before any has arrived, where the input's length is unknown.
const FIRST_VALUES: usize = 1 << 16;

impl Archive<'_> {
    /// Allocates no more than the `length` of the input, or without one twice what has arrived.
    pub fn read(input: impl Read, length: Option<u64>, kind: Kind) -> Result<Self, Fault> {
        let mut input = Input { bytes: input, length, position: 0 };
        let Header { metadata, tensors } = input.header(kind)?;

        let mut archive = Self { metadata, ..Self::default() };
        if archive.metadata.get("kind").is_none_or(|name| name != kind.name) {
            return Err(foreign(kind));
        }
        let version: u32 = archive.get("format_version")?;
        if version > kind.version {
            return Err(format!(
                "it has format version {version}, and this program reads up to {}; upgrade \
                 bilstm-crf",
                kind.version
            ));
        }

        for (name, info) in tensors {
            archive.tensors.insert(name, input.tensor(&info)?);
        }
        let stated = archive.metadata.remove("checksum");
        if !input.is_at_end()? || stated != Some(archive.checksum()) {
            return Err(ALTERED.into());
        }
        Ok(archive)
    }
}

fn foreign(kind: Kind) -> Fault {
    format!("it is not a {} file", kind.name)
}

struct Input<R> {
    bytes: R,
    length: Option<u64>,
    /// How many bytes have been read.
    position: u64,
}

impl<R: Read> Read for Input<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.bytes.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl<R: Read> Input<R> {
    fn header(&mut self, kind: Kind) -> Result<Header, Fault> {
        match Header::read(self) {
            Ok(header) => header.ok_or_else(|| foreign(kind)),
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                Err(format!("{}, or its header is damaged", foreign(kind)))
            }
            Err(error) => Err(self.fault(error)),
        }
    }

    fn tensor<'a>(&mut self, info: &TensorInfo) -> Result<Tensor<'a>, Fault> {
        let (start, end) = info.data_offsets;
        let reserve = self.values_to_reserve(end - start)?;
        match Values::read(self, info.dtype, info.shape.iter().product(), reserve) {
            Ok(Some(values)) => Ok(Tensor { shape: info.shape.clone(), values }),
            Ok(None) => Err(ALTERED.into()),
            Err(error) => Err(self.fault(error)),
        }
    }

    fn is_at_end(&mut self) -> Result<bool, Fault> {
        let more = io::copy(&mut self.take(1), &mut io::sink());
        Ok(more.map_err(|error| self.fault(error))? == 0)
    }

    /// How many values may be allocated at once for the next `bytes`: all, if they are known to exist.
    fn values_to_reserve(&self, bytes: usize) -> Result<usize, Fault> {
        match self.length {
            Some(length) if length.saturating_sub(self.position) < bytes as u64 => Err(cut(length)),
            Some(_) => Ok(usize::MAX),
            None => Ok(FIRST_VALUES),
        }
    }

    fn fault(&self, error: io::Error) -> Fault {
        match error.kind() {
            ErrorKind::UnexpectedEof => cut(self.position),
            _ => format!("it cannot be read: {error}"),
        }
    }
}

fn cut(length: u64) -> Fault {
    format!("it is cut short, at {length} bytes; copy or download it again")
}
