use std::fs;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tempfile::NamedTempFile;

use super::pickle::{Object, Pickle};
use super::{Fault, TensorFiles};

/// `tests/weights/make.py` wrote them.
const PYTORCH_FILES: [&[u8]; 2] = [
    include_bytes!("../../tests/weights/zip.bin"),
    include_bytes!("../../tests/weights/pickles.bin"),
];

const TENSORS: [(&str, &[f32]); 6] = [
    ("plain", &[0., 1., 2., 3., 4., 5.]),
    ("transposed", &[0., 3., 1., 4., 2., 5.]),
    ("last_row", &[3., 4., 5.]),
    ("half", &[0., 3., 1., 4., 2., 5.]),
    ("brain", &[0., 1., 2., 3., 4., 5.]),
    ("parameter", &[0., 2., 4., 6., 8., 10.]),
];

fn read(bytes: &[u8], name: &str) -> Result<Vec<f32>, Fault> {
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let mut files = TensorFiles::default();
    files.add(file.path())?;
    let mut reader = files.reader(name)?;
    let mut values = vec![0.0; files.shape(name).unwrap().iter().product()];
    reader.read(&mut values)?;
    Ok(values)
}

#[test]
fn both_of_pytorchs_formats_give_their_views_in_row_order() {
    for bytes in PYTORCH_FILES {
        for (name, expected) in TENSORS {
            assert_eq!(read(bytes, name).unwrap(), expected, "{name}");
        }
        assert!(read(bytes, "ids").unwrap_err().contains("found I64"));
        assert!(read(bytes, "call").unwrap_err().contains("no tensor call"));
    }
}

#[test]
fn a_damaged_pytorch_file_gives_values_or_an_error() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for bytes in PYTORCH_FILES {
        let mut refused = 0;
        for _ in 0..1000 {
            let mut damaged = bytes.to_vec();
            for _ in 0..3 {
                damaged[rng.random_range(0..bytes.len())] = rng.random();
            }
            refused += usize::from(read(&damaged, TENSORS[rng.random_range(0..6)].0).is_err());
        }
        assert!((200..990).contains(&refused), "{refused}");
        for length in (0..bytes.len()).step_by(7) {
            assert!(read(&bytes[..length], "plain").is_err(), "{length}");
        }
    }
}

#[test]
fn a_pickle_may_be_deep_but_not_endless() {
    let nested = |depth| [&b"N"[..], &vec![0x85; depth], b"."].concat();
    assert_eq!(Pickle::read(&mut &nested(100_000)[..]).unwrap().objects.len(), 100_001);
    assert!(Pickle::read(&mut &nested(5_000_000)[..]).is_err());
    let negative = Pickle::read(&mut &b"\x8a\x02\x00\xff."[..]).unwrap();
    assert_eq!(negative.objects, [Object::Integer(-256)]);
}
