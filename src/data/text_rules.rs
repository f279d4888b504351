//! The rules for cutting text, fitted to a corpus.
