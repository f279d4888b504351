//! `cargo bench`, or `cargo bench viterbi` for the benchmarks with that word in their names.
//!
//! The data is random. To time tagging on your own, name a model in `BILSTM_CRF_BENCH_MODEL` and a
//! file with a sentence a line in `BILSTM_CRF_BENCH_TEXT`. `BILSTM_CRF_BENCH_TRANSFORMER` names an
//! encoder to time, and `BILSTM_CRF_BENCH_DEVICE=cuda` puts the CRF on the GPU.
//!
//! An element is a token, or in `limit` and `product` an operation.

use std::cell::LazyCell;
use std::hint::black_box;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};
use std::{env, fs};

use bilstm_crf::ndarray::Array2;
use bilstm_crf::{Config, Corpus, Model, ReadOptions, TagOptions, Tagger, Trainer};
use bilstm_crf::{Crf, Device, Gold, bench, reference};
use criterion::{Criterion, Throughput};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const TAG_COUNTS: [usize; 4] = [9, 17, 45, 128];

/// A batch: 32 sentences, of 80 tokens down to 10.
fn lengths() -> Vec<usize> {
    (0..32).map(|i| 80 - 70 * i / 31).collect()
}

/// Times a job from within rayon's pool, as training runs it.
fn time(
    criterion: &mut Criterion,
    group: &str,
    name: &str,
    elements: u64,
    mut job: impl FnMut() + Send,
) {
    let mut repeat = |calls| {
        let start = Instant::now();
        for _ in 0..calls {
            job();
        }
        start.elapsed()
    };
    let mut group = criterion.benchmark_group(group);
    group.throughput(Throughput::Elements(elements));
    group.bench_function(name, |bencher| {
        bencher.iter_custom(|calls| rayon::scope(|_| repeat(calls)));
    });
}

/// Times a job that works on one batch.
fn time_batch<R>(
    criterion: &mut Criterion,
    group: &str,
    name: &str,
    mut job: impl FnMut() -> R + Send,
) {
    let tokens: usize = lengths().iter().sum();
    time(criterion, group, name, tokens as u64, || drop(black_box(job())));
}

fn arithmetic(criterion: &mut Criterion) {
    for work in bench::limits() {
        time(criterion, "limit", &work.name, work.operations, work.run);
    }
    // An LSTM's input product for a batch, and the widest layer of BERT.
    for (rows, inputs, outputs) in [(1440, 128, 512), (256, 768, 3072)] {
        for work in bench::products(rows, inputs, outputs) {
            time(criterion, "product", &work.name, work.operations, work.run);
        }
    }
}

/// Values from `-bound` to `bound`.
fn random(rng: &mut ChaCha8Rng, rows: usize, columns: usize, bound: f64) -> Array2<f64> {
    Array2::from_shape_simple_fn((rows, columns), || rng.random_range(-bound..bound))
}

/// A matrix for each sentence of the batch, with a row for each token.
fn random_batch(rng: &mut ChaCha8Rng, columns: usize, bound: f64) -> Vec<Array2<f64>> {
    lengths().into_iter().map(|length| random(rng, length, columns, bound)).collect()
}

/// The same scores for the fast CRF and for the reference.
struct CrfInputs {
    /// Its first two rows are also the start and end scores.
    transitions: Array2<f64>,
    emissions: Vec<Array2<f64>>,
    /// Each sentence's gold tags are the start of this.
    path: Vec<u32>,
}

fn crf(criterion: &mut Criterion) {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for tags in TAG_COUNTS {
        let inputs = CrfInputs {
            transitions: random(&mut rng, tags, tags, 2.0),
            emissions: random_batch(&mut rng, tags, 2.0),
            path: (0..lengths()[0]).map(|_| rng.random_range(0..tags as u32)).collect(),
        };
        fast_crf(criterion, tags, &inputs);
        reference_crf(criterion, tags, &inputs);
    }
}

fn fast_crf(criterion: &mut Criterion, tags: usize, inputs: &CrfInputs) {
    let device = match env::var("BILSTM_CRF_BENCH_DEVICE") {
        Ok(name) => name.parse().unwrap(),
        Err(_) => Device::Cpu,
    };
    let narrow = |matrix: &Array2<f64>| matrix.mapv(|x| x as f32);
    let scores = narrow(&inputs.transitions);
    let crf = Crf::new(scores.view(), scores.row(0), scores.row(1)).unwrap().on(device).unwrap();
    let emissions = Vec::from_iter(inputs.emissions.iter().map(narrow));
    let emissions = Vec::from_iter(emissions.iter().map(|rows| rows.view()));
    let gold = Vec::from_iter(lengths().into_iter().map(|n| Gold::Tags(&inputs.path[..n])));

    time_batch(criterion, "crf", &format!("forward/{tags}"), || {
        crf.log_partitions(&emissions).unwrap()
    });
    time_batch(criterion, "crf", &format!("forward_backward/{tags}"), || {
        crf.gradients(&emissions, &gold).unwrap()
    });
    time_batch(criterion, "crf", &format!("viterbi/{tags}"), || crf.decode(&emissions).unwrap());
}

fn reference_crf(criterion: &mut Criterion, tags: usize, inputs: &CrfInputs) {
    let crf = reference::Crf {
        transitions: inputs.transitions.clone(),
        start: inputs.transitions.row(0).to_owned(),
        end: inputs.transitions.row(1).to_owned(),
    };
    let path = Vec::from_iter(inputs.path.iter().map(|&tag| tag as usize));
    let sentences = || inputs.emissions.iter();

    time_batch(criterion, "reference", &format!("crf/forward/{tags}"), || {
        Vec::from_iter(sentences().map(|emissions| crf.log_partition(emissions)))
    });
    time_batch(criterion, "reference", &format!("crf/forward_backward/{tags}"), || {
        Vec::from_iter(sentences().map(|rows| crf.gradients(rows, &path[..rows.nrows()])))
    });
    time_batch(criterion, "reference", &format!("crf/viterbi/{tags}"), || {
        Vec::from_iter(sentences().map(|emissions| crf.viterbi(emissions)))
    });
}

fn network(criterion: &mut Criterion) {
    time_batch(criterion, "lstm", "forward", bench::lstm(&lengths(), false));
    time_batch(criterion, "lstm", "forward_backward", bench::lstm(&lengths(), true));
    reference_lstm(criterion);
    time_batch(criterion, "training", "step", bench::training_step(&lengths()));
}

/// A BiLSTM of the size that `bench::lstm` has.
fn reference_lstm(criterion: &mut Criterion) {
    const SIZE: usize = 128;

    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut bilstm = reference::BiLstm::zeros(SIZE, SIZE);
    for lstm in [&mut bilstm.left_to_right, &mut bilstm.right_to_left] {
        lstm.weight_ih = random(&mut rng, 4 * SIZE, SIZE, 0.1);
        lstm.weight_hh = random(&mut rng, 4 * SIZE, SIZE, 0.1);
    }
    let inputs = random_batch(&mut rng, SIZE, 0.1);
    let d_outputs = random_batch(&mut rng, 2 * SIZE, 0.1);

    time_batch(criterion, "reference", "lstm/forward", || {
        for x in &inputs {
            black_box(bilstm.forward(x));
        }
    });
    time_batch(criterion, "reference", "lstm/forward_backward", || {
        for (x, dy) in inputs.iter().zip(&d_outputs) {
            let (_, steps) = bilstm.forward(x);
            black_box(bilstm.backward(&steps, dy));
        }
    });
}

/// Sentences of Chinese characters, whose frequencies fall with their rank as in real text.
fn random_sentences(batches: usize) -> Vec<String> {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut character = || char::from_u32(0x4e00 + 4000_f64.powf(rng.random()) as u32).unwrap();
    lengths().repeat(batches).into_iter().map(|n| (0..n).map(|_| character()).collect()).collect()
}

/// The user's text, or else this many random batches.
fn sentences(batches: usize) -> Vec<String> {
    match env::var_os("BILSTM_CRF_BENCH_TEXT") {
        Some(path) => fs::read_to_string(path).unwrap().lines().map(String::from).collect(),
        None => random_sentences(batches),
    }
}

fn characters(sentences: &[String]) -> Throughput {
    Throughput::Elements(sentences.iter().map(|sentence| sentence.chars().count() as u64).sum())
}

/// A `plain` model, for which a few of the characters are entities of four types.
fn small_model() -> Model {
    let tag = |c: char| match c as usize % 64 {
        n @ 16..24 => format!("{}-{}", ["B", "I"][n % 2], ["LOC", "ORG", "PER", "T"][n / 2 % 4]),
        _ => "O".to_owned(),
    };
    let sentences = random_sentences(32);
    let pairs = sentences.iter().map(|s| (s.chars().map(String::from), s.chars().map(tag)));
    let corpus = Corpus::from_pairs(pairs, &ReadOptions::default()).unwrap();
    let mut config = Config::preset("plain").unwrap();
    config.set("training.epochs", "2").unwrap();
    let training = Trainer::new(config).fit(&corpus, None, |_| ControlFlow::Continue(()));
    training.unwrap().model.unwrap()
}

/// From raw text to entities with their scores.
fn tagging(criterion: &mut Criterion) {
    let sentences = sentences(32);
    let tagger = LazyCell::new(|| match env::var_os("BILSTM_CRF_BENCH_MODEL") {
        Some(path) => Tagger::load(path).unwrap(),
        None => Tagger::new(small_model()).unwrap(),
    });
    let mut group = criterion.benchmark_group("tagging");
    group.throughput(characters(&sentences)).sample_size(10);
    group.bench_function("many", |bencher| {
        let tagger = &*tagger;
        bencher.iter(|| tagger.tag_many(&sentences, &TagOptions::default()));
    });
    group.bench_function("one_by_one", |bencher| {
        let tagger = &*tagger;
        bencher.iter(|| Vec::from_iter(sentences.iter().map(|text| tagger.tag(text).unwrap())));
    });
}

/// From characters to the mean of layers 5 to 8 of a pretrained transformer.
fn encoder(criterion: &mut Criterion) {
    let Ok(path) = env::var("BILSTM_CRF_BENCH_TRANSFORMER") else {
        return;
    };
    let sentences = sentences(2);
    let tokens = Vec::from_iter(sentences.iter().map(|s| s.chars().map(String::from).collect()));
    let mut group = criterion.benchmark_group("encoder");
    group.throughput(characters(&sentences)).sample_size(10);
    for (name, int8) in [("int8", true), ("f32", false)] {
        let encoder = LazyCell::new(|| {
            let encoder = bench::TransformerProbe::open(&path, 5, 8, int8).unwrap();
            encoder.vectors(&tokens[..1]).unwrap();
            encoder
        });
        group.bench_function(name, |bencher| {
            let encoder = &*encoder;
            bencher.iter(|| encoder.vectors(&tokens).unwrap());
        });
    }
}

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(3))
        .configure_from_args();
    for group in [arithmetic, crf, network, tagging, encoder] {
        group(&mut criterion);
    }
    criterion.final_summary();
}
