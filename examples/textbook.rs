//! Checks the gradients of a small BiLSTM-CRF, and trains it, with `bilstm_crf::reference` alone.
//!
//! The sentences are invented. Some names are both people and places, and some of the test
//! sentences' names are never seen in training, so the model has to read the words around them.

use std::process::ExitCode;

use bilstm_crf::reference::BiLstmCrf;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const EMBEDDING_SIZE: usize = 8;
const HIDDEN_SIZE: usize = 8;
const EPOCHS: usize = 12;
/// That of the first epoch. It falls in a straight line from there.
const LEARNING_RATE: f64 = 0.1;
/// The chance that training sees a token as the unknown word.
const WORD_DROPOUT: f64 = 0.1;
/// Finite differences in `f64` are good to about a hundredth of this.
const GRADIENT_TOLERANCE: f64 = 1e-7;

const TAGS: [&str; 5] = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"];
const UNKNOWN: usize = 0;

const PATTERNS: [&str; 6] = [
    "PER flew to LOC",
    "PER met PER in LOC last week",
    "LOC is where PER lives",
    "the train from LOC was late",
    "PER is who I met",
    "last week PER wrote to PER from LOC",
];
const PEOPLE: [&str; 6] = ["Ada", "Jordan", "Florence", "Mary Ann", "Li Hua", "Victoria"];
const PLACES: [&str; 6] = ["Oslo", "Jordan", "Florence", "New York", "Hong Kong", "Victoria"];

struct Sentence {
    words: Vec<&'static str>,
    tags: Vec<usize>,
}

/// The words of the training set. A word's id is its place, and the first is the unknown word.
struct Vocabulary(Vec<&'static str>);

fn main() -> ExitCode {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let train = invent(300, &PEOPLE, &PLACES, &mut rng);
    let test = invent(200, &["Jordan", "Mary Ann", "Noor"], &["Jordan", "Lima"], &mut rng);
    let vocabulary = Vocabulary::new(&train);

    let mut model = BiLstmCrf::zeros(vocabulary.0.len(), EMBEDDING_SIZE, HIDDEN_SIZE, TAGS.len());
    model.initialize(|| rng.random_range(-0.5..0.5));

    let sample = &train[0];
    if !check_gradients(&model, &vocabulary.ids(sample), &sample.tags) {
        eprintln!("error: an analytic gradient differs from its numeric one");
        return ExitCode::FAILURE;
    }

    println!("\nepoch  training loss  test sentences tagged right");
    for epoch in 1..=EPOCHS {
        let learning_rate = LEARNING_RATE * (EPOCHS + 1 - epoch) as f64 / EPOCHS as f64;
        let loss = train_epoch(&mut model, &train, &vocabulary, learning_rate, &mut rng);
        let is_right =
            |sentence: &&Sentence| model.decode(&vocabulary.ids(sentence)) == sentence.tags;
        let right = test.iter().filter(is_right).count();
        println!("{epoch:5}  {loss:13.4}  {right} of {}", test.len());
    }

    println!();
    for sentence in &test[..4] {
        let path = model.decode(&vocabulary.ids(sentence));
        let tagged =
            sentence.words.iter().zip(path).map(|(word, tag)| format!("{word}/{}", TAGS[tag]));
        println!("{}", tagged.collect::<Vec<_>>().join(" "));
    }
    ExitCode::SUCCESS
}

/// Prints the gradient of each parameter as backpropagation and as finite differences give it, and
/// returns whether they all agree.
fn check_gradients(model: &BiLstmCrf, tokens: &[usize], gold: &[usize]) -> bool {
    let mut analytic = model.gradients(tokens, gold);
    let mut numeric = model.numeric_gradients(tokens, gold);
    let mut all_agree = true;

    println!("parameter               values  analytic norm  numeric norm  largest difference");
    let pairs = analytic.parameters().into_iter().zip(numeric.parameters());
    for ((name, analytic), (_, numeric)) in pairs {
        let analytic_norm = analytic.pow2().sum().sqrt();
        let numeric_norm = numeric.pow2().sum().sqrt();
        let differences = (&analytic - &numeric).abs();
        let largest = differences.iter().copied().fold(0.0, f64::max);
        let values = analytic.len();
        println!(
            "{name:22}  {values:6}  {analytic_norm:13.8}  {numeric_norm:12.8}  {largest:18.1e}"
        );
        all_agree &= differences.iter().all(|&difference| difference < GRADIENT_TOLERANCE);
    }
    all_agree
}

/// One pass of stochastic gradient descent. Returns the mean loss of a sentence.
fn train_epoch(
    model: &mut BiLstmCrf,
    sentences: &[Sentence],
    vocabulary: &Vocabulary,
    learning_rate: f64,
    rng: &mut impl Rng,
) -> f64 {
    let mut total_loss = 0.0;
    for sentence in sentences {
        let mut tokens = vocabulary.ids(sentence);
        for token in &mut tokens {
            if rng.random_bool(WORD_DROPOUT) {
                *token = UNKNOWN;
            }
        }
        total_loss += model.loss(&tokens, &sentence.tags);
        let gradients = model.gradients(&tokens, &sentence.tags);
        model.sgd_step(gradients, learning_rate);
    }
    total_loss / sentences.len() as f64
}

/// Sentences made by filling the patterns with these names.
fn invent(
    count: usize,
    people: &[&'static str],
    places: &[&'static str],
    rng: &mut impl Rng,
) -> Vec<Sentence> {
    let mut sentences = Vec::new();
    for _ in 0..count {
        let mut sentence = Sentence { words: Vec::new(), tags: Vec::new() };
        for slot in pick(&PATTERNS, rng).split(' ') {
            match slot {
                "PER" => sentence.push(pick(people, rng), "B-PER", "I-PER"),
                "LOC" => sentence.push(pick(places, rng), "B-LOC", "I-LOC"),
                word => sentence.push(word, "O", "O"),
            }
        }
        sentences.push(sentence);
    }
    sentences
}

fn pick(choices: &[&'static str], rng: &mut impl Rng) -> &'static str {
    choices.choose(rng).expect("there are choices")
}

impl Sentence {
    fn push(&mut self, phrase: &'static str, first_tag: &str, other_tags: &str) {
        for (i, word) in phrase.split(' ').enumerate() {
            let name = if i == 0 { first_tag } else { other_tags };
            self.words.push(word);
            self.tags.push(TAGS.iter().position(|&tag| tag == name).expect("it is one of TAGS"));
        }
    }
}

impl Vocabulary {
    fn new(sentences: &[Sentence]) -> Self {
        let mut words = vec!["<unknown>"];
        for word in sentences.iter().flat_map(|sentence| &sentence.words) {
            if !words.contains(word) {
                words.push(word);
            }
        }
        Self(words)
    }

    fn ids(&self, sentence: &Sentence) -> Vec<usize> {
        let id = |word| self.0.iter().position(|known| known == word).unwrap_or(UNKNOWN);
        sentence.words.iter().map(id).collect()
    }
}
