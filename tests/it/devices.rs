//! Finding the GPU's libraries, on the stand-in driver that `.ci/cuda` builds and names in
//! `BILSTM_CRF_STAND_IN`.
#![cfg(target_os = "linux")]

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::folder::Folder;

const CUDA_12_DRIVER: (&str, &str) = ("STAND_IN_DRIVER_VERSION", "12040");
const PACKAGES: &str = "venv/lib/python3.12/site-packages";

/// A machine that has the driver, and only the libraries that a test installs.
struct Machine(Folder);

impl Machine {
    fn new() -> Self {
        let machine = Self(Folder::new());
        machine.install("libcuda.so", "system");
        // The stand-in compiler needs g++, but the Python beside that may have NVIDIA's packages.
        fs::create_dir_all(machine.0.path("tools/bin")).unwrap();
        let path = env::var_os("PATH").unwrap();
        for tool in ["g++", "as", "ld"] {
            let mut candidates = env::split_paths(&path).map(|folder| folder.join(tool));
            let found = candidates.find(|candidate| candidate.is_file()).unwrap();
            symlink(found, machine.0.path("tools/bin").join(tool)).unwrap();
        }
        machine
    }

    fn install(&self, library: &str, folder: &str) {
        let stand_in = PathBuf::from(env::var_os("BILSTM_CRF_STAND_IN").expect("run .ci/cuda"));
        fs::create_dir_all(self.0.path(folder)).unwrap();
        symlink(stand_in.join(library), self.0.path(folder).join(library)).unwrap();
    }

    fn install_toolkit(&self, major: u32, folder: &str) {
        self.install(&format!("libnvrtc.so.{major}"), folder);
        self.install(&format!("libcublas.so.{major}"), folder);
    }

    fn eval(&self, device: &str) -> Command {
        let mut command = self.0.command(&format!("eval model test.conll --device {device}"));
        command.env_clear();
        command.env("LD_LIBRARY_PATH", self.0.path("system"));
        command.env("PATH", self.0.path("tools/bin"));
        command.env("HOME", self.0.path("home"));
        command.env("CUDA_HOME", self.0.path("toolkit"));
        command.env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("kernels"));
        command
    }

    /// The scores must be the CPU's.
    #[track_caller]
    fn assert_works(&self, command: &mut Command) {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let on_cpu = self.0.output("eval model test.conll", "");
        assert_eq!(String::from_utf8(output.stdout).unwrap(), on_cpu);
    }
}

#[track_caller]
fn assert_refused(command: &mut Command, advice: &str) {
    let output = command.output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && message.contains(advice), "{message}");
}

#[test]
#[ignore = "needs .ci/cuda"]
fn stand_in_a_cuda_12_driver_or_a_volta_card_takes_cuda_12() {
    let machine = Machine::new();
    let advice = "pip install --upgrade nvidia-cuda-nvrtc-cu12 nvidia-cublas-cu12";
    machine.install_toolkit(13, "system");
    machine.assert_works(&mut machine.eval("cuda"));
    assert_refused(machine.eval("cuda").envs([CUDA_12_DRIVER]), advice);
    assert_refused(&mut machine.eval("cuda:1"), advice);

    machine.install_toolkit(12, "system");
    machine.assert_works(machine.eval("cuda").envs([CUDA_12_DRIVER]));
    machine.assert_works(&mut machine.eval("cuda:1"));
}

#[test]
#[ignore = "needs .ci/cuda"]
fn stand_in_libraries_are_found_where_pip_and_the_toolkit_put_them() {
    let machine = Machine::new();
    let venv = [("VIRTUAL_ENV", machine.0.path("venv"))];
    assert_refused(&mut machine.eval("cuda"), r#""nvidia-cuda-nvrtc==13.*" "nvidia-cublas==13.*""#);

    machine.install_toolkit(13, &format!("{PACKAGES}/nvidia/cu13/lib"));
    machine.assert_works(machine.eval("cuda").envs(venv.clone()));
    machine.assert_works(machine.eval("cuda").env("PYTHONPATH", machine.0.path(PACKAGES)));
    let path = env::join_paths(["venv/bin", "tools/bin"].map(|folder| machine.0.path(folder)));
    machine.assert_works(machine.eval("cuda").env("PATH", path.unwrap()));

    machine.install("libnvrtc.so.12", &format!("{PACKAGES}/nvidia/cuda_nvrtc/lib"));
    assert_refused(machine.eval("cuda:1").envs(venv.clone()), "needs cuBLAS");
    machine.install("libcublas.so.12", &format!("{PACKAGES}/nvidia/cublas/lib"));
    machine.assert_works(machine.eval("cuda:1").envs(venv));

    machine.install_toolkit(12, "toolkit/lib64");
    machine.assert_works(&mut machine.eval("cuda"));
}

#[test]
#[ignore = "needs .ci/cuda"]
fn stand_in_an_old_driver_and_a_missing_card_are_named() {
    let machine = Machine::new();
    let old = [("STAND_IN_DRIVER_VERSION", "11080")];
    assert_refused(machine.eval("cuda").envs(old), "supports CUDA 11.8, and 12.0 or later");
    assert_refused(&mut machine.eval("cuda:2"), "there is no cuda:2");
}
