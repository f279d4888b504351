//! `add-rules`: a copy of a model that holds dictionaries and patterns.

use std::path::PathBuf;

use anyhow::Result;

use super::files::{OutputKind, Overwriting};
use super::terminal;
use crate::io::text;
use crate::model::{Model, Rule};
use crate::tagger::Tagger;

/// Store dictionaries and regular expressions in a model, so that they apply wherever it runs.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("rules").required(true).multiple(true))]
pub struct Arguments {
    /// The model file
    model: PathBuf,

    /// Where to save the model with its rules
    #[arg(short, long, value_name = "NEW")]
    output: PathBuf,

    /// Phrases to force or favour: on each line a phrase, a label and any weight; may be repeated
    #[arg(long, value_name = "FILE", group = "rules")]
    dictionary: Vec<PathBuf>,

    /// A regular expression whose matches get this label; may be repeated
    #[arg(long, value_name = "LABEL=REGEX", group = "rules", value_parser = parse_pattern)]
    pattern: Vec<Rule>,

    /// Let these dictionaries and patterns match in any case
    #[arg(long)]
    ignore_case: bool,

    /// Drop the rules that the model has
    #[arg(long, group = "rules")]
    replace: bool,

    /// The encoding of the dictionaries, such as gb18030 [default: UTF-8, or as a byte-order mark
    /// says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,

    #[command(flatten)]
    overwriting: Overwriting,
}

const EXAMPLES: &str = "\
Examples:
  bilstm-crf add-rules news.model --dictionary staff.tsv --ignore-case -o office.model
  bilstm-crf add-rules news.model --pattern 'ORDER_ID=ORD-[0-9]{6}' -o shop.model";

pub fn run(arguments: Arguments) -> Result<()> {
    let inputs = arguments.dictionary.iter().chain([&arguments.model]);
    arguments.overwriting.check(OutputKind::Model, &arguments.output, inputs)?;
    let mut model = Model::load(&arguments.model)?;
    if arguments.replace {
        model.rules = [].into();
    }
    let tagger = Tagger::new(model)?;
    let known_types = tagger.types().len();

    let mut rules = Vec::new();
    for path in &arguments.dictionary {
        let (file, name) = text::open(path)?;
        rules.push(tagger.read_dictionary(file, &name, arguments.encoding.as_deref())?);
    }
    let rules = rules.into_iter().chain(arguments.pattern);
    let tagger = tagger.with_rules(rules.map(|rule| rule.ignore_case(arguments.ignore_case)))?;
    tagger.model().save_forced(&arguments.output)?;

    tagger.model().rules().iter().for_each(terminal::note);
    if let new @ [_, ..] = &tagger.types()[known_types..] {
        terminal::note(format_args!("new labels, which only the rules give: {}", new.join(" ")));
    }
    Ok(())
}

fn parse_pattern(text: &str) -> Result<Rule, &'static str> {
    // A `=` in a pattern with no label must not make a label of what stands before it.
    let is_label = |label: &str| !label.contains(['\\', '(', '[', '{', '|', '^', '*', '?']);
    match text.split_once('=') {
        Some((label, regex)) if is_label(label) => Ok(Rule::pattern(label.trim(), regex)),
        _ => Err("expected LABEL=REGEX, such as 'ORDER_ID=ORD-[0-9]{6}'"),
    }
}
