//! A model in a few lines, from the network that was built.

use std::fmt;

use super::Model;
use super::architecture::Table;
use super::layer::describe_stack;
use crate::features::Source;
use crate::tags::Task;
use crate::wording::{counted, printable};

impl Model {
    fn describe_inputs(&self) -> Vec<String> {
        let tables = self.spec.architecture.all_tables();
        let inputs = self.spec.features.inputs.iter().zip(tables);
        let mut described: Vec<String> =
            inputs.map(|((source, _), table)| self.describe_input(*source, table)).collect();
        if let Some(transformer) = &self.spec.features.transformer {
            described.push(transformer.to_string());
        }
        described
    }

    fn describe_input(&self, source: Source, table: &Table) -> String {
        // One row is the unknown one.
        let known = table.rows - 1;
        let size = table.size;
        match source {
            Source::Tokens => format!("embeddings of size {size} for {}", counted(known, "token")),
            Source::Bigrams => {
                format!("embeddings of size {size} for {}", counted(known, "bigram"))
            }
            Source::Capitals => format!("capitalisation of size {size}"),
            Source::Gazetteer(i) => format!("gazetteer {} of size {size}", i + 1),
            Source::Column(c) => format!("column {} of size {size}", c + 2),
            Source::Characters => {
                let encoder = self.spec.architecture.characters.as_ref().expect("it has the table");
                format!("a character {}", describe_stack(&encoder.layers, size).join(" and "))
            }
            Source::Sparse => counted(known, "sparse feature"),
        }
    }

    fn describe_layers(&self) -> Vec<String> {
        let architecture = &self.spec.architecture;
        let mut layers = describe_stack(&architecture.layers, architecture.inputs());
        let head = if architecture.head.frozen { "softmax" } else { "CRF" };
        let tags = counted(architecture.head.tags, "tag");
        layers.push(match architecture.head.levels {
            1 => format!("{head} over {tags}"),
            levels => format!("{head} over {tags} for each of {levels} levels"),
        });
        if architecture.members > 1 {
            layers.push(format!("in an ensemble of {}", architecture.members));
        }
        layers
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task:    {}, by {}", self.task(), self.text_rules().tokenizer())?;
        if self.task() != Task::Segmentation {
            write!(f, "\ntypes:   {}", printable(&self.types().join(" ")))?;
        }
        write!(f, "\ninputs:  {}", self.describe_inputs().join(", "))?;
        let parameters = counted(self.spec.architecture.parameters(), "parameter");
        write!(f, "\nlayers:  {}; {parameters} in all", self.describe_layers().join(", "))?;
        if self.is_quantized() {
            write!(f, ", quantized to int8")?;
        }
        if let Some(transformer) = &self.spec.features.transformer {
            write!(
                f,
                ", beside the transformer's {}",
                counted(transformer.parameters(), "frozen parameter")
            )?;
        }
        self.rules().iter().try_for_each(|rule| write!(f, "\nrule:    {rule}"))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("inputs", &self.describe_inputs())
            .field("layers", &self.describe_layers())
            .finish_non_exhaustive()
    }
}
