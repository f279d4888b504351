//! Raw text is tagged as labelled files are scored.
