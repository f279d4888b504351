//! The one way to choose a part of a layout.

use crate::error::Result;
use crate::formats::builder::Builder;
use crate::formats::faults::{Location, Remedy};

/// One way to read a part of a file.
pub(super) trait Candidate {
    /// Its standing, the greater the better: by a flag first, and then by its name and content.
    fn rank(&self) -> impl Ord;
    /// What a message calls it.
    fn name(&self) -> String;
    /// The flag that chooses it.
    fn remedy(&self) -> Remedy;
}

/// The first of the best candidates, if there are any. If another is as good and gives `different`
/// labels, the file is refused: `what` could be either.
pub(super) fn choose<'a, C: Candidate>(
    what: &str,
    candidates: &'a [C],
    different: impl Fn(&C, &C) -> bool,
    builder: &mut Builder,
) -> Result<Option<&'a C>> {
    let Some(best) = candidates.iter().rev().max_by_key(|candidate| candidate.rank()) else {
        return Ok(None);
    };
    let mut rivals = vec![best];
    for other in candidates.iter().filter(|other| other.rank() == best.rank()) {
        if rivals.len() < 8 && rivals.iter().all(|&rival| different(rival, other)) {
            rivals.push(other);
        }
    }
    if rivals.len() == 1 {
        return Ok(Some(best));
    }
    builder.remedies.extend(rivals.iter().map(|rival| rival.remedy()));
    let names = Vec::from_iter(rivals.iter().map(|rival| rival.name())).join(" or ");
    Err(builder.error(Location::Anywhere, format!("{what} {names}, and the labels would differ")))
}

/// What a column or a field of labels holds. Where names do not decide, a later one is preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Holds {
    /// Mentions, of which few are in their texts.
    StrayMentions,
    Nothing,
    /// Parts of speech, chunks or numbers.
    Labels,
    /// Offsets, in no shape that is read.
    UnreadSpans,
    Entities,
}
