//! `import`: a model from a Hugging Face token classifier.

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::Result;

use super::files::{OutputKind, Overwriting};
use super::progress::Display;
use super::terminal;
use crate::model::Model;
use crate::tags::{Scheme, Task};
use crate::text::Tokenizer;
use crate::workflow::ImportOptions;

/// Make a model of a Hugging Face token classifier, to tag with or to teach a fast model.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Its name on Hugging Face, or its folder
    #[arg(value_name = "NAME_OR_FOLDER")]
    classifier: String,

    /// Where to save the model
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,

    /// The names of its outputs, from 0 [default: those in its config.json]
    #[arg(long, value_name = "A,B,...", value_delimiter = ',')]
    tag_names: Vec<String>,

    /// The scheme that it was trained with, such as bio or iob1 [default: told from the model]
    #[arg(long, value_name = "NAME")]
    scheme: Option<Scheme>,

    /// What a token of raw text is: char or word [default: told from its vocabulary]
    #[arg(long, value_name = "UNIT")]
    tokenizer: Option<Tokenizer>,

    /// Read the sentences of a document together, for a classifier that was trained so
    #[arg(long)]
    context: bool,

    /// Keep the encoder in f32, which is slower than int8 and four times as large
    #[arg(long)]
    full_precision: bool,

    #[command(flatten)]
    overwriting: Overwriting,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf import dslim/bert-base-NER -o ner.model
  bilstm-crf import ./checkpoint-500 --tag-names O,B-DRUG,I-DRUG -o drugs.model";

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments {
        classifier,
        output,
        tag_names,
        scheme,
        tokenizer,
        context,
        full_precision,
        overwriting,
    } = arguments;
    overwriting.check(OutputKind::Model, &output, [&classifier])?;
    let tag_names = tag_names.iter().map(|name| name.trim().to_owned()).collect();
    let options = ImportOptions { tag_names, scheme, tokenizer, context, full_precision };

    let mut display = Display::new(Task::Spans);
    let model = Model::import_with(&classifier, &options, |event| {
        display.show(event);
        ControlFlow::Continue(())
    })?;
    drop(display);
    model.save_forced(&output)?;
    terminal::note(format_args!("{model}\nsaved {}", output.display()));
    Ok(())
}
