//! Running a teacher a block at a time, so that a stopped run loses little.

use super::store::Store;
use crate::control::Control;
use crate::corpus::Sentence;
use crate::error::Result;
use crate::tagger::Tagger;
use crate::threads::Threads;

/// About how many tokens the teacher labels at a time, and so the most that a stopped run loses.
const BLOCK_TOKENS: usize = 8192;

/// Gathers documents into blocks, and has the teacher label each that the store lacks.
pub(super) struct Labeller<'a, 'o> {
    tagger: &'a Tagger,
    teacher_key: &'a str,
    pub store: Store,
    threads: &'a Threads,
    control: &'a mut Control<'o>,
    block: Vec<Sentence>,
    block_tokens: usize,
    phase: Phase,
    pub reused_tokens: usize,
}

/// What the progress bar shows. Counts are of tokens.
#[derive(Default)]
struct Phase {
    description: &'static str,
    done: usize,
    total: usize,
}

impl<'a, 'o> Labeller<'a, 'o> {
    pub fn new(
        tagger: &'a Tagger,
        teacher_key: &'a str,
        store: Store,
        threads: &'a Threads,
        control: &'a mut Control<'o>,
    ) -> Self {
        let (block, block_tokens, phase, reused_tokens) = Default::default();
        Self {
            tagger,
            teacher_key,
            store,
            threads,
            control,
            block,
            block_tokens,
            phase,
            reused_tokens,
        }
    }

    pub fn begin(&mut self, description: &'static str, total: usize) {
        self.phase = Phase { description, done: 0, total };
    }

    pub fn add(&mut self, document: Vec<Sentence>) -> Result<()> {
        let number = self.block.len();
        for sentence in document {
            self.block_tokens += sentence.len();
            self.block.push(sentence.in_document(number));
            // A whole book may be one line.
            if self.block_tokens >= 4 * BLOCK_TOKENS {
                self.flush()?;
            }
        }
        if self.block_tokens >= BLOCK_TOKENS { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        let block = std::mem::take(&mut self.block);
        let tokens = std::mem::take(&mut self.block_tokens);
        if block.is_empty() {
            return Ok(());
        }
        self.phase.done += tokens;
        let key = self.key(&block);
        if self.store.reuse(key, &block) {
            self.reused_tokens += tokens;
            return Ok(());
        }
        let emissions = self.threads.run(|| self.tagger.sentence_emissions(&block))?;
        self.store.append(key, &block, &emissions)?;
        self.control.work(self.phase.description, self.phase.done as u64, self.phase.total as u64)
    }

    fn key(&self, block: &[Sentence]) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(self.teacher_key.as_bytes());
        for sentence in block {
            hasher.update(&(sentence.document() as u64).to_le_bytes());
            for token in sentence.tokens() {
                hasher.update(token.as_bytes());
                hasher.update(&[0xff]);
            }
        }
        hasher.finalize()
    }
}
