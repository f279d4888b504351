//! Where the arithmetic runs.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use crate::error::Error;

/// Where training, tagging and the CRF do their arithmetic.
///
/// # Example
///
/// ```
/// use bilstm_crf::Device;
///
/// assert_eq!("cuda".parse::<Device>()?, Device::Cuda);
/// assert_eq!("cuda:1".parse::<Device>()?, Device::CudaIndex(1));
/// assert_eq!(Device::default().to_string(), "cpu");
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The processor.
    #[default]
    Cpu,
    /// The first NVIDIA GPU that `CUDA_VISIBLE_DEVICES` leaves visible. It equals `CudaIndex(0)`.
    Cuda,
    /// The visible NVIDIA GPU of this number, counted from 0 as PyTorch does: `cuda:N`.
    CudaIndex(u32),
}

impl Device {
    /// The number of the GPU, if it is one.
    pub(crate) fn gpu_index(self) -> Option<u32> {
        match self {
            Self::Cpu => None,
            Self::Cuda => Some(0),
            Self::CudaIndex(index) => Some(index),
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.gpu_index() == other.gpu_index()
    }
}

impl Hash for Device {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.gpu_index().hash(state);
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let lowercase = name.to_ascii_lowercase();
        if let Some(Ok(index)) = lowercase.strip_prefix("cuda:").map(str::parse) {
            return Ok(Self::CudaIndex(index));
        }
        match lowercase.as_str() {
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda),
            _ => Err(Error::config(format!(
                "unknown device {name:?}: use cpu or cuda, or cuda:1 for the second of several GPUs"
            ))),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => formatter.pad("cpu"),
            Self::Cuda => formatter.pad("cuda"),
            Self::CudaIndex(index) => formatter.pad(&format!("cuda:{index}")),
        }
    }
}

#[test]
fn a_device_is_read_as_it_is_printed() {
    for device in [Device::Cpu, Device::Cuda, Device::CudaIndex(0), Device::CudaIndex(12)] {
        assert_eq!(device.to_string().to_uppercase().parse::<Device>().unwrap(), device);
    }
    assert!(Device::Cuda == Device::CudaIndex(0) && Device::Cuda != Device::CudaIndex(1));
    for name in ["gpu", "cuda:", "cuda:-1", "cuda:one", "cuda:4294967296", "cpu:0"] {
        assert!(name.parse::<Device>().unwrap_err().to_string().contains("use cpu or cuda"));
    }
}
