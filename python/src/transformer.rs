//! The transformer alone, so that tests can compare it with the `transformers` package.

use bilstm_crf::bench::TransformerProbe;
use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;

use crate::errors::raise;

#[pyclass(frozen, name = "_Transformer")]
pub struct Transformer(TransformerProbe);

#[pymethods]
impl Transformer {
    #[new]
    fn new(path: &str, first_layer: usize, last_layer: usize, int8: bool) -> PyResult<Self> {
        TransformerProbe::open(path, first_layer, last_layer, int8).map(Self).map_err(raise)
    }

    fn pieces(&self, tokens: Vec<String>) -> Vec<Vec<u32>> {
        self.0.pieces(&tokens)
    }

    fn hidden_states<'py>(
        &self,
        py: Python<'py>,
        ids: Vec<u32>,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        Ok(self.0.hidden_states(&ids).map_err(raise)?.into_pyarray(py))
    }

    fn vectors<'py>(
        &self,
        py: Python<'py>,
        sentences: Vec<Vec<String>>,
    ) -> PyResult<Vec<Bound<'py, PyArray2<f32>>>> {
        let vectors = self.0.vectors(&sentences).map_err(raise)?;
        Ok(vectors.into_iter().map(|rows| rows.into_pyarray(py)).collect())
    }
}
