//! The header of a safetensors file: its length in 8 bytes, and then JSON that lists the tensors.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};

use safetensors::tensor::{Metadata, TensorInfo};

/// The limit of the format.
pub(super) const MAX_HEADER_BYTES: u64 = 100_000_000;

pub(crate) struct Header {
    pub metadata: BTreeMap<String, String>,
    /// In the order of their values, which adjoin and fit their shapes.
    pub(super) tensors: Vec<(String, TensorInfo)>,
}

impl Header {
    /// Leaves `input` at the first tensor. `None` if it does not even begin as the format does.
    pub fn read(input: &mut impl Read) -> io::Result<Option<Self>> {
        let mut start = [0; 9];
        let is_long_enough = input.read_exact(&mut start).is_ok();
        let [size @ .., first] = start;
        let size = u64::from_le_bytes(size);
        if !is_long_enough || first != b'{' || !(1..=MAX_HEADER_BYTES).contains(&size) {
            return Ok(None);
        }
        let mut json = vec![first];
        input.take(size - 1).read_to_end(&mut json)?;
        if json.len() as u64 != size {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        let contents: Metadata = serde_json::from_slice(&json)
            .map_err(|cause| io::Error::new(ErrorKind::InvalidData, cause))?;

        let tensors = contents.tensors().into_iter();
        let mut tensors = Vec::from_iter(tensors.map(|(name, info)| (name, info.clone())));
        tensors.sort_by_key(|(_, info)| info.data_offsets);
        let metadata = contents.metadata().clone().into_iter().flatten().collect();
        Ok(Some(Self { metadata, tensors }))
    }
}
