//! What the CRF's loss is measured against, on the GPU.

use ndarray::ArrayView2;

use crate::crf::ExpectedCounts;
use crate::cuda::kernels::{Target, TargetKind};
use crate::cuda::memory::{Address, Slice};
use crate::cuda::stream::Queue;
use crate::error::Result;

impl<'s> Target<'s> {
    /// For log Z and marginals alone.
    pub(crate) const NONE: Self = Self {
        allowed: Address::NULL,
        marginals: Address::NULL,
        counts: Address::NULL,
        weights: Address::NULL,
        kind: TargetKind::None,
    };

    /// Gold labels: whether they allow each `[row, tag]`.
    pub(crate) fn gold(allowed: Slice<'s, bool>, is_one_path: bool) -> Self {
        let kind = if is_one_path { TargetKind::OnePath } else { TargetKind::ManyPaths };
        Self { allowed: allowed.address(), kind, ..Self::NONE }
    }

    pub(crate) fn send_gold(queue: &mut Queue<'s>, allowed: ArrayView2<bool>) -> Result<Self> {
        let tags = allowed.ncols().max(1);
        let allowed = allowed.as_standard_layout();
        let allowed = allowed.as_slice().expect("the layout is standard");
        let allows_one = |row: &[bool]| row.iter().map(|&tag| u16::from(tag)).sum::<u16>() == 1;
        let is_one_path = allowed.chunks_exact(tags).all(allows_one);
        Ok(Self::gold(queue.send(allowed)?, is_one_path))
    }

    pub(crate) fn send_teacher(queue: &mut Queue<'s>, teacher: &ExpectedCounts) -> Result<Self> {
        let marginals = queue.send_matrix(teacher.marginals.view())?;
        let counts = teacher.transitions.iter().chain(&teacher.start).chain(&teacher.end);
        let counts = queue.send(&Vec::from_iter(counts.copied()))?;
        Ok(Self {
            marginals: marginals.address(),
            counts: counts.address(),
            kind: TargetKind::Teacher,
            ..Self::NONE
        })
    }
}
