//! The weights in a Hugging Face folder: one safetensors file or several shards, in F32, F16 or
//! BF16. Only the tensors that are asked for are read.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use serde::Deserialize;

use super::tensors::Fault;

pub(super) const WEIGHTS: &str = "model.safetensors";
pub(super) const INDEX: &str = "model.safetensors.index.json";
/// The format's own limit on its table of contents, in bytes.
const MAX_HEADER: u64 = 100_000_000;

pub(crate) struct TensorFiles {
    folder: PathBuf,
    tensors: BTreeMap<String, Place>,
}

struct Place {
    file: String,
    /// Where the tensor starts in the file.
    start: u64,
    info: TensorInfo,
}

/// The names of the files that hold the weights of `folder`. Shards may be missing.
pub(super) fn weight_files(folder: &Path) -> Result<BTreeSet<String>, Fault> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }

    if folder.join(WEIGHTS).exists() {
        return Ok([WEIGHTS.to_owned()].into());
    }
    if !folder.join(INDEX).exists() {
        return Err(format!(
            "a model's folder must hold `{WEIGHTS}`, or its shards; if it has `pytorch_model.bin`, \
             load that with `transformers` and call `save_pretrained`"
        ));
    }
    let index = fs::read(folder.join(INDEX)).map_err(|cause| format!("{INDEX}: {cause}"))?;
    let index: Index =
        serde_json::from_slice(&index).map_err(|cause| format!("{INDEX}: {cause}"))?;
    let shards: BTreeSet<String> = index.weight_map.into_values().collect();
    match shards.iter().find(|shard| Path::new(shard).file_name() != Some(shard.as_ref())) {
        Some(shard) => Err(format!("{INDEX} names {shard:?}, which is not a file beside it")),
        None => Ok(shards),
    }
}

impl TensorFiles {
    pub fn open(folder: &Path) -> Result<Self, Fault> {
        let mut files = Self { folder: folder.to_owned(), tensors: BTreeMap::new() };
        for file in weight_files(folder)? {
            files.add(&file).map_err(|fault| format!("{file}: {fault}"))?;
        }
        Ok(files)
    }

    fn add(&mut self, name: &str) -> Result<(), Fault> {
        let foreign = |cause: &dyn std::error::Error| {
            format!("this is not a whole safetensors file; download it again ({cause})")
        };
        let file = File::open(self.folder.join(name)).map_err(|cause| cause.to_string())?;
        let length = file.metadata().map_err(|cause| cause.to_string())?.len();
        let mut file = BufReader::new(file);
        let mut header_size = [0; 8];
        file.read_exact(&mut header_size).map_err(|cause| foreign(&cause))?;
        let header_size = u64::from_le_bytes(header_size).min(MAX_HEADER);
        // This also checks each tensor's offsets against its shape.
        let contents: Metadata =
            serde_json::from_reader(file.take(header_size)).map_err(|cause| foreign(&cause))?;
        let data = 8 + header_size;
        if data.saturating_add(contents.data_len() as u64) > length {
            return Err("the file is cut short; download it again".into());
        }
        for (tensor, info) in contents.tensors() {
            let start = data + info.data_offsets.0 as u64;
            self.tensors.insert(tensor, Place { file: name.to_owned(), start, info: info.clone() });
        }
        Ok(())
    }

    /// The first name, in sorted order, that has this ending.
    pub fn name_ending_in(&self, ending: &str) -> Option<&str> {
        self.tensors.keys().map(String::as_str).find(|name| name.ends_with(ending))
    }

    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        self.tensors.get(name).map(|place| place.info.shape.as_slice())
    }

    /// A reader of the values of a tensor, in row order.
    pub fn reader(&self, name: &str) -> Result<TensorReader, Fault> {
        let place = self.tensors.get(name).ok_or_else(|| format!("it has no tensor {name}"))?;
        let dtype = place.info.dtype;
        if !matches!(dtype, Dtype::F32 | Dtype::F16 | Dtype::BF16) {
            return Err(format!("expected {name} in F32, F16 or BF16, found {dtype}"));
        }
        let failed = |cause: io::Error| format!("{}: {cause}", place.file);
        let mut file = File::open(self.folder.join(&place.file)).map_err(failed)?;
        file.seek(SeekFrom::Start(place.start)).map_err(failed)?;
        Ok(TensorReader { file: BufReader::with_capacity(1 << 16, file), dtype })
    }
}

pub(crate) struct TensorReader {
    file: BufReader<File>,
    dtype: Dtype,
}

impl TensorReader {
    /// Fills `values` with the next ones of the tensor.
    pub fn read(&mut self, values: &mut [f32]) -> Result<(), Fault> {
        let read = match self.dtype {
            Dtype::F16 => self.read_halves::<f16>(values),
            Dtype::BF16 => self.read_halves::<bf16>(values),
            _ => self.file.read_exact(bytemuck::cast_slice_mut(values)),
        };
        read.map_err(|cause| format!("its weights cannot be read: {cause}"))
    }

    fn read_halves<H: bytemuck::Pod>(&mut self, values: &mut [f32]) -> io::Result<()>
    where
        [H]: HalfFloatSliceExt,
    {
        let mut halves = vec![H::zeroed(); values.len()];
        self.file.read_exact(bytemuck::cast_slice_mut(&mut halves))?;
        halves[..].convert_to_f32_slice(values);
        Ok(())
    }
}
