//! Choosing a GPU, and the libraries that it needs.
