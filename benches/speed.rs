//! `cargo bench`, or `cargo bench viterbi` for the benchmarks with that word in their names.
//!
//! The data is random. To time tagging on your own, name a model in `BILSTM_CRF_BENCH_MODEL` and a
//! file with a sentence a line in `BILSTM_CRF_BENCH_TEXT`. An element is a token.
//! `BILSTM_CRF_BENCH_DEVICE=cuda` puts the CRF on the GPU.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};
use std::{env, fs};

use bilstm_crf::ndarray::Array2;
use bilstm_crf::{Config, Corpus, Model, ReadOptions, TagOptions, Tagger, Trainer};
use bilstm_crf::{Crf, Device, Gold, bench};
use criterion::{Criterion, Throughput};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// A batch: 32 sentences, of 80 tokens down to 10.
fn lengths() -> Vec<usize> {
    (0..32).map(|i| 80 - 70 * i / 31).collect()
}

/// Times a job on one batch, from within rayon's pool as training runs it.
fn time_batch(criterion: &mut Criterion, group: &str, name: &str, mut job: impl FnMut() + Send) {
    let mut time = |calls| {
        let start = Instant::now();
        (0..calls).for_each(|_| job());
        start.elapsed()
    };
    criterion
        .benchmark_group(group)
        .throughput(Throughput::Elements(lengths().iter().sum::<usize>() as u64))
        .bench_function(name, |bencher| bencher.iter_custom(|calls| rayon::scope(|_| time(calls))));
}

fn crf(criterion: &mut Criterion) {
    let device =
        env::var("BILSTM_CRF_BENCH_DEVICE").map_or(Device::Cpu, |name| name.parse().unwrap());
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for tags in [9, 17, 45, 128] {
        let mut random =
            |rows| Array2::from_shape_simple_fn((rows, tags), || rng.random_range(-2.0..2.0f32));
        let (scores, emissions) = (random(tags), Vec::from_iter(lengths().into_iter().map(random)));
        let crf =
            Crf::new(scores.view(), scores.row(0), scores.row(1)).unwrap().on(device).unwrap();
        let path = Vec::from_iter((0..80).map(|_| rng.random_range(0..tags as u32)));
        let gold = Vec::from_iter(lengths().into_iter().map(|length| Gold::Tags(&path[..length])));
        let emissions = Vec::from_iter(emissions.iter().map(|rows| rows.view()));

        let mut time = |name: &str, job: &(dyn Fn() + Sync)| {
            time_batch(criterion, "crf", &format!("{name}/{tags}"), job)
        };
        time("forward", &|| drop(black_box(crf.log_partitions(&emissions).unwrap())));
        time("forward_backward", &|| drop(black_box(crf.gradients(&emissions, &gold).unwrap())));
        time("viterbi", &|| drop(black_box(crf.decode(&emissions).unwrap())));
    }
}

fn network(criterion: &mut Criterion) {
    time_batch(criterion, "lstm", "forward", bench::lstm(&lengths(), false));
    time_batch(criterion, "lstm", "forward_backward", bench::lstm(&lengths(), true));
    time_batch(criterion, "training", "step", bench::training_step(&lengths()));
}

/// 1,024 sentences of Chinese characters, whose frequencies fall with their rank as in real text.
fn random_sentences() -> Vec<String> {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut character = || char::from_u32(0x4e00 + 4000_f64.powf(rng.random()) as u32).unwrap();
    lengths().repeat(32).into_iter().map(|n| (0..n).map(|_| character()).collect()).collect()
}

/// A `plain` model, for which a few of the characters are entities of four types.
fn small_model() -> Model {
    let tag = |c: char| match c as usize % 64 {
        n @ 16..24 => format!("{}-{}", ["B", "I"][n % 2], ["LOC", "ORG", "PER", "T"][n / 2 % 4]),
        _ => "O".to_owned(),
    };
    let sentences = random_sentences();
    let pairs = sentences.iter().map(|s| (s.chars().map(String::from), s.chars().map(tag)));
    let corpus = Corpus::from_pairs(pairs, &ReadOptions::default()).unwrap();
    let mut config = Config::preset("plain").unwrap();
    config.set("training.epochs", "2").unwrap();
    let training = Trainer::new(config).fit(&corpus, None, |_| ControlFlow::Continue(()));
    training.unwrap().model.unwrap()
}

/// From raw text to entities with their scores.
fn tagging(criterion: &mut Criterion) {
    let sentences = env::var_os("BILSTM_CRF_BENCH_TEXT").map_or_else(random_sentences, |path| {
        fs::read_to_string(path).unwrap().lines().map(String::from).collect()
    });
    let tagger = std::cell::LazyCell::new(|| match env::var_os("BILSTM_CRF_BENCH_MODEL") {
        Some(path) => Tagger::load(path).unwrap(),
        None => Tagger::new(small_model()).unwrap(),
    });
    let characters: usize = sentences.iter().map(|sentence| sentence.chars().count()).sum();
    let mut group = criterion.benchmark_group("tagging");
    group.throughput(Throughput::Elements(characters as u64)).sample_size(10);
    group.bench_function("many", |bencher| {
        let tagger = &*tagger;
        bencher.iter(|| tagger.tag_many(&sentences, &TagOptions::default()));
    });
    group.bench_function("one_by_one", |bencher| {
        let tagger = &*tagger;
        bencher.iter(|| Vec::from_iter(sentences.iter().map(|text| tagger.tag(text).unwrap())));
    });
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(3))
        .configure_from_args();
    [crf, network, tagging].into_iter().for_each(|group| group(&mut criterion));
    criterion.final_summary();
}
