//! Models with a pretrained transformer.
