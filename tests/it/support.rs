//! An invented corpus, small models of it, and a way to run a test on each device.

use std::ops::ControlFlow;
use std::sync::LazyLock;

use bilstm_crf::{Config, Corpus, Ending, Event, Input, Model, ReadOptions, Tagger, Trainer};
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// Makes a test of each function for the CPU, and another for the GPU.
macro_rules! on_both_devices {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn cpu() {
                super::$test(bilstm_crf::Device::Cpu);
            }

            #[test]
            #[ignore = "needs a GPU, or .ci/cuda"]
            fn cuda() {
                super::$test(bilstm_crf::Device::Cuda);
            }
        }
    )+};
}
pub(crate) use on_both_devices;

pub const PEOPLE: (&str, &[&str]) = ("PER", &["王明", "李华", "张小红", "赵"]);
pub const PLACES: (&str, &[&str]) = ("LOC", &["苏州", "北京", "哈尔滨"]);
pub const DRINKS: (&str, &[&str]) = ("DRINK", &["绿茶", "咖啡"]);

/// A column file of sentences in which these names stand among other words.
pub fn columns(sentences: usize, seed: u64, names: &[(&str, &[&str])]) -> String {
    let (rng, mut file) = (&mut ChaCha8Rng::seed_from_u64(seed), String::new());
    for _ in 0..sentences {
        for _ in 0..rng.random_range(1..4) {
            let (label, names) = names.choose(rng).unwrap();
            for (i, c) in names.choose(rng).unwrap().chars().enumerate() {
                file += &format!("{c}\t{}-{label}\n", if i == 0 { 'B' } else { 'I' });
            }
            let word = ["去了", "和", "昨天到", "喜欢", "大学"].choose(rng).unwrap();
            file.extend(word.chars().map(|c| format!("{c}\tO\n")));
        }
        file += "。\tO\n\n";
    }
    file
}

pub fn read(file: &str) -> Corpus {
    Corpus::from_reader(file.as_bytes(), "invented.conll", &ReadOptions::default()).unwrap()
}

pub fn corpus(sentences: usize, seed: u64) -> Corpus {
    read(&columns(sentences, seed, &[PEOPLE, PLACES]))
}

/// Its sentences, each on a line.
pub fn lines_of(corpus: &Corpus) -> String {
    corpus.sentences().iter().map(|sentence| format!("{}\n", sentence.text())).collect()
}

/// Each entity of `text` with its type, as `苏州 LOC`.
pub fn found<'a>(tagger: &'a Tagger, text: impl Into<Input<'a>>) -> Vec<String> {
    let entities = tagger.tag(text).unwrap().entities;
    entities.iter().map(|entity| format!("{} {}", entity.text, entity.label)).collect()
}

/// What `trainer` ends in, if it is stopped at every chance and resumed; and how often that was.
pub fn fit_with_stops(trainer: &Trainer, train: &Corpus, dev: Option<&Corpus>) -> (Model, usize) {
    for stops in 0..500 {
        let stop = |event: &Event| match event {
            Event::Progress(_) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        };
        let training = trainer.clone().resume(true).fit(train, dev, stop).unwrap();
        if training.ending == Ending::Finished {
            return (training.model.unwrap(), stops);
        }
        assert!(training.checkpoint.is_some());
    }
    panic!("it gets no further");
}

pub const SMALL: &str =
    "tokens.size=12 encoder.hidden=12 training.epochs=6 training.learning_rate=0.02";

/// `base`, with the settings of `SMALL` and then those in `more`.
pub fn small(mut base: Config, more: &str) -> Config {
    for setting in SMALL.split(' ').chain(more.split_whitespace()) {
        let (key, value) = setting.split_once('=').unwrap();
        base.set(key, value).unwrap();
    }
    base
}

pub fn fit(trainer: &Trainer, train: &Corpus, dev: Option<&Corpus>) -> Model {
    trainer.fit(train, dev, |_| ControlFlow::Continue(())).unwrap().model.unwrap()
}

/// It has learnt `PEOPLE` and `PLACES`.
pub static MODEL: LazyLock<Model> =
    LazyLock::new(|| fit(&Trainer::new(small(Config::default(), "")), &corpus(300, 1), None));
