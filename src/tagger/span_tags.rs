//! The probability of a span, in terms of a model's tags.

use crate::crf::Posterior;
use crate::tags::{Role, Span, TagSet};

/// For each type, the tags that can stand within a span of it.
pub(crate) struct SpanTags(Vec<Vec<u32>>);

impl SpanTags {
    pub(crate) fn new(set: &TagSet) -> Self {
        let mut by_type = vec![Vec::new(); set.types().len()];
        for (id, tag) in (0..).zip(set.tags()).filter(|(_, tag)| tag.role != Role::Outside) {
            by_type[tag.label].push(id);
        }
        Self(by_type)
    }

    /// The summed probability of all paths that have just this span with this type, whichever tags
    /// spell it: where the scheme is not enforced, a stray `I-` opens a span too.
    pub(crate) fn probability(&self, set: &TagSet, posterior: &Posterior<f32>, span: Span) -> f64 {
        let tags = self.0[span.label].as_slice();
        let continues = |i, j| set.continues(i, j);
        posterior.span_probability(span.start..span.end, |_| tags, continues).clamp(0.0, 1.0)
    }
}
