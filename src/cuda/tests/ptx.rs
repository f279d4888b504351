//! The real NVRTC compiles every kernel, and each launch function passes what its kernel takes.

use std::collections::BTreeMap;

use libloading::Library;

use crate::cuda::kernels::*;
use crate::cuda::launch::Signature;
use crate::cuda::libraries::{Toolkit, function};
use crate::cuda::network::plan::{Plan, define_cell};
use crate::cuda::nvrtc::Nvrtc;
use crate::cuda::transformer::defines;
use crate::model::architecture::Cell;
use crate::transformer::Activation;

/// Each kernel's parameters, spelled like `u32`, `f32` or `b8[24] align 8`.
type Parameters = BTreeMap<String, Vec<String>>;

fn in_ptx(ptx: &str) -> Parameters {
    let parameter = |text: &str| {
        let words: Vec<_> = text.split_whitespace().collect();
        match words[..] {
            [".param", ".align", align, ".b8", name] => {
                format!("b8{} align {align}", &name[name.find('[').unwrap()..])
            }
            [".param", kind, ..] => kind[1..].to_owned(),
            _ => panic!("unknown parameter: {text}"),
        }
    };
    let entry = |text: &str| {
        let (name, rest) = text.split_once('(').unwrap();
        (name.to_owned(), rest.split_once(')').unwrap().0.split(',').map(parameter).collect())
    };
    ptx.split(".entry ").skip(1).map(entry).collect()
}

fn on_host(signatures: &[Signature]) -> Parameters {
    let argument = |&(name, size, align): &(&str, usize, usize)| match size {
        _ if name == "f32" => name.to_owned(),
        4 | 8 => format!("u{}", 8 * size),
        _ => format!("b8[{size}] align {align}"),
    };
    let entry = |(name, arguments): &Signature| {
        (name.to_string(), arguments.iter().map(argument).collect())
    };
    signatures.iter().map(entry).collect()
}

fn compiles_for(capability: u32, shared_bytes: usize) {
    let bind = |library: &Library| {
        // SAFETY: these two have the types of the pair for any other output.
        let ptx_functions =
            unsafe { (function(library, "nvrtcGetPTXSize")?, function(library, "nvrtcGetPTX")?) };
        Some((Nvrtc::bind(library, capability)?, ptx_functions))
    };
    let (nvrtc, (ptx_size, read_ptx)) = Toolkit::Nvrtc.load(13, capability, bind).unwrap();
    let mut files = vec![
        (String::new(), CrfKernels::SOURCE, CrfKernels::SIGNATURES),
        (String::new(), PaddedKernels::SOURCE, PaddedKernels::SIGNATURES),
        (defines(64, Activation::Gelu), TransformerKernels::SOURCE, TransformerKernels::SIGNATURES),
        (String::new(), LayerKernels::SOURCE, LayerKernels::SIGNATURES),
        (String::new(), ProductKernels::SOURCE, ProductKernels::SIGNATURES),
        (String::new(), TableKernels::SOURCE, TableKernels::SIGNATURES),
        (String::new(), OptimizerKernels::SOURCE, OptimizerKernels::SIGNATURES),
    ];
    for cell in [Cell::Lstm, Cell::Gru, Cell::Rnn] {
        files.push((define_cell(cell), StepKernels::SOURCE, StepKernels::SIGNATURES));
    }
    let sizes = [(Cell::Lstm, 128), (Cell::Lstm, 160), (Cell::Gru, 200), (Cell::Rnn, 25)];
    for (cell, hidden) in sizes {
        let defines = Plan::new(cell, hidden, shared_bytes).unwrap().defines();
        files.push((defines, RecurrentKernels::SOURCE, RecurrentKernels::SIGNATURES));
    }
    for (defines, source, signatures) in files {
        let options = [c"--ptxas-options=--warn-on-spills"];
        let program = nvrtc.compile(&(defines.clone() + source), &options).unwrap();
        assert_eq!(program.log().unwrap(), "", "no warning and no spill, with\n{defines}");
        let ptx = program.output(ptx_size, read_ptx).unwrap();
        assert_eq!(in_ptx(&String::from_utf8_lossy(&ptx)), on_host(signatures));
    }
}

#[test]
#[ignore = "needs the real NVRTC 12, which .ci/cuda installs"]
fn every_launch_matches_its_kernel_on_sm_70() {
    compiles_for(70, 96 << 10);
}

#[test]
#[ignore = "needs the real NVRTC 13, which .ci/cuda installs"]
fn every_launch_matches_its_kernel_on_sm_75() {
    compiles_for(75, 64 << 10);
}

#[test]
#[ignore = "needs the real NVRTC 13, which .ci/cuda installs"]
fn every_launch_matches_its_kernel_on_sm_90() {
    compiles_for(90, 227 << 10);
}

#[test]
fn the_comparison_sees_a_wrong_argument() {
    let ptx =
        ".visible .entry add(\n.param .f32 add_param_0,\n.param .align 8 .b8 add_param_1[24]\n)";
    assert_eq!(in_ptx(ptx), on_host(&[("add", &[("f32", 4, 4), ("Matrix", 24, 8)])]));
    assert_ne!(in_ptx(ptx), on_host(&[("add", &[("u32", 4, 4), ("Matrix", 24, 8)])]));
    assert_ne!(in_ptx(ptx), on_host(&[("add", &[("f32", 4, 4), ("Matrix", 32, 8)])]));
    assert_ne!(in_ptx(ptx), on_host(&[("add", &[("f32", 4, 4)])]));
}
