//! From settings to an architecture.

use super::Architecture;
use super::architecture::{Cell, CharacterEncoder, Head, Layer, Pooling, Recurrent, Table};
use crate::config::Settings;
use crate::config::settings::{CharacterKind, EncoderKind, HeadKind};
use crate::data::TagSet;
use crate::features::{Features, Source};

const MAX_PARAMETERS: usize = 500_000_000;

impl Architecture {
    /// `token_size` is the width of the token table, which pretrained vectors may have set.
    pub(crate) fn new(
        features: &Features,
        token_size: usize,
        tags: &TagSet,
    ) -> Result<Self, String> {
        let settings = &features.settings;
        let head = head(settings, tags);
        let mut wired = Self {
            tables: Vec::new(),
            characters: None,
            dense: 0,
            layers: Vec::new(),
            sparse: None,
            head,
        };
        for &(source, ref vocabulary) in &features.inputs {
            let table = |size| Table {
                name: source.name(),
                rows: vocabulary.keys().len(),
                size,
                slots: features.slots(source),
                frozen: source == Source::Tokens && settings.vectors.frozen,
            };
            match source {
                Source::Tokens => wired.tables.push(table(token_size)),
                Source::Bigrams => wired.tables.push(table(settings.bigrams.size)),
                Source::Capitals => wired.tables.push(table(settings.capitals.size)),
                Source::Gazetteer(_) => wired.tables.push(table(settings.gazetteers.size)),
                Source::Column(c) => wired.tables.push(table(settings.columns.sizes[c])),
                Source::Characters => {
                    wired.characters = Some(characters(settings, table(settings.characters.size)))
                }
                Source::Sparse => wired.sparse = Some(table(tags.len())),
            }
        }
        if wired.inputs() > 0 {
            wired.layers = layers(settings, wired.inputs(), tags.len());
        } else if wired.sparse.is_none() {
            return Err(
                "the model has no inputs: set tokens.size, characters.kind or sparse.context"
                    .into(),
            );
        }
        match wired.parameters() {
            count if count > MAX_PARAMETERS => Err(format!(
                "the model would have {count} parameters, and the limit is {MAX_PARAMETERS}; lower a size, or raise a min_count"
            )),
            _ => Ok(wired),
        }
    }

    pub(crate) fn parameters(&self) -> usize {
        self.tensors().iter().map(|spec| spec.shape.iter().product::<usize>()).sum()
    }
}

/// Layers in the making, and the width of the last one's output.
struct Wire {
    layers: Vec<Layer>,
    width: usize,
}

impl Wire {
    fn push(&mut self, layer: Layer) {
        self.width = layer.outputs(self.width);
        self.layers.push(layer);
    }

    fn dropout(&mut self, rate: f64, salt: usize) {
        self.layers.extend((rate > 0.0).then_some(Layer::Dropout { rate, salt: salt as u64 }));
    }

    fn recurrent(
        &mut self,
        name: &str,
        level: usize,
        cell: Cell,
        hidden: usize,
        directions: usize,
    ) {
        let (name, inputs) = (name.into(), self.width);
        self.push(Layer::Recurrent(Recurrent { name, level, cell, inputs, hidden, directions }));
    }

    fn convolution(&mut self, name: String, outputs: usize, width: usize) {
        self.push(Layer::Convolution { name, inputs: self.width, outputs, width });
    }

    fn linear(&mut self, name: &str, outputs: usize) {
        self.push(Layer::Linear { name: name.into(), inputs: self.width, outputs });
    }
}

fn characters(settings: &Settings, table: Table) -> CharacterEncoder {
    let (settings, mut wire) =
        (&settings.characters, Wire { layers: Vec::new(), width: table.size });
    wire.dropout(settings.dropout, 0);
    let pooling = if settings.kind == CharacterKind::Lstm {
        wire.recurrent("character_lstm", 0, Cell::Lstm, settings.hidden, 2);
        Pooling::Ends
    } else {
        wire.convolution("character_cnn".into(), settings.hidden, settings.width);
        Pooling::Max
    };
    CharacterEncoder { table, layers: wire.layers, pooling }
}

fn layers(settings: &Settings, inputs: usize, tags: usize) -> Vec<Layer> {
    let (encoder, mut wire) = (&settings.encoder, Wire { layers: Vec::new(), width: inputs });
    let (hidden, directions) = (encoder.hidden, 1 + usize::from(encoder.bidirectional));
    wire.dropout(encoder.input_dropout, 1);
    for level in 0..encoder.layers {
        match encoder.kind {
            EncoderKind::None => break,
            EncoderKind::Lstm => wire.recurrent("lstm", level, Cell::Lstm, hidden, directions),
            EncoderKind::Gru => wire.recurrent("gru", level, Cell::Gru, hidden, directions),
            EncoderKind::Rnn => wire.recurrent("rnn", level, Cell::Rnn, hidden, directions),
            EncoderKind::Cnn => {
                wire.convolution(format!("cnn.{level}"), hidden, encoder.width);
                wire.push(Layer::Relu);
            }
        }
        wire.dropout(encoder.dropout, 2 + level);
    }
    if settings.head.hidden > 0 {
        wire.linear("hidden", settings.head.hidden);
        wire.push(Layer::Tanh);
    }
    wire.linear("linear", tags);
    wire.layers
}

fn head(settings: &Settings, tags: &TagSet) -> Head {
    let (n, frozen) = (tags.len(), settings.head.kind == HeadKind::Softmax);
    let free = frozen || !settings.head.constrained;
    Head {
        tags: n,
        frozen,
        can_follow: (0..n * n).map(|k| free || tags.can_follow(k / n, k % n)).collect(),
        can_start: (0..n).map(|j| free || tags.can_start(j)).collect(),
        can_end: (0..n).map(|j| free || tags.can_end(j)).collect(),
    }
}
