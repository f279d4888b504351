//! A safetensors file with a checksum: the container of models and checkpoints.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use ndarray::Array2;
use safetensors::Dtype;
use safetensors::tensor::Metadata;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{TensorSpec, Weights};
use crate::{Error, Result};

/// The limit of the safetensors format.
const MAX_HEADER_BYTES: u64 = 100_000_000;
const _: () = assert!(cfg!(target_endian = "little"), "tensors are stored as they lie in memory");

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
    tensors: BTreeMap<String, (Vec<usize>, Values<'a>)>,
}

enum Values<'a> {
    Weights(Cow<'a, [f32]>),
    Keys(Cow<'a, [u64]>),
}

impl Values<'_> {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Weights(values) => bytemuck::cast_slice(values),
            Self::Keys(keys) => bytemuck::cast_slice(keys),
        }
    }
}

/// Why some bytes are not a file of the kind that was wanted.
pub(crate) type Fault = String;

impl<'a> Archive<'a> {
    pub fn new(kind: Kind) -> Self {
        let mut archive = Self::default();
        archive.metadata.insert("kind".into(), kind.name.into());
        archive.put("format_version", &kind.version);
        archive
    }

    /// Adds metadata as JSON.
    pub fn put(&mut self, name: &str, value: &impl serde::Serialize) {
        self.metadata.insert(name.into(), serde_json::to_string(value).expect("it is plain data"));
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> std::result::Result<T, Fault> {
        let text = self.metadata.get(name).ok_or_else(|| format!("it has no {name}"))?;
        serde_json::from_str(text).map_err(|error| format!("its {name} is not valid: {error}"))
    }

    pub fn put_weights(&mut self, prefix: &str, specs: &[TensorSpec], weights: &'a Weights) {
        for (spec, (_, values)) in specs.iter().zip(&weights.0) {
            let values =
                Values::Weights(values.as_slice().expect("weights are in row order").into());
            self.tensors.insert(format!("{prefix}{}", spec.name), (spec.shape.clone(), values));
        }
    }

    pub fn take_weights(
        &mut self,
        prefix: &str,
        specs: &[TensorSpec],
    ) -> std::result::Result<Weights, Fault> {
        let take = |spec: &TensorSpec| match self.tensors.remove(&format!("{prefix}{}", spec.name))
        {
            Some((shape, Values::Weights(values))) if shape == spec.shape => {
                let values = Array2::from_shape_vec(spec.dim(), values.into_owned());
                Ok((spec.name.clone(), values.expect("the shapes are equal")))
            }
            _ => Err(format!("it has no tensor {} of shape {:?}", spec.name, spec.shape)),
        };
        specs.iter().map(take).collect::<std::result::Result<_, _>>().map(Weights)
    }

    pub fn put_keys(&mut self, name: String, keys: &'a [u64]) {
        self.tensors.insert(name, (vec![keys.len()], Values::Keys(keys.into())));
    }

    pub fn take_keys(&mut self, name: &str) -> std::result::Result<Vec<u64>, Fault> {
        match self.tensors.remove(name) {
            Some((_, Values::Keys(keys))) if !keys.is_empty() => Ok(keys.into_owned()),
            _ => Err(format!("it has no tensor {name}")),
        }
    }

    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        self.tensors.get(name).map(|(shape, _)| shape.as_slice())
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
        for (name, (shape, values)) in &self.tensors {
            add(name.as_bytes());
            add(&shape.iter().flat_map(|&size| (size as u64).to_le_bytes()).collect::<Vec<_>>());
            add(values.bytes());
        }
        format!("{:08x}", hasher.finalize())
    }

    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let mut header = json!({ "__metadata__": self.metadata });
        header["__metadata__"]["checksum"] = self.checksum().into();
        // Wider values first, so that each tensor is aligned.
        let mut tensors: Vec<_> = self.tensors.iter().collect();
        tensors.sort_by_key(|(_, (_, values))| matches!(values, Values::Weights(_)));
        let mut end = 0;
        for (name, (shape, values)) in &tensors {
            let dtype = if matches!(values, Values::Keys(_)) { Dtype::U64 } else { Dtype::F32 };
            let offsets = [end, end + values.bytes().len()];
            header[name] = json!({ "dtype": dtype, "shape": shape, "data_offsets": offsets });
            end = offsets[1];
        }
        let mut header = header.to_string().into_bytes();
        header.resize(header.len().next_multiple_of(8), b' ');
        out.write_all(&(header.len() as u64).to_le_bytes())?;
        out.write_all(&header)?;
        tensors.iter().try_for_each(|(_, (_, values))| out.write_all(values.bytes()))
    }

    /// Whether the metadata is small enough for the format, however it is escaped.
    pub fn fits(&self) -> bool {
        (json!(self.metadata).to_string().len() as u64) < MAX_HEADER_BYTES * 9 / 10
    }

    /// Replaces the file at `path` in one step, or leaves it as it was.
    pub fn save(&self, path: &Path) -> Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
        let write = || {
            // `File::create_new` gives the permissions of any new file, not a temporary one's.
            let mut file = tempfile::Builder::new()
                .make_in(folder.unwrap_or(Path::new(".")), |path| File::create_new(path))?;
            let mut out = BufWriter::new(file.as_file_mut());
            self.write(&mut out)?;
            out.into_inner()?.sync_all()?;
            file.persist(path).map(drop).map_err(io::Error::from)
        };
        write().map_err(Error::io(path))
    }

    /// Reads a file, and hands its content to `decode`.
    pub fn load<T>(
        path: &Path,
        kind: Kind,
        decode: impl FnOnce(Self) -> std::result::Result<T, Fault>,
    ) -> Result<T> {
        let file = File::open(path).map_err(Error::io(path))?;
        let length = file.metadata().map_err(Error::io(path))?.len();
        Self::read(file, length, kind)
            .and_then(decode)
            .map_err(|message| Error::Model { path: path.into(), message })
    }

    /// Allocates no more than the `length` of the input.
    pub fn read(mut input: impl Read, length: u64, kind: Kind) -> std::result::Result<Self, Fault> {
        let foreign = || format!("it is not a {} file", kind.name);
        let cut = || format!("it is cut short, at {length} bytes; copy or download it again");
        let altered = || "it is damaged or was altered: its checksum does not match".to_owned();

        let mut start = [0; 9];
        input.read_exact(&mut start).map_err(|_| foreign())?;
        let [size @ .., first] = start;
        let size = u64::from_le_bytes(size);
        if first != b'{' || !(1..=MAX_HEADER_BYTES).contains(&size) {
            return Err(foreign());
        }
        let rest = length.checked_sub(8 + size).ok_or_else(cut)?;
        let mut header = vec![b'{'; size as usize];
        input.read_exact(&mut header[1..]).map_err(|error| error.to_string())?;
        let header: Metadata = serde_json::from_slice(&header)
            .map_err(|_| format!("{}, or its header is damaged", foreign()))?;

        let mut archive = Self::default();
        archive.metadata.extend(header.metadata().clone().unwrap_or_default());
        if archive.metadata.get("kind").is_none_or(|name| name != kind.name) {
            return Err(foreign());
        }
        let version: u32 = archive.get("format_version")?;
        if version > kind.version {
            return Err(format!(
                "it has format version {version}, and this program reads up to {}; upgrade bilstm-crf",
                kind.version
            ));
        }

        let mut tensors: Vec<_> = header.tensors().into_iter().collect();
        tensors.sort_by_key(|(_, info)| info.data_offsets);
        if tensors.last().map_or(0, |(_, info)| info.data_offsets.1) as u64 > rest {
            return Err(cut());
        }
        let mut end = 0;
        for (name, info) in tensors {
            let bytes = info.data_offsets.1.checked_sub(end).ok_or_else(altered)?;
            let values = match info.dtype {
                Dtype::F32 => Values::Weights(
                    read_values(&mut input, bytes, &info.shape).ok_or_else(altered)?.into(),
                ),
                Dtype::U64 => Values::Keys(
                    read_values(&mut input, bytes, &info.shape).ok_or_else(altered)?.into(),
                ),
                _ => return Err(altered()),
            };
            archive.tensors.insert(name, (info.shape.clone(), values));
            end += bytes;
        }
        let stated = archive.metadata.remove("checksum");
        if end as u64 != rest || stated != Some(archive.checksum()) {
            return Err(altered());
        }
        Ok(archive)
    }
}

fn read_values<T: bytemuck::Pod>(
    input: &mut impl Read,
    bytes: usize,
    shape: &[usize],
) -> Option<Vec<T>> {
    let expected =
        shape.iter().try_fold(size_of::<T>(), |product, &size| product.checked_mul(size));
    let mut values =
        vec![T::zeroed(); expected.filter(|&expected| expected == bytes)? / size_of::<T>()];
    input.read_exact(bytemuck::cast_slice_mut(&mut values)).ok()?;
    Some(values)
}
