//! Model files with bad content under a valid checksum, and the other ways in for a model.

use std::collections::BTreeMap;

use bilstm_crf::{Config, Model, Tagger, Trainer};
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::folder::Folder;
use crate::support::*;

/// A model file taken apart. It is put together again as `docs/model-file.md` says.
#[derive(Clone)]
struct Parts {
    metadata: BTreeMap<String, String>,
    tensors: BTreeMap<String, Tensor>,
}

#[derive(Clone)]
struct Tensor {
    dtype: String,
    shape: Vec<u64>,
    bytes: Vec<u8>,
}

impl Parts {
    fn of(model: &Model) -> Self {
        let bytes = model.to_bytes();
        let file = safetensors::SafeTensors::deserialize(&bytes).unwrap();
        let (_, header) = safetensors::SafeTensors::read_metadata(&bytes).unwrap();
        let mut metadata = BTreeMap::from_iter(header.metadata().clone().unwrap());
        metadata.remove("checksum");
        let tensors = file.tensors().into_iter().map(|(name, view)| {
            let shape = view.shape().iter().map(|&size| size as u64).collect();
            (name, Tensor { dtype: view.dtype().to_string(), shape, bytes: view.data().to_vec() })
        });
        Self { metadata, tensors: tensors.collect() }
    }

    fn checksum(&self) -> String {
        let mut hasher = crc32fast::Hasher::new();
        let mut add = |bytes: &[u8]| {
            hasher.update(&(bytes.len() as u64).to_le_bytes());
            hasher.update(bytes);
        };
        for (key, value) in &self.metadata {
            add(key.as_bytes());
            add(value.as_bytes());
        }
        for (name, tensor) in &self.tensors {
            add(name.as_bytes());
            add(bytemuck::cast_slice(&tensor.shape));
            add(&tensor.bytes);
        }
        format!("{:08x}", hasher.finalize())
    }

    fn load(&self) -> bilstm_crf::Result<Model> {
        let mut header = json!({ "__metadata__": self.metadata });
        header["__metadata__"]["checksum"] = self.checksum().into();
        let mut data: Vec<u8> = Vec::new();
        for (name, Tensor { dtype, shape, bytes }) in &self.tensors {
            let offsets = [data.len(), data.len() + bytes.len()];
            header[name] = json!({ "dtype": dtype, "shape": shape, "data_offsets": offsets });
            data.extend(bytes);
        }
        let header = header.to_string().into_bytes();
        Model::from_bytes(&[&(header.len() as u64).to_le_bytes()[..], &header, &data].concat())
    }

    fn set(&mut self, key: &str, value: &str) {
        self.metadata.insert(key.into(), value.into());
    }

    fn configure(&mut self, key: &str, value: &str) {
        let mut config = Config::from_toml(&self.metadata["config"]).unwrap();
        config.set(key, value).unwrap();
        self.set("config", &config.to_toml());
    }

    fn tensor(&mut self, name: &str) -> &mut Tensor {
        self.tensors.get_mut(name).unwrap()
    }
}

fn stored(name: &str) -> Model {
    Model::load(format!("tests/models/{name}.model")).unwrap()
}

#[track_caller]
fn assert_refused(model: &Model, message: &str, change: impl FnOnce(&mut Parts)) {
    let mut parts = Parts::of(model);
    parts.load().expect("it loads before the change");
    change(&mut parts);
    let error = parts.load().expect_err(message).to_string();
    assert!(error.contains(message), "{error}");
}

#[test]
fn a_config_that_contradicts_the_rest_is_refused_with_its_key() {
    let model = stored("v1-words");
    let cases = [
        ("task", "segmentation", "task in its config"),
        ("text.tokenizer", "char", "text.tokenizer in its config"),
        ("head.scheme", "bio", "head.scheme in its config"),
        ("head.kind", "softmax", "head.kind in its config"),
        ("gazetteers.paths", "a.txt,b.txt", "gazetteers.paths in its config"),
        ("encoder.hidden", "5", "lstm.weight_ih_l0 is F32 of shape [16, 12]"),
        ("encoder.kind", "gru", "no tensor gru.weight_ih_l0"),
        ("encoder.layer_norm", "true", "no tensor layer_norm.0.weight"),
        ("columns.sizes", "3", "no tensor columns.0.keys"),
    ];
    for (key, value, message) in cases {
        assert_refused(&model, message, |parts| parts.configure(key, value));
    }
    // Pretrained vectors set the embedding size, so `tokens.size` binds only a model that has none.
    assert_refused(&stored("v1-cnn"), "tokens.size in its config", |parts| {
        parts.configure("tokens.size", "7")
    });
    assert_refused(&stored("v1-rnn"), "vectors.size in its config", |parts| {
        parts.configure("vectors.size", "3")
    });
    assert_refused(&stored("v1-cnn"), "\"cnn.1.bias\" that its config has no use for", |parts| {
        parts.configure("encoder.layers", "1")
    });
}

#[test]
fn a_column_that_the_model_does_not_ask_for_is_refused() {
    let corpus = read(&columns(20, 1, &[PEOPLE]).replace('\t', "\tX\t"));
    let config = small(Config::default(), "columns.sizes=2 sparse.columns=false training.epochs=1");
    let model = fit(&Trainer::new(config), &corpus, None);
    assert_refused(&model, "columns.sizes in its config", |parts| parts.set("columns", "0"));
}

#[test]
fn bad_metadata_and_tensors_are_refused_by_name() {
    let model = stored("v1-words");
    assert_refused(&model, "labels contradict", |parts| {
        parts.set("labels", &parts.metadata["labels"].replace("LOC", "ORG"))
    });
    assert_refused(&model, "temperature of 0", |parts| parts.set("temperature", "0"));
    assert_refused(&model, "tokens lack", |parts| parts.set("tokens", "[]"));
    assert_refused(&model, "embedding.weight", |parts| parts.set("tokens", r#"["<unk>"]"#));
    assert_refused(&model, "tag_set is not valid", |parts| parts.set("tag_set", "{}"));
    assert_refused(&model, "config is not valid", |parts| parts.set("config", "size = 3"));
    assert_refused(&model, "tensor \"extra\"", |parts| {
        parts.tensors.insert("extra".into(), parts.tensors["linear.bias"].clone());
    });
    assert_refused(&model, "no tensor linear.bias", |parts| {
        parts.tensors.remove("linear.bias");
    });
    assert_refused(&model, "capitals.keys is empty", |parts| {
        *parts.tensor("capitals.keys") =
            Tensor { dtype: "U64".into(), shape: vec![0], bytes: vec![] }
    });
    assert_refused(&model, "no training gives", |parts| {
        parts.tensor("linear.bias").bytes[..4].copy_from_slice(&f32::NAN.to_le_bytes())
    });
}

#[test]
fn bad_quantized_tensors_are_refused_by_name() {
    let model = stored("v1-words").quantize();
    assert_refused(&model, "linear.weight holds values", |parts| {
        parts.tensor("linear.weight").bytes.fill(127)
    });
    assert_refused(&model, "embedding.weight holds values", |parts| {
        parts.tensor("embedding.weight_scale").bytes.fill(0xff)
    });
    assert_refused(&model, "embedding.weight is I8", |parts| parts.set("quantized", "false"));
    assert_refused(&stored("v1-words"), "embedding.weight is F32", |parts| {
        parts.set("quantized", "true")
    });
}

/// Replaces, removes or repeats something in `value`, at a random depth.
fn damage(value: &mut Value, rng: &mut ChaCha8Rng) {
    let others = json!([0, 1, 3, 70000, -1, 1e30, "", "B", "labels", "Bio", true, null, [], {}]);
    match value {
        Value::Array(items) if !items.is_empty() && rng.random_bool(0.9) => {
            let i = rng.random_range(0..items.len());
            match rng.random_range(0..4) {
                0 => drop(items.remove(i)),
                1 => items[0] = items[i].clone(),
                _ => damage(&mut items[i], rng),
            }
        }
        Value::Object(fields) if !fields.is_empty() && rng.random_bool(0.9) => {
            damage(fields.values_mut().choose(rng).unwrap(), rng)
        }
        _ => *value = others.as_array().unwrap().choose(rng).unwrap().clone(),
    }
}

#[test]
fn a_model_with_damaged_content_is_refused_or_tags() {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let models = [stored("v1-words"), stored("v1-characters").quantize(), stored("v1-gru")];
    let originals = models.each_ref().map(Parts::of);
    let keys = ["tag_set", "tokens", "text_rules", "gazetteers", "columns", "temperature"];
    let mut loaded = 0;
    for _ in 0..600 {
        let mut parts = originals.choose(rng).unwrap().clone();
        if rng.random_bool(0.8) {
            let key = keys.choose(rng).unwrap();
            let mut value = serde_json::from_str(&parts.metadata[*key]).unwrap();
            damage(&mut value, rng);
            parts.set(key, &value.to_string());
        } else {
            let bytes = &mut parts.tensors.values_mut().choose(rng).unwrap().bytes;
            *bytes.iter_mut().choose(rng).unwrap() = rng.random();
        }
        if let Ok(model) = parts.load() {
            loaded += 1;
            assert!(model.to_string().contains("tags"));
            // It may refuse the text, for want of columns, but must not panic.
            let _ = Tagger::new(model).unwrap().tag("Ada left New York. 王明去了苏州。");
        }
    }
    assert!((50..550).contains(&loaded), "{loaded}");
}

#[cfg(unix)]
#[test]
fn a_model_is_read_from_a_pipe() {
    let folder = Folder::new();
    let info = |bytes: &[u8]| {
        let mut command = assert_cmd::Command::from_std(folder.command("info /dev/stdin"));
        command.write_stdin(bytes).output().unwrap()
    };
    // Its table is larger than the reader's first allocation.
    let config = small(Config::default(), "tokens.size=4000 training.epochs=1");
    let bytes = fit(&Trainer::new(config), &corpus(20, 1), None).to_bytes();
    folder.write("wide.model", &bytes);
    assert_eq!(info(&bytes).stdout, folder.output("info wide.model", "").as_bytes());

    let error = String::from_utf8(info(&bytes[..100_000]).stderr).unwrap();
    assert!(error.contains("cut short, at 100000 bytes"), "{error}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_network_too_large_for_the_memory_is_refused_with_its_size() {
    let folder = Folder::new();
    let script = "ulimit -v 4000000; \"$0\" train train.conll -o large.model --threads 1 \
                  --set encoder.kind=gru --set encoder.layers=2 --set encoder.hidden=4096";
    let output = std::process::Command::new("sh")
        .args(["-c", script, env!("CARGO_BIN_EXE_bilstm-crf")])
        .current_dir(&folder.0)
        .output()
        .unwrap();
    let error = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{error}");
    assert!(error.contains("needs about 16.") && error.contains("GB of memory"), "{error}");
}

#[test]
fn layer_norm_and_residuals_learn_and_are_described_as_built() {
    let settings = "encoder.layers=3 encoder.layer_norm=true encoder.residual=true";
    let trainer = Trainer::new(small(Config::default(), settings));
    let trained = fit(&trainer, &corpus(200, 1), None);
    let model = Model::from_bytes(&trained.to_bytes()).unwrap();
    // The first level is not as wide as its input.
    let layers = "layers:  BiLSTM of 12, layer norm, residual BiLSTM of 12, layer norm, residual";
    assert!(model.to_string().contains(layers), "{model}");
    assert!(Tagger::new(model).unwrap().evaluate(&corpus(30, 2)).unwrap().scores.f1 > 0.99);
}

#[test]
fn the_outline_names_each_kind_of_layer_as_the_first_release_did() {
    let outlines = [
        ("v1-gru", "a character BiLSTM of 3\nlayers:  2 x BiGRU of 4, tanh of 5, CRF over 9 tags;"),
        ("v1-rnn", "layers:  RNN of 4, CRF over 5 tags;"),
        ("v1-cnn", "layers:  2 x CNN of 8, softmax over 5 tags;"),
        ("v1-sparse", "sparse features\nlayers:  CRF over 9 tags;"),
        ("v1-words", "a character CNN of 4, 332 sparse features"),
    ];
    for (name, expected) in outlines {
        assert!(stored(name).to_string().contains(expected), "{}", stored(name));
    }
}
