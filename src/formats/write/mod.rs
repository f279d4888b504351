//! Writing a corpus in each format.

mod json;
mod output;
mod rows;

use std::io::Write;

use output::FileWriter;

use super::options::{Format, WriteOptions};
use crate::corpus::Corpus;
use crate::error::{Error, Result};

impl Corpus {
    /// Writes it in a format, with tags spelled as `B-PER` is.
    ///
    /// # Errors
    ///
    /// If writing fails, or the format cannot hold this task, these spans or one of these tokens.
    pub fn write_with(
        &self,
        mut writer: impl Write,
        format: Format,
        options: &WriteOptions,
    ) -> Result<()> {
        if options.as_predictions && !matches!(format, Format::LabelStudio | Format::Doccano) {
            let message = format!(
                "only label-studio and doccano tell predictions from annotations; {format} does not"
            );
            return Err(Error::input(message));
        }
        let are_guesses = options.as_predictions || self.origin.are_guesses;
        let mut output = FileWriter::new(self, format, options.scheme, &mut writer)?;
        match format {
            Format::Conll => rows::columns(&mut output),
            Format::Conllu => rows::conllu(&mut output),
            Format::WordPos => rows::word_pos(&mut output),
            Format::Segmented => rows::segmented(&mut output),
            Format::Csv => rows::csv(&mut output),
            Format::Jsonl => json::lines(&mut output),
            Format::Doccano => json::doccano(&mut output, are_guesses),
            Format::LabelStudio => json::label_studio(&mut output, are_guesses),
            Format::NestedWordPos | Format::Brat | Format::Parallel => {
                Err(Error::input(format!("the {format} format is only read, not written")))
            }
        }?;
        output.finish()
    }
}
