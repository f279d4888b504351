//! Models in int8.
