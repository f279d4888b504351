//! Text rules as they meet sentences: fitting them to a corpus, and cutting text by them.

mod masks;
mod token_stats;
mod words;

use rustc_hash::FxHashSet;
pub(super) use token_stats::TokenStats;

use super::corpus::Corpus;
use super::sentence::Sentence;
use crate::tags::Task;
use crate::text::tokenizer::Tokenizer;
use crate::text::{Masks, ReadyTokens, Simplified, TextRules, is_line_break};

impl TextRules {
    /// The rules that come nearest to the tokens and spans of `corpus`.
    pub fn fit(corpus: &Corpus, tokenizer: Option<Tokenizer>) -> Self {
        let mut rules = match &corpus.rules {
            Some(own) if tokenizer.is_none_or(|tokenizer| tokenizer == own.tokenizer()) => {
                own.tokenizer_alone()
            }
            _ => Self::fit_tokenizer(corpus, tokenizer),
        };
        let by_word = rules.tokenizer() == Tokenizer::Word;
        if by_word {
            rules.tokens.exceptions = words::fit_exceptions(corpus, &rules.tokens.words);
        }
        if corpus.labels_words() {
            rules.ready_tokens = ReadyTokens::Labelled;
        } else if !by_word && corpus.task() == Task::Spans && rules.gives_tokens_of(corpus) {
            rules.ready_tokens = ReadyTokens::Split;
        }
        // A label for each token leaves no boundary to mask, so there the tokenizer has to do it.
        rules.tokens.whole_graphemes =
            (by_word || corpus.task() == Task::Labels) && masks::has_whole_graphemes(corpus);
        rules.sentences.at_line_breaks = !has_line_breaks(corpus);
        if corpus.task() != Task::Labels {
            let all = Masks { graphemes: true, runs: !by_word, emoji: true, line_breaks: true };
            rules.masks = masks::kept_by(corpus, all, corpus.task_as_read());
        }
        rules.simplified_forms = Simplified::fit(&corpus.characters());
        rules
    }

    fn fit_tokenizer(corpus: &Corpus, tokenizer: Option<Tokenizer>) -> Self {
        let stats = TokenStats::of(corpus);
        let mut rules = Self::new(tokenizer.unwrap_or(stats.tokenizer()));
        match rules.tokenizer() {
            Tokenizer::Char => {
                rules.tokens.spaces = stats.has_spaces();
                rules.tokens.runs = stats.has_runs();
            }
            Tokenizer::Word => rules.tokens.words = words::fit_rules(corpus, &stats),
        }
        rules
    }

    /// These rules for a model that is trained further on `corpus`, less what that contradicts.
    pub fn grown(&self, corpus: &Corpus) -> Self {
        let mut rules = self.clone();
        rules.masks = masks::kept_by(corpus, self.masks, corpus.task_as_read());
        rules.sentences.at_line_breaks &= !has_line_breaks(corpus);
        rules.simplified_forms.keep(&corpus.characters());
        rules
    }

    /// Whether they leave all but one in a hundred of the tokens of `corpus` whole.
    fn gives_tokens_of(&self, corpus: &Corpus) -> bool {
        let tokens = corpus.sentences().iter().flat_map(Sentence::tokens);
        let split = tokens.filter(|token| self.splits(token)).count();
        100 * split <= corpus.token_count()
    }

    /// Whether they make several tokens of this one.
    pub(super) fn splits(&self, token: &str) -> bool {
        token.chars().nth(1).is_some() && self.tokens(token).len() > 1
    }

    /// The sentences of `line`, each after its byte offset in the line. Unless `split` is set there
    /// is only one; a line with no tokens has none.
    pub fn cut(&self, line: &str, split: bool) -> Vec<(usize, Sentence)> {
        let tokens = self.tokens(line);
        let ends = if split { self.sentence_ends(line, &tokens) } else { vec![tokens.len()] };
        let mut sentences = Vec::with_capacity(ends.len());
        let mut start = 0;
        for end in ends {
            if start < end {
                let sentence = Sentence::from_ranges(line, &tokens[start..end]);
                sentences.push((tokens[start].start, sentence));
            }
            start = end;
        }
        sentences
    }
}

fn has_line_breaks(corpus: &Corpus) -> bool {
    corpus.sentences().iter().any(|sentence| sentence.text().contains(is_line_break))
}

impl Corpus {
    /// The characters of its text, beyond ASCII.
    pub(crate) fn characters(&self) -> FxHashSet<char> {
        let mut characters = FxHashSet::default();
        for sentence in self.sentences() {
            characters.extend(sentence.text().chars().filter(|c| !c.is_ascii()));
        }
        characters
    }

    /// Whether it was made by [`by_character`](Self::by_character) from words with labels, so that
    /// its spans are those words and no token is outside.
    pub(crate) fn labels_words(&self) -> bool {
        let ready_tokens = self.rules.as_ref().map(|rules| rules.ready_tokens);
        self.task() == Task::Spans && ready_tokens == Some(ReadyTokens::Labelled)
    }

    /// The task of the file that it came from.
    pub(crate) fn task_as_read(&self) -> Task {
        if self.labels_words() { Task::Labels } else { self.task() }
    }
}
