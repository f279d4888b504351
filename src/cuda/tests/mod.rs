//! Tests of the host code. They need a GPU or the stand-in for one; see `docs/cuda.md`.

mod planted_faults;
mod products;
mod ptx;

use std::io::{self, Write};
use std::{env, fs, thread};

use super::compile::{machine_code, nvrtc_version};
use super::kernels::ProductKernels;
use super::staging::SLOT_BYTES;
use super::{Card, Grid, Stream};

/// Whether kernels can run here. If not, the calling test has been reported as skipped.
pub(crate) fn is_available() -> bool {
    match Card::get().and_then(|_| nvrtc_version()).and_then(|_| Stream::new()?.load_blas()) {
        Ok(()) => true,
        Err(_) if Card::get().is_err() => skip("there is no GPU; .ci/cuda runs it without one"),
        Err(error) => skip(&error.to_string()),
    }
}

/// Says, past the test harness's capture, that a test cannot run; or fails, if all must.
fn skip(reason: &str) -> bool {
    assert!(env::var_os("BILSTM_CRF_REQUIRE_CUDA").is_none(), "the test cannot run: {reason}");
    let line = format!("SKIPPED {}: {reason}\n", thread::current().name().unwrap_or("a test"));
    io::stderr().write_all(line.as_bytes()).unwrap();
    false
}

fn is_stand_in() -> bool {
    nvrtc_version().is_ok_and(|(major, _)| major == 0)
}

#[test]
fn arrays_of_any_size_come_back_as_they_were_sent() {
    if !is_available() {
        return;
    }
    let slot = SLOT_BYTES / 4;
    let lens = [0, 1, 7, slot - 20, 30, slot, slot + 1, 20 * slot + 3, 5];
    let arrays = lens.map(|len| (0..len).map(|i| (i * 31 + len) as u32).collect::<Vec<_>>());
    let mut stream = Stream::new().unwrap();
    for order in [arrays.iter().collect::<Vec<_>>(), arrays.iter().rev().collect()] {
        stream.begin().unwrap();
        let copies: Vec<_> = order.iter().map(|array| stream.send(array).unwrap()).collect();
        for (copy, array) in copies.into_iter().zip(order) {
            assert!(stream.download(copy, array.len()).unwrap() == *array, "{}", array.len());
        }
    }
}

#[test]
fn a_full_gpu_is_an_error_and_leaves_the_stream_usable() {
    if !is_available() {
        return;
    }
    let mut stream = Stream::new().unwrap();
    let message = stream.scratch::<u8>(2_000_000_000_000).err().unwrap().to_string();
    assert!(message.starts_with("CUDA could not get 2000000 MB of GPU memory"), "{message}");
    assert!(message.contains("smaller batches"), "{message}");

    stream.begin().unwrap();
    let (matrix, bias) = (stream.zeros(2, 2).unwrap(), stream.send(&[1.0, 2.0]).unwrap());
    ProductKernels::load("").unwrap().add_bias(&mut stream, Grid::over(4), bias, matrix).unwrap();
    assert_eq!(stream.download(matrix.data, 4).unwrap(), [1.0, 2.0, 1.0, 2.0]);
}

#[test]
fn the_cache_is_read_back_and_a_damaged_file_is_replaced() {
    if !is_available() {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let source = "#include \"common.cuh\"\nKERNEL one(float* x) { *x = 1.0f; }";
    let capability = Card::get().unwrap().capability;
    let compile = || machine_code(source, capability, Some(folder.path())).unwrap();
    let code = compile();
    let file = fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();

    fs::write(&file, [&b"kept"[..], &crc32fast::hash(b"kept").to_le_bytes()].concat()).unwrap();
    assert_eq!(compile(), b"kept");
    fs::write(&file, &code[..100]).unwrap();
    assert_eq!(compile().len(), code.len());
    assert_eq!(fs::read(&file).unwrap().len(), code.len() + 4);

    let unwritable = file.join("below-a-file");
    assert_eq!(machine_code(source, capability, Some(&unwritable)).unwrap().len(), code.len());
}
