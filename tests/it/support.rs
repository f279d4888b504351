//! An invented corpus, small models of it, and a way to run a test on each device.

use std::io::Write;
use std::ops::ControlFlow;
use std::sync::LazyLock;

use bilstm_crf::{Config, Corpus, Crf, Device, Model, ReadOptions, Trainer};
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
            fn cuda() {
                if $crate::support::has_gpu() {
                    super::$test(bilstm_crf::Device::Cuda);
                }
            }
        }
    )+};
}
pub(crate) use on_both_devices;

/// If there is none, it says so past the harness's capture; or fails, if every test must run.
pub fn has_gpu() -> bool {
    let Err(error) = Crf::<f32>::zeros(1).unwrap().on(Device::Cuda) else { return true };
    assert!(std::env::var_os("BILSTM_CRF_REQUIRE_CUDA").is_none(), "the test cannot run: {error}");
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let line = format!("SKIPPED {test}: there is no GPU; .ci/cuda runs it without one\n");
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    false
}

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

pub const SMALL: &str = "tokens.size=12 encoder.hidden=12 training.epochs=6 training.rate=0.02";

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
