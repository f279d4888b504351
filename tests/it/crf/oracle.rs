//! Random CRFs, and the right answers about them, found by listing every path.

use ndarray::{Array1, Array2};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub const FORBIDDEN: f64 = f64::NEG_INFINITY;

/// A chain and some sentences. Every score is exact in `f32`.
#[derive(Clone, Debug)]
pub struct Case {
    pub transitions: Array2<f64>,
    pub start: Array1<f64>,
    pub end: Array1<f64>,
    pub emissions: Vec<Array2<f64>>,
    /// They always allow a legal path.
    pub allowed: Vec<Array2<bool>>,
}

impl Case {
    /// Scores of up to ± `size`, of which the share `forbidden` is minus infinity. Every other
    /// sentence has partial labels.
    pub fn new(seed: u64, tags: usize, lengths: &[usize], size: f64, forbidden: f64) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let mut scores = |rows: usize| {
            Array2::from_shape_simple_fn((rows, tags), || match random.random_bool(forbidden) {
                true => FORBIDDEN,
                false => f64::from(random.random_range(-size..size) as f32),
            })
        };
        let mut case = Self {
            transitions: scores(tags),
            start: scores(1).row(0).to_owned(),
            end: scores(1).row(0).to_owned(),
            emissions: lengths.iter().map(|&length| scores(length)).collect(),
            allowed: Vec::new(),
        };
        let permit = |score: &mut f64| *score = if score.is_finite() { *score } else { 0.5 };
        for (sentence, emissions) in case.emissions.iter_mut().enumerate() {
            let extra = if (seed as usize + sentence).is_multiple_of(2) { 0.0 } else { 0.4 };
            let mut allowed = emissions.map(|_| random.random_bool(extra));
            let mut previous = None;
            for t in 0..emissions.nrows() {
                let j = random.random_range(0..tags);
                allowed[[t, j]] = true;
                permit(&mut emissions[[t, j]]);
                permit(previous.map_or(&mut case.start[j], |i| &mut case.transitions[[i, j]]));
                previous = Some(j);
            }
            if let Some(last) = previous {
                permit(&mut case.end[last]);
            }
            case.allowed.push(allowed);
        }
        case
    }

    /// Cases that are small enough to list, with and without constraints, each with the size of
    /// its scores: from mild ones to ones whose exponentials no float can hold.
    pub fn small() -> impl Iterator<Item = (Self, f64)> {
        let shapes: [(usize, &[usize]); 6] = [
            (1, &[3, 1]),
            (2, &[7, 0, 1, 4]),
            (3, &[2, 5, 4]),
            (5, &[4, 3]),
            (9, &[1, 3, 2]),
            (17, &[2, 2]),
        ];
        (0..120).map(move |seed| {
            let (tags, lengths) = shapes[seed % 6];
            let size = [1.0, 5.0, 30.0, 120.0, 2000.0][seed / 6 % 5];
            let forbidden = [0.0, 0.35][seed / 30 % 2];
            (Self::new(seed as u64, tags, lengths, size, forbidden), size)
        })
    }

    /// The same with every score divided by `temperature`.
    pub fn divided_by(&self, temperature: f64) -> Self {
        Self {
            transitions: &self.transitions / temperature,
            start: &self.start / temperature,
            end: &self.end / temperature,
            emissions: self.emissions.iter().map(|scores| scores / temperature).collect(),
            allowed: self.allowed.clone(),
        }
    }

    /// Every legal path of a sentence.
    pub fn paths(&self, sentence: usize) -> Paths {
        self.list(sentence, |_, _| true)
    }

    /// Those that the gold tags allow.
    pub fn gold_paths(&self, sentence: usize) -> Paths {
        self.list(sentence, |t, tag| self.allowed[sentence][[t, tag]])
    }

    fn list(&self, sentence: usize, allows: impl Fn(usize, usize) -> bool) -> Paths {
        let emissions = &self.emissions[sentence];
        let (tokens, tags) = emissions.dim();
        let mut scored = Vec::new();
        for number in 0..tags.pow(tokens as u32) {
            let y: Vec<_> = (0..tokens as u32).map(|t| number / tags.pow(t) % tags).collect();
            let score = y.first().map_or(0.0, |&j| self.start[j])
                + (0..tokens).map(|t| emissions[[t, y[t]]]).sum::<f64>()
                + y.windows(2).map(|pair| self.transitions[[pair[0], pair[1]]]).sum::<f64>()
                + y.last().map_or(0.0, |&j| self.end[j]);
            if score > FORBIDDEN && (0..tokens).all(|t| allows(t, y[t])) {
                scored.push((y, score));
            }
        }
        scored.sort_by(|a, b| b.1.total_cmp(&a.1));
        let best = scored[0].1;
        let log_z = best + scored.iter().map(|path| (path.1 - best).exp()).sum::<f64>().ln();
        Paths { scored, log_z, shape: (tokens, tags) }
    }
}

pub struct Paths {
    /// Each path with its score, the best first.
    pub scored: Vec<(Vec<usize>, f64)>,
    pub log_z: f64,
    shape: (usize, usize),
}

impl Paths {
    /// The mean of `value` over paths, each weighted by its probability.
    pub fn mean(&self, value: impl Fn(&[usize]) -> f64) -> f64 {
        self.scored.iter().map(|(y, score)| (score - self.log_z).exp() * value(y)).sum()
    }

    pub fn marginals(&self) -> Array2<f64> {
        Array2::from_shape_fn(self.shape, |(t, j)| self.mean(|y| f64::from(y[t] == j)))
    }

    /// How often each transition is expected.
    pub fn transition_counts(&self) -> Array2<f64> {
        let mut counts = Array2::zeros((self.shape.1, self.shape.1));
        for (y, score) in &self.scored {
            y.windows(2).for_each(|pair| counts[[pair[0], pair[1]]] += (score - self.log_z).exp());
        }
        counts
    }

    /// -Σ P(y) log Q(y), where Q is `other`, which must have each of these paths.
    pub fn cross_entropy(&self, other: &Self) -> f64 {
        self.mean(|y| {
            let (_, score) = other.scored.iter().find(|(path, _)| path == y).unwrap();
            other.log_z - score
        })
    }

    pub fn entropy(&self) -> f64 {
        let surprises = self.scored.iter().map(|(_, score)| self.log_z - score);
        surprises.map(|surprise| (-surprise).exp() * surprise).sum()
    }
}
