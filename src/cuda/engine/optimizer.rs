//! Gradient clipping and the update of the weights, with the optimizer state on the GPU.

use crate::cuda::kernels::{self, OptimizerKernels, Several, Update};
use crate::cuda::launch::{Grid, WARP};
use crate::cuda::memory::{Address, Buffer, Slice};
use crate::cuda::network::{Layout, TableGradients};
use crate::cuda::stream::Queue;
use crate::error::Result;
use crate::model::Weights;
use crate::model::engine::{Optimizer, Rule, Step};

/// The most blocks that sum the gradient's norm, and that update one run of weights.
const NORM_BLOCKS: usize = 128;
const UPDATE_BLOCKS: usize = 1024;
const VALUES_A_BLOCK: usize = 4 * Grid::THREADS;

pub(super) struct GpuOptimizer {
    settings: Optimizer,
    kernels: &'static OptimizerKernels,
    /// Laid out like the weights.
    pub moments: Vec<Buffer<f32>>,
}

impl GpuOptimizer {
    /// No `moments` at all stands for zeros.
    pub(super) fn new(
        queue: &mut Queue,
        settings: Optimizer,
        layout: &Layout,
        moments: &[Weights],
    ) -> Result<Self> {
        let kernels = OptimizerKernels::load(queue.card(), "")?;
        let upload = |index| layout.upload(queue, moments.get(index));
        let moments = (0..settings.rule.moments()).map(upload).collect::<Result<_>>()?;
        Ok(Self { settings, kernels, moments })
    }

    /// `gradients` are those of the weights that every step updates.
    pub(super) fn update(
        &self,
        queue: &mut Queue,
        weights: Slice<f32>,
        gradients: Slice<f32>,
        table_gradients: &TableGradients,
        step: Step,
    ) -> Result<()> {
        let squares = self.sum_squares(queue, gradients, table_gradients.values)?;
        let mut updates = vec![Update {
            gradient: gradients.address(),
            rows: Address::NULL,
            offset: 0,
            count: gradients.len() as u64,
            size: 1,
            rate: step.rate,
        }];
        for rows in &table_gradients.tables {
            updates.push(Update {
                gradient: rows.values.address(),
                rows: rows.ids.address(),
                offset: rows.table.start as u64,
                count: rows.values.len() as u64,
                size: rows.values.columns() as u32,
                rate: if rows.is_sparse_features { step.sparse_rate } else { step.table_rate },
            });
        }
        let rule = self.rule(step.number);
        for (several, updates) in Several::split(&updates) {
            let most_values = updates.iter().map(|update| update.count as usize).max().unwrap_or(0);
            let blocks = most_values.div_ceil(VALUES_A_BLOCK).min(UPDATE_BLOCKS);
            let grid = Grid::new(blocks, Grid::THREADS).times(updates.len());
            self.kernels.update(queue, grid, several, rule, squares, squares.len(), weights)?;
        }
        Ok(())
    }

    /// Shares of the squared norm of two arrays; none if there is no clipping.
    fn sum_squares<'s>(
        &self,
        queue: &mut Queue<'s>,
        first: Slice<f32>,
        second: Slice<f32>,
    ) -> Result<Slice<'s, f64>> {
        let mut blocks = 0;
        if self.settings.clip > 0.0 {
            blocks = (first.len() + second.len()).div_ceil(VALUES_A_BLOCK).min(NORM_BLOCKS);
        }
        let squares = queue.scratch(blocks)?;
        let grid = Grid::new(blocks, Grid::THREADS).sharing::<f64>(Grid::THREADS / WARP);
        let [first_len, second_len] = [first, second].map(|array| array.len() as u64);
        self.kernels.sum_squares(queue, grid, first, first_len, second, second_len, squares)?;
        Ok(squares)
    }

    /// The optimizer at step `number`, as the kernel takes it.
    fn rule(&self, number: u64) -> kernels::Rule<'_> {
        let (beta1, beta2, epsilon) = match self.settings.rule {
            Rule::Adam { beta1, beta2, epsilon } => (beta1, beta2, epsilon),
            Rule::Sgd { momentum } => (momentum, 0.0, 0.0),
        };
        let [correction1, correction2] = self.settings.rule.corrections(number);
        kernels::Rule {
            m: self.moments[0].slice().address(),
            v: self.moments.get(1).map(Buffer::slice).into(),
            clip: self.settings.clip,
            decay: self.settings.decay,
            beta1,
            beta2,
            epsilon,
            correction1,
            correction2,
        }
    }
}
