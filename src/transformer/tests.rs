use std::fs;
use std::path::Path;

use approx::assert_abs_diff_eq;
use base64::prelude::{BASE64_STANDARD, Engine};
use ndarray::{Array2, ArrayD, Axis, Ix2, concatenate, s};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use safetensors::Dtype;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::pretrained_tokenizer::TokenizerReading;
use super::random_folder::{DEPTH, HEADS, PIECES, POSITIONS, SIZE, layer_modules, word_pieces};
use super::samples::{RandomModel, saved, settings_for, tiny};
use super::subwords::Pieces;
use super::{Activation, LayerRunner, Transformer};
use crate::config::settings::{self, Precision};
use crate::corpus::Sentence;
use crate::error::Result;
use crate::math::Isa;
use crate::threads::Threads;

const FAMILIES: [&str; 4] = ["bert", "distilbert", "roberta", "xlm-roberta"];

/// The output of each layer for one window, in plain `ndarray` and `f64`.
fn plain_layers(model: &RandomModel, ids: &[u32]) -> Vec<Array2<f64>> {
    let tensor = |name: &str| model.tensors[name].mapv(f64::from);
    let matrix =
        |name: &str| tensor(&format!("{name}.weight")).into_dimensionality::<Ix2>().unwrap();
    let vector = |name: String| tensor(&name).flatten().to_owned();
    let linear =
        |x: &Array2<f64>, name: &str| x.dot(&matrix(name).t()) + vector(format!("{name}.bias"));
    let norm = |x: Array2<f64>, name: &str| {
        let mean = x.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
        let deviation = x.std_axis(Axis(1), 0.0).insert_axis(Axis(1));
        (x - mean) / deviation * vector(format!("{name}.weight")) + vector(format!("{name}.bias"))
    };

    let rows: Vec<usize> = ids.iter().map(|&id| id as usize).collect();
    let first = if model.model_type.ends_with("roberta") { 2 } else { 0 };
    let mut x = matrix("embeddings.word_embeddings").select(Axis(0), &rows);
    x += &matrix("embeddings.position_embeddings").slice(s![first..first + ids.len(), ..]);
    if model.model_type != "distilbert" {
        x += &matrix("embeddings.token_type_embeddings").row(0);
    }
    x = norm(x, "embeddings.LayerNorm");

    let mut outputs = Vec::new();
    for layer in 0..DEPTH {
        let [query, key, value, mixer, first_norm, up, down, last_norm] =
            layer_modules(model.model_type, layer);
        let [q, k, v] = [query, key, value].map(|name| linear(&x, &name));
        let mut attended = Array2::zeros(x.dim());
        let head_size = SIZE / HEADS;
        for head in 0..HEADS {
            let own = s![.., head * head_size..(head + 1) * head_size];
            let weights = (q.slice(own).dot(&k.slice(own).t()) / (head_size as f64).sqrt()).exp();
            let weights = &weights / &weights.sum_axis(Axis(1)).insert_axis(Axis(1));
            attended.slice_mut(own).assign(&weights.dot(&v.slice(own)));
        }
        x = norm(linear(&attended, &mixer) + x, &first_norm);
        x = norm(linear(&linear(&x, &up).mapv(plain_gelu), &down) + x, &last_norm);
        outputs.push(x.clone());
    }
    outputs
}

/// x Φ(x), by the series Φ(x) = ½ + φ(x) (x + x³/3 + x⁵/(3·5) + …).
fn plain_gelu(x: f64) -> f64 {
    let mut term = x;
    let mut series = 0.0;
    for n in 1..300 {
        series += term;
        term *= x * x / f64::from(2 * n + 1);
    }
    x * (0.5 + series * (-x * x / 2.0).exp() / std::f64::consts::TAU.sqrt())
}

fn open(
    folder: &Path,
    first_layer: usize,
    last_layer: usize,
    precision: Precision,
) -> Result<Transformer> {
    let settings =
        settings::Transformer { first_layer, last_layer, ..settings_for(folder, precision) };
    Transformer::open(&settings, false, TokenizerReading::Intended)
}

fn states(transformer: &Transformer, ids: &[u32]) -> Array2<f64> {
    let lengths = [ids.len()];
    let embedded = transformer.embeddings.forward(ids, &lengths);
    transformer.encoder.mean_of_layers(embedded, &lengths).unwrap().mapv(f64::from)
}

fn random_ids(count: usize) -> Vec<u32> {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    (0..count).map(|_| rng.random_range(0..PIECES as u32)).collect()
}

fn cosine(a: &Array2<f64>, b: &Array2<f64>) -> f64 {
    (a * b).sum() / (a.pow2().sum() * b.pow2().sum()).sqrt()
}

/// The vectors of all tokens. Spaces part the tokens of each text.
fn vectors(
    transformer: &Transformer,
    texts: &[&str],
    documents: &[usize],
    threads: usize,
) -> Array2<f32> {
    let sentences: Vec<_> =
        texts.iter().map(|t| Sentence::from_tokens(t.split_whitespace())).collect();
    let mut parts = vec![Array2::zeros((0, SIZE))];
    let keep = |rows| {
        parts.push(rows);
        Ok(())
    };
    let threads = Threads::new(threads).unwrap();
    transformer.encode(&Vec::from_iter(&sentences), documents, None, &threads, keep).unwrap();
    concatenate(Axis(0), &Vec::from_iter(parts.iter().map(|part| part.view()))).unwrap()
}

#[test]
fn each_layer_of_each_family_equals_the_plain_version() {
    for family in FAMILIES {
        let model = RandomModel::new(family);
        let folder = saved(&model);
        let ids = random_ids(POSITIONS);
        for ids in [&ids[..1], &ids[..17], &ids] {
            let expected = plain_layers(&model, ids);
            let mean = (&expected[1] + &expected[2]) / 2.0;
            Isa::on_each(|_| {
                for layer in 1..=DEPTH {
                    let found =
                        states(&open(folder.path(), layer, layer, Precision::F32).unwrap(), ids);
                    assert_abs_diff_eq!(found, expected[layer - 1], epsilon = 2e-5);
                }
                let found = states(&open(folder.path(), 2, 3, Precision::F32).unwrap(), ids);
                assert_abs_diff_eq!(found, mean, epsilon = 2e-5);
                let rounded = states(&open(folder.path(), 2, 3, Precision::Int8).unwrap(), ids);
                assert!(cosine(&rounded, &mean) > 0.999);
            });
        }
    }
}

#[test]
fn an_outlying_dimension_does_not_swamp_the_others_in_int8() {
    let mut model = RandomModel::new("bert");
    model.tensors.get_mut("embeddings.LayerNorm.bias").unwrap()[[5]] = 100.0;
    // As in a trained model, the weights that read it are small.
    for module in &layer_modules("bert", 0)[..3] {
        let weight = model.tensors.get_mut(&format!("{module}.weight")).unwrap();
        weight.index_axis_mut(Axis(1), 5).mapv_inplace(|x| x / 100.0);
    }
    let folder = saved(&model);
    let [rounded, exact] = [Precision::Int8, Precision::F32].map(|precision| {
        let transformer = open(folder.path(), 1, 1, precision).unwrap();
        let x = transformer.embeddings.forward(&random_ids(20), &[20]);
        let mut projected = Array2::zeros((20, 3 * SIZE));
        transformer.encoder.layers[0].project(
            x.view(),
            projected.view_mut(),
            &mut Default::default(),
        );
        projected.mapv(f64::from)
    });
    // Steps of 100 / 127 on inputs of about 1 would give 0.98.
    assert!(cosine(&rounded, &exact) > 0.999);
}

#[test]
fn activations_equal_their_formulas() {
    let by_tanh = |x: f64| {
        x / 2.0 * (1.0 + ((2.0 / std::f64::consts::PI).sqrt() * (x + 0.044715 * x.powi(3))).tanh())
    };
    type Formula = fn(f64) -> f64;
    let formulas: [(&str, Formula); 3] =
        [("gelu", plain_gelu), ("gelu_new", by_tanh), ("relu", |x| x.max(0.0))];
    Isa::on_each(|_| {
        for (name, formula) in formulas {
            let activation = Activation::named(name).unwrap();
            let inputs: Vec<f32> = (-90..=90).map(|i| i as f32 / 10.0).collect();
            let mut outputs = inputs.clone();
            activation.apply(&mut outputs);
            for (x, y) in inputs.into_iter().zip(outputs) {
                assert_abs_diff_eq!(f64::from(y), formula(x.into()), epsilon = 2e-6);
            }
            let mut extremes = [-1e4, 1e4];
            activation.apply(&mut extremes);
            assert_abs_diff_eq!(extremes[..], [0.0, 1e4][..], epsilon = 1e-20);
        }
    });
}

#[test]
fn shards_halves_prefixes_and_old_names_give_the_same_model() {
    let model = RandomModel::new("bert");
    let ids = random_ids(9);
    let expected = plain_layers(&model, &ids).remove(DEPTH - 1);
    let mut with_head = RandomModel::new("bert");
    let rename = |name: &String| {
        let name = name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta");
        format!("bert.{name}")
    };
    with_head.tensors = model.tensors.iter().map(|(name, x)| (rename(name), x.clone())).collect();
    for (model, dtype, shards, tolerance) in [
        (&model, Dtype::F32, 3, 2e-5),
        (&with_head, Dtype::F32, 1, 2e-5),
        (&model, Dtype::F16, 1, 2e-2),
        (&model, Dtype::BF16, 2, 1e-1),
    ] {
        let folder = TempDir::new().unwrap();
        model.save(folder.path(), dtype, shards);
        let found = states(&open(folder.path(), DEPTH, DEPTH, Precision::F32).unwrap(), &ids);
        assert_abs_diff_eq!(found, expected, epsilon = tolerance);
    }
}

#[test]
fn every_token_has_a_piece_and_plainer_spellings_are_tried() {
    let tokenizer = tiny(Precision::Int8).tokenizer;
    let names = word_pieces();
    let cut = |token: &str| {
        Vec::from_iter(tokenizer.pieces(token).ids.iter().map(|&id| &*names[id as usize])).join(" ")
    };
    for (token, expected) in [
        ("tea", "tea"),
        ("teas", "tea ##s"),
        ("Oslo", "oslo"),
        ("ＯＳＬＯ", "oslo"),
        ("７", "7"),
        ("，", "，"),
        ("“", "\""),
        ("—", "-"),
        ("…", "."),
        ("😀", "[UNK]"),
        ("\u{200b}", "[UNK]"),
        (" ", "[UNK]"),
        ("", "[UNK]"),
        ("[SEP]", "[UNK] [UNK] [UNK]"),
    ] {
        assert_eq!(cut(token), expected, "{token:?}");
    }
    assert_eq!(cut(&"b".repeat(100_000)), format!("b{}", " ##b".repeat(15)));
}

#[test]
fn a_word_is_cut_with_the_space_before_it_but_never_stands_by_that_space() {
    let tokenizer = |family| {
        open(saved(&RandomModel::new(family)).path(), 1, 1, Precision::F32).unwrap().tokenizer
    };
    let roberta = tokenizer("roberta");
    assert_eq!(roberta.ends, [0, 2]);
    assert_eq!(roberta.pieces("tea"), Pieces { ids: vec![7], first: 0 });
    assert_eq!(roberta.pieces("ab"), Pieces { ids: vec![4, 8, 9], first: 1 });
    assert_eq!(roberta.whole_token(7).as_deref(), Some("tea"));
    assert_eq!(roberta.whole_token(4), None);

    let xlm = tokenizer("xlm-roberta");
    assert_eq!(xlm.pieces("tea"), Pieces { ids: vec![5], first: 0 });
    assert_eq!(xlm.pieces("北"), Pieces { ids: vec![11], first: 0 });
    assert_eq!(xlm.pieces("北京"), Pieces { ids: vec![11, 12], first: 0 });
}

#[test]
fn a_token_has_the_vector_of_its_first_piece_in_its_document() {
    let transformer = tiny(Precision::F32);
    // [CLS] tea ##s in oslo [SEP]
    let ids = ["[CLS]", "tea", "##s", "in", "oslo", "[SEP]"]
        .map(|piece| word_pieces().iter().position(|name| name == piece).unwrap() as u32);
    let expected = states(&transformer, &ids).select(Axis(0), &[1, 3, 4]);
    assert_eq!(vectors(&transformer, &["teas", "in oslo"], &[7, 7], 1).mapv(f64::from), expected);
    assert_ne!(vectors(&transformer, &["teas", "in oslo"], &[7, 8], 1).mapv(f64::from), expected);

    let table = &RandomModel::new("bert").tensors["embeddings.word_embeddings.weight"];
    let mean =
        table.select(Axis(0), &[ids[1] as usize, ids[2] as usize]).mean_axis(Axis(0)).unwrap();
    assert_abs_diff_eq!(transformer.table_vector("teas").unwrap().into_dyn(), mean, epsilon = 1e-6);
    assert_eq!(transformer.table_vector("😀"), None);
}

#[test]
fn a_result_depends_on_no_other_document_and_not_on_the_threads() {
    let long = "ada left the teapot in oslo . ".repeat(60);
    let texts = ["北 京 ， 上 海", "", &long, "tea", "ada left", &long, "in oslo"];
    let documents = [0, 1, 2, 3, 3, 4, 4];
    for precision in [Precision::Int8, Precision::F32] {
        let transformer = tiny(precision);
        let together = vectors(&transformer, &texts, &documents, 1);
        assert_eq!(together.nrows(), texts.join(" ").split_whitespace().count());
        assert_eq!(vectors(&transformer, &texts, &documents, 3), together);
        let apart = [0..1, 1..2, 2..3, 3..5, 5..7]
            .map(|part| vectors(&transformer, &texts[part.clone()], &documents[part], 2));
        assert_eq!(
            concatenate(Axis(0), &apart.each_ref().map(|part| part.view())).unwrap(),
            together
        );
    }
}

#[test]
fn layers_are_picked_by_depth_and_script() {
    let transformer = tiny(Precision::F32);
    let pick = |depth, first, last, by_character| {
        super::Shape { depth, ..transformer.encoder.shape }.pick_layers(first, last, by_character)
    };
    assert_eq!(pick(12, 0, 0, true), Ok(5..=8));
    assert_eq!(pick(12, 0, 0, false), Ok(5..=12));
    assert_eq!(pick(6, 0, 0, true), Ok(3..=4));
    assert_eq!(pick(1, 0, 0, true), Ok(1..=1));
    assert_eq!(pick(12, 10, 0, true), Ok(10..=10));
    assert_eq!(pick(12, 0, 3, true), Ok(3..=3));
    assert!(pick(12, 0, 13, true).unwrap_err().contains("last_layer is 13"));
    assert!(pick(12, 6, 5, true).unwrap_err().contains("after last_layer"));

    let mut archive = crate::tensors::Archive::default();
    transformer.put(&mut archive);
    let mut bytes = Vec::new();
    archive.write(&mut bytes).unwrap();
    let stored = safetensors::SafeTensors::deserialize(&bytes).unwrap();
    let floats = stored.iter().filter(|(_, tensor)| tensor.dtype() == Dtype::F32);
    assert_eq!(transformer.parameters(), floats.map(|(_, t)| t.data().len() / 4).sum::<usize>());
}

#[track_caller]
fn assert_refused(folder: &Path, expected: &str) {
    let message = open(folder, 0, 0, Precision::Int8).unwrap_err().to_string();
    assert!(
        message.starts_with(folder.to_str().unwrap()) && message.contains(expected),
        "{message}"
    );
}

#[test]
fn a_model_that_cannot_be_run_is_refused_with_the_cause() {
    for (key, value, expected) in [
        ("model_type", "deberta-v2".into(), "\"deberta-v2\" is not supported"),
        ("position_embedding_type", "relative_key".into(), "\"relative_key\" is not supported"),
        ("hidden_act", "swish".into(), "\"swish\" is not supported"),
        ("is_decoder", true.into(), "decoder"),
        ("num_attention_heads", 5.into(), "5 heads"),
        ("num_attention_heads", 0.into(), "number of heads is 0"),
        ("hidden_size", Value::Null, "no whole number hidden_size"),
        ("intermediate_size", 51.into(), "[50, 36], but config.json implies [51, 36]"),
        ("vocab_size", 3_000_000.into(), "but config.json implies [3000000, 36]"),
        ("num_hidden_layers", 4.into(), "no tensor encoder.layer.3."),
    ] {
        let mut model = RandomModel::new("bert");
        model.config[key] = value;
        assert_refused(saved(&model).path(), expected);
    }

    let mut model = RandomModel::new("bert");
    model
        .tensors
        .insert("embeddings.LayerNorm.bias".into(), ArrayD::from_elem(vec![SIZE], f32::NAN));
    let folder = saved(&model);
    assert_refused(folder.path(), "not finite");
    for (file, expected) in [
        ("vocab.txt", "must hold `tokenizer.json` or `vocab.txt`"),
        ("model.safetensors", "must hold `model.safetensors`"),
        ("config.json", "holds `config.json`"),
    ] {
        fs::remove_file(folder.path().join(file)).unwrap();
        assert_refused(folder.path(), expected);
    }
}

#[test]
fn a_config_past_the_limit_is_refused() {
    let mut model = RandomModel::new("bert");
    model.config["notes"] = "x".repeat(4 << 20).into();
    assert_refused(saved(&model).path(), "config.json: it is over the limit of 4 MiB");
}

/// A SentencePiece map whose only rule makes `e` of `q`, after `damage` to its trie.
fn character_map(damage: fn(&mut Vec<u32>)) -> Value {
    let mut units = vec![0; 256];
    units[0] = 1 << 10;
    units[1 ^ usize::from(b'q')] = u32::from(b'q') | 1 << 8 | 2 << 10;
    units[1 ^ usize::from(b'q') ^ 2] = 1 << 31 | 3;
    damage(&mut units);
    units.insert(0, 4 * units.len() as u32);
    let bytes = [bytemuck::cast_slice(&units), "é\0e\0".as_bytes()].concat();
    json!({ "type": "Precompiled", "precompiled_charsmap": BASE64_STANDARD.encode(bytes) })
}

#[test]
fn a_tokenizer_that_would_panic_is_not_valid() {
    let folder = saved(&RandomModel::new("xlm-roberta"));
    let path = folder.path().join("tokenizer.json");
    let sound: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    let write = |key: &str, value| {
        let mut tokenizer = sound.clone();
        tokenizer[key] = value;
        fs::write(&path, tokenizer.to_string()).unwrap();
    };
    write("normalizer", character_map(|_| {}));
    let tokenizer = open(folder.path(), 1, 1, Precision::F32).unwrap().tokenizer;
    assert_eq!(tokenizer.pieces("tqa"), tokenizer.pieces("tea"));

    let map = |map: Value| json!({ "type": "Precompiled", "precompiled_charsmap": map });
    for normalizer in [
        map(Value::Null),
        map("".into()),
        map("not base64".into()),
        character_map(Vec::clear),
        character_map(|units| units.truncate(200)),
        character_map(|units| units[0] = 999 << 10),
        character_map(|units| units[1 ^ usize::from(b'q') ^ 2] = 1 << 31 | 1),
        json!({ "type": "Sequence", "normalizers": [map(Value::Null)] }),
    ] {
        write("normalizer", normalizer);
        assert_refused(folder.path(), "its tokenizer is not valid: its precompiled_charsmap");
    }
    let part = |kind: &str, id: &str| json!({ kind: { "id": id, "type_id": 0 } });
    for single in [
        [part("SpecialToken", "<s>"), part("Sequence", "A")],
        ["A", "B"].map(|id| part("Sequence", id)),
    ] {
        let template = json!({ "type": "TemplateProcessing", "single": single, "pair": [], "special_tokens": {} });
        write("post_processor", template);
        assert_refused(folder.path(), "its tokenizer is not valid: its template");
    }
    write("model", json!({ "type": "BPE", "vocab": { "a": 0 }, "merges": ["a a"] }));
    assert_refused(folder.path(), "its tokenizer is not valid");
}

#[test]
fn a_damaged_folder_gives_a_model_or_an_error() {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    let mut refused = 0;
    for family in FAMILIES {
        let folder = TempDir::new().unwrap();
        RandomModel::new(family).save(folder.path(), Dtype::F16, 2);
        let mut files = Vec::from_iter(fs::read_dir(&folder).unwrap().map(|f| f.unwrap().path()));
        files.sort();
        for file in files.iter().cycle().take(60) {
            let whole = fs::read(file).unwrap();
            let mut damaged = whole.clone();
            damaged[rng.random_range(0..whole.len().min(3000))] =
                b"0129\",x\xff"[rng.random_range(0..8)];
            fs::write(file, damaged).unwrap();
            match open(folder.path(), 1, 1, Precision::Int8) {
                Ok(found) => assert_eq!(vectors(&found, &["tea 北 ab"], &[0], 1).nrows(), 3),
                Err(_) => refused += 1,
            }
            fs::write(file, whole).unwrap();
        }
    }
    assert!((60..240).contains(&refused), "{refused}");
}
