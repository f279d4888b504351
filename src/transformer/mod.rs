//! A pretrained transformer encoder, forward only.
