//! The spans of a sentence that its one row of tags does not hold.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::corpus::Sentence;
use crate::corpus::inventory::{TagCell, TagInventory};
use crate::tags::{Span, Tag, TagParts, outermost_and_others};

/// Takes the written tags of one level in turn, and finds their spans as `conlleval` would.
#[derive(Default)]
pub(super) struct LevelReader {
    /// The tokens of each, and the tag of its first.
    pub spans: Vec<(Range<usize>, String)>,
    length: usize,
    is_open: bool,
}

impl LevelReader {
    pub fn push(&mut self, written: &str) {
        let tag = TagParts::parse(written);
        let continues = |first: &str| {
            self.is_open && tag.role.joins_left() && TagParts::parse(first).kind == tag.kind
        };
        match self.spans.last_mut() {
            Some((tokens, first)) if continues(first) => tokens.end += 1,
            _ if tag.is_outside() => {}
            _ => self.spans.push((self.length..self.length + 1, written.to_owned())),
        }
        self.is_open = tag.role.joins_right();
        self.length += 1;
    }
}

/// Whether it stands for no tag at a level after the first.
pub(super) fn is_filler(cell: &str) -> bool {
    matches!(cell, "" | "_" | "-")
}

/// Gives a type to each overlapping span, whose label is so far the cell of its first token. The
/// tags then hold the outermost spans, which are not the written ones where a type was dropped.
pub(super) fn resolve(sentences: &mut [Sentence], inventory: &mut TagInventory) {
    let mut cell_of: FxHashMap<Tag, u32> = FxHashMap::default();
    for (id, cell) in (0..).zip(&inventory.cells) {
        let as_spelt = cell.exact().filter(|&tag| cell.text == inventory.spell(tag));
        cell_of.extend(as_spelt.map(|tag| (tag, id)));
    }
    for sentence in sentences.iter_mut().filter(|s| !s.overlapping_spans().is_empty()) {
        let written = inventory.spans(sentence);
        let typed = sentence.overlapping_spans().iter().filter_map(|&span| {
            let tag = inventory.cells[span.label].exact().filter(|&tag| tag != Tag::OUTSIDE)?;
            Some(Span { label: tag.label, ..span })
        });
        let (outer, others) = outermost_and_others(typed.chain(written.iter().copied()).collect());
        sentence.set_overlapping_spans(others);
        if outer == written {
            continue;
        }
        let tags = inventory.spelling.scheme.encode(&outer, sentence.len());
        let mut cells = sentence.cells.to_vec();
        for i in written.iter().chain(&outer).flat_map(|span| span.start..span.end) {
            cells[i] = *cell_of.entry(tags[i]).or_insert_with(|| {
                let text = inventory.spell(tags[i]);
                inventory.cells.push(TagCell { text, tags: vec![tags[i]], count: 1 });
                inventory.cells.len() as u32 - 1
            });
        }
        sentence.cells = cells.into();
    }
}
