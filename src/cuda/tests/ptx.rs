//! The real NVRTC compiles every kernel, and each launch function passes what its kernel takes.

use std::collections::BTreeMap;

use super::{is_stand_in, skip};
use crate::cuda::compile::{Program, nvrtc_version};
use crate::cuda::kernels::*;
use crate::cuda::launch::Signature;
use crate::cuda::network::plan::{Plan, define_cell};
use crate::model::architecture::Cell;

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
    if nvrtc_version().is_err() || is_stand_in() {
        skip("it needs the real NVRTC; .ci/cuda installs it");
        return;
    }
    let mut files = vec![
        (String::new(), CrfKernels::SOURCE, CrfKernels::SIGNATURES),
        (String::new(), LayerKernels::SOURCE, LayerKernels::SIGNATURES),
        (String::new(), ProductKernels::SOURCE, ProductKernels::SIGNATURES),
        (String::new(), TableKernels::SOURCE, TableKernels::SIGNATURES),
        (String::new(), OptimizerKernels::SOURCE, OptimizerKernels::SIGNATURES),
    ];
    for cell in [Cell::Lstm, Cell::Gru, Cell::Rnn] {
        files.push((define_cell(cell), StepKernels::SOURCE, StepKernels::SIGNATURES));
    }
    let sizes = [(Cell::Lstm, 128), (Cell::Lstm, 275), (Cell::Gru, 200), (Cell::Rnn, 25)];
    for (cell, hidden) in sizes {
        let defines = Plan::new(cell, hidden, shared_bytes).unwrap().defines();
        files.push((defines, RecurrentKernels::SOURCE, RecurrentKernels::SIGNATURES));
    }
    for (defines, source, signatures) in files {
        let options = [c"--ptxas-options=--warn-on-spills"];
        let program = Program::compile(&(defines.clone() + source), capability, &options).unwrap();
        assert_eq!(program.log().unwrap(), "", "no warning and no spill, with\n{defines}");
        assert_eq!(in_ptx(&program.ptx().unwrap()), on_host(signatures));
    }
}

#[test]
fn every_launch_matches_its_kernel_on_sm_75() {
    compiles_for(75, 64 << 10);
}

#[test]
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
