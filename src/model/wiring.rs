//! From settings to an architecture.

use super::architecture::{
    Architecture, Cell, CharacterEncoder, Head, Layer, Pooling, Recurrent, Table,
};
use crate::config::Settings;
use crate::config::settings::{CharacterKind, Encoder, EncoderKind, HeadKind};
use crate::features::{Features, Source};
use crate::tags::TagSet;

const MAX_PARAMETERS: usize = 500_000_000;

impl Architecture {
    /// `token_size` is the width of the token table, which pretrained vectors may have set.
    pub(crate) fn new(
        features: &Features,
        token_size: usize,
        tags: &TagSet,
    ) -> Result<Self, String> {
        let settings = &features.settings;
        let mut wired = Self {
            tables: Vec::new(),
            characters: None,
            dense: features.dense_size(),
            layers: Vec::new(),
            sparse: None,
            head: head(settings, tags),
            members: settings.encoder.ensemble,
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
                Source::Sparse => wired.sparse = Some(table(wired.head.outputs())),
            }
        }
        if wired.inputs() > 0 {
            wired.layers = layers(settings, wired.inputs(), wired.head.outputs());
        } else if wired.sparse.is_none() {
            let advice = "set tokens.size, characters.kind or sparse.context";
            return Err(format!("the model has no inputs: {advice}"));
        }
        let count = wired.parameters();
        if count > MAX_PARAMETERS {
            return Err(format!(
                "the model would have {count} parameters, and the limit is {MAX_PARAMETERS}; lower \
                 a size, or raise a min_count"
            ));
        }
        Ok(wired)
    }

    /// The width of the token table, or 0 if there is none.
    pub(super) fn token_size(&self) -> usize {
        let tokens = self.tables.iter().find(|table| table.name == Source::Tokens.name());
        tokens.map_or(0, |table| table.size)
    }
}

/// Layers in the making, and the width of the last one's output.
struct StackBuilder {
    layers: Vec<Layer>,
    width: usize,
}

impl StackBuilder {
    fn new(inputs: usize) -> Self {
        Self { layers: Vec::new(), width: inputs }
    }

    fn push(&mut self, layer: Layer) {
        self.width = layer.outputs(self.width);
        self.layers.push(layer);
    }

    fn dropout(&mut self, rate: f64, salt: usize) {
        if rate > 0.0 {
            self.push(Layer::Dropout { rate, salt: salt as u64 });
        }
    }

    fn recurrent(
        &mut self,
        name: &str,
        level: usize,
        cell: Cell,
        hidden: usize,
        directions: usize,
    ) {
        let inputs = self.width;
        let layer = Recurrent { name: name.into(), level, cell, inputs, hidden, directions };
        self.push(Layer::Recurrent(layer));
    }

    fn convolution(&mut self, name: String, outputs: usize, width: usize) {
        self.push(Layer::Convolution { name, inputs: self.width, outputs, width });
    }

    fn linear(&mut self, name: &str, outputs: usize) {
        self.push(Layer::Linear { name: name.into(), inputs: self.width, outputs });
    }
}

fn characters(settings: &Settings, table: Table) -> CharacterEncoder {
    let settings = &settings.characters;
    let mut stack = StackBuilder::new(table.size);
    stack.dropout(settings.dropout, 0);
    let pooling = if settings.kind == CharacterKind::Lstm {
        stack.recurrent("character_lstm", 0, Cell::Lstm, settings.hidden, 2);
        Pooling::Ends
    } else {
        stack.convolution("character_cnn".into(), settings.hidden, settings.width);
        Pooling::Max
    };
    CharacterEncoder { table, layers: stack.layers, pooling }
}

fn layers(settings: &Settings, inputs: usize, outputs: usize) -> Vec<Layer> {
    let encoder = &settings.encoder;
    let mut stack = StackBuilder::new(inputs);
    stack.dropout(encoder.input_dropout, 1);
    let levels = if encoder.kind == EncoderKind::None { 0 } else { encoder.layers };
    for level in 0..levels {
        let block = encoder_block(encoder, level, stack.width);
        if encoder.residual && block.width == stack.width {
            stack.push(Layer::Residual(block.layers));
        } else {
            block.layers.into_iter().for_each(|layer| stack.push(layer));
        }
        if encoder.layer_norm {
            stack.push(Layer::LayerNorm { name: format!("layer_norm.{level}"), size: stack.width });
        }
        stack.dropout(encoder.dropout, 2 + level);
    }
    if settings.head.hidden > 0 {
        stack.linear("hidden", settings.head.hidden);
        stack.push(Layer::Tanh);
    }
    stack.linear("linear", outputs);
    stack.layers
}

/// One level of the encoder.
fn encoder_block(encoder: &Encoder, level: usize, inputs: usize) -> StackBuilder {
    let mut block = StackBuilder::new(inputs);
    let hidden = encoder.hidden;
    let directions = if encoder.bidirectional { 2 } else { 1 };
    match encoder.kind {
        EncoderKind::None => {}
        EncoderKind::Lstm => block.recurrent("lstm", level, Cell::Lstm, hidden, directions),
        EncoderKind::Gru => block.recurrent("gru", level, Cell::Gru, hidden, directions),
        EncoderKind::Rnn => block.recurrent("rnn", level, Cell::Rnn, hidden, directions),
        EncoderKind::Cnn => {
            block.convolution(format!("cnn.{level}"), hidden, encoder.width);
            block.push(Layer::Relu);
        }
    }
    block
}

fn head(settings: &Settings, tags: &TagSet) -> Head {
    let n = tags.len();
    let frozen = settings.head.kind == HeadKind::Softmax;
    let free = frozen || !settings.head.constrained;
    Head {
        tags: n,
        levels: tags.nesting().levels,
        frozen,
        can_follow: (0..n * n).map(|k| free || tags.can_follow(k / n, k % n)).collect(),
        can_start: (0..n).map(|j| free || tags.can_start(j)).collect(),
        can_end: (0..n).map(|j| free || tags.can_end(j)).collect(),
    }
}
