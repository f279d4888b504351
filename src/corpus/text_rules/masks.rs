//! Which masks the gold spans of a corpus agree with.

use crate::corpus::corpus::Corpus;
use crate::corpus::sentence::Sentence;
use crate::tags::{Role, Tag, Task};
use crate::text::{Mask, Masks};

/// Those of `masks` that `corpus` does not contradict. No data cuts graphemes on purpose.
pub(super) fn kept_by(corpus: &Corpus, masks: Masks, task: Task) -> Masks {
    let none = Masks::default();
    let agrees = |one_kind| agrees_with(corpus, one_kind, task);
    Masks {
        graphemes: masks.graphemes,
        runs: masks.runs && agrees(Masks { runs: true, ..none }),
        emoji: masks.emoji && agrees(Masks { emoji: true, ..none }),
        line_breaks: masks.line_breaks && agrees(Masks { line_breaks: true, ..none }),
    }
}

/// Whether at most one token in a thousand starts within a grapheme.
pub(super) fn has_whole_graphemes(corpus: &Corpus) -> bool {
    let graphemes = Masks { graphemes: true, ..Masks::default() };
    let cuts: usize = corpus.sentences().iter().map(|s| find(graphemes, s).len()).sum();
    1000 * cuts <= corpus.token_count()
}

/// Every large corpus breaks a rule now and then, as where the cells of a table run together. It
/// contradicts the rule if it does so at a tenth of the places, or for enough spans to show in a
/// score: one in 1,000 entities, or one in 200 words.
fn agrees_with(corpus: &Corpus, masks: Masks, task: Task) -> bool {
    let mut places = 0;
    let mut conflicts = 0;
    for sentence in corpus.sentences() {
        for (t, mask) in find(masks, sentence) {
            // Each token is in a word, so only entities can leave one out.
            if mask == Mask::Outside && task != Task::Spans {
                continue;
            }
            let before = corpus.tag(sentence, t.saturating_sub(1));
            if let (Some(before), Some(tag)) = (before, corpus.tag(sentence, t)) {
                places += 1;
                conflicts += usize::from(is_broken(mask, before, tag));
            }
        }
    }
    if conflicts == 0 {
        return true;
    }
    let spans: usize = corpus.type_counts().iter().sum();
    let spans_a_conflict = if task == Task::Spans { 1000 } else { 200 };
    10 * conflicts <= places && spans_a_conflict * conflicts <= spans
}

fn is_broken(mask: Mask, before: Tag, tag: Tag) -> bool {
    match mask {
        Mask::Join => before.has_boundary_before(tag),
        Mask::Break => before.is_continued_by(tag),
        Mask::Outside => tag.role != Role::Outside,
    }
}

fn find(masks: Masks, sentence: &Sentence) -> Vec<(usize, Mask)> {
    masks.find(sentence.text(), (0..sentence.len()).map(|t| sentence.range(t)))
}

impl Tag {
    /// Whether a span starts or ends between this tag and `next`.
    pub(crate) fn has_boundary_before(self, next: Self) -> bool {
        let both_outside = self.role == Role::Outside && next.role == Role::Outside;
        !both_outside && !self.is_continued_by(next)
    }
}
