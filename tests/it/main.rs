//! The library through its public surface, and the binary as a user runs it.

mod checkpoints;
mod commands;
mod crf;
mod devices;
mod distillation;
mod evaluation;
mod everyday_text;
mod folder;
mod honest_scores;
mod model_file;
mod outputs;
mod quantize;
mod raw_text;
mod reading;
mod redaction;
mod released;
mod rules;
mod small_data;
mod support;
mod tag_command;
mod tagging;
mod training;
mod transformer;
mod tutorial;
mod unmarked;
