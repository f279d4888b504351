//! How likely a token must be in an entity to be hidden, for a stated share of entities to leak.
//!
//! An entity is wholly hidden if the lowest score among its tokens reaches the threshold. Take that
//! score for each of n entities of a dev set, and set the threshold at the r-th lowest. A new entity
//! that is exchangeable with those is as likely to take any of the n + 1 ranks, so it falls below
//! with a probability of at most r / (n + 1). That is conformal risk control, with a loss of 0 or 1.

use super::leak_scores::{HIGHEST_THRESHOLD, LeakScores, score};
use crate::message::{Advice, Message, message};
use crate::wording::{counted, printable};

/// The share of entities that may leak, unless the user asks for another.
pub(crate) const DEFAULT_LEAK_RATE: f64 = 0.02;
/// For where no rate can be promised.
const CAUTIOUS_THRESHOLD: f32 = 0.01;
/// A type has enough examples to go by its own alone if its threshold is no lower in rank than this.
/// The very lowest scores are outliers, and each would hide much of the text.
const STEADY_RANK: usize = 5;
/// Quantizing moves the scores a little, either way, so the thresholds are lowered by this factor.
const QUANTIZED_MARGIN: f32 = 0.9;

/// Whether a leak rate is kept, and if not, why.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Promise {
    Kept,
    Estimated,
    NoScores,
    TooFewEntities {
        found: usize,
        needed: usize,
    },
    /// The dev set had none of these types, perhaps because it does not mark them.
    Unseen(Vec<String>),
    OutOfReach,
    NegativeBonus,
}

impl Promise {
    /// What the user must be told, unless it is kept.
    pub fn warning(&self, leak_rate: f64) -> Option<Message> {
        let rate = format!("{}%", (1e8 * leak_rate).round() / 1e6);
        let none = |cause: Message| {
            message!["no leak rate is promised, and a cautious fixed threshold is used: ", cause]
        };
        Some(match self {
            Self::Kept => return None,
            Self::Estimated => message![
                format!(
                    "the leak rate of {rate} is only an estimate, from the model's trial run; "
                ),
                "for a promise, train it with ",
                Advice::Option("dev"),
            ],
            Self::NoScores => none(message![
                "the model has no figures from a dev set; train it with ",
                Advice::Option("dev"),
            ]),
            Self::TooFewEntities { found, needed } => none(message![format!(
                "a rate of {rate} takes {} in the model's dev set, which had {found}",
                counted(*needed, "example")
            )]),
            Self::Unseen(types) => message![format!(
                "no leak rate is promised for {}, of which the model's dev set had no example",
                printable(&types.join(", "))
            )],
            Self::OutOfReach => none(message![format!(
                "no threshold hides all but {rate} of the entities of the model's dev set"
            )]),
            Self::NegativeBonus => "no leak rate is promised with a negative recall bonus".into(),
        })
    }
}

/// The rule that hides a token.
#[derive(Clone, Debug)]
pub(crate) struct Thresholds {
    /// For each of the model's types, the factor on its probability and its threshold. They are 0
    /// and infinity for one that is not hidden.
    by_type: Vec<(f32, f32)>,
    pub promise: Promise,
}

/// Some entities, and the lowest of their scores, sorted.
struct Examples<'a> {
    entities: usize,
    lowest: &'a [f32],
}

impl Examples<'_> {
    /// The highest r for which r / (n + 1) is within the rate.
    fn rank(&self, leak_rate: f64) -> usize {
        (leak_rate * (self.entities as f64 + 1.0) + 1e-9) as usize
    }

    fn score(&self, rank: usize) -> f32 {
        self.lowest.get(rank - 1).map_or(HIGHEST_THRESHOLD, |score| score.min(HIGHEST_THRESHOLD))
    }

    /// The threshold that keeps the rate over all of them, or else a cautious one.
    fn threshold(&self, leak_rate: f64) -> (f32, Promise) {
        match self.rank(leak_rate) {
            0 => {
                // It must hide no less than a higher rate would.
                let lowest = self.lowest.iter().copied().find(|&score| score > 0.0);
                let needed = (1.0 / leak_rate - 1e-6).ceil() as usize - 1;
                let promise = Promise::TooFewEntities { found: self.entities, needed };
                (lowest.unwrap_or(1.0).min(CAUTIOUS_THRESHOLD), promise)
            }
            rank if self.score(rank) > 0.0 => (self.score(rank), Promise::Kept),
            _ => (CAUTIOUS_THRESHOLD, Promise::OutOfReach),
        }
    }
}

impl Thresholds {
    /// `bonuses` has, for each of `types`, its recall bonus if it is to be hidden.
    pub fn new(
        scores: Option<&LeakScores>,
        is_quantized: bool,
        types: &[String],
        bonuses: &[Option<f32>],
        leak_rate: f64,
    ) -> Self {
        let hidden = types.iter().zip(bonuses).filter_map(|(name, bonus)| bonus.and(Some(name)));
        let hidden = Vec::from_iter(hidden);
        let (thresholds, mut promise) = match scores {
            _ if hidden.is_empty() => (Vec::new(), Promise::Kept),
            None => (vec![CAUTIOUS_THRESHOLD; hidden.len()], Promise::NoScores),
            Some(scores) => scores.thresholds(&hidden, hidden.len() == types.len(), leak_rate),
        };
        if bonuses.iter().flatten().any(|&bonus| bonus < 0.0) {
            promise = Promise::NegativeBonus;
        }
        let margin = if is_quantized { QUANTIZED_MARGIN } else { 1.0 };
        let mut thresholds = thresholds.into_iter();
        let by_type = bonuses.iter().map(|bonus| match bonus {
            // Single precision holds no greater factor.
            Some(bonus) => {
                let threshold = thresholds.next().expect("each hidden type has one");
                (bonus.clamp(-80.0, 80.0).exp(), margin * threshold)
            }
            None => (0.0, f32::INFINITY),
        });
        Self { by_type: by_type.collect(), promise }
    }

    /// The likeliest type of a token with these probabilities, if it is to be hidden.
    pub fn type_to_hide(&self, probabilities: &[f32]) -> Option<usize> {
        let weighted =
            || probabilities.iter().zip(&self.by_type).map(|(p, (factor, _))| p * factor);
        let all: f32 = weighted().sum();
        weighted()
            .zip(&self.by_type)
            .find(|&(own, &(factor, threshold))| factor > 0.0 && score(own, all) >= threshold)?;
        weighted().enumerate().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(label, _)| label)
    }
}

impl LeakScores {
    /// One for each of these types. If each has enough examples, each keeps the rate by itself, and
    /// so do all together. If not, none may be above the one that keeps the rate over all.
    fn thresholds(&self, types: &[&String], are_all: bool, leak_rate: f64) -> (Vec<f32>, Promise) {
        let examples = Vec::from_iter(types.iter().map(|&name| match self.types.get(name) {
            Some(own) if are_all => Examples { entities: own.entities, lowest: &own.among_all },
            Some(own) => Examples { entities: own.entities, lowest: &own.alone },
            None => Examples { entities: 0, lowest: &[] },
        }));
        let own = Vec::from_iter(examples.iter().map(|own| match own.rank(leak_rate) {
            _ if own.entities == 0 => (CAUTIOUS_THRESHOLD, false),
            rank => (own.score(rank.max(STEADY_RANK)), rank >= STEADY_RANK),
        }));

        let (mut common, mut promise) = (HIGHEST_THRESHOLD, Promise::Kept);
        if !own.iter().all(|&(score, is_steady)| is_steady && score > 0.0) {
            let mut lowest = Vec::from_iter(examples.iter().flat_map(|own| own.lowest).copied());
            lowest.sort_by(f32::total_cmp);
            let entities = examples.iter().fold(0, |sum, own| own.entities.saturating_add(sum));
            (common, promise) = Examples { entities, lowest: &lowest }.threshold(leak_rate);
        }
        let unseen = types.iter().copied().filter(|&name| !self.types.contains_key(name));
        let unseen = Vec::from_iter(unseen.cloned());
        if promise == Promise::Kept && !unseen.is_empty() {
            promise = Promise::Unseen(unseen);
        } else if promise == Promise::Kept && self.is_estimate {
            promise = Promise::Estimated;
        }
        let threshold =
            |&(own, _): &(f32, bool)| common.min(if own > 0.0 { own } else { CAUTIOUS_THRESHOLD });
        (own.iter().map(threshold).collect(), promise)
    }
}
