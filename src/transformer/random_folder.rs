//! Writes a tiny model with random weights, as `transformers` would save it. It imports nothing from
//! this crate, so the tests of the commands include it too.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use half::{bf16, f16};
use ndarray::{ArrayD, IxDyn};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Map, Value, json};

/// No size is a whole number of SIMD vectors.
pub const SIZE: usize = 36;
pub const HEADS: usize = 3;
pub const INTERMEDIATE: usize = 50;
pub const DEPTH: usize = 3;
pub const POSITIONS: usize = 40;
pub const PIECES: usize = 100;

const WORDS: [&str; 6] = ["tea", "oslo", "ada", "left", "in", "the"];
const SIGNS: &str = "北京国上海茶，。\"'-.,0123456789abcdefghijklmnopqrstuvwxyz";

pub struct RandomModel {
    pub model_type: &'static str,
    pub config: Value,
    /// By the names that `transformers` gives them, without a prefix.
    pub tensors: BTreeMap<String, ArrayD<f32>>,
}

impl RandomModel {
    pub fn new(model_type: &'static str) -> Self {
        let is_distilbert = model_type == "distilbert";
        let positions = POSITIONS + if model_type.ends_with("roberta") { 2 } else { 0 };
        let mut config = if is_distilbert {
            json!({ "dim": SIZE, "n_heads": HEADS, "hidden_dim": INTERMEDIATE, "n_layers": DEPTH })
        } else {
            json!({
                "hidden_size": SIZE, "num_attention_heads": HEADS, "intermediate_size": INTERMEDIATE,
                "num_hidden_layers": DEPTH, "type_vocab_size": 2, "layer_norm_eps": 1e-12,
            })
        };
        config["model_type"] = model_type.into();
        config["vocab_size"] = PIECES.into();
        config["max_position_embeddings"] = positions.into();

        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let mut tensors = BTreeMap::new();
        let mut add = |name: String, shape: &[usize], mean: f32| {
            let value = || mean + rng.random_range(-0.3..0.3);
            tensors.insert(name, ArrayD::from_shape_simple_fn(IxDyn(shape), value));
        };
        add("embeddings.word_embeddings.weight".into(), &[PIECES, SIZE], 0.0);
        add("embeddings.position_embeddings.weight".into(), &[positions, SIZE], 0.0);
        if !is_distilbert {
            add("embeddings.token_type_embeddings.weight".into(), &[2, SIZE], 0.0);
        }
        let mut norms = vec!["embeddings.LayerNorm".to_owned()];
        for layer in 0..DEPTH {
            let [query, key, value, mixer, first_norm, up, down, last_norm] =
                layer_modules(model_type, layer);
            let squares = [query, key, value, mixer].map(|module| (module, [SIZE, SIZE]));
            let others = [(up, [INTERMEDIATE, SIZE]), (down, [SIZE, INTERMEDIATE])];
            for (module, shape) in squares.into_iter().chain(others) {
                add(format!("{module}.weight"), &shape, 0.0);
                add(format!("{module}.bias"), &shape[..1], 0.0);
            }
            norms.extend([first_norm, last_norm]);
        }
        for norm in norms {
            add(format!("{norm}.weight"), &[SIZE], 1.0);
            add(format!("{norm}.bias"), &[SIZE], 0.0);
        }
        Self { model_type, config, tensors }
    }

    /// Writes the folder, with the weights in so many `shards`.
    pub fn save(&self, folder: &Path, dtype: Dtype, shards: usize) {
        fs::create_dir_all(folder).unwrap();
        let write = |name: &str, bytes: &[u8]| fs::write(folder.join(name), bytes).unwrap();
        write("config.json", self.config.to_string().as_bytes());
        match self.model_type {
            "roberta" => write("tokenizer.json", byte_pairs().to_string().as_bytes()),
            "xlm-roberta" => write("tokenizer.json", unigrams().to_string().as_bytes()),
            _ => {
                write("vocab.txt", word_pieces().join("\n").as_bytes());
                write("tokenizer_config.json", br#"{"do_lower_case": false}"#);
            }
        }

        let mut weight_map = Map::new();
        for shard in 0..shards {
            let file = match shards {
                1 => "model.safetensors".to_owned(),
                _ => format!("model-{:05}-of-{shards:05}.safetensors", shard + 1),
            };
            let chosen = self.tensors.iter().skip(shard).step_by(shards);
            let chosen: Vec<_> =
                chosen.map(|(name, x)| (name, x.shape(), bytes(x, dtype))).collect();
            let mut views = Vec::new();
            for (name, shape, bytes) in &chosen {
                weight_map.insert(name.to_string(), file.as_str().into());
                views.push((name.as_str(), TensorView::new(dtype, shape.to_vec(), bytes).unwrap()));
            }
            write(&file, &safetensors::serialize(views, None).unwrap());
        }
        if shards > 1 {
            let index = json!({ "weight_map": weight_map });
            write("model.safetensors.index.json", index.to_string().as_bytes());
        }
    }
}

/// A layer's modules, in the order in which they are applied.
pub fn layer_modules(model_type: &str, layer: usize) -> [String; 8] {
    if model_type == "distilbert" {
        let modules = [
            "attention.q_lin",
            "attention.k_lin",
            "attention.v_lin",
            "attention.out_lin",
            "sa_layer_norm",
            "ffn.lin1",
            "ffn.lin2",
            "output_layer_norm",
        ];
        return modules.map(|module| format!("transformer.layer.{layer}.{module}"));
    }
    let modules = [
        "attention.self.query",
        "attention.self.key",
        "attention.self.value",
        "attention.output.dense",
        "attention.output.LayerNorm",
        "intermediate.dense",
        "output.dense",
        "output.LayerNorm",
    ];
    modules.map(|module| format!("encoder.layer.{layer}.{module}"))
}

fn bytes(values: &ArrayD<f32>, dtype: Dtype) -> Vec<u8> {
    match dtype {
        Dtype::F16 => values.iter().flat_map(|&x| f16::from_f32(x).to_le_bytes()).collect(),
        Dtype::BF16 => values.iter().flat_map(|&x| bf16::from_f32(x).to_le_bytes()).collect(),
        _ => values.iter().flat_map(|x| x.to_le_bytes()).collect(),
    }
}

/// BERT's `vocab.txt`, with no capitals and no curly quotes.
pub fn word_pieces() -> Vec<String> {
    let mut pieces = Vec::from(["[PAD]", "[UNK]", "[CLS]", "[SEP]"].map(String::from));
    pieces.extend(WORDS.map(String::from));
    pieces.extend(SIGNS.chars().map(String::from));
    pieces.extend(('a'..='z').map(|letter| format!("##{letter}")));
    pieces
}

/// RoBERTa's tokenizer, which knows ` tea` as one piece and otherwise single letters.
fn byte_pairs() -> Value {
    let mut pieces =
        Vec::from(["<s>", "<pad>", "</s>", "<unk>", "Ġ", "Ġt", "Ġte", "Ġtea"].map(String::from));
    pieces.extend(('a'..='z').map(String::from));
    let vocab: Map<String, Value> = pieces.into_iter().zip((0..).map(Value::from)).collect();
    let bytes = json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true });
    json!({
        "pre_tokenizer": bytes,
        "decoder": bytes,
        "model": { "type": "BPE", "vocab": vocab, "merges": ["Ġ t", "Ġt e", "Ġte a"] },
    })
}

/// XLM-RoBERTa's tokenizer.
fn unigrams() -> Value {
    let mut pieces = Vec::from(["<s>", "<pad>", "</s>", "<unk>", "▁"].map(String::from));
    pieces.extend(WORDS.map(|word| format!("▁{word}")));
    pieces.extend(SIGNS.chars().map(String::from));
    let vocab: Vec<Value> = pieces.iter().map(|piece| json!([piece, -1.0])).collect();
    let spaces = json!({ "type": "Metaspace", "replacement": "▁", "prepend_scheme": "always" });
    json!({
        "pre_tokenizer": spaces,
        "decoder": spaces,
        "model": { "type": "Unigram", "unk_id": 3, "vocab": vocab },
    })
}
