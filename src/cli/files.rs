//! Files that a command writes at the end of its work.

use std::path::Path;

pub(crate) use crate::io::output::OutputKind;
use anyhow::Result;

/// The flag of every command that writes a file.
#[derive(clap::Args)]
pub struct Overwriting {
    /// Replace an existing file even if it is of another kind
    #[arg(long)]
    pub force: bool,
}

impl Overwriting {
    /// Finds out before the work whether `path` can be written with no loss to the user.
    pub fn check<P: AsRef<Path>>(
        &self,
        kind: OutputKind,
        path: &Path,
        inputs: impl IntoIterator<Item = P>,
    ) -> Result<()> {
        Ok(kind.check(path, inputs, self.force)?)
    }
}
