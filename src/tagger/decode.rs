//! From the emissions of a fragment to its spans: each level is decoded, and their spans are joined.

use std::borrow::Cow;

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

use super::constraints::{Constraint, Label, touching};
use super::crfs::highest;
use super::fragments::Fragment;
use super::input::TagOptions;
use super::level::{Found, Level, Scored};
use super::masks;
use super::prepared::PreparedModel;
use super::span_tags::SpanTags;
use crate::crf::{Emissions, Path, Workspace};
use crate::error::{Error, Result};
use crate::redaction::type_probabilities;
use crate::tags::{Span, TagSet};

/// What is known of a fragment.
#[derive(Default)]
pub(super) struct Decoded {
    /// The model's tags, if they spell `spans`. Otherwise it is empty.
    pub path: Vec<u32>,
    pub spans: Vec<Scored>,
    /// The best paths: the log probability and the spans of each.
    pub nbest: Vec<(f64, Vec<Scored>)>,
    /// `[token, output]`, if they were asked for.
    pub marginals: Array2<f32>,
    /// Summed over the levels. It is 0 unless it was asked for.
    pub entropy: f64,
    /// As `[token, type]`, if what to hide was asked for. Pins and rules have no say in them, so that
    /// they are as they were for the dev set.
    pub type_probabilities: Array2<f32>,
    /// Whether it is a slower model's.
    pub is_from_fallback: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Decoder<'a> {
    pub prepared: &'a PreparedModel,
    /// The model's tags, with the labels of its rules.
    pub set: &'a TagSet,
    pub span_tags: &'a SpanTags,
    /// What the best path gains for each token with each tag.
    pub recall_bonus: Option<&'a [f32]>,
}

impl Decoder<'_> {
    pub fn decode(
        &self,
        fragment: &Fragment,
        emissions: ArrayViewMut2<f32>,
        options: &TagOptions,
        workspace: &mut Workspace<f32>,
    ) -> Result<Decoded> {
        let is_constrained = !touching(&fragment.sentence.constraints, &fragment.tokens).is_empty();
        let mut by_type = None;
        if options.hidden && is_constrained {
            let masked = self.masked(fragment, emissions.view());
            by_type = Some(self.prepared.crfs.type_probabilities(masked.view(), workspace));
        }
        let keeps_marginals = options.hidden && !is_constrained;
        let temperature = self.prepared.model.temperature();
        let mut decoded = Decoded::default();
        if options.marginals {
            decoded.marginals = Array2::zeros((fragment.tokens.len(), 0));
        }

        let found =
            self.map_levels(fragment, emissions, workspace, |level, mut emissions, workspace| {
                decoded.path = level.best_path(&mut emissions, workspace)?;
                let mut nbest = Vec::new();
                if options.nbest > 0 {
                    nbest =
                        level.crf.nbest(Emissions::new(emissions.view()), options.nbest, workspace);
                }
                // Only now, so that not even rounding lets the temperature change a path.
                emissions /= temperature;
                let scores = Emissions::new(emissions.view());
                let posterior =
                    level.tempered_crf.forward_backward(scores, workspace, keeps_marginals);

                if keeps_marginals {
                    let own =
                        type_probabilities(self.prepared.model.tag_set(), posterior.marginals());
                    by_type = by_type.take().into_iter().chain([own]).reduce(highest);
                }
                if options.marginals {
                    let marginal = |(t, tag)| posterior.marginal(t, tag).min(1.0) as f32;
                    let own = Array2::from_shape_fn(emissions.dim(), marginal);
                    decoded.marginals.append(Axis(1), own.view()).expect("each has a row a token");
                }
                if options.entropy {
                    decoded.entropy += posterior.entropy().max(0.0);
                }
                let reading = |path: &Path| {
                    let log_probability = path.score / f64::from(temperature) - posterior.log_z();
                    let spans = self.joined(fragment, vec![level.found(&posterior, &path.tags)]);
                    (log_probability.min(0.0), spans)
                };
                decoded.nbest = nbest.iter().map(reading).collect();
                Ok(level.found(&posterior, &decoded.path))
            })?;

        let own_spans = found[0].spans.len();
        decoded.spans = self.joined(fragment, found);
        if !self.set.nesting().is_flat() || decoded.spans.len() != own_spans {
            decoded.path.clear();
        }
        Ok(Decoded { type_probabilities: by_type.unwrap_or_default(), ..decoded })
    }

    /// What `work` makes of each level and its columns of the emissions.
    pub fn map_levels<R>(
        &self,
        fragment: &Fragment,
        mut emissions: ArrayViewMut2<f32>,
        workspace: &mut Workspace<f32>,
        mut work: impl FnMut(&Level, ArrayViewMut2<f32>, &mut Workspace<f32>) -> Result<R>,
    ) -> Result<Vec<R>> {
        let Self { prepared, set, span_tags, recall_bonus } = *self;
        let constraints = self.constraints_by_level(fragment, emissions.view(), workspace)?;
        let of_level = |(number, constraints): (usize, &Cow<[Constraint]>)| {
            let (crf, tempered_crf) =
                (&prepared.crfs.plain[number], &prepared.crfs.tempered[number]);
            let level =
                Level { fragment, constraints, crf, tempered_crf, set, span_tags, recall_bonus };
            work(
                &level,
                emissions.slice_mut(s![.., prepared.model.head().columns(number)]),
                workspace,
            )
        };
        constraints.iter().enumerate().map(of_level).collect()
    }

    /// The spans of all levels, those of a type that only a rule has, and the fillers of the gaps
    /// between them: by start, and the longer first.
    pub fn joined(&self, fragment: &Fragment, levels: Vec<Found>) -> Vec<Scored> {
        let mut levels = levels.into_iter();
        let Found { mut spans, mut fillers } = levels.next().unwrap_or_default();
        for level in levels {
            spans.extend(level.spans);
            fillers.iter_mut().zip(level.fillers).for_each(|(most, own)| *most = most.max(own));
        }
        let forced = Vec::from_iter(fragment.constraints().filter_map(Constraint::forced_span));
        let untagged = forced.iter().filter(|span| !self.set.has_tags_for(span.label));
        spans.extend(untagged.map(|&span| (span, 1.0)));
        if !self.set.nesting().is_flat() {
            spans = self.set.nesting().merge(spans, |span| forced.contains(span));
        }
        if !fillers.is_empty() {
            let mut is_found = vec![false; fragment.tokens.len()];
            let local =
                |span: &Span| span.start - fragment.tokens.start..span.end - fragment.tokens.start;
            spans.iter().for_each(|(span, _)| is_found[local(span)].fill(true));
            let fillers = fragment.fillers().zip(fillers);
            spans.extend(fillers.filter(|(span, _)| !is_found[local(span)].contains(&true)));
        }
        spans.sort_by_key(|(span, _)| span.order());
        spans
    }

    fn masked(&self, fragment: &Fragment, emissions: ArrayView2<f32>) -> Array2<f32> {
        let mut masked = emissions.to_owned();
        for mut level in masked.axis_chunks_iter_mut(Axis(1), self.set.len()) {
            masks::apply(&fragment.sentence.masks, self.set, fragment.tokens.start, &mut level);
        }
        masked
    }

    /// In a nested model, a span is forced at the one level where it is likeliest, so that the others
    /// can find what lies within it and around it. All levels follow the other constraints.
    fn constraints_by_level<'f>(
        &self,
        fragment: &Fragment<'f>,
        emissions: ArrayView2<f32>,
        workspace: &mut Workspace<f32>,
    ) -> Result<Vec<Cow<'f, [Constraint]>>> {
        let PreparedModel { model, crfs, .. } = self.prepared;
        let outermost = touching(&fragment.sentence.constraints, &fragment.tokens);
        if model.levels() == 1 || outermost.is_empty() {
            return Ok(vec![outermost.into(); model.levels()]);
        }
        let for_all = outermost.iter().filter(|own| own.forced_span().is_none()).cloned();
        let mut by_level = vec![Vec::from_iter(for_all); model.levels()];
        let forced = Vec::from_iter(fragment.constraints().filter_map(Constraint::forced_span));

        let (emissions, first) = (&emissions / model.temperature(), fragment.tokens.start);
        let of_level = |level: usize| {
            let own = Emissions::new(model.head().of_level(emissions.view(), level));
            let posterior = crfs.tempered[level].posterior(own, workspace);
            let local =
                |span: &Span| Span { start: span.start - first, end: span.end - first, ..*span };
            // A type that only a rule has is impossible at every level.
            let probability = |span: &Span| match self.set.has_tags_for(span.label) {
                true => self.span_tags.probability(self.set, &posterior, local(span)),
                false => 0.0,
            };
            Vec::from_iter(forced.iter().map(probability))
        };
        let probabilities = Vec::from_iter((0..model.levels()).map(of_level));
        for (i, span) in forced.iter().enumerate() {
            let tokens = span.start..span.end;
            // Of levels that tie, the last of these is taken: the innermost.
            let free =
                (0..model.levels()).rev().filter(|&l| touching(&by_level[l], &tokens).is_empty());
            let Some(best) =
                free.max_by(|&a, &b| probabilities[a][i].total_cmp(&probabilities[b][i]))
            else {
                return Err(Error::NoPath(format!(
                    "no legal path exists: more pinned spans overlap than the model's {} levels hold",
                    model.levels()
                )));
            };
            let place = by_level[best].partition_point(|other| other.tokens.start < span.start);
            let constraint = Constraint { tokens, label: Label::Span(span.label), weight: None };
            by_level[best].insert(place, constraint);
        }
        Ok(by_level.into_iter().map(Cow::Owned).collect())
    }
}
