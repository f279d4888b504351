//! The `bilstm-crf` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(bilstm_crf::cli::run(std::env::args_os()))
}
