//! Which masks the gold spans of a corpus agree with.

use crate::corpus::corpus::Corpus;
use crate::corpus::sentence::Sentence;
use crate::tags::{Role, Scheme, Span, Tag, Task, outer_to_inner};
use crate::text::{Layout, Mask, Masks};

/// Those of `masks` that `corpus` does not contradict. No data cuts graphemes on purpose.
pub(super) fn kept_by(corpus: &Corpus, masks: Masks, task: Task) -> Masks {
    let none = Masks::default();
    let agrees = |one_kind| agrees_with(corpus, one_kind, task);
    Masks {
        graphemes: masks.graphemes,
        runs: masks.runs && agrees(Masks { runs: true, ..none }),
        emoji: masks.emoji && agrees(Masks { emoji: true, ..none }),
        line_breaks: masks.line_breaks && agrees(Masks { line_breaks: true, ..none }),
        markup: masks.markup && agrees(Masks { markup: true, ..none }),
    }
}

/// Those kinds of parting in `layout` that the spans of `corpus` seldom or never reach over.
pub(super) fn partings_kept_by(corpus: &Corpus, layout: Layout, task: Task) -> Layout {
    let agrees = |one_kind: Layout| {
        let breaks = |sentence: &Sentence| {
            let tokens = Vec::from_iter((0..sentence.len()).map(|t| sentence.range(t)));
            let partings = one_kind.partings(sentence.text(), &tokens, false);
            partings.into_iter().map(|t| (t, Mask::Break)).collect()
        };
        Conflicts::count(corpus, task, breaks).are_rare(corpus, task)
    };
    let none = Layout { unwraps: layout.unwraps, ..Layout::default() };
    Layout {
        spaces: layout.spaces && agrees(Layout { spaces: true, ..none }),
        cells: layout.cells && agrees(Layout { cells: true, ..none }),
        ..none
    }
}

/// Whether at most one token in a thousand starts within a grapheme.
pub(super) fn has_whole_graphemes(corpus: &Corpus) -> bool {
    let graphemes = Masks { graphemes: true, ..Masks::default() };
    let cuts: usize = corpus.sentences().iter().map(|s| find(graphemes, s).len()).sum();
    1000 * cuts <= corpus.token_count()
}

/// Every large corpus breaks a rule now and then, as where the cells of a table run together. It
/// contradicts the rule if it does so at a tenth of the places, or for enough spans to show in a score.
fn agrees_with(corpus: &Corpus, masks: Masks, task: Task) -> bool {
    let conflicts = Conflicts::count(corpus, task, |sentence| find(masks, sentence));
    10 * conflicts.count <= conflicts.places && conflicts.are_rare(corpus, task)
}

/// At how many of the places where some masks apply the gold spans break them.
struct Conflicts {
    places: usize,
    count: usize,
}

impl Conflicts {
    fn count(corpus: &Corpus, task: Task, find: impl Fn(&Sentence) -> Vec<(usize, Mask)>) -> Self {
        let mut conflicts = Self { places: 0, count: 0 };
        for sentence in corpus.sentences() {
            let encode = |spans: Vec<Span>| Scheme::Bioes.encode(&spans, sentence.len());
            let inner = outer_to_inner(sentence.overlapping_spans());
            let inner = Vec::from_iter(inner.into_iter().map(encode));
            for (t, mask) in find(sentence) {
                // Each token is in a word, so only entities can leave one out.
                if mask == Mask::Outside && task != Task::Spans {
                    continue;
                }
                let before = corpus.tag(sentence, t.saturating_sub(1));
                if let (Some(before), Some(tag)) = (before, corpus.tag(sentence, t)) {
                    conflicts.places += 1;
                    let breaks =
                        |tags: &Vec<Tag>| is_broken(mask, tags[t.saturating_sub(1)], tags[t]);
                    let is_conflict = is_broken(mask, before, tag) || inner.iter().any(breaks);
                    conflicts.count += usize::from(is_conflict);
                }
            }
        }
        conflicts
    }

    /// Whether there is at most one in 1,000 entities, or one in 200 words.
    fn are_rare(&self, corpus: &Corpus, task: Task) -> bool {
        let spans_a_conflict = if task == Task::Spans { 1000 } else { 200 };
        self.count == 0 || spans_a_conflict * self.count <= corpus.type_counts().iter().sum()
    }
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
