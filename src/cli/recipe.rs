//! The flags that say how to train, which `train` and `cross-validate` share.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgMatches, Command};

use crate::cli::options::{Computing, ReadFlags};
use crate::config::Config;
use crate::workflow::{BaseSettings, Data, ModelSource, SHORTHANDS, Shorthand, TrainRequest};

#[derive(clap::Args)]
#[command(next_help_heading = "Settings")]
pub struct Recipe {
    #[command(flatten)]
    shorthands: Shorthands,

    /// The settings of a paper or another tagger [default: picked to suit the data]
    #[arg(long, value_name = "NAME", ignore_case = true, conflicts_with = "config")]
    #[arg(value_parser = PossibleValuesParser::new(Config::PRESETS))]
    preset: Option<String>,

    /// Settings in TOML, as `info` prints them
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// Change one setting, as in encoder.hidden=256
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// Start from this model: it learns the new labels, and keeps the types that they never mark
    #[arg(long, value_name = "MODEL")]
    init: Option<PathBuf>,

    #[command(flatten)]
    pub reading: ReadFlags,
    #[command(flatten)]
    pub computing: Computing,
}

impl Recipe {
    /// The request to train so on these files.
    pub fn request(&self, files: &[PathBuf]) -> Result<TrainRequest> {
        let mut request = TrainRequest::new(Data::of_files(files, self.reading.options()));
        request.base = match (&self.preset, &self.config) {
            (Some(name), _) => BaseSettings::Preset(name.clone()),
            (_, Some(path)) => BaseSettings::File(path.clone()),
            _ => BaseSettings::Automatic,
        };
        for setting in &self.set {
            let expected = || format!("expected KEY=VALUE after --set, but found {setting:?}");
            let (key, value) = setting.split_once('=').with_context(expected)?;
            request.settings.push((key.into(), value.into()));
        }
        request.settings.extend_from_slice(&self.shorthands.0);
        request.init = self.init.clone().map(ModelSource::File);
        request.device = self.computing.device;
        Ok(request)
    }
}

/// The settings that were given by flags of their own.
struct Shorthands(Vec<(String, String)>);

impl clap::Args for Shorthands {
    fn augment_args(command: Command) -> Command {
        let flag = |one: &Shorthand| {
            Arg::new(one.name).long(one.name).value_name(one.value_name).help(one.help)
        };
        command.args(SHORTHANDS.iter().map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for Shorthands {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given =
            |one: &Shorthand| Some((one.key.into(), matches.get_one::<String>(one.name)?.clone()));
        Ok(Self(SHORTHANDS.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|given| *self = given)
    }
}
