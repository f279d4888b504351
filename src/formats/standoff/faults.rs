//! What is wrong with the spans of a file, and the one message that says so.

use std::collections::BTreeMap;

use super::document::Place;
use crate::formats::faults::{LISTED, skipping_hint};
use crate::wording::counted;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    ImpossibleOffsets,
    OtherText,
    UnnamedType,
    Overlap,
    /// Two spans of one type overlap, so that keeping fewer types is no cure.
    OverlapWithinType,
    CutToken,
    NoToken,
    InPieces,
}

impl Kind {
    /// Whether `--overlaps longest` has an answer to it.
    pub fn can_be_settled(self) -> bool {
        self >= Self::Overlap
    }
}

#[derive(Default)]
pub(super) struct SpanFaults {
    /// The first few of each kind, in the order of the file.
    listed: Vec<(Place, String)>,
    counts: BTreeMap<Kind, usize>,
    records: usize,
}

impl SpanFaults {
    /// Adds the faults of one record.
    pub fn add(&mut self, place: &Place, faults: Vec<(Kind, String)>) {
        self.records += usize::from(!faults.is_empty());
        for (kind, message) in faults {
            let count = self.counts.entry(kind).or_default();
            *count += 1;
            if *count <= LISTED {
                self.listed.push((place.clone(), message));
            }
        }
    }

    pub fn count(&self) -> usize {
        self.counts.values().sum()
    }

    pub fn first(&self) -> Option<&(Place, String)> {
        self.listed.first()
    }

    /// The list of the faults, and each remedy that would work. The file has so many `records`, and
    /// the user `may_choose_characters` for its tokens.
    pub fn refusal(&self, records: usize, may_choose_characters: bool) -> String {
        let mut message = format!("the spans have {}:", counted(self.count(), "fault"));
        for (place, fault) in &self.listed {
            let line = place.shown_line().map(|line| format!("line {line}: ")).unwrap_or_default();
            message += &format!("\n  {line}{}", place.about(fault));
        }
        if self.count() > self.listed.len() {
            message += &format!(
                "\n  and {} like these",
                counted(self.count() - self.listed.len(), "more fault")
            );
        }

        let are_all = |wanted: Kind| self.counts.keys().all(|&kind| kind == wanted);
        let mut remedies = Vec::new();
        if are_all(Kind::CutToken) && may_choose_characters {
            remedies.push(
                "give --tokenizer char to tag by character, which keeps every span".to_owned(),
            );
        }
        if self.counts.keys().all(|kind| kind.can_be_settled()) {
            remedies.push(
                "give --overlaps longest to widen spans to whole tokens and keep the longest of \
                 those that overlap"
                    .to_owned(),
            );
        }
        if are_all(Kind::Overlap) {
            remedies.push("keep only some types with --labels".to_owned());
        }
        if self.records < records {
            remedies.push(skipping_hint(self.records));
        }
        if !remedies.is_empty() {
            message += &format!("\n{}", remedies.join(",\nor "));
        }
        message
    }
}
