//! Training with a teacher.
