//! A safetensors file with a checksum: the container of models and checkpoints.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Fault;
use super::tensor::{Element, Tensor};

/// What sort of file it is, and the newest version that can be read.
#[derive(Clone, Copy)]
pub(crate) struct Kind {
    pub name: &'static str,
    pub version: u32,
}

/// Both maps are sorted, so the same content gives the same bytes.
#[derive(Default)]
pub(crate) struct Archive<'a> {
    pub metadata: BTreeMap<String, String>,
    pub(super) tensors: BTreeMap<String, Tensor<'a>>,
}

impl<'a> Archive<'a> {
    pub fn new(kind: Kind) -> Self {
        let mut archive = Self::default();
        archive.metadata.insert("kind".into(), kind.name.into());
        archive.put("format_version", &kind.version);
        archive
    }

    /// Adds metadata as JSON.
    pub fn put(&mut self, name: &str, value: &impl Serialize) {
        let json = serde_json::to_string(value).expect("it is plain data");
        self.metadata.insert(name.into(), json);
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T, Fault> {
        let text = self.metadata.get(name).ok_or_else(|| format!("it has no {name}"))?;
        serde_json::from_str(text).map_err(|error| format!("its {name} is not valid: {error}"))
    }

    /// Adds a tensor whose values are in row-major order.
    pub fn put_tensor<T: Element>(
        &mut self,
        name: &str,
        shape: &[usize],
        values: impl Into<Cow<'a, [T]>>,
    ) {
        let values = values.into();
        assert_eq!(values.len(), shape.iter().product::<usize>(), "the shape of {name}");
        let tensor = Tensor { shape: shape.to_vec(), values: T::wrap(values) };
        self.tensors.insert(name.into(), tensor);
    }

    /// Removes a tensor, which must have this type and shape.
    pub fn take_tensor<T: Element>(
        &mut self,
        name: &str,
        shape: &[usize],
    ) -> Result<Vec<T>, Fault> {
        let tensor = self.tensors.remove(name).ok_or_else(|| format!("it has no tensor {name}"))?;
        let dtype = tensor.values.dtype();
        match T::from_values(tensor.values) {
            Some(values) if tensor.shape == shape => Ok(values),
            _ => Err(format!(
                "its tensor {name} is {dtype} of shape {:?}, but the rest of it calls for {} of \
                 shape {shape:?}",
                tensor.shape,
                T::DTYPE
            )),
        }
    }

    /// Removes a tensor of one axis and any length.
    pub fn take_list<T: Element>(&mut self, name: &str) -> Result<Vec<T>, Fault> {
        let length = self.shape(name).and_then(<[_]>::first).copied().unwrap_or(0);
        self.take_tensor(name, &[length])
    }

    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        self.tensors.get(name).map(|tensor| tensor.shape.as_slice())
    }

    /// Refuses an archive that still has a tensor.
    pub fn check_all_taken(&self) -> Result<(), Fault> {
        match self.tensors.keys().next() {
            Some(name) => Err(format!("it has a tensor {name:?} that its config has no use for")),
            None => Ok(()),
        }
    }

    /// CRC-32 of the content, in whatever order a file has it.
    pub fn checksum(&self) -> String {
        let mut hasher = crc32fast::Hasher::new();
        let mut add = |bytes: &[u8]| {
            hasher.update(&(bytes.len() as u64).to_le_bytes());
            hasher.update(bytes);
        };
        for (name, value) in &self.metadata {
            add(name.as_bytes());
            add(value.as_bytes());
        }
        for (name, tensor) in &self.tensors {
            let shape: Vec<u64> = tensor.shape.iter().map(|&size| size as u64).collect();
            add(name.as_bytes());
            add(bytemuck::cast_slice(&shape));
            add(tensor.values.bytes());
        }
        format!("{:08x}", hasher.finalize())
    }
}
