//! The best few paths, as detours from better ones.
//!
//! A detour keeps a path after token `t`, takes another tag at `t`, and goes back from there by
//! Viterbi. What it loses can be read from δ. Every path is reached in exactly one way, by detours
//! at ever earlier tokens, so taking the least loss each time lists paths in order.

use std::collections::BTreeSet;

use ndarray::Array2;

use super::viterbi::Trellis;
use super::{CrfParams, Emissions, Path, Workspace};
use crate::math::Float;

/// The most paths that may be asked for.
pub(crate) const MAX_NBEST: usize = 1000;

/// Ordered by loss first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Detour {
    /// The bits of its loss against the best path. It is not negative, so they sort as it does.
    loss: u64,
    /// The path that it leaves.
    from: usize,
    t: usize,
    tag: u32,
}

impl<F: Float> CrfParams<F> {
    /// The `count` best paths, the best first, or all legal ones if they are fewer.
    pub(crate) fn nbest(
        &self,
        emissions: Emissions<'_, F>,
        count: usize,
        workspace: &mut Workspace<F>,
    ) -> Vec<Path> {
        if let Some(trellis) = self.trellis(emissions, workspace) {
            return self.search(&trellis, emissions, count);
        }
        let shape = (emissions.len(), self.tags());
        let wide = Array2::from_shape_fn(shape, |(t, j)| emissions.row(t)[j].wide());
        let (chain, emissions) = (self.wide(), Emissions::new(wide.view()));
        match chain.trellis(emissions, &mut Workspace::default()) {
            Some(trellis) => chain.search(&trellis, emissions, count),
            None => Vec::new(),
        }
    }

    fn search(
        &self,
        trellis: &Trellis<'_, F>,
        emissions: Emissions<'_, F>,
        count: usize,
    ) -> Vec<Path> {
        let mut tags = vec![0; emissions.len()];
        trellis.trace_back(&mut tags, emissions.len());
        let best = self.path_score(emissions, &tags);
        let mut paths = vec![Path { tags, score: best }];

        let mut detours = BTreeSet::new();
        // The newest path's loss, and the token before which it follows Viterbi.
        let (mut lost, mut free) = (0.0, emissions.len());
        while paths.len() < count {
            let (from, wanted) = (paths.len() - 1, count - paths.len());
            let path = &paths[from].tags;
            let mut too_much = f64::INFINITY;
            for t in 0..free {
                let taken = trellis.choices(path, t).fold(F::neg_infinity(), F::max).wide();
                for (tag, choice) in (0..).zip(trellis.choices(path, t)) {
                    let loss = lost + (taken - choice.wide());
                    if loss < too_much && tag != path[t] {
                        detours.insert(Detour { loss: loss.to_bits(), from, t, tag });
                        if detours.len() > wanted {
                            too_much = detours.pop_last().map_or(loss, |d| f64::from_bits(d.loss));
                        }
                    }
                }
            }

            let Some(detour) = detours.pop_first() else { break };
            (lost, free) = (f64::from_bits(detour.loss), detour.t);
            let mut tags = paths[detour.from].tags.clone();
            tags[detour.t] = detour.tag;
            trellis.trace_back(&mut tags, detour.t);
            paths.push(Path { tags, score: best - lost });
        }
        paths.truncate(count);
        paths
    }
}
