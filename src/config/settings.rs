//! A value for every setting. `presets/base.toml` says what each means.

use serde::Deserialize;

use crate::math::{Factors, has_bf16};

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Settings {
    pub automatic: bool,
    pub text: Text,
    pub tokens: Tokens,
    pub vectors: Vectors,
    pub transformer: Transformer,
    pub bigrams: Bigrams,
    pub characters: Characters,
    pub capitals: Capitals,
    pub gazetteers: Gazetteers,
    pub columns: Columns,
    pub sparse: Sparse,
    pub encoder: Encoder,
    pub head: Head,
    pub training: Training,
    pub recasing: Recasing,
    pub distillation: Distillation,
    pub dictionary: Dictionary,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Text {
    pub fold: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Tokens {
    pub size: usize,
    pub min_count: u32,
    pub lowercase: bool,
    pub zero_digits: bool,
    pub word_dropout: f64,
    pub word_dropout_count: f64,
    pub rare_word_dropout: f64,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Vectors {
    pub path: String,
    pub size: usize,
    pub scale: f32,
    pub frozen: bool,
    pub extra: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Transformer {
    pub path: String,
    pub first_layer: usize,
    pub last_layer: usize,
    pub precision: Precision,
    pub context: bool,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Bigrams {
    pub size: usize,
    pub min_count: u32,
    pub word_dropout: f64,
    pub word_dropout_count: f64,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Characters {
    pub kind: CharacterKind,
    pub size: usize,
    pub hidden: usize,
    pub width: usize,
    pub dropout: f64,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Capitals {
    pub size: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Gazetteers {
    pub paths: Vec<String>,
    pub size: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Columns {
    pub sizes: Vec<usize>,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Sparse {
    pub context: bool,
    pub spelling: bool,
    pub columns: bool,
    pub min_count: u32,
    pub word_dropout: f64,
    pub word_dropout_count: f64,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Encoder {
    pub kind: EncoderKind,
    pub hidden: usize,
    pub layers: usize,
    pub bidirectional: bool,
    pub width: usize,
    pub input_dropout: f64,
    pub dropout: f64,
    pub layer_norm: bool,
    pub residual: bool,
    pub ensemble: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Head {
    pub kind: HeadKind,
    pub hidden: usize,
    pub scheme: InnerScheme,
    pub constrained: bool,
    pub levels: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Training {
    pub seed: u64,
    pub epochs: usize,
    pub keep: Keep,
    pub patience: usize,
    pub hold_out: f64,
    pub refit: bool,
    pub unmarked: Unmarked,
    pub average: usize,
    pub batch_size: usize,
    pub batch_tokens: usize,
    pub sort_batches: usize,
    pub loss: LossUnit,
    pub optimizer: OptimizerKind,
    pub learning_rate: f64,
    pub table_rate: f64,
    pub sparse_rate: f64,
    pub schedule: Schedule,
    pub rate_decay: f64,
    pub momentum: f32,
    pub weight_decay: f32,
    pub clip: f32,
    pub precision: TrainingPrecision,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Recasing {
    pub lower: f64,
    pub sentence: f64,
    pub upper: f64,
    pub title: f64,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Distillation {
    pub temperature: f64,
    pub swaps: usize,
    pub count_swaps: bool,
    pub rehearsal: usize,
    pub tokens: usize,
}

#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Dictionary {
    pub recall: f64,
}

macro_rules! choices {
    ($($name:ident { $($variant:ident),+ })+) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub(crate) enum $name { $($variant),+ }
    )+};
}

choices! {
    CharacterKind { None, Cnn, Lstm }
    EncoderKind { Lstm, Gru, Rnn, Cnn, None }
    HeadKind { Crf, Softmax }
    InnerScheme { Bioes, Bio, Data }
    Keep { Best, Last }
    LossUnit { Token, Sentence, Sum }
    OptimizerKind { Adam, Sgd }
    Precision { Int8, F32 }
    Schedule { Linear, Inverse }
    TrainingPrecision { Auto, F32, Bf16 }
    Unmarked { Auto, Unknown, Outside }
}

impl TrainingPrecision {
    /// What it means on this processor.
    pub(crate) fn factors(self) -> Factors {
        match self {
            Self::Auto if has_bf16() => Factors::Bf16,
            Self::Auto | Self::F32 => Factors::Unrounded,
            Self::Bf16 => Factors::Bf16,
        }
    }
}

impl Settings {
    pub(crate) fn has_vectors(&self) -> bool {
        !self.vectors.path.is_empty()
    }

    pub(crate) fn has_transformer(&self) -> bool {
        !self.transformer.path.is_empty()
    }
}
