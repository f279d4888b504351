//! Models that have a transformer, from training to tagging.
#![cfg(feature = "transformer")]

#[cfg(feature = "download")]
mod download;
#[cfg(feature = "download")]
mod hub;
pub mod import;
mod pipeline;
#[path = "../../src/transformer/random_folder.rs"]
pub mod random_folder;

use std::fs;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use bilstm_crf::{Config, Corpus, Ending, Event, Input, Model, TagOptions, Tagger, Trainer};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use safetensors::Dtype;
use tempfile::TempDir;

use crate::support::{fit, read, small};
use random_folder::RandomModel;

/// With these settings the transformer is the only input.
const ALONE: &str = "automatic=false tokens.size=0 training.batch_size=8 training.hold_out=0";

/// As in a pretrained model, a token's vector says more of the token than of its position.
fn saved(family: &'static str) -> TempDir {
    let mut model = RandomModel::new(family);
    for (name, tensor) in &mut model.tensors {
        if tensor.ndim() == 2 && !name.contains("word_embeddings") {
            *tensor *= 0.2;
        }
    }
    let folder = TempDir::new().unwrap();
    model.save(folder.path(), Dtype::F32, 1);
    folder
}

/// Documents of two sentences, in words that the tiny transformers know.
fn columns(documents: usize) -> String {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let words = ["ada B-PER", "oslo B-LOC", "left O", "in O", "the O", "tea O"];
    let mut file = String::new();
    for _ in 0..documents {
        file += "-DOCSTART- O\n\n";
        for length in [3, 20] {
            for _ in 0..length {
                file += words.choose(&mut rng).unwrap();
                file += "\n";
            }
            file += ". O\n\n";
        }
    }
    file
}

static CORPUS: LazyLock<Corpus> = LazyLock::new(|| read(&columns(60)));

fn config(transformer: &TempDir, more: &str) -> Config {
    let mut config = small(Config::default(), more);
    config.set("transformer.path", transformer.path().display()).unwrap();
    config
}

/// Its transformer's folder no longer exists.
static MODEL: LazyLock<Model> =
    LazyLock::new(|| fit(&Trainer::new(config(&saved("bert"), ALONE)), &CORPUS, None));

fn entities(tagger: &Tagger, text: &str) -> Vec<String> {
    let found = tagger.tag(text).unwrap().entities;
    found.iter().map(|entity| format!("{} {}", entity.text, entity.label)).collect()
}

#[test]
fn a_recased_sentence_is_learnt_from_the_vectors_of_its_copy() {
    let (transformer, upper_case) = (saved("roberta"), read(&columns(10).to_uppercase()));
    let [without, with] = ["0", "0.5"].map(|share| {
        let config = config(&transformer, &format!("{ALONE} recasing.upper={share}"));
        let tagger = Tagger::new(fit(&Trainer::new(config), &CORPUS, None)).unwrap();
        tagger.evaluate(&upper_case).unwrap().loss
    });
    assert!(with < without / 2.0, "{with} {without}");
}

#[test]
fn the_file_alone_tags_as_the_trained_model_does() {
    for (family, precision) in [("distilbert", "f32"), ("xlm-roberta", "int8")] {
        let settings = format!("{ALONE} transformer.precision={precision}");
        let model = fit(&Trainer::new(config(&saved(family), &settings)), &CORPUS, None);
        let bytes = model.to_bytes();
        let loaded = Model::from_bytes(&bytes).unwrap();
        assert!(loaded.to_bytes() == bytes);
        assert!(loaded.config().to_toml().contains("first_layer = 2\nlast_layer = 3"));

        let [trained, loaded] = [model, loaded].map(|model| Tagger::new(model).unwrap());
        let text = "ada left the tea in oslo .";
        assert_eq!(entities(&loaded, text), ["ada PER", "oslo LOC"]);
        assert_eq!(loaded.tag(text).unwrap(), trained.tag(text).unwrap());
    }
}

#[test]
fn a_sentence_longer_than_a_window_is_tagged_to_its_end() {
    let tagger = Tagger::new(MODEL.clone()).unwrap();
    // It is also longer than what the network reads at once.
    let found = entities(&tagger, &"Ada left the tea in Oslo ".repeat(800));
    let expected = ["Ada PER", "Oslo LOC"].repeat(800);
    assert_eq!(found, expected);
}

#[test]
fn a_result_depends_on_its_own_document_alone() {
    let tagger = Tagger::new(MODEL.clone()).unwrap();
    let options = TagOptions::default().marginals(true).nbest(3);
    let texts = ["ada left .", "", "the tea 😀 in oslo .", "oslo ."];
    let apart = texts.map(|text| tagger.tag_with(text, &options).unwrap());
    let together: Vec<_> = tagger.tag_many(texts, &options).into_iter().flatten().collect();
    assert_eq!(together, apart);

    let document = [Input::from(texts[0]), Input::from(texts[3]).continuing()];
    assert_ne!(tagger.tag_many(document, &options).remove(1).unwrap(), apart[3]);

    let pinned = tagger.tag(Input::from("ada left oslo .").pin(0..3, "LOC")).unwrap();
    assert_eq!(Vec::from_iter(pinned.entities.iter().map(|entity| entity.label)), ["LOC", "LOC"]);
}

#[test]
fn without_documents_to_learn_from_only_a_model_of_words_reads_context() {
    let transformer = saved("bert");
    let context = |file: &str, tokenizer: &str| {
        let config = config(&transformer, &format!("training.epochs=1 text.tokenizer={tokenizer}"));
        let model = fit(&Trainer::new(config), &read(file), None);
        model.config().get("transformer.context").unwrap()
    };
    let documents = "-DOCSTART- O\n\na B-PER\nt O\n\nt O\na B-PER\n\n".repeat(10);
    let sentences = documents.replace("-DOCSTART- O\n\n", "");
    assert_eq!(context(&sentences, "word"), "true");
    assert_eq!(context(&sentences, "char"), "false");
    assert_eq!(context(&documents, "char"), "true");
}

#[test]
fn by_character_only_segmentation_keeps_other_inputs() {
    let transformer = saved("bert");
    let bigram_size = |file: &str| {
        let config = config(&transformer, "training.epochs=1 text.tokenizer=char");
        let model = fit(&Trainer::new(config), &read(&file.repeat(10)), None);
        model.config().get("bigrams.size").unwrap()
    };
    assert_eq!(bigram_size("北 B\n京 E\n好 S\n\n"), "32");
    assert_eq!(bigram_size("北 B-LOC\n京 I-LOC\n好 O\n\n"), "0");
}

#[test]
fn threads_and_resuming_leave_the_bytes_as_they_are() {
    let transformer = saved("bert");
    let trainer = Trainer::new(config(&transformer, "training.epochs=3"));
    let expected = fit(&trainer.clone().threads(1), &CORPUS, Some(&CORPUS)).to_bytes();

    let trainer = trainer.threads(3).checkpoint(transformer.path().join("checkpoint")).resume(true);
    let stop_after_an_epoch = |event: &Event| match event {
        Event::Epoch(_) => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let stopped = trainer.fit(&CORPUS, Some(&CORPUS), stop_after_an_epoch).unwrap();
    assert_eq!((stopped.ending, stopped.epochs.len()), (Ending::Interrupted, 1));
    assert!(fit(&trainer, &CORPUS, Some(&CORPUS)).to_bytes() == expected);
}

#[test]
fn training_further_needs_only_the_model() {
    let corpus = read(&columns(60).replace("tea O", "tea B-DRINK"));
    let model = fit(&Trainer::new(Config::default()).init(MODEL.clone()), &corpus, None);
    let found = entities(&Tagger::new(model).unwrap(), "ada left the tea .");
    assert_eq!(found, ["ada PER", "tea DRINK"]);
}

#[test]
fn vectors_come_from_a_folder_that_has_only_a_tokenizer_file() {
    let folder = saved("xlm-roberta");
    let mut config = small(Config::default(), "training.epochs=1");
    config.set("vectors.path", folder.path().display()).unwrap();
    let mut notes = String::new();
    let keep_notes = |event: &Event| {
        if let Event::Note(note) = event {
            notes += note;
        }
        ControlFlow::Continue(())
    };
    Trainer::new(config).fit(&CORPUS, Some(&CORPUS), keep_notes).unwrap();
    assert!(notes.contains("7 of 7 distinct tokens have one"), "{notes}");
}

#[test]
fn a_transformer_that_cannot_read_the_script_gets_a_warning() {
    let thai = read(&"กิน O\nข้าว B-FOOD\n\n".repeat(4));
    for family in ["bert", "roberta"] {
        let folder = saved(family);
        let is_warned = |corpus: &Corpus| {
            let mut is_warned = false;
            let trainer = Trainer::new(config(&folder, &format!("{ALONE} training.epochs=1")));
            let training = trainer.fit(corpus, None, |event| {
                is_warned |= matches!(event, Event::Warning(text) if text.contains("no pieces"));
                ControlFlow::Continue(())
            });
            assert_eq!(training.unwrap().ending, Ending::Finished);
            is_warned
        };
        assert!(is_warned(&thai) && !is_warned(&CORPUS), "{family}");
    }
}

#[test]
fn a_transformer_that_cannot_be_used_is_refused_before_training() {
    let refusal = |folder: &TempDir, settings: &str| {
        let training = Trainer::new(config(folder, settings)).fit(&CORPUS, None, |event| {
            assert!(!matches!(event, Event::Epoch(_)));
            ControlFlow::Continue(())
        });
        training.unwrap_err().to_string()
    };
    let folder = saved("bert");
    assert!(refusal(&folder, "transformer.last_layer=4").contains("the transformer's last is 3"));
    fs::write(folder.path().join("config.json"), r#"{"model_type": "gpt2"}"#).unwrap();
    assert!(refusal(&folder, "").contains("the architecture \"gpt2\" is not supported"));
}
