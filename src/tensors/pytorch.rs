//! Where the tensors lie in a file that `torch.save` made of a state dictionary. A pickle describes
//! each one as a view of a *storage*, a run of values that lies elsewhere in the file.
//!
//! | Format | Layout |
//! |---|---|
//! | Since PyTorch 1.6 | A zip with no compression: `NAME/data.pkl`, and each storage as `NAME/data/KEY` |
//! | Before | Three pickles about the format; the dictionary; the storages' keys; and each storage after its length |

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek};
use std::ops::Range;

use safetensors::Dtype;
use zip::{CompressionMethod, ZipArchive};

use super::location::TensorLocation;
use super::pickle::{Id, Object, Pickle};

const ZIP: &[u8] = b"PK\x03\x04";
/// The number that the first pickle of the older format holds, after its protocol and any frame.
const MAGIC: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
const MAX_AXES: usize = 8;

/// The bytes of each storage in the file, by its key.
type Storages = BTreeMap<String, Range<u64>>;

/// `None` if the file has neither format. Whatever is not a tensor is passed over.
pub(super) fn locate_tensors(
    file: &mut (impl BufRead + Seek),
) -> io::Result<Option<Vec<(String, TensorLocation)>>> {
    let head = file.fill_buf()?;
    let (pickle, storages) = if head.starts_with(ZIP) {
        read_zip(file)?
    } else if head.windows(MAGIC.len()).take(12).any(|bytes| bytes == MAGIC) {
        read_pickles(file)?
    } else {
        return Ok(None);
    };
    let located = |&[key, value]: &[Id; 2]| {
        let name = pickle.text(key).filter(|name| name.len() < 1000)?;
        Some((name.to_owned(), locate(&pickle, value, &storages)?))
    };
    Ok(Some(pickle.items(pickle.root).as_chunks().0.iter().filter_map(located).collect()))
}

fn read_zip(file: impl Read + Seek) -> io::Result<(Pickle, Storages)> {
    let mut zip = ZipArchive::new(file)?;
    let mut pickle = None;
    let mut storages = Storages::new();
    for index in 0..zip.len() {
        let entry = zip.by_index_raw(index)?;
        if entry.compression() != CompressionMethod::Stored {
            return Err(invalid("it is compressed, which `torch.save` never does"));
        }
        let name = entry.name().split_once('/').map_or("", |(_, name)| name).to_owned();
        if let Some(key) = name.strip_prefix("data/") {
            let start = entry.data_start();
            storages.insert(key.to_owned(), start..start.saturating_add(entry.size()));
        } else if name == "data.pkl" {
            pickle = Some(Pickle::read(&mut BufReader::new(entry))?);
        } else if name == "byteorder" && io::read_to_string(entry.take(8))? != "little" {
            return Err(invalid("it was saved on a big-endian machine"));
        }
    }
    Ok((pickle.ok_or_else(|| invalid("it is a zip with no data.pkl"))?, storages))
}

fn read_pickles(file: &mut (impl BufRead + Seek)) -> io::Result<(Pickle, Storages)> {
    for _magic_version_and_system in 0..3 {
        Pickle::read(file)?;
    }
    let (pickle, keys) = (Pickle::read(file)?, Pickle::read(file)?);
    let described = (0..pickle.objects.len()).filter_map(|id| storage(&pickle, id));
    let dtypes: BTreeMap<&str, Dtype> = described.collect();

    let mut storages = Storages::new();
    for &key in keys.items(keys.root) {
        let known = keys.text(key).and_then(|key| dtypes.get_key_value(key));
        let (&key, dtype) = known.ok_or_else(|| invalid("it has values of an unknown type"))?;
        let mut count = [0; 8];
        file.read_exact(&mut count)?;
        let bytes = i64::from_le_bytes(count).saturating_mul(dtype.bitsize() as i64 / 8);
        let start = file.stream_position()?;
        file.seek_relative(bytes)?;
        storages.insert(key.to_owned(), start..file.stream_position()?);
    }
    Ok((pickle, storages))
}

/// The key and the type of a storage, which is `("storage", class, key, device, length)`.
fn storage(pickle: &Pickle, id: Id) -> Option<(&str, Dtype)> {
    let Object::Persistent(description) = pickle.objects[id] else { return None };
    let &[_, class, key, ..] = pickle.items(description) else { return None };
    let dtype = match pickle.text(class)?.rsplit('.').next()? {
        "FloatStorage" => Dtype::F32,
        "HalfStorage" => Dtype::F16,
        "BFloat16Storage" => Dtype::BF16,
        "DoubleStorage" => Dtype::F64,
        "LongStorage" => Dtype::I64,
        "IntStorage" => Dtype::I32,
        "ShortStorage" => Dtype::I16,
        "CharStorage" => Dtype::I8,
        "ByteStorage" => Dtype::U8,
        "BoolStorage" => Dtype::BOOL,
        _ => return None,
    };
    Some((pickle.text(key).filter(|key| key.len() < 100)?, dtype))
}

/// A tensor is `_rebuild_tensor_v2(storage, offset, shape, strides, ...)`, and must fit its storage.
fn locate(pickle: &Pickle, id: Id, storages: &Storages) -> Option<TensorLocation> {
    let call = match pickle.call(id)? {
        ("torch._utils._rebuild_parameter", &[tensor, ..]) => pickle.call(tensor)?,
        call => call,
    };
    let ("torch._utils._rebuild_tensor_v2", &[values, offset, shape, strides, ..]) = call else {
        return None;
    };
    let counts = |id| {
        let items = Some(pickle.items(id)).filter(|items| items.len() <= MAX_AXES)?;
        items.iter().map(|&item| pickle.count(item)).collect::<Option<Vec<usize>>>()
    };
    let (shape, strides) = (counts(shape)?, counts(strides)?);
    let (key, dtype) = storage(pickle, values)?;

    // `span` is the distance from its first value to just after its last.
    let (mut count, mut span, mut is_in_row_order) = (1_usize, 1_usize, true);
    for (&size, &stride) in shape.iter().zip(&strides).rev() {
        is_in_row_order &= size == 1 || stride == count;
        count = count.checked_mul(size)?;
        span = span.checked_add(size.checked_sub(1)?.checked_mul(stride)?)?;
    }
    let storage = storages.get(key)?;
    let bytes = |values: usize| (values as u64).checked_mul(dtype.bitsize() as u64 / 8);
    let start = storage.start.checked_add(bytes(pickle.count(offset)?)?)?;
    let end = start.checked_add(bytes(span)?)?;
    let fits = shape.len() == strides.len() && count <= span && end <= storage.end;
    let strides = (!is_in_row_order).then_some(strides);
    fits.then_some(TensorLocation { bytes: start..end, dtype, shape, strides })
}

fn invalid(cause: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, cause)
}
