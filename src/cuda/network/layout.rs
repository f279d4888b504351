//! Where each tensor stands in the GPU's one array of weights.

use std::collections::BTreeMap;

use crate::cuda::memory::{Buffer, Matrix, Slice};
use crate::cuda::stream::Queue;
use crate::error::Result;
use crate::model::architecture::{Head, Layer};
use crate::model::{Architecture, TensorSpec, Weights};

/// cuBLAS is fastest on matrices that start at a multiple of 256 bytes.
const ALIGNMENT: usize = 64;

/// The layers come first, then the head, then the tables. The directions of a recurrent tensor
/// adjoin, and so do a level's three of the head, so that one launch takes them all. Gradients and the
/// optimizer state are laid out likewise.
pub(crate) struct Layout {
    tensors: Vec<TensorSpec>,
    places: BTreeMap<String, Place>,
    /// How many values at the start every update changes.
    pub always_updated: usize,
    len: usize,
}

/// A run of values in an array that has the layout.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub start: usize,
    len: usize,
}

impl Place {
    pub(crate) fn of(self, array: Slice<f32>) -> Slice<f32> {
        array.part(self.start..self.start + self.len)
    }
}

impl Layout {
    pub(crate) fn new(architecture: &Architecture) -> Self {
        let tensors = architecture.tensors();
        let mut layout = Self { tensors, places: BTreeMap::new(), always_updated: 0, len: 0 };
        if let Some(encoder) = &architecture.characters {
            layout.place_layers(&encoder.layers);
        }
        layout.place_layers(&architecture.layers);
        let layers_end = layout.len;
        (0..architecture.head.levels).for_each(|level| layout.place(&Head::tensor_names(level)));
        layout.always_updated = if architecture.head.frozen { layers_end } else { layout.len };
        for table in architecture.all_tables() {
            layout.place(&[table.tensor_name()]);
        }
        layout
    }

    fn place_layers(&mut self, layers: &[Layer]) {
        for layer in layers {
            match layer {
                Layer::Residual(inner) => self.place_layers(inner),
                Layer::Recurrent(layer) => {
                    for names in names_by_kind(layer) {
                        self.place(&names);
                    }
                }
                _ => {
                    for tensor in layer.tensors() {
                        self.place(&[tensor.name]);
                    }
                }
            }
        }
    }

    /// Puts tensors side by side at the end.
    fn place(&mut self, names: &[impl AsRef<str>]) {
        self.len = self.len.next_multiple_of(ALIGNMENT);
        for name in names {
            let tensor = self.tensors.iter().find(|tensor| tensor.name == name.as_ref());
            let len = tensor.expect("the architecture has the tensor").len();
            self.places.insert(name.as_ref().into(), Place { start: self.len, len });
            self.len += len;
        }
    }

    pub(crate) fn find(&self, name: &str) -> Place {
        self.places[name]
    }

    /// The place of tensors that adjoin.
    pub(crate) fn find_run(&self, names: &[impl AsRef<str>]) -> Place {
        let len = names.iter().map(|name| self.find(name.as_ref()).len).sum();
        Place { len, ..self.find(names[0].as_ref()) }
    }

    /// An array that holds `values`, or else zeros.
    pub(crate) fn upload(
        &self,
        queue: &mut Queue,
        values: Option<&Weights>,
    ) -> Result<Buffer<f32>> {
        let array = queue.allocate(self.len)?;
        let Some(values) = values else { return Ok(array) };
        for tensor in &self.tensors {
            let values = values.get(&tensor.name).as_standard_layout();
            assert_eq!(values.dim(), tensor.dim(), "weights match their architecture");
            let values = values.as_slice().expect("the layout is standard");
            queue.upload(self.find(&tensor.name).of(array.slice()), values)?;
        }
        Ok(array)
    }

    pub(crate) fn download(&self, queue: &mut Queue, array: Slice<f32>) -> Result<Weights> {
        let mut weights = Vec::new();
        for tensor in &self.tensors {
            let (rows, columns) = tensor.dim();
            let matrix = Matrix::new(self.find(&tensor.name).of(array), rows, columns);
            weights.push((tensor.name.clone(), queue.download_matrix(matrix)?));
        }
        Ok(Weights(weights))
    }
}

/// For each of `W_ih`, `W_hh`, `b_ih` and `b_hh`, its name in each direction.
pub(super) fn names_by_kind(layer: &crate::model::architecture::Recurrent) -> [Vec<String>; 4] {
    std::array::from_fn(|kind| {
        let name = |direction| layer.tensor_names(direction)[kind].clone();
        (0..layer.directions).map(name).collect()
    })
}
