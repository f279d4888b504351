//! Look-ups in embedding tables on the GPU, and their gradients.

use crate::cuda::kernels::{self, LookupGradient, Several, TableKernels};
use crate::cuda::launch::Grid;
use crate::cuda::memory::{Address, Matrix, Slice};
use crate::cuda::stream::Queue;
use crate::error::Result;
use crate::nn::Lookup;

/// The ids that a batch looks up in a table whose rows hold `size` values, `slots` to a token.
#[derive(Clone, Copy)]
pub(super) struct SentLookup<'s> {
    size: usize,
    slots: usize,
    ids: Slice<'s, u32>,
    /// The distinct ids. These three are empty where no gradient is wanted.
    pub group_ids: Slice<'s, u32>,
    starts: Slice<'s, u32>,
    positions: Slice<'s, u32>,
}

impl<'s> SentLookup<'s> {
    pub(super) fn send(
        queue: &mut Queue<'s>,
        lookup: &Lookup,
        size: usize,
        slots: usize,
        for_gradient: bool,
    ) -> Result<Self> {
        let groups = &lookup.groups;
        assert!(!for_gradient || groups.positions.len() == lookup.ids.len(), "ids are grouped");
        let ids = queue.send(&lookup.ids)?;
        let mut send = |values: &[u32]| queue.send(if for_gradient { values } else { &[] });
        Ok(Self {
            size,
            slots,
            ids,
            group_ids: send(&groups.ids)?,
            starts: send(&groups.starts)?,
            positions: send(&groups.positions)?,
        })
    }

    /// The width of the slots' rows side by side.
    pub(super) fn width(self) -> usize {
        self.slots * self.size
    }

    /// The number of values in the gradient of the rows read.
    pub(super) fn gradient_len(self) -> usize {
        self.group_ids.len() * self.size
    }

    pub(super) fn job(self, table: Slice<'s, f32>, output: Matrix<'s>) -> kernels::Lookup<'s> {
        assert_eq!(self.ids.len(), output.rows() * self.slots);
        kernels::Lookup {
            table: table.address(),
            ids: self.ids.address(),
            output,
            size: self.size as u32,
            slots: self.slots as u32,
        }
    }

    /// The job that leaves a row of `sums` for each group. The width of `d_output` tells whether
    /// the slots were joined or summed.
    pub(super) fn gradient_job(
        self,
        d_output: Matrix<'s>,
        sums: Slice<'s, f32>,
    ) -> LookupGradient<'s> {
        assert!(sums.len() >= self.gradient_len());
        LookupGradient {
            d_output,
            starts: self.starts.address(),
            positions: self.positions.address(),
            targets: Address::NULL,
            sums: sums.address(),
            groups: self.group_ids.len() as u32,
            size: self.size as u32,
            slots: self.slots as u32,
            slot_stride: if d_output.columns() == self.size { 0 } else { self.size as u32 },
        }
    }
}

pub(super) fn look_up(
    kernels: &TableKernels,
    queue: &mut Queue,
    jobs: &[kernels::Lookup],
) -> Result<()> {
    for (several, jobs) in Several::split(jobs) {
        let most_values = jobs.iter().map(|job| job.output.len()).max().unwrap_or(0);
        kernels.look_up(queue, Grid::over(most_values).times(jobs.len()), several)?;
    }
    Ok(())
}

pub(super) fn sum_groups(
    kernels: &TableKernels,
    queue: &mut Queue,
    jobs: &[LookupGradient],
) -> Result<()> {
    for (several, jobs) in Several::split(jobs) {
        let most_groups = jobs.iter().map(|job| job.groups as usize).max().unwrap_or(0);
        let grid = Grid::new(most_groups, Grid::THREADS).times(jobs.len());
        kernels.sum_groups(queue, grid.sharing::<f32>(Grid::THREADS), several)?;
    }
    Ok(())
}
