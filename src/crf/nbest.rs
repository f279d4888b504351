//! The n best paths, as detours from better ones.
//!
//! A detour keeps a path after token `t`, takes another tag at `t`, and goes back from there by
//! Viterbi. What it costs can be read from δ. Every path is reached in exactly one way, by detours
//! at ever earlier tokens, so taking the least cost each time lists paths in order.

use std::collections::BTreeSet;

use super::params::CrfParams;
use super::rows::Emissions;
use super::viterbi::{Path, Trellis};
use super::workspace::Workspace;
use crate::math::Float;

/// The most paths that may be asked for.
pub(crate) const MAX_NBEST: usize = 1000;

/// Ordered by cost first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Detour {
    /// The bits of how far it scores below the best path. That is not negative, so they sort as it
    /// does.
    cost_bits: u64,
    /// The place, among the paths found so far, of the one that it leaves.
    from: usize,
    t: usize,
    tag: u32,
}

impl Detour {
    fn cost(&self) -> f64 {
        f64::from_bits(self.cost_bits)
    }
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
            return self.list_paths(&trellis, emissions, count);
        }
        // The scores may be too large for `F`.
        let params = self.in_f64();
        let emissions = emissions.to_f64();
        let emissions = Emissions::new(emissions.view());
        match params.trellis(emissions, &mut Workspace::default()) {
            Some(trellis) => params.list_paths(&trellis, emissions, count),
            None => Vec::new(),
        }
    }

    fn list_paths(
        &self,
        trellis: &Trellis<'_, F>,
        emissions: Emissions<'_, F>,
        count: usize,
    ) -> Vec<Path> {
        let mut paths = vec![self.best_path(trellis, emissions)];
        let best_score = paths[0].score;
        let mut detours = BTreeSet::new();
        // The newest path's cost, and the token before which it follows Viterbi.
        let mut newest_cost = 0.0;
        let mut newest_turn = emissions.len();

        while paths.len() < count {
            // Queue the detours from the newest path, keeping no more than can still be used.
            let from = paths.len() - 1;
            let wanted = count - paths.len();
            let path = &paths[from].tags;
            let mut too_costly = f64::INFINITY;
            for t in 0..newest_turn {
                let taken = trellis.choices(path, t).fold(F::neg_infinity(), F::max).wide();
                for (tag, choice) in (0..).zip(trellis.choices(path, t)) {
                    let cost = newest_cost + (taken - choice.wide());
                    if cost < too_costly && tag != path[t] {
                        detours.insert(Detour { cost_bits: cost.to_bits(), from, t, tag });
                        if detours.len() > wanted {
                            too_costly = detours.pop_last().map_or(cost, |last| last.cost());
                        }
                    }
                }
            }

            // The cheapest detour gives the next path.
            let Some(detour) = detours.pop_first() else { break };
            let mut tags = paths[detour.from].tags.clone();
            tags[detour.t] = detour.tag;
            trellis.trace_back(&mut tags, detour.t);
            paths.push(Path { tags, score: best_score - detour.cost() });
            newest_cost = detour.cost();
            newest_turn = detour.t;
        }
        paths.truncate(count);
        paths
    }
}
