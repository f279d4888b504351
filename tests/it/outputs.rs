//! No command destroys a file.
