//! The `tag` command.
