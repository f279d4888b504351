//! Text rules as they meet sentences: fitting them to a corpus, and cutting text by them.

mod masks;
mod spellings;
mod token_stats;
mod words;

use rustc_hash::FxHashSet;
pub(super) use token_stats::TokenStats;

use super::corpus::Corpus;
use super::sentence::Sentence;
use crate::tags::Task;
use crate::text::tokenizer::Tokenizer;
use crate::text::{
    Layout, Mask, Masks, ReadyTokens, Simplified, TextRules, TokenRules, find_markup, is_line_break,
};

impl TextRules {
    /// The rules that come nearest to the tokens and spans of `corpus`.
    pub fn fit(corpus: &Corpus, tokenizer: Option<Tokenizer>) -> Self {
        let mut rules = Self::tokenizer_for(corpus, tokenizer);
        rules.tokens.unicode = true;
        rules.refine(corpus);
        rules.make_robust(corpus);
        rules
    }

    /// These rules of a teacher, with those for other spellings and layouts if it has none.
    pub fn for_student(&self, corpus: &Corpus) -> Self {
        let mut rules = self.clone();
        if !self.spellings.equivalents {
            rules.tokens.unicode = true;
            rules.make_robust(corpus);
            // The raw text may have capitals, though the labelled sentences have none.
            rules.spellings.ignores_case = false;
        }
        rules
    }

    /// Adds the rules for other spellings and layouts that `corpus` does not contradict.
    fn make_robust(&mut self, corpus: &Corpus) {
        let task = corpus.given_task();
        let spaces = self.tokenizer() == Tokenizer::Char || self.tokens.words.characters;
        let all = Layout { unwraps: true, spaces, cells: true };
        self.sentences.layout = masks::partings_kept_by(corpus, all, task);
        let markup = Masks { markup: task == Task::Spans, ..Masks::default() };
        self.masks.markup = masks::kept_by(corpus, markup, task).markup;
        self.tokens.skips_markup = self.masks.markup && !has_markup(corpus);
        self.spellings = spellings::fit(corpus);
    }

    /// As [`fit`](Self::fit), with none of the rules for other spellings and layouts, as when `text.robust` is off.
    pub fn fit_literal(corpus: &Corpus, tokenizer: Option<Tokenizer>) -> Self {
        let mut rules = Self::tokenizer_for(corpus, tokenizer);
        // Texts were cut by Unicode's properties in reading. If that mattered, the model must follow.
        let literal = TokenRules { unicode: false, ..rules.tokens.clone() };
        let mut texts = corpus.sentences().iter().map(Sentence::text);
        if rules.tokens.unicode && texts.all(|text| literal.find(text) == rules.tokens(text)) {
            rules.tokens = literal;
        }
        rules.refine(corpus);
        rules
    }

    /// The tokenizer that cut `corpus`, or else one that comes near to its tokens.
    pub(super) fn tokenizer_for(corpus: &Corpus, tokenizer: Option<Tokenizer>) -> Self {
        if let Some(own) = &corpus.rules
            && tokenizer.is_none_or(|tokenizer| tokenizer == own.tokenizer())
        {
            return own.tokenizer_alone();
        }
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

    /// Adds to a tokenizer the rules that every new model has.
    fn refine(&mut self, corpus: &Corpus) {
        let by_word = self.tokenizer() == Tokenizer::Word;
        if by_word {
            self.tokens.exceptions = words::fit_exceptions(corpus, &self.tokens);
        }
        if corpus.labels_words() {
            self.ready_tokens = ReadyTokens::Labelled;
        } else if (!by_word || self.tokens.syllables)
            && corpus.task() == Task::Spans
            && self.gives_tokens_of(corpus)
        {
            self.ready_tokens = ReadyTokens::Split;
        }
        // A label for each token leaves no boundary to mask, so there the tokenizer has to do it.
        self.tokens.whole_graphemes =
            (by_word || corpus.task() == Task::Labels) && masks::has_whole_graphemes(corpus);
        self.sentences.at_line_breaks = !has_line_breaks(corpus);
        if corpus.task() != Task::Labels {
            let all = Masks {
                graphemes: true,
                runs: !by_word,
                emoji: true,
                line_breaks: true,
                markup: false,
            };
            self.masks = masks::kept_by(corpus, all, corpus.given_task());
        }
        self.simplified_forms = Simplified::fit(&corpus.characters());
    }

    /// These rules for a model that is trained further on `corpus`, less what that contradicts.
    pub fn grown(&self, corpus: &Corpus) -> Self {
        let mut rules = self.clone();
        rules.masks = masks::kept_by(corpus, self.masks, corpus.given_task());
        rules.sentences.at_line_breaks &= !has_line_breaks(corpus);
        rules.sentences.layout =
            masks::partings_kept_by(corpus, self.sentences.layout, corpus.given_task());
        rules.tokens.skips_markup &= rules.masks.markup && !has_markup(corpus);
        rules.spellings = spellings::grown(&self.spellings, corpus);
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
        token.chars().nth(1).is_some() && self.tokens.parts(token).len() > 1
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

    /// For a text that is read as one sentence, adds a mask wherever its layout parts it.
    pub fn add_partings(&self, sentence: &Sentence, masks: &mut Vec<(usize, Mask)>) {
        let tokens = Vec::from_iter((0..sentence.len()).map(|t| sentence.range(t)));
        let partings = self.sentences.partings(sentence.text(), &tokens);
        masks.extend(partings.into_iter().map(|t| (t, Mask::Break)));
        masks.sort_unstable();
    }
}

/// Whether one sentence in a hundred has some, so that the network can learn what it shows.
fn has_markup(corpus: &Corpus) -> bool {
    let marked = corpus.sentences().iter().filter(|s| !find_markup(s.text()).is_empty());
    100 * marked.count() > corpus.sentences().len()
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
    pub(crate) fn given_task(&self) -> Task {
        if self.labels_words() { Task::Labels } else { self.task() }
    }
}
