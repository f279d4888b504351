//! `quantize`: a smaller and faster model, in int8.
