//! How much memory training needs, and whether the process can have it.

use std::hint::black_box;

use super::architecture::Architecture;
use super::layer::values_per_token;
use crate::config::settings::{OptimizerKind, Training};
use crate::corpus::Corpus;
use crate::error::{Error, Result};

/// A container's limit on Linux, under cgroups of version 2 and 1.
const LIMIT_FILES: [&str; 2] =
    ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];

impl Architecture {
    /// About how many bytes training takes at its peak, with batches of so many tokens.
    pub(crate) fn training_bytes(&self, optimizer: OptimizerKind, batch_tokens: usize) -> usize {
        let moments = if optimizer == OptimizerKind::Adam { 2 } else { 1 };
        // The weights and their moments, a copy of these for the checkpoint, and the best weights.
        let copies = 2 * (1 + moments) + 1;
        let mut values =
            self.members * batch_tokens * values_per_token(&self.layers, self.inputs());
        for tensor in self.tensors() {
            // A layer's weights also have a gradient, and are packed for each of the two passes.
            values += tensor.len() * if tensor.table { copies } else { copies + 3 };
        }
        values * size_of::<f32>()
    }

    /// Refuses a network that cannot be trained on `corpus` in this process's memory.
    pub(super) fn check_memory(&self, settings: &Training, corpus: &Corpus) -> Result<()> {
        let lengths = corpus.sentences().iter().map(|sentence| sentence.len());
        let longest = lengths.max().unwrap_or(0);
        let sentences = corpus.sentences().len().max(1);
        let usual_batch = corpus.token_count() * settings.batch_size.min(sentences) / sentences;
        let batch_tokens = usual_batch.min(settings.batch_tokens).max(longest);

        let bytes = self.training_bytes(settings.optimizer, batch_tokens);
        if can_allocate(bytes) {
            return Ok(());
        }
        Err(Error::config(format!(
            "training this network of {} parameters needs about {:.1} GB of memory, which is more \
             than there is; lower encoder.hidden, encoder.layers or training.batch_size, or raise \
             a min_count",
            self.parameters(),
            bytes as f64 / 1e9
        )))
    }
}

/// The system refuses to reserve more than it has or allows, but a container's limit shows only
/// when the memory is touched.
fn can_allocate(bytes: usize) -> bool {
    let limit = |file| std::fs::read_to_string(file).ok()?.trim().parse::<usize>().ok();
    if LIMIT_FILES.into_iter().filter_map(limit).any(|limit| bytes > limit) {
        return false;
    }
    let mut trial = Vec::<u8>::new();
    let reserved = trial.try_reserve_exact(bytes).is_ok();
    black_box(trial);
    reserved
}
