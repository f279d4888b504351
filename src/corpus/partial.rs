//! Partial labels in a form that is free of their scheme.

use super::corpus::Corpus;
use super::sentence::Sentence;
use crate::tags::{Role, Scheme, Tag};

/// For each token, the BIOES tags that it has in some legal reading of the sentence; or `None` if
/// its tag is unknown. Stray tags are repaired as they are in a fully labelled sentence.
pub(crate) fn readings(corpus: &Corpus, sentence: &Sentence) -> Vec<Option<Vec<Tag>>> {
    let written: Vec<_> =
        (0..sentence.len()).map(|i| &corpus.inventory.cell(sentence, i).tags[..]).collect();
    let scheme = corpus.inventory.spelling.scheme;
    let types = corpus.types().len();
    // `B-X ? E-Y` has no legal reading. Then only the types are held to, which always has one.
    for scheme in [Some(scheme), None] {
        let tokens = (0..written.len()).map(|i| candidates(&written, i, scheme)).collect();
        if let Some(readings) = prune(tokens, types) {
            return readings;
        }
    }
    vec![None; written.len()]
}

/// The BIOES tags that token `i` may have, going by its neighbours alone.
fn candidates(written: &[&[Tag]], i: usize, scheme: Option<Scheme>) -> Option<Vec<Tag>> {
    const EDGE: &[Tag] = &[Tag::OUTSIDE];
    let before = i.checked_sub(1).map_or(EDGE, |i| written[i]);
    let after = written.get(i + 1).copied().unwrap_or(EDGE);
    let may = |tags: &[Tag], test: &dyn Fn(Tag) -> bool| {
        tags.is_empty() || tags.iter().any(|&tag| test(tag))
    };
    let mut tags = Vec::new();
    for &tag in written[i] {
        if tag == Tag::OUTSIDE {
            tags.push(tag);
            continue;
        }
        let joins_left = tag.role.joins_left() && may(before, &|b| b.is_continued_by(tag));
        let joins_right = tag.role.joins_right() && may(after, &|a| tag.is_continued_by(a));
        let opens = !joins_left
            || scheme.is_none()
            || (scheme == Some(Scheme::Iob1) && may(before, &|b| !b.shares_type(tag)));
        let closes = !joins_right || scheme.is_none_or(|scheme| !scheme.marks_ends());
        let fits = |role: &Role| {
            (if role.joins_left() { joins_left } else { opens })
                && (if role.joins_right() { joins_right } else { closes })
        };
        tags.extend(Role::IN_SPAN.into_iter().filter(fits).map(|role| Tag { role, ..tag }));
    }
    (!tags.is_empty()).then_some(tags)
}

/// Drops each tag that is on no legal path, by a sweep from each end. `None` if no path is left.
fn prune(mut tokens: Vec<Option<Vec<Tag>>>, types: usize) -> Option<Vec<Option<Vec<Tag>>>> {
    // The state between two tokens: the type of the span that crosses there, or `closed`.
    let closed = types;
    let state = |tag: Tag, left: bool| {
        let joins = if left { tag.role.joins_left() } else { tag.role.joins_right() };
        if joins { tag.label } else { closed }
    };
    for forward in [true, false] {
        let mut reached = vec![false; types + 1];
        reached[closed] = true;
        for token in &mut tokens {
            let Some(tags) = token else {
                // An unknown tag can close any span, or open any if none is open.
                if reached[closed] {
                    reached.fill(true);
                }
                reached[closed] = true;
                continue;
            };
            tags.retain(|&tag| reached[state(tag, forward)]);
            reached.fill(false);
            for &tag in tags.iter() {
                reached[state(tag, !forward)] = true;
            }
            if tags.is_empty() {
                return None;
            }
        }
        if !reached[closed] {
            return None;
        }
        tokens.reverse();
    }
    Some(tokens)
}

/// The tags of `scheme` for these readings, or `None` where any tag will do.
pub(crate) fn in_scheme(
    readings: &[Option<Vec<Tag>>],
    scheme: Scheme,
) -> impl Iterator<Item = Option<Vec<Tag>>> {
    readings.iter().enumerate().map(move |(i, tags)| {
        let before = i.checked_sub(1).map_or(Some(&[Tag::OUTSIDE][..]), |i| readings[i].as_deref());
        let mut written = Vec::new();
        for &tag in tags.as_ref()? {
            for same in [false, true] {
                let tag = Tag { role: scheme.role(tag.role, same), ..tag };
                let possible =
                    before.is_none_or(|before| before.iter().any(|b| b.shares_type(tag) == same));
                if possible && !written.contains(&tag) {
                    written.push(tag);
                }
            }
        }
        Some(written)
    })
}

/// For each token, the tags of `scheme` that it may have; none listed if it is unknown.
pub(crate) fn tags_in_scheme(
    corpus: &Corpus,
    sentence: &Sentence,
    scheme: Scheme,
) -> Vec<Vec<Tag>> {
    if corpus.is_exact(sentence) {
        let tags = scheme.encode(&corpus.spans(sentence), sentence.len());
        return tags.into_iter().map(|tag| vec![tag]).collect();
    }
    if scheme == corpus.spelling().scheme {
        return (0..sentence.len()).map(|i| corpus.allowed_tags(sentence, i).to_vec()).collect();
    }
    in_scheme(&readings(corpus, sentence), scheme).map(Option::unwrap_or_default).collect()
}
