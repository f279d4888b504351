//! The defaults that depend on the data. They were chosen on dev sets.

use toml::{Table, toml};

use super::Config;
use crate::data::{Corpus, Task, Tokenizer};

/// The picks that depend on the amount of data, and are made afresh when a model is trained further.
pub(super) const SCHEDULE: [&str; 3] =
    ["training.epochs", "training.patience", "training.batch_size"];

/// Up to this size, sparse context features and fully random batches are worth their time.
const SMALL_TOKENS: usize = 400_000;
/// The sparse table has a weight for each feature and tag, so it suits only so many tags.
const SPARSE_TAGS: usize = 64;

pub(super) fn for_data(corpus: &Corpus, tokenizer: Tokenizer, config: &Config) -> Table {
    let small = corpus.token_count() <= SMALL_TOKENS;
    let tags_a_type = if corpus.task() == Task::Labels { 1 } else { 4 };
    let sparse = corpus.types().len() * tags_a_type <= SPARSE_TAGS;
    let context = small && sparse;
    let segments = sparse && corpus.task() == Task::Segmentation;
    let mut picks = match tokenizer {
        Tokenizer::Char if small => toml! {
            tokens = { size = 96, unknown_rate = 0.1, unknown_count = 1.0 }
            vectors = { scale = 0.8 }
            bigrams = { size = 32, unknown_rate = 0.4, unknown_count = 4.0 }
            sparse = { context = sparse, spelling = sparse, unknown_rate = 0.5, unknown_count = 2.0 }
            encoder = { hidden = 128, input_dropout = 0.4, dropout = 0.4 }
            training = { rate = 0.008, table_rate = 0.5, sparse_rate = 0.3, sort_batches = 1 }
        },
        Tokenizer::Char => {
            // Segmentation is mostly a matter of knowing the words, and names are mostly new.
            let (token_count, bigram_count) = if segments { (1.0, 4.0) } else { (2.0, 15.0) };
            toml! {
                vectors = { scale = 0.5 }
                bigrams = { size = 32, unknown_rate = 0.1, unknown_count = bigram_count }
                encoder = { hidden = 128, input_dropout = 0.35, dropout = 0.3 }
                training = { rate = 0.006, table_rate = 0.7, sparse_rate = 0.2, sort_batches = 8 }
                [tokens]
                size = 96
                zero_digits = true
                unknown_rate = 0.03
                unknown_count = token_count
                [sparse]
                context = segments
                spelling = segments
                min_count = 2
                unknown_rate = 0.3
                unknown_count = 4.0
            }
        }
        Tokenizer::Word => toml! {
            tokens = { size = 100, lowercase = true, zero_digits = true, rare_unknown_rate = 0.3 }
            characters = { kind = "cnn", size = 32, hidden = 64, width = 5, dropout = 0.25 }
            vectors = { scale = 0.8 }
            capitals = { size = 8 }
            sparse = { context = context, spelling = sparse, min_count = 2, unknown_rate = 0.4 }
            encoder = { hidden = 160, input_dropout = 0.5, dropout = 0.5 }
            training = { rate = 0.004, table_rate = 0.5, sparse_rate = 0.2, sort_batches = 1 }
        },
    };
    let values = schedule(corpus.sentences().len(), tokenizer, config);
    picks.extend(SCHEDULE.map(String::from).into_iter().zip(values.map(toml::Value::from)));
    picks
}

/// The values of [`SCHEDULE`].
fn schedule(sentences: usize, tokenizer: Tokenizer, config: &Config) -> [i64; 3] {
    let batch_size = if sentences < 5000 { 16 } else { 32 };
    // It is the count of updates that matters, but a small corpus is soon learnt by heart:
    // epochs = c / ∛(updates an epoch).
    let updates = sentences.div_ceil(batch_size).max(1) as f64;
    let c = if tokenizer == Tokenizer::Char { 85.0 } else { 180.0 };
    let epochs = (c / updates.cbrt()).round().max(5.0) as i64;
    let planned = config.given.get("training.epochs").and_then(|n| n.as_integer());
    [epochs, (planned.unwrap_or(epochs) * 2 / 3).max(5), batch_size as i64]
}
