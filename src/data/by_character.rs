//! A corpus in words, cut into characters.
