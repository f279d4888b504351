//! Of more raw text than a teacher has time for, the sentences that a student is least sure of.

use super::labeller::Labeller;
use super::raw_text::RawText;
use crate::control::Control;
use crate::corpus::Sentence;
use crate::error::Result;
use crate::tagger::Tagger;
use crate::threads::Threads;

/// What the progress of its steps is called.
pub(in crate::train) const SEARCHING: &str = "finding what the student is least sure of";
pub(in crate::train) const LABELLING_LEAST_SURE: &str = "running the teacher on that";
/// The student reads about so many tokens between two reports.
const BLOCK_TOKENS: usize = 1 << 17;

/// For each sentence of `text`, whether it is among those of highest entropy a token.
pub(super) struct Selection {
    is_chosen: Vec<bool>,
    tokens: usize,
}

impl Selection {
    /// About so many `wanted` of the `tokens` of `text`. A sentence that comes again is chosen once.
    pub fn new(
        (text, tokens): (&RawText, usize),
        wanted: usize,
        student: &Tagger,
        threads: &Threads,
        control: &mut Control,
    ) -> Result<Self> {
        // The entropy a token, the fingerprint, the length and the number of each sentence.
        let mut scored: Vec<(f32, u64, u32, u32)> = Vec::new();
        let (mut block, mut block_tokens, mut done) = (Vec::new(), 0, 0);
        let mut score = |block: Vec<Sentence>| {
            let entropies = threads.run(|| student.entropies(&block))?;
            for (sentence, entropy) in block.iter().zip(entropies) {
                scored.push((
                    entropy,
                    sentence.fingerprint(),
                    sentence.len() as u32,
                    scored.len() as u32,
                ));
                done += sentence.len() as u64;
            }
            control.work(SEARCHING, done, tokens as u64)
        };
        text.for_each_document(|sentences| {
            block_tokens += sentences.iter().map(Sentence::len).sum::<usize>();
            block.extend(sentences);
            if block_tokens < BLOCK_TOKENS {
                return Ok(());
            }
            block_tokens = 0;
            score(std::mem::take(&mut block))
        })?;
        score(block)?;

        let mut selection = Self { is_chosen: vec![false; scored.len()], tokens: 0 };
        scored.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        scored.dedup_by_key(|&mut (_, fingerprint, ..)| fingerprint);
        for (.., length, number) in scored {
            if selection.tokens >= wanted {
                break;
            }
            selection.is_chosen[number as usize] = true;
            selection.tokens += length as usize;
        }
        Ok(selection)
    }

    /// Has the teacher label them, and gives the number of their tokens.
    pub fn label(self, text: &RawText, labeller: &mut Labeller) -> Result<usize> {
        labeller.begin(LABELLING_LEAST_SURE, self.tokens);
        let mut is_chosen = self.is_chosen.into_iter();
        text.for_each_document(|mut sentences| {
            sentences.retain(|_| is_chosen.next() == Some(true));
            labeller.add(sentences)
        })?;
        labeller.flush().map(|()| self.tokens)
    }
}
