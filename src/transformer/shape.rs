//! The sizes of an encoder, as its `config.json` gives them.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::activation::Activation;
use crate::tensors::Fault;

/// The most positions that are used, whatever a model has.
const MAX_POSITIONS: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Family {
    Bert,
    Camembert,
    Distilbert,
    Electra,
    Ernie,
    Roberta,
    XlmRoberta,
}

impl Family {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bert => "BERT",
            Self::Camembert => "CamemBERT",
            Self::Distilbert => "DistilBERT",
            Self::Electra => "ELECTRA",
            Self::Ernie => "ERNIE",
            Self::Roberta => "RoBERTa",
            Self::XlmRoberta => "XLM-RoBERTa",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shape {
    pub family: Family,
    /// How many pieces have a vector.
    pub vocabulary: usize,
    /// The longest window, with its two special pieces.
    pub positions: usize,
    pub size: usize,
    /// That of the embeddings, if it is not `size`, as in the small ELECTRA.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub embedding_size: Option<usize>,
    pub heads: usize,
    pub intermediate: usize,
    /// How many layers the pretrained model has, used or not.
    pub depth: usize,
    pub activation: Activation,
    pub epsilon: f32,
}

impl Shape {
    /// Reads a `config.json`. Also gives the row of the position table at which a window starts.
    pub(super) fn from_config(config: &Value) -> Result<(Self, usize), Fault> {
        let family = family(config)?;
        let [size, heads, intermediate, depth, activation] = match family {
            Family::Distilbert => ["dim", "n_heads", "hidden_dim", "n_layers", "activation"],
            _ => [
                "hidden_size",
                "num_attention_heads",
                "intermediate_size",
                "num_hidden_layers",
                "hidden_act",
            ],
        };
        let count = |key: &str| {
            let count = config[key].as_u64().and_then(|count| u32::try_from(count).ok());
            count.map(|count| count as usize).ok_or_else(|| format!("it has no whole number {key}"))
        };
        // RoBERTa counts positions from just after the id of its padding.
        let first_position = match family {
            Family::Bert | Family::Distilbert | Family::Electra | Family::Ernie => 0,
            Family::Camembert | Family::Roberta | Family::XlmRoberta => {
                count("pad_token_id").unwrap_or(1) + 1
            }
        };
        let positions = count("max_position_embeddings")?.saturating_sub(first_position);
        let activation = config[activation].as_str().unwrap_or("gelu");
        let size = count(size)?;
        let embedding_size = count("embedding_size").ok().filter(|_| family == Family::Electra);
        let shape = Self {
            family,
            vocabulary: count("vocab_size")?,
            positions: positions.min(MAX_POSITIONS),
            size,
            embedding_size: embedding_size.filter(|&own| own != size),
            heads: count(heads)?,
            intermediate: count(intermediate)?,
            depth: count(depth)?,
            activation: Activation::named(activation).ok_or_else(|| {
                format!("the activation {activation:?} is not supported, only GELU and ReLU")
            })?,
            epsilon: config["layer_norm_eps"].as_f64().unwrap_or(1e-12) as f32,
        };
        shape.check()?;
        Ok((shape, first_position))
    }

    pub(super) fn check(&self) -> Result<(), Fault> {
        for (what, value, range) in [
            ("vocabulary size", self.vocabulary, 1..=4_000_000),
            ("number of positions", self.positions, 8..=MAX_POSITIONS),
            ("hidden size", self.size, 1..=8192),
            ("embedding size", self.embedding_size.unwrap_or(1), 1..=8192),
            ("number of heads", self.heads, 1..=self.size),
            ("intermediate size", self.intermediate, 1..=32_768),
            ("number of layers", self.depth, 1..=128),
        ] {
            if !range.contains(&value) {
                let (least, most) = range.into_inner();
                return Err(format!("its {what} is {value}, and must be from {least} to {most}"));
            }
        }
        if !self.size.is_multiple_of(self.heads) {
            return Err(format!(
                "{} heads cannot share a hidden size of {}",
                self.heads, self.size
            ));
        }
        if !(self.epsilon > 0.0 && self.epsilon < 1.0) {
            return Err(format!(
                "its layer_norm_eps is {}, and must be between 0 and 1",
                self.epsilon
            ));
        }
        Ok(())
    }

    /// The layers whose mean is taken. Where `first` or `last` is 0 it is picked: the lowest third
    /// is left out, and for text that is read by character the highest third too.
    pub(super) fn pick_layers(
        &self,
        first: usize,
        last: usize,
        by_character: bool,
    ) -> Result<RangeInclusive<usize>, Fault> {
        let depth = self.depth;
        for (key, layer) in [("first_layer", first), ("last_layer", last)] {
            if layer > depth {
                return Err(format!(
                    "transformer.{key} is {layer}, but the transformer's last is {depth}"
                ));
            }
        }
        let last = match last {
            0 if by_character => (2 * depth).div_ceil(3).max(first),
            0 => depth,
            given => given,
        };
        let first = if first == 0 { (depth / 3 + 1).min(last) } else { first };
        if first > last {
            return Err(format!(
                "transformer.first_layer is {first}, which is after last_layer, {last}"
            ));
        }
        Ok(first..=last)
    }

    /// How many weights the embeddings and so many `layers` have.
    pub(super) fn parameters(&self, layers: usize) -> usize {
        let Self { size, intermediate, .. } = *self;
        let products =
            4 * size * (size + 1) + intermediate * (size + 1) + size * (intermediate + 1);
        let tables = (self.vocabulary + self.positions + 2) * self.embedding_size.unwrap_or(size);
        let projection = self.embedding_size.map_or(0, |inputs| size * (inputs + 1));
        tables + projection + layers * (products + 4 * size)
    }
}

fn family(config: &Value) -> Result<Family, Fault> {
    const SUPPORTED: &str =
        "use a BERT, CamemBERT, DistilBERT, ELECTRA, ERNIE, RoBERTa or XLM-RoBERTa model";
    let family = match &config["model_type"] {
        // BERT's own release predates the key.
        Value::Null if config["type_vocab_size"].is_u64() => Family::Bert,
        Value::Null => return Err(format!("it has no model_type; {SUPPORTED}")),
        name => Family::deserialize(name)
            .map_err(|_| format!("the architecture {name} is not supported; {SUPPORTED}"))?,
    };
    let positions = config["position_embedding_type"].as_str().unwrap_or("absolute");
    if positions != "absolute" {
        return Err(format!(
            "the position_embedding_type {positions:?} is not supported, only \"absolute\""
        ));
    }
    if config["is_decoder"] == true {
        return Err("this is a decoder, and only encoders are supported".into());
    }
    Ok(family)
}
