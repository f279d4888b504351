//! Where the arithmetic runs.

use std::fmt;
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
/// assert_eq!(Device::default().to_string(), "cpu");
/// # Ok::<(), bilstm_crf::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Device {
    /// The processor.
    #[default]
    Cpu,
    /// The first NVIDIA GPU that `CUDA_VISIBLE_DEVICES` leaves visible.
    Cuda,
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.to_ascii_lowercase().as_str() {
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda),
            _ => Err(Error::Config(format!(
                "unknown device {name:?}: use cpu or cuda (CUDA_VISIBLE_DEVICES chooses among several GPUs)"
            ))),
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
        })
    }
}
