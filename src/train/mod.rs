//! Training: the loop, the optimizers and checkpoints.

mod engine;
