//! crf
