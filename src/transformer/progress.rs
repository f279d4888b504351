//! What is reported while a pretrained model is downloaded or run.

use std::ops::ControlFlow;

/// How far the slow work before training has come.
///
/// # Example
///
/// ```
/// use bilstm_crf::Preparation;
///
/// fn describe(step: &Preparation) -> String {
///     match step {
///         Preparation::Downloading { file, bytes, total } => format!("{file}: {bytes}/{total}"),
///         Preparation::Encoding { tokens, total } => format!("{tokens}/{total} tokens"),
///         _ => String::new(),
///     }
/// }
/// assert_eq!(describe(&Preparation::Encoding { tokens: 5, total: 20 }), "5/20 tokens");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preparation {
    /// A file of a pretrained model is being downloaded to the Hugging Face cache.
    Downloading {
        /// Its name, such as `model.safetensors`.
        file: String,
        /// How many bytes have arrived.
        bytes: u64,
        /// Its size, or 0 while that is unknown.
        total: u64,
    },
    /// The transformer is computing the vectors of a corpus.
    Encoding {
        /// How many tokens have their vector.
        tokens: usize,
        /// How many tokens the corpus has.
        total: usize,
    },
}

/// It is called on the caller's thread, and may interrupt.
pub(crate) type Observer<'a> = &'a mut dyn FnMut(Preparation) -> ControlFlow<()>;
