//! A tensor that stays in its file until its values are asked for.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use ndarray::{ArrayView, IxDyn, ShapeBuilder};
use safetensors::Dtype;

pub(super) struct TensorLocation {
    /// From its first value to its last.
    pub bytes: Range<u64>,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    /// In values, if it is not in row order. Weights that came from TensorFlow are often transposed.
    pub strides: Option<Vec<usize>>,
}

impl TensorLocation {
    /// Its `dtype` must be F32, F16 or BF16.
    pub fn open(&self, path: &Path) -> io::Result<TensorReader> {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start(self.bytes.start))?;
        let bytes = Box::new(BufReader::with_capacity(1 << 16, file));
        let mut reader = TensorReader { bytes, dtype: self.dtype };
        let Some(strides) = &self.strides else { return Ok(reader) };

        let length = (self.bytes.end - self.bytes.start) as usize;
        let mut span = vec![0.0; length / (self.dtype.bitsize() / 8)];
        reader.read_floats(&mut span)?;
        let layout = IxDyn(&self.shape).strides(IxDyn(strides));
        let view = ArrayView::from_shape(layout, &span).map_err(io::Error::other)?;
        let mut in_row_order = Vec::with_capacity(4 * view.len());
        for row in view.rows() {
            row.iter().for_each(|value| in_row_order.extend(value.to_le_bytes()));
        }
        Ok(TensorReader { bytes: Box::new(Cursor::new(in_row_order)), dtype: Dtype::F32 })
    }
}

/// The values of one tensor, in row order.
pub(crate) struct TensorReader {
    bytes: Box<dyn Read>,
    dtype: Dtype,
}

impl TensorReader {
    /// Fills `values` with the next ones.
    pub fn read(&mut self, values: &mut [f32]) -> Result<(), String> {
        self.read_floats(values).map_err(|cause| format!("its weights cannot be read: {cause}"))
    }

    fn read_floats(&mut self, values: &mut [f32]) -> io::Result<()> {
        match self.dtype {
            Dtype::F16 => self.read_halves::<f16>(values),
            Dtype::BF16 => self.read_halves::<bf16>(values),
            _ => self.bytes.read_exact(bytemuck::cast_slice_mut(values)),
        }
    }

    fn read_halves<H: bytemuck::Pod>(&mut self, values: &mut [f32]) -> io::Result<()>
    where
        [H]: HalfFloatSliceExt,
    {
        let mut halves = vec![H::zeroed(); values.len()];
        self.bytes.read_exact(bytemuck::cast_slice_mut(&mut halves))?;
        halves[..].convert_to_f32_slice(values);
        Ok(())
    }
}
