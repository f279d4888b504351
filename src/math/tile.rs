//! The inner loop of every matrix product: a tile of the result held in registers.
#![allow(unsafe_code)]

use std::slice;

use ndarray::{ArrayView2, ArrayViewMut2};

use super::{Float, Lanes, Start};

/// The width of a panel of the right-hand matrix, in vectors.
pub(super) const PANEL_VECTORS: usize = 4;
const TILE_ROWS: usize = 6;

/// The step of a tile's loop.
pub(super) trait MultiplyAdd {
    fn apply<F, V: Lanes<F>>(a: V, b: V, sum: V) -> V;
}

/// `sum + a b`
pub(super) struct OfNumbers;

impl MultiplyAdd for OfNumbers {
    #[inline(always)]
    fn apply<F, V: Lanes<F>>(a: V, b: V, sum: V) -> V {
        a.mul_add(b, sum)
    }
}

/// `c = start + a · panel`. The panel has a row of `PANEL_VECTORS` vectors for each column of `a`;
/// `c` may be narrower than that.
///
/// Each value is one chain of multiply-adds along its row of `a`. It therefore does not depend on
/// how rows are split over tiles, threads or batches.
#[inline(always)]
pub(super) fn multiply_panel<F: Float, V: Lanes<F>, M: MultiplyAdd>(
    a: ArrayView2<'_, F>,
    panel: &[F],
    mut c: ArrayViewMut2<'_, F>,
    start: Start<'_, F>,
) {
    let (rows, width) = c.dim();
    assert!(a.nrows() == rows && panel.len() >= a.ncols() * PANEL_VECTORS * V::N);
    assert!(width <= PANEL_VECTORS * V::N && (width <= 1 || rows == 0 || c.strides()[1] == 1));

    let mut row = 0;
    // Tiles of even height: a last tile of one row would wait on memory.
    for tiles_left in (1..=rows.div_ceil(TILE_ROWS)).rev() {
        let height = (rows - row).div_ceil(tiles_left);
        // Six rows of four vectors need 32 registers.
        let vectors = if V::REGISTERS >= 32 || height <= 2 { 4 } else { 2 };
        let mut column = 0;
        while column < width {
            let tile = Tile {
                a: a.as_ptr().wrapping_offset(row as isize * a.strides()[0]),
                a_strides: [a.strides()[0], a.strides()[1]],
                depth: a.ncols(),
                b: panel.as_ptr().wrapping_add(column),
                c: c.as_mut_ptr().wrapping_offset(row as isize * c.strides()[0] + column as isize),
                c_stride: c.strides()[0],
                width: (width - column).min(vectors * V::N),
                start: start.from_column(column),
            };
            // SAFETY: by the assertions, these rows and columns lie within `a`, `panel` and `c`.
            unsafe {
                match height {
                    1 => tile.run_rows::<V, M, 1>(),
                    2 => tile.run_rows::<V, M, 2>(),
                    3 => tile.run_rows::<V, M, 3>(),
                    4 => tile.run_rows::<V, M, 4>(),
                    5 => tile.run_rows::<V, M, 5>(),
                    _ => tile.run_rows::<V, M, TILE_ROWS>(),
                }
            }
            column += tile.width;
        }
        row += height;
    }
}

struct Tile<'a, F> {
    a: *const F,
    a_strides: [isize; 2],
    depth: usize,
    b: *const F,
    c: *mut F,
    c_stride: isize,
    width: usize,
    start: Start<'a, F>,
}

impl<F: Float> Tile<'_, F> {
    /// # Safety
    ///
    /// `a` and `c` must have `ROWS` rows of `depth` and `width` values, and `b` must have `depth`
    /// panel rows that hold `width` values, rounded up to whole vectors.
    #[inline(always)]
    unsafe fn run_rows<V: Lanes<F>, M: MultiplyAdd, const ROWS: usize>(&self) {
        // SAFETY: the caller's promise, with as many vectors as cover `width`.
        unsafe {
            match self.width.div_ceil(V::N) {
                1 => self.run::<V, M, ROWS, 1>(),
                2 => self.run::<V, M, ROWS, 2>(),
                3 => self.run::<V, M, ROWS, 3>(),
                _ => self.run::<V, M, ROWS, 4>(),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Tile::run_rows`], and `width` must reach into the last of `VECTORS` vectors.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant bounds keep the arrays in registers")]
    unsafe fn run<V: Lanes<F>, M: MultiplyAdd, const ROWS: usize, const VECTORS: usize>(&self) {
        // Only the last vector can be partial; saying so removes the other checks.
        let length = |v: usize| if v + 1 < VECTORS { V::N } else { self.width - v * V::N };
        let c = |i: usize, v: usize| {
            // SAFETY: vector `v` of row `i` of `c`, and no two of these slices live at once.
            unsafe {
                slice::from_raw_parts_mut(
                    self.c.offset(i as isize * self.c_stride).add(v * V::N),
                    length(v),
                )
            }
        };

        let mut sums = [[V::of(0.0); VECTORS]; ROWS];
        match self.start {
            Start::Zero => {}
            Start::Bias(bias) => {
                for v in 0..VECTORS {
                    sums[0][v] = V::load(&bias[v * V::N..][..length(v)]);
                }
                sums = [sums[0]; ROWS];
            }
            Start::Keep => {
                for i in 0..ROWS {
                    for v in 0..VECTORS {
                        sums[i][v] = V::load(c(i, v));
                    }
                }
            }
        }
        for k in 0..self.depth {
            let mut b = [V::of(0.0); VECTORS];
            for v in 0..VECTORS {
                // SAFETY: vector `v` of row `k` of the panel.
                b[v] = V::load(unsafe {
                    slice::from_raw_parts(self.b.add((k * PANEL_VECTORS + v) * V::N), V::N)
                });
            }
            for i in 0..ROWS {
                // SAFETY: row `i` and column `k` of `a`.
                let a = V::splat(unsafe {
                    *self.a.offset(i as isize * self.a_strides[0] + k as isize * self.a_strides[1])
                });
                for v in 0..VECTORS {
                    sums[i][v] = M::apply(a, b[v], sums[i][v]);
                }
            }
        }
        for i in 0..ROWS {
            for v in 0..VECTORS {
                sums[i][v].store(c(i, v));
            }
        }
    }
}
