//! The CRF on a padded batch, `[sentence, position, tag]`. A sentence is its unmasked positions.
//!
//! Booleans come as bytes: NumPy takes any but 0 as true, while a `bool` must be 0 or 1.

use bilstm_crf::ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis};
use bilstm_crf::{Crf, Float, Gold, Scheme, Teacher};
use numpy::{Element, IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::errors::{parse, raise};
use crate::pool;

/// Whether each step `[from, to]` is legal. The last row and column stand for the sentence's edges.
#[pyfunction]
pub fn legal_steps<'py>(
    py: Python<'py>,
    tags: Vec<String>,
    scheme: &str,
) -> PyResult<Bound<'py, PyArray2<bool>>> {
    let scheme: Scheme = parse(scheme)?;
    let crf = bilstm_crf::Crf::<f32>::zeros(tags.len());
    let crf = crf.and_then(|crf| crf.with_scheme(scheme, &tags)).map_err(raise)?;
    let edge = tags.len();
    let legal = Array2::from_shape_fn((edge + 1, edge + 1), |(i, j)| match (i < edge, j < edge) {
        (true, true) => crf.transitions()[[i, j]] == 0.0,
        (true, false) => crf.end()[i] == 0.0,
        (false, true) => crf.start()[j] == 0.0,
        (false, false) => true,
    });
    Ok(legal.into_pyarray(py))
}

/// Emissions, and transition, start and end scores.
#[derive(FromPyObject)]
struct Scores<'py, F: Element>(
    PyReadonlyArray3<'py, F>,
    PyReadonlyArray2<'py, F>,
    PyReadonlyArray1<'py, F>,
    PyReadonlyArray1<'py, F>,
);

#[derive(FromPyObject)]
enum AnyScores<'py> {
    Single(Scores<'py, f32>),
    Double(Scores<'py, f64>),
}

#[derive(FromPyObject)]
enum Labels<'py> {
    Tags(PyReadonlyArray2<'py, i64>),
    Allowed(PyReadonlyArray3<'py, u8>),
}

/// A CRF with a copy of a batch's emissions, so that Python may change its arrays meanwhile.
#[pyclass(frozen)]
pub struct Batch(AnyBatch);

enum AnyBatch {
    Single(Typed<f32>),
    Double(Typed<f64>),
}

/// Evaluates `$body` with the batch in its own precision.
macro_rules! typed {
    ($any:expr, |$batch:ident| $body:expr) => {
        match &$any.0 {
            AnyBatch::Single($batch) => $body,
            AnyBatch::Double($batch) => $body,
        }
    };
}

#[pymethods]
impl Batch {
    #[new]
    fn new(
        scores: AnyScores,
        mask: PyReadonlyArray2<u8>,
        legal: Option<PyReadonlyArray2<u8>>,
        threads: usize,
    ) -> PyResult<Self> {
        let mask = mask.as_array();
        let legal = legal.as_ref().map(|legal| legal.as_array());
        Ok(Self(match scores {
            AnyScores::Single(scores) => {
                AnyBatch::Single(Typed::new(&scores, mask, legal, threads)?)
            }
            AnyScores::Double(scores) => {
                AnyBatch::Double(Typed::new(&scores, mask, legal, threads)?)
            }
        }))
    }

    fn log_partitions(&self, py: Python) -> PyResult<Py<PyAny>> {
        typed!(self, |batch| batch.run(py, Crf::log_partitions))?.into_pyarray(py).into_py_any(py)
    }

    fn entropies(&self, py: Python) -> PyResult<Py<PyAny>> {
        typed!(self, |batch| batch.run(py, Crf::entropies))?.into_pyarray(py).into_py_any(py)
    }

    /// The loss against the labels, or against a teacher that keeps to them.
    #[pyo3(signature = (labels, teacher=None, temperature=1.0))]
    fn losses(
        &self,
        py: Python,
        labels: Option<Labels>,
        teacher: Option<&Self>,
        temperature: f64,
    ) -> PyResult<Py<PyAny>> {
        let losses = typed!(self, |batch| {
            batch.losses(py, &batch.target(labels, teacher, temperature)?)
        });
        losses?.into_pyarray(py).into_py_any(py)
    }

    /// The losses; and the gradients of their weighted sum by the emissions and by the scores.
    #[pyo3(signature = (weights, labels, teacher=None, temperature=1.0))]
    fn gradients(
        &self,
        py: Python,
        weights: Vec<f64>,
        labels: Option<Labels>,
        teacher: Option<&Self>,
        temperature: f64,
    ) -> PyResult<Py<PyAny>> {
        typed!(self, |batch| {
            batch.gradients(py, &batch.target(labels, teacher, temperature)?, &weights)
        })
    }

    fn decode(&self, py: Python) -> PyResult<Vec<Vec<u32>>> {
        let paths = typed!(self, |batch| batch.run(py, Crf::decode))?;
        Ok(paths.into_iter().map(|path| path.tags).collect())
    }

    fn marginals(&self, py: Python) -> PyResult<Py<PyAny>> {
        typed!(self, |batch| {
            let marginals = batch.run(py, Crf::marginals)?;
            batch.padded(&marginals).into_pyarray(py).into_py_any(py)
        })
    }

    fn nbest(&self, py: Python, count: usize) -> PyResult<Py<PyAny>> {
        let all =
            typed!(self, |batch| batch.run(py, |crf, emissions| crf.nbest(emissions, count)))?;
        let mut plain = Vec::with_capacity(all.len());
        for paths in all {
            plain.push(Vec::from_iter(paths.into_iter().map(|(path, p)| (path.tags, p))));
        }
        plain.into_py_any(py)
    }
}

struct Typed<F> {
    crf: Crf<F>,
    emissions: Vec<Array2<F>>,
    /// The unmasked positions of each sentence.
    positions: Vec<Vec<usize>>,
    width: usize,
    threads: usize,
}

trait Precision: Float + Element {
    fn batch(any: &AnyBatch) -> Option<&Typed<Self>>;
}

impl Precision for f32 {
    fn batch(any: &AnyBatch) -> Option<&Typed<Self>> {
        if let AnyBatch::Single(batch) = any { Some(batch) } else { None }
    }
}

impl Precision for f64 {
    fn batch(any: &AnyBatch) -> Option<&Typed<Self>> {
        if let AnyBatch::Double(batch) = any { Some(batch) } else { None }
    }
}

/// What a loss is measured against.
struct Target<'a, F> {
    labels: Option<Vec<OwnedGold>>,
    teacher: Option<&'a Typed<F>>,
    temperature: f64,
}

enum OwnedGold {
    Tags(Vec<u32>),
    Allowed(Array2<bool>),
}

impl<F: Precision> Target<'_, F> {
    /// Calls `with_teacher` if there is one, and otherwise `with_gold`.
    fn apply<R>(
        &self,
        with_gold: impl FnOnce(&[Gold]) -> R,
        with_teacher: impl FnOnce(&Teacher<F>) -> R,
    ) -> R {
        let gold = Vec::from_iter(self.labels.iter().flatten().map(|labels| match labels {
            OwnedGold::Tags(tags) => Gold::Tags(tags),
            OwnedGold::Allowed(mask) => Gold::Allowed(mask.view()),
        }));
        let Some(batch) = self.teacher else { return with_gold(&gold) };
        let emissions = batch.views();
        let teacher = Teacher::new(&batch.crf, &emissions).temperature(self.temperature);
        with_teacher(&if self.labels.is_some() { teacher.gold(&gold) } else { teacher })
    }
}

impl<F: Precision> Typed<F> {
    fn new(
        scores: &Scores<F>,
        mask: ArrayView2<u8>,
        legal: Option<ArrayView2<u8>>,
        threads: usize,
    ) -> PyResult<Self> {
        let Scores(emissions, transitions, start, end) = scores;
        let mut crf =
            Crf::new(transitions.as_array(), start.as_array(), end.as_array()).map_err(raise)?;
        if let Some(legal) = legal {
            let edge = crf.tags();
            crf =
                crf.constrained(|from, to| legal[[from.unwrap_or(edge), to.unwrap_or(edge)]] != 0);
        }
        let mut positions = Vec::with_capacity(mask.nrows());
        for row in mask.rows() {
            positions.push(Vec::from_iter((0..row.len()).filter(|&t| row[t] != 0)));
        }
        let emissions = unpadded(emissions.as_array(), &positions);
        Ok(Self { crf, emissions, positions, width: mask.ncols(), threads })
    }

    fn views(&self) -> Vec<ArrayView2<'_, F>> {
        self.emissions.iter().map(|rows| rows.view()).collect()
    }

    /// Runs `job` without the GIL.
    fn run<R: Send>(
        &self,
        py: Python,
        job: impl FnOnce(&Crf<F>, &[ArrayView2<F>]) -> bilstm_crf::Result<R> + Send,
    ) -> PyResult<R> {
        pool::run(py, self.threads, || job(&self.crf, &self.views()))?.map_err(raise)
    }

    fn losses(&self, py: Python, target: &Target<F>) -> PyResult<Vec<f64>> {
        self.run(py, |crf, emissions| {
            target.apply(
                |gold| crf.losses(emissions, gold),
                |teacher| crf.distillation_losses(emissions, teacher),
            )
        })
    }

    fn gradients(&self, py: Python, target: &Target<F>, weights: &[f64]) -> PyResult<Py<PyAny>> {
        let weights = Vec::from_iter(weights.iter().map(|&weight| F::of(weight)));
        let found = self.run(py, |crf, emissions| {
            target.apply(
                |gold| crf.weighted_gradients(emissions, gold, &weights),
                |teacher| crf.weighted_distillation_gradients(emissions, teacher, &weights),
            )
        })?;
        let arrays = (
            found.losses.into_pyarray(py),
            self.padded(&found.emissions).into_pyarray(py),
            found.transitions.into_pyarray(py),
            found.start.into_pyarray(py),
            found.end.into_pyarray(py),
        );
        arrays.into_py_any(py)
    }

    fn target<'a>(
        &self,
        labels: Option<Labels>,
        teacher: Option<&'a Batch>,
        temperature: f64,
    ) -> PyResult<Target<'a, F>> {
        let labels = match labels {
            Some(Labels::Tags(tags)) => Some(self.gold_tags(tags.as_array())?),
            Some(Labels::Allowed(bytes)) => {
                let masks = unpadded(bytes.as_array(), &self.positions).into_iter();
                Some(masks.map(|mask| OwnedGold::Allowed(mask.mapv(|byte| byte != 0))).collect())
            }
            None => None,
        };
        let in_this_precision = |teacher: &'a Batch| {
            F::batch(&teacher.0).ok_or_else(|| PyTypeError::new_err("the precisions differ"))
        };
        Ok(Target { labels, teacher: teacher.map(in_this_precision).transpose()?, temperature })
    }

    fn gold_tags(&self, padded: ArrayView2<i64>) -> PyResult<Vec<OwnedGold>> {
        let last = self.crf.tags() as i64 - 1;
        let mut sentences = Vec::with_capacity(self.positions.len());
        for (i, positions) in self.positions.iter().enumerate() {
            let mut tags = Vec::with_capacity(positions.len());
            for &t in positions {
                let tag = padded[[i, t]];
                if !(0..=last).contains(&tag) {
                    return Err(PyValueError::new_err(format!(
                        "the tag at position {t} of sentence {i} is {tag}; \
                         mask it, or give one from 0 to {last}"
                    )));
                }
                tags.push(tag as u32);
            }
            sentences.push(OwnedGold::Tags(tags));
        }
        Ok(sentences)
    }

    /// With 0 at the masked positions.
    fn padded(&self, sentences: &[Array2<F>]) -> Array3<F> {
        let tags = self.crf.tags();
        let mut padded = Array3::zeros((sentences.len(), self.width, tags));
        let values = padded.as_slice_mut().expect("it is new");
        for (i, (rows, positions)) in sentences.iter().zip(&self.positions).enumerate() {
            let rows = rows.as_slice().expect("results are in row order").chunks(tags);
            for (row, t) in rows.zip(positions) {
                values[(i * self.width + t) * tags..][..tags].copy_from_slice(row);
            }
        }
        padded
    }
}

/// The rows of each sentence at its unmasked positions.
fn unpadded<T: Copy>(padded: ArrayView3<T>, positions: &[Vec<usize>]) -> Vec<Array2<T>> {
    let tags = padded.len_of(Axis(2));
    let mut sentences = Vec::with_capacity(positions.len());
    for (rows, positions) in padded.outer_iter().zip(positions) {
        let mut values = Vec::with_capacity(positions.len() * tags);
        for row in positions.iter().map(|&t| rows.row(t)) {
            match row.to_slice() {
                Some(row) => values.extend_from_slice(row),
                None => values.extend(row),
            }
        }
        let shape = (positions.len(), tags);
        sentences.push(Array2::from_shape_vec(shape, values).expect("a row for each position"));
    }
    sentences
}
