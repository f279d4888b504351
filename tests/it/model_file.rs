//! What the model loader accepts and refuses.
