//! Turning a kernel file into machine code with NVRTC, once a machine.

use std::ffi::{CStr, CString, c_char};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs, ptr};

use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};

use super::card::missing_library;
use crate::{Error, Result};

const HEADER_NAMES: [&CStr; 2] = [c"common.cuh", c"cells.cuh"];
const HEADERS: [&str; 2] =
    [include_str!("../../kernels/common.cuh"), include_str!("../../kernels/cells.cuh")];

/// NVRTC's major and minor version.
pub(super) fn nvrtc_version() -> Result<(i32, i32)> {
    // SAFETY: this only loads the library. Every other call would panic without it.
    if !unsafe { sys::is_culib_present() } {
        return Err(missing_library("NVRTC", "libnvrtc", "nvidia-cuda-nvrtc"));
    }
    let (mut major, mut minor) = (0, 0);
    // SAFETY: it only writes to the two numbers.
    check(unsafe { sys::nvrtcVersion(&mut major, &mut minor) })?;
    Ok((major, minor))
}

/// The folder that keeps machine code between runs.
pub(super) fn cache_folder() -> Option<PathBuf> {
    let chosen = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(env::home_dir()?.join(".cache")))?.join("bilstm-crf"))
}

/// The machine code of `source` for a compute capability. A file of the cache is the code and then
/// its CRC-32; one that is damaged, or cannot be written, only costs a compilation.
pub(super) fn machine_code(source: &str, capability: u32, cache: Option<&Path>) -> Result<Vec<u8>> {
    let mut hasher = DefaultHasher::new();
    (source, HEADERS, nvrtc_version()?).hash(&mut hasher);
    let name = format!("sm_{capability}-{:016x}.cubin", hasher.finish());
    if let Some(stored) = cache.and_then(|folder| fs::read(folder.join(&name)).ok())
        && let Some((code, sum)) = stored.split_last_chunk()
        && !code.is_empty()
        && crc32fast::hash(code) == u32::from_le_bytes(*sum)
    {
        return Ok(code.to_vec());
    }
    let program = Program::compile(source, capability, &[])?;
    let code = program.output(sys::nvrtcGetCUBINSize, sys::nvrtcGetCUBIN)?;
    if let Some(folder) = cache {
        store(folder, &name, &code).ok();
    }
    Ok(code)
}

fn store(folder: &Path, name: &str, code: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(code)?;
    file.write_all(&crc32fast::hash(code).to_le_bytes())?;
    file.persist(folder.join(name))?;
    Ok(())
}

pub(super) struct Program(nvrtcProgram);

impl Program {
    pub(super) fn compile(source: &str, capability: u32, options: &[&CStr]) -> Result<Self> {
        let (major, minor) = nvrtc_version()?;
        let text = |text: &str| CString::new(text).expect("kernel sources hold no NUL");
        let (source, headers) = (text(source), HEADERS.map(text));
        let headers = headers.each_ref().map(|header| header.as_ptr());
        let names = HEADER_NAMES.map(CStr::as_ptr);
        let target = text(&format!("--gpu-architecture=sm_{capability}"));
        let options: Vec<_> =
            [&*target, c"--std=c++17"].iter().chain(options).map(|text| text.as_ptr()).collect();

        let mut program = Self(ptr::null_mut());
        // SAFETY: the strings and the lists of them outlive the calls, and the counts are theirs.
        let status = unsafe {
            check(sys::nvrtcCreateProgram(
                &mut program.0,
                source.as_ptr(),
                c"kernels.cu".as_ptr(),
                headers.len() as i32,
                headers.as_ptr(),
                names.as_ptr(),
            ))?;
            sys::nvrtcCompileProgram(program.0, options.len() as i32, options.as_ptr())
        };
        let cause = match status {
            nvrtcResult::NVRTC_SUCCESS => return Ok(program),
            nvrtcResult::NVRTC_ERROR_INVALID_OPTION => {
                "install an NVRTC that supports it (NVRTC 13 starts at sm_75)".into()
            }
            nvrtcResult::NVRTC_ERROR_BUILTIN_OPERATION_FAILURE => {
                "add the folder that holds libnvrtc-builtins to LD_LIBRARY_PATH".into()
            }
            _ => program.log()?,
        };
        Err(Error::Device(format!(
            "NVRTC {major}.{minor} could not compile for this GPU (sm_{capability}): {cause}"
        )))
    }

    pub(super) fn log(&self) -> Result<String> {
        let log = self.output(sys::nvrtcGetProgramLogSize, sys::nvrtcGetProgramLog)?;
        Ok(String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).into())
    }

    #[cfg(test)]
    pub(super) fn ptx(&self) -> Result<String> {
        let ptx = self.output(sys::nvrtcGetPTXSize, sys::nvrtcGetPTX)?;
        Ok(String::from_utf8_lossy(&ptx).into())
    }

    /// Takes one of NVRTC's pairs of functions: the size of an output, and the output.
    fn output(
        &self,
        size: unsafe fn(nvrtcProgram, *mut usize) -> nvrtcResult,
        read: unsafe fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
    ) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: it only writes to `len`.
        check(unsafe { size(self.0, &mut len) })?;
        let mut bytes = vec![0u8; len];
        // SAFETY: `bytes` has the size that NVRTC asked for.
        check(unsafe { read(self.0, bytes.as_mut_ptr().cast()) })?;
        Ok(bytes)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the program is ours, and this is its only release.
            unsafe { sys::nvrtcDestroyProgram(&mut self.0) };
        }
    }
}

fn check(status: nvrtcResult) -> Result<()> {
    match status {
        nvrtcResult::NVRTC_SUCCESS => Ok(()),
        _ => Err(Error::Device(format!("NVRTC failed ({status:?})"))),
    }
}
