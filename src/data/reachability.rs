//! Whether the gold spans can be reached from raw text.
