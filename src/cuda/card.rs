//! Finding the GPU, and putting the driver's errors into words.

use std::ffi::CStr;
use std::ptr;
use std::sync::OnceLock;

use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};

use crate::{Error, Result};

/// As the driver counts versions: 12.0.
const OLDEST_DRIVER: i32 = 12_000;

/// The first visible GPU. Its context lives as long as the process.
pub(crate) struct Card {
    context: Handle<sys::CUctx_st>,
    /// The compute capability: 90 for 9.0.
    pub capability: u32,
    pub multiprocessors: usize,
    /// The most shared memory that a block may ask for.
    pub shared_bytes: usize,
}

/// An object of the driver or of cuBLAS.
pub(super) struct Handle<T>(pub *mut T);

// SAFETY: both libraries take their objects from any thread, and we never look inside one.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl Card {
    /// The card, made current on the calling thread.
    pub(crate) fn get() -> Result<&'static Self> {
        static CARD: OnceLock<std::result::Result<Card, String>> = OnceLock::new();
        let found = CARD.get_or_init(|| Self::open().map_err(|error| error.to_string()));
        let card = found.as_ref().map_err(|message| Error::Device(message.clone()))?;
        // SAFETY: the context is retained and never released.
        check(unsafe { sys::cuCtxSetCurrent(card.context.0) }, "select the GPU")?;
        Ok(card)
    }

    fn open() -> Result<Self> {
        // SAFETY: this only loads the driver's library. Every other call would panic without it.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::Device(
                "the cuda device needs an NVIDIA driver, and its library (libcuda) was not found: \
                 install the driver from https://www.nvidia.com/drivers, start a container with \
                 --gpus all, or use the cpu device"
                    .into(),
            ));
        }
        let (mut version, mut device, mut context) = (0, 0, ptr::null_mut());
        // SAFETY: each call only writes to the local that it is given.
        unsafe {
            check(sys::cuInit(0), "start the NVIDIA driver")?;
            check(sys::cuDriverGetVersion(&mut version), "read the driver's version")?;
            check(sys::cuDeviceGet(&mut device, 0), "find a GPU")?;
        }
        if version < OLDEST_DRIVER {
            return Err(Error::Device(format!(
                "the NVIDIA driver supports CUDA {}.{}, and 12.0 or later is needed: update it \
                 from https://www.nvidia.com/drivers",
                version / 1000,
                version % 1000 / 10
            )));
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: it only writes to `value`.
            let status = unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, device) };
            check(status, "ask about the GPU").map(|()| value as usize)
        };
        use CUdevice_attribute::*;
        if attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? == 0 {
            return Err(Error::Device(
                "this GPU has no stream-ordered memory allocator (cuMemAllocAsync), which the \
                 cuda device needs: use another GPU or the cpu device"
                    .into(),
            ));
        }
        // SAFETY: it only writes to `context`.
        check(unsafe { sys::cuDevicePrimaryCtxRetain(&mut context, device) }, "open the GPU")?;
        let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        Ok(Self {
            context: Handle(context),
            capability: (10 * major + minor) as u32,
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        })
    }
}

/// What to do about a GPU that is full.
pub(super) const MEMORY_ADVICE: &str =
    "use smaller batches or a smaller model, free the GPU of other programs, or use the cpu device";

/// An error that says what could not be done, why, and what would help.
pub(super) fn check(status: CUresult, action: impl std::fmt::Display) -> Result<()> {
    use CUresult::*;
    let advice = match status {
        CUDA_SUCCESS => return Ok(()),
        CUDA_ERROR_OUT_OF_MEMORY => MEMORY_ADVICE,
        CUDA_ERROR_NO_DEVICE | CUDA_ERROR_INVALID_DEVICE => {
            "check that nvidia-smi lists a GPU and that CUDA_VISIBLE_DEVICES does not hide it"
        }
        CUDA_ERROR_INVALID_IMAGE | CUDA_ERROR_NO_BINARY_FOR_GPU => {
            "use an NVRTC of the CUDA version that nvidia-smi shows"
        }
        CUDA_ERROR_STUB_LIBRARY => "take the toolkit's stubs folder off LD_LIBRARY_PATH",
        CUDA_ERROR_NOT_INITIALIZED => "a forked process cannot use its parent's GPU, so spawn it",
        _ => "",
    };
    let mut text = ptr::null();
    // SAFETY: the driver leaves `text` null or points it at a static C string.
    let cause = unsafe {
        sys::cuGetErrorString(status, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }.to_string_lossy()
    };
    let separator = if advice.is_empty() { "" } else { ": " };
    Err(Error::Device(format!("CUDA could not {action} ({cause}){separator}{advice}")))
}

/// The error for a library of the CUDA toolkit that is not installed.
pub(super) fn missing_library(name: &str, file: &str, package: &str) -> Error {
    Error::Device(format!(
        "the cuda device needs {name}, and its library ({file}) was not found: install the CUDA \
         toolkit, or `pip install {package}`, and add the folder that holds the library to \
         LD_LIBRARY_PATH"
    ))
}
