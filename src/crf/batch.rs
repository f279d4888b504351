//! Sums over the sentences of a batch, on all threads and in one order.

use ndarray::{Array1, Array2, ArrayViewMut2, s};

use crate::math::{Float, Packing, add_to};

/// Sentences are shared out among threads until a share has no more tokens than this.
const TASK_TOKENS: usize = 192;

/// The gradients of a CRF's own scores.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CrfGradients<F> {
    pub(crate) transitions: Array2<F>,
    pub(crate) start: Array1<F>,
    pub(crate) end: Array1<F>,
}

impl<F: Float> CrfGradients<F> {
    /// From the rows of the transitions, then that of the start and that of the end scores.
    pub(crate) fn from_rows(rows: Array2<F>) -> Self {
        let tags = rows.ncols();
        Self {
            transitions: rows.slice(s![..tags, ..]).to_owned(),
            start: rows.row(tags).to_owned(),
            end: rows.row(tags + 1).to_owned(),
        }
    }
}

/// A running sum for each transition, start and end score.
pub(super) struct ScoreSums {
    /// `[from, to]`, row by row.
    pub(super) transitions: Vec<f64>,
    pub(super) start: Vec<f64>,
    pub(super) end: Vec<f64>,
}

impl ScoreSums {
    pub(super) fn zeros(tags: usize) -> Self {
        Self { transitions: vec![0.0; tags * tags], start: vec![0.0; tags], end: vec![0.0; tags] }
    }

    pub(super) fn fill(&mut self, value: f64) {
        self.transitions.fill(value);
        self.start.fill(value);
        self.end.fill(value);
    }

    /// Adds a sentence's first row to `start` and its last to `end`: a start score is used exactly
    /// when its tag's first emission is, and so for the end.
    pub(super) fn add_edges<F: Float>(&mut self, rows: &[&mut [F]]) {
        if let (Some(first), Some(last)) = (rows.first(), rows.last()) {
            for tag in 0..self.start.len() {
                self.start[tag] += first[tag].wide();
                self.end[tag] += last[tag].wide();
            }
        }
    }

    fn add(&mut self, other: &Self) {
        add_to(&mut self.transitions, &other.transitions);
        add_to(&mut self.start, &other.start);
        add_to(&mut self.end, &other.end);
    }

    pub(super) fn to_gradients<F: Float>(&self) -> CrfGradients<F> {
        let tags = self.start.len();
        let transition = |(i, j)| F::of(self.transitions[i * tags + j]);
        CrfGradients {
            transitions: Array2::from_shape_fn((tags, tags), transition),
            start: self.start.iter().map(|&sum| F::of(sum)).collect(),
            end: self.end.iter().map(|&sum| F::of(sum)).collect(),
        }
    }
}

/// Where the results of one sentence go.
pub(super) struct SentenceOutput<'a, F> {
    /// The sentence's rank in the packing.
    pub(super) rank: usize,
    /// A row for each token.
    pub(super) rows: Vec<&'a mut [F]>,
    /// Its loss, or its log Z.
    pub(super) value: f64,
}

/// Calls `job` for each sentence, to fill its rows of `by_token` and to add to the sums. Returns
/// the sentences' values in the caller's order, and the sums. `S` is memory that a task reuses.
pub(super) fn sum_over_sentences<F: Float, S: Default>(
    packing: &Packing,
    mut by_token: ArrayViewMut2<'_, F>,
    job: impl Fn(&mut SentenceOutput<'_, F>, &mut ScoreSums, &mut S) + Sync,
) -> (Vec<f64>, ScoreSums) {
    let tags = by_token.ncols();
    let mut outputs = Vec::with_capacity(packing.sentences());
    for (rank, &length) in packing.lengths().iter().enumerate() {
        outputs.push(SentenceOutput { rank, rows: Vec::with_capacity(length), value: 0.0 });
    }
    let ranks = (0..packing.steps()).flat_map(|t| 0..packing.step(t).len());
    for (rank, row) in ranks.zip(by_token.outer_iter_mut()) {
        outputs[rank].rows.push(row.into_slice().expect("rows are contiguous"));
    }
    let sums = sum_by_halves(&mut outputs, tags, &job);
    (packing.in_order(outputs.iter().map(|output| output.value)), sums)
}

/// The halves depend on the lengths alone, so the sum has one order on any number of threads.
fn sum_by_halves<F: Float, S: Default>(
    outputs: &mut [SentenceOutput<'_, F>],
    tags: usize,
    job: &(impl Fn(&mut SentenceOutput<'_, F>, &mut ScoreSums, &mut S) + Sync),
) -> ScoreSums {
    let tokens: usize = outputs.iter().map(|output| output.rows.len()).sum();
    if tokens > TASK_TOKENS && outputs.len() > 1 {
        let (first, second) = outputs.split_at_mut(outputs.len() / 2);
        let (mut sums, second_sums) =
            rayon::join(|| sum_by_halves(first, tags, job), || sum_by_halves(second, tags, job));
        sums.add(&second_sums);
        return sums;
    }
    let mut sums = ScoreSums::zeros(tags);
    let mut scratch = S::default();
    for output in outputs {
        job(output, &mut sums, &mut scratch);
    }
    sums
}
