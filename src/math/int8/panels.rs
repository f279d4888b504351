//! Weights in 8 bits, in the order in which a product reads them.

use ndarray::{Array2, ArrayView2};

use super::quantize::BLOCK;
use crate::math::row;

/// The inputs in a 32-bit lane.
pub(super) const QUAD: usize = 4;
pub(super) const PANEL_OUTPUTS: usize = 16;
/// The bytes in a [`Line`].
pub(super) const LINE: usize = PANEL_OUTPUTS * QUAD;

/// A 32-bit lane for each output of a panel.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([[i8; QUAD]; PANEL_OUTPUTS]);

/// Panels of 16 outputs, the same for every instruction set. A panel has:
///
/// 1. a line for each quad of inputs, with the weights;
/// 2. a line for each block of inputs, with `-128 Σ w` of its two groups, wrapped to 16 bits;
/// 3. a line with `-128 Σ w` of all inputs, in 32 bits.
///
/// A sum that starts from these cancels the 128 that is added to unsigned activations.
#[derive(Clone)]
pub(super) struct Panels {
    lines: Vec<Line>,
    /// One for each output, and then 0 to the end of the last panel.
    scales: Vec<f32>,
    outputs: usize,
    inputs: usize,
}

/// The length of a row of `inputs` values, with its padding.
pub(super) fn padded_depth(inputs: usize) -> usize {
    inputs.next_multiple_of(QUAD)
}

impl Panels {
    /// `values` is `[outputs, inputs]`, with contiguous rows.
    #[inline(always)]
    pub(super) fn new(values: ArrayView2<'_, i8>, scales: &[f32]) -> Self {
        let (outputs, inputs) = values.dim();
        let mut panels = Self { lines: Vec::new(), scales: scales.to_vec(), outputs, inputs };
        panels.scales.resize(outputs.next_multiple_of(PANEL_OUTPUTS), 0.0);
        let lines = outputs.div_ceil(PANEL_OUTPUTS) * panels.lines_per_panel();
        panels.lines = vec![Line([[0; QUAD]; PANEL_OUTPUTS]); lines];
        let mut padded = vec![0; panels.depth()];
        for output in 0..outputs {
            padded[..inputs].copy_from_slice(row(&values, output));
            panels.set_weights(output, padded.as_chunks().0);
        }
        panels
    }

    #[inline(always)]
    fn set_weights(&mut self, output: usize, quads: &[[i8; QUAD]]) {
        let first_line = self.first_line(output);
        let lane = output % PANEL_OUTPUTS;
        for (line, &quad) in self.lines[first_line..].iter_mut().zip(quads) {
            line.0[lane] = quad;
        }
        let mut total = 0_i32;
        for (block, quads) in quads.chunks(BLOCK / QUAD).enumerate() {
            let mut sums = [0_i16; 2];
            for quad in quads {
                sums[0] += i16::from(quad[0]) + i16::from(quad[1]);
                sums[1] += i16::from(quad[2]) + i16::from(quad[3]);
            }
            total += i32::from(sums[0] + sums[1]);
            let line = first_line + self.block_offsets(block);
            self.lines[line].0[lane] = bytemuck::cast(sums.map(|sum| sum.wrapping_mul(-128)));
        }
        let line = first_line + self.row_offsets();
        self.lines[line].0[lane] = bytemuck::cast(total.wrapping_mul(-128));
    }

    /// The weights as [`Panels::new`] took them.
    pub(super) fn values(&self) -> Array2<i8> {
        let mut values = Vec::with_capacity(self.outputs * self.inputs + QUAD);
        for output in 0..self.outputs {
            for line in &self.lines[self.first_line(output)..][..self.depth() / QUAD] {
                values.extend(line.0[output % PANEL_OUTPUTS]);
            }
            values.truncate((output + 1) * self.inputs);
        }
        Array2::from_shape_vec((self.outputs, self.inputs), values).expect("a row for each output")
    }

    #[inline(always)]
    pub(super) fn outputs(&self) -> usize {
        self.outputs
    }

    pub(super) fn inputs(&self) -> usize {
        self.inputs
    }

    /// The inputs, with their padding.
    #[inline(always)]
    pub(super) fn depth(&self) -> usize {
        padded_depth(self.inputs)
    }

    #[inline(always)]
    pub(super) fn padded_scales(&self) -> &[f32] {
        &self.scales
    }

    /// Where the lane of `output` is, in the first line of its panel.
    #[inline(always)]
    pub(super) fn column(&self, output: usize) -> *const i8 {
        self.lines.as_ptr().cast::<i8>().wrapping_add(self.distance(output))
    }

    /// The bytes from the lane of a panel's first output to that of the one `outputs` later.
    #[inline(always)]
    pub(super) fn distance(&self, outputs: usize) -> usize {
        self.first_line(outputs) * LINE + outputs % PANEL_OUTPUTS * QUAD
    }

    /// The line of a panel that has the 16-bit offsets of a block.
    #[inline(always)]
    pub(super) fn block_offsets(&self, block: usize) -> usize {
        self.depth() / QUAD + block
    }

    /// The line of a panel that has the 32-bit offsets of a whole row.
    #[inline(always)]
    pub(super) fn row_offsets(&self) -> usize {
        self.block_offsets(self.depth().div_ceil(BLOCK))
    }

    #[inline(always)]
    fn lines_per_panel(&self) -> usize {
        self.row_offsets() + 1
    }

    #[inline(always)]
    fn first_line(&self, output: usize) -> usize {
        output / PANEL_OUTPUTS * self.lines_per_panel()
    }
}
