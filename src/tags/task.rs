//! The jobs that a tagger does.

use crate::named::named;

named! {
    /// What the tags stand for.
    Task, "task" {
        /// Typed runs of tokens: entities or chunks.
        Spans = "spans" | "entities" | "ner",
        /// One label for each token, such as its part of speech.
        Labels = "labels" | "pos",
        /// The division of characters into words.
        Segmentation = "segmentation" | "words",
    }
}
