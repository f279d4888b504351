//! Finding an NVRTC and a cuBLAS that fit the driver and the card, wherever they were installed.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{env, fs, mem};

use libloading::Library;

use super::cache::lock;
use crate::error::{Error, Result};

/// CUDA 13 dropped the cards before Turing.
const OLDEST_CARD_OF_CUDA_13: u32 = 75;

static PACKAGE_FOLDERS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Adds folders of Python packages, such as `sys.path`, to those in which NVRTC and cuBLAS are
/// looked for.
pub fn search_packages_in(folders: Vec<PathBuf>) {
    lock(&PACKAGE_FOLDERS).extend(folders);
}

/// A library of the CUDA toolkit.
#[derive(Clone, Copy)]
pub(super) enum Toolkit {
    Nvrtc,
    Cublas,
}

impl Toolkit {
    /// What `bind` makes of the first copy that it accepts, of the newest version that fits.
    pub(super) fn load<T>(
        self,
        driver_major: u32,
        capability: u32,
        bind: impl Fn(&Library) -> Option<T>,
    ) -> Result<T> {
        let majors = fitting_majors(driver_major, capability);
        let folders = self.folders();
        for &major in majors {
            let file = self.file(major, cfg!(windows));
            // A bare name finds what the process has loaded, and then the system's search path.
            let mut paths = vec![PathBuf::from(&file)];
            paths.extend(folders.iter().map(|f| f.join(&file)).filter(|path| path.is_file()));
            for path in paths {
                let opened = self.open(&path, major);
                if let Some(bound) = opened.last().and_then(&bind) {
                    // Its functions are used until the process ends.
                    mem::forget(opened);
                    return Ok(bound);
                }
            }
        }
        Err(self.missing(driver_major, capability))
    }

    /// The libraries that `path` needs from its own folder, and last itself. Empty if it fails.
    fn open(self, path: &Path, major: u32) -> Vec<Library> {
        // SAFETY: these are NVIDIA's libraries, whose initialisers have no preconditions.
        let open = |path: &Path| unsafe { Library::new(path) }.ok();
        let prefix = self.companion_prefix(major, cfg!(windows));
        let companions = entries_starting_with(path.parent().unwrap_or(path), &prefix);
        let mut opened: Vec<_> = companions.iter().filter_map(|path| open(path)).collect();
        let Some(library) = open(path) else { return Vec::new() };
        opened.push(library);
        opened
    }

    fn file(self, major: u32, windows: bool) -> String {
        match (self, windows) {
            (Self::Nvrtc, false) => format!("libnvrtc.so.{major}"),
            (Self::Nvrtc, true) => format!("nvrtc64_{major}0_0.dll"),
            (Self::Cublas, false) => format!("libcublas.so.{major}"),
            (Self::Cublas, true) => format!("cublas64_{major}.dll"),
        }
    }

    /// How the name starts of a library that this one opens by name, and would not find beside it.
    fn companion_prefix(self, major: u32, windows: bool) -> String {
        match (self, windows) {
            (Self::Nvrtc, false) => format!("libnvrtc-builtins.so.{major}"),
            (Self::Nvrtc, true) => format!("nvrtc-builtins64_{major}"),
            (Self::Cublas, false) => format!("libcublasLt.so.{major}"),
            (Self::Cublas, true) => format!("cublasLt64_{major}"),
        }
    }

    /// Where pip, PyTorch, conda and NVIDIA's installer put it.
    fn folders(self) -> Vec<PathBuf> {
        let cuda_12_package = match self {
            Self::Nvrtc => "nvidia/cuda_nvrtc",
            Self::Cublas => "nvidia/cublas",
        };
        let mut roots = Vec::new();
        for packages in package_folders() {
            roots.extend(["nvidia/cu13", cuda_12_package, "torch"].map(|name| packages.join(name)));
        }
        roots.extend(variable_paths("CONDA_PREFIX"));
        let toolkit = env::var_os("CUDA_HOME").or_else(|| env::var_os("CUDA_PATH"));
        roots.push(toolkit.unwrap_or("/usr/local/cuda".into()).into());

        let inner = ["lib", "lib64", "bin", "bin/x86_64", "bin/x64", "Library/bin"];
        roots.iter().flat_map(|root| inner.map(|folder| root.join(folder))).collect()
    }

    fn missing(self, driver_major: u32, capability: u32) -> Error {
        let majors = fitting_majors(driver_major, capability);
        let name = match self {
            Self::Nvrtc => "NVRTC",
            Self::Cublas => "cuBLAS",
        };
        let files: Vec<_> = majors.iter().map(|&major| self.file(major, cfg!(windows))).collect();
        let packages = match majors[0] {
            12 => "nvidia-cuda-nvrtc-cu12 nvidia-cublas-cu12",
            _ => "\"nvidia-cuda-nvrtc==13.*\" \"nvidia-cublas==13.*\"",
        };
        Error::Device(format!(
            "the cuda device needs {name}, and no {} was found that fits this driver (CUDA {}) and \
             GPU (sm_{}): run `pip install --upgrade {packages}`, or install the CUDA {} toolkit",
            files.join(" or "),
            driver_major,
            capability,
            majors[0],
        ))
    }
}

/// The major versions of the toolkit that run on a driver and a card, the newest first.
fn fitting_majors(driver_major: u32, capability: u32) -> &'static [u32] {
    if driver_major >= 13 && capability >= OLDEST_CARD_OF_CUDA_13 { &[13, 12] } else { &[12] }
}

/// The `site-packages` of the Pythons that the user has active, on the path or at home.
fn package_folders() -> Vec<PathBuf> {
    let mut prefixes = variable_paths("VIRTUAL_ENV");
    prefixes.extend(variable_paths("CONDA_PREFIX"));
    let mut program_folders = variable_paths("PATH");
    if let Ok(program) = env::current_exe() {
        program_folders.insert(0, program.with_file_name(""));
    }
    for folder in program_folders {
        prefixes.extend(folder.ancestors().take(2).map(PathBuf::from));
    }
    if let Some(home) = env::home_dir() {
        prefixes.push(home.join(".local"));
    }

    let mut folders = lock(&PACKAGE_FOLDERS).clone();
    folders.extend(variable_paths("PYTHONPATH"));
    for prefix in prefixes {
        folders.push(prefix.join("Lib/site-packages"));
        for python in entries_starting_with(&prefix.join("lib"), "python3") {
            folders.extend([python.join("site-packages"), python.join("dist-packages")]);
        }
    }
    // No library is taken from wherever the program happens to be started.
    folders.retain(|folder| folder.is_absolute() && folder.is_dir());
    folders
}

fn variable_paths(name: &str) -> Vec<PathBuf> {
    let value = env::var_os(name).unwrap_or_default();
    env::split_paths(&value).filter(|path| path.is_absolute()).collect()
}

fn entries_starting_with(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    let matches = |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(prefix);
    let mut paths: Vec<_> = entries.flatten().filter(matches).map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The function `name` of a library that stays loaded.
///
/// # Safety
///
/// `F` must be the function's type.
pub(super) unsafe fn function<F: Copy>(library: &Library, name: &str) -> Option<F> {
    // SAFETY: the caller vouches for the type.
    let symbol = unsafe { library.get::<F>(name) };
    symbol.ok().map(|symbol| *symbol)
}

/// Declares a struct of pointers to C functions of a library, and `bind`, which looks them up.
macro_rules! functions {
    (struct $name:ident -> $status:ty; $(fn $function:ident($($type:ty),* $(,)?);)*) => {
        #[allow(non_snake_case, reason = "they are the library's names")]
        struct $name {
            $($function: unsafe extern "C" fn($($type),*) -> $status,)*
        }

        impl $name {
            fn bind(library: &libloading::Library) -> Option<Self> {
                use $crate::cuda::libraries::function;
                // SAFETY: the types are those of the library's header.
                unsafe { Some(Self { $($function: function(library, stringify!($function))?,)* }) }
            }
        }
    };
}

pub(super) use functions;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_toolkit_is_no_newer_than_the_driver_and_knows_the_card() {
        assert_eq!(fitting_majors(12, 90), [12]);
        assert_eq!(fitting_majors(13, 70), [12]);
        assert_eq!(fitting_majors(13, 75), [13, 12]);
        assert_eq!(fitting_majors(14, 120), [13, 12]);
    }

    #[test]
    fn windows_has_its_own_file_names() {
        assert_eq!(Toolkit::Nvrtc.file(12, true), "nvrtc64_120_0.dll");
        assert_eq!(Toolkit::Nvrtc.file(13, true), "nvrtc64_130_0.dll");
        assert_eq!(Toolkit::Cublas.file(12, true), "cublas64_12.dll");
    }
}
