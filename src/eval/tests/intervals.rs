//! The intervals, on simulated test sets whose true scores are known.

use approx::assert_abs_diff_eq;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::eval::counts::Counts;
use crate::eval::{Interval, Intervals};

/// A simulated model, by its chance of a mistake on an entity of an easy and of a hard sentence.
#[derive(Clone, Copy)]
struct Simulated {
    easy: f64,
    hard: f64,
}

const MODELS: [Simulated; 2] =
    [Simulated { easy: 0.05, hard: 0.4 }, Simulated { easy: 0.08, hard: 0.5 }];
const HARD_SENTENCES: f64 = 0.3;
const TOKENS: usize = 20;

impl Simulated {
    /// A sentence has 2 entities on average. Half of the mistakes are misses, and half are wrong
    /// predictions; each spoils 2 tokens.
    fn true_f1_and_accuracy(self) -> [f64; 2] {
        let wrong = HARD_SENTENCES * self.hard + (1.0 - HARD_SENTENCES) * self.easy;
        [2.0 * (1.0 - wrong) / (2.0 - wrong / 2.0), 1.0 - 2.0 * 2.0 * wrong / TOKENS as f64]
    }
}

/// The counts of both models. Mistakes gather in hard sentences, and the two share many of them.
fn simulate_sentence(rng: &mut impl Rng) -> [Counts; 2] {
    let gold = rng.random_range(0..=4);
    let is_hard = rng.random_bool(HARD_SENTENCES);
    let mut both =
        [Counts { gold, tokens: TOKENS, correct_tokens: TOKENS, ..Counts::default() }; 2];
    for _ in 0..gold {
        let shared_luck: f64 = rng.random();
        for (counts, model) in both.iter_mut().zip(MODELS) {
            let luck = if rng.random_bool(0.8) { shared_luck } else { rng.random() };
            if luck < if is_hard { model.hard } else { model.easy } {
                counts.predicted += usize::from(rng.random_bool(0.5));
                counts.correct_tokens -= 2;
            } else {
                counts.predicted += 1;
                counts.correct += 1;
            }
        }
    }
    both
}

fn simulate(sentences: usize, seed: u64) -> Vec<[Counts; 2]> {
    let mut rng = ChaCha8Rng::seed_from_u64(1000 + seed);
    (0..sentences).map(|_| simulate_sentence(&mut rng)).collect()
}

fn first_model(test_set: &[[Counts; 2]]) -> Vec<Counts> {
    test_set.iter().map(|[first, _]| *first).collect()
}

#[test]
fn intervals_cover_the_truth_93_to_97_times_in_100() {
    const TEST_SETS: u64 = 1000;
    let [f1, accuracy] = MODELS[0].true_f1_and_accuracy();
    let [other_f1, _] = MODELS[1].true_f1_and_accuracy();
    let mut covered = [0; 3];
    for seed in 0..TEST_SETS {
        let test_set = simulate(200, seed);
        let alone = Intervals::of(&first_model(&test_set));
        let paired = Intervals::of_difference(&test_set);
        covered[0] += u64::from(alone.f1.contains(f1));
        covered[1] += u64::from(alone.accuracy.contains(accuracy));
        covered[2] += u64::from(paired.f1.contains(f1 - other_f1));
    }
    println!("F1, accuracy and the difference in F1 are covered {covered:?} times in {TEST_SETS}");
    assert!(covered.iter().all(|times| (930..=970).contains(times)), "{covered:?}");
}

#[test]
fn intervals_of_only_eight_blocks_cover_the_truth_as_often() {
    let [f1, _] = MODELS[0].true_f1_and_accuracy();
    let covers = |&seed: &u64| {
        let sentences = first_model(&simulate(200, seed));
        let blocks = Vec::from_iter(sentences.chunks(25).map(|block| block.iter().sum()));
        Intervals::of(&blocks).f1.contains(f1)
    };
    let covered = (0..1000).filter(covers).count();
    assert!((930..=970).contains(&covered), "{covered}");
}

#[test]
fn the_width_is_that_of_the_binomial_distribution() {
    let token =
        |i: usize| Counts { tokens: 1, correct_tokens: usize::from(i < 1600), ..Counts::default() };
    let interval = Intervals::of(&Vec::from_iter((0..2000).map(token))).accuracy;
    let margin = 1.96 * f64::sqrt(0.8 * 0.2 / 2000.0);
    assert_abs_diff_eq!(interval.low, 0.8 - margin, epsilon = 0.1 * margin);
    assert_abs_diff_eq!(interval.high, 0.8 + margin, epsilon = 0.1 * margin);
}

#[test]
fn a_model_differs_from_itself_by_exactly_0() {
    let twice: Vec<_> = first_model(&simulate(50, 0)).into_iter().map(|own| [own, own]).collect();
    assert_eq!(Intervals::of_difference(&twice), Intervals::default());
}

#[test]
fn a_draw_with_no_span_is_left_out() {
    let mut sentences = vec![Counts { tokens: 1, ..Counts::default() }; 20];
    assert_eq!(Intervals::of(&sentences).f1, Interval { low: 0.0, high: 0.0 });
    sentences[0] = Counts { gold: 2, predicted: 2, correct: 1, ..Counts::default() };
    assert_eq!(Intervals::of(&sentences).f1, Interval { low: 0.5, high: 0.5 });
    assert_eq!(Intervals::of(&[]), Intervals::default());
}

#[test]
fn any_number_of_threads_gives_the_same_interval() {
    let sentences = first_model(&simulate(100, 1));
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| Intervals::of(&sentences))
    };
    assert_eq!(on(1), on(3));
}
