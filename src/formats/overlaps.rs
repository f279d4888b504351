//! The spans of a sentence that its row of tags does not hold, once the tags have a meaning.

use rustc_hash::FxHashMap;

use crate::corpus::Sentence;
use crate::corpus::inventory::{TagCell, TagInventory};
use crate::tags::{Span, Tag, outermost_and_others};

/// Gives a type to each overlapping span, whose label is so far the cell of its first token. The
/// tags then hold the outermost spans, which are not the written ones where a type was dropped.
pub(super) fn resolve(sentences: &mut [Sentence], inventory: &mut TagInventory) {
    let mut cell_of: FxHashMap<Tag, u32> = FxHashMap::default();
    for (id, cell) in (0..).zip(&inventory.cells) {
        cell_of.extend(cell.exact().filter(|tag| !cell_of.contains_key(tag)).map(|tag| (tag, id)));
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
