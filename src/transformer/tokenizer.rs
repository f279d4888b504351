//! The `tokenizers` crate, or without the Cargo feature a stand-in that cannot be made.

#[cfg(feature = "transformer")]
pub(super) use present::Tokenizer;

#[cfg(not(feature = "transformer"))]
pub(super) use absent::Tokenizer;

#[cfg(feature = "transformer")]
mod present {
    pub struct Tokenizer(tokenizers::Tokenizer);

    impl Tokenizer {
        /// Reads the text of a `tokenizer.json`.
        pub fn new(json: &str) -> Result<Self, String> {
            let invalid = |cause| format!("its tokenizer is not valid: {cause}");
            let mut tokenizer = tokenizers::Tokenizer::from_bytes(json).map_err(invalid)?;
            tokenizer.with_padding(None).with_truncation(None).map_err(invalid)?;
            // A `[SEP]` in a user's text is text.
            tokenizer.set_encode_special_tokens(true);
            Ok(Self(tokenizer))
        }

        /// Empty if the text cannot be cut.
        pub fn encode(&self, text: &str, add_special: bool) -> Vec<u32> {
            let encoding = self.0.encode_fast(text, add_special);
            encoding.map_or_else(|_| Vec::new(), |encoding| encoding.get_ids().to_vec())
        }

        /// Empty for a special piece.
        pub fn decode(&self, id: u32) -> String {
            self.0.decode(&[id], true).unwrap_or_default()
        }

        pub fn id(&self, piece: &str) -> Option<u32> {
            self.0.token_to_id(piece)
        }
    }
}

#[cfg(not(feature = "transformer"))]
mod absent {
    pub enum Tokenizer {}

    impl Tokenizer {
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
