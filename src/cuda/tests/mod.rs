//! Tests of the host code. Those that need a GPU, or the stand-in for one, are ignored unless asked
//! for; see `docs/cuda.md`. The stand-in alone runs those with `stand_in` in their names.

mod contexts;
mod memory;
mod padded;
mod products;
mod ptx;
mod stand_in_faults;
#[cfg(feature = "transformer")]
mod transformer;
mod viterbi;

use std::fs;

use super::card::Card;
use super::nvrtc::Nvrtc;
use super::pool::{Lease, Pool};
use crate::device::Device;

fn card() -> &'static Card {
    Card::of(Device::Cuda).unwrap()
}

fn lease() -> Lease {
    Pool::of(card()).unwrap().lease_for_long().unwrap()
}

#[test]
#[ignore = "needs a GPU, or .ci/cuda"]
fn the_cache_is_read_back_and_a_damaged_file_is_replaced() {
    let folder = tempfile::tempdir().unwrap();
    let source = "#include \"common.cuh\"\nKERNEL one(float* x) { *x = 1.0f; }";
    let nvrtc = Nvrtc::for_card(card()).unwrap();
    let compile = || nvrtc.machine_code(source, Some(folder.path())).unwrap();
    let code = compile();
    let file = fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();

    fs::write(&file, [&b"kept"[..], &crc32fast::hash(b"kept").to_le_bytes()].concat()).unwrap();
    assert_eq!(compile(), b"kept");
    fs::write(&file, &code[..100]).unwrap();
    assert_eq!(compile().len(), code.len());
    assert_eq!(fs::read(&file).unwrap().len(), code.len() + 4);

    let unwritable = file.join("below-a-file");
    assert_eq!(nvrtc.machine_code(source, Some(&unwritable)).unwrap().len(), code.len());
}
