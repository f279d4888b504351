//! Turning a kernel file into machine code with NVRTC, once a machine.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs, ptr};

use libloading::Library;

use super::cache::Cache;
use super::card::Card;
use super::libraries::{Toolkit, functions};
use crate::error::{Error, Result};

const HEADER_NAMES: [&CStr; 2] = [c"common.cuh", c"cells.cuh"];
const HEADERS: [&str; 2] =
    [include_str!("../../kernels/common.cuh"), include_str!("../../kernels/cells.cuh")];

const SUCCESS: c_int = 0;
const BUILTIN_OPERATION_FAILURE: c_int = 7;

type RawProgram = *mut c_void;
type Strings = *const *const c_char;

functions! {
    struct Functions -> c_int;
    fn nvrtcVersion(*mut c_int, *mut c_int);
    fn nvrtcGetNumSupportedArchs(*mut c_int);
    fn nvrtcGetSupportedArchs(*mut c_int);
    fn nvrtcCreateProgram(*mut RawProgram, *const c_char, *const c_char, c_int, Strings, Strings);
    fn nvrtcCompileProgram(RawProgram, c_int, Strings);
    fn nvrtcGetProgramLogSize(RawProgram, *mut usize);
    fn nvrtcGetProgramLog(RawProgram, *mut c_char);
    fn nvrtcGetCUBINSize(RawProgram, *mut usize);
    fn nvrtcGetCUBIN(RawProgram, *mut c_char);
    fn nvrtcDestroyProgram(*mut RawProgram);
}

/// The compiler, for the cards of one compute capability.
pub(super) struct Nvrtc {
    functions: Functions,
    /// Major and minor.
    version: [c_int; 2],
    capability: u32,
}

impl Nvrtc {
    pub(super) fn for_card(card: &Card) -> Result<&'static Self> {
        static LOADED: Cache<u32, Nvrtc> = Cache::new();
        let bind = |library: &Library| Self::bind(library, card.capability);
        LOADED.get(card.index, || Toolkit::Nvrtc.load(card.driver_major, card.capability, bind))
    }

    /// None if this copy does not know the capability. The library must stay loaded.
    pub(super) fn bind(library: &Library, capability: u32) -> Option<Self> {
        let functions = Functions::bind(library)?;
        let mut version = [0; 2];
        let mut count = 0;
        // SAFETY: each call only writes to what it is given, and `supported` has the size asked for.
        let supported = unsafe {
            (functions.nvrtcVersion)(&mut version[0], &mut version[1]);
            (functions.nvrtcGetNumSupportedArchs)(&mut count);
            let mut supported = vec![0; count as usize];
            (functions.nvrtcGetSupportedArchs)(supported.as_mut_ptr());
            supported
        };
        let is_supported = supported.contains(&(capability as c_int));
        is_supported.then_some(Self { functions, version, capability })
    }

    /// The machine code of `source`. A file of the cache is the code and then its CRC-32; one that
    /// is damaged, or cannot be written, only costs a compilation.
    pub(super) fn machine_code(&self, source: &str, cache: Option<&Path>) -> Result<Vec<u8>> {
        let mut hasher = DefaultHasher::new();
        (source, HEADERS, self.version).hash(&mut hasher);
        let name = format!("sm_{}-{:016x}.cubin", self.capability, hasher.finish());
        if let Some(stored) = cache.and_then(|folder| fs::read(folder.join(&name)).ok())
            && let Some((code, sum)) = stored.split_last_chunk()
            && !code.is_empty()
            && crc32fast::hash(code) == u32::from_le_bytes(*sum)
        {
            return Ok(code.to_vec());
        }
        let program = self.compile(source, &[])?;
        let code =
            program.output(self.functions.nvrtcGetCUBINSize, self.functions.nvrtcGetCUBIN)?;
        if let Some(folder) = cache {
            store(folder, &name, &code).ok();
        }
        Ok(code)
    }

    pub(super) fn compile(&self, source: &str, more_options: &[&CStr]) -> Result<Program<'_>> {
        let c_string = |text: &str| CString::new(text).expect("kernel sources hold no NUL");
        let source = c_string(source);
        let headers = HEADERS.map(c_string);
        let headers = headers.each_ref().map(|header| header.as_ptr());
        let names = HEADER_NAMES.map(CStr::as_ptr);
        let target = c_string(&format!("--gpu-architecture=sm_{}", self.capability));
        let mut options = vec![target.as_ptr(), c"--std=c++17".as_ptr()];
        options.extend(more_options.iter().map(|option| option.as_ptr()));

        let functions = &self.functions;
        let mut raw = ptr::null_mut();
        // SAFETY: the strings and the lists of them outlive the call, and the count is theirs.
        check(unsafe {
            (functions.nvrtcCreateProgram)(
                &mut raw,
                source.as_ptr(),
                c"kernels.cu".as_ptr(),
                headers.len() as c_int,
                headers.as_ptr(),
                names.as_ptr(),
            )
        })?;
        let program = Program { functions, raw };
        // SAFETY: as above.
        let status =
            unsafe { (functions.nvrtcCompileProgram)(raw, options.len() as _, options.as_ptr()) };
        let cause = match status {
            SUCCESS => return Ok(program),
            BUILTIN_OPERATION_FAILURE => {
                "add the folder that holds libnvrtc-builtins to LD_LIBRARY_PATH".into()
            }
            _ => program.log()?,
        };
        let [major, minor] = self.version;
        Err(Error::Device(format!(
            "NVRTC {major}.{minor} could not compile for this GPU (sm_{}): {cause}",
            self.capability
        )))
    }
}

/// The folder that keeps machine code between runs.
pub(super) fn cache_folder() -> Option<PathBuf> {
    let root = match env::var_os("XDG_CACHE_HOME").map(PathBuf::from) {
        Some(chosen) if chosen.is_absolute() => chosen,
        _ => env::home_dir()?.join(".cache"),
    };
    Some(root.join("bilstm-crf"))
}

fn store(folder: &Path, name: &str, code: &[u8]) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(code)?;
    file.write_all(&crc32fast::hash(code).to_le_bytes())?;
    file.persist(folder.join(name))?;
    Ok(())
}

pub(super) struct Program<'a> {
    functions: &'a Functions,
    raw: RawProgram,
}

impl Program<'_> {
    pub(super) fn log(&self) -> Result<String> {
        let Functions { nvrtcGetProgramLogSize: size, nvrtcGetProgramLog: read, .. } =
            *self.functions;
        let log = self.output(size, read)?;
        Ok(String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).into())
    }

    /// Takes one of NVRTC's pairs of functions: the size of an output, and the output.
    pub(super) fn output(
        &self,
        size: unsafe extern "C" fn(RawProgram, *mut usize) -> c_int,
        read: unsafe extern "C" fn(RawProgram, *mut c_char) -> c_int,
    ) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: it only writes to `len`.
        check(unsafe { size(self.raw, &mut len) })?;
        let mut bytes = vec![0u8; len];
        // SAFETY: `bytes` has the size that NVRTC asked for.
        check(unsafe { read(self.raw, bytes.as_mut_ptr().cast()) })?;
        Ok(bytes)
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is ours, and this is its only release.
        unsafe { (self.functions.nvrtcDestroyProgram)(&mut self.raw) };
    }
}

fn check(status: c_int) -> Result<()> {
    match status {
        SUCCESS => Ok(()),
        _ => Err(Error::Device(format!("NVRTC failed with status {status}"))),
    }
}
