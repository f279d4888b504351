//! From an archive to bytes. The crate `safetensors` would write the metadata in a random order.

use std::cmp::Reverse;
use std::io::{self, Write};

use serde_json::json;

use super::archive::Archive;
use super::header::MAX_HEADER_BYTES;

impl Archive<'_> {
    pub fn write(&self, out: &mut (impl Write + ?Sized)) -> io::Result<()> {
        let mut header = json!({ "__metadata__": self.metadata });
        header["__metadata__"]["checksum"] = self.checksum().into();

        // Wider values first, so that each tensor is aligned.
        let mut tensors: Vec<_> = self.tensors.iter().collect();
        tensors.sort_by_key(|(_, tensor)| Reverse(tensor.values.dtype().bitsize()));
        let mut start = 0;
        for (name, tensor) in &tensors {
            let end = start + tensor.values.bytes().len();
            header[name] = json!({
                "dtype": tensor.values.dtype(),
                "shape": tensor.shape,
                "data_offsets": [start, end],
            });
            start = end;
        }

        let mut header = header.to_string().into_bytes();
        header.resize(header.len().next_multiple_of(8), b' ');
        out.write_all(&(header.len() as u64).to_le_bytes())?;
        out.write_all(&header)?;
        for (_, tensor) in &tensors {
            out.write_all(tensor.values.bytes())?;
        }
        Ok(())
    }

    /// Whether the metadata is small enough for the format, however it is escaped.
    pub fn fits(&self) -> bool {
        (json!(self.metadata).to_string().len() as u64) < MAX_HEADER_BYTES * 9 / 10
    }
}
