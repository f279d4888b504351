//! The inner loop of every int8 product: a tile of the result held in registers.
#![allow(unsafe_code)]

use std::ops::Range;
use std::slice;

use ndarray::ArrayViewMut2;

use super::kernel::Job;
use super::panels::{LINE, PANEL_OUTPUTS, Panels, QUAD};
use super::quantize::BLOCK;
use super::register::Register;
use crate::math::{Lanes, Start};

const BLOCK_QUADS: usize = BLOCK / QUAD;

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
        assert!(rows == 0 || width <= 1 || self.y.strides()[1] == 1);
        assert!(self.first_output.is_multiple_of(PANEL_OUTPUTS));
        assert!(self.first_output + width <= self.weights.outputs());

        let mut row = 0;
        // Tiles of even height: a last tile of one row would wait on memory.
        for tiles_left in (1..=rows.div_ceil(HEIGHT)).rev() {
            let height = (rows - row).div_ceil(tiles_left);
            // SAFETY: the caller's promise, and by the assertions `x` has these rows.
            unsafe {
                match height {
                    1 => self.run_rows::<R, 1, VECTORS>(row),
                    2 if HEIGHT > 2 => self.run_rows::<R, 2, VECTORS>(row),
                    3 if HEIGHT > 3 => self.run_rows::<R, 3, VECTORS>(row),
                    4 if HEIGHT > 4 => self.run_rows::<R, 4, VECTORS>(row),
                    5 if HEIGHT > 5 => self.run_rows::<R, 5, VECTORS>(row),
                    _ => self.run_rows::<R, HEIGHT, VECTORS>(row),
                }
            }
            row += height;
        }
    }
}

impl Product<'_> {
    /// # Safety
    ///
    /// The processor must have the instruction set, `x` must have `ROWS` rows from `row`, and the
    /// weights must have an output for each column of `y`.
    #[inline(always)]
    unsafe fn run_rows<R: Register, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        row: usize,
    ) {
        let lanes = R::Floats::N;
        let width = self.y.ncols();
        let tile_width = VECTORS * lanes;
        for column in (0..width / tile_width).map(|tile| tile * tile_width) {
            // SAFETY: the caller's promise.
            let sums = unsafe { self.tile::<VECTORS>(row, column, lanes).sums::<R, ROWS>() };
            self.write(sums, row, column..column + tile_width);
        }
        for column in (width - width % tile_width..width).step_by(lanes) {
            // SAFETY: as above, and a panel is padded to whole registers.
            let sums = unsafe { self.tile::<1>(row, column, lanes).sums::<R, ROWS>() };
            self.write(sums, row, column..width.min(column + lanes));
        }
    }

    #[inline(always)]
    fn tile<const VECTORS: usize>(
        &self,
        row: usize,
        column: usize,
        lanes: usize,
    ) -> Tile<'_, VECTORS> {
        let mut columns = [self.weights.column(self.first_output + column); VECTORS];
        for (v, place) in columns.iter_mut().enumerate() {
            *place = place.wrapping_add(self.weights.distance(v * lanes));
        }
        let x = self.x.as_ptr().wrapping_add(row * self.weights.depth());
        Tile { x, weights: self.weights, columns }
    }

    /// Scales the sums of a tile, and writes them to `y`. Only a lone register may be partial.
    #[inline(always)]
    fn write<R: Register, const ROWS: usize, const VECTORS: usize>(
        &mut self,
        sums: [[R; VECTORS]; ROWS],
        row: usize,
        columns: Range<usize>,
    ) {
        let lanes = R::Floats::N;
        let width = if VECTORS == 1 { columns.len() } else { VECTORS * lanes };
        let output = self.first_output + columns.start;
        let x_scales = &self.x_scales[row..][..ROWS];
        let w_scales = &self.weights.padded_scales()[output..][..VECTORS * lanes];
        let mut bias = [R::Floats::of(0.0); VECTORS];
        if let Start::Bias(values) = self.start {
            for v in 0..VECTORS {
                bias[v] = R::Floats::load(&values[output..][..width][v * lanes..]);
            }
        }
        let keep = matches!(self.start, Start::Keep);
        assert!(row + ROWS <= self.y.nrows() && columns.start + width <= self.y.ncols());
        let stride = self.y.strides()[0];
        let first = self.y.as_mut_ptr().wrapping_add(columns.start);
        for i in 0..ROWS {
            // SAFETY: by the assertion `y` has these values, and `run` saw that they are contiguous.
            let y = unsafe {
                slice::from_raw_parts_mut(first.offset((row + i) as isize * stride), width)
            };
            for v in 0..VECTORS {
                let y = &mut y[v * lanes..];
                let scale = R::Floats::splat(x_scales[i]) * R::Floats::load(&w_scales[v * lanes..]);
                let start = if keep { R::Floats::load(y) } else { bias[v] };
                (start + sums[i][v].to_floats() * scale).store(y);
            }
        }
    }
}

struct Tile<'a, const VECTORS: usize> {
    /// The first row.
    x: *const i8,
    weights: &'a Panels,
    /// For each register of outputs, its place in the first line of its panel.
    columns: [*const i8; VECTORS],
}

#[expect(clippy::needless_range_loop, reason = "constant bounds keep the arrays in registers")]
impl<const VECTORS: usize> Tile<'_, VECTORS> {
    /// `Σ x w`, in 32 bits.
    ///
    /// # Safety
    ///
    /// The processor must have the instruction set, `x` must have `ROWS` rows, and each of `columns`
    /// must be a whole register of a panel.
    #[inline(always)]
    unsafe fn sums<R: Register, const ROWS: usize>(&self) -> [[R; VECTORS]; ROWS] {
        let quads = self.weights.depth() / QUAD;
        // SAFETY: the caller's promise, and every panel has these lines.
        unsafe {
            if !R::NARROW {
                return self.partial_sums(0, quads, self.weights.row_offsets());
            }
            let mut sums = [[R::splat(0); VECTORS]; ROWS];
            // Whole blocks apart from the rest, so that their loop has a constant length.
            let whole_blocks = quads / BLOCK_QUADS;
            for block in 0..whole_blocks {
                self.add_block(&mut sums, block, BLOCK_QUADS);
            }
            if !quads.is_multiple_of(BLOCK_QUADS) {
                self.add_block(&mut sums, whole_blocks, quads % BLOCK_QUADS);
            }
            sums
        }
    }

    /// Adds `Σ x w` over the first `quads` of a block, which it sums in 16 bits.
    ///
    /// # Safety
    ///
    /// As for [`Tile::sums`], and the panels must have these quads.
    #[inline(always)]
    unsafe fn add_block<R: Register, const ROWS: usize>(
        &self,
        sums: &mut [[R; VECTORS]; ROWS],
        block: usize,
        quads: usize,
    ) {
        let first = block * BLOCK_QUADS;
        let offsets = self.weights.block_offsets(block);
        // SAFETY: the caller's promise.
        let partial = unsafe { self.partial_sums::<R, ROWS>(first, quads, offsets) };
        for i in 0..ROWS {
            for v in 0..VECTORS {
                sums[i][v] = sums[i][v].add_partial(partial[i][v]);
            }
        }
    }

    /// `Σ x w` over `quads` from `first`. The line `offsets` cancels what was added to the activations.
    ///
    /// # Safety
    ///
    /// As for [`Tile::sums`], and the panels must have these lines.
    #[inline(always)]
    unsafe fn partial_sums<R: Register, const ROWS: usize>(
        &self,
        first: usize,
        quads: usize,
        offsets: usize,
    ) -> [[R; VECTORS]; ROWS] {
        let depth = self.weights.depth();
        // SAFETY: the caller's promise.
        unsafe {
            let mut sums = [[R::splat(0); VECTORS]; ROWS];
            if R::OFFSET != 0 {
                sums = [self.load_line(offsets); ROWS];
            }
            for step in 0..quads {
                let quad = first + step;
                let weights = self.load_line::<R>(quad);
                for i in 0..ROWS {
                    let x = self.x.add(i * depth + quad * QUAD);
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
    /// As for [`Tile::sums`], and the panels must have this line.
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
