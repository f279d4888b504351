//! How the block that runs a recurrence spreads `W_hh` over its registers and shared memory, and
//! for which batches that beats a launch for each time step.

use crate::cuda::launch::{Grid, WARP};
use crate::model::architecture::Cell;

/// The widest layer that a block is laid out for.
const LARGEST_HIDDEN: usize = 400;

/// What a multiprocessor reads from the L2 cache in the time that the launches of one step take.
const BYTES_A_STEP: usize = 384 << 10;

/// Each quarter of a multiprocessor has this many, for the warps that it runs.
const REGISTERS_A_QUARTER: usize = 16_384;
const MOST_REGISTERS: usize = 248;
/// What a thread needs besides weights, and what it needs more for weights on their way from L2.
const WORKING_REGISTERS: usize = 40;
const STREAMING_REGISTERS: usize = 64;

const VECTOR_BYTES: usize = size_of::<[f32; 4]>();

/// The constants of `kernels/recurrent.cu` for one cell and size.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    cell: Cell,
    hidden: usize,
    threads: usize,
    pub(super) forward: ProductPlan,
    pub(super) backward: ProductPlan,
}

/// The parameters of the kernel's `Product`. Weights are counted in vectors of four.
#[derive(Clone, Copy)]
pub(super) struct ProductPlan {
    workers: usize,
    parts: usize,
    slice: usize,
    in_registers: usize,
    in_shared: usize,
}

impl Plan {
    /// None if the layer is too wide for it to suit any batch.
    pub(crate) fn new(cell: Cell, hidden: usize, shared_bytes: usize) -> Option<Self> {
        if hidden > LARGEST_HIDDEN {
            return None;
        }
        // 256 threads have all the registers there are; a small layer takes one for 64 weights.
        let width = cell.gates() * hidden;
        let threads = (width * hidden / 64).min(256).max(hidden).next_multiple_of(WARP);
        let forward = ProductPlan::new(width, hidden, threads, shared_bytes);
        let backward = ProductPlan::new(hidden, width, threads, shared_bytes);
        let plan = Self { cell, hidden, threads, forward, backward };
        (plan.streamed_bytes() <= BYTES_A_STEP).then_some(plan)
    }

    /// The weights that do not fit on the chip, and are read again for every token.
    pub(crate) fn streamed_bytes(&self) -> usize {
        self.forward.streamed_bytes().max(self.backward.streamed_bytes())
    }

    /// Whether a batch streams few enough bytes. `tokens` counts each direction.
    pub(super) fn suits(&self, tokens: usize, steps: usize, multiprocessors: usize) -> bool {
        let tokens_a_multiprocessor = tokens.div_ceil(multiprocessors).max(steps);
        self.streamed_bytes().saturating_mul(tokens_a_multiprocessor)
            <= BYTES_A_STEP.saturating_mul(steps)
    }

    pub(crate) fn defines(&self) -> String {
        let [forward, backward] = [self.forward, self.backward].map(|product| {
            let ProductPlan { parts, slice, in_registers, in_shared, .. } = product;
            format!("{parts}, {slice}, {in_registers}, {in_shared}")
        });
        format!(
            "{}#define HIDDEN {}\n#define THREADS {}\n\
             #define FORWARD_PLAN {forward}\n#define BACKWARD_PLAN {backward}\n",
            define_cell(self.cell),
            self.hidden,
            self.threads,
        )
    }

    /// Blocks take sentences in turn, once there are enough of them to fill the card.
    pub(super) fn grid(
        &self,
        product: ProductPlan,
        sentences: usize,
        multiprocessors: usize,
    ) -> Grid {
        let ProductPlan { workers, parts, slice, in_registers, in_shared } = product;
        let registers = self.threads * (4 * in_registers + WORKING_REGISTERS);
        let at_once = multiprocessors * (4 * REGISTERS_A_QUARTER / registers).max(1);
        let shared_vectors = parts * slice / 4 + workers * (1 + in_shared);
        Grid::new(sentences.min(at_once), self.threads).sharing::<[f32; 4]>(shared_vectors)
    }
}

pub(crate) fn define_cell(cell: Cell) -> String {
    format!("#define CELL {cell:?}\n")
}

impl ProductPlan {
    fn new(outputs: usize, inputs: usize, threads: usize, shared_bytes: usize) -> Self {
        let quads = outputs.div_ceil(4);
        let slice = inputs.div_ceil(threads / quads).next_multiple_of(4);
        let parts = inputs.div_ceil(slice);
        let workers = quads * parts;

        let warps_a_quarter = threads.div_ceil(4 * WARP);
        let registers = (REGISTERS_A_QUARTER / (warps_a_quarter * WARP)).min(MOST_REGISTERS);
        // The loops take four vectors at a time.
        let vectors_in = |registers: usize| registers / 16 * 4;
        let shared_room = ((shared_bytes / VECTOR_BYTES - parts * slice / 4) / workers - 1) / 4 * 4;
        let mut in_registers = vectors_in(registers - WORKING_REGISTERS).min(slice);
        if in_registers + shared_room < slice {
            in_registers = vectors_in(registers - WORKING_REGISTERS - STREAMING_REGISTERS);
        }
        let in_shared = shared_room.min(slice - in_registers);
        Self { workers, parts, slice, in_registers, in_shared }
    }

    /// The number of values in one direction's weights, as the kernel wants them arranged.
    pub(super) fn len(self) -> usize {
        4 * self.slice * self.workers
    }

    fn streamed_bytes(self) -> usize {
        (self.slice - self.in_registers - self.in_shared) * self.workers * VECTOR_BYTES
    }
}

#[test]
fn the_time_loop_is_chosen_by_the_bytes_streamed() {
    let on_an_h100 = |hidden| Plan::new(Cell::Lstm, hidden, 227 << 10);
    let suits = |hidden, sentences: usize| {
        on_an_h100(hidden).is_some_and(|plan| plan.suits(2 * 40 * sentences, 40, 132))
    };
    assert_eq!(on_an_h100(128).unwrap().streamed_bytes(), 0);
    assert!(suits(128, 32) && suits(128, 1024));
    assert!(suits(200, 32) && !suits(200, 1024));
    assert!(!suits(300, 1));
}
