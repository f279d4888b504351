//! What the tag cells of a corpus mean: its task, its types and the way it spells them.

use super::sentence::Sentence;
use crate::tags::{Role, Scheme, Span, Spelling, Tag, Task, spans_of};

/// The cell of a token whose tag is not known.
pub(crate) const UNKNOWN: &str = "?";

/// One distinct content of the tag column.
#[derive(Clone, Debug)]
pub(crate) struct TagCell {
    pub text: String,
    /// The tags that it allows: one as a rule, and none listed if it is unknown.
    pub tags: Vec<Tag>,
    pub count: usize,
}

impl TagCell {
    pub fn exact(&self) -> Option<Tag> {
        (self.tags.len() == 1).then(|| self.tags[0])
    }
}

#[derive(Clone, Debug)]
pub(crate) struct TagInventory {
    pub task: Task,
    pub spelling: Spelling,
    /// Entity types or labels, sorted.
    pub types: Vec<String>,
    pub cells: Vec<TagCell>,
    /// Tells the sentences that it serves from those of other corpora.
    pub checksum: u32,
}

impl TagInventory {
    /// BIO and IOB1 have the same tags, so they are told apart by the tag that opens most spans.
    pub fn guess_scheme<'a>(
        &self,
        sentences: impl Iterator<Item = &'a Sentence> + Clone,
    ) -> Scheme {
        let cells = sentences.clone().flat_map(|sentence| sentence.cells.iter());
        let mut tags = cells.flat_map(|&cell| &self.cells[cell as usize].tags);
        if tags.any(|tag| matches!(tag.role, Role::End | Role::Single)) {
            return match self.spelling.letters {
                [_, 'M', _, _] => Scheme::Bmes,
                [_, _, 'L', _] | [_, _, _, 'U'] => Scheme::Bilou,
                _ => Scheme::Bioes,
            };
        }
        let faults = |scheme| sentences.clone().flat_map(|s| self.illegal(s, scheme)).count();
        let iob1 = self.task == Task::Spans && faults(Scheme::Iob1) < faults(Scheme::Bio);
        if iob1 { Scheme::Iob1 } else { Scheme::Bio }
    }

    /// A checksum of what the cells say, which is never 0.
    pub fn checksum_of_cells(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        for cell in &self.cells {
            hasher.update(cell.text.as_bytes());
            hasher.update(&[0xff]);
        }
        hasher.finalize().max(1)
    }

    pub fn cell(&self, sentence: &Sentence, i: usize) -> &TagCell {
        &self.cells[sentence.cells[i] as usize]
    }

    /// The spans of the tags of a sentence. A token with no one tag is outside.
    pub fn spans(&self, sentence: &Sentence) -> Vec<Span> {
        let tag = |i| self.cell(sentence, i).exact().unwrap_or(Tag::OUTSIDE);
        spans_of((0..sentence.len()).map(tag))
    }

    pub fn spell(&self, tag: Tag) -> String {
        self.spelling.write(tag.role, self.types.get(tag.label).map_or("", String::as_str))
    }

    /// The places where a tag cannot follow the one before it; the sentence's length for its end.
    pub fn illegal(&self, sentence: &Sentence, scheme: Scheme) -> impl Iterator<Item = usize> {
        let length = sentence.cells.len();
        let tags = move |i: Option<usize>| match i {
            Some(i) if i < length => &self.cell(sentence, i).tags[..],
            _ => &[Tag::OUTSIDE],
        };
        (0..=length).filter(move |&i| {
            let before = tags(i.checked_sub(1));
            let here = tags(Some(i));
            let legal = |&tag: &Tag| here.iter().any(|&next| scheme.allows(tag, next));
            !(before.is_empty() || here.is_empty() || before.iter().any(legal))
        })
    }
}

/// The span types that the user wants read.
#[derive(Clone, Debug, Default)]
pub(crate) struct TypeFilter {
    /// All, if there are none.
    pub kept: Vec<String>,
    pub dropped: Vec<String>,
}

impl TypeFilter {
    pub fn keeps(&self, kind: &str) -> bool {
        is_kept(&self.kept, kind) && !self.dropped.iter().any(|name| name == kind)
    }
}

pub(crate) fn is_kept(kept: &[String], kind: &str) -> bool {
    kept.is_empty() || kept.iter().any(|name| name.eq_ignore_ascii_case(kind))
}
