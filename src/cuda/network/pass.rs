//! What all the layers of a stack see of one pass.

use crate::cuda::kernels::LayerKernels;
use crate::cuda::memory::Slice;
use crate::cuda::packing::Packing;
use crate::cuda::stream::Queue;
use crate::error::Result;
use crate::math;

#[derive(Clone, Copy)]
pub(crate) struct Pass<'a> {
    pub(super) kernels: &'static LayerKernels,
    pub weights: Slice<'a, f32>,
    pub packing: Packing<'a>,
    pub host_packing: &'a math::Packing,
    /// Present in training: what dropout is drawn from.
    pub dropout_seed: Option<u64>,
}

impl<'a> Pass<'a> {
    pub(crate) fn send(
        queue: &mut Queue<'a>,
        weights: Slice<'a, f32>,
        host_packing: &'a math::Packing,
        dropout_seed: Option<u64>,
    ) -> Result<Self> {
        let kernels = LayerKernels::load(queue.card(), "")?;
        let packing = Packing::send(queue, host_packing)?;
        Ok(Self { kernels, weights, packing, host_packing, dropout_seed })
    }

    pub(super) fn is_training(self) -> bool {
        self.dropout_seed.is_some()
    }
}
