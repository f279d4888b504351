//! The thresholds, on simulated scores. `tests/it/redaction.rs` has the rest.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::leak_scores::{HIGHEST_THRESHOLD, LeakScores, ScoresOfType};
use super::thresholds::{Promise, Thresholds};

/// Names are hard, and dates easy: a score is a uniform number to this power.
const TYPES: [(&str, f32); 2] = [("NAME", 2.0), ("DATE", 0.25)];

const DEV_SETS: usize = 2000;

fn simulate(entities: [usize; 2], rng: &mut impl Rng) -> LeakScores {
    let types = TYPES.iter().zip(entities).map(|(&(name, power), entities)| {
        let mut lowest = Vec::from_iter((0..entities).map(|_| rng.random::<f32>().powf(power)));
        lowest.retain(|&score| score < HIGHEST_THRESHOLD);
        lowest.sort_by(f32::total_cmp);
        (name.to_owned(), ScoresOfType { entities, among_all: lowest.clone(), alone: lowest })
    });
    LeakScores { types: types.collect(), is_estimate: false }
}

fn thresholds(scores: &LeakScores, leak_rate: f64) -> Thresholds {
    hiding(scores, [Some(0.0); 2], leak_rate)
}

fn hiding(scores: &LeakScores, types: [Option<f32>; 2], leak_rate: f64) -> Thresholds {
    Thresholds::new(Some(scores), false, &TYPES.map(|(name, _)| name.into()), &types, leak_rate)
}

/// The true share of each type that they leave, by bisection on the uniform number.
fn leaks(thresholds: &Thresholds) -> [f64; 2] {
    [0, 1].map(|label| {
        let (mut shown, mut hidden) = (0.0_f32, 1.0);
        for _ in 0..24 {
            let (middle, mut token) = ((shown + hidden) / 2.0, [0.0; 2]);
            token[label] = middle.powf(TYPES[label].1);
            *(if thresholds.type_to_hide(&token).is_some() { &mut hidden } else { &mut shown }) =
                middle;
        }
        hidden.into()
    })
}

/// Over many dev sets of so many names and dates.
fn mean_leaks(entities: [usize; 2], types: [Option<f32>; 2], leak_rate: f64) -> [f64; 2] {
    let rng = &mut ChaCha8Rng::seed_from_u64(1);
    let mut means = [0.0; 2];
    for _ in 0..DEV_SETS {
        let thresholds = hiding(&simulate(entities, rng), types, leak_rate);
        assert_eq!(thresholds.promise, Promise::Kept);
        means
            .iter_mut()
            .zip(leaks(&thresholds))
            .for_each(|(mean, own)| *mean += own / DEV_SETS as f64);
    }
    means
}

#[test]
fn each_type_with_enough_examples_leaks_no_more_than_its_rate() {
    // One threshold for both would let through a tenth of the names. The rank is 6 of 321.
    let [names, dates] = mean_leaks([320, 1500], [Some(0.0); 2], 0.02);
    assert!((0.018..=0.0195).contains(&names), "{names}");
    // A likely date may be a name, so the names' threshold hides more dates than their own would.
    assert!(dates < 0.02, "{dates}");
    let [_, dates] = mean_leaks([320, 1500], [None, Some(0.0)], 0.02);
    assert!((0.019..=0.0203).contains(&dates), "{dates}");
}

#[test]
fn with_a_rare_type_the_rate_holds_over_all() {
    for entities @ [few, many] in [[10, 60], [30, 600], [100, 100]] {
        let [names, dates] = mean_leaks(entities, [Some(0.0); 2], 0.02);
        let all = (few as f64 * names + many as f64 * dates) / (few + many) as f64;
        // One dev set's leak has a variance of about R / n, and this is the mean of many.
        let standard_error = (0.02 / ((few + many) * DEV_SETS) as f64).sqrt();
        assert!(all <= 0.02 + 3.0 * standard_error, "{entities:?}: {all}");
    }
}

#[test]
fn a_lower_rate_never_hides_less_and_is_promised_only_with_enough_examples() {
    let rng = &mut ChaCha8Rng::seed_from_u64(2);
    for entities in [[3, 5], [20, 29], [20, 28], [300, 40], [1000, 1000]] {
        let scores = simulate(entities, rng);
        let mut before = [1.0; 2];
        for leak_rate in [0.5, 0.1, 0.05, 0.02, 0.01, 0.001, 1e-9] {
            let now = leaks(&thresholds(&scores, leak_rate));
            assert!(now[0] <= before[0] && now[1] <= before[1], "{entities:?} at {leak_rate}");
            before = now;
        }
        let found = entities[0] + entities[1];
        let promise =
            if found < 49 { Promise::TooFewEntities { found, needed: 49 } } else { Promise::Kept };
        assert_eq!(thresholds(&scores, 0.02).promise, promise);
    }
}

#[test]
fn nothing_is_promised_if_too_many_entities_can_never_be_hidden() {
    let mut scores = simulate([100, 100], &mut ChaCha8Rng::seed_from_u64(3));
    scores.types.get_mut("NAME").unwrap().among_all[..5].fill(0.0);
    assert_eq!(thresholds(&scores, 0.02).promise, Promise::OutOfReach);
    assert_eq!(thresholds(&scores, 0.05).promise, Promise::Kept);
    assert_eq!(thresholds(&scores, 0.02).type_to_hide(&[0.001, 0.001]), None);
}

#[test]
fn a_type_that_the_dev_set_lacks_is_hidden_cautiously_and_not_promised() {
    let mut scores = simulate([0, 1000], &mut ChaCha8Rng::seed_from_u64(4));
    scores.types.remove("NAME");
    let thresholds = thresholds(&scores, 0.02);
    assert_eq!(thresholds.promise, Promise::Unseen(vec!["NAME".into()]));
    assert_eq!(thresholds.type_to_hide(&[0.02, 0.0]), Some(0));
}
