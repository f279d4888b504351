//! The weights of somebody else's model, in safetensors or PyTorch files. Only the tensors that are
//! asked for are read.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Seek};
use std::path::Path;
use std::sync::Arc;

use safetensors::Dtype;

use super::Fault;
use super::header::Header;
use super::location::{TensorLocation, TensorReader};
use super::pytorch;

#[derive(Default)]
pub(crate) struct TensorFiles(BTreeMap<String, (Arc<Path>, TensorLocation)>);

impl TensorFiles {
    /// Lists the tensors of one more file, and checks that it is long enough for them.
    pub fn add(&mut self, path: &Path) -> Result<(), Fault> {
        let tensors = locate_tensors(path).map_err(|cause| match cause.kind() {
            ErrorKind::UnexpectedEof => "it is cut short".into(),
            _ => cause.to_string(),
        })?;
        let path = Arc::from(path);
        self.0.extend(tensors.into_iter().map(|(name, at)| (name, (Arc::clone(&path), at))));
        Ok(())
    }

    /// The first name, in sorted order, that has this ending.
    pub fn name_ending_in(&self, ending: &str) -> Option<&str> {
        self.0.keys().map(String::as_str).find(|name| name.ends_with(ending))
    }

    pub fn shape(&self, name: &str) -> Option<&[usize]> {
        self.0.get(name).map(|(_, location)| location.shape.as_slice())
    }

    pub fn reader(&self, name: &str) -> Result<TensorReader, Fault> {
        let (path, location) =
            self.0.get(name).ok_or_else(|| format!("it has no tensor {name}"))?;
        if !matches!(location.dtype, Dtype::F32 | Dtype::F16 | Dtype::BF16) {
            return Err(format!("expected {name} in F32, F16 or BF16, found {}", location.dtype));
        }
        location.open(path).map_err(|cause| format!("its tensor {name} cannot be read: {cause}"))
    }
}

fn locate_tensors(path: &Path) -> io::Result<Vec<(String, TensorLocation)>> {
    let mut file = BufReader::new(File::open(path)?);
    let tensors = match pytorch::locate_tensors(&mut file)? {
        Some(tensors) => tensors,
        None => locate_safetensors(&mut file)?,
    };
    let length = file.get_ref().metadata()?.len();
    if tensors.iter().any(|(_, location)| location.bytes.end > length) {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(tensors)
}

fn locate_safetensors(file: &mut BufReader<File>) -> io::Result<Vec<(String, TensorLocation)>> {
    let foreign = || io::Error::other("it is neither a safetensors nor a PyTorch file");
    let header = Header::read(file)?.ok_or_else(foreign)?;
    let data = file.stream_position()?;
    let located = header.tensors.into_iter().map(|(name, info)| {
        let [start, end] =
            <[usize; 2]>::from(info.data_offsets).map(|at| data.saturating_add(at as u64));
        (
            name,
            TensorLocation {
                bytes: start..end,
                dtype: info.dtype,
                shape: info.shape,
                strides: None,
            },
        )
    });
    Ok(located.collect())
}
