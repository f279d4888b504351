//! A slower model for the sentences that the tagger's own is least sure of.

use std::sync::Arc;

use super::constraints::FRAGMENT_TOKENS;
use super::decode::{Decoded, Decoder};
use super::fragments::FragmentReader;
use super::input::TagOptions;
use super::level::Scored;
use super::prepared::PreparedModel;
use super::recall::bonus_by_tag;
use super::sentences::ConstrainedSentence;
use super::span_tags::SpanTags;
use super::tagger::Tagger;
use crate::corpus::Sentence;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::message::{Advice, message};
use crate::model::Model;
use crate::tags::{Tag, TagSet, Task, find_type};
use crate::text::Alignment;

#[derive(Clone)]
pub(super) struct Fallback {
    pub slow: Arc<PreparedModel>,
    /// A sentence with a higher entropy a token is sent.
    threshold: f32,
}

impl Fallback {
    pub fn new(fast: &Model, slow: Model, share: f64, device: Device) -> Result<Self> {
        if !(0.0..=1.0).contains(&share) {
            let message = format!("the fallback's share is {share}, but must be from 0 to 1");
            return Err(Error::input(message + "; 0.1 is a tenth"));
        }
        if let Some(fault) = misfit(fast, &slow) {
            return Err(Error::input(format!("the fallback model {fault}")));
        }
        let Some(entropies) = &fast.entropies else {
            let cause = "a fallback needs the figures that a model with no transformer stores of its \
                         held-out text, and this model has none; train it again, with ";
            return Err(Error::input(message![
                cause,
                Advice::Option("dev"),
                " if it had no score"
            ]));
        };
        let threshold = entropies.threshold(share);
        Ok(Self { slow: Arc::new(PreparedModel::new(slow, device)?), threshold })
    }

    /// The slow model's tags, with its types numbered as in `own`, and its others after those.
    fn tags_like(&self, own: &TagSet) -> TagSet {
        let mut stored = self.slow.model.tag_set().stored.clone();
        let theirs = std::mem::replace(&mut stored.types, own.types().to_vec());
        let mut label = |name: &String| {
            let found = find_type(own.types(), name);
            found.or((own.task() == Task::Segmentation).then_some(0)).unwrap_or_else(|| {
                stored.types.push(name.clone());
                stored.types.len() - 1
            })
        };
        let labels = Vec::from_iter(theirs.iter().map(&mut label));
        for tag in stored.tags.iter_mut().filter(|tag| **tag != Tag::OUTSIDE) {
            tag.label = labels[tag.label];
        }
        TagSet::try_from(stored).expect("only the numbers of its types have changed")
    }
}

/// Why `slow` cannot stand in for `fast`, if it cannot.
fn misfit(fast: &Model, slow: &Model) -> Option<String> {
    let [own, theirs] = [fast, slow].map(|model| (model.task(), model.text_rules().tokenizer()));
    let is_missing = |kind: &&String| slow.tag_set().find_type(kind).is_none();
    let missing = fast.types().iter().find(is_missing).filter(|_| own.0 != Task::Segmentation);
    if own != theirs || fast.tag_set().labels_words() != slow.tag_set().labels_words() {
        let [own, theirs] = [own, theirs].map(|(task, unit)| format!("{task}, by {unit}"));
        Some(format!("has another task or other tokens: {theirs}, and not {own}"))
    } else if let Some(kind) = missing {
        Some(format!("lacks the type {kind:?}"))
    } else if slow.columns() > fast.columns() {
        Some("needs extra columns".into())
    } else if fast.tag_set().nesting().is_flat() != slow.tag_set().nesting().is_flat() {
        Some("and the fast one must both be nested, or both be flat".into())
    } else {
        None
    }
}

impl Tagger {
    /// For each sentence, whose entropy is given, what the fallback finds if it is sent there. Those
    /// of a document are each other's context.
    pub(super) fn fall_back(
        &self,
        sentences: &[&ConstrainedSentence],
        entropies: impl Iterator<Item = f64>,
        options: &TagOptions,
    ) -> Result<Vec<(usize, Result<Decoded>)>> {
        let Some(fallback) = &self.fallback else { return Ok(Vec::new()) };
        let slow = &*fallback.slow;
        if options.marginals && slow.model.labels() != self.model().labels() {
            return Err(Error::input("marginals need a fallback model with the very same tags"));
        }
        let is_sent = |(i, entropy): (usize, f64)| {
            let length = sentences[i].tokens.len();
            (length <= FRAGMENT_TOKENS && per_token(entropy, length) > fallback.threshold)
                .then_some(i)
        };
        let places = Vec::from_iter(entropies.enumerate().filter_map(is_sent));
        if places.is_empty() {
            return Ok(Vec::new());
        }

        let set = &fallback.tags_like(&self.matcher.set);
        let bonuses = self.selection.bonuses.as_deref();
        let bonus = bonuses.map(|own| bonus_by_tag(own, set, slow.model.temperature()));
        let span_tags = &SpanTags::new(set);
        let decoder = Decoder { prepared: slow, set, span_tags, recall_bonus: bonus.as_deref() };
        let is_ours = |(span, _): &Scored| span.label < self.types().len();
        let sent = Vec::from_iter(places.iter().map(|&i| sentences[i]));
        let reader = FragmentReader::new(slow, &sent, &self.threads, self.interrupt.as_deref())?;
        let decoded = reader.map(|fragment, emissions, workspace| {
            let mut own = decoder.decode(fragment, emissions, &options.hidden(false), workspace)?;
            own.spans.retain(is_ours);
            own.nbest.iter_mut().for_each(|(_, spans)| spans.retain(is_ours));
            Ok(Decoded { path: Vec::new(), is_from_fallback: true, ..own })
        })?;
        Ok(places.into_iter().zip(decoded.into_iter().flatten()).collect())
    }

    /// The entropy a token of each of these sentences, which are in the model's own tokens.
    pub(crate) fn entropies(&self, sentences: &[Sentence]) -> Result<Vec<f32>> {
        let constrained = |own| self.as_in_tagging(own, own.text().into(), Alignment::default());
        let constrained = sentences.iter().map(constrained).collect::<Result<Vec<_>>>()?;
        let (decoder, options) =
            (self.decoder(), TagOptions::default().hidden(false).entropy(true));
        let all =
            self.map_fragments(&Vec::from_iter(&constrained), |fragment, emissions, memory| {
                decoder.decode(fragment, emissions, &options, memory).map_or(0.0, |own| own.entropy)
            })?;
        let of_sentence =
            |(own, sentence): (&Vec<f64>, &Sentence)| per_token(own.iter().sum(), sentence.len());
        Ok(all.iter().zip(sentences).map(of_sentence).collect())
    }
}

fn per_token(entropy: f64, tokens: usize) -> f32 {
    (entropy / tokens as f64) as f32
}
