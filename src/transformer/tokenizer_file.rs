//! The `tokenizers` crate, or without the Cargo feature a stand-in that cannot be made.

#[cfg(feature = "transformer")]
pub(super) use present::TokenizerFile;

#[cfg(not(feature = "transformer"))]
pub(super) use absent::TokenizerFile;

#[cfg(feature = "transformer")]
mod present {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use crate::transformer::tokenizer_checks::check;

    /// The crate trusts its file, and panics on some damage. `check` finds the kinds that are known.
    fn guarded<T>(call: impl FnOnce() -> tokenizers::Result<T>) -> tokenizers::Result<T> {
        catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|_| Err("its parts do not fit".into()))
    }

    pub struct TokenizerFile(tokenizers::Tokenizer);

    impl TokenizerFile {
        /// Reads the text of a `tokenizer.json`.
        pub fn new(json: &str) -> Result<Self, String> {
            let invalid = |cause| format!("its tokenizer is not valid: {cause}");
            check(json).map_err(invalid)?;
            let mut tokenizer =
                guarded(|| tokenizers::Tokenizer::from_bytes(json)).map_err(invalid)?;
            tokenizer.with_padding(None).with_truncation(None).map_err(invalid)?;
            // A `[SEP]` in a user's text is text.
            tokenizer.set_encode_special_tokens(true);
            guarded(|| tokenizer.encode_fast("", true)).map_err(invalid)?;
            Ok(Self(tokenizer))
        }

        /// Empty if the text cannot be cut.
        pub fn encode(&self, text: &str, add_special: bool) -> Vec<u32> {
            let encoding = guarded(|| self.0.encode_fast(text, add_special));
            encoding.map_or_else(|_| Vec::new(), |encoding| encoding.get_ids().to_vec())
        }

        /// Empty for a special piece.
        pub fn decode(&self, id: u32) -> String {
            guarded(|| self.0.decode(&[id], true)).unwrap_or_default()
        }

        pub fn id(&self, piece: &str) -> Option<u32> {
            self.0.token_to_id(piece)
        }
    }
}

#[cfg(not(feature = "transformer"))]
mod absent {
    pub enum TokenizerFile {}

    impl TokenizerFile {
        pub fn new(_json: &str) -> Result<Self, String> {
            Err("this needs the Cargo feature `transformer`, which this build lacks".into())
        }

        pub fn encode(&self, _text: &str, _add_special: bool) -> Vec<u32> {
            match *self {}
        }

        pub fn decode(&self, _id: u32) -> String {
            match *self {}
        }

        pub fn id(&self, _piece: &str) -> Option<u32> {
            match *self {}
        }
    }
}
