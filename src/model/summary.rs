//! A model in a few lines.

use std::fmt;

use super::Model;
use crate::config::settings::{CharacterKind, EncoderKind, HeadKind};
use crate::data::{Task, counted, printable};
use crate::features::Source;

impl Model {
    fn inputs(&self) -> Vec<String> {
        let (features, architecture) = (&self.spec.features, &self.spec.architecture);
        let characters = &features.settings.characters;
        let describe = |((source, _), table): (&(Source, _), &super::architecture::Table)| {
            let (rows, size) = (table.rows - 1, table.size);
            match source {
                Source::Tokens => format!("{} of size {size}", counted(rows, "token")),
                Source::Bigrams => format!("{} of size {size}", counted(rows, "bigram")),
                Source::Capitals => format!("capitalisation of size {size}"),
                Source::Gazetteer(i) => format!("gazetteer {} of size {size}", i + 1),
                Source::Column(c) => format!("column {} of size {size}", c + 2),
                Source::Characters if characters.kind == CharacterKind::Lstm => {
                    format!("a character BiLSTM of {}", characters.hidden)
                }
                Source::Characters => format!("a character CNN of {}", characters.hidden),
                Source::Sparse => counted(rows, "sparse feature"),
            }
        };
        features.inputs.iter().zip(architecture.all_tables()).map(describe).collect()
    }

    fn layers(&self) -> Vec<String> {
        let settings = &self.spec.features.settings;
        let (encoder, head) = (&settings.encoder, &settings.head);
        let mut layers = Vec::new();
        if !self.spec.architecture.layers.is_empty() {
            let both = encoder.bidirectional && encoder.kind != EncoderKind::Cnn;
            let kind = format!("{:?}", encoder.kind).to_uppercase();
            let depth =
                if encoder.layers > 1 { format!("{} x ", encoder.layers) } else { "".into() };
            let name =
                format!("{depth}{}{kind} of {}", if both { "Bi" } else { "" }, encoder.hidden);
            layers.extend((encoder.kind != EncoderKind::None).then_some(name));
            layers.extend((head.hidden > 0).then(|| format!("tanh of {}", head.hidden)));
        }
        let kind = if head.kind == HeadKind::Crf { "CRF" } else { "softmax" };
        layers.push(format!("{kind} over {}", counted(self.labels().len(), "tag")));
        layers
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task:    {}, by {}", self.task(), self.text_rules().tokenizer())?;
        if self.task() != Task::Segmentation {
            write!(f, "\ntypes:   {}", printable(&self.types().join(" ")))?;
        }
        write!(f, "\ninputs:  {}", self.inputs().join(", "))?;
        let parameters = counted(self.spec.architecture.parameters(), "parameter");
        write!(f, "\nlayers:  {}; {parameters} in all", self.layers().join(", "))
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Model");
        fields
            .field("inputs", &self.inputs())
            .field("layers", &self.layers())
            .finish_non_exhaustive()
    }
}
