//! Where each tensor stands in the GPU's one array of weights.

use ndarray::Array2;

use crate::Result;
use crate::cuda::{Buffer, Ptr, Stream};
use crate::model::architecture::{Head, Layer};
use crate::model::{Architecture, TensorSpec, Weights};

/// cuBLAS is fastest on matrices that start at a multiple of 256 bytes.
const ALIGNMENT: usize = 64;

/// The layers come first, then the head, then the tables. The directions of a recurrent tensor
/// adjoin, and so do the head's three, so that one launch takes them all. Gradients and the
/// optimizer's memory are laid out likewise.
pub(crate) struct Layout {
    /// With their offsets, in the order of [`Architecture::tensors`].
    tensors: Vec<(TensorSpec, usize)>,
    /// How many values at the start every update changes.
    pub dense: usize,
    len: usize,
}

impl Layout {
    pub(super) fn new(architecture: &Architecture) -> Self {
        let tensors = architecture.tensors().into_iter().map(|spec| (spec, 0)).collect();
        let mut layout = Self { tensors, dense: 0, len: 0 };
        let characters = architecture.characters.iter().flat_map(|encoder| &encoder.layers);
        for layer in characters.chain(&architecture.layers) {
            match layer {
                Layer::Linear { name, .. } | Layer::Convolution { name, .. } => {
                    layout.place([format!("{name}.weight")]);
                    layout.place([format!("{name}.bias")]);
                }
                Layer::Recurrent(layer) => (0..4).for_each(|kind| {
                    let directions = 0..layer.directions;
                    layout.place(directions.map(|way| layer.tensor_names(way)[kind].clone()));
                }),
                _ => {}
            }
        }
        let layers_end = layout.len;
        layout.place(Head::TENSOR_NAMES.map(String::from));
        layout.dense = if architecture.head.frozen { layers_end } else { layout.len };
        architecture.all_tables().for_each(|table| layout.place([table.tensor_name()]));
        layout
    }

    /// Puts tensors side by side at the end.
    fn place(&mut self, names: impl IntoIterator<Item = String>) {
        self.len = self.len.next_multiple_of(ALIGNMENT);
        for name in names {
            let position = self.position(&name);
            let (spec, offset) = &mut self.tensors[position];
            *offset = self.len;
            self.len += spec.shape.iter().product::<usize>();
        }
    }

    fn position(&self, name: &str) -> usize {
        let found = self.tensors.iter().position(|(spec, _)| spec.name == name);
        found.expect("the architecture has the tensor")
    }

    pub(super) fn offset(&self, name: &str) -> usize {
        self.tensors[self.position(name)].1
    }

    /// An array that holds `values`, or else zeros.
    pub(crate) fn upload(
        &self,
        stream: &mut Stream,
        values: Option<&Weights>,
    ) -> Result<Buffer<f32>> {
        let buffer = stream.allocate(self.len)?;
        let Some(values) = values else { return Ok(buffer) };
        for (spec, offset) in &self.tensors {
            let tensor = values.get(&spec.name).as_standard_layout();
            assert_eq!(tensor.dim(), spec.dim(), "weights match their architecture");
            let tensor = tensor.as_slice().expect("the layout is standard");
            stream.upload(buffer.ptr().skip(*offset), tensor)?;
        }
        Ok(buffer)
    }

    pub(crate) fn download(&self, stream: &mut Stream, array: Ptr<f32>) -> Result<Weights> {
        let tensor = |(spec, offset): &(TensorSpec, usize)| {
            let values = stream.download(array.skip(*offset), spec.shape.iter().product())?;
            let values = Array2::from_shape_vec(spec.dim(), values).expect("the sizes agree");
            Ok((spec.name.clone(), values))
        };
        self.tensors.iter().map(tensor).collect::<Result<_>>().map(Weights)
    }
}
