//! `completions`: a script that teaches a shell our commands and options.

use std::io::{self, Write};

use anyhow::Result;
use clap_complete::Shell;

/// Print a completion script for a shell.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The shell
    shell: Shell,
}

const EXAMPLES: &str = "\
Examples:
  source <(bilstm-crf completions bash)
  bilstm-crf completions zsh > ~/.zfunc/_bilstm-crf
  bilstm-crf completions fish > ~/.config/fish/completions/bilstm-crf.fish";

pub fn run(arguments: Arguments, mut program: clap::Command) -> Result<()> {
    // `generate` panics when it cannot write, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut program, "bilstm-crf", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
