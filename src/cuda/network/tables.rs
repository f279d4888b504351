//! Look-ups in tables on the GPU, and their gradients.

use crate::Result;
use crate::cuda::kernels::{self, LookupGradient, Several, TableKernels};
use crate::cuda::{Grid, Matrix, Ptr, Stream};
use crate::nn::Lookup;

/// A look-up, sent to the GPU.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    size: usize,
    slots: usize,
    ids: Ptr<u32>,
    /// The number of distinct ids. It is 0, and the rest null, where no gradient is wanted.
    pub groups: usize,
    pub group_ids: Ptr<u32>,
    starts: Ptr<u32>,
    positions: Ptr<u32>,
}

impl Reading {
    /// For a table whose rows hold `size` values, of which each token reads `slots`.
    pub(super) fn send(
        stream: &mut Stream,
        lookup: &Lookup,
        (size, slots): (usize, usize),
        for_gradient: bool,
    ) -> Result<Self> {
        let (ids, groups) = (stream.send(&lookup.ids)?, &lookup.groups);
        assert!(!for_gradient || groups.positions.len() == lookup.ids.len(), "ids are grouped");
        let mut send = |values| if for_gradient { stream.send(values) } else { Ok(Ptr::NULL) };
        Ok(Self {
            size,
            slots,
            ids,
            groups: if for_gradient { groups.ids.len() } else { 0 },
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
        self.groups * self.size
    }

    pub(super) fn job(self, table: Ptr<f32>, output: Matrix) -> kernels::Lookup {
        let (size, slots) = (self.size as u32, self.slots as u32);
        kernels::Lookup { table, ids: self.ids, output, size, slots }
    }

    /// The job that leaves a row of `sums` for each group. The width of `d_output` tells whether
    /// the slots were joined or summed.
    pub(super) fn gradient_job(self, d_output: Matrix, sums: Ptr<f32>) -> LookupGradient {
        LookupGradient {
            d_output,
            starts: self.starts,
            positions: self.positions,
            targets: Ptr::NULL,
            sums,
            groups: self.groups as u32,
            size: self.size as u32,
            slots: self.slots as u32,
            slot_stride: if d_output.columns() == self.size { 0 } else { self.size as u32 },
        }
    }
}

pub(super) fn look_up(
    kernels: &TableKernels,
    stream: &mut Stream,
    jobs: &[kernels::Lookup],
) -> Result<()> {
    Several::split(jobs).try_for_each(|(several, jobs)| {
        let most = jobs.iter().map(|job| job.output.len()).max().unwrap_or(0);
        kernels.look_up(stream, Grid::over(most).times(jobs.len()), several)
    })
}

pub(super) fn sum_groups(
    kernels: &TableKernels,
    stream: &mut Stream,
    jobs: &[LookupGradient],
) -> Result<()> {
    Several::split(jobs).try_for_each(|(several, jobs)| {
        let most = jobs.iter().map(|job| job.groups as usize).max().unwrap_or(0);
        let grid = Grid::new(most, Grid::THREADS).times(jobs.len());
        kernels.sum_groups(stream, grid.sharing::<f32>(Grid::THREADS), several)
    })
}
