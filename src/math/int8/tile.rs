//! The inner loop of every int8 product: a tile of the result held in registers.
#![allow(unsafe_code)]

use std::ops::Range;

use ndarray::ArrayViewMut2;

use super::kernel::Job;
use super::panels::{LINE, PANEL_OUTPUTS, Panels, QUAD};
use super::quantize::BLOCK;
use super::register::Register;
use crate::math::{Lanes, Start, row_mut};

/// `y = start + x Wᵀ`, for some rows of `x` and some outputs.
pub(super) struct Product<'a> {
    /// A row of `weights.depth()` bytes for each row of `y`.
    pub(super) x: &'a [i8],
    pub(super) x_scales: &'a [f32],
    pub(super) weights: &'a Panels,
    /// The output in the first column of `y`: the first of a panel.
    pub(super) first_output: usize,
    pub(super) y: ArrayViewMut2<'a, f32>,
    /// A bias has a value for each output of `weights`.
    pub(super) start: Start<'a, f32>,
}

impl Job for Product<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<R: Register, const HEIGHT: usize, const VECTORS: usize>(mut self) {
        const { assert!(HEIGHT <= 6) };
        let (rows, width) = self.y.dim();
        assert_eq!(self.x.len(), rows * self.weights.depth());
        assert!(self.first_output.is_multiple_of(PANEL_OUTPUTS));
        assert!(self.first_output + width <= self.weights.outputs());

        let lanes = R::Floats::N;
        let mut column = 0;
        while column < width {
            // A tile may span panels, but it must not reach past the last one.
            let remaining = (width - column).next_multiple_of(PANEL_OUTPUTS);
            if VECTORS * lanes == PANEL_OUTPUTS || remaining >= VECTORS * lanes {
                // SAFETY: the caller's promise, and the panels cover these columns.
                unsafe { self.run_columns::<R, HEIGHT, VECTORS>(column) };
                column += VECTORS * lanes;
            } else {
                // SAFETY: as above.
                unsafe { self.run_columns::<R, HEIGHT, 1>(column) };
                column += lanes;
            }
        }
    }
}

impl Product<'_> {
    /// # Safety
    ///
    /// As for [`Product::run_tile`], but for the rows.
    #[inline(always)]
    unsafe fn run_columns<R: Register, const HEIGHT: usize, const VECTORS: usize>(
        &mut self,
        column: usize,
    ) {
        let rows = self.y.nrows();
        let mut row = 0;
        // Tiles of even height: a last tile of one row would wait on memory.
        for tiles_left in (1..=rows.div_ceil(HEIGHT)).rev() {
            let height = (rows - row).div_ceil(tiles_left);
            // SAFETY: the caller's promise, and `y` has these rows.
            unsafe {
                match height {
                    1 => self.run_tile::<R, 1, VECTORS>(row, column),
                    2 if HEIGHT > 2 => self.run_tile::<R, 2, VECTORS>(row, column),
                    3 if HEIGHT > 3 => self.run_tile::<R, 3, VECTORS>(row, column),
                    4 if HEIGHT > 4 => self.run_tile::<R, 4, VECTORS>(row, column),
                    5 if HEIGHT > 5 => self.run_tile::<R, 5, VECTORS>(row, column),
                    _ => self.run_tile::<R, HEIGHT, VECTORS>(row, column),
                }
            }
            row += height;
        }
    }

    /// # Safety
    ///
    /// The processor must have the instruction set, `x` must have `ROWS` rows from `row`, and the
    /// panels must cover `VECTORS` registers of outputs from `column`.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant bounds keep the arrays in registers")]
    unsafe fn run_tile<R: Register, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        row: usize,
        column: usize,
    ) {
        let lanes = R::Floats::N;
        let depth = self.weights.depth();
        let output = self.first_output + column;
        let mut tile = Tile::<VECTORS> {
            x: self.x.as_ptr().wrapping_add(row * depth),
            depth,
            columns: [std::ptr::null(); VECTORS],
        };
        for v in 0..VECTORS {
            tile.columns[v] = self.weights.column(output + v * lanes);
        }

        // SAFETY: the caller's promise, and these lines are in every panel.
        let sums = unsafe {
            let mut sums = [[R::splat(0); VECTORS]; ROWS];
            if R::NARROW {
                for block in 0..depth.div_ceil(BLOCK) {
                    let inputs = block * BLOCK..depth.min((block + 1) * BLOCK);
                    let partial = tile.sum::<R, ROWS>(inputs, self.weights.block_offsets(block));
                    for i in 0..ROWS {
                        for v in 0..VECTORS {
                            sums[i][v] = sums[i][v].add_partial(partial[i][v]);
                        }
                    }
                }
            } else {
                sums = tile.sum::<R, ROWS>(0..depth, self.weights.row_offsets());
            }
            sums
        };

        let width = self.y.ncols();
        for i in 0..ROWS {
            let x_scale = R::Floats::splat(self.x_scales[row + i]);
            let y = row_mut(&mut self.y, row + i);
            for v in 0..VECTORS {
                let y = &mut y[width.min(column + v * lanes)..];
                let output = output + v * lanes;
                let w_scale = R::Floats::load(&self.weights.padded_scales()[output..][..lanes]);
                let product = sums[i][v].to_floats() * (x_scale * w_scale);
                match self.start {
                    Start::Zero => product.store(y),
                    Start::Bias(bias) => {
                        (R::Floats::load(&bias[bias.len().min(output)..]) + product).store(y)
                    }
                    Start::Keep => (R::Floats::load(y) + product).store(y),
                }
            }
        }
    }
}

struct Tile<const VECTORS: usize> {
    /// The first row.
    x: *const i8,
    depth: usize,
    /// For each register of outputs, its place in the first line of its panel.
    columns: [*const i8; VECTORS],
}

impl<const VECTORS: usize> Tile<VECTORS> {
    /// `Σ x w` over `inputs`. The line `offsets` cancels what was added to the activations.
    ///
    /// # Safety
    ///
    /// As for [`Product::run_tile`]. `inputs` must be whole quads within the depth.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant bounds keep the arrays in registers")]
    unsafe fn sum<R: Register, const ROWS: usize>(
        &self,
        inputs: Range<usize>,
        offsets: usize,
    ) -> [[R; VECTORS]; ROWS] {
        // SAFETY: the caller's promise.
        unsafe {
            let mut sums = [[R::splat(0); VECTORS]; ROWS];
            if R::OFFSET != 0 {
                sums = [self.load_line(offsets); ROWS];
            }
            for quad in inputs.start / QUAD..inputs.end / QUAD {
                let weights = self.load_line::<R>(quad);
                for i in 0..ROWS {
                    let x = self.x.add(i * self.depth + quad * QUAD);
                    let x = R::splat(x.cast::<i32>().read_unaligned());
                    for v in 0..VECTORS {
                        sums[i][v] = sums[i][v].dot(x, weights[v]);
                    }
                }
            }
            sums
        }
    }

    /// # Safety
    ///
    /// As for [`Product::run_tile`], and the panels must have this line.
    #[inline(always)]
    unsafe fn load_line<R: Register>(&self, line: usize) -> [R; VECTORS] {
        // SAFETY: the caller's promise.
        unsafe {
            let mut registers = [R::splat(0); VECTORS];
            for (register, column) in registers.iter_mut().zip(self.columns) {
                *register = R::load(column.add(line * LINE));
            }
            registers
        }
    }
}
