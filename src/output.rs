//! Writing files without destroying what a user has.
