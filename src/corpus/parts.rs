//! The files that a corpus was joined from, and the types that each leaves open.
//!
//! Where a type is open, `O` means only that no other type is there.

use super::corpus::{Corpus, OpenType, Part};
use super::sentence::Sentence;
use crate::tags::{Task, find_type};

/// A file that would by chance have so many spans of a type, and has none, does not mark it.
const MANY_SPANS: f64 = 10.0;

impl OpenType {
    pub fn unknown(name: String) -> Self {
        Self { name, penalty: 0.0 }
    }
}

impl Corpus {
    /// There is always one.
    pub(crate) fn parts(&self) -> Vec<Part> {
        match &self.parts[..] {
            [] => vec![Part {
                name: self.name.clone(),
                first_document: 0,
                open: Vec::new(),
                is_flattened: false,
            }],
            parts => parts.to_vec(),
        }
    }

    fn part_of(&self, sentence: &Sentence) -> usize {
        let later = self.parts.partition_point(|part| part.first_document <= sentence.document());
        later.saturating_sub(1)
    }

    pub(crate) fn open_types(&self, sentence: &Sentence) -> &[OpenType] {
        self.parts.get(self.part_of(sentence)).map_or(&[], |part| &part.open)
    }

    pub(crate) fn is_flattened_at(&self, sentence: &Sentence) -> bool {
        self.parts.get(self.part_of(sentence)).is_some_and(|part| part.is_flattened)
    }

    /// The same corpus, in which a part with no overlap says nothing of inner spans. If they must be
    /// `missed`, that is only where it would by chance have many, even at the lowest rate of the others.
    pub(crate) fn opening_inner_spans(mut self, missed: bool) -> Self {
        let mut parts = self.parts();
        let mut counts = vec![(0, 0); parts.len()];
        for sentence in self.sentences() {
            let (inner, outer) = &mut counts[self.part_of(sentence)];
            *inner += sentence.overlapping_spans().len();
            *outer += self.spans(sentence).len();
        }
        let nested = counts.iter().filter(|&&(inner, _)| inner > 0);
        let rates = nested.map(|&(inner, outer)| inner as f64 / outer.max(1) as f64);
        let Some(rate) = rates.reduce(f64::min) else { return self };
        for (part, (inner, outer)) in parts.iter_mut().zip(counts) {
            part.is_flattened |= inner == 0 && (!missed || rate * outer as f64 >= MANY_SPANS);
        }
        self.parts = parts.into();
        self
    }

    pub(crate) fn has_open_types(&self) -> bool {
        self.parts.iter().any(|part| !part.open.is_empty())
    }

    /// Whether a dictionary has labelled some of it.
    pub(crate) fn has_penalties(&self) -> bool {
        self.parts.iter().flat_map(|part| &part.open).any(|open| open.penalty > 0.0)
    }

    /// Whether a span of this type can be neither right nor wrong in this sentence.
    pub(crate) fn leaves_open(&self, sentence: &Sentence, kind: &str) -> bool {
        self.open_types(sentence).iter().any(|open| open.name.eq_ignore_ascii_case(kind))
    }

    /// The same corpus, in which each part leaves open the types that `of_part` gives for its number.
    pub(crate) fn opening(mut self, of_part: impl Fn(usize) -> Vec<OpenType>) -> Self {
        let mut parts = self.parts();
        for (number, part) in parts.iter_mut().enumerate() {
            let mut new = of_part(number);
            new.retain(|own| part.open.iter().all(|other| other.name != own.name));
            part.open.extend(new);
        }
        self.parts = parts.into();
        self
    }

    /// For each part, the types that it never marks, though another part or a `model` has them. If they
    /// must be `missed`, those of other parts count only where it would by chance have many, even at the
    /// lowest rate among them. A part with no span at all is then taken for examples of no entity.
    pub(crate) fn unmarked_types(&self, model: &[String], missed: bool) -> Vec<Vec<String>> {
        let parts = self.parts.len().max(1);
        if self.task() != Task::Spans || self.sentences.is_empty() {
            return vec![Vec::new(); parts];
        }
        let mut numbers = vec![Vec::new(); parts];
        (0..self.sentences.len()).for_each(|i| numbers[self.part_of(&self.sentences[i])].push(i));
        let parts = Vec::from_iter(numbers.into_iter().map(|own| self.select(own)));
        let counts = Vec::from_iter(parts.iter().map(Self::type_counts));
        let tokens = Vec::from_iter(parts.iter().map(|part| part.token_count() as f64));
        let lowest_rate = |label: usize| {
            let marking = counts.iter().zip(&tokens).filter(|(own, _)| own[label] > 0);
            marking.map(|(own, tokens)| own[label] as f64 / tokens).reduce(f64::min).unwrap_or(0.0)
        };
        let rates = Vec::from_iter((0..self.types().len()).map(lowest_rate));

        let of_model = self.never_marked(model);
        let of_part = |((part, counts), tokens): ((&Self, &Vec<usize>), &f64)| {
            let marks_any = counts.iter().any(|&count| count > 0);
            let is_unmarked = |kind: &String| {
                let rate = find_type(self.types(), kind).map_or(0.0, |label| rates[label]);
                if missed { marks_any && rate * tokens >= MANY_SPANS } else { rate > 0.0 }
            };
            let of_others = part.never_marked(self.types()).into_iter().filter(is_unmarked);
            of_others.chain(of_model.iter().cloned()).collect()
        };
        parts.iter().zip(&counts).zip(&tokens).map(of_part).collect()
    }
}
