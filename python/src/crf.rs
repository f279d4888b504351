//! The CRF on a padded batch, `[sentence, position, tag]`. A sentence is its unmasked positions.

use bilstm_crf::ndarray::{Array2, Array3, ArrayView1, ArrayView2, ArrayView3, Axis};
use bilstm_crf::{Crf, Float, Gold, Path, Scheme};
use numpy::{Element, IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::{parse, pool, raise};

/// Whether each step `[from, to]` is legal. The last row and column stand for the sentence's edges.
#[pyfunction]
pub fn legal_steps<'py>(
    py: Python<'py>,
    tags: Vec<String>,
    scheme: &str,
) -> PyResult<Bound<'py, PyArray2<bool>>> {
    let (allows, edge) = (parse::<Scheme>(scheme)?.rule(&tags).map_err(raise)?, tags.len());
    let tag = |i: usize| (i < edge).then_some(i);
    Ok(Array2::from_shape_fn((edge + 1, edge + 1), |(i, j)| allows(tag(i), tag(j)))
        .into_pyarray(py))
}

#[derive(FromPyObject)]
struct Scores<'py, F: Element>(
    PyReadonlyArray3<'py, F>,
    PyReadonlyArray2<'py, F>,
    PyReadonlyArray1<'py, F>,
    PyReadonlyArray1<'py, F>,
);

/// Emissions, and transition, start and end scores.
#[derive(FromPyObject)]
enum AnyScores<'py> {
    Single(Scores<'py, f32>),
    Double(Scores<'py, f64>),
}

#[derive(FromPyObject)]
enum Labels<'py> {
    Tags(PyReadonlyArray2<'py, i64>),
    Allowed(PyReadonlyArray3<'py, bool>),
}

/// A CRF with a copy of a batch's emissions, so that Python may change its arrays meanwhile.
#[pyclass(frozen)]
pub struct Batch {
    layer: AnyLayer,
    /// The unmasked positions of each sentence.
    positions: Vec<Vec<usize>>,
    width: usize,
    threads: usize,
}

struct Layer<F> {
    crf: Crf<F>,
    emissions: Vec<Array2<F>>,
}

enum AnyLayer {
    Single(Layer<f32>),
    Double(Layer<f64>),
}

/// Evaluates `$body` without the GIL, in the batch's precision, and gives the result to Python.
macro_rules! compute {
    ($batch:ident, $py:ident, |$crf:ident, $emissions:ident| $body:expr, |$result:pat_param| $convert:expr) => {
        compute!(@each $batch, $py, $crf, $emissions, $body, $result, $convert, Single Double)
    };
    (@each $batch:ident, $py:ident, $crf:ident, $emissions:ident, $body:expr, $result:pat, $convert:expr, $($kind:ident)+) => {
        match &$batch.layer {$(
            AnyLayer::$kind(Layer { $crf, emissions }) => {
                let $emissions = &Vec::from_iter(emissions.iter().map(|rows| rows.view()));
                let $result = pool::run($py, $batch.threads, || $body)?.map_err(raise)?;
                $convert.into_py_any($py)
            }
        )+}
    };
}

#[pymethods]
impl Batch {
    #[new]
    fn new(
        scores: AnyScores,
        mask: PyReadonlyArray2<bool>,
        legal: Option<PyReadonlyArray2<bool>>,
        threads: usize,
    ) -> PyResult<Self> {
        let (mask, legal) = (mask.as_array(), legal.as_ref().map(|legal| legal.as_array()));
        let unmasked = |row: ArrayView1<bool>| (0..row.len()).filter(|&t| row[t]).collect();
        let positions: Vec<Vec<usize>> = mask.outer_iter().map(unmasked).collect();
        let layer = match scores {
            AnyScores::Single(scores) => AnyLayer::Single(Layer::new(&scores, &positions, legal)?),
            AnyScores::Double(scores) => AnyLayer::Double(Layer::new(&scores, &positions, legal)?),
        };
        Ok(Self { layer, positions, width: mask.ncols(), threads })
    }

    fn log_partitions(&self, py: Python) -> PyResult<Py<PyAny>> {
        compute!(self, py, |crf, emissions| crf.log_partitions(emissions), |all| all
            .into_pyarray(py))
    }

    fn losses(&self, py: Python, labels: Labels) -> PyResult<Py<PyAny>> {
        let known = self.known(&labels)?;
        let gold = &Vec::from_iter(known.iter().map(Known::gold));
        compute!(self, py, |crf, emissions| crf.losses(emissions, gold), |all| all.into_pyarray(py))
    }

    /// The losses; and the gradients of their weighted sum by the emissions and by the scores.
    fn gradients(&self, py: Python, labels: Labels, weights: Vec<f64>) -> PyResult<Py<PyAny>> {
        let known = self.known(&labels)?;
        let gold = &Vec::from_iter(known.iter().map(Known::gold));
        compute!(
            self,
            py,
            |crf, emissions| crf.weighted_gradients(
                emissions,
                gold,
                &Vec::from_iter(weights.iter().map(|&w| Float::of(w)))
            ),
            |d| (
                d.losses.into_pyarray(py),
                self.padded(&d.emissions).into_pyarray(py),
                d.transitions.into_pyarray(py),
                d.start.into_pyarray(py),
                d.end.into_pyarray(py),
            )
        )
    }

    fn decode(&self, py: Python) -> PyResult<Py<PyAny>> {
        compute!(self, py, |crf, emissions| crf.decode(emissions), |paths| Vec::from_iter(
            paths.into_iter().map(|path| path.tags)
        ))
    }

    fn marginals(&self, py: Python) -> PyResult<Py<PyAny>> {
        compute!(self, py, |crf, emissions| crf.marginals(emissions), |all| self
            .padded(&all)
            .into_pyarray(py))
    }

    fn nbest(&self, py: Python, count: usize) -> PyResult<Py<PyAny>> {
        let plain = |paths: Vec<(Path, f64)>| {
            Vec::from_iter(paths.into_iter().map(|(path, p)| (path.tags, p)))
        };
        compute!(self, py, |crf, emissions| crf.nbest(emissions, count), |all| Vec::from_iter(
            all.into_iter().map(plain)
        ))
    }
}

enum Known {
    Tags(Vec<u32>),
    Allowed(Array2<bool>),
}

impl Known {
    fn gold(&self) -> Gold<'_> {
        match self {
            Self::Tags(tags) => Gold::Tags(tags),
            Self::Allowed(mask) => Gold::Allowed(mask.view()),
        }
    }
}

impl Batch {
    fn tags(&self) -> usize {
        match &self.layer {
            AnyLayer::Single(layer) => layer.crf.tags(),
            AnyLayer::Double(layer) => layer.crf.tags(),
        }
    }

    fn known(&self, labels: &Labels) -> PyResult<Vec<Known>> {
        let tags = match labels {
            Labels::Tags(tags) => tags.as_array(),
            Labels::Allowed(mask) => {
                return Ok(unpadded(mask.as_array(), &self.positions)
                    .map(Known::Allowed)
                    .collect());
            }
        };
        let count = self.tags() as i64;
        let sentence = |(i, positions): (usize, &Vec<usize>)| {
            let tag = |&t: &usize| match tags[[i, t]] {
                tag if (0..count).contains(&tag) => Ok(tag as u32),
                tag => Err(PyValueError::new_err(format!(
                    "the tag at position {t} of sentence {i} is {tag}; mask it, or give one from 0 to {}",
                    count - 1
                ))),
            };
            positions.iter().map(tag).collect::<PyResult<_>>().map(Known::Tags)
        };
        self.positions.iter().enumerate().map(sentence).collect()
    }

    /// With 0 at the masked positions.
    fn padded<F: Float>(&self, sentences: &[Array2<F>]) -> Array3<F> {
        let (tags, mut padded) =
            (self.tags(), Array3::zeros((sentences.len(), self.width, self.tags())));
        let values = padded.as_slice_mut().expect("it is new");
        for (i, (rows, positions)) in sentences.iter().zip(&self.positions).enumerate() {
            for (row, t) in
                rows.as_slice().expect("results are in row order").chunks(tags).zip(positions)
            {
                values[(i * self.width + t) * tags..][..tags].copy_from_slice(row);
            }
        }
        padded
    }
}

impl<F: Float + Element> Layer<F> {
    fn new(
        scores: &Scores<F>,
        positions: &[Vec<usize>],
        legal: Option<ArrayView2<bool>>,
    ) -> PyResult<Self> {
        let Scores(emissions, transitions, start, end) = scores;
        let mut crf =
            Crf::new(transitions.as_array(), start.as_array(), end.as_array()).map_err(raise)?;
        if let Some(legal) = legal {
            let edge = crf.tags();
            crf = crf.constrained(|from, to| legal[[from.unwrap_or(edge), to.unwrap_or(edge)]]);
        }
        Ok(Self { crf, emissions: unpadded(emissions.as_array(), positions).collect() })
    }
}

fn unpadded<T: Copy>(
    padded: ArrayView3<T>,
    positions: &[Vec<usize>],
) -> impl Iterator<Item = Array2<T>> {
    positions.iter().enumerate().map(move |(i, positions)| {
        let (rows, tags) = (padded.index_axis(Axis(0), i), padded.len_of(Axis(2)));
        let mut values = Vec::with_capacity(positions.len() * tags);
        for row in positions.iter().map(|&t| rows.row(t)) {
            match row.to_slice() {
                Some(row) => values.extend_from_slice(row),
                None => values.extend(row),
            }
        }
        Array2::from_shape_vec((positions.len(), tags), values).expect("a row for each position")
    })
}
