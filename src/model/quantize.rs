//! A model in 8-bit integers. `docs/quantization.md` describes it.

use std::borrow::Cow;
use std::sync::Arc;

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};

use super::architecture::Head;
use super::ensemble::{name_in_member, of_member};
use super::{Architecture, Model, ModelSpec, Network};
use crate::features::{Source, UNKNOWN, Vocabulary};
use crate::nn::{Mode, QuantizedMatrix, QuantizedWeights, TensorSpec, Weights};

/// A sparse feature is kept if it moves the difference between two tags' scores by this much.
const LEAST_EFFECT: f32 = 0.08;

impl Model {
    /// A smaller and faster model that tags nearly as this one does.
    ///
    /// Weights and embeddings become 8-bit integers, and sparse features that barely change a score
    /// are dropped. The result is an ordinary model. One that is quantized already stays as it is.
    ///
    /// # Example
    ///
    /// ```
    /// use bilstm_crf::{Model, Tagger};
    ///
    /// let model = Model::load("tests/models/v1-words.model")?;
    /// let small = model.quantize();
    /// assert!(small.is_quantized() && small.to_bytes().len() < model.to_bytes().len());
    /// assert_eq!(Tagger::new(small)?.tag("Ada left New York.")?.entities[1].text, "New York");
    /// # Ok::<(), bilstm_crf::Error>(())
    /// ```
    #[must_use]
    pub fn quantize(&self) -> Self {
        if self.is_quantized() {
            return self.clone();
        }
        let mut features = self.spec.features.clone();
        let mut architecture = self.spec.architecture.clone();
        let mut weights = Weights::clone(&self.weights);
        let sparse = features.inputs.iter_mut().find(|(source, _)| *source == Source::Sparse);
        if let (Some(table), Some((_, vocabulary))) = (&mut architecture.sparse, sparse) {
            let name = |member| name_in_member(member, &table.tensor_name());
            let names = Vec::from_iter((0..architecture.members).map(name));
            drop_weak_features(&mut weights, &names, architecture.head.tags, vocabulary);
            table.rows = vocabulary.keys().len();
        }

        let mut quantized = QuantizedWeights::new();
        for spec in architecture.tensors().iter().filter(|spec| is_quantizable(spec)) {
            let matrix = quantize_tensor(&architecture, spec, weights.get(&spec.name).view());
            quantized.insert(spec.name.clone(), Arc::new(matrix));
        }
        weights.0.retain(|(name, _)| !quantized.contains_key(name));

        let config = self.spec.config.clone();
        let tags = self.spec.tags.clone();
        let spec = ModelSpec { config, features, tags, architecture, quantized };
        Self { spec: Arc::new(spec), weights: Arc::new(weights), ..self.clone() }
    }

    /// Whether it came from [`quantize`](Self::quantize).
    pub fn is_quantized(&self) -> bool {
        !self.spec.quantized.is_empty()
    }

    /// Every tensor in `f32`, for further training and for the GPU.
    pub(crate) fn float_weights(&self) -> Cow<'_, Weights> {
        let mut weights = Cow::Borrowed(&*self.weights);
        for (name, matrix) in &self.spec.quantized {
            weights.to_mut().0.push((name.clone(), matrix.dequantize()));
        }
        weights
    }

    /// The network of one member, made ready for tagging on the CPU.
    pub(crate) fn tagging_network(&self, member: usize) -> Network<f32> {
        let architecture = &self.spec.architecture.member();
        let weights = match self.spec.architecture.members {
            1 => Cow::Borrowed(&*self.weights),
            _ => Cow::Owned(self.weights.of_member(member)),
        };
        if self.is_quantized() {
            Network::quantized(architecture, &weights, &of_member(&self.spec.quantized, member))
        } else {
            Network::new(architecture, &weights, Mode::Tagging)
        }
    }
}

/// Whether a quantized model has this tensor in int8. Vectors and the CRF's scores are few, and stay.
pub(super) fn is_quantizable(spec: &TensorSpec) -> bool {
    spec.shape.len() == 2 && !spec.name.contains(Head::PREFIX)
}

pub(super) fn quantize_tensor(
    architecture: &Architecture,
    spec: &TensorSpec,
    values: ArrayView2<f32>,
) -> QuantizedMatrix {
    if spec.table {
        return QuantizedMatrix::of_table(values);
    }
    // Tagging looks up the first table's share of the first product, and multiplies the rest.
    let reads_joined_input = values.ncols() == architecture.inputs();
    let cut = match architecture.tables.first() {
        Some(table) if reads_joined_input => table.size,
        _ => 0,
    };
    QuantizedMatrix::of_weights(values, cut)
}

/// A feature that is dropped becomes the unknown one, so its effect is its distance from that row.
/// Adding the same to the score of each of a level's `tags` changes nothing. `names` are those of the
/// members' tables.
fn drop_weak_features(
    weights: &mut Weights,
    names: &[String],
    tags: usize,
    vocabulary: &mut Vocabulary,
) {
    let effect = |table: &Array2<f32>, row: usize| {
        let change = &table.row(row) - &table.row(UNKNOWN as usize);
        let spread = |level: ArrayView1<f32>| {
            level.fold(f32::MIN, |a, &b| a.max(b)) - level.fold(f32::MAX, |a, &b| a.min(b))
        };
        change.exact_chunks(tags).into_iter().map(spread).fold(0.0, f32::max)
    };
    let tables = Vec::from_iter(names.iter().map(|name| weights.get(name)));
    let matters = |&row: &usize| {
        row == UNKNOWN as usize || tables.iter().any(|table| effect(table, row) >= LEAST_EFFECT)
    };
    let kept = Vec::from_iter((0..vocabulary.keys().len()).filter(matters));
    *vocabulary = Vocabulary::new(kept.iter().map(|&row| vocabulary.keys()[row]).collect());
    for name in names {
        *weights.get_mut(name) = weights.get(name).select(Axis(0), &kept);
    }
}
