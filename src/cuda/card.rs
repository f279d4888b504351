//! Finding a GPU, calling the driver in its context, and putting the driver's errors into words.

use std::fmt::Display;
use std::marker::PhantomData;
use std::ptr;
use std::sync::Arc;

use cudarc::driver::sys::{self, CUdevice_attribute, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};

use super::cache::Cache;
use crate::device::Device;
use crate::error::{Error, Result};

/// As the driver counts versions: 12.0.
const OLDEST_DRIVER: i32 = 12_000;

/// What to do about a GPU that is full.
pub(super) const MEMORY_ADVICE: &str =
    "use smaller batches or a smaller model, free the GPU of other programs, or use the cpu device";

/// A GPU. Its context is the primary one, which PyTorch uses too, and lives as long as the process.
pub(crate) struct Card {
    pub index: u32,
    pub context: Arc<CudaContext>,
    /// The newest major version of CUDA that the driver runs.
    pub driver_major: u32,
    /// The compute capability: 90 for 9.0.
    pub capability: u32,
    pub multiprocessors: usize,
    /// The most shared memory that a block may ask for.
    pub shared_bytes: usize,
    pub memory_bytes: usize,
}

/// While it lives, a card's context is the thread's current one. Then the caller's is again.
pub(super) struct CurrentContext(PhantomData<*const ()>);

impl Card {
    pub(super) fn of(device: Device) -> Result<&'static Self> {
        static CARDS: Cache<u32, Card> = Cache::new();
        let index = device.gpu_index().expect("the device is a GPU");
        CARDS.get(index, || Self::open(index))
    }

    fn open(index: u32) -> Result<Self> {
        let driver_version = start_driver()?;
        let count = explain(result::device::get_count(), "count the GPUs")?;
        if i64::from(index) >= i64::from(count) {
            return Err(Error::Device(format!(
                "there is no cuda:{index}: the GPUs are numbered from 0, and the driver shows \
                 {count} (see nvidia-smi and CUDA_VISIBLE_DEVICES)"
            )));
        }
        let context = explain(retain_context(index), "open the GPU")?;
        // SAFETY: the callers order the work on each buffer: see `Stream`.
        unsafe { context.disable_event_tracking() };

        let attribute = |attribute| {
            // SAFETY: the device is the driver's own.
            let value = unsafe { result::device::get_attribute(context.cu_device(), attribute) };
            explain(value, "ask about the GPU").map(|value| value as usize)
        };
        use CUdevice_attribute::*;
        let major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        // SAFETY: as above.
        let memory_bytes = unsafe { result::device::total_mem(context.cu_device()) };
        Ok(Self {
            index,
            driver_major: driver_version as u32 / 1000,
            capability: (10 * major + minor) as u32,
            multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            memory_bytes: explain(memory_bytes, "ask about the GPU")?,
            context,
        })
    }

    /// Pushes the card's context. Outside of this, cudarc would replace the caller's for good.
    pub(super) fn enter(&self) -> Result<CurrentContext> {
        // SAFETY: the context is never released.
        let status = unsafe { sys::cuCtxPushCurrent_v2(self.context.cu_ctx()) };
        explain(status.result(), "select the GPU")?;
        Ok(CurrentContext(PhantomData))
    }

    /// Calls the driver in the card's context. `action` completes "CUDA could not".
    pub(super) fn call<T>(
        &self,
        action: impl Display,
        driver_call: impl FnOnce() -> std::result::Result<T, DriverError>,
    ) -> Result<T> {
        let _current = self.enter()?;
        explain(driver_call(), action)
    }
}

impl Drop for CurrentContext {
    fn drop(&mut self) {
        let mut popped = ptr::null_mut();
        // SAFETY: it only writes to `popped`, and this thread pushed the context.
        unsafe { sys::cuCtxPopCurrent_v2(&mut popped) };
    }
}

/// The driver's version, if it is new enough.
fn start_driver() -> Result<i32> {
    // SAFETY: this only loads the driver's library. Every other call would panic without it.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::Device(
            "the cuda device needs an NVIDIA driver, and its library (libcuda) was not found: \
             install the driver from https://www.nvidia.com/drivers, start a container with \
             --gpus all, or use the cpu device"
                .into(),
        ));
    }
    explain(result::init(), "start the NVIDIA driver")?;
    let mut version = 0;
    // SAFETY: it only writes to `version`.
    let status = unsafe { sys::cuDriverGetVersion(&mut version) };
    explain(status.result(), "read the driver's version")?;
    if version < OLDEST_DRIVER {
        return Err(Error::Device(format!(
            "the NVIDIA driver supports CUDA {}.{}, and 12.0 or later is needed: update it from \
             https://www.nvidia.com/drivers",
            version / 1000,
            version % 1000 / 10
        )));
    }
    Ok(version)
}

/// cudarc makes a new context current, so the caller's is put back.
fn retain_context(index: u32) -> std::result::Result<Arc<CudaContext>, DriverError> {
    let callers = result::ctx::get_current()?.unwrap_or(ptr::null_mut());
    let context = CudaContext::new(index as usize)?;
    // SAFETY: it was current a moment ago, or is null.
    unsafe { result::ctx::set_current(callers) }?;
    Ok(context)
}

/// An error that says what could not be done, why, and what would help.
fn explain<T>(outcome: std::result::Result<T, DriverError>, action: impl Display) -> Result<T> {
    use CUresult::*;
    let error = match outcome {
        Ok(value) => return Ok(value),
        Err(error) => error,
    };
    let advice = match error.0 {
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
    let cause = error.error_string().unwrap_or(c"unknown error").to_string_lossy();
    let separator = if advice.is_empty() { "" } else { ": " };
    Err(Error::Device(format!("CUDA could not {action} ({cause}){separator}{advice}")))
}
