//! A transformer's part of the model file.
