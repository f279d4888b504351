//! The BiLSTM-CRF as a textbook has it, in plain `ndarray`.
